"""From a source and the options about its columns to the arguments of `fit`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesreg.cli import missing, terminal
from bayesreg.cli.columns import Notation
from bayesreg.cli.options import ColumnOptions, FileOptions, ModelOptions, SplitOptions
from bayesreg.cli.sheet import Sheet, quoted
from bayesreg.cli.sources import Source
from bayesreg.cli.totals import refuse_labelled_total, refuse_sum
from bayesreg.errors import listing
from bayesreg.likelihoods import as_likelihood
from bayesreg.priors import Prior, as_prior


@dataclass(frozen=True)
class Training:
    """Typed data, in pandas or Dask.

    Attributes
    ----------
    dropped : tuple of (str, int)
        Each reason why rows of the file are not fitted, and their number. A reason completes the
        words "dropped for". The estimator itself drops and counts the rows of zero weight.
    """

    X: Any
    y: Any
    weights: Any
    offset: Any
    groups: Any
    folds: Any
    dropped: missing.Dropped


def build_prior(options: ModelOptions) -> Prior:
    """Return the checked prior that the options describe."""
    prior = as_prior((options.prior or "lasso").replace("-", "_"))
    for name in ("lam", "l1_ratio"):
        if (value := getattr(options, name)) is None:
            continue
        if name not in prior.get_params():
            raise ValueError(f"The {prior.name} prior has no --{name.replace('_', '-')}.")
        prior.set_params(**{name: value})
    return as_prior(prior)


def reads_labels(options: ModelOptions) -> bool:
    """Say whether the likelihood takes the target as labels."""
    return as_likelihood(build_likelihood(options)).reads_labels


def build_likelihood(options: ModelOptions) -> str:
    """Return the checked name of the likelihood."""
    return as_likelihood(options.likelihood.replace("-", "_")).name


def penalty_factor(source: Source, options: ModelOptions) -> dict[str, float] | None:
    """Return the factors that spare some columns from the penalty."""
    return dict.fromkeys(source.find(options.unpenalised, "--unpenalised"), 0.0) or None


def read_training(
    source: Source, columns: ColumnOptions, file: FileOptions, splits: SplitOptions, *, labels: bool
) -> Training:
    """Choose and type the columns. With `labels`, the target may be text."""
    roles = _roles(source, columns, splits)
    predictors = _predictors(source, columns, roles)
    names = list(dict.fromkeys([*predictors, *roles.values()]))
    sheet, is_file = source.sheet, not source.parts
    if is_file:
        refuse_labelled_total(sheet, file)
    notation = Notation.of(sheet, names, file)
    categories = _categories(source, columns, predictors, notation, roles.get("groups"))
    if _has_labels(sheet, roles["target"], notation, labels):
        categories.add(roles["target"])
    droppable = set(predictors) - set(roles.values())

    def typed(rows: Sheet) -> pd.DataFrame:
        table = notation.table(rows, names, categories)
        if is_file:
            refuse_sum(table, rows, file)
        if not columns.drop_missing:
            missing.refuse_missing(table, rows, droppable)
        return table

    table = typed(sheet)
    _note_row_numbers(table[predictors[0]])
    if source.parts:
        import dask.dataframe as dd

        table = dd.from_map(lambda part: typed(part.read(names)), source.parts, meta=table[:0])
    total = sum(len(part.rows) for part in source.parts) or len(sheet.rows)
    counts = {missing.FOR_FOOTER: file.skip_footer}
    if columns.drop_missing:
        table, counts[missing.FOR_MISSING] = missing.drop_missing(table, droppable)
    # The type tells the estimator that these have been judged to be categories.
    X = table[predictors]
    for name in categories.intersection(predictors):
        X[name] = X[name].astype("category")
    vectors = {
        role: table[roles[role]] if role in roles else None
        for role in ("target", "weights", "offset", "groups", "folds")
    }
    dropped = missing.report_dropped(counts, total + file.skip_footer)
    return Training(X, vectors.pop("target"), **vectors, dropped=dropped)


def _categories(
    source: Source,
    columns: ColumnOptions,
    predictors: list[str],
    notation: Notation,
    groups: str | None,
) -> set[str]:
    """Return the columns to read as text. Those of groups are labels, whatever they look like."""
    insisted = source.find(columns.categorical, "--categorical")
    numeric = source.find(columns.numeric, "--numeric")
    if both := [name for name in numeric if name in insisted]:
        raise ValueError(f"--categorical and --numeric both name {listing(both)}.")
    labels = set() if groups is None or groups in numeric else {groups}
    return labels | {
        name
        for name in predictors
        if name in insisted
        or name in labels
        or (name not in numeric and notation.is_category(source.sample(name), name))
    }


def _roles(source: Source, columns: ColumnOptions, splits: SplitOptions) -> dict[str, str]:
    """Return the column of the target, and of each other option that names one."""
    given = {role: getattr(columns, role) for role in ("target", "weights", "offset")}
    given |= splits.columns
    roles = {
        role: source.match([name], f"--{role} is")[0]
        for role, name in given.items()
        if name is not None
    }
    # Groups that are folds too leave one group out at a time.
    distinct = [
        name for role, name in roles.items() if role != "folds" or name != roles.get("groups")
    ]
    if len(set(distinct)) < len(distinct):
        raise ValueError(
            "--target, --weights and --offset must be different columns, and neither --groups nor "
            "--folds can be one of them."
        )
    return roles


def _predictors(source: Source, columns: ColumnOptions, roles: dict[str, str]) -> list[str]:
    kept = source.find(columns.keep, "--keep") or source.names
    options = ("keep", "categorical", "numeric")
    named = {name for key in options for name in source.find(getattr(columns, key), f"--{key}")}
    reserved = {name for name in roles.values() if name != roles.get("groups") or name not in named}
    left_out = {*source.find(columns.drop, "--drop"), *reserved}
    for name in source.sheet.index:
        if name in source.names and name not in left_out and name not in named:
            left_out.add(name)
            terminal.note(
                f"Ignored {name!r}, as an index. To use it, pass --numeric {quoted(name)} or "
                f"--categorical {quoted(name)}."
            )
    if predictors := [name for name in kept if name not in left_out]:
        return predictors
    raise ValueError(f"No predictor is left beside the target {roles['target']!r}.")


def _has_labels(sheet: Sheet, target: str, notation: Notation, labels: bool) -> bool:
    """Say whether the target is text, and refuse two labels given to a model of numbers."""
    levels = notation.levels(sheet, target).dropna().unique()
    try:
        notation.numbers(sheet, target)
    except ValueError:
        if len(levels) == 2 and not labels:
            raise ValueError(
                f"The target {target!r} holds the labels {listing(levels)}. "
                "Pass --likelihood logistic."
            ) from None
        return labels
    # True and False would do as numbers, but predictions should speak as the file does.
    return labels and len(levels) == 2 and levels[0].isalpha()


def _note_row_numbers(column: pd.Series) -> None:
    """Point out a leading column that counts up by one, which may be an ID or may be time."""
    if column.dtype == float and len(column) > 20 and (column.diff().iloc[1:] == 1).all():
        name = column.name
        terminal.note(
            f"Column {name!r} counts the rows. If it is an ID, pass --drop {quoted(name)}."
        )

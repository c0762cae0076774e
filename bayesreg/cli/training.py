"""From a source and the options about its columns to the arguments of `fit`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayesreg.cli import terminal
from bayesreg.cli.columns import Notation
from bayesreg.cli.options import ColumnOptions, FileOptions, ModelOptions
from bayesreg.cli.sheet import Sheet
from bayesreg.cli.sources import Source, refuse_missing, report_dropped
from bayesreg.errors import listing
from bayesreg.likelihoods import as_likelihood
from bayesreg.priors import Prior, as_prior


@dataclass(frozen=True)
class Training:
    """Typed data, in pandas or Dask, and the number of rows dropped for missing values."""

    X: Any
    y: Any
    weights: Any
    offset: Any
    dropped: int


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


def build_likelihood(options: ModelOptions) -> str:
    """Return the checked name of the likelihood."""
    return as_likelihood(options.likelihood.replace("-", "_")).name


def penalty_factor(source: Source, options: ModelOptions) -> dict[str, float] | None:
    """Return the factors that spare some columns from the penalty."""
    return dict.fromkeys(source.find(options.unpenalised, "--unpenalised"), 0.0) or None


def read_training(
    source: Source, columns: ColumnOptions, file: FileOptions, *, labels: bool
) -> Training:
    """Choose and type the columns. With `labels`, the target may be text."""
    roles = _roles(source, columns)
    predictors = _predictors(source, columns, roles)
    names = [*predictors, *roles.values()]
    sheet = source.sheet
    notation = Notation.of(sheet, names, file)
    insisted = source.find(columns.categorical, "--categorical")
    categories = {n for n in predictors if n in insisted or notation.is_category(sheet, n)}
    if _has_labels(sheet, roles["target"], notation, labels):
        categories.add(roles["target"])
    table = notation.table(sheet, names, categories)
    if not columns.drop_missing:
        refuse_missing(table, sheet)
    _note_row_numbers(table[predictors[0]])
    if source.lazy is not None:
        table = _convert_lazily(source.lazy[names], notation, categories)
    table, dropped = _drop_missing(table) if columns.drop_missing else (table, 0)
    # The type tells the estimator that these have been judged to be categories.
    X = table[predictors]
    for name in categories.intersection(predictors):
        X[name] = X[name].astype("category")
    y, weights, offset = (
        table[roles[role]] if role in roles else None for role in ("target", "weights", "offset")
    )
    return Training(X, y, weights, offset, dropped)


def _convert_lazily(lazy: Any, notation: Notation, categories: set[str]) -> Any:
    """Type the columns of a Dask frame. Those that are numbers already are not even copied."""
    names = [n for n, dtype in lazy.dtypes.items() if n in categories or dtype.kind not in "fiub"]

    def convert(partition: pd.DataFrame) -> pd.DataFrame:
        typed = notation.table(Sheet.of(partition[names]), names, categories)
        return pd.concat([partition.drop(columns=names), typed.set_axis(partition.index)], axis=1)

    return lazy.map_partitions(convert, meta=convert(lazy._meta)) if names else lazy


def _roles(source: Source, columns: ColumnOptions) -> dict[str, str]:
    """Return the column of the target, and those of the weights and the offset if there are any."""
    given = {role: getattr(columns, role) for role in ("target", "weights", "offset")}
    roles = {
        role: source.match([name], f"--{role} is")[0]
        for role, name in given.items()
        if name is not None
    }
    if len(set(roles.values())) < len(roles):
        raise ValueError("--target, --weights and --offset must be different columns.")
    return roles


def _predictors(source: Source, columns: ColumnOptions, roles: dict[str, str]) -> list[str]:
    kept = source.find(columns.keep, "--keep") or source.names
    left_out = {*source.find(columns.drop, "--drop"), *roles.values()}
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


def _drop_missing(table: Any) -> tuple[Any, int]:
    present = table.notnull()
    counts = present.assign(**{"": present.all(axis=1)}).sum()
    counts = counts if isinstance(counts, pd.Series) else counts.compute()
    total, complete = len(table), int(counts.pop(""))
    if not complete:
        raise ValueError(
            f"Every row has a missing value. The emptiest column is {counts.idxmin()!r}: leave it "
            "out with --drop."
        )
    report_dropped(total - complete, total)
    return table.dropna(), total - complete


def _note_row_numbers(column: pd.Series) -> None:
    """Point out a leading column that counts up by one, which may be an ID or may be time."""
    if column.dtype == float and len(column) > 20 and (column.diff().iloc[1:] == 1).all():
        name = column.name
        terminal.note(f"Column {name!r} counts the rows. If it is an ID, pass --drop {name!r}.")

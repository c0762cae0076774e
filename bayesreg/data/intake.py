"""Checking what the user passed to `fit`."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg.data.frames import is_dask
from bayesreg.data.missing import missing_in_vectors
from bayesreg.data.rows import Rows, Source
from bayesreg.data.splits import FOLDS, count_given, describe
from bayesreg.data.splitters import fold_count, gives_splits, group_codes, with_folds
from bayesreg.data.tables import Encoder
from bayesreg.data.vectors import (
    align,
    check_any_rows,
    read_identifiers,
    read_labels,
    read_response,
    response_name,
)
from bayesreg.data.weights import WEIGHT_KINDS, WeightSummary, refuse_doubtful, resolve
from bayesreg.errors import check_choice
from bayesreg.support.arrays import Floats, Indices


@dataclass(frozen=True)
class Dataset:
    """Checked training data.

    Attributes
    ----------
    source : Source
        What the model is fitted to.
    rows : Rows
        The rows at hand: all of them, or a random sample when the data are out of memory.
    factor : ndarray
        The penalty factor of each of the encoder's columns.
    response : str
        The name of y.
    classes : tuple
        The labels that y = 0 and y = 1 stand for, or nothing if y is numeric.
    weight_unit : float
        What the weights were divided by: their mean if they are relative, and otherwise 1.
    weights_in_doubt : bool
        Whether they may be a survey's, and were let through only because their size did not matter.
    weightless : ndarray of int
        The positions, among the rows in memory that were given, of those dropped for zero weight.
    n_splits : int
        How many splits `folds` gave, which is 0 if it was a number or absent.
    """

    source: Source
    rows: Rows
    encoder: Encoder
    factor: Floats
    response: str = "y"
    classes: tuple[Any, ...] = ()
    weight_unit: float = 1.0
    weights_in_doubt: bool = False
    weightless: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    n_splits: int = 0

    @property
    def n_groups(self) -> int:
        """The number of groups, which is 0 if there are none."""
        return self.source.n_groups

    @property
    def held_out(self) -> str:
        """A sentence on what cross-validation holds out, if the user had a say in that."""
        if self.n_splits:
            return f"Cross-validation holds out {describe(self.n_groups, self.n_splits)}."
        whole = f"Cross-validation holds out whole groups, {self.n_groups:,} in all."
        return whole if self.n_groups else ""

    @property
    def weight_kind(self) -> str:
        """How the weights are read: "frequency" or "relative"."""
        return "relative" if self.rows.relative else "frequency"

    @property
    def is_subsampled(self) -> bool:
        """Whether `rows` are fewer than the model was fitted to."""
        return self.rows.shape[0] < self.source.shape[0]


def read_dataset(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    groups: Any = None,
    *,
    weight_kind: str = "auto",
    size_matters: bool = True,
    penalty_factor: Any = None,
    penalises: bool = True,
    fit_intercept: bool = True,
    labels: bool = False,
    scan: bool = True,
    seed: int = 0,
    folds: Any = None,
    tunes: bool = False,
) -> Dataset:
    """Check and encode the data, without copying a float64 array. Rows of zero weight are dropped.

    Parameters
    ----------
    X, y, sample_weight, offset, groups, weight_kind, penalty_factor, folds
        As for the estimators.
    size_matters : bool
        Whether the result depends on the n that the weights imply. A mode at a fixed λ does not.
    penalises, fit_intercept : bool
        The facts about the model that decide how categories are coded.
    labels : bool
        Whether y holds any two labels.
    scan : bool
        Whether to search a numeric X for NaN and infinity. `Problem.build` finds them in its own
        pass, so a caller that goes straight on to it can save this one.
    seed : int
        For Dask data: the seed of the sample of rows, and of the folds.
    tunes : bool
        Whether λ may be cross-validated, for which Dask data are summarised fold by fold.
    """
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    check_choice("weight_kind", weight_kind, WEIGHT_KINDS)
    response, count, given = response_name(y), fold_count(folds), gives_splits(folds)
    learn = partial(
        Encoder.learn,
        penalty_factor=penalty_factor,
        penalises=penalises,
        fit_intercept=fit_intercept,
    )
    if is_dask(X):
        if labels:
            raise irreducible("logistic")
        from bayesreg.data.distributed import reduce_partitions

        by_fold = tunes or groups is not None
        vectors = y, sample_weight, offset, groups, folds if given else None
        reduced, rows, encoder, summary = reduce_partitions(
            X, *vectors, learn=learn, seed=seed, count=(count or FOLDS) if by_fold else 1
        )
        weightless, n_splits = np.empty(0, dtype=np.intp), len(reduced.folds) * given
        classes: tuple[Any, ...] = ()
    else:
        aligned = align(X, y, sample_weight, offset, groups=groups, folds=folds)
        table, values, weights, shift, weightless = aligned
        check_any_rows(len(values), weighted=weights is not None)
        encoder = learn(table)
        x = encoder.transform(table) if scan or encoder.categories else encoder.encode(table)
        values, classes = read_labels(values, response) if labels else (read_response(values), ())
        reduced, rows = None, Rows(x, np.ascontiguousarray(values), weights, shift)
        for subject, missing in missing_in_vectors(rows, response).items():
            missing.refuse(subject)
        if groups is not None:
            found = read_identifiers(groups, "groups", len(values) + len(weightless), weightless)
            rows = replace(rows, groups=group_codes(found))
        rows, summary = with_folds(rows, folds, weightless, table), WeightSummary.of(rows.w)
        n_splits = count_given(rows.folds)

    relative, unit, equal, in_doubt = resolve(weight_kind, summary)
    if in_doubt and size_matters:
        raise refuse_doubtful(summary.rows, summary.total)
    if relative:
        rows = replace(rows, weights=None if equal else rows.w / unit, relative=True)
    source = rows if reduced is None else reduced.over(unit)
    factor = encoder.factors(penalty_factor)
    return Dataset(
        source,
        rows,
        encoder,
        factor,
        response,
        classes,
        unit,
        in_doubt,
        weightless,
        n_splits,
    )


def irreducible(likelihood: str) -> ValueError:
    """Return the refusal of Dask data for a likelihood that needs every row at every step."""
    return ValueError(
        f"Dask data can be fitted only with the Gaussian likelihood, whose rows reduce to a small "
        f"summary. The {likelihood} likelihood needs every row in memory: call .compute() on the "
        "data, or on a sample of them."
    )

"""Which rows are held out together, for everything that cross-validates.

A split is a pair of weights for each row, since a row of frequency 3 is three observations. The
independent unit is the group if there are groups, and otherwise the observation.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.support.arrays import Floats, Indices, Mask
from bayesreg.support.text import count as counted

FOLDS = 10
NEVER_TESTED = -1
"""The fold number of a row that is in every training set, as in scikit-learn's PredefinedSplit."""
UNUSED, TRAIN, TEST = 0, 1, 2
"""A row's role in a split, where `Rows.folds` has a column for each split."""
_MOST_COPIES = 1e7
"""Dealing more observations than this one at a time would take too much memory."""


class Split(NamedTuple):
    """The weight that each row has in the training set, and in the test set."""

    train: Floats
    test: Floats


@dataclass(frozen=True)
class Splits:
    """Some rows' splits, which are the same each time that they are iterated over.

    They are those of `rows.folds` if it is set. Otherwise whole groups are dealt into folds at
    random, or else single observations: a row of frequency 3 goes as three rows would, and one
    with a relative weight goes whole.

    Attributes
    ----------
    count : int
        The most folds to deal.
    support : tuple of float
        The bounds of y. Rows at the lower one, such as one class, are spread evenly. No training
        set lies wholly at a bound, where its intercept would be infinite: a lone row or group that
        prevents this is never dealt, and any other such split is left out.
    """

    rows: Rows
    count: int = FOLDS
    seed: int = 0
    support: tuple[float, float] = (-np.inf, np.inf)

    def __iter__(self) -> Iterator[Split]:
        inside = [self.rows.y != bound for bound in self.support]
        for split in self._candidates():
            if split.test.any() and all(split.train[rows].any() for rows in inside):
                yield split

    @property
    def size(self) -> int:
        """The most splits that there can be."""
        rows = self.rows
        if rows.folds is not None:
            return count_given(rows.folds)
        return self.count if rows.groups is None else min(self.count, rows.n_groups)

    @property
    def coverage(self) -> Floats:
        """How many times each row is tested."""
        return sum((split.test for split in self), np.zeros(len(self.rows.y))) / self.rows.w

    @property
    def is_partition(self) -> bool:
        """Whether each split trains on the test sets of all the others, and on nothing else."""
        folds = self.rows.folds
        return folds is None or (folds.ndim == 1 and NEVER_TESTED not in folds)

    def _candidates(self) -> Iterator[Split]:
        rows, weights = self.rows, self.rows.w
        if rows.folds is not None and rows.folds.ndim == 2:
            return (Split(weights * (r == TRAIN), weights * (r == TEST)) for r in rows.folds.T)
        if rows.folds is None and rows.groups is None:
            tests = self._deal_observations()
        else:
            numbers = self._deal_groups() if rows.folds is None else rows.folds
            tests = (weights * (numbers == k) for k in np.unique(numbers) if k != NEVER_TESTED)
        return (Split(weights - test, test) for test in tests)

    def _deal_groups(self) -> Indices:
        rows = self.rows
        assert rows.groups is not None
        sizes = np.bincount(rows.groups)
        inside = [np.bincount(rows.groups, rows.y != bound) > 0 for bound in self.support]
        strata = inside[0].astype(int) - inside[1]
        numbers = deal(sizes, self.count, np.random.default_rng(self.seed), strata)
        numbers[_is_lone(inside, np.ones(len(sizes)))] = NEVER_TESTED
        return numbers[rows.groups]

    def _deal_observations(self) -> Iterator[Floats]:
        rows, count, rng = self.rows, self.count, np.random.default_rng(self.seed)
        copies = np.maximum(np.floor(rows.counts), 1.0)
        inside = [rows.y != bound for bound in self.support]
        each, dealt = rows.w / copies, copies * ~_is_lone(inside, copies)
        if copies.sum() > max(_MOST_COPIES, 2 * len(copies)):
            # Each fold has an even share, and the odd ones go round in turn.
            starts = rng.integers(count, size=len(copies))
            shares = (dealt // count + ((k - starts) % count < dealt % count) for k in range(count))
        else:
            owners = np.repeat(np.arange(len(copies)), dealt.astype(np.intp))
            numbers = deal(np.ones(len(owners)), count, rng, inside[0][owners])
            places = range(min(count, len(owners)))
            shares = (np.bincount(owners[numbers == k], minlength=len(copies)) for k in places)
        return (np.where(share == copies, rows.w, share * each) for share in shares)


def deal(
    sizes: np.ndarray, count: int, rng: np.random.Generator, strata: np.ndarray | None = None
) -> Indices:
    """Return a fold number for each unit, so that every fold has like strata and like sizes."""
    order = rng.permutation(len(sizes))
    keys = [key[order] for key in (-sizes, strata) if key is not None and len(key) and key.std()]
    numbers = np.empty(len(sizes), dtype=np.intp)
    numbers[order[np.lexsort(keys)] if keys else order] = np.arange(len(sizes)) % count
    return numbers


def _is_lone(inside: list[Mask], copies: Floats) -> Mask:
    """Find any unit that is the only one away from a bound of y."""
    return np.logical_or.reduce([units & (copies @ units == 1) for units in inside])


def is_structured(rows: Rows) -> bool:
    """Say whether groups or given folds rule out leaving one row out at a time."""
    return rows.groups is not None or rows.folds is not None


def count_given(folds: np.ndarray | None) -> int:
    """Return the number of splits in a `Rows.folds`."""
    if folds is None:
        return 0
    return folds.shape[1] if folds.ndim == 2 else len(np.unique(folds[folds != NEVER_TESTED]))


def describe(groups: int, folds: int) -> str:
    """Say what some splits hold out, in words that can follow "holds out"."""
    if groups:
        return f"whole groups, {groups:,} in all, in {counted(folds, 'fold')}"
    return f"the test rows of the {counted(folds, 'split')} given"


def subset(rows: Rows, which: Mask) -> Rows:
    """Return some rows without their predictors, which totals and their errors do not need."""
    return replace(rows, x=np.empty((len(rows.y), 0))).take(which)


def count_units(rows: Rows) -> float:
    """Return the number of independent units."""
    return rows.n_groups or float(rows.counts.sum())


def unit_totals(values: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """Add up the rows' values within groups, on the last axis, and count each total's units."""
    if rows.groups is None:
        return values, rows.counts
    order = np.argsort(rows.groups, kind="stable")
    starts = np.flatnonzero(np.diff(rows.groups[order], prepend=-1))
    return np.add.reduceat(values[..., order], starts, axis=-1), np.ones(len(starts))


def total_and_covariance(values: Floats, rows: Rows) -> tuple[Floats, Floats]:
    """Return the weighted sum of each row of `values`, and the covariance of those sums.

    With groups this is the cluster-robust estimate (Liang & Zeger, 1986).
    """
    total = values @ rows.w
    deviations, units = unit_totals((values - total[:, None] / rows.w.sum()) * rows.w, rows)
    # One group says nothing about how groups differ.
    n = np.nan if rows.n_groups == 1 else units.sum()
    return total, (deviations / units) @ deviations.T * n / max(n - 1, n / 2)

"""Summaries that stand in for rows which are not in memory. They merge in any grouping."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from scipy import linalg

from bayesreg.data.missing import MissingValues, missing_in_vectors
from bayesreg.data.rows import Moments, Rows
from bayesreg.data.splits import deal
from bayesreg.data.squares import LEAST_CONDITION
from bayesreg.data.tables import Encoder
from bayesreg.data.weights import WeightSummary
from bayesreg.support.arrays import Floats

SAMPLE_ROWS = 10_000
"""The most rows that are kept, for the checks and plots that need rows."""
_SAMPLE_FLOATS = 4_000_000
_MOMENT_FIELDS = [part.name for part in fields(Moments)]


@dataclass(frozen=True)
class Reduced:
    """A `Source` made of a few small arrays, with no tie to the data that it came from.

    Attributes
    ----------
    n_rows : int
    total : Moments
    root : ndarray or None
        The triangle about `total.origin`. A fold's training rows have none, and use their moments.
    folds : tuple of Moments
        The moments of each cross-validation fold, if they were asked for.
    n_groups : int
    """

    n_rows: int
    total: Moments
    root: Floats | None = None
    folds: tuple[Moments, ...] = ()
    n_groups: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns of X."""
        return self.n_rows, len(self.total.origin) - 1

    def moments(self, products: bool) -> Moments:
        return self.total

    def triangle(self, origin: Floats) -> Floats:
        # Moving the origin adds multiples of the column of ones, which has one entry here.
        triangle = _rough_root(self.total) if self.root is None else self.root.copy()
        triangle[0, 1:] += triangle[0, 0] * (self.total.origin - origin)
        return triangle

    def part(self, moments: Moments) -> "Reduced":
        """Return the source of some of the rows, whose number is judged from their weight."""
        return Reduced(round(self.n_rows * moments.n / self.total.n), moments)

    def over(self, unit: float) -> "Reduced":
        """Return the summary that the rows have when their weights are divided by `unit`."""
        folds = tuple(part.over(unit) for part in self.folds)
        root = None if self.root is None else self.root / np.sqrt(unit)
        return Reduced(self.n_rows, self.total.over(unit), root, folds, self.n_groups)

    def to_state(self) -> dict[str, Any]:
        """Return the source as arrays."""
        parts = self.total, *self.folds
        stacked = {name: np.array([getattr(m, name) for m in parts]) for name in _MOMENT_FIELDS}
        return {"n_rows": self.n_rows, "n_groups": self.n_groups, "root": self.root, **stacked}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Invert `to_state`."""
        total, *folds = map(Moments, *(state[name] for name in _MOMENT_FIELDS))
        return cls(
            int(state["n_rows"]), total, state["root"], tuple(folds), state.get("n_groups", 0)
        )


def root_from_moments(moments: Moments) -> Floats | None:
    """Return the triangle about the moments' origin, or None if they have lost too many digits."""
    correlation = _correlation(moments)
    eigenvalues = linalg.eigvalsh(correlation)
    if len(correlation) and eigenvalues[0] < LEAST_CONDITION * eigenvalues[-1]:
        return None
    return _root(moments, linalg.cholesky(correlation))


def _rough_root(moments: Moments) -> Floats:
    """Return the triangle, taking as null any direction that the moments cannot resolve."""
    eigenvalues, vectors = linalg.eigh(_correlation(moments))
    eigenvalues[eigenvalues < len(vectors) * np.finfo(float).eps * eigenvalues.max(initial=0)] = 0
    return _root(moments, np.linalg.qr((vectors * np.sqrt(eigenvalues)).T, mode="r"))


def _correlation(moments: Moments) -> Floats:
    varies = moments.variance > 0
    lengths = np.sqrt(np.diag(moments.scatter)[varies])
    return moments.scatter[np.ix_(varies, varies)] / lengths / lengths[:, None]


def _root(moments: Moments, of_correlation: Floats) -> Floats:
    varies = np.flatnonzero(moments.variance > 0)
    root = np.zeros((len(moments.origin) + 1,) * 2)
    root[0] = np.sqrt(moments.n) * np.append(1.0, moments.shift)
    lengths = np.sqrt(np.diag(moments.scatter)[varies])
    root[np.ix_(varies + 1, varies + 1)] = of_correlation * lengths
    return root


@dataclass(frozen=True)
class Sample:
    """The rows with the smallest random keys: a uniform sample, however the parts are merged."""

    rows: Rows
    keys: Floats

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(self.rows.stack(other.rows), np.append(self.keys, other.keys)).trimmed()

    def trimmed(self) -> "Sample":
        """Return a copy within the bound on size, with the rows in their order."""
        size = min(SAMPLE_ROWS, max(500, _SAMPLE_FLOATS // self.rows.shape[1]), len(self.keys))
        kept = np.sort(np.argpartition(self.keys, size - 1)[:size])
        return Sample(self.rows.take(kept), self.keys[kept])


@dataclass(frozen=True)
class Statistics:
    """The sufficient statistics of some rows, and all else that a fit needs of them.

    Attributes
    ----------
    moments : dict of Moments
        By fold number. Rows that are not split are all in fold 0.
    missing : dict
        The missing and infinite values of each argument.
    """

    n_rows: int = 0
    moments: dict[int, Moments] = field(default_factory=dict)
    sample: Sample | None = None
    weights: WeightSummary = field(default_factory=WeightSummary)
    missing: dict[str, MissingValues] = field(default_factory=dict)

    @classmethod
    def of(
        cls, rows: Rows, encoder: Encoder, response: str, rng: np.random.Generator, count: int
    ) -> "Statistics":
        """Summarise unchecked rows in their own folds, or else in `count` random ones."""
        n = rows.shape[0]
        if n == 0:
            return cls()
        sample, weights = Sample(rows, rng.random(n)).trimmed(), WeightSummary.of(rows.w)
        numbers = rows.folds
        if numbers is None and count > 1:
            # The folds that get the odd rows differ from one partition to the next.
            numbers = rng.permutation(count)[deal(np.ones(n), count, rng)]
        with np.errstate(all="ignore"):
            if numbers is None:
                moments = {0: rows.moments(products=True)}
            else:
                present = np.flatnonzero(np.bincount(numbers)).tolist()
                parts = ((k, rows.take(np.flatnonzero(numbers == k))) for k in present)
                moments = {k: part.moments(products=True) for k, part in parts}
        # Any missing value shows in the moments, so clean data are not searched.
        if all(np.isfinite(part.scatter).all() for part in moments.values()):
            return cls(n, moments, sample, weights)
        missing = {"X": encoder.missing_values(rows.x), **missing_in_vectors(rows, response)}
        return cls(n, moments, sample, weights, missing)

    def merge(self, other: "Statistics") -> "Statistics":
        """Return the statistics of both sets of rows."""
        if self.sample is None or other.sample is None:
            return other if self.sample is None else self
        moments = self.moments | other.moments
        with np.errstate(all="ignore"):
            for k in self.moments.keys() & other.moments.keys():
                moments[k] = self.moments[k].merge(other.moments[k])
        missing = {
            subject: self.missing.get(subject, MissingValues())
            + other.missing.get(subject, MissingValues())
            for subject in self.missing | other.missing
        }
        sample, weights = self.sample + other.sample, self.weights + other.weights
        return Statistics(self.n_rows + other.n_rows, moments, sample, weights, missing)

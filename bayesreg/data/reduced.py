"""Summaries that stand in for rows which are not in memory. They merge in any grouping."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import linalg

from bayesreg.data.missing import Gaps, vector_gaps
from bayesreg.data.rows import Moments, Rows
from bayesreg.data.squares import LEAST_CONDITION
from bayesreg.data.tables import Encoder
from bayesreg.data.weights import WeightSummary
from bayesreg.support.arrays import Floats, Indices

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
    root : ndarray
        The triangle about `total.origin`.
    folds : tuple of Moments
        The moments of each cross-validation fold, if they were asked for.
    """

    n_rows: int
    total: Moments
    root: Floats
    folds: tuple[Moments, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns of X."""
        return self.n_rows, len(self.total.origin) - 1

    def moments(self, products: bool) -> Moments:
        return self.total

    def triangle(self, origin: Floats) -> Floats:
        # Moving the origin adds multiples of the column of ones, which has one entry here.
        triangle = self.root.copy()
        triangle[0, 1:] += triangle[0, 0] * (self.total.origin - origin)
        return triangle

    def fold_moments(self, folds: int, seed: int) -> list[Moments]:
        """Return the moments of the folds that `read_dataset` drew, with its `folds` and `seed`."""
        if len(self.folds) != min(folds, self.n_rows):
            raise ValueError(
                f"These Dask data were not summarised in {folds} folds, so they cannot be "
                "cross-validated that way. Fit them again."
            )
        return list(self.folds)

    def over(self, unit: float) -> "Reduced":
        """Return the summary that the rows have when their weights are divided by `unit`."""
        folds = tuple(part.over(unit) for part in self.folds)
        return Reduced(self.n_rows, self.total.over(unit), self.root / np.sqrt(unit), folds)

    def to_state(self) -> dict[str, Any]:
        """Return the source as arrays."""
        parts = self.total, *self.folds
        stacked = {name: np.array([getattr(m, name) for m in parts]) for name in _MOMENT_FIELDS}
        return {"n_rows": self.n_rows, "root": self.root, **stacked}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Invert `to_state`."""
        total, *folds = map(Moments, *(state[name] for name in _MOMENT_FIELDS))
        return cls(int(state["n_rows"]), total, state["root"], tuple(folds))


def root_from_moments(moments: Moments) -> Floats | None:
    """Return the triangle about the moments' origin, or None if they have lost too many digits."""
    varies = np.flatnonzero(moments.variance > 0)
    lengths = np.sqrt(np.diag(moments.scatter)[varies])
    correlation = moments.scatter[np.ix_(varies, varies)] / lengths / lengths[:, None]
    eigenvalues = linalg.eigvalsh(correlation)
    if len(varies) and eigenvalues[0] < LEAST_CONDITION * eigenvalues[-1]:
        return None
    root = np.zeros((len(moments.origin) + 1,) * 2)
    root[0] = np.sqrt(moments.n) * np.append(1.0, moments.shift)
    root[np.ix_(varies + 1, varies + 1)] = linalg.cholesky(correlation) * lengths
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
class Digest:
    """All that a fit needs of some rows.

    Attributes
    ----------
    moments : tuple of Moments
        One for each fold, or a single one.
    gaps : dict
        The missing and infinite values of each argument.
    """

    n_rows: int = 0
    moments: tuple[Moments, ...] = ()
    sample: Sample | None = None
    weights: WeightSummary = field(default_factory=WeightSummary)
    gaps: dict[str, Gaps] = field(default_factory=dict)

    @classmethod
    def of(
        cls, rows: Rows, encoder: Encoder, response: str, rng: np.random.Generator, folds: int
    ) -> "Digest":
        """Digest unchecked rows."""
        n = rows.shape[0]
        if n == 0:
            return cls()
        sample, weights = Sample(rows, rng.random(n)).trimmed(), WeightSummary.of(rows.w)
        parts = map(rows.take, _deal(rng, n, folds)) if folds > 1 else [rows]
        with np.errstate(all="ignore"):
            moments = tuple(part.moments(products=True) for part in parts)
        # Any gap shows in the moments, so clean data are not searched.
        if all(np.isfinite(part.scatter).all() for part in moments):
            return cls(n, moments, sample, weights)
        gaps = {"X": encoder.gaps(rows.x), **vector_gaps(rows, response)}
        return cls(n, moments, sample, weights, gaps)

    def merge(self, other: "Digest", folds: int) -> "Digest":
        """Return the digest of both sets of rows."""
        if self.sample is None or other.sample is None:
            return other if self.sample is None else self
        # Fewer rows than folds leave some folds empty, and the other's rows fill those first.
        both, count = self.moments + other.moments, max(folds, 1)
        with np.errstate(all="ignore"):
            moments = [reduce(Moments.merge, both[k::count]) for k in range(min(count, len(both)))]
        gaps = {
            subject: self.gaps.get(subject, Gaps()) + other.gaps.get(subject, Gaps())
            for subject in self.gaps | other.gaps
        }
        sample, weights = self.sample + other.sample, self.weights + other.weights
        return Digest(self.n_rows + other.n_rows, tuple(moments), sample, weights, gaps)


def _deal(rng: np.random.Generator, n: int, folds: int) -> list[Indices]:
    """Split the rows at random into folds of nearly equal size, none of them empty."""
    parts = np.array_split(rng.permutation(n), min(folds, n))
    return [np.sort(parts[k]) for k in rng.permutation(len(parts))]

"""Checked numeric rows, and the two summaries that replace them in a Gaussian model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from scipy import linalg, sparse

from bayesreg.data import matrices
from bayesreg.support.arrays import Floats, Indices, Mask, Matrix

BLOCK_FLOATS = 2**16
"""The size of a block of rows: small enough to stay in the processor's cache."""


@dataclass(frozen=True)
class Moments:
    """Weighted moments of the columns of [X, y − offset].

    Attributes
    ----------
    n : float
        The total weight.
    origin, shift : ndarray
        The mean is their sum. Keeping them apart preserves its small digits in a merge.
    scatter : ndarray
        Sums of centred products, as a matrix, or only the diagonal as a vector.
    """

    n: float
    origin: Floats
    shift: Floats
    scatter: Floats

    @property
    def mean(self) -> Floats:
        return self.origin + self.shift

    @property
    def variance(self) -> Floats:
        """The variance of each column, with ddof 0. It is exactly 0 for a constant column."""
        squares = self.scatter if self.scatter.ndim == 1 else np.diag(self.scatter)
        return np.maximum(squares, 0.0) / self.n

    def over(self, unit: float) -> "Moments":
        """Return the moments that the rows have when their weights are divided by `unit`."""
        return replace(self, n=self.n / unit, scatter=self.scatter / unit)

    def merge(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows, by Chan, Golub & LeVeque's stable update."""
        n = self.n + other.n
        gap = (other.origin - self.origin) + (other.shift - self.shift)
        between = gap**2 if self.scatter.ndim == 1 else np.outer(gap, gap)
        scatter = self.scatter + other.scatter + between * (self.n * other.n / n)
        return Moments(n, self.origin, self.shift + gap * (other.n / n), scatter)


class Source(Protocol):
    """Anything that can be summarised for a Gaussian model, in memory or not."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns of X."""

    @property
    def n_groups(self) -> int:
        """The number of groups of rows, which is 0 if there are none."""

    def moments(self, products: bool) -> Moments:
        """Return the moments, with the whole scatter matrix if `products` is true."""

    def triangle(self, origin: Floats) -> Floats:
        """Return R from the QR decomposition of √w · [1, [X, y − offset] − origin]."""


@dataclass(frozen=True)
class Rows:
    """Rows in memory, in the user's units. `x` may be the caller's array, and is never changed.

    Attributes
    ----------
    x : ndarray or sparse CSC array of float64
    y : ndarray
    weights : ndarray or None
        Positive multipliers of each row's log-likelihood. None means that all are 1.
    offset : ndarray or None
    relative : bool
        Whether each row is one observation whatever its weight. If not, weights are frequencies.
    groups : ndarray of int or None
        The number of each row's group, from 0. A group is held out whole.
    folds : ndarray of int or None
        Splits that are fixed: each row's fold number, or a column of roles for each split.
    """

    x: Matrix
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    relative: bool = False
    groups: Indices | None = None
    folds: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.shape

    @property
    def is_sparse(self) -> bool:
        return matrices.is_sparse(self.x)

    @property
    def w(self) -> Floats:
        """The weights, with ones in place of None."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def counts(self) -> Floats:
        """The number of observations that each row stands for."""
        return np.ones(len(self.y)) if self.relative else self.w

    @property
    def observation_weights(self) -> Floats:
        """The weight that leaving out one observation takes from each row."""
        return self.w if self.relative else np.minimum(self.w, 1.0)

    @property
    def n_groups(self) -> int:
        return 0 if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))

    @property
    def shift(self) -> Floats:
        """The offset, with zeros in place of None."""
        return np.zeros(len(self.y)) if self.offset is None else self.offset

    @property
    def target(self) -> Floats:
        """What the predictors must explain in a linear model: y − offset."""
        return self.y if self.offset is None else self.y - self.offset

    def take(self, rows: Indices | Mask | slice) -> Self:
        """Return some of the rows."""
        return replace(self, **{k: v[rows] for k, v in self._arrays().items()})

    def copy(self) -> Self:
        """Return rows that share no memory with the caller's."""
        return replace(self, **{k: v.copy() for k, v in self._arrays().items()})

    def stack(self, other: "Rows") -> Self:
        """Return these rows followed by the other's."""
        lower = other._arrays()
        stacked = {k: matrices.stack_rows(v, lower[k]) for k, v in self._arrays().items()}
        return replace(self, **stacked)

    def _arrays(self) -> dict[str, Matrix]:
        arrays = {"x": self.x, "y": self.y, "weights": self.weights, "offset": self.offset}
        arrays |= {"groups": self.groups, "folds": self.folds}
        return {name: array for name, array in arrays.items() if array is not None}

    def moments(self, products: bool) -> Moments:
        n, origin = float(self.w.sum()), self._origin
        if self.is_sparse:
            sums, scatter = self._sparse_sums(products)
        else:
            sums, scatter = np.zeros(len(origin)), np.zeros((len(origin),) * (1 + products))
            for block in self._blocks(origin, len(origin) if products else 1):
                roots, columns = block[:, 0], block[:, 1:]
                sums += roots @ columns
                scatter += (
                    columns.T @ columns if products else np.einsum("ij,ij->j", *[columns] * 2)
                )
        shift = sums / n
        scatter -= np.outer(sums, shift) if products else sums * shift
        return Moments(n, origin, shift, scatter)

    def triangle(self, origin: Floats) -> Floats:
        blocks = self._blocks(origin, 4 * len(origin))
        triangle = np.empty((0, len(origin) + 1))
        for block in blocks:
            triangle = stack_triangles(triangle, block)
        return triangle

    @cached_property
    def _origin(self) -> Floats:
        """A point near the mean, to take products about, that is exact for a constant column."""
        if self.weights is None:
            sample = np.linspace(0, len(self.y) - 1, min(len(self.y), 9)).astype(int)
        else:
            quantiles = np.linspace(0.05, 0.95, 9) * self.weights.sum()
            sample = np.searchsorted(np.cumsum(self.weights), quantiles)
        x = matrices.to_dense(self.x[sample])
        return np.sort(np.column_stack([x, self.target[sample]]), axis=0)[len(sample) // 2]

    def _sparse_sums(self, products: bool) -> tuple[Floats, Floats]:
        columns = sparse.hstack([self.x, self.target[:, None]], "csc")
        columns = matrices.shift_columns(columns, self._origin)
        scatter = (matrices.gram if products else matrices.column_squares)(columns, self.w)
        return self.w @ columns, scatter

    def _blocks(self, origin: Floats, least_rows: int) -> Iterator[Floats]:
        """Yield √w · [1, [X, y − offset] − origin] in blocks that share one buffer."""
        (n, p), target, roots = self.shape, self.target, np.sqrt(self.w)
        size = min(n, max(BLOCK_FLOATS // (p + 2), least_rows))
        buffer = np.empty((size, p + 2))
        x = matrices.by_rows(self.x)
        for start in range(0, n, size):
            rows, block = slice(start, start + size), buffer[: min(size, n - start)]
            block[:, 0] = 1.0
            np.subtract(matrices.to_dense(x[rows]), origin[:-1], block[:, 1:-1])
            block[:, -1] = target[rows] - origin[-1]
            if self.weights is not None:
                block *= roots[rows, None]
            yield block


def stack_triangles(upper: Floats, lower: Floats) -> Floats:
    """Return the triangular factor of two blocks of rows, or of their triangular factors."""
    return linalg.qr(np.vstack([upper, lower]), mode="raw", overwrite_a=True, check_finite=False)[1]

"""The standardised regression problem, and the way back to the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesreg.data.matrices import shift_columns, to_dense
from bayesreg.data.missing import check_finite
from bayesreg.data.rows import BLOCK_FLOATS, Moments, Rows, Source
from bayesreg.errors import listing
from bayesreg.support.arrays import Floats, Indices, Mask, Matrix
from bayesreg.support.memory import require_memory

SMALLEST_SIZE = 1e-120
SMALL_GRAM = 1000
"""Up to this many columns, a dense Gram matrix is cheap even for a sparse design."""


@dataclass(frozen=True)
class Problem:
    """A regression on the working columns Z = (X[:, kept] − centre) / scale.

    The response stays in the user's units. Columns that carry no information, which are the
    constant ones when there is an intercept, are left out and get a coefficient of zero.

    Attributes
    ----------
    source : Source
        The data. It is `Rows` unless the data are out of memory.
    names : tuple of str
        The name of every column of X.
    kept : ndarray of int
        The columns of X that the working problem has.
    centre, scale, factor, variances : ndarray
        For each working column: its transformation, its penalty factor, and the mean of its
        square. `centre` is zero without an intercept.
    category : ndarray of int
        For each working column: 0, or 1 more than its category's place in `category_names`. A
        category's indicators are never standardised.
    response_scale : float
        The standard deviation of y − offset. A model with a σ and a link puts link(y) in y's place.
    """

    source: Source
    names: tuple[str, ...]
    kept: Indices
    centre: Floats
    scale: Floats
    factor: Floats
    variances: Floats
    response_scale: float
    fit_intercept: bool
    standardize: bool
    category: Indices
    category_names: tuple[str, ...]
    memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False)
    """Costly results that depend on this problem alone. A changed copy starts without them."""

    @classmethod
    def build(
        cls,
        source: Source,
        names: tuple[str, ...],
        factor: Floats,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        products: bool = False,
        categories: Mapping[str, slice] | None = None,
    ) -> Self:
        """Standardise the data. With `products`, the same pass forms a tall Gram matrix."""
        moments = _moments(source, products and _is_tall(source))
        mean, variance = moments.mean[:-1], moments.variance[:-1]
        if not np.isfinite(moments.variance).all():
            if isinstance(source, Rows):
                check_finite(source.x, names)
            culprits = np.array([*names, "y"])[~np.isfinite(moments.variance)]
            raise ValueError(f"The values of {listing(culprits)} are too large to square. Rescale.")
        _check_not_tiny(moments, names)
        square = variance if fit_intercept else variance + mean**2
        kept = np.flatnonzero(square > 0)
        spread = np.where(variance > 0, variance, square)[kept]
        category = np.zeros(len(names), dtype=np.intp)
        for number, columns in enumerate((categories or {}).values(), start=1):
            category[columns] = number
        scale = np.where(standardize & (category[kept] == 0), np.sqrt(spread), 1.0)
        problem = cls(
            source=source,
            names=names,
            kept=kept,
            centre=mean[kept] * fit_intercept,
            scale=scale,
            factor=factor[kept],
            variances=square[kept] / scale**2,
            response_scale=float(np.sqrt(moments.variance[-1])),
            fit_intercept=fit_intercept,
            standardize=standardize,
            category=category[kept],
            category_names=tuple(categories or ()),
        )
        return problem.with_moments(moments)

    def with_moments(self, moments: Moments) -> Self:
        """Return a copy that takes its moments as given, in place of a pass over the source."""
        copy = replace(self)
        copy.memo["moments"] = moments
        return copy

    @property
    def moments(self) -> Moments:
        """The moments of [X, y − offset], in the user's units. Products may be missing."""
        if "moments" not in self.memo:
            self.memo["moments"] = _moments(self.source, products=False)
        return self.memo["moments"]

    def product_moments(self) -> Moments:
        """Return the moments with the whole scatter matrix, making a pass if it is missing."""
        if self.moments.scatter.ndim == 1:
            self.memo["moments"] = _moments(self.source, products=True)
        return self.moments

    @property
    def rows(self) -> Rows:
        """The rows, in the user's units."""
        if not isinstance(self.source, Rows):
            raise ValueError(
                "This needs the rows in memory, but the data were reduced to a summary, which "
                "serves only a Gaussian likelihood. Fit on a sample that fits in memory."
            )
        return self.source

    @property
    def n(self) -> float:
        """The number of rows, counting weights."""
        return self.moments.n

    @property
    def p(self) -> int:
        """The number of working columns."""
        return len(self.kept)

    @property
    def penalised(self) -> Mask:
        return self.factor > 0

    @property
    def kept_names(self) -> list[str]:
        return [self.names[j] for j in self.kept]

    @property
    def is_sparse(self) -> bool:
        """Whether a sparse working copy pays: X came sparse, or its categories are large."""
        return isinstance(self.source, Rows) and self.source.is_sparse

    @property
    def is_tall(self) -> bool:
        """Whether a p × p summary is the cheaper form of the data."""
        return _is_tall(self.source)

    @property
    def is_overdetermined(self) -> bool:
        """Whether the data are tall, with rows to spare after an unpenalised fit."""
        source = self.source
        rows = np.count_nonzero(source.w) if isinstance(source, Rows) else source.shape[0]
        return self.is_tall and int(rows) > self.p + self.fit_intercept

    def take(self, rows: Indices | Mask) -> Self:
        """Return the problem on some of the rows, with the working columns defined as before."""
        return replace(self, source=self.rows.take(rows))

    def select(self, columns: Indices | Mask) -> Self:
        """Return the problem on some of the working columns, in the order given."""
        arrays = ("kept", "centre", "scale", "factor", "variances", "category")
        part = replace(self, **{name: getattr(self, name)[columns] for name in arrays})
        return part.with_moments(self.moments)

    def matrix(self, ones: bool = False) -> Floats:
        """Return Z, or [Z, 1], as a new dense array in column order: a fit's one working copy."""
        x = self.rows.x
        require_memory(x.shape[0] * self.p, "A dense copy of X", "Use fewer rows or columns.")
        whole = np.empty((x.shape[0], self.p + ones), order="F")
        whole[:, self.p :] = 1.0
        z = whole[:, : self.p]
        in_order = np.array_equal(self.kept, np.arange(x.shape[1]))
        step = len(z) if self.is_sparse else max(16, BLOCK_FLOATS // x.shape[1])
        for start in range(0, len(z), step):
            rows = slice(start, start + step)
            block = x[rows] if in_order else x[rows][:, self.kept]
            np.subtract(to_dense(block), self.centre, out=z[rows])
        z /= self.scale
        return whole

    def sparse_matrix(self) -> tuple[Matrix, Floats]:
        """Return a sparse CSC array S and a vector c with Z = S − c, leaving centring implicit."""
        # Implicit centring would cancel where the mean dwarfs the spread. Such a column has
        # few zeros, so nothing is lost by centring it outright.
        outright = np.abs(self.centre) > 4 * self.scale * np.sqrt(self.variances)
        x = shift_columns(self.rows.x[:, self.kept], self.centre * outright)
        scaled = sparse.csc_array(x @ sparse.diags_array(1 / self.scale))
        scaled.sort_indices()
        return scaled, self.centre * ~outright / self.scale

    def to_user(self, beta: Floats, intercept: Floats | float) -> tuple[Floats, Floats]:
        """Convert working coefficients, on the last axis, and their intercept. Consumes `beta`."""
        beta /= self.scale
        restored = intercept - beta @ self.centre
        if np.array_equal(self.kept, np.arange(len(self.names))):
            return beta, restored
        full = np.zeros((*beta.shape[:-1], len(self.names)))
        full[..., self.kept] = beta
        return full, restored

    def to_working(self, beta: Floats, intercept: Floats | float) -> tuple[Floats, Floats]:
        """Invert `to_user`."""
        kept = beta[..., self.kept]
        return kept * self.scale, intercept + kept @ self.centre


def _check_not_tiny(moments: Moments, names: tuple[str, ...]) -> None:
    """Refuse columns whose squares underflow, which would otherwise pass for constant."""
    size = np.maximum(np.abs(moments.origin) + np.abs(moments.shift), np.sqrt(moments.variance))
    if (tiny := (size > 0) & (size < SMALLEST_SIZE)).any():
        culprits = listing(np.array([*names, "y"])[tiny])
        raise ValueError(f"The values of {culprits} are too small to square. Rescale.")


def _is_tall(source: Source) -> bool:
    n, p = source.shape
    if not isinstance(source, Rows):
        return True
    return p < n and (not source.is_sparse or p <= SMALL_GRAM or p * p <= 4 * source.x.nnz)


def _moments(source: Source, products: bool) -> Moments:
    if products:
        p = source.shape[1]
        require_memory(3 * p * p, f"The Gram matrix of {p:,} columns", "Use fewer columns.")
    with np.errstate(over="ignore", invalid="ignore"):
        return source.moments(products)

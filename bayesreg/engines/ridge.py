"""A Gaussian model with a normal prior, diagonalised once for every λ."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from bayesreg.data.squares import (
    FreeColumns,
    SumOfSquares,
    profile_free,
    reduce_squares,
    working_means,
)
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

LEAST_EIGENVALUE = 1e-6
"""Below this share of the largest, an eigenvalue of RRᵀ has lost too many digits to use."""


def has_exact_posterior(model: Model) -> bool:
    """Say whether all but one τ integrates out in closed form."""
    return is_conjugate(model) and len(model.terms) <= 1


def is_conjugate(model: Model) -> bool:
    """Say whether, given τ, the posterior has this module's closed form, at a bearable cost."""
    if not model.likelihood.quadratic:
        return False
    problem = model.problem
    return not model.is_penalised or (
        model.prior.normal and (problem.is_tall or not problem.is_sparse)
    )


@dataclass(frozen=True)
class Ridge:
    """RSS + λ‖θ‖² in the singular basis, where θ is β over the prior's column scales.

    With the penalised root R = U · diag(d) · Vᵀ, RSS = ‖projection − d · Vᵀθ‖² + rest. Directions
    with d = 0 are left out.

    Attributes
    ----------
    left : ndarray
        U. For a wide design its rows are the data's.
    mixing, rows : ndarray
        Vᵀ = mixing · rows, which has a row for each singular value. For a wide design, forming it
        would cost more than the decomposition. `mixing` is None if `rows` is Vᵀ itself.
    """

    left: Floats
    singular_values: Floats
    mixing: Floats | None
    rows: Floats
    projection: Floats
    rest: float
    column_scales: Floats
    free: FreeColumns
    column_means: Floats
    response_mean: float

    @classmethod
    def of(cls, model: Model, scales: Floats | None = None) -> Self:
        """Decompose a model's data, with the prior's column scales unless others are given."""
        squares, free = profile_free(reduce_squares(model.problem), model.problem.penalised)
        scales = model.prior.column_scales(model.context) if scales is None else scales
        left, values, mixing, rows = _decompose(squares, scales)
        projection = left.T @ squares.target
        rest = squares.rest + float(np.sum((squares.target - left @ projection) ** 2))
        means = working_means(model.problem)
        return cls(left, values, mixing, rows, projection, rest, scales, free, *means)

    def to_directions(self, theta: Floats) -> Floats:
        """Return θV: the last axis, from the columns to the singular directions."""
        products = theta @ self.rows.T
        return products if self.mixing is None else products @ self.mixing.T

    def to_columns(self, amounts: Floats) -> Floats:
        """Return amounts · Vᵀ: the last axis, from the singular directions to the columns."""
        return (amounts if self.mixing is None else amounts @ self.mixing) @ self.rows

    def shrinkage(self, lam: Floats | float) -> Floats:
        """Return d² / (d² + λ), on a new last axis."""
        squares = self.singular_values**2
        return squares / (squares + np.asarray(lam)[..., None])

    def penalised_rss(self, lam: Floats | float) -> Floats:
        """Return the minimum of RSS + λ‖θ‖²."""
        lam = np.asarray(lam)[..., None]
        return self.rest + (lam / (self.singular_values**2 + lam)) @ self.projection**2

    def coefficients(self, shrinkage: Floats) -> tuple[Floats, Floats]:
        """Return the working (β, intercept) that shrink each direction by the given factors."""
        theta = self.to_columns(shrinkage * self.projection / self.singular_values)
        beta = self.free.complete(theta * self.column_scales)
        return beta, self.response_mean - beta @ self.column_means


def _decompose(
    squares: SumOfSquares, scales: Floats
) -> tuple[Floats, Floats, Floats | None, Floats]:
    """Return the thin SVD of root · diag(scales), less its null directions. Consumes the root."""
    root = squares.root
    root *= scales
    if not root.size:
        return np.empty((len(root), 0)), np.empty(0), None, np.empty((0, root.shape[1]))
    if root.shape[1] > len(root) and (found := _decompose_wide(root)):
        return found
    left, values, right = _graded_svd(root)
    # A direction is null if it vanishes next to the columns that make it up, whatever their units.
    reach = np.abs(right) @ np.sqrt(np.einsum("ij,ij->j", root, root))
    real = values > 8 * np.finfo(float).eps * max(root.shape) * reach
    return left[:, real], values[real], None, right[real]


def _graded_svd(root: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a thin SVD that stays accurate when the columns have very different lengths."""
    lengths = np.sqrt(np.einsum("ij,ij->j", root, root))
    if lengths.max() <= 1e3 * lengths.min():
        return linalg.svd(root, full_matrices=False, check_finite=False)
    # Jacobi's method finds each singular value to its own relative accuracy, in a tall matrix.
    wide = root.shape[1] > len(root)
    values, left, right, work, _, _ = linalg.lapack.dgejsv(root.T if wide else root, joba=2, jobr=0)
    values *= work[0] / work[1]
    return (right, values, left.T) if wide else (left, values, right.T)


def _decompose_wide(root: Floats) -> tuple[Floats, Floats, Floats, Floats] | None:
    """Decompose through RRᵀ, which is several times faster, if that loses nothing."""
    eigenvalues, left = linalg.eigh(root @ root.T, driver="evd", check_finite=False)
    real = eigenvalues > LEAST_EIGENVALUE * eigenvalues[-1]
    # Centring leaves a null direction. Anything else this small needs the SVD.
    if linalg.norm(left[:, ~real].T @ root) > 1e-11 * np.sqrt(eigenvalues[-1]):
        return None
    left, values = left[:, real], np.sqrt(eigenvalues[real])
    return left, values, (left / values).T, root

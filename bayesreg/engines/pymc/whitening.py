"""The change of variables under which NUTS sees the coefficients as standard normal.

Take the likelihood as quadratic, ‖t − Rθ‖² / 2σ², and the prior as θ ~ N(0, diag(s²)). Given the
scales, u = θ/s is then normal with precision I + BᵀB, where B = R · diag(s) / σ. Writing u as its
mean plus a square root of its covariance times z removes collinearity, the prior's funnel at small
s and the funnel of wide data at small σ. The sampled density carries the Jacobian, so it is the
model's own however rough the two approximations are.
"""

from collections.abc import Callable

import numpy as np
import pytensor.tensor as pt
from scipy import linalg

from bayesreg.data.squares import SumOfSquares, profile_free, reduce_squares, working_means
from bayesreg.model import Model
from bayesreg.support.arrays import Floats, Tensor

FACTORING_BUDGET = 2.5e7
"""The multiplications that each gradient may spend on forming and factoring a matrix."""

type Whitening = Callable[[SumOfSquares, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From the squares, σz and s/σ, to θ and the log determinant of ∂θ/∂(σz)."""


def whiten(
    model: Model, z: dict[str, Tensor], sigma: Tensor, scale: Tensor, whitening: Whitening
) -> tuple[dict[str, Tensor], Tensor]:
    """Return theta, theta_free and alpha in terms of `z`, and the log Jacobian up to a constant.

    The flat parameters are centred on their least-squares values given theta.
    """
    problem, penalised = model.problem, model.problem.penalised
    squares, free = profile_free(reduce_squares(problem), penalised)
    column_means, response_mean = working_means(problem)
    intercept, target = np.float64(response_mean), free.target
    values, log_jacobian = {}, np.float64(problem.p + problem.fit_intercept) * pt.log(sigma)
    if "theta" in z:
        values["theta"], log_determinant = whitening(squares, sigma * z["theta"], scale / sigma)
        log_jacobian += log_determinant
        target = target - pt.dot(free.coupling, values["theta"])
        intercept -= pt.dot(column_means[penalised], values["theta"])
    if "theta_free" in z:
        inverse = linalg.solve_triangular(free.triangle, np.eye(len(free.triangle)))
        values["theta_free"] = pt.dot(inverse, target + sigma * z["theta_free"])
        intercept -= pt.dot(column_means[~penalised], values["theta_free"])
    if "alpha" in z:
        values["alpha"] = intercept + sigma * z["alpha"] / np.sqrt(problem.n)
    return values, log_jacobian


def by_spectrum(
    squares: SumOfSquares, noise: Tensor, ratio: Tensor, *, profile: Floats
) -> tuple[Tensor, Tensor]:
    """Whiten scales that stay in proportion to `profile`, with one SVD for all their values."""
    left, values, right = linalg.svd(squares.root * profile, full_matrices=False)
    common = ratio[0] / profile[0]
    strength = common * values
    width = 1 / pt.sqrt(1 + strength**2)
    mean = width**2 * strength * (left.T @ squares.target)
    u = noise + pt.dot(mean + (width - 1) * pt.dot(right, noise), right)
    return common * profile * u, np.float64(len(profile)) * pt.log(common) + pt.log(width).sum()


def by_factoring(squares: SumOfSquares, noise: Tensor, ratio: Tensor) -> tuple[Tensor, Tensor]:
    """Whiten scales that move separately, with a factorisation at each value."""
    rows, columns = squares.root.shape
    if rows * rows * columns > FACTORING_BUDGET:
        return _one_by_one(squares, noise, ratio)
    return (_factor_rows if rows < columns else _factor_columns)(squares, noise, ratio)


def _factor_columns(squares: SumOfSquares, noise: Tensor, ratio: Tensor) -> tuple[Tensor, Tensor]:
    """Use RᵀR + diag(σ²/s²) = LLᵀ."""
    root = squares.root
    lower = pt.linalg.cholesky(root.T @ root + np.eye(root.shape[1]) / ratio**2)
    shifted = _solve(lower, root.T @ squares.target) + noise
    return _solve(lower.T, shifted, lower=False), -_log_determinant(lower)


def _factor_rows(squares: SumOfSquares, noise: Tensor, ratio: Tensor) -> tuple[Tensor, Tensor]:
    """Use I + BBᵀ = LLᵀ and Andrews's square root of the covariance, I − BᵀL⁻ᵀ(L + I)⁻¹B."""
    b, identity = squares.root * ratio, np.eye(len(squares.root))
    lower = pt.linalg.cholesky(identity + pt.dot(b, b.T))
    inner = _solve(lower, squares.target) - _solve(lower + identity, pt.dot(b, noise))
    u = noise + pt.dot(_solve(lower.T, inner, lower=False), b)
    return ratio * u, pt.log(ratio).sum() - _log_determinant(lower)


def _one_by_one(squares: SumOfSquares, noise: Tensor, ratio: Tensor) -> tuple[Tensor, Tensor]:
    """Whiten each coefficient by what the data say of it when the rest have a ridge prior."""
    left, values, right = linalg.svd(squares.root, full_matrices=False)
    lam = np.sum(values**2) / len(values)
    leverage = (values**2 / (values**2 + lam)) @ right**2
    ridge = (values / (values**2 + lam) * (left.T @ squares.target)) @ right
    variance = 1 / (lam * leverage / (1 - leverage) + 1 / ratio**2)
    theta = variance * (lam * ridge / (1 - leverage)) + pt.sqrt(variance) * noise
    return theta, pt.log(variance).sum() / 2


def _solve(triangle: Tensor, right: Tensor, lower: bool = True) -> Tensor:
    return pt.linalg.solve_triangular(triangle, right, lower=lower)


def _log_determinant(triangle: Tensor) -> Tensor:
    # A mask has a far cheaper gradient than an extraction of the diagonal.
    return pt.log((triangle * np.eye(triangle.type.shape[0])).sum(axis=0)).sum()

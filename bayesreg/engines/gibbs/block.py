"""A joint draw of all coefficients of a tall Gaussian model, for correlated columns."""

import math

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.engines.gibbs.quadratic import Quadratic, restart_residual
from bayesreg.engines.gibbs.state import SIGMA, Priors, State
from bayesreg.numerics.jit import kernel
from bayesreg.numerics.lapack import assign, cholesky, solve_lower, solve_upper
from bayesreg.numerics.random import normal


@kernel
def factor_precision(gram: Floats, v: Floats, lower: Floats) -> bool:
    """Factor G + diag(1/v), where coefficients beyond `v` are free. Return whether it worked."""
    for j in range(len(gram)):
        assign(1.0, gram[j, : j + 1], lower[j])
        if j < len(v):
            lower[j, j] += 1.0 / v[j]
    return cholesky(lower)


def draw_block(
    rng: Generator, data: Quadratic, priors: Priors, state: State, lower: Floats, turn: int
) -> None:
    """Draw θ ~ N(A⁻¹Xᵀy, σ²A⁻¹), where A = G + diag(1/v)."""
    # Failure depends on v alone, so standing still keeps the posterior.
    if not factor_precision(data.columns.dense, state.v, lower):
        return
    theta, sigma = state.theta, math.exp(state.logs[SIGMA])
    assign(1.0, data.zero_residual, theta)
    solve_lower(lower, theta)
    for j in range(len(theta)):
        theta[j] += sigma * normal(rng)
    solve_upper(lower, theta)
    restart_residual(data, state)

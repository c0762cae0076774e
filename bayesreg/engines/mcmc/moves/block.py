"""A joint draw of all coefficients of a tall Gaussian model, for correlated columns.

It is Rue's (2001) draw by Cholesky, with Adler's (1981) overrelaxation.
"""

import math

from numpy.random import Generator

from bayesreg.engines.mcmc.moves.quadratic import restart_residual
from bayesreg.engines.mcmc.state import SIGMA
from bayesreg.numerics.jit import Address, behind, kernel
from bayesreg.numerics.lapack import add_multiple, assign, cholesky, solve_lower, solve_upper
from bayesreg.numerics.random import normal
from bayesreg.support.arrays import Floats

OVERRELAXATION = 0.3
"""How far a draw leans away from the last, which offsets the memory that v keeps of it."""


@kernel
def factor_precision(gram: Floats, v: Floats, lower: Floats) -> bool:
    """Factor G + diag(1/v), where coefficients beyond `v` are free. Return whether it worked."""
    for j in range(len(gram)):
        assign(1.0, gram[j, : j + 1], lower[j])
        if j < len(v):
            lower[j, j] += 1.0 / v[j]
    return cholesky(lower)


def draw_block(rng: Generator, chain: Address, lower: Floats, turn: int) -> None:
    """Update θ, whose conditional is N(A⁻¹Xᵀy, σ²A⁻¹), where A = G + diag(1/v)."""
    data, _, state = behind(chain)
    # Failure depends on v alone, so standing still keeps the posterior.
    if not factor_precision(data.columns.dense, state.v, lower):
        return
    theta, old, sigma = state.theta, state.trial_theta, math.exp(state.logs[SIGMA])
    assign(1.0, theta, old)
    assign(1.0 + OVERRELAXATION, data.zero_residual, theta)
    solve_lower(lower, theta)
    for j in range(len(theta)):
        theta[j] += math.sqrt(1.0 - OVERRELAXATION**2) * sigma * normal(rng)
    solve_upper(lower, theta)
    add_multiple(-OVERRELAXATION, old, theta)
    restart_residual(data, state)

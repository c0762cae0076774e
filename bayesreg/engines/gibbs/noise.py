"""A move through the funnel at small σ, for a wide model whose noise is not Gaussian.

With more columns than rows, θ can produce any residual r. The move multiplies σ and r by eᵗ, by
adding (1 − eᵗ)d to θ, where Xd = r. It holds στ, and so the prior of θ. The standardised residuals
do not change, so the likelihood barely resists, however small σ is.
"""

import math

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.engines.gibbs.columns import row_covariance
from bayesreg.engines.gibbs.hamiltonian import Mass, glide
from bayesreg.engines.gibbs.line import DONE, begin_slice, proceed
from bayesreg.engines.gibbs.response import Response, locate
from bayesreg.engines.gibbs.state import SIGMA, TAU, Priors, State
from bayesreg.hyperpriors import log_hyperprior
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import kernel

SPREAD = 0.4
LEAST_PIVOT = 1e-4
"""A smaller share of the first Cholesky pivot means that some rows repeat others."""


def glide_and_scale_noise(
    rng: Generator, data: Response, priors: Priors, state: State, mass: Mass, turn: int
) -> None:
    """Make the Hamiltonian move, and then this one."""
    glide(rng, data, priors, state, mass, turn)
    direction = mass.vectors[0]
    if not _aim_at_residual(data, state, mass, direction):
        return
    slope = bend = 0.0
    for j in range(len(state.v)):
        pull = direction[j] / state.v[j] * math.exp(-2.0 * state.logs[SIGMA])
        slope, bend = slope + pull * state.theta[j], bend + pull * direction[j]
    # The Jacobian has a power of eᵗ for each row, and the likelihood loses one for each weight.
    power, floor = len(data.y) - data.counts.sum(), 0.5 * priors.noise_floor
    search = begin_slice(SPREAD)
    while search.stage != DONE:
        t, step = search.point, -math.expm1(search.point)
        height = power * t - step * (slope + 0.5 * step * bend)
        height -= floor * math.exp(-2.0 * (state.logs[SIGMA] + t))
        search = proceed(rng, search, height + log_hyperprior(priors.tau, state.logs[TAU] - t))
    state.logs[SIGMA] += search.point
    state.logs[TAU] -= search.point
    lapack.assign(math.exp(-2.0 * search.point), state.v, state.v)
    lapack.add_multiple(-math.expm1(search.point), direction, state.theta)
    locate(data, state, state.theta, data.current)


@kernel
def _aim_at_residual(data: Response, state: State, mass: Mass, direction: Floats) -> bool:
    """Find the d with Xd = r that the prior finds shortest, and return whether there is one."""
    x, v, dual, lower = data.columns.dense, mass.vectors[4], data.scratch[0], mass.lower
    # The free columns' stand-in variance scales with the rest, or d would turn along the move.
    v[:] = state.v.sum()
    lapack.assign(1.0, state.v, v)
    row_covariance(x, v, mass.buffer, lower)
    if not lapack.cholesky(lower):
        return False
    for i in range(len(dual)):
        dual[i] = data.y[i] - data.current.eta[i]
        if lower[i, i] < LEAST_PIVOT * lower[0, 0]:
            return False
    lapack.solve_lower(lower, dual)
    lapack.solve_upper(lower, dual)
    for j in range(len(v)):
        direction[j] = v[j] * lapack.dot(x[j], dual)
    return True

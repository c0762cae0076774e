"""A Hamiltonian move of all coefficients of a non-Gaussian model, given their variances.

The mass matrix is (XᵀHX + diag(1/v)) / σ², where H is the likelihood's curvature averaged over
warm-up. It follows v, so the funnels of a shrinkage prior do not trouble it. A step of angle ε
drifts by sin ε and kicks by tan(ε/2), which is exact where the posterior is Gaussian with that
precision. One step of a quarter turn is then an independent draw.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.engines.mcmc.columns import add_column, column_dot, column_dots, row_covariance
from bayesreg.engines.mcmc.moves.block import factor_precision
from bayesreg.engines.mcmc.moves.line import DONE, begin_slice, proceed
from bayesreg.engines.mcmc.moves.response import Point, Response, adopt_trial, evaluate, locate
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, State
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import Address, behind, kernel
from bayesreg.numerics.random import normal
from bayesreg.support.arrays import Floats

ACCEPTANCE = 0.75
MAX_STEPS = 64
FREE_VARIANCE = 1e4
"""In a wide mass matrix, a free coefficient stands in with this multiple of 1/information."""
STEP, TURN, GAIN = range(3)


class Mass(NamedTuple):
    """The mass matrix and the integrator's settings.

    Attributes
    ----------
    gram : ndarray
        XᵀHX. It is empty for a wide design, whose mass is inverted through H⁻¹ + X · diag(v) · Xᵀ.
    lower : ndarray
        Room for the Cholesky factor of whichever is used.
    vectors : ndarray of shape (5, p)
        The position, momentum, velocity and gradient, and the wide design's v.
    tuning : ndarray
        The angle of a step and of a whole trajectory, and the rate at which the step adapts.
    spreads : ndarray
        For a coefficient that is far freer than the mass allows, the size of a step of its own.
    """

    gram: Floats
    curvature: Floats
    lower: Floats
    buffer: Floats
    vectors: Floats
    tuning: Floats
    spreads: Floats


def glide(rng: Generator, chain: Address, mass: Mass, turn: int) -> None:
    """Follow a trajectory, and accept its end on the change in energy."""
    data, _, state = behind(chain)
    # Failure depends on v alone, so standing still keeps the posterior.
    if not factor_mass(data, state, mass):
        return
    position, momentum, velocity = mass.vectors[0], mass.vectors[1], mass.vectors[2]
    gradient, sigma = mass.vectors[3], math.exp(state.logs[SIGMA])
    angle = mass.tuning[TURN] * (0.75 + 0.5 * rng.random())
    steps = min(math.ceil(angle / mass.tuning[STEP]), MAX_STEPS)
    step = min(angle / steps, mass.tuning[STEP])
    kick, drift = sigma * math.tan(0.5 * step), sigma * math.sin(step)

    lapack.assign(1.0, state.theta, position)
    _draw_momentum(rng, data, mass)
    gain = solve_mass(data, mass, momentum, velocity)
    gain -= log_posterior(data, state, position, data.current, gradient)
    height = 0.0
    for _ in range(steps):
        lapack.add_multiple(kick, gradient, momentum)
        solve_mass(data, mass, momentum, velocity)
        lapack.add_multiple(drift, velocity, position)
        locate(data, state, position, data.trial)
        height = log_posterior(data, state, position, data.trial, gradient)
        lapack.add_multiple(kick, gradient, momentum)
    gain += height - solve_mass(data, mass, momentum, velocity)

    if gain + rng.standard_exponential() > 0.0:
        lapack.assign(1.0, position, state.theta)
        adopt_trial(data)
    chance = math.exp(min(gain, 0.0)) if gain > -math.inf else 0.0
    adapted = mass.tuning[STEP] * math.exp(mass.tuning[GAIN] * (chance - ACCEPTANCE))
    mass.tuning[STEP] = min(max(adapted, 1e-4), 2.5)
    for j in range(len(mass.spreads)):
        if mass.spreads[j]:
            _slide(rng, data, state, j, mass.spreads[j])


@kernel
def _slide(rng: Generator, data: Response, state: State, j: int, spread: float) -> None:
    """Move one coefficient alone.

    A column that nearly separates the classes has a wall on one side and a long slope on the
    other. Its mean curvature is the wall's, so trajectories only creep along the slope.
    """
    precision = math.exp(-2.0 * state.logs[SIGMA]) / state.v[j] if j < len(state.v) else 0.0
    search = begin_slice(spread)
    while search.stage != DONE:
        height = data.current.value[0]
        if search.point != 0.0:
            lapack.assign(1.0, data.current.eta, data.trial.eta)
            add_column(data.columns, j, search.point, data.trial.eta)
            height = evaluate(data, data.trial, state.logs[SIGMA], state.logs[SHAPE])
        search = proceed(
            rng, search, height - 0.5 * precision * (state.theta[j] + search.point) ** 2
        )
    if search.point != 0.0:
        state.theta[j] += search.point
        adopt_trial(data)


@kernel
def log_posterior(
    data: Response, state: State, theta: Floats, point: Point, gradient: Floats
) -> float:
    """Return the log density of θ given the scales, and fill in its gradient."""
    total, precision = point.value[0], math.exp(-2.0 * state.logs[SIGMA])
    column_dots(data.columns, point.score, gradient)
    for j in range(len(state.v)):
        restoring = precision * theta[j] / state.v[j]
        gradient[j] -= restoring
        total -= 0.5 * restoring * theta[j]
    return total


@kernel
def factor_mass(data: Response, state: State, mass: Mass) -> bool:
    """Factor the mass matrix for the current v, and return whether it worked."""
    if len(mass.gram):
        return factor_precision(mass.gram, state.v, mass.lower)
    v = mass.vectors[4]
    for j in range(len(v)):
        v[j] = state.v[j] if j < len(state.v) else FREE_VARIANCE / state.information[j]
    row_covariance(data.columns.dense, v, mass.buffer, mass.lower)
    for i in range(len(mass.lower)):
        mass.lower[i, i] += 1.0 / mass.curvature[i]
    return lapack.cholesky(mass.lower)


@kernel
def solve_mass(data: Response, mass: Mass, momentum: Floats, velocity: Floats) -> float:
    """Set velocity = (XᵀHX + diag(1/v))⁻¹ · momentum, and return the kinetic energy."""
    if len(mass.gram):
        lapack.assign(1.0, momentum, velocity)
        lapack.solve_lower(mass.lower, velocity)
        lapack.solve_upper(mass.lower, velocity)
    else:
        x, v, dual = data.columns.dense, mass.vectors[4], data.scratch[0]
        dual[:] = 0.0
        for j in range(len(v)):
            lapack.add_multiple(v[j] * momentum[j], x[j], dual)
        lapack.solve_lower(mass.lower, dual)
        lapack.solve_upper(mass.lower, dual)
        for j in range(len(v)):
            velocity[j] = v[j] * (momentum[j] - lapack.dot(x[j], dual))
    return 0.5 * lapack.dot(momentum, velocity)


@kernel
def _draw_momentum(rng: Generator, data: Response, mass: Mass) -> None:
    momentum = mass.vectors[1]
    if len(mass.gram):
        noise = mass.vectors[2]
        for j in range(len(momentum)):
            noise[j] = normal(rng)
            momentum[j] = lapack.dot(noise[: j + 1], mass.lower[j])
        return
    noise, v = data.scratch[0], mass.vectors[4]
    for i in range(len(noise)):
        noise[i] = math.sqrt(mass.curvature[i]) * normal(rng)
    for j in range(len(momentum)):
        momentum[j] = column_dot(data.columns, j, noise) + normal(rng) / math.sqrt(v[j])

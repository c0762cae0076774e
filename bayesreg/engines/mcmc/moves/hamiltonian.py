"""A Hamiltonian move of all coefficients of a non-Gaussian model, given their variances.

The mass matrix follows v, so the funnels of a shrinkage prior do not trouble it. A step of angle ε
drifts by sin ε and kicks by tan(ε/2), which is exact where the posterior is Gaussian with that
precision, as in split Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson & Neal 2014). One step of a
quarter turn is then an independent draw.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.engines.columns import add_column, column_dots
from bayesreg.engines.mcmc.acceptance import HAMILTONIAN, tally
from bayesreg.engines.mcmc.mass import Mass, draw_momentum, factor_mass, solve_mass
from bayesreg.engines.mcmc.moves.line import DONE, begin_slice, proceed
from bayesreg.engines.mcmc.moves.response import Point, Response, adopt_trial, evaluate, locate
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, State
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import Address, behind, kernel
from bayesreg.support.arrays import Floats

ACCEPTANCE = 0.75
MAX_STEPS = 64


class Trajectory(NamedTuple):
    """The Hamiltonian step's mass, vectors and settings.

    Attributes
    ----------
    tuning : record array
        The angle of a `step` and of a whole `turn`, and the `gain` at which the step adapts.
    slice_widths : ndarray
        For a coefficient that is far freer than the mass allows, the size of an update of its own.
    """

    mass: Mass
    position: Floats
    momentum: Floats
    velocity: Floats
    gradient: Floats
    tuning: Any
    slice_widths: Floats


def allocate_trajectory(mass: Mass, slice_widths: Floats) -> Trajectory:
    """Make room for as many coefficients as have a slice width."""
    position, momentum, velocity, gradient = np.zeros((4, len(slice_widths)))
    tuning = np.array([(0.8, np.pi / 2, 0.0)], [(name, float) for name in ("step", "turn", "gain")])
    return Trajectory(mass, position, momentum, velocity, gradient, tuning, slice_widths)


def hamiltonian_step(rng: Generator, chain: Address, work: Trajectory, turn: int) -> None:
    """Follow a trajectory, and accept its end on the change in energy."""
    (data, _, state), mass, tuning = behind(chain), work.mass, work.tuning[0]
    # Failure depends on v alone, so standing still keeps the posterior.
    if not factor_mass(data, state, mass):
        return
    position, momentum, velocity = work.position, work.momentum, work.velocity
    gradient, sigma = work.gradient, math.exp(state.logs[SIGMA])
    angle = tuning.turn * (0.75 + 0.5 * rng.random())
    steps = min(math.ceil(angle / tuning.step), MAX_STEPS)
    step = min(angle / steps, tuning.step)
    kick, drift = sigma * math.tan(0.5 * step), sigma * math.sin(step)

    lapack.assign(1.0, state.theta, position)
    draw_momentum(rng, data, mass, momentum)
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

    if tally(state.tallies[HAMILTONIAN], gain + rng.standard_exponential() > 0.0):
        lapack.assign(1.0, position, state.theta)
        adopt_trial(data)
    chance = math.exp(min(gain, 0.0)) if gain > -math.inf else 0.0
    adapted = tuning.step * math.exp(tuning.gain * (chance - ACCEPTANCE))
    tuning.step = min(max(adapted, 1e-4), 2.5)
    for j in range(len(work.slice_widths)):
        if work.slice_widths[j]:
            _slice_update(rng, data, state, j, work.slice_widths[j])


@kernel
def _slice_update(rng: Generator, data: Response, state: State, j: int, spread: float) -> None:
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

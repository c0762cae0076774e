"""Adapting a non-Gaussian chain to its likelihood's curvature during warm-up."""

import math

import numpy as np

from bayesreg.data.matrices import column_squares
from bayesreg.engines.mcmc.chain import Chain
from bayesreg.engines.mcmc.mass import factor_mass, set_curvature, solve_mass
from bayesreg.engines.mcmc.moves import response
from bayesreg.engines.mcmc.moves.hamiltonian import Trajectory, log_posterior
from bayesreg.engines.mcmc.state import SIGMA
from bayesreg.numerics.jit import call
from bayesreg.support.arrays import Floats, Matrix

MAX_NEWTON_STEPS = 200
MOST_SLICE_UPDATES = 3


def adapt(chain: Chain, x: Matrix) -> None:
    """Take the mean curvature since the last call, and deal with the places where it misleads."""
    total = chain.data.curvature_sum
    if total[-1] > 0:
        _take(chain, x, total[:-1] / total[-1])
    total[:] = 0.0
    if not isinstance(chain.work, Trajectory):
        take_current(chain, x)
        return
    _leave_the_tail(chain, x)
    if chain.iteration:
        _choose_slice_updates(chain, x)


def take_current(chain: Chain, x: Matrix) -> None:
    """Take the curvature where the chain is."""
    _take(chain, x, _current(chain))


def _current(chain: Chain) -> Floats:
    return chain.data.current.curvature * math.exp(2 * chain.state.logs[SIGMA])


def _take(chain: Chain, x: Matrix, curvature: Floats) -> None:
    # Any positive curvature gives a valid proposal, and these bounds keep it finite.
    curvature = np.clip(np.nan_to_num(curvature), 1e-12, 1e100)
    if isinstance(chain.work, Trajectory):
        chain.state.information[:] = set_curvature(chain.work.mass, x, curvature)
    else:
        chain.state.information[:] = column_squares(x, curvature)


def _choose_slice_updates(chain: Chain, x: Matrix) -> None:
    """Give their own updates to a few coefficients whose curvature is now far below its mean."""
    state, widths = chain.state, chain.work.slice_widths
    prior = np.append(1 / state.v, np.zeros(len(widths) - len(state.v)))
    here = column_squares(x, _current(chain)) + prior
    freedom = (state.information + prior) / here
    freest = np.argsort(-freedom)[:MOST_SLICE_UPDATES]
    freest = freest[(freedom[freest] > 5) & (widths[freest] == 0)]
    if np.count_nonzero(widths) < MOST_SLICE_UPDATES:
        widths[freest] = math.exp(state.logs[SIGMA]) / np.sqrt(here[freest])


def _leave_the_tail(chain: Chain, x: Matrix) -> None:
    """Take Newton steps for as long as θ is far out in the tail, where proposals would fail."""
    data, state, mass = chain.data, chain.state, chain.work.mass
    (step, gradient), variance = np.empty((2, len(state.theta))), math.exp(2 * state.logs[SIGMA])
    for _ in range(MAX_NEWTON_STEPS):
        height = call(log_posterior, data, state, state.theta, data.current, gradient)
        if mass.curvature.any() and call(factor_mass, data, state, mass):
            rise = variance * call(solve_mass, data, mass, gradient, step)
            if rise < 2 * len(step) + 20:
                return
        take_current(chain, x)
        if not call(factor_mass, data, state, mass):
            return
        call(solve_mass, data, mass, gradient, step)
        for length in variance * 0.25 ** np.arange(40):
            theta = state.theta + length * step
            call(response.locate, data, state, theta, data.trial)
            if call(log_posterior, data, state, theta, data.trial, gradient) > height:
                state.theta[:] = theta
                call(response.adopt_trial, data)
                break
        else:
            return
        take_current(chain, x)

"""Sweeps over the coefficients of a non-Gaussian model.

Each coefficient is offered a variance from its prior. The Gaussian sweep's update, on a quadratic
approximation of the likelihood, then serves as a Metropolis–Hastings proposal. The approximation
screens the variance first (delayed acceptance), so a hopeless one costs no likelihood.
"""

import math

from numpy.random import Generator

from bayesreg.engines.mcmc.columns import add_column, column_dot
from bayesreg.engines.mcmc.moves.pairs import holds_signal, some_pairs
from bayesreg.engines.mcmc.moves.proposals import (
    accepts_variance,
    faint_ones_rest,
    is_faint,
    note_promise,
    reach,
    widen_offer,
)
from bayesreg.engines.mcmc.moves.response import Response, adopt_trial, evaluate, locate
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, TAU, State
from bayesreg.numerics.jit import Address, behind, kernel
from bayesreg.numerics.lapack import assign, dot
from bayesreg.numerics.random import normal
from bayesreg.support.arrays import Floats

GROUP = 0.25
"""Faint coefficients are redrawn from their prior together, up to this total."""


def sweep(rng: Generator, chain: Address, iteration: int) -> None:
    """Update each penalised (vⱼ, θⱼ)."""
    data, priors, state = behind(chain)
    proposals, first, load = state.scratch[0], 0, 0.0
    priors.draw(rng, math.exp(state.logs[TAU]), priors.parameters, proposals)
    resting = faint_ones_rest(rng, priors)
    for j in range(len(proposals)):
        faint = is_faint(state, j)
        if faint and resting:
            continue
        state.follows[j] = faint and not data.columns.is_sparse
        if state.follows[j]:
            load += reach(state, j)
        else:
            tilt = widen_offer(rng, priors, state, j) if state.wide_tau[j] else 0.0
            note_promise(state, j, _update(rng, data, state, j, proposals[j], tilt))
        if load > GROUP or (load > 0.0 and j == len(proposals) - 1):
            _redraw_group(rng, data, state, first, j + 1)
            first, load = j + 1, 0.0
    if data.columns.is_sparse:
        locate(data, state, state.theta, data.current)
    left, right, products = data.pairs
    for k in some_pairs(rng, data.pairs, state):
        # Swapping every time would leave a pair of duplicates alternating.
        if holds_signal(state, left[k], right[k]) and rng.random() < 0.5:
            _swap(rng, data, state, left[k], right[k], math.copysign(1.0, products[k]))


def sweep_coefficients(rng: Generator, chain: Address, work: Floats, turn: int) -> None:
    """Update every θⱼ with the variances held, where a joint move would be too large."""
    data, _, state = behind(chain)
    for j in range(len(state.theta)):
        _update(rng, data, state, j, state.v[j] if j < len(state.v) else math.inf, 0.0)
    locate(data, state, state.theta, data.current)


@kernel
def _accepts_trial(rng: Generator, data: Response, state: State) -> bool:
    """Decide on a proposal that keeps the prior, from the trial point's likelihood."""
    gain = evaluate(data, data.trial, state.logs[SIGMA], state.logs[SHAPE]) - data.current.value[0]
    if not gain + rng.standard_exponential() > 0.0:
        return False
    adopt_trial(data)
    return True


@kernel
def _swap(rng: Generator, data: Response, state: State, i: int, j: int, sign: float) -> None:
    """Offer two columns each other's coefficient and variance."""
    theta, v = state.theta, state.v
    assign(1.0, data.current.eta, data.trial.eta)
    add_column(data.columns, i, sign * theta[j] - theta[i], data.trial.eta)
    add_column(data.columns, j, sign * theta[i] - theta[j], data.trial.eta)
    if _accepts_trial(rng, data, state):
        theta[i], theta[j], v[i], v[j] = sign * theta[j], sign * theta[i], v[j], v[i]


@kernel
def _redraw_group(rng: Generator, data: Response, state: State, start: int, stop: int) -> None:
    """Propose the faint coefficients in a range from their prior, and accept on the likelihood."""
    proposals, thetas, sigma = state.scratch[0], state.scratch[1], math.exp(state.logs[SIGMA])
    assign(1.0, data.current.eta, data.trial.eta)
    for j in range(start, stop):
        if state.follows[j]:
            thetas[j] = sigma * math.sqrt(proposals[j]) * normal(rng)
            add_column(data.columns, j, thetas[j] - state.theta[j], data.trial.eta)
    if _accepts_trial(rng, data, state):
        for j in range(start, stop):
            if state.follows[j]:
                state.theta[j], state.v[j] = thetas[j], proposals[j]


@kernel
def _update(
    rng: Generator, data: Response, state: State, j: int, new_v: float, tilt: float
) -> float:
    """Propose a variance and a coefficient together, in units of σ. Return the pull on it."""
    sigma, information = math.exp(state.logs[SIGMA]), state.information[j]
    old_v, old = state.v[j] if j < len(state.v) else math.inf, state.theta[j] / sigma
    pull = sigma * _slope(data, state, j) + information * old
    if new_v != old_v and not accepts_variance(rng, information, pull, old_v, new_v, tilt):
        return pull
    old_spread, new_spread = 1.0 / (1.0 / old_v + information), 1.0 / (1.0 / new_v + information)
    new = new_spread * pull + math.sqrt(new_spread) * normal(rng)
    gain, slope = _try(data, state, j, sigma * (new - old))
    pull_back = sigma * slope + information * new

    volume = 0.0
    if new_v != old_v:
        volume = tilt + 0.5 * math.log((1.0 + information * old_v) / (1.0 + information * new_v))
    screen = volume + 0.5 * (new_spread - old_spread) * pull**2
    screen_back = -volume + 0.5 * (old_spread - new_spread) * pull_back**2
    # The likelihood's gain, less the approximations' account of it, written without large terms.
    mismatch = gain - 0.5 * (pull + pull_back - information * (new + old)) * (new - old)
    drift = 0.5 * (pull_back - pull) * (new + old)
    evidence = volume + 0.5 * (new_spread * pull**2 - old_spread * pull_back**2)
    ratio = mismatch + drift + evidence + min(screen_back, 0.0) - min(screen, 0.0)
    if ratio + rng.standard_exponential() > 0.0:
        if data.columns.is_sparse:
            add_column(data.columns, j, sigma * (new - old), data.current.eta)
        else:
            adopt_trial(data)
        state.theta[j] = sigma * new
        if j < len(state.v):
            state.v[j] = new_v
    return pull


@kernel
def _slope(data: Response, state: State, j: int) -> float:
    """Return the log-likelihood's derivative in θⱼ. For a sparse column, gather its rows first."""
    columns = data.columns
    if not columns.is_sparse:
        return column_dot(columns, j, data.current.score)
    rows = columns.rows[columns.starts[j] : columns.starts[j + 1]]
    for k in range(len(rows)):
        data.scratch[0, k], data.scratch[1, k] = data.y[rows[k]], data.weights[rows[k]]
        data.trial.eta[k] = data.current.eta[rows[k]]
    return _try(data, state, j, 0.0)[1]


@kernel
def _try(data: Response, state: State, j: int, step: float) -> tuple[float, float]:
    """Return the gain in log-likelihood from a step in θⱼ, and the derivative there."""
    columns, trial = data.columns, data.trial
    if not columns.is_sparse:
        x = columns.dense[j]
        for i in range(len(x)):
            trial.eta[i] = data.current.eta[i] + step * x[i]
        value = evaluate(data, trial, state.logs[SIGMA], state.logs[SHAPE])
        return value - data.current.value[0], dot(x, trial.score)
    x = columns.values[columns.starts[j] : columns.starts[j + 1]]
    for k in range(len(x)):
        trial.eta[k] += step * x[k]
    y, weights, size = data.scratch[0], data.scratch[1], len(x)
    sigma, shape, before = math.exp(state.logs[SIGMA]), math.exp(state.logs[SHAPE]), trial.value[0]
    trial.value[0] = data.evaluate(
        y[:size], weights[:size], trial.eta[:size], sigma, shape, trial.score, trial.curvature
    )
    return trial.value[0] - before, dot(x, trial.score)

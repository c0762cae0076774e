"""Sweeps over the coefficients of a non-Gaussian model.

Each coefficient's variance is proposed from its prior. The Gaussian sweep's update, on a quadratic
approximation of the likelihood, then serves as a Metropolis–Hastings proposal. The approximation
screens the variance first, by Christen & Fox's (2005) delayed acceptance, so a hopeless one costs
no likelihood.
"""

import math

from numpy.random import Generator

from bayesreg.engines.columns import add_column, column_dot
from bayesreg.engines.mcmc.acceptance import COEFFICIENT, GROUP, PAIR, VARIANCE, tally
from bayesreg.engines.mcmc.moves.pairs import holds_signal, some_pairs
from bayesreg.engines.mcmc.moves.proposals import (
    accepts_variance,
    is_negligible,
    propose_variances,
    reach,
    skips_negligible,
    track_z_score,
    widen_proposal,
)
from bayesreg.engines.mcmc.moves.response import Response, adopt_trial, evaluate, locate
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, State
from bayesreg.numerics.jit import Address, behind, kernel
from bayesreg.numerics.lapack import assign, dot
from bayesreg.numerics.random import normal
from bayesreg.support.arrays import Floats

GROUP_REACH = 0.25
"""Negligible coefficients are redrawn from their prior together, up to this total."""


def sweep(rng: Generator, chain: Address, iteration: int) -> None:
    """Update each penalised (vⱼ, θⱼ)."""
    data, priors, state = behind(chain)
    proposals, first, load = state.proposals, 0, 0.0
    propose_variances(rng, priors, state)
    skipping = skips_negligible(rng, priors)
    for j in range(len(proposals)):
        negligible = is_negligible(state, j)
        if negligible and skipping:
            continue
        state.grouped[j] = negligible and not data.columns.is_sparse
        if state.grouped[j]:
            load += reach(state, j)
        else:
            hastings = widen_proposal(rng, priors, state, j) if state.wide_tau[j] else 0.0
            track_z_score(state, j, _update(rng, data, state, j, proposals[j], hastings))
        if load > GROUP_REACH or (load > 0.0 and j == len(proposals) - 1):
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
    """Propose to swap two columns' coefficients and variances."""
    theta, v = state.theta, state.v
    assign(1.0, data.current.eta, data.trial.eta)
    add_column(data.columns, i, sign * theta[j] - theta[i], data.trial.eta)
    add_column(data.columns, j, sign * theta[i] - theta[j], data.trial.eta)
    if tally(state.tallies[PAIR], _accepts_trial(rng, data, state)):
        theta[i], theta[j], v[i], v[j] = sign * theta[j], sign * theta[i], v[j], v[i]


@kernel
def _redraw_group(rng: Generator, data: Response, state: State, start: int, stop: int) -> None:
    """Propose the negligible coefficients in a range from their prior."""
    proposals, thetas, sigma = state.proposals, state.trial_theta, math.exp(state.logs[SIGMA])
    assign(1.0, data.current.eta, data.trial.eta)
    for j in range(start, stop):
        if state.grouped[j]:
            thetas[j] = sigma * math.sqrt(proposals[j]) * normal(rng)
            add_column(data.columns, j, thetas[j] - state.theta[j], data.trial.eta)
    if tally(state.tallies[GROUP], _accepts_trial(rng, data, state)):
        for j in range(start, stop):
            if state.grouped[j]:
                state.theta[j], state.v[j] = thetas[j], proposals[j]


@kernel
def _update(
    rng: Generator, data: Response, state: State, j: int, new_v: float, hastings: float
) -> float:
    """Propose a variance and a coefficient together, in units of σ. Return its score."""
    sigma, information = math.exp(state.logs[SIGMA]), state.information[j]
    old_v, old = state.v[j] if j < len(state.v) else math.inf, state.theta[j] / sigma
    score = sigma * _slope(data, state, j) + information * old
    if new_v != old_v:
        screened = accepts_variance(rng, information, score, old_v, new_v, hastings)
        if not tally(state.tallies[VARIANCE], screened):
            return score
    old_spread, new_spread = 1.0 / (1.0 / old_v + information), 1.0 / (1.0 / new_v + information)
    new = new_spread * score + math.sqrt(new_spread) * normal(rng)
    gain, slope = _try(data, state, j, sigma * (new - old))
    score_back = sigma * slope + information * new

    volume = 0.0
    if new_v != old_v:
        volume = hastings + 0.5 * math.log(
            (1.0 + information * old_v) / (1.0 + information * new_v)
        )
    screen = volume + 0.5 * (new_spread - old_spread) * score**2
    screen_back = -volume + 0.5 * (old_spread - new_spread) * score_back**2
    # The likelihood's gain, less the approximations' account of it, written without large terms.
    mismatch = gain - 0.5 * (score + score_back - information * (new + old)) * (new - old)
    drift = 0.5 * (score_back - score) * (new + old)
    evidence = volume + 0.5 * (new_spread * score**2 - old_spread * score_back**2)
    ratio = mismatch + drift + evidence + min(screen_back, 0.0) - min(screen, 0.0)
    if tally(state.tallies[COEFFICIENT], ratio + rng.standard_exponential() > 0.0):
        if data.columns.is_sparse:
            add_column(data.columns, j, sigma * (new - old), data.current.eta)
        else:
            adopt_trial(data)
        state.theta[j] = sigma * new
        if j < len(state.v):
            state.v[j] = new_v
    return score


@kernel
def _slope(data: Response, state: State, j: int) -> float:
    """Return the log-likelihood's derivative in θⱼ. For a sparse column, gather its rows first."""
    columns = data.columns
    if not columns.is_sparse:
        return column_dot(columns, j, data.current.score)
    rows = columns.rows[columns.starts[j] : columns.starts[j + 1]]
    for k in range(len(rows)):
        data.gathered_y[k], data.gathered_weights[k] = data.y[rows[k]], data.weights[rows[k]]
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
    y, weights, size = data.gathered_y, data.gathered_weights, len(x)
    sigma, shape, before = math.exp(state.logs[SIGMA]), math.exp(state.logs[SHAPE]), trial.value[0]
    trial.value[0] = data.evaluate(
        y[:size], weights[:size], trial.eta[:size], sigma, shape, trial.score, trial.curvature
    )
    return trial.value[0] - before, dot(x, trial.score)

"""The moves of a Gaussian model that need no factorisation.

A sweep is a partially collapsed Gibbs sampler (van Dyk & Park 2008), with Adler's (1981)
overrelaxation.

The intercept and the unpenalised columns are integrated out. What is left is held in one of three
forms, behind which the moves are the same:

- tall: the Gram matrix G, and a running gradient Xᵀ(y − Xθ);
- wide: the columns, and a running residual;
- sparse: the columns before projection, and a residual whose last entries correct for it.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.engines.columns import Columns, add_column, column_dot
from bayesreg.engines.mcmc.acceptance import PAIR, VARIANCE, tally
from bayesreg.engines.mcmc.moves.line import DONE, begin, proceed
from bayesreg.engines.mcmc.moves.pairs import Pairs, holds_signal, is_signal, some_pairs
from bayesreg.engines.mcmc.moves.proposals import (
    WIDENED_SHARE,
    accepts_variance,
    is_negligible,
    propose_variances,
    skips_negligible,
    track_z_score,
    widen_proposal,
)
from bayesreg.engines.mcmc.moves.scales import (
    Move,
    apply_move,
    choose_non_centred,
    log_scale_prior,
    most_are_non_centred,
    refresh_variances,
    shift_levels,
)
from bayesreg.engines.mcmc.state import SIGMA, TAU, Priors, State
from bayesreg.numerics.jit import Address, behind, inlined, kernel
from bayesreg.numerics.lapack import add_multiple, assign, dot
from bayesreg.numerics.random import normal
from bayesreg.support.arrays import Floats

OVERRELAXATION = 0.75
RESTART_EVERY = 32
"""Iterations between fresh computations of the residual, whose error each rescaling magnifies."""


class Quadratic(NamedTuple):
    """A residual sum of squares, and a chain's place on it.

    Attributes
    ----------
    columns : Columns
        G if `is_gram`, and otherwise X.
    correction : ndarray of shape (p, k)
        For a sparse X, XᵀQ, where Q is an orthonormal basis of the columns projected out.
    anchor, anchor_residual, anchor_rss
        A point θ₀, with its residual or gradient. `anchor_rss` is the RSS there if `is_gram`, and
        otherwise the part of the RSS that no θ changes. Measuring from a point near the fit keeps
        the RSS accurate when it is tiny.
    zero_residual : ndarray
        The residual or gradient at θ = 0.
    dof : float
        The rows, less the columns projected out.
    residual, direction : ndarray
        The chain's own: its running residual or gradient, and scratch of the same length.
    """

    columns: Columns
    is_gram: bool
    correction: Floats
    anchor: Floats
    anchor_residual: Floats
    anchor_rss: float
    zero_residual: Floats
    dof: float
    pairs: Pairs
    residual: Floats
    direction: Floats


@inlined
def _gradient(data: Quadratic, j: int) -> float:
    if data.is_gram:
        return data.residual[j]
    total = column_dot(data.columns, j, data.residual)
    if data.columns.is_sparse:
        total -= dot(data.correction[j], data.residual[_rows(data) :])
    return total


@inlined
def _rows(data: Quadratic) -> int:
    """Return the length of a residual without its correcting entries."""
    return len(data.residual) - data.correction.shape[1]


@inlined
def _add(data: Quadratic, j: int, scale: float, vector: Floats) -> None:
    add_column(data.columns, j, scale, vector)
    if data.columns.is_sparse:
        add_multiple(scale, data.correction[j], vector[_rows(data) :])


@inlined
def _inner(data: Quadratic, left: Floats, right: Floats) -> float:
    """Return the inner product of two residuals after projection."""
    return dot(left, right) - 2.0 * dot(left[_rows(data) :], right[_rows(data) :])


@kernel
def restart_residual(data: Quadratic, state: State) -> None:
    """Compute the running residual afresh."""
    assign(1.0, data.anchor_residual, data.residual)
    for j in range(len(state.theta)):
        _add(data, j, data.anchor[j] - state.theta[j], data.residual)


@inlined
def _rss(data: Quadratic, state: State) -> float:
    if not data.is_gram:
        return data.anchor_rss + _inner(data, data.residual, data.residual)
    total = data.anchor_rss
    for j in range(len(state.theta)):
        total -= (state.theta[j] - data.anchor[j]) * (data.anchor_residual[j] + data.residual[j])
    return total


def sweep(rng: Generator, chain: Address, iteration: int) -> None:
    """Update each (vⱼ, θⱼ) in turn: vⱼ with θⱼ integrated out, and then θⱼ."""
    data, priors, state = behind(chain)
    if iteration % RESTART_EVERY == 0:
        restart_residual(data, state)
    sigma, proposals, tried, accepted = math.exp(state.logs[SIGMA]), state.proposals, 0, 0
    propose_variances(rng, priors, state)
    widening, per_sigma = priors.heavy_tailed and rng.random() < WIDENED_SHARE, 1.0 / sigma
    skipping = skips_negligible(rng, priors)
    for j in range(len(state.theta)):
        if skipping and is_negligible(state, j):
            continue
        information, old, hastings = state.information[j], state.theta[j], 0.0
        score = (_gradient(data, j) + information * old) * per_sigma
        if widening:
            track_z_score(state, j, score)
            hastings = widen_proposal(rng, priors, state, j) if state.wide_tau[j] else 0.0
        variance = state.v[j] / (1.0 + information * state.v[j])
        deviation = (old * per_sigma - variance * score) / math.sqrt(variance)
        tried += 1
        if accepts_variance(rng, information, score, state.v[j], proposals[j], hastings):
            state.v[j], accepted = proposals[j], accepted + 1
            variance = proposals[j] / (1.0 + information * proposals[j])
        # The standardised deviation is independent of v. Landing on the far side of the mean
        # speeds the zigzag between correlated columns, where the data outweigh the prior.
        carry = OVERRELAXATION * information * variance
        deviation = math.sqrt(1.0 - carry * carry) * normal(rng) - carry * deviation
        state.theta[j] = sigma * (variance * score + math.sqrt(variance) * deviation)
        _add(data, j, old - state.theta[j], data.residual)
    state.tallies[VARIANCE].tried += tried
    state.tallies[VARIANCE].accepted += accepted
    first, second, products = data.pairs
    for k in some_pairs(rng, data.pairs, state):
        if holds_signal(state, first[k], second[k]):
            _update_pair(rng, data, priors, state, first[k], second[k], products[k])


@inlined
def _update_pair(
    rng: Generator, data: Quadratic, priors: Priors, state: State, i: int, j: int, g: float
) -> None:
    """Propose new variances for a pair with θᵢ and θⱼ integrated out, and then draw those together.

    The proposal is a swap, or a draw from the prior for one of the two.
    """
    theta, v, sigma = state.theta, state.v, math.exp(state.logs[SIGMA])
    a, b = state.information[i], state.information[j]
    score_i = _gradient(data, i) + a * theta[i] + g * theta[j]
    score_j = _gradient(data, j) + b * theta[j] + g * theta[i]
    new_vi, new_vj = v[j], v[i]
    if rng.random() < 0.5:
        priors.draw(rng, math.exp(state.logs[TAU]), priors.parameters[0], state.proposals[:1])
        proposal = state.proposals[0]
        new_vi, new_vj = (proposal, v[j]) if rng.random() < 0.5 else (v[i], proposal)
        if not is_signal(state, i, j, max(new_vi, new_vj)):
            return
    overlap, height, volume = max(a * b - g * g, 0.0), 0.0, 1.0
    for sign, vi, vj in ((-1.0, v[i], v[j]), (1.0, new_vi, new_vj)):
        determinant = 1.0 + a * vi + b * vj + overlap * vi * vj
        spread = vi / (1.0 + a * vi)
        rest = (score_j - g * spread * score_i) ** 2 * vj * (1.0 + a * vi) / determinant
        height += sign * (spread * score_i**2 + rest)
        volume = determinant / volume
    gain = height / sigma**2 - math.log(volume) + 2.0 * rng.standard_exponential()
    if tally(state.tallies[PAIR], gain > 0.0):
        v[i], v[j] = new_vi, new_vj
    spread_i = v[i] / (1.0 + a * v[i])
    spread_j = v[j] / (1.0 + v[j] * (b + overlap * v[i]) / (1.0 + a * v[i]))
    new_j = spread_j * (score_j - g * spread_i * score_i)
    new_j += sigma * math.sqrt(spread_j) * normal(rng)
    new_i = spread_i * (score_i - g * new_j) + sigma * math.sqrt(spread_i) * normal(rng)
    _add(data, i, theta[i] - new_i, data.residual)
    _add(data, j, theta[j] - new_j, data.residual)
    theta[i], theta[j] = new_i, new_j


def rescale(rng: Generator, chain: Address, adapting: bool) -> None:
    """Make each scale move, and then refresh the variances."""
    data, priors, state = behind(chain)
    rss = _rss(data, state)
    for k in range(len(state.moves)):
        move = state.moves[k]
        if rng.random() > move.chance:
            continue
        slope = bend = 0.0
        if move.theta != 0.0:
            choose_non_centred(rng, priors, state, move)
            slope, bend = _aim(data, state)
        parabola = rss, slope, bend
        search = begin(rng, move.spread, adapting)
        while search.stage != DONE:
            height = _log_target(data.dof, priors, state, move, parabola, search.point)
            search = proceed(rng, search, height)
        tally(move, search.point != 0.0)
        apply_move(priors, state, move, search.point)
        if move.theta != 0.0:
            stretch = math.expm1(move.theta * search.point)
            add_multiple(-stretch, data.direction, data.residual)
            rss += stretch * (stretch * bend - 2.0 * slope)
        if adapting:
            move.spread = search.spread
    refresh_variances(rng, priors, state)
    shift_levels(rng, priors, state)


@inlined
def _aim(data: Quadratic, state: State) -> tuple[float, float]:
    """Find how the residual changes along b, the part of θ that follows the move.

    Return the slope and the bend in RSS(θ + sb) = RSS(θ) − 2s · slope + s² · bend.
    """
    direction, from_whole = data.direction, most_are_non_centred(state)
    for i in range(len(direction)):
        direction[i] = data.zero_residual[i] - data.residual[i] if from_whole else 0.0
    for j in range(len(state.theta)):
        if state.non_centred[j] != from_whole:
            _add(data, j, -state.theta[j] if from_whole else state.theta[j], direction)
    if not data.is_gram:
        return _inner(data, direction, data.residual), _inner(data, direction, direction)
    slope = bend = 0.0
    for j in range(len(state.theta)):
        part = state.theta[j] if state.non_centred[j] else 0.0
        slope += part * data.residual[j]
        bend += part * direction[j]
    return slope, bend


@inlined
def _log_target(
    dof: float,
    priors: Priors,
    state: State,
    move: Move,
    parabola: tuple[float, float, float],
    t: float,
) -> float:
    total = log_scale_prior(priors, state, move, t)
    if move.theta == 0.0 and move.sigma == 0.0:
        return total
    rss, slope, bend = parabola
    stretch = 0.0 if move.theta == 0.0 else math.expm1(move.theta * t)
    change = stretch * (stretch * bend - 2.0 * slope)
    if move.sigma != 0.0:
        change += rss + priors.noise_floor
    log_sigma = state.logs[SIGMA] + move.sigma * t
    return total - dof * move.sigma * t - 0.5 * change * math.exp(-2.0 * log_sigma)

"""Moves between the modes of a heavy-tailed prior, with all coefficients integrated out.

When several correlated columns can explain the same signal, the posterior has a mode for each
choice. A column is active when information · v is above a threshold. These moves switch a column
on or off, or swap the variances of an active and an idle one. With M⁻¹ kept up to date, each costs
O(n²), whatever the number of columns. Idle columns are proposed in proportion to how often they
were active during warm-up. These are the moves of Brown, Vannucci & Fearn (1998) on a continuous
prior, among the first term's columns.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.engines.columns import row_covariance
from bayesreg.engines.mcmc.acceptance import ADD_OR_DELETE, SWAP, tally
from bayesreg.engines.mcmc.moves.collapsed import (
    Batch,
    allocate_batch,
    fill_batch,
    log_evidence,
    take_draw,
)
from bayesreg.engines.mcmc.moves.line import DONE, begin, proceed
from bayesreg.engines.mcmc.moves.quadratic import Quadratic
from bayesreg.engines.mcmc.moves.scales import (
    apply_move,
    choose_non_centred,
    log_scale_prior,
    scale_move,
)
from bayesreg.engines.mcmc.state import SIGMA, TAU, Priors, State
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import Address, behind, kernel
from bayesreg.support.arrays import Floats, Indices

ACTIVE = 3.0
"""The value of information · v above which a column is active."""
MOVABLE = 1e7
"""The value above which M⁻¹ has too few digits to switch a column off. Other moves still act."""
TAIL = 2.0
"""The scale of the proposals of log v. It matches the horseshoe's tails."""
SWAPS_IN_A_ROW = 4
SPREAD = 0.25


class ActiveSet(NamedTuple):
    """Room for the moves, and what warm-up has learned.

    Attributes
    ----------
    signals, inverse : ndarray of shape (n, n)
        The signals' part of K, and M⁻¹.
    solved : ndarray of shape (3, n)
        M⁻¹ times the two columns in play, and times y.
    active : ndarray of int
        The active columns come first.
    cumulative : ndarray
        The running sum, from 0 to 1, of the chances of proposing each column.
    visits : ndarray
        How often each column has been active.
    previous_v, move : ndarray
        The variances before these moves, and the scale move that precedes them.
    effort : ndarray
        The number of rounds of proposals in one iteration.
    """

    batch: Batch
    signals: Floats
    inverse: Floats
    solved: Floats
    active: Indices
    cumulative: Floats
    visits: Floats
    previous_v: Floats
    move: Any
    effort: Indices


def allocate_active_set(n: int, p: int, movable: int, rounds: int) -> ActiveSet:
    """Make room, with each of the first `movable` columns equally likely to be proposed."""
    matrices = np.zeros((n, n)), np.zeros((n, n)), np.zeros((3, n))
    chances = np.zeros(movable, np.intp), np.linspace(0, 1, movable + 1), np.zeros(movable)
    room = np.zeros(p), scale_move(range(1), tau=1, theta=1)
    return ActiveSet(allocate_batch(n, p, 1), *matrices, *chances, *room, np.array([rounds]))


def learn_chances(work: ActiveSet, visits: Floats) -> None:
    """Favour the columns that have been active, and leave a share for all the others."""
    chances = visits + max(visits.mean(), 1e-9) / 2
    work.cumulative[1:] = np.cumsum(chances) / chances.sum()
    work.cumulative[-1] = 1.0


def add_delete_swap(rng: Generator, chain: Address, work: ActiveSet, turn: int) -> None:
    """Move τ with the nulls, add, delete and swap columns, and then draw (τ, σ, θ)."""
    data, priors, state = behind(chain)
    x, batch, before = data.columns.dense, work.batch, work.previous_v
    _rescale_nulls(rng, data, priors, state, work)
    lapack.assign(1.0, state.v, before)
    _add_identity(1.0, batch.covariance, 0.0, work.signals, work.inverse)
    if lapack.invert(work.inverse):
        _search_active_set(rng, data, priors, state, work)
    for j in range(len(x)):
        if state.v[j] != before[j]:
            _add_outer(state.v[j] - before[j], x[j], batch.covariance)
    fill_batch(rng, data, priors, state, batch)
    take_draw(data, state, batch, 0)


@kernel
def _add_identity(a: float, first: Floats, b: float, second: Floats, out: Floats) -> None:
    """Set the lower triangle of out to I + a · first + b · second."""
    for i in range(len(out)):
        for k in range(i + 1):
            out[i, k] = a * first[i, k] + b * second[i, k]
        out[i, i] += 1.0


@kernel
def _add_outer(scale: float, x: Floats, out: Floats) -> None:
    for i in range(len(x)):
        lapack.add_multiple(scale * x[i], x, out[i])


@kernel
def _rescale_nulls(
    rng: Generator, data: Quadratic, priors: Priors, state: State, work: ActiveSet
) -> None:
    """Make the partially non-centred move of τ, and leave the new K in the batch."""
    nulls, part = work.batch.covariance, state.trial_v
    choose_non_centred(rng, priors, state, work.move[0])
    for follows, out in ((True, nulls), (False, work.signals)):
        for j in range(len(part)):
            part[j] = state.v[j] if state.non_centred[j] == follows else 0.0
        row_covariance(data.columns.dense, part, work.batch.buffer, out)
    t = 0.0
    if priors.learns_tau:
        search = begin(rng, SPREAD, False)
        while search.stage != DONE:
            search = proceed(rng, search, _log_target(data, priors, state, work, search.point))
        t = search.point
        apply_move(priors, state, work.move[0], t)
    for i in range(len(nulls)):
        for k in range(i + 1):
            nulls[i, k] = math.exp(2.0 * t) * nulls[i, k] + work.signals[i, k]


@kernel
def _log_target(data: Quadratic, priors: Priors, state: State, work: ActiveSet, t: float) -> float:
    lower, whitened = work.inverse, work.solved[2]
    _add_identity(math.exp(2.0 * t), work.batch.covariance, 1.0, work.signals, lower)
    if not lapack.cholesky(lower):
        return math.nan
    lapack.assign(1.0, data.zero_residual, whitened)
    lapack.solve_lower(lower, whitened)
    log_volume = 0.0
    for i in range(len(lower)):
        log_volume += 2.0 * math.log(lower[i, i])
    misfit = lapack.dot(whitened, whitened)
    evidence = log_evidence(data, priors, state.logs[SIGMA], log_volume, misfit)
    return evidence + log_scale_prior(priors, state, work.move[0], t)


@kernel
def _search_active_set(
    rng: Generator, data: Quadratic, priors: Priors, state: State, work: ActiveSet
) -> None:
    lapack.multiply(work.inverse, data.zero_residual, work.solved[2], 1.0, 0.0)
    count = 0
    for j in range(len(work.active)):
        if _is_active(state, j, state.v[j]):
            work.active[count] = j
            count += 1
    for _ in range(work.effort[0]):
        count += _add_or_delete(rng, data, priors, state, work, count)
        if count > 0:
            _swap(rng, data, priors, state, work, int(rng.random() * count))
        for k in range(count):
            work.visits[work.active[k]] += 1.0


@kernel
def _is_active(state: State, j: int, v: float) -> bool:
    return state.information[j] * v > ACTIVE


@kernel
def _is_movable(state: State, j: int, v: float) -> bool:
    return ACTIVE < state.information[j] * v < MOVABLE


@kernel
def _propose_column(rng: Generator, work: ActiveSet) -> int:
    low, high, point = 0, len(work.visits), rng.random()
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if work.cumulative[middle] <= point else (low, middle)
    return low


@kernel
def _chance(work: ActiveSet, j: int) -> float:
    return work.cumulative[j + 1] - work.cumulative[j]


@kernel
def _add_or_delete(
    rng: Generator, data: Quadratic, priors: Priors, state: State, work: ActiveSet, count: int
) -> int:
    """Try to switch one column on or off, and return the change in the number active."""
    adding, slot = rng.random() < 0.5, count
    if adding:
        j = _propose_column(rng, work)
        excess = TAIL * rng.standard_exponential()
        idle, active = state.v[j], ACTIVE / state.information[j] * math.exp(excess)
    elif count > 0:
        slot = int(rng.random() * count)
        j, share = work.active[slot], rng.random()
        idle, active = math.exp(2.0 * state.logs[TAU]) * (share / (1.0 - share)) ** TAIL, state.v[j]
    else:
        return 0
    if _is_active(state, j, idle) or not _is_movable(state, j, active):
        return 0
    sign, new = (1, active) if adding else (-1, idle)
    odds = _log_odds_of_active(priors, state, j, idle, active)
    odds -= math.log(_chance(work, j) * (count + adding))
    x, change = data.columns.dense[j], new - state.v[j]
    lapack.multiply(work.inverse, x, work.solved[0], 1.0, 0.0)
    gain = _gain(data, priors, state, work, j, j, change, 0.0)
    if not tally(state.tallies[ADD_OR_DELETE], gain + sign * odds + rng.standard_exponential() > 0):
        return 0
    _update_inverse(work, x, work.solved[0], change)
    state.v[j] = new
    work.active[slot] = j if adding else work.active[count - 1]
    return sign


@kernel
def _log_odds_of_active(priors: Priors, state: State, j: int, idle: float, active: float) -> float:
    """Return the log ratio, active over idle, of v's prior density to its proposal density.

    An active log v is proposed from an exponential above the threshold, and an idle one from a
    logistic around log τ².
    """
    one, tau = state.trial_v[:1], math.exp(state.logs[TAU])
    one[0] = active
    ratio = priors.log_density(one, tau, priors.parameters[0])
    one[0] = idle
    ratio -= priors.log_density(one, tau, priors.parameters[0])
    odds = (idle / tau**2) ** (1.0 / TAIL)
    proposals = odds / (1.0 + odds) ** 2 * (state.information[j] * active / ACTIVE) ** (1.0 / TAIL)
    return ratio + math.log(proposals * active / idle)


@kernel
def _swap(
    rng: Generator, data: Quadratic, priors: Priors, state: State, work: ActiveSet, slot: int
) -> None:
    """Try a few times to hand the variance in an active slot to an idle column."""
    x, solved, known = data.columns.dense, work.solved, False
    for _ in range(SWAPS_IN_A_ROW):
        i, j = work.active[slot], _propose_column(rng, work)
        large, small = state.v[i], state.v[j]
        if _is_active(state, j, small) or _is_active(state, i, small):
            continue
        if not (_is_movable(state, i, large) and _is_movable(state, j, large)):
            continue
        if not known:
            lapack.multiply(work.inverse, x[i], solved[0], 1.0, 0.0)
        lapack.multiply(work.inverse, x[j], solved[1], 1.0, 0.0)
        gain = _gain(data, priors, state, work, i, j, small - large, large - small)
        known = True
        gain += math.log(_chance(work, i) / _chance(work, j))
        if tally(state.tallies[SWAP], gain + rng.standard_exponential() > 0.0):
            # Adding before removing keeps M far from singular.
            _update_inverse(work, x[j], solved[1], large - small)
            lapack.multiply(work.inverse, x[i], solved[0], 1.0, 0.0)
            _update_inverse(work, x[i], solved[0], small - large)
            state.v[i], state.v[j], work.active[slot], known = small, large, j, False


@kernel
def _gain(
    data: Quadratic,
    priors: Priors,
    state: State,
    work: ActiveSet,
    i: int,
    j: int,
    a: float,
    b: float,
) -> float:
    """Return the change in log evidence from adding a to vᵢ and b to vⱼ, by Woodbury's identity."""
    x, solved = data.columns.dense, work.solved
    sii, sij, sjj = lapack.dot(x[i], solved[0]), lapack.dot(x[j], solved[0]), 0.0
    if b != 0.0:
        sjj = lapack.dot(x[j], solved[1])
    ri, rj = lapack.dot(x[i], solved[2]), lapack.dot(x[j], solved[2])
    volume = (1.0 + a * sii) * (1.0 + b * sjj) - a * b * sij * sij
    explained = a * ri * ri * (1.0 + b * sjj) + b * rj * rj * (1.0 + a * sii)
    explained = (explained - 2.0 * a * b * ri * rj * sij) / volume
    if not volume > 0.0:
        return math.nan
    misfit, log_sigma = lapack.dot(data.zero_residual, solved[2]), state.logs[SIGMA]
    after = log_evidence(data, priors, log_sigma, math.log(volume), misfit - explained)
    return after - log_evidence(data, priors, log_sigma, 0.0, misfit)


@kernel
def _update_inverse(work: ActiveSet, x: Floats, solved: Floats, change: float) -> None:
    """Bring M⁻¹ and M⁻¹y up to date after adding change · xxᵀ to M, where solved = M⁻¹x."""
    scale = -change / (1.0 + change * lapack.dot(x, solved))
    lapack.add_multiple(scale * lapack.dot(x, work.solved[2]), solved, work.solved[2])
    _add_outer(scale, solved, work.inverse)

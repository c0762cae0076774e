"""Moves that rescale σ, τ, the shape, the slab and the coefficients together: the prior's side.

A move multiplies each quantity by exp(power · t), and samples t, as in Liu & Sabatti's (2000)
generalised Gibbs sampler. Holding θ while τ moves is the centred update, and letting θ follow τ is
the non-centred one. Each is fast where the other is slow, so they are interwoven (Yu & Meng 2011).

Under a heavy-tailed prior the move is partially non-centred: only null coefficients follow. Each
stays centred with probability x / (1 + x), where x = information · v / 2, and these choices join
the target.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.engines.mcmc.acceptance import COUNTS
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, SLAB, TAU, Priors, State
from bayesreg.model import Model
from bayesreg.numerics.jit import inlined
from bayesreg.numerics.random import normal
from bayesreg.numerics.special import log, sum_log1p
from bayesreg.priors.hyperpriors import log_hyperprior
from bayesreg.support.arrays import Floats

SIGNAL = 2.0
SCALES = "sigma", "tau", "slab", "shape"

type Move = Any
"""A record with the fields of `_MOVE`."""

_MOVE = np.dtype(
    [
        *((power, float) for power in (*SCALES, "theta")),
        ("keeps_local", bool),  # v changes only as τ and the slab make it, and not with (θ/σ)².
        ("first", np.intp),  # The range of terms that it acts on.
        ("last", np.intp),
        ("spread", float),  # The typical size of t.
        ("chance", float),  # How often it is made.
        *COUNTS,
    ],
    align=True,
)


def scale_move(terms: range, **powers: int) -> Any:
    """Return an array of one move."""
    move = np.zeros(1, _MOVE)
    fields = {"first": terms.start, "last": terms.stop, "spread": 0.2, "chance": 1.0} | powers
    for name, value in fields.items():
        move[name] = value
    return move


def scale_moves(model: Model, priors: Priors) -> Any:
    """Return the moves that respect what the model fixes."""
    moves, every = [np.zeros(0, _MOVE)], range(len(model.terms))
    for k in every if priors.learns_tau else ():
        own = range(k, k + 1)
        moves += [scale_move(own, tau=1, theta=1), scale_move(own, tau=1)]
        if priors.slab[0]:
            moves += [scale_move(own, tau=1, theta=power, keeps_local=True) for power in (0, 1)]
    if priors.learns_slab:
        moves.append(scale_move(every, slab=1, keeps_local=True))
        moves.append(scale_move(every, tau=priors.learns_tau, slab=1, theta=1, keeps_local=True))
    if priors.learns_sigma and priors.tau_follows_sigma:
        powers = (0, 2) if priors.scales_with_tau else (0, 1, 2)
        moves += [scale_move(every, sigma=1, tau=1, theta=power) for power in powers]
    elif priors.learns_sigma:
        if priors.learns_tau and priors.scales_with_tau:
            moves.append(scale_move(every, sigma=1, tau=-1))
        else:
            moves.append(scale_move(every, sigma=1, keeps_local=priors.heavy_tailed))
            if model.is_penalised:
                moves.append(scale_move(every, sigma=1, theta=1))
    if model.likelihood.fixed_shape is None:
        moves.append(scale_move(range(0), shape=1))
    return np.concatenate(moves, dtype=_MOVE)


def move_name(move: Move) -> str:
    """Say what a move rescales."""
    scales = " and ".join(name for name in SCALES if move[name])
    return f"{scales}, non-centred" if move["theta"] else scales


def ration_moves(state: State, noise_can_wait: bool) -> None:
    """Make a scale's move less often if another of the same scale takes much longer steps."""
    moves = state.moves
    # Each term's τ, and the slab.
    families = np.where(moves["slab"], -1, moves["first"])
    of_prior = ((moves["tau"] != 0) | (moves["slab"] != 0)) & (moves["sigma"] == 0)
    # A move that takes θ along costs about twice as much.
    progress = moves["spread"] ** 2 / (1 + moves["theta"])
    for family in set(families[of_prior]):
        own = of_prior & (families == family)
        # With many columns the moves cost less next to a sweep, and fewer are worth skipping.
        worth = min(1 + len(state.v) / 32, 3) * progress[own] / progress[own].max()
        moves["chance"][own] = np.clip(worth, 0.1, 1.0)
    alone = np.count_nonzero(moves["sigma"]) <= 1
    moves["chance"][~of_prior] = 0.5 if noise_can_wait and alone else 1.0


@inlined
def choose_non_centred(rng: Generator, priors: Priors, state: State, move: Move) -> None:
    """Choose the coefficients that a move which has a power of θ will rescale."""
    start, stop, chosen = priors.starts[move.first], priors.starts[move.last], state.non_centred
    for j in range(len(chosen)):
        chosen[j] = start <= j < stop
    if priors.heavy_tailed and not move.keeps_local:
        chosen, information, v = chosen[start:stop], state.information[start:], state.v[start:]
        for j in range(len(chosen)):
            chosen[j] = rng.random() * (1.0 + information[j] * v[j] / SIGNAL) < 1.0


@inlined
def most_are_non_centred(state: State) -> bool:
    """Say whether their fit is found quicker by taking the others' from the whole."""
    count = 0
    for j in range(len(state.v)):
        count += state.non_centred[j]
    return 2 * count > len(state.theta)


@inlined
def log_scale_prior(priors: Priors, state: State, move: Move, t: float) -> float:
    """Return the log prior of the moved state, with the move's Jacobian and its choices."""
    total = 0.0
    if move.shape != 0.0:
        log_shape = state.logs[SHAPE] + move.shape * t
        if math.exp(log_shape) < priors.shape.lower:
            return -math.inf
        total += log_hyperprior(priors.shape, log_shape)
    if move.slab != 0.0:
        total += log_hyperprior(priors.slab_width, state.logs[SLAB] + move.slab * t)
    if priors.learns_tau and move.tau != 0.0:
        for k in range(move.first, move.last):
            total += log_hyperprior(priors.taus[k], state.logs[TAU + k] + move.tau * t)
    # Each branch has its own loop over the terms. Out of a shared one, the compiler would hoist
    # the exponentials of all three.
    if not priors.heavy_tailed:
        return total + _log_marginal_prior(priors, state, move, t)
    if move.keeps_local:
        return total + _log_conditional_prior(priors, state, move, t)
    return total + _log_variance_prior(priors, state, move, t)


@inlined
def _log_density(priors: Priors, state: State, move: Move, t: float, values: Floats) -> float:
    """Sum the prior's `log_density` of these values over the move's terms, at each moved τ."""
    total = 0.0
    for k in range(move.first, move.last):
        own, log_tau = values[priors.starts[k] : priors.starts[k + 1]], state.logs[TAU + k]
        total += priors.log_density(own, math.exp(log_tau + move.tau * t), priors.parameters[k])
    return total


@inlined
def _columns(priors: Priors, move: Move) -> slice:
    return slice(priors.starts[move.first], priors.starts[move.last])


@inlined
def _log_marginal_prior(priors: Priors, state: State, move: Move, t: float) -> float:
    """Return log p(θ | τ, σ), with v integrated out."""
    growth = move.theta - move.sigma
    if growth == move.tau and (priors.scales_with_tau or growth == 0.0):
        return 0.0
    own, factor = _columns(priors, move), math.exp(growth * t - state.logs[SIGMA])
    theta, u = state.theta[own], state.trial_theta[own]
    for j in range(len(u)):
        u[j] = factor * theta[j]
    return _log_density(priors, state, move, t, state.trial_theta) + len(u) * growth * t


@inlined
def _log_conditional_prior(priors: Priors, state: State, move: Move, t: float) -> float:
    """Return log p(θ | v, σ), when the local scales are held."""
    own = _columns(priors, move)
    theta, v, total = state.theta[own], state.v[own], 0.0
    narrowing, slab = _moved_precisions(priors, move, t)
    noise_precision = math.exp(2.0 * ((move.theta - move.sigma) * t - state.logs[SIGMA]))
    for j in range(len(v)):
        precision = noise_precision * _precision(priors, v[j], narrowing, slab)
        total += log(precision) - precision * theta[j] ** 2
    return 0.5 * total


@inlined
def _log_variance_prior(priors: Priors, state: State, move: Move, t: float) -> float:
    """Return log p(v | τ), when θ / σ√v is held."""
    keeps_shape = (priors.scales_with_tau or move.tau == 0.0) and move.tau == -move.sigma
    if move.theta == 0.0 and keeps_shape:
        return 0.0
    own = _columns(priors, move)
    old, information, non_centred = state.v[own], state.information[own], state.non_centred[own]
    v, odds, p = state.trial_v[own], state.odds[own], len(old)
    (held, followed), count = _variance_factors(move, t), 0
    for j in range(p):
        v[j] = old[j] * (followed if non_centred[j] else held)
        odds[j] = information[j] * v[j]
        count += non_centred[j]
    jacobian = 2.0 * t * (count * move.theta - p * move.sigma)
    total = _log_density(priors, state, move, t, state.trial_v) + jacobian
    if move.theta != 0.0:
        total -= sum_log1p(odds, 1.0 / SIGNAL) + 2.0 * t * move.sigma * (p - count)
    return total


@inlined
def _moved_precisions(priors: Priors, move: Move, t: float) -> tuple[float, float]:
    """Return the move's factor on 1/τ², and the slab's new κ."""
    return math.exp(-2.0 * move.tau * t), priors.slab[0] * math.exp(-2.0 * move.slab * t)


@inlined
def _precision(priors: Priors, v: float, narrowing: float, slab: float) -> float:
    """Return 1/v after 1/τ² is multiplied by `narrowing`, and κ becomes `slab`."""
    return slab + narrowing * max(1.0 / v - priors.slab[0], 0.0)


@inlined
def _variance_factors(move: Move, t: float) -> tuple[float, float]:
    """Return the factors on v where θ is held and where it follows."""
    held = 1.0 if move.sigma == 0.0 else math.exp(-2.0 * move.sigma * t)
    return held, held if move.theta == 0.0 else held * math.exp(2.0 * move.theta * t)


@inlined
def apply_move(priors: Priors, state: State, move: Move, t: float) -> None:
    """Rescale the state. The caller brings the fitted values up to date."""
    state.logs[SIGMA] += move.sigma * t
    state.logs[SHAPE] += move.shape * t
    state.logs[SLAB] += move.slab * t
    for k in range(move.first, move.last):
        state.logs[TAU + k] += move.tau * t
    if move.theta == 0.0 and not priors.heavy_tailed:
        return  # v is integrated out, and `refresh_variances` draws it afresh.
    own = _columns(priors, move)
    theta, v, non_centred = state.theta[own], state.v[own], state.non_centred[own]
    if move.keeps_local:
        (narrowing, slab), stretch = _moved_precisions(priors, move, t), math.exp(move.theta * t)
        for j in range(len(v)):
            v[j] = 1.0 / _precision(priors, v[j], narrowing, slab)
            theta[j] *= stretch
        if move.slab != 0.0:
            set_slab(priors, slab)
        return
    if move.theta == 0.0 and move.sigma == 0.0:
        return
    held, followed = _variance_factors(move, t)
    stretch = math.sqrt(followed / held)
    for j in range(len(v)):
        v[j] *= followed if non_centred[j] else held
        theta[j] *= stretch if non_centred[j] else 1.0


@inlined
def set_slab(priors: Priors, precision: float) -> None:
    """Tell the prior's functions a learned slab's κ."""
    priors.slab[0] = precision
    for k in range(len(priors.parameters)):
        priors.parameters[k, 0] = precision


@inlined
def refresh_variances(rng: Generator, priors: Priors, state: State) -> None:
    """Update v given θ. It must follow the scale moves, which may have integrated v out."""
    u, precision = state.trial_theta, math.exp(-state.logs[SIGMA])
    for j in range(len(u)):
        u[j] = state.theta[j] * precision
    for k in range(len(priors.taus)):
        own, tau = slice(priors.starts[k], priors.starts[k + 1]), math.exp(state.logs[TAU + k])
        priors.refresh(rng, u[own], tau, priors.parameters[k], state.v[own])


@inlined
def shift_levels(rng: Generator, priors: Priors, state: State) -> None:
    """Add one amount to all of a category's levels, and take it from the intercept.

    The likelihood is flat in that direction, and updates of single levels only creep along it.
    """
    for k in range(len(priors.level_sums)):
        if math.isnan(priors.level_sums[k]):
            continue
        own = slice(priors.starts[k], priors.starts[k + 1])
        theta, v, precision, total = state.theta[own], state.v[own], 0.0, 0.0
        for j in range(len(v)):
            precision += 1.0 / v[j]
            total += theta[j] / v[j]
        shift = math.exp(state.logs[SIGMA]) * normal(rng) / math.sqrt(precision) - total / precision
        for j in range(len(v)):
            theta[j] += shift
        if len(state.theta) > len(state.v):
            state.theta[-1] -= shift * priors.level_sums[k]

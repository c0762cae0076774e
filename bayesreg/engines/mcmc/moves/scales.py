"""Moves that rescale σ, τ, the shape, the slab and the coefficients together: the prior's side.

A move multiplies each quantity by exp(power · t), and t is slice-sampled. Holding θ while τ moves
is the centred update, and letting θ follow τ is the non-centred one. Each is fast where the other
is slow, so they are interwoven.

Under a heavy-tailed prior only the null coefficients follow. Each is marked as a signal with
probability x / (1 + x), where x = information · v / 2, and the marks join the target.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.engines.mcmc.state import KEEPS_LOCAL, SHAPE, SIGMA, SLAB, TAU, THETA, Priors, State
from bayesreg.model import Model
from bayesreg.numerics.jit import inlined
from bayesreg.numerics.special import log, sum_log1p
from bayesreg.priors.hyperpriors import log_hyperprior
from bayesreg.support.arrays import Floats

SIGNAL = 2.0


def scale_move(
    sigma: int = 0,
    tau: int = 0,
    shape: int = 0,
    slab: int = 0,
    theta: int = 0,
    keeps_local: bool = False,
) -> Floats:
    """Return a move's row of powers.

    v goes with (θ/σ)², unless the move `keeps_local`: then only τ and the slab change it.
    """
    return np.array([sigma, tau, shape, slab, theta, keeps_local], dtype=float)


def scale_moves(model: Model, priors: Priors) -> Floats:
    """Return the moves that respect what the model fixes, as rows."""
    moves = []
    if priors.learns_tau:
        moves += [scale_move(tau=1, theta=1), scale_move(tau=1)]
        if priors.slab[0]:
            moves += [scale_move(tau=1, theta=power, keeps_local=True) for power in (0, 1)]
    if priors.learns_slab:
        moves.append(scale_move(slab=1, keeps_local=True))
        moves.append(scale_move(tau=priors.learns_tau, slab=1, theta=1, keeps_local=True))
    if priors.learns_sigma and priors.tau_follows_sigma:
        powers = (0, 2) if priors.scales_with_tau else (0, 1, 2)
        moves += [scale_move(sigma=1, tau=1, theta=power) for power in powers]
    elif priors.learns_sigma:
        if priors.learns_tau and priors.scales_with_tau:
            moves.append(scale_move(sigma=1, tau=-1))
        else:
            moves.append(scale_move(sigma=1, keeps_local=priors.heavy_tailed))
            if model.is_penalised:
                moves.append(scale_move(sigma=1, theta=1))
    if model.likelihood.fixed_shape is None:
        moves.append(scale_move(shape=1))
    return np.reshape(moves, (-1, len(scale_move())))


def ration_moves(state: State, noise_can_wait: bool) -> None:
    """Make a move of τ less often if another takes much longer steps, and likewise for σ."""
    of_tau = (state.moves[:, TAU] != 0) & ~state.moves[:, [SIGMA, SLAB]].any(axis=1)
    # A move that takes θ along costs about twice as much.
    progress = state.spreads[of_tau] ** 2 / (1 + state.moves[of_tau, THETA])
    # With many columns the moves cost less next to a sweep, and fewer are worth skipping.
    worth = min(1 + len(state.v) / 32, 3) * progress / progress.max(initial=0.0)
    state.chances[of_tau] = np.clip(worth, 0.1, 1.0)
    alone = np.count_nonzero(state.moves[:, SIGMA]) <= 1
    state.chances[~of_tau] = 0.5 if noise_can_wait and alone else 1.0


@inlined
def mark_followers(rng: Generator, priors: Priors, state: State, move: Floats) -> None:
    """Choose the coefficients that the move will rescale."""
    if not priors.heavy_tailed or move[THETA] == 0.0 or move[KEEPS_LOCAL]:
        state.follows[:] = True
        return
    for j in range(len(state.v)):
        odds = state.information[j] * state.v[j] / SIGNAL
        state.follows[j] = rng.random() * (1.0 + odds) < 1.0


@inlined
def most_follow(state: State) -> bool:
    """Say whether it is quicker to find the followers' fit by taking the others from the whole."""
    followers = 0
    for j in range(len(state.v)):
        followers += state.follows[j]
    return 2 * followers > len(state.theta)


@inlined
def log_scale_prior(priors: Priors, state: State, move: Floats, t: float) -> float:
    """Return the log prior of the moved state, with the move's Jacobian and the marks."""
    total = 0.0
    log_tau = state.logs[TAU] + move[TAU] * t
    if priors.learns_tau and move[TAU] != 0.0:
        total += log_hyperprior(priors.tau, log_tau)
    if move[SHAPE] != 0.0:
        log_shape = state.logs[SHAPE] + move[SHAPE] * t
        if math.exp(log_shape) < priors.shape.lower:
            return -math.inf
        total += log_hyperprior(priors.shape, log_shape)
    if move[SLAB] != 0.0:
        total += log_hyperprior(priors.slab_width, state.logs[SLAB] + move[SLAB] * t)
    if priors.heavy_tailed:
        return total + _log_variance_prior(priors, state, move, t, log_tau)
    growth = move[THETA] - move[SIGMA]
    if growth == move[TAU] and (priors.scales_with_tau or growth == 0.0):
        return total
    u, factor = state.scratch[0], math.exp(growth * t - state.logs[SIGMA])
    for j in range(len(u)):
        u[j] = factor * state.theta[j]
    return total + priors.log_density(u, math.exp(log_tau), priors.parameters) + len(u) * growth * t


@inlined
def _log_variance_prior(
    priors: Priors, state: State, move: Floats, t: float, log_tau: float
) -> float:
    v, odds, p = state.scratch[0], state.scratch[1], len(state.v)
    if move[KEEPS_LOCAL]:
        (narrowing, slab), total = _moved_precisions(priors, move, t), 0.0
        noise_precision = math.exp(2.0 * ((move[THETA] - move[SIGMA]) * t - state.logs[SIGMA]))
        for j in range(p):
            precision = noise_precision * _precision(priors, state.v[j], narrowing, slab)
            total += log(precision) - precision * state.theta[j] ** 2
        return 0.5 * total
    if (
        move[THETA] == 0.0
        and (priors.scales_with_tau or move[TAU] == 0.0)
        and move[TAU] == -move[SIGMA]
    ):
        return 0.0
    held, followed = _variance_factors(move, t)
    followers = 0
    for j in range(p):
        v[j] = state.v[j] * (followed if state.follows[j] else held)
        odds[j] = state.information[j] * v[j]
        followers += state.follows[j]
    jacobian = 2.0 * t * (followers * move[THETA] - p * move[SIGMA])
    total = priors.log_density(v, math.exp(log_tau), priors.parameters) + jacobian
    if move[THETA] != 0.0:
        total -= sum_log1p(odds, 1.0 / SIGNAL) + 2.0 * t * move[SIGMA] * (p - followers)
    return total


@inlined
def _moved_precisions(priors: Priors, move: Floats, t: float) -> tuple[float, float]:
    """Return the move's factor on 1/τ², and the slab's new κ."""
    return math.exp(-2.0 * move[TAU] * t), priors.slab[0] * math.exp(-2.0 * move[SLAB] * t)


@inlined
def _precision(priors: Priors, v: float, narrowing: float, slab: float) -> float:
    """Return 1/v after 1/τ² is multiplied by `narrowing`, and κ becomes `slab`."""
    return slab + narrowing * max(1.0 / v - priors.slab[0], 0.0)


@inlined
def _variance_factors(move: Floats, t: float) -> tuple[float, float]:
    """Return the factors on v where θ is held and where it follows."""
    held = 1.0 if move[SIGMA] == 0.0 else math.exp(-2.0 * move[SIGMA] * t)
    return held, held if move[THETA] == 0.0 else held * math.exp(2.0 * move[THETA] * t)


@inlined
def apply_move(priors: Priors, state: State, move: Floats, t: float) -> None:
    """Rescale the state. The caller brings the fitted values up to date."""
    for k in range(len(state.logs)):
        state.logs[k] += move[k] * t
    if move[KEEPS_LOCAL]:
        (narrowing, slab), stretch = _moved_precisions(priors, move, t), math.exp(move[THETA] * t)
        for j in range(len(state.v)):
            state.v[j] = 1.0 / _precision(priors, state.v[j], narrowing, slab)
            state.theta[j] *= stretch
        if move[SLAB] != 0.0:
            priors.slab[0] = slab
        return
    held, followed = _variance_factors(move, t)
    stretch = math.sqrt(followed / held)
    for j in range(len(state.v)):
        state.v[j] *= followed if state.follows[j] else held
        state.theta[j] *= stretch if state.follows[j] else 1.0


@inlined
def refresh_variances(rng: Generator, priors: Priors, state: State) -> None:
    """Update v given θ. It must follow the scale moves, which may have integrated v out."""
    u, precision = state.scratch[0], math.exp(-state.logs[SIGMA])
    for j in range(len(u)):
        u[j] = state.theta[j] * precision
    priors.refresh(rng, u, math.exp(state.logs[TAU]), priors.parameters, state.v)

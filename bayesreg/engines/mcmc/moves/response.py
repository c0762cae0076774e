"""A non-Gaussian likelihood and a chain's place on it, with the scale moves."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from bayesreg.engines.columns import Columns, add_column, add_columns
from bayesreg.engines.mcmc.acceptance import tally
from bayesreg.engines.mcmc.moves.line import DONE, begin, proceed
from bayesreg.engines.mcmc.moves.pairs import Pairs
from bayesreg.engines.mcmc.moves.scales import (
    Move,
    apply_move,
    choose_non_centred,
    log_scale_prior,
    most_are_non_centred,
    refresh_variances,
    shift_levels,
)
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, Priors, State
from bayesreg.numerics.jit import Address, behind, inlined, kernel
from bayesreg.numerics.lapack import add_multiple, assign
from bayesreg.support.arrays import Floats


class Point(NamedTuple):
    """A linear predictor, and what the likelihood says of it. `value` has one entry."""

    eta: Floats
    score: Floats
    curvature: Floats
    value: Floats


class Response(NamedTuple):
    """The data, the likelihood's kernels, and one chain's working arrays.

    Attributes
    ----------
    columns : Columns
        The penalised columns, then the free ones, then the ones of the intercept.
    values, counts : ndarray
        The distinct values of y, and the weight of each.
    current, trial : Point
        Every step leaves `current` up to date.
    curvature_sum : ndarray
        σ² times the curvature, summed over warm-up. The last entry counts the terms.
    direction : ndarray
        The part of η that a scale move rescales.
    gathered_y, gathered_weights : ndarray
        Room for the rows of one sparse column.
    """

    columns: Columns
    y: Floats
    weights: Floats
    offset: Floats
    values: Floats
    counts: Floats
    evaluate: Any
    normaliser: Any
    pairs: Pairs
    current: Point
    trial: Point
    curvature_sum: Floats
    direction: Floats
    gathered_y: Floats
    gathered_weights: Floats


@inlined
def evaluate(data: Response, point: Point, log_sigma: float, log_shape: float) -> float:
    """Fill in a point from its η, and return its value."""
    sigma, shape = math.exp(log_sigma), math.exp(log_shape)
    point.value[0] = data.evaluate(
        data.y, data.weights, point.eta, sigma, shape, point.score, point.curvature
    )
    return point.value[0]


@kernel
def locate(data: Response, state: State, theta: Floats, point: Point) -> float:
    """Fill in the point that has these coefficients, and return its value."""
    assign(1.0, data.offset, point.eta)
    add_columns(data.columns, theta, point.eta)
    return evaluate(data, point, state.logs[SIGMA], state.logs[SHAPE])


@inlined
def adopt_trial(data: Response) -> None:
    """Make the trial point the current one."""
    for k in range(len(data.trial)):
        assign(1.0, data.trial[k], data.current[k])


def rescale(rng: Generator, chain: Address, adapting: bool) -> None:
    """Make each scale move, and then refresh the variances."""
    data, priors, state = behind(chain)
    for k in range(len(state.moves)):
        move = state.moves[k]
        if rng.random() > move.chance:
            continue
        if move.theta != 0.0:
            choose_non_centred(rng, priors, state, move)
            _aim(data, state)
        search = begin(rng, move.spread, adapting)
        while search.stage != DONE:
            search = proceed(rng, search, _log_target(data, priors, state, move, search.point))
        if search.point != 0.0 and _changes_likelihood(move):
            adopt_trial(data)
        tally(move, search.point != 0.0)
        apply_move(priors, state, move, search.point)
        if adapting:
            move.spread = search.spread
    refresh_variances(rng, priors, state)
    shift_levels(rng, priors, state)
    if adapting:
        add_multiple(math.exp(2.0 * state.logs[SIGMA]), data.current.curvature, data.curvature_sum)
        data.curvature_sum[-1] += 1.0


@inlined
def _aim(data: Response, state: State) -> None:
    """Find the part of η that the move rescales."""
    direction, from_whole = data.direction, most_are_non_centred(state)
    for i in range(len(direction)):
        direction[i] = data.current.eta[i] - data.offset[i] if from_whole else 0.0
    for j in range(len(state.theta)):
        if (j < len(state.v) and state.non_centred[j]) != from_whole:
            part = -state.theta[j] if from_whole else state.theta[j]
            add_column(data.columns, j, part, direction)


@inlined
def _changes_likelihood(move: Move) -> bool:
    return move.theta != 0.0 or move.sigma != 0.0 or move.shape != 0.0


@inlined
def _log_target(data: Response, priors: Priors, state: State, move: Move, t: float) -> float:
    total = log_scale_prior(priors, state, move, t)
    log_sigma, log_shape = state.logs[SIGMA] + move.sigma * t, state.logs[SHAPE] + move.shape * t
    if move.sigma != 0.0 or move.shape != 0.0:
        sigma = math.exp(log_sigma)
        total += data.normaliser(data.values, data.counts, sigma, math.exp(log_shape))
        total -= 0.5 * priors.noise_floor / sigma**2
    if t == 0.0 or not _changes_likelihood(move):
        return total + data.current.value[0]
    assign(1.0, data.current.eta, data.trial.eta)
    if move.theta != 0.0:
        add_multiple(math.expm1(move.theta * t), data.direction, data.trial.eta)
    return total + evaluate(data, data.trial, log_sigma, log_shape)

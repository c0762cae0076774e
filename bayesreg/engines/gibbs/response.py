"""A non-Gaussian likelihood and a chain's place on it, with the scale moves."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.engines.gibbs.columns import Columns, add_column
from bayesreg.engines.gibbs.scales import (
    apply_move,
    log_scale_prior,
    mark_followers,
    refresh_variances,
)
from bayesreg.engines.gibbs.slices import adapt_width, open_bracket, rejects, shrink
from bayesreg.engines.gibbs.state import SHAPE, SIGMA, THETA, Priors, State
from bayesreg.numerics.jit import kernel
from bayesreg.numerics.lapack import add_multiple, assign


class Point(NamedTuple):
    """A linear predictor, and what the likelihood's `evaluate` says of it. `value` has one entry."""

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
    scratch : ndarray
        Two rows as long as y.
    """

    columns: Columns
    y: Floats
    weights: Floats
    offset: Floats
    values: Floats
    counts: Floats
    evaluate: Any
    normaliser: Any
    current: Point
    trial: Point
    curvature_sum: Floats
    scratch: Floats


@kernel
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
    for j in range(len(theta)):
        add_column(data.columns, j, theta[j], point.eta)
    return evaluate(data, point, state.logs[SIGMA], state.logs[SHAPE])


@kernel
def adopt_trial(data: Response) -> None:
    """Make the trial point the current one."""
    for k in range(len(data.trial)):
        assign(1.0, data.trial[k], data.current[k])


def rescale(rng: Generator, data: Response, priors: Priors, state: State, adapting: bool) -> None:
    """Make each scale move, and then refresh the variances."""
    for k in range(len(state.moves)):
        move = state.moves[k]
        mark_followers(rng, priors, state, move)
        if move[THETA] != 0.0:
            _aim(data, state)
        current = _log_rest(data, priors, state, move, 0.0) + data.current.value[0]
        bracket = open_bracket(rng, current, state.widths[k])
        while rejects(bracket, _log_target(data, priors, state, move, bracket.point)):
            bracket = shrink(rng, bracket)
        if bracket.point != 0.0 and _changes_likelihood(move):
            adopt_trial(data)
        apply_move(priors, state, move, bracket.point)
        if adapting:
            state.widths[k] = adapt_width(state.widths[k], bracket.point)
    refresh_variances(rng, priors, state)
    if adapting:
        add_multiple(math.exp(2.0 * state.logs[SIGMA]), data.current.curvature, data.curvature_sum)
        data.curvature_sum[-1] += 1.0


@kernel
def _aim(data: Response, state: State) -> None:
    """Put the part of η that follows the move in the first scratch row."""
    data.scratch[0, :] = 0.0
    for j in range(len(state.v)):
        if state.follows[j]:
            add_column(data.columns, j, state.theta[j], data.scratch[0])


@kernel
def _changes_likelihood(move: Floats) -> bool:
    return move[THETA] != 0.0 or move[SIGMA] != 0.0 or move[SHAPE] != 0.0


@kernel
def _log_rest(data: Response, priors: Priors, state: State, move: Floats, t: float) -> float:
    """Return the terms of the target that do not involve η."""
    total = log_scale_prior(priors, state, move, t)
    if move[SIGMA] != 0.0 or move[SHAPE] != 0.0:
        sigma = math.exp(state.logs[SIGMA] + move[SIGMA] * t)
        shape = math.exp(state.logs[SHAPE] + move[SHAPE] * t)
        total += data.normaliser(data.values, data.counts, sigma, shape)
        total -= 0.5 * priors.noise_floor / sigma**2
    return total


@kernel
def _log_target(data: Response, priors: Priors, state: State, move: Floats, t: float) -> float:
    total = _log_rest(data, priors, state, move, t)
    if not _changes_likelihood(move):
        return total + data.current.value[0]
    assign(1.0, data.current.eta, data.trial.eta)
    if move[THETA] != 0.0:
        add_multiple(math.expm1(move[THETA] * t), data.scratch[0], data.trial.eta)
    log_sigma, log_shape = state.logs[SIGMA] + move[SIGMA] * t, state.logs[SHAPE] + move[SHAPE] * t
    return total + evaluate(data, data.trial, log_sigma, log_shape)

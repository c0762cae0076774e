"""Minimising f(x) + Σ wⱼ|xⱼ| by Newton's method, with each step solved on an active set.

This is the PyMC engine's own optimiser. It shares nothing with coordinate descent, so that their
agreement is evidence.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from bayesreg.support.arrays import Floats, Indices
from bayesreg.support.memory import require_memory

TOLERANCE = 1e-10
"""The relative size of a gradient that counts as zero. The search goes on while it still falls."""
DENSE_LIMIT = 1000
"""Beyond this many variables, a smooth problem's steps come from conjugate gradients."""
_DAMPING = 1e-12
"""Added to a unit diagonal, so that dependent columns give a long step and not a failure."""
_PROGRESS = 1e-6
"""A larger fall of the objective is no rounding, and keeps the search going."""
_TIE = 1e-12
"""A pull that exceeds its weight by a smaller share is rounding, and moves nothing."""


class Smooth(NamedTuple):
    """A function: its value and gradient at x, and its Hessian at x times a direction."""

    evaluate: Callable[[Floats], tuple[float, Floats]]
    curve: Callable[[Floats, Floats], Floats]


class Minimum(NamedTuple):
    """Where a search ended."""

    x: Floats
    steps: int
    converged: bool


def minimise(
    f: Smooth, weights: Floats, x: Floats, max_steps: int, longest: float = math.inf
) -> Minimum:
    """Descend from `x`, by steps of at most `longest`. `f` is in units of log density."""
    value, gradient = f.evaluate(x)
    best, least, level = x, math.inf, math.inf
    for count in range(1, max_steps + 1):
        chosen = _working_set(x, gradient, weights)
        step, roots = _newton_step(f, weights, x, gradient, chosen)
        # A gradient over the root of the curvature is a distance in standard deviations.
        pull = np.abs(_steepest(x, gradient, weights)[chosen])
        error = np.max(pull / roots, initial=0.0) / np.max(np.abs(x[chosen]) * roots, initial=1.0)
        # Along a very weak direction the gradient is tiny, even far from the minimum.
        total = value + float(weights @ np.abs(x))
        if total < level - _PROGRESS - 1e-12 * abs(total):
            least, level = math.inf, total
        if least <= TOLERANCE and not error < least / 2:
            return Minimum(best, count, True)
        if error < least:
            best, least = x, error
        step *= min(1.0, longest / np.max(np.abs(step), initial=1e-300))
        x, value, gradient = _search_line(f, weights, x, step, value, gradient)
        # A variable that has met its threshold exactly is left with a remnant of rounding.
        x[chosen[np.abs(x[chosen]) * roots**2 < _TIE * weights[chosen]]] = 0.0
    return Minimum(x, max_steps, False)


def _steepest(x: Floats, gradient: Floats, weights: Floats) -> Floats:
    """Return the subgradient of least size."""
    excess = np.maximum(np.abs(gradient) - weights * (1 + _TIE), 0.0)
    return np.where(x == 0, np.sign(gradient) * excess, gradient + weights * np.sign(x))


def _working_set(x: Floats, gradient: Floats, weights: Floats) -> Indices:
    """Return the variables that are free to move, and those that most want to leave zero."""
    moving = (x != 0) | (weights == 0)
    waiting = np.flatnonzero(~moving & (_steepest(x, gradient, weights) != 0))
    keenest = np.argsort(-np.abs(gradient[waiting]) / weights[waiting])
    moving[waiting[keenest[: max(20, moving.sum())]]] = True
    return np.flatnonzero(moving)


def _newton_step(
    f: Smooth, weights: Floats, x: Floats, gradient: Floats, chosen: Indices
) -> tuple[Floats, Floats]:
    """Return the step to the minimum of the quadratic model, and the roots of its diagonal."""
    if len(chosen) > DENSE_LIMIT and not weights.any():
        return _conjugate_step(f, x, gradient)
    require_memory(4 * len(chosen) ** 2, "The PyMC engine's Hessian", "Use engine='native'.")
    hessian = np.empty((len(chosen), len(chosen)))
    for row, j in zip(hessian, chosen, strict=True):
        row[:] = f.curve(x, np.eye(1, len(x), j)[0])[chosen]
    # Where f is linear the step must be long, but finite.
    roots = np.sqrt(np.maximum(np.abs(np.diag(hessian)), 1e-200))
    hessian = _positive(hessian / roots / roots[:, None])
    start = x[chosen] * roots
    change = _solve_quadratic(hessian, gradient[chosen] / roots, weights[chosen] / roots, start)
    step = np.zeros(len(x))
    step[chosen] = np.where(start + change == 0, -x[chosen], change / roots)
    return step, roots


def _conjugate_step(f: Smooth, x: Floats, gradient: Floats) -> tuple[Floats, Floats]:
    hessian = LinearOperator((len(x), len(x)), functools.partial(f.curve, x), dtype=float)
    signs = np.random.default_rng(0).choice(np.array([-1.0, 1.0]), len(x))
    mean_diagonal = abs(signs @ f.curve(x, signs)) / len(x)
    step = cg(hessian, -gradient, rtol=1e-10, maxiter=len(x))[0]
    # Only negative curvature turns this step uphill.
    step = step if step @ gradient < 0 else -gradient / mean_diagonal
    return step, np.full(len(x), math.sqrt(mean_diagonal))


def _positive(hessian: Floats) -> Floats:
    """Return a positive definite Hessian, with any negative curvature reflected."""
    damping = _DAMPING * np.eye(len(hessian))
    if not linalg.lapack.dpotrf(hessian + damping / 2)[1]:
        return hessian + damping
    values, vectors = linalg.eigh(hessian, check_finite=False)
    return (vectors * np.abs(values)) @ vectors.T + damping * np.abs(values).max()


def _solve_quadratic(hessian: Floats, gradient: Floats, weights: Floats, x: Floats) -> Floats:
    """Return the d that minimises g·d + dᵀHd/2 + Σ w|x + d|, after Lawson and Hanson.

    With the signs fixed the problem is linear. Go towards its solution until a variable reaches
    zero, and drop that one. On arrival, admit those whose gradient exceeds their weight.
    """
    d, signs, kinked = np.zeros(len(x)), np.sign(x), weights > 0
    for _ in range(10 * len(x) + 10):
        active = np.flatnonzero((signs != 0) | ~kinked)
        pull = (gradient + hessian @ d + weights * signs)[active]
        factor = linalg.cho_factor(hessian[np.ix_(active, active)], check_finite=False)
        move = -linalg.cho_solve(factor, pull, check_finite=False)
        reach = np.full(len(active), np.inf)
        shrinking = kinked[active] & (move * signs[active] < 0)
        reach[shrinking] = np.abs((x + d)[active][shrinking] / move[shrinking])
        length = reach.min(initial=1.0)
        d[active] += length * move
        dropped = active[reach <= length]
        d[dropped], signs[dropped] = -x[dropped], 0.0
        if length == 1:
            entering = np.sign(_steepest(signs, gradient + hessian @ d, weights))
            entering *= kinked & (signs == 0)
            if not entering.any():
                break
            signs -= entering
    return d


def _search_line(
    f: Smooth, weights: Floats, x: Floats, step: Floats, value: float, gradient: Floats
) -> tuple[Floats, float, Floats]:
    """Halve the step until it descends, and return the point with its value and gradient."""
    for _ in range(60):
        trial = x + step
        new_value, new_gradient = f.evaluate(trial)
        growth = weights @ (np.abs(trial) - np.abs(x))
        promised = gradient @ step + growth
        # A gain this small is safely inside the quadratic region, and may be lost in rounding.
        trusted = abs(promised) < 1e-8 + 1e-13 * abs(value)
        finite = math.isfinite(new_value) and np.isfinite(new_gradient).all()
        if finite and (trusted or new_value + growth <= value + 1e-4 * promised):
            return trial, new_value, new_gradient
        step = step / 2
    return x.copy(), value, gradient

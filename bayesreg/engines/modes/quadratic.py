"""The elastic net on a Gram matrix: coordinate descent finds the support, and Newton finishes.

The active set is the non-zero coefficients with their signs. On it the objective is a plain
quadratic, which one Cholesky solve minimises exactly. The factor is updated as coefficients come
and go, so a step along a lasso path costs a few matrix-vector products. The sweeps are those
of Friedman et al. (2007), and the active-set steps those of Osborne, Presnell & Turlach (2000).
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg.engines.modes.optimality import (
    NEAR,
    ROUNDING,
    Coordinates,
    Goal,
    Tolerance,
    best_coordinate,
    kkt_tolerance,
    kkt_violation,
    reach,
    worst_violation,
)
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats, Indices, Mask

LEAST_PIVOT = 1e-13
"""A column's squared distance from the active columns' span is raised to this share of its own.

The Newton step then runs far along any dependence, until a coefficient reaches zero and leaves.
"""
COLUMNS_PER_SWEEP = 24
"""Factoring an active set costs about as much as one sweep for each so many of its columns."""
WORKING, ACTIVE, STALE, ITERATIONS = range(4)


class Quadratic(NamedTuple):
    """A quadratic loss in the first few coordinates, and the factor of its active set.

    Attributes
    ----------
    active, signs : ndarray
        The coordinate and the sign of each row of `factor`.
    row : ndarray
        Each coordinate's row of `factor`, or −1.
    state : ndarray
        The sizes of the WORKING set in `gram` and of the ACTIVE set, whether the factor is STALE,
        and the ITERATIONS so far.
    work : ndarray
        Four vectors of scratch space.
    """

    gram: Floats
    factor: Floats
    active: Indices
    signs: Floats
    row: Indices
    state: Indices
    work: Floats


def new_quadratic(gram: Floats, working: int) -> Quadratic:
    """Wrap a C-ordered Gram matrix whose leading `working` rows and columns are filled in."""
    size = len(gram)
    active, row = np.zeros(size, np.intp), np.full(size, -1, np.intp)
    state = np.array([working, 0, 1, 0], np.intp)
    factor = np.empty((size, size))
    return Quadratic(gram, factor, active, np.zeros(size), row, state, np.zeros((4, size)))


@kernel
def set_penalty(q: Quadratic, c: Coordinates, j: int, a: float, b: float) -> None:
    """Change a coordinate's penalties, noting whether that outdates the factor."""
    if j < q.state[WORKING] and q.row[j] >= 0 and (b != c.b[j] or (a > 0.0) != (c.a[j] > 0.0)):
        q.state[STALE] = 1
    c.a[j], c.b[j] = a, b


@kernel
def _append(q: Quadratic, c: Coordinates, j: int) -> bool:
    """Add a row to the factor, and say whether its column is independent of the others."""
    k = q.state[ACTIVE]
    new = q.factor[k][:k]
    for i in range(k):
        new[i] = q.gram[j, q.active[i]]
    lapack.solve_lower(q.factor, new)
    diagonal = q.gram[j, j] + c.b[j]
    pivot = diagonal - lapack.dot(new, new)
    q.factor[k, k] = math.sqrt(max(abs(pivot), LEAST_PIVOT * diagonal, 1e-300))
    q.active[k], q.signs[k], q.row[j] = j, math.copysign(1.0, c.beta[j]), k
    q.state[ACTIVE] = k + 1
    return pivot > 1e3 * LEAST_PIVOT * diagonal


@kernel
def _remove(q: Quadratic, gone: int) -> None:
    """Delete a row of the factor, and restore the triangle by Givens rotations."""
    cosines, sines = q.work[2][gone:], q.work[3][gone:]
    q.row[q.active[gone]] = -1
    q.state[ACTIVE] -= 1
    for i in range(gone, q.state[ACTIVE]):
        lapack.assign(1.0, q.factor[i + 1][:gone], q.factor[i])
        old, new = q.factor[i + 1][gone + 1 :], q.factor[i][gone:]
        carried, last = q.factor[i + 1, gone], i - gone
        for t in range(last):
            new[t] = cosines[t] * carried + sines[t] * old[t]
            carried = cosines[t] * old[t] - sines[t] * carried
        new[last] = math.sqrt(carried * carried + old[last] * old[last])
        cosines[last], sines[last] = carried / new[last], old[last] / new[last]
        q.active[i], q.signs[i] = q.active[i + 1], q.signs[i + 1]
        q.row[q.active[i]] = i


@kernel
def _refactor(q: Quadratic, c: Coordinates) -> None:
    """Factor the active set afresh. If it is nearly singular, leave it to be grown by rows."""
    k = 0
    for j in range(q.state[WORKING]):
        q.row[j] = -1
        if c.beta[j] != 0.0:
            q.active[k], q.signs[k] = j, math.copysign(1.0, c.beta[j])
            for i in range(k + 1):
                q.factor[k, i] = q.gram[j, q.active[i]]
            q.factor[k, k] += c.b[j]
            k += 1
    sound = k > 16 and lapack.cholesky(q.factor[:k, :k])
    for i in range(k):
        sound = sound and q.factor[i, i] ** 2 > LEAST_PIVOT * q.gram[q.active[i], q.active[i]]
    q.state[ACTIVE], q.state[STALE] = k if sound else 0, 0
    for i in range(q.state[ACTIVE]):
        q.row[q.active[i]] = i


@kernel
def _sweep(q: Quadratic, c: Coordinates, allowed: Tolerance) -> int:
    """Minimise along each coordinate that the factor does not cover, and count the non-zeros."""
    size, support = q.state[WORKING], 0
    for j in range(size):
        uncovered = q.state[STALE] == 1 or q.row[j] < 0
        # Rounding alone must not let in the duplicate of an active column.
        if uncovered and (c.beta[j] != 0.0 or kkt_violation(c, j, allowed) > 1.0):
            best = best_coordinate(c, j, q.gram[j, j])
            lapack.add_multiple(c.beta[j] - best, q.gram[j][:size], c.gradient)
            c.beta[j] = best
        support += c.beta[j] != 0.0
    return support


@kernel
def _minimise_on_active_set(q: Quadratic, c: Coordinates) -> None:
    """Take Newton steps, each as far as the first coefficient to reach zero, which then leaves."""
    size, slopes, start = q.state[WORKING], q.work[0], q.work[1]
    lapack.assign(1.0, c.beta[:size], start)
    for i in range(q.state[ACTIVE]):
        j = q.active[i]
        slopes[j] = c.gradient[j] - c.b[j] * c.beta[j] - c.a[j] * q.signs[i]
    while q.state[ACTIVE] > 0:
        step = q.work[2][: q.state[ACTIVE]]
        for i in range(len(step)):
            step[i] = slopes[q.active[i]]
        lapack.solve_lower(q.factor, step)
        lapack.solve_upper(q.factor, step)
        length, blocker = 1.0, len(step)
        for i in range(len(step)):
            j = q.active[i]
            if c.a[j] > 0.0 and q.signs[i] * (c.beta[j] + length * step[i]) < 0.0:
                length, blocker = min(abs(c.beta[j] / step[i]), length), i
        for i in range(len(step)):
            c.beta[q.active[i]] += length * step[i]
            slopes[q.active[i]] *= 1.0 - length
        if blocker == len(step):
            break
        c.beta[q.active[blocker]] = 0.0
        _remove(q, blocker)
    for j in range(size):
        if c.beta[j] != start[j]:
            lapack.add_multiple(start[j] - c.beta[j], q.gram[j][:size], c.gradient)


@kernel
def _drop_dust(q: Quadratic, c: Coordinates, floor: float) -> None:
    """Set to zero the coefficients that only rounding keeps from it, as at a knot of the path."""
    for j in range(q.state[WORKING]):
        if c.a[j] > 0.0 and 0.0 < abs(c.beta[j]) * (q.gram[j, j] + c.b[j]) < floor * c.lengths[j]:
            lapack.add_multiple(c.beta[j], q.gram[j][: q.state[WORKING]], c.gradient)
            c.beta[j] = 0.0
            if q.state[STALE] == 0 and q.row[j] >= 0:
                _remove(q, q.row[j])


@kernel
def minimise(q: Quadratic, c: Coordinates, allowed: Tolerance, max_iter: int) -> bool:
    """Minimise from the current β, keeping the gradient current. Return whether it converged.

    Sweeps run until they meet the tolerance, or have cost as much as a factor would. With a
    factor, the solution is exact to rounding.
    """
    size, floor, support, idle, previous = q.state[WORKING], allowed.floor, 0, 0, math.inf
    for j in range(size):
        support += c.beta[j] != 0.0
    for iteration in range(max_iter + 1):
        sweeping = q.state[STALE] == 1 and iteration < support // COLUMNS_PER_SWEEP
        current = Tolerance(floor, allowed.share if sweeping else 0.0, allowed.typical_score)
        worst = worst_violation(c, size, current)
        idle = idle + 1 if NEAR <= worst == previous else 0
        if not worst > 1.0 or iteration == max_iter or idle > 2:
            _drop_dust(q, c, floor)
            return worst <= 1.0
        if previous <= worst < NEAR:
            floor *= 2.0
        previous = worst
        q.state[ITERATIONS] += 1
        # After a change of penalty, the old active set is a better guide than a sweep.
        if sweeping or iteration > 0:
            support = _sweep(q, c, current)
        if support > 32 + 2 * q.state[ACTIVE]:
            q.state[STALE] = 1
        if q.state[STALE] == 1:
            if iteration < support // COLUMNS_PER_SWEEP:
                continue
            _refactor(q, c)
        for j in range(size):
            # A dependence is resolved at once, since several would compound their rounding errors.
            if q.row[j] < 0 and c.beta[j] != 0.0 and not _append(q, c, j):
                _minimise_on_active_set(q, c)
        _minimise_on_active_set(q, c)
    return False


@kernel
def follow_gram(
    q: Quadratic,
    c: Coordinates,
    l1: Floats,
    l2: Floats,
    lams: Floats,
    goal: Goal,
    betas: Floats,
    converged: Mask,
) -> None:
    """Minimise RSS + λ Σ (l₁|β| + l₂β²) at each λ in turn."""
    size = len(l1)
    for k in range(len(lams)):
        for j in range(size):
            set_penalty(q, c, j, 0.5 * lams[k] * l1[j], lams[k] * l2[j])
        floor = ROUNDING * (math.sqrt(2.0 * goal.null_loss) + reach(c, size))
        converged[k] = minimise(q, c, kkt_tolerance(c, size, goal, floor), goal.max_iter)
        lapack.assign(1.0, c.beta, betas[k])

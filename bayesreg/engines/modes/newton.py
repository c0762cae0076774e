"""Proximal Newton steps on the working set of a dense design, along a whole path.

The gradient is always exact. The Gram matrix is kept from step to step, and from one penalty to
the next, until the extra steps that its age causes have cost as much as a new one. The step is
that of Lee, Sun & Saunders (2014), and the screening that of Tibshirani et al. (2012).
"""

import math
from typing import Any

import numpy as np

from bayesreg.engines.modes.optimality import (
    NEAR,
    Coordinates,
    Goal,
    Tolerance,
    kkt_tolerance,
    reach,
    worst_violation,
)
from bayesreg.engines.modes.quadratic import STALE, WORKING, Quadratic, minimise, set_penalty
from bayesreg.engines.modes.response import Response, gradient_floor, model_curvature, search_line
from bayesreg.engines.modes.working_set import (
    Design,
    add_violators,
    count_violators,
    drop_columns,
    fill_gram,
    scan,
)
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats, Mask

FRESH_STEPS = 3
"""The steps that one penalty takes even with a new Gram matrix."""
COLUMNS_PER_STEP = 12
"""A new Gram matrix costs about as much as one step for each so many working columns."""
FAR = 0.75
"""A column leaves when its gradient falls to this share of what would make it non-zero."""


@kernel
def renew_gram(d: Design, q: Quadratic, r: Response) -> None:
    """Compute the Gram matrix at the current curvature."""
    model_curvature(r, d.curvature)
    fill_gram(d, q, np.intp(0))  # type: ignore[arg-type]  # A literal would compile it twice.
    q.state[STALE] = 1


@kernel
def follow_dense(
    evaluate: Any,
    r: Response,
    d: Design,
    q: Quadratic,
    c: Coordinates,
    l1: Floats,
    l2: Floats,
    lams: Floats,
    goal: Goal,
    betas: Floats,
    converged: Mask,
) -> int:
    """Solve at each λ in turn. Return how many were done before the working set overflowed."""
    wasted, curved = 0, r.trust < math.inf
    lapack.multiply(d.z[: q.state[WORKING]], r.score, c.gradient, 1.0, 0.0)
    for k in range(len(lams)):
        for j in range(len(l1)):
            set_penalty(q, c, j, 0.5 * lams[k] * l1[d.order[j]], lams[k] * l2[d.order[j]])
        # Tibshirani's strong rule: a gradient seldom changes faster than the penalty does.
        cut = min(max(2.0 - lams[max(k - 1, 0)] / max(lams[k], 1e-300), 0.9), 0.98)
        drop_columns(d, q, c, FAR)
        add_violators(d, q, c, r.score, cut, gradient_floor(r, reach(c, q.state[WORKING])))
        previous, patience, failed, stuck = math.inf, 1.0, False, False
        for step in range(goal.max_iter + 1):
            size = q.state[WORKING]
            floor = patience * gradient_floor(r, reach(c, size))
            allowed = kkt_tolerance(c, size, goal, floor)
            worst = worst_violation(c, size, allowed)
            if worst <= 1.0 and (step > 0 or curved or allowed.share == 0.0):
                scan(d, c, size, r.score)
                converged[k] = count_violators(c, size, 1.0, floor) == 0
                if converged[k]:
                    break
                if size > 0.9 * len(q.gram) and len(q.gram) < len(l1):
                    drop_columns(d, q, c, 1.0)
                    if q.state[WORKING] > 0.9 * len(q.gram):
                        return k
                add_violators(d, q, c, r.score, 1.0, floor)
                worst = previous = math.inf
            if step == goal.max_iter or worst != worst or stuck:
                break
            if previous <= worst < NEAR:
                patience *= 2.0
            wasted += step >= FRESH_STEPS
            if curved and (wasted > size // COLUMNS_PER_STEP or worst > 0.7 * previous):
                renew_gram(d, q, r)
                wasted = 0
            previous = worst
            share, solved = _step(evaluate, r, d, q, c, allowed, goal.max_iter, betas[k])
            # One inner failure can be an outdated Gram matrix. A second would only repeat.
            stuck, failed = failed and not solved, not solved
            if share < 1.0 or failed:
                renew_gram(d, q, r)
        for j in range(len(l1)):
            betas[k, d.order[j]] = c.beta[j]
    return len(lams)


@kernel
def _step(
    evaluate: Any,
    r: Response,
    d: Design,
    q: Quadratic,
    c: Coordinates,
    allowed: Tolerance,
    max_iter: int,
    scratch: Floats,
) -> tuple[float, bool]:
    """Take a step on the working set. Return the share taken, and whether its model was solved."""
    size, change = q.state[WORKING], d.block[0]
    start = scratch[:size]
    lapack.assign(1.0, c.beta[:size], start)
    stricter = Tolerance(0.5 * allowed.floor, 0.5 * allowed.share, allowed.typical_score)
    solved = minimise(q, c, stricter, max_iter)
    for i in range(len(change)):
        change[i] = 0.0
    for j in range(size):
        if c.beta[j] != start[j]:
            lapack.add_multiple(c.beta[j] - start[j], d.z[j], change)
    share = search_line(evaluate, r, change, c, start)
    lapack.multiply(d.z[:size], r.score, c.gradient, 1.0, 0.0)
    return share, solved

"""When to stop minimising loss(β) + Σ a|β| + ½bβ².

The loss is half the RSS or deviance, and `gradient` is minus its derivative. If each coordinate
meets its optimality condition to within δ·a, then the residual shrunk by 1 + δ is dual feasible,
and the duality gap is at most 2δ · penalty + δ² · loss. The solvers stop on that bound. The gap
itself is quadratic in the error of β, so rounding would hide the last eight digits from it.
"""

import math
from typing import NamedTuple

from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats

ROUNDING = 2e-15
"""The relative error of a gradient."""
NEAR = 1e3
"""Within this multiple of the tolerance, a step that gains nothing is put down to rounding."""


class Coordinates(NamedTuple):
    """For each column: its coefficient, gradient, two penalties and Euclidean length."""

    beta: Floats
    gradient: Floats
    a: Floats
    b: Floats
    lengths: Floats


class Goal(NamedTuple):
    """The duality gap to reach, as a share of the null model's loss, and the effort allowed."""

    tolerance: float
    null_loss: float
    max_iter: int


class Tolerance(NamedTuple):
    """The KKT violation allowed: floor · length, and a share of a or of typical_score · length."""

    floor: float
    share: float
    typical_score: float


@kernel
def reach(c: Coordinates, size: int) -> float:
    """Return a bound on the length of Zβ that no cancellation lowers."""
    total = 0.0
    for j in range(size):
        total += c.lengths[j] * abs(c.beta[j])
    return total


@kernel
def kkt_tolerance(c: Coordinates, size: int, goal: Goal, floor: float) -> Tolerance:
    """Return the KKT violations that keep the duality gap within the goal."""
    penalty = 0.0
    for j in range(size):
        penalty += (c.a[j] + c.b[j] * abs(c.beta[j])) * abs(c.beta[j])
    if penalty == 0.0:
        return Tolerance(floor, 0.0, 0.0)
    share = min(0.25 * goal.tolerance * goal.null_loss / penalty, 0.5 * math.sqrt(goal.tolerance))
    return Tolerance(floor, share, penalty / reach(c, size))


@kernel
def kkt_violation(c: Coordinates, j: int, allowed: Tolerance) -> float:
    """Return the violation of a coordinate's optimality condition, in units of its tolerance."""
    beta, a = c.beta[j], c.a[j]
    slope = c.gradient[j] - c.b[j] * beta
    excess = abs(slope) - a if beta == 0.0 else abs(slope - math.copysign(a, beta))
    scale = a if a > 0.0 else allowed.typical_score * c.lengths[j]
    return 0.0 if excess <= 0.0 else excess / (allowed.floor * c.lengths[j] + allowed.share * scale)


@kernel
def worst_violation(c: Coordinates, size: int, allowed: Tolerance) -> float:
    """Return the largest KKT violation, or NaN if there is one."""
    worst = 0.0
    for j in range(size):
        found = kkt_violation(c, j, allowed)
        if found > worst or found != found:
            worst = found
    return worst


@kernel
def best_coordinate(c: Coordinates, j: int, curvature: float) -> float:
    """Return the minimiser along one coordinate, by soft thresholding (Friedman et al., 2007)."""
    if not curvature + c.b[j] > 0.0:
        return c.beta[j]
    partial_score = c.gradient[j] + curvature * c.beta[j]
    excess = abs(partial_score) - c.a[j]
    return math.copysign(excess, partial_score) / (curvature + c.b[j]) if excess > 0.0 else 0.0

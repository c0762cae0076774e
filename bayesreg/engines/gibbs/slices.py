"""Slice sampling of a step t away from the current point, t = 0 (Neal 2003).

The caller runs the loop, so that its log density needs no closure::

    bracket = open_bracket(rng, log_density(0.0), width)
    while rejects(bracket, log_density(bracket.point)):
        bracket = shrink(rng, bracket)
"""

from typing import NamedTuple

from numpy.random import Generator

from bayesreg.numerics.jit import kernel

_COLLAPSED = 1e-14
_WIDEST = 30.0


class Bracket(NamedTuple):
    """An interval around zero, the point in it to try next, and the slice's height."""

    low: float
    high: float
    point: float
    level: float


@kernel
def open_bracket(rng: Generator, log_density: float, width: float) -> Bracket:
    """Place an interval at random around zero."""
    low = -width * rng.random()
    level = log_density - rng.standard_exponential()
    return Bracket(low, low + width, low + width * rng.random(), level)


@kernel
def rejects(bracket: Bracket, log_density: float) -> bool:
    """Say whether the point is outside the slice. NaN is, and zero never is."""
    return bracket.point != 0.0 and not log_density > bracket.level


@kernel
def shrink(rng: Generator, bracket: Bracket) -> Bracket:
    """Cut the interval at the rejected point. It ends at zero, so every loop is bounded."""
    low = bracket.point if bracket.point < 0.0 else bracket.low
    high = bracket.high if bracket.point < 0.0 else bracket.point
    point = low + (high - low) * rng.random() if high - low > _COLLAPSED else 0.0
    return Bracket(low, high, point, bracket.level)


@kernel
def adapt_width(width: float, step: float) -> float:
    """Move a width towards ten times the typical step, where a draw takes about three tries."""
    return min(width + 0.05 * (10.0 * abs(step) - width), _WIDEST)

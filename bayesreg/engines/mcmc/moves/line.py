"""Sampling a step t along a line through the current point, t = 0.

Most steps are overrelaxed: they fit a parabola to the log density and land on its far side. Where
the conditional is much narrower than the posterior, that doubles the speed of the random walk. The
other steps are slice steps (Neal 2003), which work however far the target is from a parabola.

The caller runs the loop, so that its log density needs no closure. A step that moves ends at the
last point evaluated::

    search = begin(rng, spread, adapting)
    while search.stage != DONE:
        search = proceed(rng, search, log_density(search.point))
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.numerics.jit import inlined
from bayesreg.numerics.random import normal

OVERRELAXATION = 0.75
WIDE_SPREAD = 0.3
"""Over a wider range of a logarithm, the conditionals here are too skewed for a parabola."""
SLICE_WIDTH = 10.0
"""The width of a slice's first interval, in spreads."""
_COLLAPSED = 1e-14
_WIDEST_SPREAD = 3.0

# An overrelaxed step visits three points around zero, and then three around its proposal.
BELOW, ABOVE, HERE, NEW_BELOW, NEW_ABOVE, NEW_HERE, SLICE_START, SLICE, DONE = range(9)


class Search(NamedTuple):
    """A step in progress.

    Attributes
    ----------
    point : float
        Where the log density is wanted next, or the step once it is done.
    level : float
        The height that the new point must beat.
    below, above : float
        The log density on either side of a parabola's middle, or the ends of a slice's interval.
    spread : float
        The typical standard deviation of t. A finished step proposals a better estimate of it.
    """

    stage: int
    point: float
    level: float
    below: float
    above: float
    spread: float


@inlined
def begin(rng: Generator, spread: float, cautious: bool) -> Search:
    """Start a step. Slice steps are likelier if `cautious`, or if the spread is wide."""
    share = max(0.5 if cautious else 0.1, (spread / WIDE_SPREAD) ** 2)
    if rng.random() < share:
        return begin_slice(spread)
    return Search(BELOW, -spread, 0.0, 0.0, 0.0, spread)


@inlined
def begin_slice(spread: float) -> Search:
    """Start a slice step."""
    return Search(SLICE_START, 0.0, 0.0, 0.0, 0.0, spread)


@inlined
def proceed(rng: Generator, search: Search, log_density: float) -> Search:
    """Take the log density at `search.point`, and say what is next. NaN rejects a point."""
    stage, point, level, below, above, spread = search
    if stage >= SLICE_START:
        return _slice(rng, search, log_density)
    if stage in (BELOW, NEW_BELOW):
        return Search(stage + 1, point + 2.0 * spread, level, log_density, above, spread)
    if stage in (ABOVE, NEW_ABOVE):
        return Search(stage + 1, point - spread, level, below, log_density, spread)
    # The floor lets a step be proposed where the log density is straight or convex.
    bend = max(2.0 * log_density - below - above, 0.1)
    mean = (1.0 + OVERRELAXATION) * spread * 0.5 * (above - below) / bend
    deviation = spread * math.sqrt((1.0 - OVERRELAXATION**2) / bend)
    if stage == HERE and abs(mean) < SLICE_WIDTH * spread:
        z = normal(rng)
        level = log_density - 0.5 * z * z - math.log(deviation) - rng.standard_exponential()
        return Search(NEW_BELOW, mean + deviation * z - spread, level, below, above, spread)
    z = (point + mean) / deviation
    height = log_density - 0.5 * z * z - math.log(deviation)
    accepted = stage == NEW_HERE and abs(mean) < SLICE_WIDTH * spread and height > level
    adapted = spread * (0.8 + 0.2 / math.sqrt(bend)) if bend < math.inf else spread
    return Search(DONE, point if accepted else 0.0, level, below, above, adapted)


@inlined
def _slice(rng: Generator, search: Search, log_density: float) -> Search:
    """Shrink an interval towards zero until a point in it is above the level."""
    stage, point, level, low, high, spread = search
    if stage == SLICE_START:
        level, low = log_density - rng.standard_exponential(), -SLICE_WIDTH * spread * rng.random()
        high = low + SLICE_WIDTH * spread
    elif log_density > level or high - low < _COLLAPSED:
        step = point if log_density > level else 0.0
        adapted = min(0.97 * spread + 0.03 * abs(step), _WIDEST_SPREAD)
        return Search(DONE, step, level, low, high, adapted)
    elif point < 0.0:
        low = point
    else:
        high = point
    return Search(SLICE, low + (high - low) * rng.random(), level, low, high, spread)

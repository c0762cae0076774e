"""Where decreasing functions cross zero, found by doubling a step and then narrowing in."""

from collections.abc import Callable

import numpy as np

from bayesreg.support.arrays import Floats, Indices

_MOST_DOUBLINGS = 200
_MOST_HALVINGS = 400


def crossing(
    f: Callable[[float], float], start: float, step: float, precision: float = 1e-12
) -> float:
    """Return the root that lies downhill of `start`, by Brent's (1973) method.

    `f` may overflow, since only its sign matters there. `precision` is a share of `step`.
    """
    from scipy.optimize import brentq

    def bounded(x: float) -> float:
        return max(min(f(x), 1e300), -1e300)

    tolerance, direction = precision * step, 1.0 if f(start) > 0 else -1.0
    for _ in range(_MOST_DOUBLINGS):
        end = start + direction * step
        if direction * f(end) <= 0:
            return brentq(bounded, start, end, xtol=tolerance, disp=False)
        start, step = end, 2 * step
    return start


def thresholds(
    is_below: Callable[[Floats, Indices], np.ndarray], start: Floats, step: Floats, precision: float
) -> Floats:
    """Return the least x at which `is_below` turns false, for many functions at once, by bisection.

    ``is_below(x, which)`` evaluates the functions `which` at `x`. They may jump. The error is at
    most `precision` times the smaller of `step` and the answer.
    """
    which = np.arange(len(start))
    rising = is_below(start, which)
    near, far = start.copy(), start.copy()
    for doubling in range(_MOST_DOUBLINGS):
        near[which] = far[which]
        far[which] += np.where(rising, step, -step)[which] * 2.0**doubling
        which = which[is_below(far[which], which) == rising[which]]
        if not len(which):
            break
    low, high, which = np.minimum(near, far), np.maximum(near, far), np.arange(len(start))
    for _ in range(_MOST_HALVINGS):
        middle = (low[which] + high[which]) / 2
        wide = high[which] - low[which] > precision * np.minimum(step[which], np.abs(middle))
        wide &= (low[which] < middle) & (middle < high[which])
        which, middle = which[wide], middle[wide]
        if not len(which):
            break
        below = is_below(middle, which)
        low[which[below]], high[which[~below]] = middle[below], middle[~below]
    return high

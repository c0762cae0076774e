"""Modes along τ's profile.

A signal in a weak direction of X needs large coefficients. At a small τ the likelihood is flat
in that direction, and raising τ only costs prior volume, so a valley lies between the two.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from bayesreg.engines import surrogate
from bayesreg.engines.exact import ScalePosterior
from bayesreg.engines.ridge import Ridge
from bayesreg.engines.starts.start import Start
from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.support.arrays import Floats

STEP = 0.2
"""The spacing of the grid of log τ."""
VALLEY = 2.0
"""Chains cross a shallower dip in the log density by themselves."""
MARGIN = 20.0
"""A peak this far below the highest, less one for each direction, holds no mass under any prior."""
SUPPRESSED = 0.2
"""A direction that keeps less of its least-squares estimate than this is suppressed."""
SURPRISE = 1e-4
"""The p-value below which suppressed directions carry a signal. A false alarm costs only time."""


def along_profile(model: Model, quadratic: Model, pilot: Mode) -> list[Start]:
    """Return the peaks of ridge's marginal likelihood, apart from the one that a chain would find.

    The model's own prior can have a peak where ridge has none. So least squares is returned too,
    if it sees a signal that the nearest peak suppresses.
    """
    assert model.hyperprior is not None
    ridge = surrogate.decompose(quadratic)
    if not len(values := ridge.singular_values):
        return []
    typical = math.log(model.hyperprior.typical)
    ends = typical, -math.log(values.max()), math.log(_released(model, ridge))
    t = np.arange(min(ends) - 3, max(ends) + 3, STEP)
    density = ScalePosterior(model, ridge).log_density(t)
    if not np.isfinite(density).all():
        return []  # The working response is too large to square.
    home, *others = _peaks(density, int(np.searchsorted(t, typical)))
    floor = density.max() - MARGIN - len(values)
    taus = [math.exp(t[k]) for k in others if density[k] > floor]
    if not any(k > home and density[k] > floor for k in others):
        taus += [_released(model, ridge)] * _suppresses_signal(model, ridge, math.exp(t[home]))
    return [_start(model, ridge, tau, pilot) for tau in taus]


def _peaks(density: Floats, start: int) -> list[int]:
    """Return the peaks that valleys keep apart. The first is the one uphill from `start`."""
    padded = np.pad(density, 1, constant_values=-np.inf)
    tops = np.flatnonzero((density >= padded[:-2]) & (density > padded[2:]))
    kept: list[int] = []
    for top in tops[np.argsort(-density[tops])]:
        if all(density[top] - _lowest(density, top, other) > VALLEY for other in kept):
            kept.append(int(top))
    return sorted(kept, key=lambda top: (-_lowest(density, top, start), abs(top - start)))


def _lowest(density: Floats, one: int, other: int) -> float:
    return density[min(one, other) : max(one, other) + 1].min()


def _noise(model: Model, ridge: Ridge) -> float | None:
    """Return the variance of the least-squares residuals, or None if too few are left."""
    left = model.residual_dof - len(ridge.singular_values)
    if left < 3:
        return None
    # A pilot's shape is a guess, which can make the working residuals smaller than they should be.
    return min((ridge.rest + model.noise_floor) / left, (model.sigma or math.inf) ** 2) or None


def _released(model: Model, ridge: Ridge) -> float:
    """Return a τ at which no direction is shrunk much."""
    weakest = 1 / ridge.singular_values.min()
    if (noise := _noise(model, ridge)) is None:
        return weakest
    return max(weakest, math.sqrt(np.mean((ridge.projection / ridge.singular_values) ** 2) / noise))


def _suppresses_signal(model: Model, ridge: Ridge, tau: float) -> bool:
    """Test the directions that are suppressed at τ, one by one and together."""
    weak = ridge.shrinkage(tau**-2) < SUPPRESSED
    if not weak.any() or (noise := _noise(model, ridge)) is None:
        return False
    squares, left = ridge.projection[weak] ** 2 / noise, model.residual_dof - len(weak)
    singly = len(squares) * special.fdtrc(1, left, squares.max())
    return bool(min(singly, special.fdtrc(len(squares), left, squares.mean())) < SURPRISE)


def _start(model: Model, ridge: Ridge, tau: float, pilot: Mode) -> Start:
    misfit = ridge.penalised_rss(tau**-2) + model.noise_floor
    sigma = model.sigma or math.sqrt(misfit / model.residual_dof)
    return Start(surrogate.ridge_fit(model, ridge, tau, replace(pilot, sigma=sigma)), tau)

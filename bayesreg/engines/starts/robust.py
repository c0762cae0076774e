"""The mode of a heavy-tailed likelihood that treats rows of high leverage as outliers.

A fit to all the rows passes through a mistyped predictor, and reweighting never lets go of it.
"""

from dataclasses import replace

import numpy as np

from bayesreg.engines import surrogate
from bayesreg.engines.inliers import central_weights, inlier_weights, is_searchable
from bayesreg.model import Model
from bayesreg.model.estimates import Mode

OUTLYING = 4.0
"""A residual of this many robust standard deviations is an outlier."""
STEPS = 12
_MAD_TO_SD = 1.4826


def trimmed_fit(model: Model, like: Mode) -> Mode | None:
    """Return a fit to the bulk of the rows with a robust σ, or None if no row stands out."""
    problem, rows = model.problem, model.problem.rows
    weights = (inlier_weights if is_searchable(problem) else central_weights)(problem)
    if weights is None:
        return None
    ridge = surrogate.decompose(model.with_rows(replace(rows, weights=weights)))
    fit = surrogate.ridge_fit(model, ridge, _tau(model), like)
    spread = _MAD_TO_SD * np.median(np.abs(rows.y - surrogate.predictor(model, fit)))
    return replace(fit, sigma=model.sigma or max(float(spread), model.noise_floor**0.5))


def robust_fit(model: Model, pilot: Mode) -> Mode | None:
    """Return a mode that gives up on a row which `pilot` fits far better, if there is one."""
    # Heavier tails than the typical ones, since there are outliers if this fit matters at all.
    fit = trimmed_fit(model, replace(pilot, shape=model.likelihood.fixed_shape or pilot.shape / 3))
    if fit is None:
        return None
    fit, y = surrogate.climb(model, fit, _tau(model), STEPS), model.problem.rows.y
    own, other = (np.abs(y - surrogate.predictor(model, each)) for each in (fit, pilot))
    return fit if np.any(own > 2 * other + OUTLYING * fit.sigma) else None


def _tau(model: Model) -> float:
    """Shrink only if need be: an outlier inflates its column's scale, and so the coefficient."""
    return surrogate.NO_PENALTY if is_searchable(model.problem) else surrogate.even_tau(model)

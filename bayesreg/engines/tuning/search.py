"""The search for the penalty with the least cross-validated error.

The curve can be flat, or rise, for many powers of ten before it falls to its minimum: a signal
that lies in a weak direction of X enters only at a tiny λ. So the search does not stop on the
curve's shape, but when a bound shows that no smaller λ has anything left to gain.
"""

import math
from dataclasses import replace

import numpy as np

from bayesreg.data.problem import Problem
from bayesreg.engines.modes.joint import has_one_deviance, is_direct
from bayesreg.engines.tuning.curve import CrossValidation, Validator
from bayesreg.engines.tuning.gain import remaining_gain
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

USUAL_COUNT = 100
"""The number of penalties on the usual range."""
_ABOVE = np.array([100.0, 10.0, 2.0])
"""Multiples of the largest usual λ, at which a fold's mode need not yet be empty."""
_DECADES, _MOST_DECADES = 2, 24
"""How far each extension goes, and all of them. A longer one restarts the folds less often, and
overshoots further."""
_SLACK_OF_NULL, _SLACK_OF_BEST = 0.005, 0.02
"""A gain is worth the search if it exceeds either share: of the null loss, or of the least yet."""
_MARGIN = 2.0
"""The bound is exact only on least squares' own rows. A wider margin searches in vain more."""
_LEAST_DEVIANCE = 1e-3
"""For a row. Separable classes have no minimum, and the search ends when only this is left."""
_SEPARABLE, _SEPARABLE_TOLERANCE = 0.1, 0.007
"""Shares of the null loss. Below the first, the curve's tail rests on a few rows near the
boundary, and a gain under the second is not worth the overconfidence that it buys."""
_ROUNDING = 1e-15
"""The share of the null loss that is lost in sums of squares."""
_ARRAYS = "lams", "error", "standard_error"


def search_lam(validator: Validator, usual: Floats) -> CrossValidation:
    """Return the curve at the `usual` penalties, followed by any others that had to be tried."""
    model = validator.model
    direct = is_direct(model.with_lam(1.0))
    # A mode that needs an ascent is costly, and is found only to about a percent.
    fitted = usual if direct or len(usual) != USUAL_COUNT else usual[::3]
    first = validator.curve(np.append(_ABOVE * usual[0], fitted))
    above, curve = _part(first, slice(len(_ABOVE))), _part(first, slice(len(_ABOVE), None))
    curve = curve if fitted is usual else _interpolated(curve, usual)
    null = float(first.error[0])
    steps = 0.1 ** np.linspace(0, _DECADES, _DECADES * (10 if direct else 5) + 1)[1:]
    for _ in range(_MOST_DECADES // _DECADES):
        least = float(min(curve.error.min(), above.error.min()))
        if not _may_fall_below(least - _slack(model, null, least), curve, validator):
            break
        curve = _joined(curve, validator.curve(curve.lams[-1] * steps))
    if np.isfinite(model.likelihood.support).all() and curve.error.min() < _SEPARABLE * null:
        curve = replace(curve, tolerance=_SEPARABLE_TOLERANCE * null)
    least = float(above.error.min())
    is_better = least + _slack(model, null, least) < curve.error.min()
    return _joined(curve, above) if is_better else curve


def _is_log_density(model: Model) -> bool:
    """Say whether the loss has no natural zero, since it shifts with the units of y."""
    likelihood = model.likelihood
    return not (likelihood.discrete or likelihood.expects_outliers or has_one_deviance(likelihood))


def _slack(model: Model, null: float, least: float) -> float:
    if _is_log_density(model):
        return _SLACK_OF_BEST  # It moves as the logarithm of a squared error does.
    floor = _ROUNDING * null if model.likelihood.has_sigma else _LEAST_DEVIANCE * min(null, 1.0)
    return max(min(_SLACK_OF_NULL * null, _SLACK_OF_BEST * least), floor)


def _may_fall_below(target: float, curve: CrossValidation, validator: Validator) -> bool:
    """Say whether a penalty below the curve's last could have an error below `target`."""
    lams, error = curve.lams, curve.error
    lowest = -math.inf if _is_log_density(validator.model) else 0.0
    if not (lowest < target < math.inf and math.isfinite(error[-1])):
        return False
    # A fit that already interpolates has nothing to gain on its own rows, and yet it still moves,
    # in proportion to λ. So the curve's last stretch is continued to λ = 0.
    if len(earlier := np.flatnonzero(lams >= 2 * lams[-1])):
        slope = (error[earlier[-1]] - error[-1]) / (lams[earlier[-1]] - lams[-1])
        if error[-1] - slope * lams[-1] < target:
            return True
    model, lam, mode = validator.last
    needed = (error[-1] - target) / (_MARGIN * _inflation(model.problem))
    return remaining_gain(model, lam, mode, needed) > needed


def _inflation(problem: Problem) -> float:
    """Return how much more held-out rows can gain than training rows, as GCV has it."""
    size = problem.p + problem.fit_intercept
    is_wide = size >= min(problem.n, problem.source.shape[0])
    return 1.0 if is_wide else (1 - size / problem.n) ** -2


def _part(curve: CrossValidation, part: slice) -> CrossValidation:
    return replace(curve, **{name: getattr(curve, name)[part] for name in _ARRAYS})


def _joined(first: CrossValidation, second: CrossValidation) -> CrossValidation:
    arrays = (np.append(getattr(first, name), getattr(second, name)) for name in _ARRAYS)
    lams, error, spread = arrays
    return replace(first, lams=lams, error=error, standard_error=spread)


def _interpolated(curve: CrossValidation, lams: Floats) -> CrossValidation:
    """Fill in the penalties between those that were fitted. The minimum stays at a fitted one."""
    error, spread = (
        np.interp(-np.log(lams), -np.log(curve.lams), values)
        for values in (curve.error, curve.standard_error)
    )
    return replace(curve, lams=lams, error=error, standard_error=spread)

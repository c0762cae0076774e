"""Whether relative weights make the posterior narrower than the estimates' real variability.

A posterior takes each weight for a precision. If the weights instead undo unequal sampling, the
variance of an estimate is the sandwich's. With the posterior covariance Σ as its bread, that is
Σᵢ (wᵢsᵢ · Σxᵢ)², where s is a row's score.
"""

import numpy as np
from scipy import special

from bayesreg.data.rows import Rows
from bayesreg.engines import surrogate
from bayesreg.errors import listing
from bayesreg.model import Model
from bayesreg.model.estimates import Posterior
from bayesreg.support.arrays import Floats, Indices

PRACTICAL_RATIO = 1.25
"""Of the standard errors. At this ratio, a 90% interval covers 81%."""
FALSE_ALARMS = 0.001
"""Shared among the coefficients. Well below 1%, since the null distribution is approximate."""
_MOST_COEFFICIENTS = 20
"""Only the clearest effects are checked, which keeps the cost that of a few passes over X."""
_MOST_DRAWS = 1000
"""For each of two halves. More would take little from the error of the covariance."""


def understated_errors(model: Model, posterior: Posterior) -> str:
    """Say which standard errors relative weights clearly understate, or return an empty string.

    For data that are out of memory, pass ``model.with_rows(sample)``.
    """
    rows = model.problem.source
    if not isinstance(rows, Rows) or not rows.relative or rows.weights is None:
        return ""
    chosen, halves = _covariances(posterior)
    if not len(chosen):
        return ""
    _, score, curvature = surrogate.evaluate(model, model.centre(posterior))
    # The two halves have independent Monte Carlo errors, which their product does not add up.
    first, second = (rows.x @ covariance[:-1] + covariance[-1] for covariance in halves)
    variance = np.mean([covariance[chosen, np.arange(len(chosen))] for covariance in halves], 0)
    influence = first * second * (model.context.n / rows.w.sum() / variance)
    ratio = score**2 @ influence
    # If the weights are precisions, a squared score has the curvature as its mean. The ratio then
    # has a mean of at most 1, and is close to a gamma variable (Satterthwaite).
    spread = (_kurtosis(score, curvature, rows.w) - 1) * (curvature**2 @ influence**2)
    shape = 1 / np.maximum(spread, 1e-12)
    chance = special.gammaincc(shape, shape * np.maximum(ratio, 0))
    clear = (ratio > PRACTICAL_RATIO**2) & (chance < FALSE_ALARMS / len(chosen))
    if not clear.any():
        return ""
    worst = chosen[clear][np.argsort(-ratio[clear])]
    names = np.array([*model.problem.names, "intercept"])[worst]
    return (
        f"The intervals are too narrow for {listing(names)}: the sandwich standard error is up to "
        f"{np.sqrt(ratio[clear].max()):.1f} times the posterior's. The fit takes a row with a "
        "larger relative weight to be more precise, and these rows are not, as is usual with "
        "survey weights. Fit without the weights and with the variables behind them as predictors, "
        "or take the standard errors from a bootstrap or from replicate weights."
    )


def _covariances(posterior: Posterior) -> tuple[Indices, list[Floats]]:
    """Choose among [β, intercept], and return all their covariances from each half of the draws."""
    chains, length, _ = posterior.beta.shape
    if chains * (length // 2) < 50:
        return np.empty(0, np.intp), []
    intercept = posterior.scalars.get("intercept", np.zeros((chains, length)))
    step = max(1, chains * length // (2 * _MOST_DRAWS))
    halves = []
    for part in slice(0, length // 2, step), slice(length // 2, length, step):
        draws = np.concatenate([posterior.beta[:, part], intercept[:, part, None]], axis=2)
        halves.append(draws.reshape(-1, draws.shape[2]))
    spread = np.minimum(*(draws.std(axis=0) for draws in halves))
    varying = np.flatnonzero(spread > 0)
    clarity = np.abs(halves[0].mean(axis=0) + halves[1].mean(axis=0))[varying] / spread[varying]
    chosen = varying[np.argsort(-clarity)[:_MOST_COEFFICIENTS]]
    for draws in halves:
        draws -= draws.mean(axis=0)
    return chosen, [draws.T @ draws[:, chosen] / (len(draws) - 1) for draws in halves]


def _kurtosis(score: Floats, curvature: Floats, weights: Floats) -> float:
    """Return the scores' own kurtosis, and no less than a normal variable's.

    Reading the weights wrongly inflates it, so the smaller of the two readings is taken.
    """
    squares = score**2 / np.maximum(curvature, 1e-300)
    with np.errstate(all="ignore"):
        found = [np.mean(each**2) / np.mean(each) ** 2 for each in (squares, squares / weights)]
    return float(np.fmax(np.min(found), 3.0))

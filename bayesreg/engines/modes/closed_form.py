"""The mode of a Gaussian model with a normal or flat prior (Hoerl & Kennard, 1970)."""

import math

import numpy as np

from bayesreg.engines.ridge import Ridge
from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.support.arrays import Floats


def decomposition(model: Model) -> Ridge:
    """Return the model's decomposition, made once for choosing λ, fitting and estimating σ."""
    # It depends on the data and the prior's column scales alone, so it is kept with the data.
    held = model.problem.memo.get("ridge")
    scales = model.prior.column_scales(model.context)
    if held is None or not np.array_equal(held.column_scales, scales):
        held = model.problem.memo["ridge"] = Ridge.of(model)
    return held


def shrinkage_loss(ridge: Ridge, lam: Floats | float) -> Floats:
    """Return how much the RSS at each λ exceeds that of least squares."""
    return (1 - ridge.shrinkage(lam)) ** 2 @ ridge.projection**2


def ridge_mode(model: Model) -> Mode:
    """Return the joint mode of β and σ."""
    ridge, lam = decomposition(model), model.tau_at(1.0) ** -2
    beta, intercept = ridge.coefficients(ridge.shrinkage(lam))
    # Each row, each penalised coefficient and the prior of σ contribute a factor of 1/σ.
    powers = model.problem.n + len(model.context.factor) + 1
    sigma = model.sigma or math.sqrt((ridge.penalised_rss(lam) + model.noise_floor) / powers)
    return model.mode(beta, float(intercept), sigma=sigma)

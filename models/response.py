"""The part that the models share: the intercept, the noise scale and the likelihood."""

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

CONTINUOUS = ("gaussian", "student_t")
TAIL_DF = 4
"""Three more than the flat intercept needs, so that separable classes have a posterior variance."""


def noise_scale(y: np.ndarray, likelihood: str) -> TensorVariable | float:
    """Add σ with p(σ) ∝ 1/σ. Binary and count responses have σ = 1."""
    if likelihood not in CONTINUOUS:
        return 1.0
    sigma = pm.HalfFlat("sigma", initval=y.std())
    # The second term matters only where y can be fitted exactly. It keeps that posterior proper.
    pm.Potential("sigma_prior", -pm.math.log(sigma) - 1e-12 * y.var() / (2 * sigma**2))
    return sigma


def global_scale(even: float, likelihood: str) -> TensorVariable:
    """Add τ, given the value at which the linear predictor's prior variance is σ²."""
    if likelihood in CONTINUOUS:
        return pm.HalfCauchy("tau", even)
    return pm.HalfStudentT("tau", nu=TAIL_DF, sigma=5 * even)


def observe(
    y: np.ndarray, effects: TensorVariable, sigma: TensorVariable | float, likelihood: str
) -> None:
    """Add a flat intercept to `effects`, and the distribution of y given their sum."""
    eta = pm.Flat("intercept", initval=y.mean() if likelihood in CONTINUOUS else 0.0) + effects
    match likelihood:
        case "gaussian":
            pm.Normal("y", eta, sigma, observed=y)
        case "student_t":
            nu = pm.Truncated("nu", pm.Gamma.dist(2.0, 0.1), lower=1.0)
            pm.StudentT("y", nu=nu, mu=eta, sigma=sigma, observed=y)
        case "logistic":
            pm.Bernoulli("y", logit_p=eta, observed=y)
        case "poisson":
            pm.Poisson("y", pm.math.exp(eta), observed=y)
        case "negative_binomial":
            phi = pm.InverseGamma("phi", 0.5, 0.5)
            pm.NegativeBinomial("y", mu=pm.math.exp(eta), alpha=phi, observed=y)
        case _:
            raise ValueError(f"There is no likelihood called {likelihood!r}.")

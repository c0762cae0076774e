"""Piironen & Vehtari's horseshoe: βⱼ ~ Normal(0, σ²τ²λⱼ²), with λⱼ ~ half-Cauchy(0, 1)."""

import numpy as np
import pymc as pm

from models.response import CONTINUOUS, noise_scale, observe


def build(X: np.ndarray, y: np.ndarray, likelihood: str = "gaussian") -> pm.Model:
    """Return the model of `prior="horseshoe"`, for columns of mean 0 and variance 1."""
    n, p = X.shape
    expected_nonzero = min(p / 2, n / 10, 10)
    tau_0 = expected_nonzero / (p - expected_nonzero) / np.sqrt(n)
    with pm.Model() as model:
        sigma = noise_scale(y, likelihood)
        tau = pm.HalfCauchy("tau", 2 * tau_0 if likelihood == "logistic" else tau_0)
        width = tau * pm.HalfCauchy("local", 1.0, shape=p)
        if likelihood not in CONTINUOUS:
            # The slab keeps the coefficients of separable data finite.
            width = width / pm.math.sqrt(1 + (width / 2.5) ** 2)
        # Non-centred, because most coefficients sit in the neck of their funnel.
        beta = pm.Deterministic("beta", sigma * width * pm.Normal("z", shape=p))
        observe(y, X @ beta, sigma, likelihood)
    return model

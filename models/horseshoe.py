"""Piironen & Vehtari's horseshoe: βⱼ ~ Normal(0, σ²τ²λⱼ²), with λⱼ ~ half-Cauchy(0, 1)."""

import numpy as np
import pymc as pm

from models.response import CONTINUOUS, TAIL_DF, noise_scale, observe


def build(X: np.ndarray, y: np.ndarray, likelihood: str = "gaussian") -> pm.Model:
    """Return the model of `prior="horseshoe"`, for columns of mean 0 and variance 1."""
    n, p = X.shape
    expected_nonzero = min(p / 2, n / 10, 10)
    tau_0 = expected_nonzero / (p - expected_nonzero) / np.sqrt(n)
    with pm.Model() as model:
        sigma = noise_scale(y, likelihood)
        local = pm.HalfCauchy("local", 1.0, shape=p)
        if likelihood in CONTINUOUS:
            width = pm.HalfCauchy("tau", tau_0) * local
        else:
            tau = pm.HalfStudentT("tau", nu=TAIL_DF, sigma=tau_0 * _row_noise(y, likelihood))
            # The slab keeps the coefficients of separable data finite.
            slab = pm.HalfStudentT("slab", nu=TAIL_DF, sigma=2.5)
            width = tau * local / pm.math.sqrt(1 + (tau * local / slab) ** 2)
        # Non-centred, because most coefficients sit in the neck of their funnel.
        beta = pm.Deterministic("beta", sigma * width * pm.Normal("z", shape=p))
        observe(y, X @ beta, sigma, likelihood)
    return model


def _row_noise(y: np.ndarray, likelihood: str) -> float:
    """Return the noise in η that one row amounts to, when no predictor matters."""
    mean = y.mean()
    if likelihood == "logistic":
        return 1 / np.sqrt(mean * (1 - mean))
    return np.sqrt(mean if likelihood == "poisson" else max(mean, y.var())) / mean

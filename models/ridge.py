"""Bayesian ridge: βⱼ ~ Normal(0, σ²τ²). Given λ = 1/τ², the posterior mean is ridge regression."""

import numpy as np
import pymc as pm

from models.response import global_scale, noise_scale, observe


def build(X: np.ndarray, y: np.ndarray, likelihood: str = "gaussian") -> pm.Model:
    """Return the model of `prior="ridge"`, for columns of mean 0 and variance 1."""
    p = X.shape[1]
    with pm.Model() as model:
        sigma = noise_scale(y, likelihood)
        tau = global_scale(1 / np.sqrt(p), likelihood)
        beta = pm.Normal("beta", 0.0, sigma * tau, shape=p)
        pm.Deterministic("lam", 1 / tau**2)
        observe(y, X @ beta, sigma, likelihood)
    return model

"""The Bayesian lasso: βⱼ ~ Laplace(0, στ). Given λ = 2σ/τ, the posterior mode is the lasso."""

import numpy as np
import pymc as pm

from models.response import global_scale, noise_scale, observe


def build(X: np.ndarray, y: np.ndarray, likelihood: str = "gaussian") -> pm.Model:
    """Return the model of `prior="lasso"`, for columns of mean 0 and variance 1."""
    p = X.shape[1]
    with pm.Model() as model:
        sigma = noise_scale(y, likelihood)
        # A Laplace variable of unit scale has variance 2.
        tau = global_scale(1 / np.sqrt(2 * p), likelihood)
        beta = pm.Laplace("beta", 0.0, sigma * tau, shape=p)
        pm.Deterministic("lam", 2 * sigma / tau)
        observe(y, X @ beta, sigma, likelihood)
    return model

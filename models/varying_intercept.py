"""A model of your own with one of our priors: an intercept for each group, and lasso slopes."""

import numpy as np
import pymc as pm

import bayesreg as br


def build(X: np.ndarray, y: np.ndarray, group: np.ndarray) -> pm.Model:
    """Return the model for standardised X, where `group` labels each row's group."""
    groups, member = np.unique(group, return_inverse=True)
    with pm.Model(coords={"group": groups, "feature": range(X.shape[1])}) as model:
        sigma = pm.HalfNormal("sigma", y.std())
        spread = pm.HalfNormal("spread", y.std())
        centre = pm.Normal("centre", y.mean(), 2 * y.std())
        intercept = pm.Normal("intercept", centre, spread, dims="group")

        beta = br.Laplace().to_pymc("beta", X, sigma, dims="feature")

        pm.Normal("y", intercept[member] + X @ beta, sigma, observed=y)
    return model

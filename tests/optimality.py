"""Small problems, and the optimality conditions of their modes written out from the definitions."""

import numpy as np
from scipy import special

import bayesreg as br


def problem(n, p, likelihood="gaussian", density=1.0, correlation=0.5, seed=0):
    rng = np.random.default_rng([seed, n, p])
    x = correlation**0.5 * rng.normal(size=(n, 1)) + (1 - correlation) ** 0.5 * rng.normal(
        size=(n, p)
    )
    x = (x + 0.5) * (rng.random((n, p)) < density)
    eta = x[:, :3] @ np.array([1.0, -1.0, 0.5])[:p]
    responses = {
        "gaussian": eta + rng.normal(size=n),
        "student_t": eta + rng.standard_t(3, n),
        "logistic": 1.0 * (eta > rng.logistic(size=n)),
        "poisson": 1.0 * rng.poisson(np.exp(eta / 2)),
        "negative_binomial": 1.0 * rng.poisson(np.exp(eta / 2) * rng.gamma(2, 1, n)),
    }
    return x, responses[likelihood]


def fit_map(prior, x, y, likelihood="gaussian", sample_weight=None, offset=None, **options):
    options = {"method": "map", "random_state": 0, **options}
    if likelihood == "logistic":
        model = br.BayesianClassifier(prior, **options)
    else:
        model = br.BayesianRegressor(prior, likelihood=likelihood, **options)
    return model.fit(x, y, sample_weight=sample_weight, offset=offset)


def score(likelihood, y, eta, sigma=1.0, shape=1.0):
    """The derivative in η of σ² times the log density."""
    if likelihood == "student_t":
        return (shape + 1) * (y - eta) / (shape + ((y - eta) / sigma) ** 2)
    if likelihood == "negative_binomial":
        return shape * (y - np.exp(eta)) / (shape + np.exp(eta))
    return y - {"gaussian": np.positive, "logistic": special.expit, "poisson": np.exp}[likelihood](
        eta
    )


def violation(x, scores, beta, l1, l2, intercept=True):
    """The largest miss of the subgradient conditions, over the column's and the scores' lengths."""
    slope = 2 * scores @ x - 2 * l2 * beta
    misses = np.where(beta == 0, np.abs(slope) - l1, np.abs(slope - l1 * np.sign(beta)))
    lengths = np.maximum(np.linalg.norm(x, axis=0), 1e-300)
    worst = max(np.max(misses / lengths), intercept * abs(scores.sum()) / len(x) ** 0.5)
    return worst / np.linalg.norm(scores)

"""Small seeded regressions of every likelihood, for the tests of what follows a fit."""

import numpy as np

import bayesreg as br
from bayesreg.likelihoods import as_likelihood

LIKELIHOODS = ["gaussian", "student_t", "logistic", "poisson", "negative_binomial"]


def simulate(likelihood="gaussian", n=60, beta=(1.0, -0.6, 0.0, 0.0), seed=0, offset=0.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, len(beta)))
    return X, as_likelihood(likelihood).draw(rng, 0.5 + X @ np.array(beta) + offset, 1.0, 4.0)


def estimator(likelihood="gaussian", prior="ridge", **options):
    options = {"draws": 250, "check_convergence": False, "random_state": 0, "n_jobs": 1} | options
    if likelihood == "logistic":
        return br.BayesianClassifier(prior, **options)
    return br.BayesianRegressor(prior, likelihood=likelihood, **options)

"""Small seeded regressions of every likelihood, for the tests of what follows a fit."""

import numpy as np

import bayesreg as br
from bayesreg.likelihoods import LIKELIHOODS as REGISTERED
from bayesreg.likelihoods import as_likelihood

LIKELIHOODS = sorted(REGISTERED)


def simulate(likelihood="gaussian", n=60, beta=(1.0, -0.6, 0.0, 0.0), seed=0, offset=0.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, len(beta)))
    return X, as_likelihood(likelihood).draw(rng, 0.5 + X @ np.array(beta) + offset, 1.0, 4.0)


def estimator(likelihood="gaussian", prior="ridge", **options):
    options = {"draws": 250, "check_convergence": False, "random_state": 0, "n_jobs": 1} | options
    if as_likelihood(likelihood).reads_labels:
        return br.BayesianClassifier(prior, likelihood=likelihood, **options)
    return br.BayesianRegressor(prior, likelihood=likelihood, **options)


def years(n=200, noise_columns=0):
    """A year, its square and z, with y = 0.3 (year − 2015)² + z + noise."""
    rng = np.random.default_rng(0)
    year, z = rng.integers(2010, 2021, n).astype(float), rng.normal(size=n)
    y = 0.3 * (year - 2015) ** 2 + z + rng.normal(size=n)
    return np.column_stack([year, year**2, z, rng.normal(size=(n, noise_columns))]), y


def mixed_units(spread):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 3))
    return z * [spread, 1, 1], z.sum(axis=1) + rng.normal(size=300)


def mistyped_heights(slope=0.9, mistyped=1):
    rng = np.random.default_rng(0)
    heights = rng.normal(170, 10, 100)
    y = slope * heights - 80 + 5 * rng.normal(size=100)
    heights[:mistyped] *= 10
    return heights[:, None], y

"""The tabulated mixture against SciPy's distributions, called for every draw."""

import numpy as np
import pytest
from scipy import optimize, stats

from bayesreg.likelihoods import as_likelihood
from bayesreg.results.prediction.quantiles import mixture_of
from bayesreg.results.record import Draws

COUNT = 400
LEVELS = np.array([0.0005, 0.05, 0.5, 0.95, 0.9995])


def solve(name, eta, sigma, shape):
    """Return the quantiles of one row."""
    draws = Draws(np.zeros((COUNT, 0)), eta, sigma, shape)
    mixture = mixture_of(as_likelihood(name), draws, LEVELS)
    return mixture.quantiles(mixture.draws.intercept[None])[0]


def spread_out(form, rng):
    noise = rng.standard_normal(COUNT)
    return {
        "none": 0 * noise,
        "narrow": 0.1 * noise,
        "wide": 3 * noise,
        "skewed": np.exp(noise),
        "two modes": noise + 30 * (rng.random(COUNT) < 0.3),
    }[form]


@pytest.mark.parametrize("form", ["none", "narrow", "wide", "skewed", "two modes"])
@pytest.mark.parametrize("nu", [None, 1.0, 4.0, "learned"])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_continuous_quantiles_invert_the_mixture(form, nu, unit):
    rng = np.random.default_rng(1)
    eta, sigma = spread_out(form, rng), np.exp(0.2 * rng.standard_normal(COUNT))
    shape = 2 + rng.gamma(4, 1.5, COUNT) if nu == "learned" else np.full(COUNT, nu or 1.0)
    parts = stats.t(shape, eta, sigma) if nu else stats.norm(eta, sigma)
    found = solve("student_t" if nu else "gaussian", eta * unit, sigma * unit, shape) / unit
    for level, value in zip(LEVELS, found, strict=True):
        exact = optimize.brentq(lambda y, p=level: parts.cdf(y).mean() - p, -1e4, 1e4)
        # The Monte Carlo error that 4,000 independent draws would leave in this quantile.
        error = parts.cdf(exact).std() / np.sqrt(4000) / parts.pdf(exact).mean()
        tolerance = max(0.1 * error, 1e-5) if nu != "learned" or level in LEVELS[1:4] else error
        assert value == pytest.approx(exact, abs=tolerance)


@pytest.mark.parametrize("centre", [-40.0, -2.0, 0.5, 3.0, 6.0, 14.0, 27.0])
@pytest.mark.parametrize("spread", [1e-7, 0.05, 1.0])
@pytest.mark.parametrize("phi", [None, 0.3, "learned"])
def test_count_quantiles_are_the_least_whole_numbers(centre, spread, phi):
    rng = np.random.default_rng(2)
    eta = centre + spread * rng.standard_normal(COUNT)
    shape = rng.gamma(30, 0.2, COUNT) if phi == "learned" else np.full(COUNT, phi or 1.0)
    mean = np.exp(eta)
    parts = stats.nbinom(shape, shape / (shape + mean)) if phi else stats.poisson(mean)
    found = solve("negative_binomial" if phi else "poisson", eta, np.ones(COUNT), shape)
    assert (found == np.round(found)).all()
    slack = 0.02 * np.minimum(LEVELS, 1 - LEVELS) ** 1.4 + 2e-5
    assert (parts.cdf(found[:, None]).mean(axis=1) >= LEVELS - slack).all()
    assert (parts.cdf(found[:, None] - 1).mean(axis=1) < LEVELS + slack).all()


def test_astronomical_counts_follow_the_mean():
    eta = 600 + 0.1 * np.random.default_rng(3).standard_normal(COUNT)
    found = solve("poisson", eta, np.ones(COUNT), np.ones(COUNT))
    ranked = np.sort(eta)
    assert (np.log(found) >= ranked[np.ceil(LEVELS * COUNT).astype(int) - 1] - 1e-5).all()
    assert (np.log(found) <= ranked[(LEVELS * COUNT).astype(int)] + 1e-5).all()

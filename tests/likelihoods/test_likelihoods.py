import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bayesreg.likelihoods import LIKELIHOODS

REFERENCE = {
    "gaussian": lambda eta, sigma, shape: stats.norm(eta, sigma),
    "student_t": lambda eta, sigma, shape: stats.t(shape, eta, sigma),
    "logistic": lambda eta, sigma, shape: stats.bernoulli(special.expit(eta)),
    "poisson": lambda eta, sigma, shape: stats.poisson(np.exp(eta)),
    "negative_binomial": lambda eta, sigma, shape: stats.nbinom(
        shape, 1 / (1 + np.exp(eta) / shape)
    ),
}
ETA = np.linspace(-3, 4, 41)
WEIGHTS = np.linspace(0.5, 3, 41)


def log_density(distribution, y):
    return distribution.logpdf(y) if hasattr(distribution, "logpdf") else distribution.logpmf(y)


def compiled(likelihood, y, eta, sigma, shape):
    score, curvature = np.empty((2, len(y)))
    weights = WEIGHTS[: len(y)]
    value = likelihood.kernels.evaluate(y, weights, eta, sigma, shape, score, curvature)
    return value + likelihood.kernels.normaliser(y, weights, sigma, shape), score, curvature


@pytest.fixture(params=sorted(REFERENCE))
def case(request):
    reference = REFERENCE[request.param]
    y = reference(ETA, 1.3, 3.5).rvs(random_state=0).astype(float)
    return LIKELIHOODS[request.param](), reference, y


def test_density_distribution_and_mean_match_scipy(case):
    likelihood, reference, y = case
    expected = reference(ETA, 1.3, 3.5)
    assert_allclose(likelihood.log_density(y, ETA, 1.3, 3.5), log_density(expected, y))
    for point in (y, y - 1):
        assert_allclose(likelihood.cdf(point, ETA, 1.3, 3.5), expected.cdf(point))
    assert_allclose(likelihood.mean(ETA), expected.mean())
    assert_allclose(likelihood.link(expected.mean()), ETA, atol=1e-12)


def test_draws_follow_the_distribution(case):
    likelihood, reference, _ = case
    draws = likelihood.draw(np.random.default_rng(0), np.full(20_000, 0.7), 1.3, 3.5)
    for point in (0, 1, 3):
        chance = reference(0.7, 1.3, 3.5).cdf(point)
        assert abs(np.mean(draws <= point) - chance) <= 4.5 * np.sqrt(
            chance * (1 - chance) / 20_000
        )


@pytest.mark.parametrize("shape", [0.2, 9.0, 3e5])
def test_kernels_match_scipy_up_to_a_constant(case, shape):
    likelihood, reference, y = case
    here, there = (ETA, 1.3, 3.5), (ETA[::-1].copy(), 0.6, shape)
    change = compiled(likelihood, y, *there)[0] - compiled(likelihood, y, *here)[0]
    expected = log_density(reference(*there), y) - log_density(reference(*here), y)
    assert_allclose(change, WEIGHTS @ expected, rtol=1e-8)


def test_score_is_the_derivative(case):
    likelihood, reference, y = case
    up, down = (log_density(reference(ETA + h, 1.3, 3.5), y) for h in (1e-5, -1e-5))
    _, score, curvature = compiled(likelihood, y, ETA, 1.3, 3.5)
    assert_allclose(score, WEIGHTS * (up - down) / 2e-5, rtol=1e-5, atol=1e-7)
    assert (curvature > 0).all()


def test_huge_poisson_counts_keep_small_changes():
    # One standard deviation away from the mode costs a half, however large the count.
    y = np.array([1e15])
    at = [compiled(LIKELIHOODS["poisson"](), y, np.log(y) + d, 1, 1)[0] for d in (0, 1e15**-0.5)]
    assert at[0] - at[1] == pytest.approx(0.5 * WEIGHTS[0], rel=0.3)

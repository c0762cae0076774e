"""Exact ridge and flat draws, against dense linear algebra and quadrature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.linear_model import Ridge

import bayesreg as br


def data(n, p):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return x, 3 + x[:, 0] - x[:, 1] + rng.normal(size=n)


@pytest.mark.parametrize("shape", [(30, 4), (8, 20)])
def test_fixed_penalty_gives_the_normal_posterior(shape):
    x, y = data(*shape)
    rng = np.random.default_rng(0)
    weights, factor = rng.uniform(0.5, 2, len(y)), np.append(0, rng.uniform(0.5, 2, shape[1] - 1))
    options = {"sigma": 1.5, "standardize": False, "penalty_factor": factor, "draws": 5000}
    options["weight_kind"] = "frequency"
    fit = br.BayesianRegressor(br.Normal(lam=3.0), random_state=0, **options).fit(x, y, weights)

    design = np.column_stack([np.ones(len(y)), x])
    precision = design.T * weights @ design + np.diag(np.append(0, 3 * factor))
    mean = np.linalg.solve(precision, design.T @ (weights * y))
    assert_allclose(np.append(fit.intercept_, fit.coef_), mean, rtol=1e-9)

    draws = fit.result_.draws("")
    white = (
        (np.column_stack([draws.intercept, draws.beta]) - mean)
        @ np.linalg.cholesky(precision)
        / 1.5
    )
    error = 1 / np.sqrt(len(white))
    assert np.abs(white.mean(axis=0)).max() < 4.5 * error
    assert np.abs(np.cov(white.T) - np.eye(len(mean))).max() < 4.5 * np.sqrt(2) * error


@pytest.mark.parametrize("shape", [(30, 4), (8, 20)])
def test_learned_penalty_matches_quadrature(shape):
    x, y = data(*shape)
    fit = br.BayesianRegressor("ridge", draws=5000, random_state=0).fit(x, y)
    (n, p), z, centred = shape, stats.zscore(x), y - y.mean()

    t = np.linspace(-25, 8, 3301)
    covariances = np.eye(n) + np.exp(2 * t)[:, None, None] * (z @ z.T)
    duals = np.linalg.solve(covariances, centred)
    log_density = -0.5 * (np.linalg.slogdet(covariances)[1] + (n - 1) * np.log(duals @ centred))
    density = np.exp(log_density + stats.halfcauchy.logpdf(np.exp(t), scale=p**-0.5) + t)
    mean = (density * np.exp(2 * t)) @ duals @ z / density.sum() / x.std(axis=0)
    # The grid leaves out a tail of τ that holds about 1e-4 of a wide design's mass.
    assert_allclose(fit.coef_, mean, atol=1e-9 if n > p else 1e-4)

    cdf = integrate.cumulative_trapezoid(density, initial=0) / integrate.trapezoid(density)
    drawn = np.log(fit.result_.estimate.scalars["tau"].ravel())
    assert stats.kstest(drawn, lambda s: np.interp(s, t, cdf)).pvalue > 1e-4


def test_flat_prior_gives_t_distributions():
    x, y = data(9, 2)
    draws = br.BayesianRegressor("flat", draws=5000, random_state=0).fit(x, y).result_.draws("")
    design = np.column_stack([np.ones(9), x])
    estimate, (rss,), *_ = np.linalg.lstsq(design, y)
    errors = np.sqrt(rss / 6 * np.diag(np.linalg.inv(design.T @ design)))
    for t in ((np.column_stack([draws.intercept, draws.beta]) - estimate) / errors).T:
        assert stats.kstest(t, stats.t(6).cdf).pvalue > 1e-4
    assert stats.kstest(rss / draws.sigma**2, stats.chi2(6).cdf).pvalue > 1e-4


def test_columns_of_very_different_units_are_solved_accurately():
    x, y = data(40, 4)
    units = np.array([1e-9, 1, 1e9, 1e-3])
    fit = br.BayesianRegressor(br.Normal(lam=2e-18), standardize=False).fit(x * units, y)
    # Only the smallest column feels this penalty.
    expected = Ridge(2.0, solver="svd").fit(x * [1, 1e5, 1e5, 1e5], y).coef_ * [1, 1e5, 1e5, 1e5]
    assert_allclose(fit.coef_ * units, expected, rtol=1e-8)

"""The mode of the PyMC model's density, against hand results and other libraries."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LassoLars

import bayesreg as br
from bayesreg.engines.pymc import newton

T = np.array([[-1.0], [0.0], [1.0]]), np.array([0.0, 1.0, 5.0])


def mode(prior, x, y, **options):
    options = {"standardize": False, "method": "map", "engine": "pymc"} | options
    return br.BayesianRegressor(prior, **options).fit(x, y)


def correlated(n, p):
    rng = np.random.default_rng(3)
    x = rng.standard_normal((n, p)) + 2 * rng.standard_normal((n, 1))
    return x, x[:, :3] @ [2.0, -1.0, 0.5] + rng.standard_normal(n)


@pytest.mark.parametrize(("lam", "slope"), [(2, 2.0), (8, 0.5), (10, 0.0), (12, 0.0)])
def test_three_points_give_the_lasso(lam, slope):
    assert mode(br.Laplace(lam), *T).coef_[0] == pytest.approx(slope, rel=1e-12, abs=0)


def test_three_points_give_ridge():
    fit = mode(br.Normal(2), *T)
    assert (fit.coef_[0], fit.intercept_) == pytest.approx((1.25, 2.0), rel=1e-12)


@pytest.mark.parametrize(("n", "p", "unit"), [(60, 12, 1.0), (20, 80, 1e-9), (60, 12, 1e9)])
def test_the_lasso_and_its_zeros_match_least_angle_regression(n, p, unit):
    x, y = correlated(n, p)
    expected = LassoLars(alpha=8 / (2 * n)).fit(x, y).coef_
    expected[np.abs(expected) < 1e-14] = 0
    found = mode(br.Laplace(8 * unit), x, (y + 100) * unit).coef_
    np.testing.assert_allclose(found / unit, expected, rtol=1e-8, atol=0)
    assert 0 < np.count_nonzero(found) < p


def test_the_weight_comes_from_the_density_alone(monkeypatch):
    def forbidden(*arguments):
        raise AssertionError("the PyMC mode used the native engine's account of the prior")

    for name in ("unit_penalty", "penalty_weights", "kernels"):
        monkeypatch.setattr(br.Laplace, name, forbidden)
    assert mode(br.Laplace(2), *T, sigma=3.0).coef_[0] == pytest.approx(2.0, rel=1e-12)


def test_the_joint_mode_has_no_jacobian():
    x, y = T

    def minus_log_density(point):
        slope, intercept, sigma = point
        prior = stats.laplace.logpdf(slope, scale=2 * sigma) - np.log(sigma)
        return -prior - stats.norm.logpdf(y, intercept + slope * x[:, 0], sigma).sum()

    options = {"xatol": 1e-9, "fatol": 1e-14}
    best = optimize.minimize(minus_log_density, [1, 1, 1], method="Nelder-Mead", options=options)
    found = mode(br.Laplace(tau=2.0), x, y).result_.estimate
    np.testing.assert_allclose([found.beta[0], found.intercept, found.sigma], best.x, rtol=1e-6)


def test_conjugate_gradients_give_wide_ridge(monkeypatch):
    monkeypatch.setattr(newton, "DENSE_LIMIT", 10)
    x, y = correlated(15, 60)
    z = x - x.mean(axis=0)
    expected = z.T @ np.linalg.solve(z @ z.T + 3 * np.eye(15), y - y.mean())
    np.testing.assert_allclose(mode(br.Normal(3), x, y).coef_, expected, rtol=1e-8)


def test_an_exact_ill_conditioned_fit():
    x = np.arange(21.0)[:, None] ** np.arange(1, 6)
    np.testing.assert_allclose(mode("flat", x, 1 + x.sum(axis=1)).coef_, 1, rtol=1e-7)


def test_the_lasso_follows_a_direction_whose_gradient_is_tiny():
    rng = np.random.default_rng(0)
    t = rng.integers(-5, 6, 120)
    y = 0.3 * t**2 + 0.05 * t**3 + rng.standard_normal(120)
    x = (t[:, None] + 2015.0) ** [1, 2, 3]
    expected = np.polyval(np.polyfit(t, y, 3), t)
    found = mode(br.Laplace(1e-9), x, y, standardize=True).predict(x)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_too_few_iterations_warn():
    with pytest.warns(br.ConvergenceWarning, match="max_iter"):
        mode(br.Laplace(8), *correlated(60, 12), max_iter=1)


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_constant_columns_alone_give_the_mean_quietly(likelihood, caplog):
    y = np.arange(12.0)
    fit = br.BayesianRegressor(likelihood=likelihood, method="map", engine="pymc")
    assert fit.fit(np.ones((12, 2)), y).predict(np.ones((1, 2))) == pytest.approx(y.mean())
    assert not caplog.records

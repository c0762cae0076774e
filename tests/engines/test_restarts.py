"""Both optimisers find the higher mode, where the ascent from the convex solution does not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats

import bayesreg as br
from bayesreg.classical.paths import penalised_model
from bayesreg.engines.restarts import restarts
from tests.optimality import fit_map, problem

PRIORS = [br.Laplace, br.Normal, br.ElasticNet, br.AdaptiveLaplace]


def heights(columns=1, mistyped=1):
    """Return the predictors with some of them mistyped, y, and the true predictors."""
    rng = np.random.default_rng(0)
    x = rng.normal(170, 10, (100, columns))
    y, typed = 0.9 * x.sum(axis=1) - 80 + 5 * rng.normal(size=100), x.copy()
    typed[np.arange(mistyped), np.arange(mistyped) % columns] *= 10
    return typed, y, x


@pytest.mark.parametrize("prior", ["flat", "lasso", "ridge", "elastic_net", "adaptive_lasso"])
@pytest.mark.parametrize(("columns", "mistyped"), [(1, 1), (4, 5)])
def test_bad_leverage_points_do_not_decide_the_penalty_or_the_mode(prior, columns, mistyped):
    x, y, _ = heights(columns, mistyped)
    assert_allclose(fit_map(prior, x, y, "student_t").coef_, 0.9, atol=0.17)


@pytest.mark.parametrize("prior", [br.Flat(), *(make(1e-3) for make in PRIORS)])
def test_both_engines_and_the_path_resist_leverage_points(prior):
    x, y, _ = heights(3, 4)
    native, pymc = (fit_map(prior, x, y, "student_t", engine=e).coef_ for e in ("native", "pymc"))
    assert_allclose(native, 0.9, atol=0.17)
    assert_allclose(pymc, native, rtol=1e-6)
    if prior.penalises:
        found = br.path(sparse.csc_array(x), y, prior, [1.0, 1e-3], likelihood="student_t")
        assert_allclose(found.coef[1], native, rtol=1e-3)


@pytest.mark.parametrize("mistyped", [4, 8, 14])
def test_the_higher_mode_is_kept_even_if_it_follows_the_leverage_points(mistyped):
    x, y, true = heights(4, mistyped)
    x -= true.mean(axis=0)

    def cost(v):
        rows = stats.t.logpdf(y, 2.0, x @ v[:4] + v[4], np.exp(v[5]))
        return v[5] - rows.sum()

    peaks = [optimize.minimize(cost, [*[slope] * 4, y.mean(), 2]) for slope in (0, 0.9)]
    assert abs(peaks[0].x[0] - peaks[1].x[0]) > 0.5
    best = min(peaks, key=lambda peak: peak.fun).x
    assert_allclose(fit_map("flat", x, y, br.StudentT(2.0)).coef_, best[:4], atol=1e-3)


def test_rows_that_are_remote_only_in_a_combination_of_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 1)) + 0.05 * rng.normal(size=(200, 8))
    y = 30 * (x[:, 0] - x[:, 1]) + 0.3 * rng.normal(size=200)
    x[:15, 0] += 1.5
    assert_allclose(fit_map("flat", x, y, "student_t").coef_[:2], [30, -30], rtol=0.1)


def test_a_good_leverage_point_is_kept():
    _, y, x = heights()
    x[0], y[0] = 1700.0, 0.9 * 1700 - 80
    assert_allclose(fit_map("flat", x, y, "student_t").coef_, 0.9, atol=0.01)


@pytest.mark.parametrize("engine", ["native", "pymc"])
@pytest.mark.parametrize("lam", [200.0, 2000.0, 1e8])
def test_the_adaptive_mode_is_the_highest_on_a_grid(engine, lam):
    rng = np.random.default_rng(0)
    x = rng.normal(size=100)
    y = 1.5 * x + rng.normal(size=100)
    beta, sigma = np.linspace(0, 2, 1001)[:, None], np.linspace(0.7, 2.2, 301)
    squares = np.sum((y - beta * x) ** 2, axis=1, keepdims=True)
    density = stats.lomax.logpdf(beta, 3, scale=6 * sigma**2 / lam)
    density += -101 * np.log(sigma) - squares / (2 * sigma**2)
    options = {"standardize": False, "fit_intercept": False, "engine": engine}
    fit = fit_map(br.AdaptiveLaplace(lam), x[:, None], y, **options)
    assert_allclose(fit.coef_, beta[density.max(axis=1).argmax()], atol=0.003)


@pytest.mark.parametrize("engine", ["native", "pymc"])
def test_small_effects_are_kept_beside_a_huge_one(engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 20))
    y = 1000 * x[:, 0] + 0.5 * x[:, 1:6].sum(axis=1) + rng.normal(size=200)
    assert_allclose(fit_map("adaptive_lasso", x, y, engine=engine).coef_[1:6], 0.5, atol=0.25)


def test_harmless_outliers_cost_no_second_ascent():
    model = penalised_model(*problem(300, 10, "student_t"), "lasso", likelihood="student_t")[0]
    assert not restarts(model)

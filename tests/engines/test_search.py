"""The search for λ, on data whose cross-validated error has plateaus and local minima."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import bayesreg as br
from bayesreg.engines.tuning.curve import Validator
from tests.optimality import fit_map, problem

PRIORS = ["lasso", "ridge", "elastic_net", "adaptive_lasso"]


def years(n, likelihood="gaussian"):
    rng = np.random.default_rng(0)
    year, z = rng.integers(2010, 2021, n).astype(float), rng.normal(size=n)
    eta = 0.3 * (year - 2015) ** 2 + z
    responses = {
        "gaussian": eta + rng.normal(size=n),
        "student_t": eta + rng.standard_t(4, n),
        "logistic": 1.0 * (eta - 3 > rng.logistic(size=n)),
        "poisson": rng.poisson(np.exp(eta / 3)),
        "negative_binomial": rng.poisson(np.exp(eta / 3) * rng.gamma(5, 0.2, n)),
    }
    return np.column_stack([year, year**2, z]), responses[likelihood]


def spreads():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 3)) * [1e5, 1, 1]
    return x, x @ [1e-5, 1, 1] + rng.normal(size=300)


def least_squares(x, y):
    return np.linalg.lstsq(x - x.mean(axis=0), y)[0]


def plateaus():
    x, y = years(500)
    yield pytest.param(x, y, {}, id="years")
    yield pytest.param(*spreads(), {"standardize": False}, id="spreads")
    for name, (x, y) in {"years": years(500), "spreads": spreads()}.items():
        factors = {"penalty_factor": least_squares(x, y) ** -2.0}
        yield pytest.param(x, y, factors, id=f"{name} with factors")


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(("x", "y", "options"), list(plateaus()))
def test_the_search_crosses_a_plateau(prior, x, y, options):
    fit, found = fit_map(prior, x, y, **options), br.path(x, y, prior, **options)
    assert_allclose(fit.coef_, least_squares(x, y), rtol=0.1)
    assert found.cv.lam_min == fit.lam_
    assert found.cv.error.min() < 1.15
    assert_array_equal(found.cv.lams[:100], found.lams)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("likelihood", ["student_t", "logistic", "poisson", "negative_binomial"])
def test_the_choice_is_within_a_percent_of_the_best_on_a_wide_grid(prior, likelihood):
    x, y = years(150, likelihood)
    found = br.path(x, y, prior, likelihood=likelihood, folds=3)
    lams = found.lams[0] * np.logspace(2, -14, 33)
    wide = br.path(x, y, prior, lams, likelihood=likelihood, folds=3).cv
    null = wide.error[0] if prior != "adaptive_lasso" else wide.error.max()
    assert found.cv.error.min() < wide.error.min() + 0.01 * null


@pytest.mark.parametrize("likelihood", ["student_t", "logistic", "poisson", "negative_binomial"])
def test_the_estimator_agrees_with_the_path(likelihood):
    x, y = years(150, likelihood)
    fit = fit_map("lasso", x, y, likelihood)
    assert fit.lam_ == br.path(x, y, likelihood=likelihood).cv.lam_min
    assert_allclose(fit.coef_[1], fit_map("flat", x, y, likelihood).coef_[1], rtol=0.2)


def test_a_sparse_design_without_a_gram_matrix_is_searched_too(monkeypatch):
    monkeypatch.setattr("bayesreg.data.problem.SMALL_GRAM", 0)
    x, y = years(200)
    rare = sparse.random_array((200, 60), density=0.01, rng=0) > 0
    fit = fit_map("lasso", sparse.hstack([x, rare], "csc"), y)
    assert not fit.result_.model.problem.is_tall
    assert_allclose(fit.coef_[1], 0.3, atol=0.04)


@pytest.mark.parametrize("prior", ["lasso", "ridge"])
def test_the_search_crosses_a_rise_from_overfitting(prior):
    x, y = years(100)
    x = np.hstack([x, np.random.default_rng(1).normal(size=(100, 60))])
    curve = br.path(x, y, prior).cv
    assert curve.error.min() < 0.6 * curve.error[0] < 0.4 * curve.error.max()


@pytest.mark.parametrize(("n", "p", "effect"), [(200, 20, 0.5), (60, 100, 3.0)])
@pytest.mark.parametrize("prior", ["lasso", "adaptive_lasso"])
def test_one_huge_effect_does_not_hide_the_others(prior, n, p, effect):
    rng = np.random.default_rng(0)
    x, beta = rng.normal(size=(n, p)), np.r_[1000.0, np.full(5, effect), np.zeros(p - 6)]
    fit = fit_map(prior, x, x @ beta + rng.normal(size=n))
    assert_allclose(fit.coef_[1:6], effect, rtol=0.5)


def test_noise_can_get_a_penalty_above_the_path():
    gains = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(25, 60)), rng.normal(size=25)
        found = br.path(x, y)
        empty = br.path(x, y, lams=[1e3 * found.lams[0]]).cv.error[0]
        assert found.cv.error.min() < 1.01 * empty
        gains.append(found.cv.error[:100].min() / empty)
    assert max(gains) > 1.01


@pytest.mark.parametrize("prior", ["lasso", "ridge"])
def test_separable_classes_end_at_a_floor(prior):
    x = problem(80, 2)[0]
    y = x[:, 0] > 0.5
    x[:, 0] += 3 * y
    curve = br.path(x, y, prior, likelihood="logistic").cv
    assert curve.error.min() < 0.01 * curve.error[0]
    assert curve.lams.min() > 1e-12 * curve.lams[0]


@pytest.mark.parametrize("prior", ["lasso", "ridge"])
@pytest.mark.parametrize("likelihood", ["gaussian", "logistic", "poisson"])
@pytest.mark.parametrize("shape", [(300, 20), (60, 150)])
def test_ordinary_data_take_one_pass(prior, likelihood, shape, monkeypatch):
    passes, curve = [], Validator.curve
    monkeypatch.setattr(Validator, "curve", lambda *args: passes.append(1) or curve(*args))
    fit_map(prior, *problem(*shape, likelihood), likelihood)
    assert len(passes) == 1

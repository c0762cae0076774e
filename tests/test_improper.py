"""Improper posteriors are refused by name, and awkward but proper ones are fitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import bayesreg as br

N = 40
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(N, 3)), columns=["a", "b", "c"])
Y = X.a + rng.normal(size=N)
WIDE = rng.normal(size=(12, 40))
WIDE_Y = WIDE[:, 0] + rng.normal(size=12)
TWICE = [*range(12), *range(6)]
QUICK = {"draws": 200, "check_convergence": False, "random_state": 0}


@pytest.mark.parametrize("method", ["sample", "map"])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X.assign(d=X.a - 2 * X.c), "rank-deficient.*'a', 'c', 'd' are linearly dependent"),
        (X.assign(d=1e9 * X.b), "rank-deficient.*'b', 'd'"),
        (X.assign(d=X.b + 1e6), "rank-deficient.*'b', 'd'"),
        (X.assign(d=7.0), "full rank.*'d' is constant"),
        (X.assign(d=X.a > 0, e=X.a <= 0), "rank-deficient.*'d', 'e'"),
        (X[:3], "3 unpenalised columns cannot be estimated from 3"),
        (sparse.csr_array(X.assign(d=X.a)), "rank-deficient.*'x0', 'x3'"),
    ],
)
def test_a_flat_prior_needs_full_rank(method, table, message):
    with pytest.raises(ValueError, match=message):
        br.BayesianRegressor("flat", method=method).fit(table, Y[: table.shape[0]])


def test_unpenalised_columns_need_full_rank_under_any_prior():
    model = br.BayesianRegressor(penalty_factor={"a": 0, "d": 0})
    with pytest.raises(ValueError, match="'a', 'd' are linearly dependent"):
        model.fit(X.assign(d=X.a), Y)


@pytest.mark.parametrize("value", [0.0, 0.1, 1e12])
def test_a_constant_response_is_refused(value):
    with pytest.raises(ValueError, match="y is constant"):
        br.BayesianRegressor().fit(X, np.full(N, value), rng.random(N))


def test_a_perfect_flat_fit_has_a_mode_but_no_posterior():
    with pytest.raises(ValueError, match="fit y exactly"):
        br.BayesianRegressor("flat").fit(X, 1 + 2 * X.a)
    mode = br.BayesianRegressor("flat", method="map").fit(X, 1 + 2 * X.a)
    assert_allclose(mode.coef_, [2, 0, 0], atol=1e-12)


@pytest.mark.parametrize("prior", ["ridge", "lasso", "horseshoe"])
def test_a_perfect_fit_is_sampled_when_the_penalty_is_learned(prior):
    fit = br.BayesianRegressor(prior, **QUICK).fit(X, 1 + 2 * X.a)
    assert_allclose(fit.coef_, [2, 0, 0], atol=1e-5)


@pytest.mark.parametrize("method", ["sample", "map"])
@pytest.mark.parametrize("column", [X.a, X.a > 1], ids=["complete", "quasi-complete"])
def test_separation_on_an_unpenalised_column_is_refused(method, column):
    model = br.BayesianClassifier(method=method, penalty_factor={"d": 0, "b": 0})
    with pytest.raises(ValueError, match=r"\(s\) .*'d' separate"):
        model.fit(X.assign(d=column), X.a > 0)


def test_an_unpenalised_level_with_only_zero_counts_is_refused():
    counts = np.where(X.a > 1, 0, rng.poisson(3, N))
    with pytest.raises(ValueError, match="'high' separate"):
        br.BayesianRegressor("flat", likelihood="poisson").fit(X.assign(high=X.a > 1), counts)


@pytest.mark.parametrize("prior", ["ridge", "lasso", "horseshoe"])
def test_separation_on_a_penalised_column_converges(prior):
    fit = br.BayesianClassifier(prior, random_state=0).fit(X, X.a > 0)
    assert 1 < fit.coef_[0] < 50


@pytest.mark.parametrize("prior", ["ridge", "lasso"])
@pytest.mark.parametrize(
    "data",
    [(WIDE[TWICE], WIDE_Y[TWICE]), (WIDE, WIDE_Y, np.bincount(TWICE))],
    ids=["rows", "weights"],
)
def test_repeats_in_wide_data_need_a_fixed_penalty_or_sigma(prior, data):
    model = br.BayesianRegressor(prior, **QUICK)
    with pytest.raises(ValueError, match=r"6 of them are repeated.*lam= or sigma="):
        model.fit(*data)
    assert np.isfinite(model.set_params(sigma=1.0).fit(*data).coef_).all()
    assert model.set_params(sigma=None, prior__lam=20.0).fit(*data).sigma_ > 0.1


@pytest.mark.parametrize("prior", ["ridge", "lasso", "elastic_net", "horseshoe"])
def test_constant_and_duplicated_columns_are_ordinary_data(prior):
    fit = br.BayesianRegressor(prior, random_state=0).fit(X.assign(same=X.a, flat=0.1), Y)
    table = fit.summary()
    assert fit.coef_[-1] == 0
    assert abs(fit.coef_[0] - fit.coef_[3]) < 4 * (table.mcse_mean.a + table.mcse_mean.same) + 1e-12
    assert_allclose(fit.coef_[0] + fit.coef_[3], np.polyfit(X.a, Y, 1)[0], rtol=0.3)

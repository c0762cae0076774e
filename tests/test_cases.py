"""Faults that users of similar tools have reported, each tried through the public names.

Three more are with their subjects: loading in a new process in `storage`, selection among
overlapping predictors in `selection`, and divergences in `engines/pymc`.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from reports.datasets import ames, diabetes

THREE_POINTS = np.array([[-1.0], [0.0], [1.0]]), np.array([0.0, 1.0, 5.0])
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
Y = 100 + X.a - 2 * X.b + rng.normal(size=40)
both_engines = pytest.mark.parametrize("engine", ["native", "pymc"])


def mode(prior, **options):
    return br.BayesianRegressor(prior, method="map", standardize=False, **options)


def sampled(prior="lasso", **options):
    return br.BayesianRegressor(prior, random_state=0, **options)


@both_engines
@pytest.mark.parametrize(("lam", "slope"), [(2.0, 2.0), (8.0, 0.5), (10.0, 0.0)])
def test_the_laplace_mode_is_the_lasso(engine, lam, slope):
    assert_allclose(mode(br.Laplace(lam), engine=engine).fit(*THREE_POINTS).coef_, slope, rtol=1e-8)


def test_the_mode_is_zero_where_the_mean_is_not_and_the_summary_says_which():
    at_mode = mode(br.Laplace(12.0)).fit(*THREE_POINTS).summary()
    at_mean = sampled(br.Laplace(12.0), standardize=False).fit(*THREE_POINTS).summary()
    assert at_mode["mode"].item() == 0
    assert at_mean["mean"].item() > 4 * at_mean["mcse_mean"].item()
    assert "mean" not in at_mode
    assert "mode" not in at_mean


def test_ridge_has_one_convention_that_converts_to_glmnets():
    for model in (mode(br.Normal(2.0)), sampled(br.Normal(2.0), standardize=False)):
        assert_allclose(model.fit(*THREE_POINTS).coef_, 1.25)
    spread = THREE_POINTS[1].std()
    for prior, expected in (("ridge", 2 * spread / 3), ("lasso", 2 / (2 * 3))):
        converted = br.convert_penalty(2.0, n=3, target="glmnet", prior=prior, y_scale=spread)
        assert_allclose(converted["lambda"], expected)


@pytest.mark.parametrize("method", ["sample", "map"])
def test_the_units_of_a_column_do_not_change_default_predictions(method):
    model, stretched = sampled(method=method), X * [1000, 1]
    expected = model.fit(X, Y).predict(X)
    # A sampled prediction has a posterior sd of 0.3 at most, and a Monte Carlo error below 0.01.
    tolerance = 0.04 if method == "sample" else 1e-8
    assert_allclose(model.fit(stretched, Y).predict(stretched), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "model",
    [
        br.BayesianClassifier(br.Laplace(0.1), method="map"),
        br.BayesianClassifier(br.Laplace(0.1), method="map", engine="pymc"),
        br.BayesianRegressor(br.Laplace(0.1), method="map"),
        br.BayesianRegressor(random_state=0),
    ],
)
def test_too_few_iterations_give_a_warning(model):
    x, y = diabetes()
    with pytest.warns(br.ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=1).fit(x, y > 140)


@both_engines
def test_the_joint_mode_matches_a_grid_search_with_no_jacobian(engine):
    (x, y), lam = THREE_POINTS, 1.0
    slope, sigma = np.meshgrid(np.linspace(0, 3, 601), np.linspace(0.2, 3, 2801))
    rss = sum((y[i] - y.mean() - slope * x[i]) ** 2 for i in range(3))
    likelihood = -3 * np.log(sigma) - rss / (2 * sigma**2)
    laplace = -np.log(4 * sigma**2 / lam) - lam * slope / (2 * sigma**2)
    best = np.argmax(likelihood + laplace - np.log(sigma))
    fit = mode(br.Laplace(lam), engine=engine).fit(x, y)
    assert_allclose([*fit.coef_, fit.sigma_mode_], [slope.flat[best], sigma.flat[best]], atol=1e-3)


@pytest.mark.parametrize("model", [sampled("ridge"), mode(br.Laplace(0.5))])
def test_weights_are_dropped_and_repeated_rows(model):
    x, y, rows = X[["a"]].to_numpy()[:4], Y.to_numpy()[:4], [1, 2, 2, 3]
    weighted = model.fit(x, y, sample_weight=[0, 1, 2, 1])
    expected = [*weighted.coef_, weighted.intercept_, weighted.sigma_]
    repeated = model.fit(x[rows], y[rows])
    assert_allclose([*repeated.coef_, repeated.intercept_, repeated.sigma_], expected)


def test_reordered_columns_predict_the_same():
    fit = sampled().fit(X, Y)
    assert_array_equal(fit.predict(X[["b", "a"]]), fit.predict(X))


def test_one_row_predicts_as_in_a_batch_and_a_new_level_is_named():
    table = X.assign(site=list("pqrs") * 10)
    fit = sampled().fit(table, Y)
    assert_allclose(fit.predict(table[2:3]), fit.predict(table)[2:3], rtol=1e-13)
    assert_allclose(fit.predict_interval(table[2:3]), fit.predict_interval(table)[2:3], rtol=1e-13)
    with pytest.warns(br.ModelWarning, match="Column 'site' has the level 'z'"):
        fit.predict(table[:1].assign(site="z"))


def test_a_missing_value_is_an_error_at_fit_and_at_prediction():
    fit, gappy = sampled("ridge").fit(X, Y), X.assign(b=X.b.mask(X.index < 3))
    for call in (lambda x: fit.fit(x, Y), fit.predict, fit.predict_interval, fit.predict_draws):
        with pytest.raises(ValueError, match="in 3 rows, in column 'b'"):
            call(gappy)


@pytest.mark.parametrize("model", [mode(br.Laplace(1e9)), sampled(br.Normal(1e14))])
def test_a_column_can_be_spared_from_shrinkage(model):
    fit = model.set_params(penalty_factor=[0, 1]).fit(X, Y)
    assert_allclose(fit.coef_, [np.polyfit(X.a, Y, 1)[0], 0], atol=1e-9)


@pytest.mark.parametrize("prior", ["ridge", "lasso", "elastic_net", "adaptive_lasso", "horseshoe"])
def test_the_intercept_is_never_shrunk(prior):
    assert_allclose(sampled(prior).fit(X + 5, Y).predict(X + 5).mean(), Y.mean(), rtol=1e-12)


def test_a_level_called_none_is_not_missing():
    fit = sampled("ridge", draws=10, check_convergence=False).fit(*ames())
    assert fit.result_.model.problem.n == 2930
    assert "Mas_Vnr_Type[None]" in fit.coef_names_

import doctest
import pickle
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayesreg as br
from bayesreg import fitting
from bayesreg.estimators import regressor

N = 80
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(N, 3)), columns=["age", "dose", "mass"])
Y = 1 + 2 * X.age - X.dose + rng.normal(size=N)
LABELS = np.where(Y + rng.logistic(size=N) > 1, "well", "ill")
QUICK = {"draws": 60, "tune": 60, "chains": 2, "check_convergence": False, "n_jobs": 1}


def ridge(**options):
    return br.BayesianRegressor("ridge", **{"draws": 100, "random_state": 0} | options)


def weights_are_checked_on_the_mode(estimator):
    reason = "Wide data with repeated rows need a fixed penalty, and draws differ by chance."
    checks = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return dict.fromkeys(checks, reason) if estimator.method == "sample" else {}


@parametrize_with_checks(
    [
        br.BayesianRegressor(**QUICK),
        br.BayesianClassifier(**QUICK),
        br.BayesianRegressor(br.Laplace(lam=1.0), method="map"),
        br.BayesianClassifier(br.Laplace(lam=1.0), method="map"),
    ],
    expected_failed_checks=weights_are_checked_on_the_mode,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_docstrings_example_is_right():
    assert doctest.testmod(regressor) == (0, 3)


def test_every_option_is_documented():
    for name in br.BayesianRegressor().get_params():
        assert f"\n{name} : " in "\n".join(map(str.strip, br.BayesianRegressor.__doc__.split("\n")))


def test_a_grid_search_reaches_the_penalty_of_a_prior_given_as_a_string():
    lams = [0.1, 10.0, 1000.0]
    model = br.BayesianRegressor("ridge", method="map", standardize=False)
    ours = GridSearchCV(model, {"prior__lam": lams}).fit(X, Y)
    theirs = GridSearchCV(Ridge(), {"alpha": lams}).fit(X, Y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert ours.best_estimator_.lam_ == theirs.best_params_["alpha"]
    assert model.prior == "ridge"


def test_nested_options_leave_the_callers_prior_alone():
    prior = br.Laplace(lam=1.0)
    model = br.BayesianRegressor(prior).set_params(prior__lam=2.0)
    assert (prior.lam, model.prior.lam) == (1.0, 2.0)
    model.set_params(prior="ridge", prior__lam=3.0, likelihood="student_t", likelihood__nu=4)
    assert (model.prior, model.likelihood.nu) == (br.Normal(lam=3.0), 4)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_cross_val_score_takes_a_table_and_text_labels(scoring):
    table = X.assign(site=list("abcd") * (N // 4))
    model = br.BayesianClassifier(random_state=0, **QUICK)
    assert cross_val_score(model, table, LABELS, cv=3, scoring=scoring).mean() > 0.65


def test_a_pipeline_keeps_names_through_to_the_summary_and_the_report(tmp_path):
    products = make_pipeline(SimpleImputer(), PolynomialFeatures(include_bias=False))
    columns = make_column_transformer(
        (products, ["age", "dose"]),
        (SplineTransformer(n_knots=3), ["mass"]),
        verbose_feature_names_out=False,
    )
    pipeline = make_pipeline(columns, ridge()).set_output(transform="pandas")
    fit = pipeline.fit(X.assign(age=X.age.mask(X.index < 3)), Y)[-1]
    assert {"age dose", "mass_sp_0"} <= set(fit.summary().index)
    fit.report(tmp_path / "fit.html")
    assert "age dose" in (tmp_path / "fit.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("method", ["predict", "predict_interval", "predict_draws"])
def test_an_offset_cannot_be_forgotten(method):
    predict = getattr(ridge().fit(X, Y, offset=X.mass), method)
    with pytest.raises(ValueError, match=r"fitted with an offset.*offset=0"):
        predict(X)
    shift = predict(X, offset=1e6 * X.mass) - predict(X, offset=0)
    expected = X[["mass"]] if method == "predict_interval" else X.mass
    assert_allclose(shift / 1e6, np.broadcast_to(expected, shift.shape), atol=1e-4)


def test_an_offset_is_routed_to_fit_and_score():
    with sklearn.config_context(enable_metadata_routing=True):
        model = ridge().set_fit_request(offset=True).set_score_request(offset=True)
        scores = cross_validate(model, X, Y + 100 * X.mass**2, params={"offset": 100 * X.mass**2})
    assert scores["test_score"].min() > 0.99


@pytest.mark.parametrize("labels", [("ill", "well"), (False, True), (-1, 1), (0.5, 2.5)])
def test_a_classifier_takes_any_two_labels(labels):
    y = np.array(labels)[(LABELS == "well") * 1]
    fit = br.BayesianClassifier(random_state=0, **QUICK).fit(X, y)
    probability = fit.predict_proba(X)
    assert tuple(fit.classes_) == labels
    assert fit.coef_[0] > 0
    assert_array_equal(fit.predict(X), np.where(probability[:, 1] > 0.5, *labels[::-1]))
    assert_allclose(special.expit(fit.decision_function(X)), probability[:, 1])
    assert np.isfinite(fit.decision_function(1e6 * X)).all()


def test_a_classifier_refuses_another_likelihood():
    with pytest.raises(ValueError, match="classifier's likelihood"):
        br.BayesianClassifier(likelihood="poisson").fit(X, LABELS)


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failed_refit_leaves_the_earlier_fit_whole(monkeypatch, failure):
    model = ridge().fit(X, Y)
    before, predictions = dict(vars(model)), model.predict(X)

    def fail(*_):
        raise failure

    monkeypatch.setattr(fitting, "sample", fail)
    with pytest.raises(failure):
        model.fit(X[["age"]].to_numpy(), -Y)
    assert vars(model).keys() == before.keys()
    assert all(getattr(model, name) is value for name, value in before.items())
    assert_array_equal(model.predict(X), predictions)


def test_a_refit_leaves_nothing_of_the_earlier_fit():
    model = ridge().fit(X, Y)
    assert model.idata_ is model.idata_
    assert model.select() is model.selection_
    model.set_params(method="map").fit(X.to_numpy(), Y)
    assert model.selection_ is None
    assert not hasattr(model, "feature_names_in_")
    assert not hasattr(model, "idata_")
    model.set_params(method="sample").fit(X[["age"]], Y)
    assert not hasattr(model, "sigma_mode_")
    assert model.idata_.posterior["beta"].shape[-1] == 1


def test_a_map_fit_has_both_estimates_of_sigma():
    fit = br.BayesianRegressor("flat", method="map").fit(X, Y)
    rss = np.sum((Y - fit.predict(X)) ** 2)
    assert_allclose([fit.sigma_, fit.sigma_mode_], np.sqrt([rss / (N - 4), rss / (N + 1)]))


@pytest.mark.parametrize("method", ["summary", "loo", "select"])
def test_an_unfitted_estimator_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(br.BayesianRegressor(), method)()


def test_a_pickle_holds_the_fit_but_not_the_tree():
    model = ridge().fit(X, Y)
    size = len(pickle.dumps(model))
    tree = model.idata_
    assert len(pickle.dumps(model)) == size
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.predict_interval(X), model.predict_interval(X))
    assert restored.idata_.posterior.equals(tree.posterior)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (ridge(sigma=2.0, penalty_factor={"dose": 0.0}), Y),
        (br.BayesianRegressor(br.ElasticNet(lam=2.0, l1_ratio=0.3), method="map"), Y),
        (br.BayesianClassifier("horseshoe", fit_intercept=False, **QUICK), LABELS),
    ],
)
def test_a_loaded_estimator_has_the_options_that_repeat_the_fit(tmp_path, model, y):
    model.fit(X, y).save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params() | {"random_state": model.result_.settings.seed}
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(clone(loaded).fit(X, y).coef_, model.coef_)


def test_the_last_selection_is_saved(tmp_path):
    model = ridge().fit(X, Y)
    selection = model.select()
    model.save(tmp_path / "fit.nc")
    restored = br.load(tmp_path / "fit.nc").selection_
    assert_array_equal(restored.model.predict(X), selection.model.predict(X))


def test_a_notebook_shows_the_options_and_then_the_fit():
    model = ridge()
    assert "BayesianRegressor" in model._repr_html_()
    assert "dose" not in model._repr_html_()
    assert "dose" in model.fit(X, Y)._repr_mimebundle_()["text/html"]


def test_to_pymc_needs_no_fit_and_takes_a_chosen_penalty():
    model = br.BayesianRegressor("ridge", method="map", random_state=0)
    assert "tau" in model.to_pymc(X, Y).named_vars
    assert "tau" not in model.fit(X, Y).to_pymc(X, Y).named_vars


@pytest.mark.parametrize("form", ["list", "dask array", "dask frame"])
def test_rows_of_zero_weight_are_counted(form):
    table = pd.DataFrame({"x": np.arange(12.0), "y": np.arange(12.0) % 5, "w": np.arange(12) % 3})
    if form == "list":
        arguments = table[["x"]], table.y, table.w.tolist()
    else:
        table = dd.from_pandas(table, npartitions=2)
        arguments = table[["x"]], table.y, table.w
    if form == "dask array":
        arguments = [part.to_dask_array(lengths=True) for part in arguments]
    fit = ridge().fit(*arguments).result_
    assert fit.dropped == (("a weight of 0", 4),)
    counted_elsewhere = ("missing values", 2), *fit.dropped
    assert fit.with_dropped(counted_elsewhere).dropped == counted_elsewhere


def test_a_native_fit_and_prediction_import_nothing_heavy():
    script = """
import sys, numpy as np, bayesreg as br
x = np.random.default_rng(0).normal(size=(30, 3))
br.BayesianRegressor("ridge").fit(x[:, :2], x[:, 2]).predict_interval(x[:, :2])
print(*{"pymc", "arviz", "xarray", "matplotlib", "dask", "pandas"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (0, ""), result.stderr

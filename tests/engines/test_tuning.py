"""Cross-validation against refitting by hand, and the noise scale of a mode."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, metrics

import bayesreg as br
from bayesreg.classical.paths import penalised_model
from bayesreg.engines.tuning.folds import model_splits
from tests.optimality import fit_map, problem


def held_weights(model, count, seed):
    return [split.test for split in model_splits(model, count, seed)]


@pytest.mark.parametrize(
    ("likelihood", "shape", "kind"),
    [
        ("gaussian", (53, 6), np.asarray),
        ("gaussian", (23, 40), np.asarray),
        ("gaussian", (23, 40), sparse.csc_array),
        ("poisson", (53, 6), np.asarray),
    ],
)
def test_k_fold_error_is_that_of_refitting(likelihood, shape, kind):
    x, y = problem(*shape, likelihood)
    n, lams = len(y), np.array([3.0, 20.0, 8.0])
    offset = np.linspace(-0.5, 0.5, n)
    options = {"standardize": False, "likelihood": likelihood}
    curve = br.path(kind(x), y, lams=lams, offset=offset, folds=4, **options).cv
    eta = np.empty((n, 3))
    for held in held_weights(penalised_model(x, y, "lasso", **options)[0], 4, 0):
        out = held > 0
        fit = br.path(x[~out], y[~out], lams=lams * np.mean(~out), offset=offset[~out], **options)
        eta[out] = x[out] @ fit.coef.T + fit.intercept + offset[out, None]
    power, means = (0, eta) if likelihood == "gaussian" else (1, np.exp(eta))
    expected = [metrics.mean_tweedie_deviance(y, mean, power=power) for mean in means.T]
    assert_allclose(curve.error, expected, rtol=2e-3)
    assert curve.lam_min == lams[np.argmin(expected)]


def test_the_curve_and_choice_are_those_of_lasso_cv():
    x, y = problem(60, 15)
    found = br.path(x, y, standardize=False, n_lams=30)
    held = held_weights(penalised_model(x, y, "lasso")[0], 10, 0)
    splits = [(np.flatnonzero(out == 0), np.flatnonzero(out)) for out in held]
    peer = linear_model.LassoCV(alphas=found.lams / 120, cv=splits, tol=1e-12, max_iter=10**5)
    errors = peer.fit(x, y).mse_path_
    assert_allclose(found.cv.error, errors.mean(axis=1), rtol=1e-6)
    assert_allclose(found.cv.standard_error, errors.std(axis=1, ddof=1) / 10**0.5, rtol=1e-6)
    assert_allclose(found.cv.lam_min, 120 * peer.alpha_)
    limit = (found.cv.error + found.cv.standard_error)[found.lams == found.cv.lam_min]
    assert found.cv.lam_1se == found.lams[found.cv.error <= limit].max() > found.cv.lam_min


@pytest.mark.parametrize("shape", [(40, 6), (15, 40)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("free", [0, 2])
def test_ridge_leaves_out_one_copy_of_each_row_exactly(shape, intercept, free):
    x, y = problem(*shape)
    weights, lams = np.resize([1.0, 2.0, 0.5], len(y)), [30.0, 1.0]
    factor = np.append(np.zeros(free), np.linspace(0.5, 2, shape[1] - free))
    options = {"standardize": False, "penalty_factor": factor, "fit_intercept": intercept}
    options["weight_kind"] = "frequency"
    residuals = []
    for i in range(len(y)):
        others = np.maximum(weights - (np.arange(len(y)) == i), 0)
        fit = br.path(x, y, "ridge", lams, sample_weight=others, **options)
        residuals.append(y[i] - fit.coef @ x[i] - fit.intercept)
    curve = br.path(x, y, "ridge", lams, sample_weight=weights, **options).cv
    assert_allclose(curve.error, np.average(np.square(residuals), 0, weights), rtol=1e-9)


@pytest.mark.parametrize("shape", [(60, 10), (20, 50)])
def test_ridge_chooses_as_ridge_cv_does(shape):
    x, y = problem(*shape)
    lams = br.path(x, y, "ridge", standardize=False).lams
    peer = linear_model.RidgeCV(lams).fit(x, y)
    fit = fit_map("ridge", x, y, standardize=False)
    assert_allclose(fit.lam_, peer.alpha_)
    assert_allclose(fit.coef_, peer.coef_, atol=1e-9)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
def test_weighted_rows_are_dealt_as_repeated_rows(likelihood):
    x, y = problem(40, 5, likelihood)
    weights = np.resize([0, 1, 3, 2], 40)
    weighted = br.path(x, y, likelihood=likelihood, sample_weight=weights, n_lams=10)
    repeated = br.path(x.repeat(weights, 0), y.repeat(weights), likelihood=likelihood, n_lams=10)
    assert_allclose(weighted.cv.error, repeated.cv.error, rtol=1e-3)


@pytest.mark.parametrize("weight", [0.3, 1.0, 2.5, 1e9])
def test_each_weight_is_held_out_once(weight):
    x, y = problem(23, 2)
    model = penalised_model(x, y, "lasso", sample_weight=weight, weight_kind="frequency")[0]
    assert_allclose(sum(held_weights(model, 5, 0)), weight)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
def test_folds_hold_one_working_copy_of_x(likelihood):
    x, y = problem(250, 10_000, likelihood)
    found, warm = (
        br.path(x, y, likelihood=likelihood, n_lams=3, lam_ratio=0.3, folds=5) for _ in range(2)
    )
    assert warm.cv.folds == 5
    tracemalloc.start()
    assert found.cv.folds == 5
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * x.nbytes


def test_the_seed_fixes_the_folds():
    x, y = problem(50, 8)
    first, again, other = (br.path(x, y, n_lams=5, random_state=s).cv.error for s in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.parametrize("prior", ["lasso", "ridge", "elastic_net", "adaptive_lasso"])
@pytest.mark.parametrize("n", [2, 3, 5])
def test_a_handful_of_rows_is_enough(prior, n):
    fit = fit_map(prior, *problem(n, 3))
    assert np.isfinite([*fit.coef_, fit.sigma_, fit.lam_]).all()


@pytest.mark.parametrize(("n", "positives"), [(2, 1), (30, 1), (30, 2)])
def test_a_rare_class_is_in_every_training_set(n, positives):
    x, y = problem(n, 3)[0], 1.0 * (np.arange(n) < positives)
    model = penalised_model(x, y, "lasso", likelihood="logistic")[0]
    assert all(held @ y < positives for held in held_weights(model, 10, 0))
    assert np.isfinite(fit_map("lasso", x, y, "logistic").coef_).all()


@pytest.mark.parametrize("prior", ["lasso", "ridge", "elastic_net"])
def test_the_search_goes_on_while_the_error_falls(prior):
    x = problem(60, 6)[0]
    beta = np.array([100.0, 1, 0.01, 0, 0, 0])
    y = x @ beta + 1e-4 * np.random.default_rng(0).normal(size=60)
    assert_allclose(fit_map(prior, x, y).coef_, beta, atol=2e-4)


@pytest.mark.parametrize("likelihood", ["student_t", "negative_binomial"])
def test_a_learned_shape_is_cross_validated_too(likelihood):
    x, y = problem(150, 8, likelihood)
    beta = fit_map("lasso", x, y, likelihood).coef_
    assert set(np.argsort(-np.abs(beta))[:2]) == {0, 1}


def test_out_of_memory_data_are_cross_validated_from_their_moments():
    da = pytest.importorskip("dask.array")
    x, y = problem(2000, 6)
    lazy = br.path(da.from_array(x, (300, 6)), da.from_array(y, 300), n_lams=10)
    held = br.path(x, y, n_lams=10)
    assert_allclose(lazy.coef, held.coef, atol=1e-12)
    assert_allclose(lazy.cv.error, held.cv.error, rtol=0.01)


@pytest.mark.parametrize(
    ("prior", "l2"), [(br.Laplace(8.0), 0), (br.Normal(8.0), 8), (br.ElasticNet(8.0), 2)]
)
def test_sigma_comes_from_the_residuals(prior, l2):
    x, y = problem(50, 10)
    fit = fit_map(prior, x, y, standardize=False)
    squares = np.linalg.svd((x - x.mean(axis=0))[:, fit.coef_ != 0], compute_uv=False) ** 2
    df = np.sum(squares / (squares + l2))
    assert_allclose(fit.sigma_**2, np.sum((y - fit.predict(x)) ** 2) / (50 - df - 1))


def test_sigma_of_a_saturated_fit_is_its_cross_validated_error():
    x, y = problem(20, 100)
    fit = fit_map(br.Laplace(0.01), x, y)
    assert_allclose(fit.sigma_**2, br.path(x, y, lams=[0.01]).cv.error[0])
    assert fit.sigma_ > 50 * fit.sigma_mode_

"""Frequency and relative weights: how they are told apart, and what each kind means."""

import arviz as az
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import Lasso, Ridge

import bayesreg as br
from bayesreg.classical.paths import penalised_model
from bayesreg.engines.tuning.folds import model_splits
from bayesreg.evaluation import holdout
from bayesreg.evaluation.loo.closed_form import exact_scores
from tests.optimality import fit_map
from tests.simulation import estimator, simulate

X, Y = simulate()
UNEVEN = np.resize([0.2, 1.5, 7.0, 3.0], 60)


@pytest.mark.parametrize(
    ("weights", "kind"),
    [
        (None, "frequency"),
        ([0, 1, 2], "frequency"),
        ([1, 500, 700], "frequency"),
        ([9, 10, 10], "frequency"),
        ([1, 2, 2.5], "relative"),
        ([400.5, 500, 700], "relative"),
    ],
)
def test_auto_reads_fractions_as_relative(weights, kind):
    weights = None if weights is None else np.resize(weights, 60)
    assert estimator().fit(X, Y, weights).weight_kind_ == kind


@pytest.mark.parametrize(
    "call",
    [
        lambda w: estimator().fit(X, Y, w),
        lambda w: estimator(prior=br.Normal(1.0)).fit(X, Y, w),
        lambda w: estimator(method="map").fit(X, Y, w),
        lambda w: estimator().fit(da.from_array(X, (20, 4)), Y, w),
        lambda w: br.path(X, Y, sample_weight=w),
        lambda w: br.path(X, Y, lams=[1.0], sample_weight=w).cv,
        lambda w: br.path(X, Y, lams=[1.0], sample_weight=w, posterior=True),
        lambda w: br.check_equivalence(X, Y, sample_weight=w),
    ],
)
def test_what_may_be_survey_weights_is_refused_with_both_choices(call):
    with pytest.raises(ValueError, match=r"weight_kind='frequency'.*weight_kind='relative'"):
        call(np.resize([0, 8, 12], 60))


def test_a_mode_at_a_fixed_penalty_needs_no_choice():
    weights = np.resize([8, 12], 60)
    ridge, flat = (Ridge(alpha).fit(X, Y, weights).coef_ for alpha in (50.0, 0.0))
    options = {"sample_weight": weights, "standardize": False}
    assert_allclose(fit_map(br.Normal(50.0), X, Y, **options).coef_, ridge)
    assert_allclose(br.path(X, Y, "ridge", [50.0], **options).coef[0], ridge)
    assert_allclose(fit_map("flat", X, Y, **options).coef_, flat)


def test_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="weight_kind"):
        estimator(weight_kind="survey").fit(X, Y)


def test_weights_that_sum_to_one_give_the_unweighted_fit():
    x, y = simulate("logistic", 500, (1.0, -1.0))
    plain = estimator("logistic", "lasso").fit(x, y)
    weighted = estimator("logistic", "lasso").fit(x, y, np.full(500, 1 / 500))
    assert_array_equal(weighted.coef_, plain.coef_)
    assert_allclose(weighted.coef_, [1, -1], atol=0.25)
    assert_allclose(weighted.lam_, plain.lam_ / 500)


def test_large_equal_weights_find_nothing_in_noise():
    (x, y), weights = simulate(n=200, beta=np.zeros(60)), np.full(200, 500)
    with pytest.raises(ValueError, match="weight_kind"):
        fit_map("lasso", x, y, sample_weight=weights)
    mode = fit_map("lasso", x, y, sample_weight=weights, weight_kind="relative")
    assert_array_equal(mode.coef_, fit_map("lasso", x, y).coef_)
    found = estimator(weight_kind="relative").fit(x, y, weights).loo()
    assert found.elpd == estimator().fit(x, y).loo().elpd
    assert np.mean((y - found.prediction) ** 2) > 0.97 * y.var()


@pytest.mark.parametrize("engine", ["native", "pymc"])
def test_lam_refers_to_the_weights_as_given(engine):
    peer = Lasso(40.0 / (2 * UNEVEN.sum()), tol=1e-14).fit(X, Y, UNEVEN)
    options = {"sample_weight": UNEVEN, "standardize": False}
    fit = fit_map(br.Laplace(40.0), X, Y, engine=engine, **options)
    assert_allclose([*fit.coef_, fit.lam_], [*peer.coef_, 40], atol=1e-9)
    assert_allclose(br.path(X, Y, lams=[40.0], **options).coef[0], peer.coef_, atol=1e-9)
    size = np.abs(peer.coef_).sum()
    assert_allclose(br.size_for_lam(X, Y, 40.0, **options), size)
    assert_allclose(br.lam_for_size(X, Y, size, **options), 40)


def test_the_spectrum_and_degrees_of_freedom_refer_to_the_weights_as_given():
    centred = X - np.average(X, axis=0, weights=UNEVEN)
    gram, options = centred.T * UNEVEN @ centred, {"sample_weight": UNEVEN, "standardize": False}
    inverse = np.linalg.inv(gram + 90 * np.eye(4))
    df, spectrum = np.trace(gram @ inverse), br.collinearity(X, **options)
    assert_allclose([br.path(X, Y, "ridge", [90.0], **options).df[0], spectrum.df(90.0)], df)
    assert_allclose(br.lam_for_df(X, Y, df, **options), 90)
    variances = [np.diag(np.linalg.inv(gram)), np.diag(inverse @ gram @ inverse)]
    assert_allclose(spectrum.variance(90.0).T, np.multiply(variances, UNEVEN.mean()))


@pytest.mark.parametrize("prior", ["lasso", "ridge"])
def test_the_chosen_penalty_scales_with_relative_weights(prior):
    small, large = (fit_map(prior, X, Y, sample_weight=UNEVEN * unit) for unit in (1e-3, 77.7))
    assert_allclose(small.coef_, large.coef_)
    assert_allclose([large.lam_ / 77.7, large.sigma_], [small.lam_ / 1e-3, small.sigma_])
    found = br.path(X, Y, prior, sample_weight=UNEVEN * 77.7)
    assert found.cv.lam_min == large.lam_
    assert_allclose(found.coef[found.cv.best], large.coef_, atol=1e-9)


def test_the_equivalences_hold_under_relative_weights():
    result = br.check_equivalence(X, Y, 300.0, prior="ridge", sample_weight=10.1 * UNEVEN)
    assert result.passed
    assert {fit.data.weight_kind for fit in result.fits.values()} == {"relative"}


def test_every_fold_holds_a_relative_row_out_whole():
    fit = estimator().fit(X, Y, UNEVEN).result_
    model = penalised_model(X, Y, "lasso", sample_weight=UNEVEN)[0]
    for folds in model_splits(model, 5, 0), holdout.choose_splits(fit, 5, 10):
        held = np.array([split.test for split in folds])
        assert_array_equal(np.count_nonzero(held, axis=0), 1)
        assert_allclose(held.sum(axis=0), UNEVEN / UNEVEN.mean())


def test_ridge_leaves_a_relative_row_out_whole():
    others = 1 - np.eye(60)
    fits = [Ridge(20.0).fit(X, Y, UNEVEN * kept) for kept in others]
    losses = (Y - [fit.predict(x[None])[0] for fit, x in zip(fits, X, strict=True)]) ** 2
    curve = br.path(X, Y, "ridge", [20.0], False, sample_weight=UNEVEN).cv
    error = np.average(losses, weights=UNEVEN)
    assert_allclose(curve.error, error)
    assert_allclose(curve.standard_error, stats.sem(UNEVEN * (losses - error) / UNEVEN.mean()))


def test_loo_leaves_a_relative_row_out_whole():
    fit = estimator(prior="flat", sigma=1.0, draws=1000).fit(X, Y, UNEVEN)
    design, weights, expected = np.column_stack([np.ones(60), X]), UNEVEN / UNEVEN.mean(), []
    for row, y, kept in zip(design, Y, 1 - np.eye(60), strict=True):
        covariance = np.linalg.inv(design.T * (weights * kept) @ design)
        mean = row @ covariance @ design.T @ (weights * kept * Y)
        expected.append(stats.norm.logpdf(y, mean, np.sqrt(1 + row @ covariance @ row)))
    assert_allclose(exact_scores(fit.result_.model, fit.result_.data.rows)[:, 0], expected)
    found = fit.loo()
    assert_allclose(found.elpd, weights @ expected, atol=0.5)
    deviations = weights * (expected - np.average(expected, weights=weights))
    assert_allclose(found.se, 60 * stats.sem(deviations), rtol=0.05)
    assert found.n_data_points == 60


def test_selection_counts_a_relative_row_as_one_observation():
    # Half of the rows have almost no weight, so the errors are those of half as many rows.
    x, y = simulate(n=400)
    plain = estimator().fit(x[::2], y[::2]).select()
    found = estimator().fit(x, y, np.resize([1, 1e-6], 400)).select()
    assert found.observations == 400
    assert_allclose(found.se[0], plain.se[0], rtol=0.15)


def test_a_refit_claims_no_more_observations_than_it_has_rows():
    model = estimator().fit(X, Y, UNEVEN).result_.model
    rest = holdout.without(model, model.problem.rows.w * (UNEVEN < 1)).problem
    assert rest.n == pytest.approx(45)


@pytest.mark.parametrize("weights", [np.resize([1, 2, 3], 60), np.linspace(1, 3, 60)])
def test_arviz_compares_weighted_fits_as_compare_does(weights):
    fits = {"all": estimator().fit(X, Y, weights), "noise": estimator().fit(X[:, 2:], Y, weights)}
    ours = br.compare(fits)
    theirs = az.compare({name: fit.loo() for name, fit in fits.items()}, round_to="none")
    for column in ("elpd", "se", "elpd_diff", "dse"):
        assert_allclose(ours[column].abs(), theirs[column].astype(float).abs())
    assert_allclose(ours.elpd_diff["noise"], ours.elpd["noise"] - ours.elpd["all"])


def test_fits_that_read_their_weights_differently_are_not_compared():
    kinds, weights = ("frequency", "relative"), np.resize([0.5, 1.5], 60)
    with pytest.raises(ValueError, match="weights differ"):
        br.compare({kind: estimator(weight_kind=kind).fit(X, Y, weights) for kind in kinds})


@pytest.mark.parametrize("last", [1.0, 20.5])
@pytest.mark.parametrize("method", ["sample", "map"])
def test_dask_weights_are_resolved_on_all_the_rows(last, method):
    weights, prior = np.append(np.resize([20.0, 30.0], 59), last), br.Normal(300.0)
    lazy = estimator(prior=prior, method=method).fit(da.from_array(X, (20, 4)), Y, weights)
    held = estimator(prior=prior, method=method).fit(X, Y, weights)
    assert lazy.weight_kind_ == held.weight_kind_ == ("frequency" if last == 1 else "relative")
    assert_allclose([*lazy.coef_, lazy.sigma_], [*held.coef_, held.sigma_])
    assert_allclose(lazy.result_.data.rows.w, held.result_.data.rows.w)


def test_relative_weights_are_not_repeats_of_wide_rows():
    x, y = simulate(n=12, beta=np.ones(40))
    weights = np.resize([1, 4], 12)
    with pytest.raises(ValueError, match="repeated"):
        estimator().fit(x, y, weights)
    assert estimator(weight_kind="relative").fit(x, y, weights).sigma_ > 0.1


def test_the_kind_and_the_unit_are_saved(tmp_path):
    fit = estimator().fit(X, Y, UNEVEN)
    fit.save(tmp_path / "fit.nc", data=True)
    loaded = br.load(tmp_path / "fit.nc")
    assert (loaded.weight_kind_, loaded.lam_) == ("relative", fit.lam_)
    assert loaded.loo().elpd == fit.loo().elpd

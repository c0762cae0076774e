"""Categories from the table to the summary and to new levels, against independent answers."""

import io
import tracemalloc
import warnings
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from typer.testing import CliRunner

import bayesreg as br
from bayesreg.cli.app import app
from bayesreg.data import matrices
from bayesreg.data.tables import Encoder
from bayesreg.numerics.diagnostics import diagnose
from bayesreg.report import fit_html
from bayesreg.report.effects import Effects
from tests.simulation import estimator

pytestmark = pytest.mark.filterwarnings("ignore:.*which the fit never saw")


def table(n=240, levels=12, seed=0):
    """Return a number, a category and a two-level column, and their linear predictor."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(n) % levels
    X = pd.DataFrame(
        {
            "x": rng.normal(3, 2, n),
            "town": pd.Categorical([f"t{k:02}" for k in codes]),
            "side": rng.choice(["left", "right"], n),
        }
    )
    return X, 0.3 * X["x"] + rng.normal(0, 0.5, levels)[codes] + 0.5 * (X["side"] == "right")


X, ETA = table()
Y = ETA + np.random.default_rng(1).normal(size=len(X))
COUNTS = np.random.default_rng(1).poisson(np.exp(ETA))
TOWNS = [f"town[t{k:02}]" for k in range(12)]
NEW = pd.DataFrame({"x": 3.0, "town": ["new", "new", "other", "t03"], "side": "left"})


@pytest.fixture(scope="module")
def ridge():
    return estimator(draws=1000).fit(X, Y)


# Storage


@pytest.mark.parametrize(
    ("n", "levels", "is_sparse"), [(1500, 150, False), (10_000, 1000, True), (100_000, 60, True)]
)
def test_only_large_categories_are_sparse(n, levels, is_sparse):
    frame = table(n, levels)[0]
    assert sparse.issparse(Encoder.learn(frame).transform(frame)) == is_sparse


@pytest.mark.parametrize("options", [{}, {"penalises": False}, {"fit_intercept": False}])
def test_sparse_and_dense_storage_hold_the_same_design(options, monkeypatch):
    frame = table(levels=40)[0]
    frame.loc[3, "town"], frame.loc[[3, 5], "side"] = np.nan, None
    encoder = Encoder.learn(frame, **options)
    dense = encoder.encode(frame)
    monkeypatch.setattr(matrices, "SMALL_COLUMNS", 0)
    assert_array_equal(encoder.encode(frame).toarray(), dense)
    with pytest.raises(ValueError, match=r"in 2 rows, in columns 'side' \(2\), 'town' \(1\)"):
        encoder.transform(frame)


def test_products_of_full_and_sparse_columns_match_dense_ones():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(50, 6)) * (rng.random((50, 6)) < [0.1, 1, 0.1, 0.1, 1, 0])
    x, weights, right = sparse.csc_array(dense), rng.random(50), rng.normal(size=(6, 3))
    assert_allclose(matrices.gram(x, weights), dense.T @ np.diag(weights) @ dense)
    assert_allclose(matrices.block_products(x, right)(slice(7, 20)), dense[7:20] @ right)
    assert_array_equal(matrices.stack_rows(dense, x).toarray(), np.vstack([dense, dense]))


def test_ten_thousand_levels_take_memory_in_proportion_to_the_rows():
    model = estimator(prior=br.Laplace(lam=5.0), method="map")
    model.fit(*table(2000, 1000))
    frame, y = table(100_000, 10_000)
    tracemalloc.start()
    predicted, summary = model.fit(frame, y).predict(frame), model.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 8 * len(frame)
    assert len(summary) == 10_002
    assert np.std(predicted - y) < 0.3


@pytest.mark.parametrize("levels", [13, 601])
@pytest.mark.parametrize("prior", [br.Normal(lam=6.0), br.Laplace(lam=3.0)])
def test_a_mode_is_scikit_learns_with_the_indicators_unstandardised(prior, levels):
    # With an even number of levels, a shift between them and the intercept may cost nothing.
    frame, y = table(4 * levels + 200, levels)
    design = pd.get_dummies(frame, dtype=float).drop(columns="side_left")
    scale = np.where(design.columns.str.startswith("town"), 1.0, design.std(ddof=0))
    other = Ridge(6.0) if prior.normal else Lasso(3.0 / (2 * len(y)), tol=1e-12, max_iter=10**5)
    fit = estimator(prior=prior, method="map").fit(frame, y)
    assert_allclose(fit.coef_, other.fit(design / scale, y).coef_ / scale, atol=1e-6)


# Summaries


@pytest.mark.parametrize("reference", [None, {"town": "t04"}])
def test_levels_are_differences_draw_by_draw(ridge, reference):
    draws = ridge.result_.estimate.beta[..., 1:13]
    draws = draws - (draws[..., [4]] if reference else draws.mean(axis=-1, keepdims=True))
    found = ridge.summary(0.8, reference=reference).loc[TOWNS]
    assert_allclose(found[["lower", "upper"]].T, np.quantile(draws, [0.1, 0.9], axis=(0, 1)))
    assert_allclose(found["ess_bulk"], diagnose(draws).ess_bulk)
    assert (abs(found["mean"] - draws.mean(axis=(0, 1))) <= 4 * found["sd"] / 30).all()


def test_the_coefficients_still_reproduce_the_predictions(ridge):
    design = pd.get_dummies(X, dtype=float).drop(columns="side_left")
    assert_allclose(ridge.predict(X), design @ ridge.coef_ + ridge.intercept_)


@pytest.mark.parametrize("method", ["sample", "map"])
def test_an_unpenalised_category_shows_every_level_as_least_squares_does(method):
    fit = estimator(prior="flat", method=method).fit(X, Y)
    design = pd.get_dummies(X, dtype=float, drop_first=True).assign(one=1.0)
    beta, rss = np.linalg.lstsq(design, Y)[:2]
    found = fit.summary(reference={"town": "t00", "side": "right"})
    assert found.index.tolist() == ["x", *TOWNS, "side[left]"]
    assert_allclose(found.iloc[:, 0], [beta[0], 0, *beta[1:12], -beta[12]], atol=1e-10)
    assert fit.summary().loc[TOWNS].iloc[:, 0].sum() == pytest.approx(0, abs=1e-10)
    assert "town[t11]" in fit_html(estimator(prior="flat").fit(X[["town"]], Y).result_)
    if method == "sample":
        errors = np.sqrt(rss / (len(Y) - 14) * np.diag(np.linalg.inv(design.T @ design)))
        assert_allclose(found["se"].drop("town[t00]"), errors[:13])


@pytest.mark.parametrize(
    ("reference", "message"),
    [({"x": 1}, "'x', which is not a categorical"), ({"town": "T"}, "level 'T'"), ("t01", "dict")],
)
def test_a_wrong_reference_is_refused(ridge, reference, message):
    with pytest.raises(ValueError, match=message):
        ridge.summary(reference=reference)


def test_an_extreme_rare_level_does_not_make_the_others_look_important():
    frame = X[["x"]].assign(
        roof=np.where(X.index == 0, "gold", X["side"].sample(frac=1, random_state=0))
    )
    effects = Effects.of(estimator(prior="flat").fit(frame, Y + 30 * (X.index == 0)).result_, 9)
    assert effects.names[effects.order[0]] == "x"


# New levels


def test_a_new_level_has_the_mixture_of_its_prior_over_the_draws(ridge):
    with pytest.warns(br.ModelWarning, match="'town' has the levels 'new', 'other'"):
        ends = ridge.predict_interval(NEW, kind="mean")
    draws, scalars = ridge.result_.draws(""), ridge.result_.estimate.scalars
    centre = draws.intercept + 3 * draws.beta[:, 0]
    scale = draws.sigma * scalars["category_tau"].ravel()
    covered = stats.norm.cdf(ends[0][:, None], centre, scale).mean(axis=1)
    assert_allclose(covered, [0.05, 0.95], atol=4 * np.sqrt(0.05 * 0.95 / len(scale)))
    assert np.ptp(ends[0]) > 1.5 * np.ptp(ends[3])
    assert ridge.predict(NEW)[0] == pytest.approx(ridge.intercept_ + 3 * ridge.coef_[0])


@pytest.mark.parametrize(
    "prior", [br.Laplace(lam=4.0), br.ElasticNet(lam=4.0), br.Horseshoe(tau=0.5, slab_scale=0.4)]
)
def test_a_new_level_follows_the_priors_own_density(prior):
    fit = estimator(prior=prior, sigma=2.0, fit_intercept=False, penalty_factor={"town": 2.0})
    ends = fit.set_params(draws=1000).fit(X[["town"]], Y).predict_interval(NEW, 0.8, "mean")[0]
    if prior.lam is None:
        local = 0.5 * stats.halfcauchy.ppf((np.arange(4000) + 0.5) / 4000)
        covered = stats.norm.cdf(ends[:, None], 0, (local**-2 + 0.4**-2) ** -0.5).mean(axis=1)
    else:
        # The density is exp(−λ · penalty / 2σ²).
        grid = np.linspace(-30, 30, 60_001)
        l1, l2 = (v[0] for v in prior.unit_penalty(fit.result_.context))
        mass = np.cumsum(np.exp(-4.0 * (l1 * abs(grid) + l2 * grid**2) / 8))
        covered = np.interp(ends, grid, mass / mass[-1])
    assert_allclose(covered, [0.1, 0.9], atol=4 * np.sqrt(0.09 / 4000))


def test_rows_share_their_new_levels_draw_whatever_else_is_predicted():
    fit = estimator(prior=br.Normal(tau=100.0)).fit(X, Y)
    related = np.corrcoef(fit.predict_draws(NEW).T)
    assert related[0, 1] > 0.99
    assert abs(related[0, 2]) < 4 / np.sqrt(1000)
    assert_allclose(fit.predict_interval(NEW[2:3]), fit.predict_interval(NEW)[2:3])
    assert_allclose(fit.predict_draws(NEW[2:]), fit.predict_draws(NEW)[:, 2:])
    assert_allclose(fit.predict_draws(NEW[3:]), fit.predict_draws(NEW)[:, 3:])


def test_a_log_link_holds_the_scale_at_its_median():
    fit = estimator("poisson").fit(X, COUNTS)
    draws, posterior = fit.result_.draws(""), fit.result_.estimate
    typical = np.exp(draws.intercept + 3 * draws.beta[:, 0]).mean()
    expected = typical * np.exp(np.median(posterior.scalars["category_tau"]) ** 2 / 2)
    assert_allclose(fit.predict(NEW)[:3], expected, rtol=0.01)
    posterior.scalars["category_tau"][:, ::50] = 1e3
    assert_allclose(fit.predict(NEW)[:3], expected, rtol=0.02)


def test_a_mode_gives_a_new_level_nothing_and_two_levels_their_midpoint():
    fit = estimator(method="map").fit(X, Y)
    with pytest.warns(br.ModelWarning, match="'side' has the level 'middle'"):
        found = fit.predict(NEW.assign(side="middle"))
    assert found[0] == pytest.approx(fit.intercept_ + 3 * fit.coef_[0] + fit.coef_[-1] / 2)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"penalty_factor": {"town": 0}}, {"town": "new"}, "'new'.*Only a penalised"),
        ({"penalty_factor": {"side": 0}}, {"side": "middle"}, "'middle'.*Only a penalised"),
        ({"prior": "flat"}, {"side": "middle"}, "'middle'.*Only a penalised"),
        ({}, {"town": "T01"}, "'T01'.*It knows 't01'.*case or spaces"),
        ({}, {"side": "left "}, "'left '.*It knows 'left'.*case or spaces"),
    ],
)
def test_a_new_level_is_refused_if_unpenalised_or_misspelt(options, change, message):
    with pytest.raises(ValueError, match=message):
        estimator(method="map", **options).fit(X, Y).predict(X.assign(**change))


def test_saved_selected_and_distributed_fits_predict_new_levels(tmp_path):
    fit = estimator(prior="horseshoe").fit(X, Y)
    small, expected = fit.select(size=3, folds=2).model, fit.predict_interval(NEW, kind="mean")
    assert_allclose(small.predict_interval(NEW, kind="mean"), expected, atol=1e-6)
    fit.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    assert_allclose(loaded.predict_interval(NEW, kind="mean"), expected)
    assert_allclose(loaded.selection_.model.predict_interval(NEW), small.predict_interval(NEW))
    lazy = loaded.predict_interval(dd.from_pandas(NEW, npartitions=2), kind="mean")
    assert_allclose(lazy.compute(), expected)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
def test_cross_validation_scores_a_rare_level(likelihood):
    frame = X.astype({"town": str}).assign(flag=np.where(X.index == 9, "yes", "no"))
    frame.loc[0, "town"], y = "alone", Y if likelihood == "gaussian" else Y.gt(1)
    assert np.isfinite(cross_val_score(estimator(likelihood), frame, y, cv=3)).all()
    search = GridSearchCV(estimator(likelihood, method="map"), {"prior__lam": [1e6, 1.0]}, cv=3)
    assert search.fit(frame, y).best_params_ == {"prior__lam": 1.0}


def test_the_command_line_shows_levels_and_warns_of_new_ones(tmp_path):
    X.assign(y=Y).to_csv(tmp_path / "old.csv", index=False)
    NEW.to_csv(tmp_path / "new.csv", index=False)
    old, new, saved = (str(tmp_path / name) for name in ("old.csv", "new.csv", "fit.nc"))
    fitted = CliRunner().invoke(app, ["fit", old, "--target", "y", "--save", saved])
    assert "difference from the average of the levels" in fitted.stdout
    assert "Prior scale τ of town" in fitted.stdout
    with warnings.catch_warnings(action="always"):
        predicted = CliRunner().invoke(app, ["predict", saved, new])
    assert "'new', 'other', which the fit never saw" in predicted.stderr
    found = pd.read_csv(io.StringIO(predicted.stdout))
    assert_allclose(found[["lower", "upper"]], br.load(saved).predict_interval(NEW))


# Scales


def test_each_scale_is_labelled_in_arviz_and_in_the_report(tmp_path):
    frame = X[["town"]].assign(ward=np.resize(list("abcde"), len(X)))
    fit = estimator().fit(frame, Y)
    tau = fit.idata_["posterior"]["category_tau"]
    assert tau.dims == ("chain", "draw", "category")
    assert tau.sel(category="town").median() > tau.sel(category="ward").median()
    assert "Prior scale τ of ward" in fit_html(fit.result_)
    posterior = replace(fit.result_.estimate, acceptance={"level_shift": 0.5})
    fit.result_ = replace(fit.result_, estimate=posterior)
    fit.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "matters most is town, which typically moves y up or down by about" in page
    assert "level shift" in page
    assert "could not be computed" not in page

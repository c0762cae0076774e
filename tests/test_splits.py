"""Groups and folds, against scikit-learn's cross-validation and against refitting by hand."""

import json

import arviz as az
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import linear_model
from sklearn import model_selection as ms

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.data.splits import Splits
from bayesreg.engines import dispatch
from bayesreg.engines.settings import Settings
from bayesreg.evaluation import holdout
from tests.cli.running import run
from tests.simulation import estimator, simulate

X, Y = simulate()
GROUPS = np.random.default_rng(1).permutation(np.repeat(np.arange(8), [3, 5, 6, 7, 8, 9, 10, 12]))
NAMES = np.array([f"clinic-{k}" for k in GROUPS])
LAMS = np.array([30.0, 3.0])
SPLITTERS = [
    (ms.TimeSeriesSplit(3, gap=2), None),
    (ms.KFold(4, shuffle=True, random_state=0), None),
    (ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), None),
    (ms.ShuffleSplit(3, test_size=10, train_size=30, random_state=0), None),
    (ms.PredefinedSplit(np.arange(60) % 4 - 1), None),
    (ms.GroupKFold(3), GROUPS),
    (ms.LeaveOneGroupOut(), GROUPS),
    (ms.GroupShuffleSplit(3, test_size=2, random_state=0), GROUPS),
]


def subjects():
    """Return 40 subjects of 4 rows, 100 columns that describe the subject, and an unrelated y."""
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    y = rng.normal(size=40)[subject] + 0.2 * rng.normal(size=160)
    return rng.normal(size=(40, 100))[subject], y, subject


def flat_scores(x, y, splits):
    """Return each row's mean log density over its tests, under a flat prior with σ = 1."""
    design, sums, tests = np.c_[np.ones(len(y)), x], np.zeros(len(y)), np.zeros(len(y))
    for train, test in splits:
        covariance = np.linalg.inv(design[train].T @ design[train])
        mean = design[test] @ covariance @ design[train].T @ y[train]
        variance = 1 + np.sum(design[test] @ covariance * design[test], axis=1)
        sums[test] += stats.norm.logpdf(y[test], mean, np.sqrt(variance))
        tests[test] += 1
    return sums / np.where(tests > 0, tests, np.nan)


@pytest.mark.filterwarnings("error::bayesreg.ModelWarning")
@pytest.mark.parametrize("prior", ["lasso", "ridge"])
def test_subjects_that_are_held_out_whole_cannot_be_memorised(prior):
    x, y, subject = subjects()
    assert br.path(x, y, prior).cv.error.min() < 0.1 * y.var()
    cv = br.path(x, y, prior, groups=subject).cv
    assert abs(cv.error.min() - y.var()) < 2 * cv.standard_error[cv.best]
    fit = br.BayesianRegressor(prior, method="map", random_state=0).fit(x, y, groups=subject)
    assert fit.lam_ == pytest.approx(cv.lam_min)


def test_the_command_line_holds_subjects_out_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y, subject = subjects()
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y, fold=subject % 5)
    frame.assign(id=[f"{k:03}" for k in subject]).to_csv("data.csv", index=False)
    command = "fit data.csv --target y --method map --seed 0 --groups id"
    for options, folds in (("--drop fold --folds 4", 4), ("--folds fold", subject % 5)):
        found = json.loads(run(f"{command} {options} --json").stdout)
        cv = br.path(x, y, groups=subject, folds=folds).cv
        assert found["parameters"]["lam"]["estimate"] == pytest.approx(cv.lam_min)
        assert cv.error.min() > 0.5 * y.var()
        assert (found["groups"], found["folds"], len(found["coefficients"])) == (40, cv.folds, 100)
    assert "whole groups, 40 in all" in run(command).stdout
    assert len(json.loads(run(f"{command} --keep id,x0 --json").stdout)["coefficients"]) == 41
    assert "at least 2" in run(f"{command} --folds 1", status=2).stderr
    assert "--folds is 'absent'" in run(f"{command} --folds absent", status=2).stderr
    assert "different columns" in run(f"{command} --folds y", status=2).stderr


@pytest.mark.parametrize(("splitter", "groups"), SPLITTERS)
@pytest.mark.parametrize("prior", ["lasso", "ridge"])
@pytest.mark.parametrize("columns", [0, 70])
def test_a_splitter_s_curve_is_that_of_refitting(splitter, groups, prior, columns):
    x, errors = np.c_[X, np.random.default_rng(2).normal(size=(60, columns))], []
    for train, test in splitter.split(x, Y, groups):
        peers = {
            "lasso": [linear_model.Lasso(lam / 120, tol=1e-10, max_iter=10**5) for lam in LAMS],
            "ridge": [linear_model.Ridge(lam * len(train) / 60) for lam in LAMS],
        }
        errors.append([Y[test] - p.fit(x[train], Y[train]).predict(x[test]) for p in peers[prior]])
    curve = br.path(x, Y, prior, LAMS, False, groups=groups, folds=splitter).cv
    assert_allclose(curve.error, np.mean(np.hstack(errors) ** 2, axis=1), rtol=1e-3)


def test_repeating_the_same_folds_adds_no_precision():
    pairs = list(ms.KFold(5).split(X))
    once, thrice = (br.path(X, Y, lams=LAMS, folds=folds).cv for folds in (pairs, 3 * pairs))
    assert_allclose(thrice.standard_error, once.standard_error)


@pytest.mark.parametrize(("splitter", "groups"), SPLITTERS)
def test_loo_with_a_splitter_is_that_of_refitting(splitter, groups):
    model = estimator(prior="flat", sigma=1.0, folds=splitter)
    found = model.fit(X, Y, groups=groups).loo()
    expected = flat_scores(X, Y, splitter.split(X, Y, groups))
    assert_array_equal(np.isnan(found.log_density), np.isnan(expected))
    # A density averaged over 2,000 draws has a relative error of about 1/√2000.
    assert np.nanmedian(np.abs(found.log_density - expected)) < 2000**-0.5
    assert found.elpd == pytest.approx(np.nansum(found.log_density))
    assert any("in no test set" in note for note in found.notes) == np.isnan(expected).any()


def test_standard_errors_count_groups():
    groups = np.arange(60) // 6
    fits = {k: estimator().fit(X[:, k:], Y, groups=groups) for k in (0, 1)}
    loos = {str(k): fit.loo() for k, fit in fits.items()}
    first, second = (np.bincount(groups, loo.log_density) for loo in loos.values())
    assert_allclose(loos["0"].elpd_i, first)
    assert loos["0"].se == pytest.approx(10 * stats.sem(first))
    table = br.compare(fits)
    assert table["dse"].max() == pytest.approx(np.sqrt(10 * np.var(first - second)))
    assert_allclose(az.compare(loos, round_to="none")["dse"], table["dse"])
    assert "whole groups, 10 in all" in table.attrs["notes"][0]
    with pytest.raises(ValueError, match="groups differ"):
        br.compare({"a": fits[0], "b": estimator().fit(X, Y)})
    with pytest.raises(ValueError, match="refit=False"):
        fits[0].loo(refit=False)


def test_selection_counts_copies_of_a_row_as_one_group():
    x, y, groups = X.repeat(4, 0), Y.repeat(4), np.arange(60).repeat(4)
    options = {"prior": "flat", "sigma": 1.0}
    plain = estimator(**options).fit(X, Y).select(folds=np.arange(60) % 3)
    found = estimator(**options).fit(x, y, groups=groups).select(folds=groups % 3)
    assert found.se[0] / found.excess_loss[0] == pytest.approx(
        plain.se[0] / plain.excess_loss[0], rel=0.25
    )
    assert "whole groups, 60 in all, in 3 folds" in found.notes[-1]


def test_selection_in_order_of_time_scores_only_the_later_rows():
    found = estimator(folds=ms.TimeSeriesSplit(3)).fit(X, Y).select()
    assert found.observations == 45
    assert not any("never held out" in note for note in found.notes)


@pytest.mark.parametrize(
    ("prior", "distribution"),
    [(br.Normal(tau=2.0), stats.norm), (br.Laplace(tau=2.0), stats.laplace)],
)
def test_a_held_out_level_is_drawn_from_its_prior(prior, distribution):
    frame = pd.DataFrame({"x": X[:, 0], "clinic": NAMES})
    fit = estimator(prior=prior, sigma=1.0).fit(frame, Y + 5 * (GROUPS == 7), groups=NAMES)
    level = fit.result_.draws("").beta[:, -1]
    draws = holdout.refit(fit.result_, 1.0 * (GROUPS == 7), 0, 4000)[1].beta[:, -1]
    assert level.mean() > 3
    assert stats.kstest(draws[::4], distribution(scale=2.0).cdf).pvalue > 1e-3


def test_a_held_out_level_follows_the_scale_that_its_category_learns():
    frame = pd.DataFrame({"x": X[:, 0], "clinic": NAMES})
    model = estimator(sigma=1.0).fit(frame, Y + 3 * GROUPS, groups=NAMES).result_.model
    rest = holdout.without(model, 1.0 * (GROUPS == 7))
    drawn = dispatch.sample(rest, Settings(0, draws=1000, n_jobs=1))
    ratios = drawn.beta[..., -1] / drawn.labelled["tau[clinic]"]
    assert stats.kstest(ratios.ravel()[::4], "norm").pvalue > 1e-3


def test_a_group_that_is_an_unpenalised_predictor_cannot_be_held_out():
    fit = estimator(prior="flat").fit(pd.DataFrame({"clinic": NAMES}), Y, groups=NAMES)
    with pytest.raises(ValueError, match="No group can be held out"):
        fit.loo()


@pytest.mark.parametrize("prior", ["lasso", "ridge"])
@pytest.mark.parametrize("columns", [0, 70])
def test_a_fold_that_leaves_an_unpenalised_column_undetermined_is_not_scored(prior, columns):
    x = np.c_[GROUPS == 0, X, np.random.default_rng(2).normal(size=(60, columns))]
    options = {"groups": GROUPS, "penalty_factor": {"x0": 0}}
    assert br.path(x, Y, prior, LAMS, **options).cv.folds == 7
    with pytest.raises(ValueError, match="Nothing can be held out"):
        br.path(x, Y, prior, LAMS, folds=np.where(GROUPS, -1, 0), **options).cv  # noqa: B018


def test_a_group_with_all_of_a_class_is_in_every_training_set():
    rows = read_dataset(X, 1.0 * (GROUPS == 3), groups=GROUPS).rows
    assert_array_equal(Splits(rows, support=(0, 1)).coverage, GROUPS != 3)
    with pytest.raises(ValueError, match="Nothing can be held out"):
        br.BayesianClassifier(method="map").fit(X, GROUPS > 3, groups=GROUPS > 3)


@pytest.mark.parametrize(
    "form",
    [list, pd.Series, pd.Categorical, pl.Series, lambda v: pl.Series(v, dtype=pl.Categorical)],
)
def test_groups_may_be_labels_of_any_kind(form):
    assert_array_equal(read_dataset(X, Y, groups=form(NAMES.tolist())).rows.groups, GROUPS)


def test_rows_of_zero_weight_are_dropped_in_step(tmp_path):
    weights, folds = np.resize([1, 0, 2, 3, 1], 60), GROUPS % 3
    kept, labels = weights > 0, np.where(weights > 0, NAMES, None)
    pairs = list(ms.PredefinedSplit(folds).split())
    options = {"sample_weight": weights[kept], "groups": GROUPS[kept], "folds": folds[kept]}
    expected = br.path(X[kept], Y[kept], lams=LAMS, **options).cv.error
    for given in (folds, pairs, ms.PredefinedSplit(folds)):
        found = br.path(X, Y, lams=LAMS, sample_weight=weights, groups=labels, folds=given)
        assert_allclose(found.cv.error, expected)
    fit = estimator(folds=folds).fit(X, Y, weights, groups=labels)
    fit.save(tmp_path / "fit.nc", data=True)
    loaded = br.load(tmp_path / "fit.nc")
    assert loaded.loo(folds=folds).elpd == fit.loo().elpd
    assert_array_equal(loaded.folds[kept], folds[kept])


@pytest.mark.parametrize(
    ("groups", "folds", "message"),
    [
        (GROUPS[1:], None, "60 rows but groups has 59"),
        ([np.nan, *NAMES[1:].tolist()], None, "groups is missing in 1 row"),
        (pl.Series([None, *GROUPS[1:].tolist()]), None, "groups is missing in 1 row"),
        (np.ones(60), None, "only one group"),
        (GROUPS, np.arange(60) % 3, "cuts through"),
        (GROUPS, ms.KFold(3), "cuts through"),
        (GROUPS, ms.TimeSeriesSplit(3), "cuts through"),
        (None, ms.GroupKFold(3), "Pass groups= to fit"),
        (None, np.arange(59), "60 rows but folds has 59"),
        (None, np.zeros(60), "one fold"),
        (None, np.linspace(0, 1, 60), "whole number"),
        (None, [(range(40), range(30, 60))], "same row"),
        (None, [(range(40), range(40, 61))], "from 0 to 59"),
        (None, ms.KFold().split(X), "generator"),
        (None, ms.KFold, "instance"),
        *((None, folds, "at least 2") for folds in (1, 2.5, True, "five")),
    ],
)
def test_bad_groups_and_folds_are_refused(groups, folds, message):
    with pytest.raises(ValueError, match=message):
        estimator(folds=folds).fit(X, Y, groups=groups)


def test_scikit_learn_routes_groups_to_the_splitter_and_to_the_fit():
    model = estimator(method="map", folds=ms.GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        found = ms.cross_validate(
            model, X, Y, cv=ms.GroupKFold(2), params={"groups": GROUPS}, return_estimator=True
        )
    assert sum(fit.result_.data.n_groups for fit in found["estimator"]) == 8


def test_only_a_file_with_the_rows_has_the_splits(tmp_path):
    splitter = ms.GroupShuffleSplit(3, test_size=2)
    fit = estimator(folds=splitter).fit(X, Y, np.arange(60) > 0, groups=NAMES)
    fit.save(tmp_path / "whole.nc", data=True)
    loaded = br.load(tmp_path / "whole.nc")
    assert_array_equal(loaded.loo().log_density, fit.loo().log_density)
    assert_array_equal(loaded.select().excess_loss, fit.select().excess_loss)
    again = sklearn.clone(loaded).fit(X, Y, np.arange(60) > 0, groups=NAMES)
    assert_array_equal(again.result_.data.rows.folds, fit.result_.data.rows.folds)
    fit.save(tmp_path / "bare.nc")
    assert b"clinic" not in (tmp_path / "bare.nc").read_bytes()
    with az.from_netcdf(tmp_path / "bare.nc") as tree:
        assert not {59, 60} & {size for node in tree.subtree for size in node.sizes.values()}
    bare = br.load(tmp_path / "bare.nc")
    assert (bare.folds, len(bare.result_.data.weightless)) == (None, 0)


def test_the_report_says_what_was_held_out(tmp_path):
    estimator().fit(X, Y, groups=NAMES).report(tmp_path / "fit.html")
    text = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "hold out whole groups, 8 in all, in 5 folds" in text
    assert "from all the others" not in text


@pytest.mark.parametrize("prior", ["lasso", "ridge"])
def test_dask_data_have_the_folds_that_they_have_in_memory(prior):
    x, y, subject = subjects()
    order = np.random.default_rng(0).permutation(160)
    x, y, subject = x[order], y[order], subject[order]
    for options in ({"groups": subject}, {"groups": subject, "folds": subject % 3}):
        expected = br.path(x, y, prior, LAMS, **options).cv.error
        found = br.path(da.from_array(x, (50, 100)), y, prior, LAMS, **options).cv.error
        assert_allclose(found, expected, rtol=1e-4)


def test_a_dask_fit_is_validated_on_its_groups():
    frame = pd.DataFrame(X).add_prefix("x").assign(y=Y, clinic=NAMES, w=1.0 * (np.arange(60) > 19))
    parts = dd.from_pandas(frame, npartitions=3)
    columns, model = list(frame)[:4], estimator(prior="flat", sigma=1.0)
    fit = model.fit(parts[columns], parts["y"], parts["w"], groups=parts["clinic"])
    x, y, groups = X[20:], Y[20:], GROUPS[20:]
    expected = flat_scores(x, y, ms.LeaveOneGroupOut().split(x, y, groups))
    assert np.median(np.abs(fit.loo().log_density - expected)) < 2000**-0.5
    assert "whole groups" in fit.select().notes[-1]
    with pytest.raises(ValueError, match="split when they are fitted"):
        fit.loo(folds=3)
    with pytest.raises(ValueError, match="needs the rows in memory"):
        model.set_params(folds=ms.KFold()).fit(parts[columns], parts["y"])


def test_a_category_s_scale_is_saved_and_printed_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"x": X[:, 0], "clinic": NAMES, "y": Y}).to_csv("data.csv", index=False)
    found = json.loads(run("fit data.csv --target y --seed 0 --save fit.nc --json").stdout)
    loaded = br.load("fit.nc")
    draws = loaded.result_.estimate.labelled["tau[clinic]"]
    assert found["parameters"]["tau[clinic]"]["estimate"] == pytest.approx(np.median(draws))
    assert found["acceptance_rates"] == loaded.acceptance_rates_
    with az.from_netcdf("fit.nc") as tree:
        assert_array_equal(tree.posterior["category_tau"].sel(category="clinic"), draws)

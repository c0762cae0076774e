"""Paths, and the constrained form."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, special, stats
from sklearn.linear_model import lars_path

import bayesreg as br
from bayesreg.engines.modes import freedom
from reports import datasets
from tests.optimality import fit_map, problem


@pytest.mark.parametrize("data", [datasets.diabetes, datasets.diabetes_wide])
def test_the_lasso_path_is_that_of_least_angle_regression(data):
    x, y = (np.asarray(part) for part in data())
    alphas, _, knots = lars_path(x - x.mean(axis=0), y - y.mean(), method="lasso", max_iter=60)
    found = br.path(x, y, lams=2 * len(y) * alphas, standardize=False)
    assert_allclose(found.coef, knots.T, atol=1e-7)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic", "poisson", "negative_binomial"])
@pytest.mark.parametrize("prior", ["lasso", "elastic_net"])
def test_the_default_path_starts_where_the_first_coefficient_enters(likelihood, prior):
    x, y = problem(60, 6, likelihood)
    options = {"likelihood": likelihood, "penalty_factor": [0, 1, 2, 1, 1, 1], "tol": 0}
    lams = br.path(x, y, prior, n_lams=4, **options).lams
    edge = br.path(x, y, prior, lams[0] * np.array([1.0001, 0.9999]), **options)
    assert_array_equal(np.count_nonzero(edge.coef, axis=1), [1, 2])


@pytest.mark.parametrize(("shape", "span"), [((40, 5), 1e-3), ((20, 50), 1e-2)])
def test_the_default_grid(shape, span):
    found = br.path(*problem(*shape))
    assert_allclose(found.lams, np.geomspace(1, span, 100) * found.lams[0])
    assert found.coef.shape == (100, shape[1])
    assert not found.coef[0].any()


@pytest.mark.parametrize("prior", [br.Laplace, br.Normal, br.ElasticNet, br.AdaptiveLaplace])
@pytest.mark.parametrize(
    "likelihood", ["gaussian", "student_t", "logistic", "poisson", "negative_binomial"]
)
def test_each_point_is_the_mode_at_its_penalty(prior, likelihood):
    x, y = problem(80, 6, likelihood)
    data = {"sample_weight": np.resize([1, 2], 80), "offset": np.linspace(0, 1, 80)}
    lams = [5.0, 40.0, 0.5, 5.0]
    found = br.path(x, y, prior(), lams, likelihood=likelihood, tol=0, **data)
    for lam, beta, intercept in zip(lams, found.coef, found.intercept, strict=True):
        fit = fit_map(prior(lam), x, y, likelihood, **data)
        assert_allclose([*beta, intercept], np.append(fit.coef_, fit.intercept_), atol=1e-8)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("tol", [1e-4, 1e-7])
def test_the_tolerance_bounds_the_duality_gap(kind, tol):
    x, y = problem(150, 40, "logistic", density=0.3)
    found = br.path(kind(x), y, likelihood="logistic", standardize=False, n_lams=30, tol=tol)
    null = 2 * len(y) * stats.bernoulli.entropy(y.mean())
    for lam, beta, intercept in zip(found.lams, found.coef, found.intercept, strict=True):
        eta = x @ beta + intercept
        primal = 2 * np.sum(np.logaddexp(0, eta) - y * eta) + lam * np.abs(beta).sum()
        mean = special.expit(eta)
        r = y - mean
        r -= mean * (1 - mean) * r.sum() / (mean @ (1 - mean))
        r /= max(1, 2 * np.abs(r @ x).max() / lam)
        assert -1e-10 < primal - 2 * stats.bernoulli.entropy(y - r).sum() <= tol * null


@pytest.mark.parametrize("shape", [(50, 8), (15, 60)])
@pytest.mark.parametrize("prior", ["lasso", "ridge", "elastic_net"])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
def test_degrees_of_freedom_are_the_divergence_of_the_fit(shape, prior, kind):
    x, y = problem(*shape)
    options = {"standardize": False, "penalty_factor": np.arange(shape[1]) > 0, "tol": 0}

    def fit(response):
        return br.path(kind(x), response, prior, [2.0], **options)

    def fitted(response):
        found = fit(response)
        return x @ found.coef[0] + found.intercept

    base, nudges = fitted(y), 1e-5 * np.eye(len(y))
    divergence = sum((fitted(y + nudge) - base) @ nudge for nudge in nudges) / 1e-10
    assert_allclose(fit(y).df, divergence - 1, rtol=1e-6)


def test_a_probed_trace_is_close_to_the_exact_one(monkeypatch):
    x, y = problem(600, 300, "poisson", density=0.05)
    options = {"prior": "ridge", "lams": [100.0], "likelihood": "poisson"}
    exact = br.path(x, y, **options).df
    monkeypatch.setattr(freedom, "LARGEST_EXACT", 10)
    assert_allclose(br.path(sparse.csc_array(x), y, **options).df, exact, rtol=0.01)


def test_the_bayesian_ridge_path_has_the_normal_band():
    x, y = problem(40, 3)
    options = {"standardize": False, "sigma": 1.5, "posterior": True, "prob": 0.8}
    found = br.path(x, y, "ridge", [50.0, 2.0], **options)
    centred = x - x.mean(axis=0)
    variances = [
        np.diag(np.linalg.inv(centred.T @ centred + lam * np.eye(3))) for lam in found.lams
    ]
    z, sd = stats.norm.ppf(0.9), 1.5 * np.sqrt(variances)
    error = np.sqrt(0.9 * 0.1 / 4000) / stats.norm.pdf(z)
    assert_allclose(found.posterior.mean, found.coef)
    assert_allclose((found.posterior.upper - found.coef) / sd, z, atol=4.5 * error)
    assert_allclose((found.posterior.lower - found.coef) / sd, -z, atol=4.5 * error)


def test_the_bayesian_lasso_path_has_a_mean_that_is_not_zero():
    found = br.path(
        [[-1], [0], [1]], [0, 1, 5], lams=[12], standardize=False, sigma=1, posterior=True
    )
    assert found.coef[0, 0] == 0
    assert found.posterior.lower[0, 0] < 0.1 < found.posterior.mean[0, 0]


def test_tables_and_labels_keep_their_names():
    x, y = problem(60, 2, "logistic")
    table = pd.DataFrame({"a": x[:, 0], "$b_$": x[:, 1], "g": np.resize(list("uvw"), 60)})
    found = br.path(table, np.where(y, "yes", "no"), likelihood="logistic", n_lams=5)
    frame = found.to_frame()
    assert frame.shape == (5, 5)
    assert frame["a"].iloc[-1] > 0 > frame["$b_$"].iloc[-1]
    assert_array_equal(frame.index, found.lams)
    figure = Figure()
    found.plot(figure.add_subplot())
    figure.draw_without_rendering()


@pytest.mark.parametrize(("against", "attribute"), [("lam", "lams"), ("df", "df"), ("t", "size")])
def test_plots_draw_the_path_on_the_callers_axes(against, attribute):
    found, ax = br.path(*problem(50, 12), "ridge", n_lams=9, posterior=True), Figure().add_subplot()
    assert found.plot(ax, against=against, most=3) is ax
    line = next(line for line in ax.lines if line.get_label() == "x0")
    assert_array_equal(line.get_xydata().T, [getattr(found, attribute), found.coef[:, 0]])
    assert len(ax.collections[0].get_segments()) == 9


def test_the_cross_validation_plot_marks_both_choices():
    found = br.path(*problem(50, 12))
    marks = [line.get_xdata()[0] for line in found.plot_cv(Figure().add_subplot()).lines[1:]]
    assert marks == [found.cv.lam_min, found.cv.lam_1se]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lams": [1, -1]}, "lam must be"),
        ({"lams": [1, np.nan]}, "lam must be"),
        ({"lams": []}, "one or more"),
        ({"lams": [1, 0]}, "lam=0 has no unique solution"),
        ({"prior": "flat"}, "no penalty"),
        ({"prior": "horseshoe"}, "no posterior mode"),
        ({"folds": 1}, "folds"),
        ({"prob": 90}, "prob"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        br.path(*problem(10, 20), **options)


def test_an_unfinished_path_warns():
    with pytest.warns(br.ConvergenceWarning, match="of 100 penalties"):
        br.path(*problem(50, 20), max_iter=1)


@pytest.mark.parametrize("prior", ["lasso", "ridge", "elastic_net"])
@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_constant_columns_have_a_flat_path(prior, likelihood):
    found = br.path(np.ones((6, 2)), np.arange(6), prior, likelihood=likelihood, n_lams=3)
    assert not found.coef.any()
    assert not found.df.any()
    assert np.isfinite(found.cv.error).all()


@pytest.mark.parametrize(("prior", "power"), [("lasso", 1), ("ridge", 2)])
def test_the_penalty_for_a_size_solves_the_constrained_problem(prior, power):
    x, y = problem(30, 3)
    lam = br.lam_for_size(x, y, 0.7, prior, standardize=False)
    split = np.hstack([x, -x]) - np.append(x.mean(axis=0), -x.mean(axis=0))
    parts = optimize.minimize(
        lambda b: np.mean((y - y.mean() - split @ b) ** 2),
        np.full(6, 0.01),
        bounds=[(0, None)] * 6,
        constraints={"type": "ineq", "fun": lambda b: 0.7 - np.sum(b**power)},
        tol=1e-14,
    ).x
    assert_allclose(br.path(x, y, prior, [lam], False).coef[0], parts[:3] - parts[3:], atol=1e-6)
    assert_allclose(br.size_for_lam(x, y, lam, prior, standardize=False), 0.7, rtol=1e-10)


def test_the_ends_of_the_constraint():
    x, y = problem(30, 3)
    assert br.lam_for_size(x, y, 1e3) == br.lam_for_df(x, y, 3) == 0
    assert br.lam_for_size(x, y, 0, "ridge") == np.inf
    assert_allclose(br.lam_for_size(x, y, 0), br.path(x, y).lams[0])


def test_the_penalty_for_five_degrees_of_freedom_on_prostate():
    table, y, train = datasets.prostate()
    x, y = ((table - table.mean()) / table.std())[train], y[train]
    lam = br.lam_for_df(x, y, 5, standardize=False, fit_intercept=False)
    assert_allclose(lam, 24.17643, rtol=1e-6)


def test_the_lasso_penalty_for_a_count_is_a_knot():
    x, y = datasets.diabetes()
    alphas = lars_path(x.to_numpy(), (y - y.mean()).to_numpy(), method="lasso")[0]
    assert_allclose(br.lam_for_df(x, y, 4, "lasso", standardize=False), 2 * len(y) * alphas[4])

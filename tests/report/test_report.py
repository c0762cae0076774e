import re
import shutil
from dataclasses import replace

import dask.array as da
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright
from scipy import optimize, sparse, special, stats

import bayesreg as br
from bayesreg.report import fit_html, fit_page
from bayesreg.report.accuracy import accuracy_sections
from bayesreg.report.classical import unpenalised
from bayesreg.report.effects import Effects
from bayesreg.report.overlap import overlap_section
from bayesreg.report.sensitivity import sensitivity_section
from bayesreg.support.text import number

RNG = np.random.default_rng(0)
NAMES = ["<script>alert(1)</script>", "$a_$", "=1+1", "体重", "{{ 7 * 7 }}", "long_" * 30]
X = pd.DataFrame(RNG.normal(size=(300, 6)), columns=NAMES)
SIGNAL = X.to_numpy() @ [2, -1.5, 1, 0.5, 0, 0]
Y = pd.Series(SIGNAL + RNG.normal(size=300), name="</title><b>y")


def ridge(x=X, y=Y, prior="ridge", weights=None, **options):
    return br.BayesianRegressor(prior, **{"random_state": 0} | options).fit(x, y, weights)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def test_the_page_in_a_browser(browser, tmp_path):
    model = ridge()
    model.select(folds=2)
    # The user's own settings must neither break the figures nor be changed by them.
    with matplotlib.rc_context({"text.usetex": True}):
        before = dict(matplotlib.rcParams.copy().items()), pyplot.get_fignums()
        model.report(tmp_path / "report.html")
        assert (dict(matplotlib.rcParams.copy().items()), pyplot.get_fignums()) == before
    page, events = browser.new_page(), []
    for event in ("request", "console", "dialog", "pageerror"):
        page.on(event, lambda happening: events.append(getattr(happening, "url", happening)))
    page.goto((tmp_path / "report.html").as_uri())
    assert events == [(tmp_path / "report.html").as_uri()]
    assert page.locator("script, b").count() == 0
    assert page.title() == f"What predicts {Y.name}?"
    assert page.locator("section h2").first.inner_text() == "This fit passed its checks"
    assert page.locator("#part-1 td:first-child").all_inner_texts()[:4] == NAMES[:4]
    assert number(model.coef_[0]) in page.locator("#part-1 tbody tr").first.inner_text()
    in_figures = " ".join(page.locator("svg text").all_text_contents())
    assert all(name[:12] in in_figures for name in NAMES[:4])
    for width in (1200, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert all(svg.bounding_box()["width"] > 250 for svg in page.locator("svg").all())


def test_the_notebook_display_is_short_and_escaped():
    fragment = fit_html(ridge().result_)
    assert "&lt;script&gt;" in fragment
    assert "<script" not in fragment
    assert "<html" not in fragment


@pytest.mark.parametrize(
    ("likelihood", "y", "expected"),
    [
        ("student_t", Y, "allows for outliers"),
        ("negative_binomial", RNG.poisson(np.exp(SIGNAL / 3)), "being multiplied by exp("),
        ("logistic", np.where(Y > 0, "yes", "no"), "the odds of y = yes"),
    ],
)
def test_other_likelihoods(text_of, likelihood, y, expected):
    kind = br.BayesianClassifier if likelihood == "logistic" else br.BayesianRegressor
    model = kind("ridge", likelihood=likelihood, random_state=0).fit(X[NAMES[:4]], y)
    text = text_of(model.result_)
    assert expected in text
    assert "Leave-one-out calibration" in text


def test_a_map_fit_says_what_is_left_out(text_of):
    text = text_of(ridge(sparse.csr_array(X), prior="lasso", method="map").result_)
    assert "calibration and the predictive check are left out" in text
    assert "Cross-validation decided" in text


def test_a_fit_of_dask_data_says_what_was_sampled(text_of):
    x = RNG.normal(size=(12_000, 2))
    y = x[:, 0] + RNG.normal(size=12_000)
    text = text_of(ridge(da.from_array(x, 5000), da.from_array(y, 5000), draws=200).result_)
    assert "The fit used all 12,000 rows. The checks here use a random sample of 5,000." in text


def test_four_thousand_predictors_show_the_largest(text_of):
    x = RNG.normal(size=(40, 4000))
    model = ridge(x, 3 * x[:, 1234] + RNG.normal(size=40), draws=100)
    text = text_of(model.result_)
    assert "30 largest of 4,000" in text
    assert "one more unit of x1234 " in text
    assert "no answer unless there are more rows" in text


@pytest.mark.parametrize(
    "options",
    [
        {"x": np.ones((300, 2))},
        {"draws": 1, "chains": 1},
        {"prior": "flat", "fit_intercept": False},
    ],
    ids=["constant columns", "one draw", "flat"],
)
def test_degenerate_fits_get_a_page(no_figures, options):
    page = fit_page.fit_page(ridge(**options).result_, None)
    assert not re.search(r"\bnan\b|could not be computed", repr(page))


def test_a_refit_that_is_refused_costs_only_its_own_section(no_figures, monkeypatch):
    fit = ridge(draws=100).result_
    monkeypatch.setattr("bayesreg.engines.dispatch.require_memory", lambda *_: bytearray(2**62))
    page = fit_page.fit_page(fit, None)
    assert page.verdict.tone == "caution"
    assert page.sections[-3].finding.lead == "“Does the prior matter?” could not be computed."


def test_unconverged_and_divergent_fits_are_condemned(no_figures):
    fit = ridge(draws=200).result_
    apart = replace(
        fit.estimate, sampler="gibbs", beta=fit.estimate.beta + np.arange(4)[:, None, None]
    )
    divergent = replace(
        fit.estimate, sampler="nuts", stats={"diverging": np.eye(4, 200, dtype=bool)}
    )
    for estimate, cause in ((apart, "have not converged for"), (divergent, "diverged in 4 draws")):
        page = fit_page.fit_page(replace(fit, estimate=estimate), None)
        assert page.verdict.lead == "Do not rely on this fit yet"
        assert cause in page.sections[-2].finding.text


def test_dishonest_intervals_and_useless_predictors_are_flagged(no_figures):
    def leads(model):
        return [section.finding.lead for section in accuracy_sections(model.result_)]

    assert leads(ridge(sigma=0.5, draws=100))[1] == "Its intervals are too narrow."
    assert leads(ridge(sigma=3.0, draws=100))[1] == "Its intervals are wider than they need be."
    assert "no better than the average" in leads(ridge(X[NAMES[4:]], draws=100))[0]


def test_sensitivity_refits_ridge_at_other_penalties():
    section = sensitivity_section(Effects.of(ridge(prior=br.Normal(lam=300.0)).result_, 30))
    assert section.finding.tone == "caution"
    z = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    slopes = [np.linalg.solve(z.T @ z + lam * np.eye(6), z.T @ Y)[0] for lam in (1200, 300, 75)]
    assert section.blocks[1].rows[0][1:4] == [number(b / X[NAMES[0]].std(ddof=0)) for b in slopes]


def test_overlap_names_the_near_copies():
    section = overlap_section(
        Effects.of(ridge(X.assign(copy=X["体重"] + X["=1+1"] / 100)).result_, 30)
    )
    assert section.finding.lead == "Some predictors overlap."
    assert {"copy", "体重"} <= {row[0] for row in section.blocks[1].rows[:3]}


def test_least_squares_with_a_category_and_a_duplicate():
    level = np.resize(list("aabc"), 300)
    table = pd.DataFrame({"x": X["=1+1"], "u": X["体重"], "v": X["体重"], "level": level})
    point, reach = unpenalised(ridge(table).result_)
    design = np.column_stack([X["=1+1"], X["体重"], level == "b", level == "c", np.ones(300)])
    beta, rss = np.linalg.lstsq(design, Y)[:2]
    error = np.sqrt(rss[0] / 295 * np.linalg.inv(design.T @ design)[0, 0])
    assert_allclose([point[0], reach[0]], [beta[0], stats.t.ppf(0.95, 295) * error])
    assert_allclose(point[4:] - point[3], beta[2:4])
    assert np.isinf(reach).tolist() == [False, True, True, False, False, False]


def test_maximum_likelihood_for_a_classifier():
    def classical(x, y):
        return unpenalised(
            br.BayesianClassifier(br.Normal(lam=9.0), method="map").fit(x, y).result_
        )

    y, design = (Y > 0).to_numpy(), np.column_stack([X, np.ones(300)])
    beta = optimize.root(lambda b: (y - special.expit(design @ b)) @ design, np.zeros(7)).x
    chance = special.expit(design @ beta)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * chance * (1 - chance) @ design)))
    point, reach = classical(X, y)
    assert_allclose(point, beta[:6], atol=1e-4)
    assert_allclose(reach, stats.norm.ppf(0.95) * errors[:6], rtol=1e-4)
    separated = classical(X[["体重"]], X["体重"] > 0)[1]
    assert np.isinf(separated).all()

"""A model that does not suit its data says so, with a remedy that works, and seldom cries wolf."""

import warnings

import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from tests.simulation import LIKELIHOODS, estimator, mistyped_heights, simulate, years

pytestmark = pytest.mark.filterwarnings("error::bayesreg.errors.ModelWarning")


def overdispersed():
    rng = np.random.default_rng(0)
    return rng.normal(size=(300, 20)), rng.poisson(np.exp(2 + rng.normal(size=300)))


@pytest.mark.parametrize("method", ["sample", "map"])
@pytest.mark.parametrize("prior", ["lasso", "flat", br.Normal(lam=1.0)], ids=str)
def test_overdispersed_counts_name_the_negative_binomial(prior, method):
    fit = estimator("poisson", prior, method=method)
    with pytest.warns(br.ModelWarning, match="over-dispersed.*negative_binomial") as caught:
        fit.fit(*overdispersed())
    assert fit.result_.misfits == (str(caught[0].message),)
    assert caught[0].filename == __file__
    estimator("negative_binomial", prior, method=method).fit(*overdispersed())


def test_the_report_of_overdispersed_counts_calls_nothing_clear(tmp_path):
    with pytest.warns(br.ModelWarning):
        fit = br.BayesianRegressor(likelihood="poisson", random_state=0).fit(*overdispersed())
    fit.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert page.index("over-dispersed") < page.index("<svg")
    assert "is sound" not in page


def test_a_significant_but_slight_overdispersion_is_let_pass():
    rng = np.random.default_rng(0)
    y = rng.poisson(5 * rng.gamma(25, 1 / 25, 20_000))
    assert stats.chi2.sf(len(y) * y.var() / y.mean(), len(y)) < 1e-10
    estimator("poisson", method="map").fit(rng.normal(size=(len(y), 2)), y)


def test_heavy_shrinkage_is_not_taken_for_overdispersion():
    estimator("poisson", br.Normal(lam=1e6)).fit(*simulate("poisson", n=300))


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t"])
@pytest.mark.parametrize("prior", ["ridge", "lasso"])
def test_a_suppressed_pair_is_named_and_each_remedy_frees_it(prior, likelihood):
    x, y = years(noise_columns=30)
    with pytest.warns(br.ModelWarning, match="signal in 'x0', 'x1':.*centre.*penalty_factor"):
        estimator(likelihood, prior).fit(x, y)
    spared = estimator(likelihood, prior, penalty_factor=[0, 0] + [1] * 31).fit(x, y)
    x[:, 1] = (x[:, 0] - x[:, 0].mean()) ** 2
    centred = estimator(likelihood, prior).fit(x, y)
    assert [spared.coef_[1], centred.coef_[1]] == pytest.approx([0.3, 0.3], abs=0.03)


def test_a_suppressed_pair_is_named_for_classes():
    x, y = years(noise_columns=20)
    with pytest.warns(br.ModelWarning, match="signal in 'x0', 'x1':.*maximum likelihood"):
        estimator("logistic").fit(x, y > np.median(y))


@pytest.mark.parametrize("prior", [br.Normal(lam=50.0), br.Laplace(tau=0.1)], ids=str)
def test_a_fixed_scale_may_suppress_what_it_likes(prior):
    assert estimator(prior=prior).fit(*years()).sigma_ > 2


@pytest.mark.parametrize("method", ["sample", "map"])
def test_too_many_leverage_points_are_named(method):
    x, y = mistyped_heights(mistyped=12)
    with pytest.warns(br.ModelWarning, match="12 row.* of high leverage .'0', '1'"):
        estimator("student_t", method=method).fit(x, y)
    fit = estimator("student_t", method=method).fit(x[12:], y[12:])
    assert fit.coef_[0] == pytest.approx(0.9, abs=0.15)


def test_few_events_need_a_penalty():
    x, y = np.random.default_rng(0).normal(size=(300, 8)), np.arange(300) < 10
    with pytest.warns(br.ModelWarning, match="only 10 events for 8 unpenalised"):
        estimator("logistic", "flat").fit(x, y)
    estimator("logistic", "ridge").fit(x, y)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_well_specified_data_seldom_raise_a_warning(likelihood):
    rng, alarms = np.random.default_rng(0), 0
    for seed in range(150):
        n, p = [(30, 3), (60, 12), (300, 6), (40, 60)][seed % 4]
        beta = rng.normal(size=p) * (rng.random(p) < 0.5) * rng.choice([0.3, 1.5]) / np.sqrt(p)
        x, y = simulate(likelihood, n, beta, seed, offset=rng.choice([-1.0, 0.0, 1.0]))
        fit = estimator(likelihood, ["ridge", "lasso", "horseshoe"][seed % 3], chains=1, draws=100)
        with warnings.catch_warnings(action="ignore"):
            alarms += bool(fit.set_params(tune=100).fit(x, y).result_.misfits)
    assert alarms <= 1


def test_a_mode_that_separates_the_classes_points_to_sampling():
    x = np.random.default_rng(0).normal(size=(100, 3))
    y = x[:, 0] > 0
    x[:, 0] += y
    with pytest.warns(br.ModelWarning, match="separates the classes.*method='sample'"):
        estimator("logistic", method="map").fit(x, y)
    estimator("logistic").fit(x, y)
    estimator("logistic", br.Normal(lam=1.0), method="map").fit(x, y)

"""Likelihoods written outside the package, beginning with the example in the docs."""

import sys
from types import ModuleType

import numpy as np
import pytest
from scipy import optimize, stats

import bayesreg as br
from bayesreg.likelihoods import LIKELIHOODS, Likelihood
from bayesreg.priors import PRIORS
from bayesreg.results.prediction import Predictor
from tests.simulation import estimator, simulate
from tests.test_docs import ROOT, blocks

BETA = np.array([1.0, -0.6, 0.0])


@pytest.fixture(scope="module", autouse=True)
def forget_new_classes():
    registered = [(registry, dict(registry)) for registry in (PRIORS, LIKELIHOODS)]
    yield
    for registry, entries in registered:
        registry.clear()
        registry.update(entries)


@pytest.fixture(scope="module")
def tobit():
    page, module = ROOT / "docs" / "extending.md", ModuleType("documentation")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, module.__name__, module)
        for code in blocks(page, "python"):
            exec(compile(code, page, "exec"), vars(module))
        yield module.Tobit()


def censored(n, seed=0, unit=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, unit * np.maximum(0.2 + X @ BETA + rng.normal(size=n), 0)


@pytest.mark.parametrize(
    ("engine", "unit"), [("native", 1.0), ("native", 1e4), ("native", 1e-4), ("pymc", 1.0)]
)
def test_the_censored_mode_is_scipys(tobit, engine, unit):
    (X, y), lam = censored(150), 9.0

    def objective(point):
        eta, sigma = point[0] + X @ point[1:4], np.exp(point[4])
        rows = np.where(y > 0, stats.norm.logpdf(y, eta, sigma), stats.norm.logcdf(0, eta, sigma))
        return -rows.sum() - stats.norm.logpdf(point[1:4], 0, sigma / lam**0.5).sum() + point[4]

    best = optimize.minimize(objective, np.zeros(5), jac="3-point", options={"gtol": 1e-7}).x
    fit = estimator(tobit, br.Normal(lam), method="map", engine=engine, standardize=False)
    fit.fit(X, unit * y)
    found = np.array([fit.intercept_, *fit.coef_, fit.sigma_mode_]) / unit
    assert found == pytest.approx([*best[:4], np.exp(best[4])], abs=1e-6)


def test_censored_intervals_are_calibrated(tobit):
    covered, below = [], []
    for seed in range(60):
        X, y = censored(120, seed)
        fit = estimator(tobit, chains=1, draws=300, tune=100).fit(X[:100], y[:100])
        table, ends = fit.summary(0.8), fit.predict_interval(X[100:], 0.8)
        covered.append(np.mean((table["lower"] < BETA) & (table["upper"] > BETA)))
        # An end at zero holds a probability of its own, so it is left out.
        inner = ends > 0
        below.append((((y[100:, None] <= ends) - np.array([0.1, 0.9])) * inner).mean(axis=0))
    assert abs(np.mean(covered) - 0.8) < 4 * stats.sem(covered)
    assert (np.abs(np.mean(below, axis=0)) < 4 * stats.sem(below)).all()


def test_censored_predictions_are_those_of_the_draws(tobit):
    X, y = censored(100)
    fit, count = estimator(tobit).fit(X, y), 40_000
    new = fit.predict_draws(X[:20], draws=count)
    assert (np.abs(fit.predict(X[:20]) - new.mean(axis=0)) < 4.5 * stats.sem(new) + 1e-4).all()
    low, high = fit.predict_interval(X[:20], 0.8).T
    slack = 4.5 * np.sqrt(0.09 / count)
    assert (low == 0).any()
    for end, level in ((low, 0.1), (high, 0.9)):
        assert ((new < end).mean(axis=0) < level + slack).all()
        assert ((new <= end).mean(axis=0) > level - slack).all()
    assert fit.predict_interval(X, kind="mean").min() > 0


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_censored_penalty_is_chosen_whatever_the_units(tobit, unit):
    fit = estimator(tobit, "lasso", method="map").fit(*censored(400, unit=unit))
    assert fit.coef_ / unit == pytest.approx(BETA, abs=0.25)
    assert fit.sigma_ / unit == pytest.approx(1, abs=0.2)


def test_a_censored_fit_is_projected_reported_and_saved(tobit, tmp_path):
    X, y = censored(600)
    fit = estimator(tobit, draws=25).fit(X, y)
    whole = fit.select(size=3, folds=2).model
    assert whole.coef_ == pytest.approx(fit.coef_, abs=1e-3)
    small = fit.select(size=1, folds=2).model
    # The dropped column is normal, so the small model is a Tobit with its variance added.
    assert small.coef_ == pytest.approx(fit.coef_[:1], abs=0.1)
    assert small.draws.sigma.mean() == pytest.approx(np.hypot(fit.sigma_, fit.coef_[1]), rel=0.05)
    assert stats.kstest(fit.loo().pit, "uniform").pvalue > 1e-3
    fit.report(tmp_path / "fit.html")
    assert "linear predictor of y" in (tmp_path / "fit.html").read_text(encoding="utf-8")
    fit.save(tmp_path / "fit.nc")
    assert br.load(tmp_path / "fit.nc").predict(X) == pytest.approx(fit.predict(X))
    with pytest.raises(ValueError, match="density and the other a probability"):
        br.compare({"tobit": fit, "gaussian": estimator().fit(X, y)})
    with pytest.raises(ValueError, match="needs y from 0 to inf"):
        fit.fit(X, y - 1)


def plain(original, *without, **settings):
    """Return a copy of a likelihood that declares no short cut."""
    names = ["formula", "kernels", "discrete", "support", "link_name", "has_sigma", "convex"]
    names += ["shape_name", "shape_prior", "log_density", "cdf", "draw", "pymc_distribution"]
    parts = {name: getattr(original, name) for name in names if name not in without}
    parts |= {"__init__": original.__init__} if original.shape_name else {}
    parts |= {"name": "plain", "mean": lambda self, eta: Likelihood.mean(self, eta)}
    return type("Plain", (Likelihood,), parts | settings)()


@pytest.mark.parametrize("name", sorted(name for name, kind in LIKELIHOODS.items() if kind.convex))
def test_the_general_paths_agree_with_the_short_cuts(name):
    offset = np.linspace(-1, 1, 200)
    X, y = simulate(name, 200, offset=offset)
    both = name, plain(LIKELIHOODS[name])
    fast, general = (
        br.BayesianRegressor(br.Laplace(5.0), likelihood=each, method="map").fit(X, y, None, offset)
        for each in both
    )
    assert general.coef_ == pytest.approx(fast.coef_, abs=1e-7)

    fit = estimator(name).fit(X, y, offset=offset)
    from_draws = Predictor(both[1], fit.result_.point, fit.result_.draws(""))
    ends = from_draws.interval(X[:30], offset[:30], 0.9, "observation")
    tabulated = fit.predict_interval(X[:30], offset=offset[:30])
    assert np.isclose(ends, tabulated, rtol=2e-3, atol=1e-3).mean() > 0.95
    deviances = [each.deviance(y, offset, 1.0, 4.0) for each in (LIKELIHOODS[name](), both[1])]
    assert deviances[1] == pytest.approx(deviances[0], abs=1e-9)


def test_a_likelihood_that_does_not_describe_its_response_is_told_what_to_add():
    with pytest.raises(ValueError, match=r"must set discrete and link_name.*extending"):
        estimator(plain(br.Poisson, "discrete", "link_name")).fit(*simulate("poisson"))


def test_what_is_unserved_is_refused_by_name():
    X, y = simulate("poisson")
    with pytest.raises(ValueError, match="has 2 linear predictors"):
        estimator(plain(br.Poisson, linear_predictors=2)).fit(X, y)
    with pytest.raises(ValueError, match="`cdf`, which the plain likelihood lacks"):
        estimator(plain(br.Poisson, "cdf")).fit(X, y).predict_interval(X)
    for method in ("sample", "map"):
        likelihood = plain(br.Poisson, "pymc_distribution")
        with pytest.raises(ValueError, match="`pymc_distribution`"):
            estimator(likelihood, br.Normal(1.0), method=method, engine="pymc").fit(X, y)
    with pytest.raises(ValueError, match="`convex`, or `additive`"):
        estimator(plain(br.Poisson, convex=False), method="map").fit(X, y)

    class Unfinished(br.Prior):
        name = "unfinished"

    for prior in (Unfinished(), Unfinished(lam=1.0)):
        with pytest.raises(ValueError, match=r"unfinished prior.*`unit_penalty`"):
            estimator("poisson", prior, method="map").fit(X, y)

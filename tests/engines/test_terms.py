"""Each category learns a scale of its own, in both engines."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.engines import dispatch
from bayesreg.engines.mcmc.general import GeneralSampler
from bayesreg.engines.settings import Settings
from bayesreg.equivalence import sampled
from bayesreg.likelihoods import as_likelihood
from bayesreg.model import Specification
from bayesreg.priors import PRIORS, Laplace
from tests.simulation import years

TOLERANCE = sampled.threshold(500, family_error=0.002)


def table(likelihood, n=60, levels=6):
    """The larger category comes first, so that the terms' order is not the table's."""
    rng = np.random.default_rng(0)
    site, (a, b) = np.arange(n) % levels, rng.normal(size=(2, n))
    columns = {"site": pd.Categorical(site), "a": a + site / 4, "ward": rng.choice(list("pqr"), n)}
    eta = rng.normal(size=levels)[site] + 0.5 * a
    return pd.DataFrame(columns | {"b": b}), as_likelihood(likelihood).draw(rng, eta, 0.5, 4.0)


def model_of(prior, likelihood, X, y, **options):
    specification = Specification(PRIORS[prior](), as_likelihood(likelihood))
    return specification.bind(read_dataset(X, y, **options))


def assert_same(first, second):
    both = sampled.parameters(first), sampled.parameters(second)
    z, error = np.hstack([sampled.in_mean(*both), sampled.in_spread(*both)])
    assert error.max() < 0.12, "too few draws to see a fault"
    assert np.abs(z).max() < TOLERANCE


def test_two_scales_match_quadrature():
    X, y = table("gaussian")
    fit = br.BayesianRegressor("ridge", draws=10_000, random_state=0).fit(X[["site", "a", "b"]], y)
    posterior = fit.result_.estimate

    levels = pd.get_dummies(X["site"]).to_numpy(float)
    z = np.column_stack([levels - levels.mean(axis=0), stats.zscore(X[["a", "b"]])])
    t = np.stack(np.meshgrid(*[np.linspace(-9, 7, 65)] * 2), axis=-1).reshape(-1, 2)
    v, target = np.exp(2 * t).repeat([6, 2], axis=1), y - y.mean()
    precision = z.T @ z + np.eye(8) / v[:, None]
    means = np.linalg.solve(precision, z.T @ target)
    volume = np.linalg.slogdet(precision)[1] + np.log(v).sum(axis=1)
    log_mass = -0.5 * (volume + 59 * np.log(target @ target - means @ (z.T @ target)))
    # Each scale's median gives its term the variance of the noise.
    medians = z[:, :6].var(axis=0).sum() ** -0.5, 2**-0.5
    log_mass += (stats.halfcauchy.logpdf(np.exp(t), scale=medians) + t).sum(axis=1)
    mass = np.exp(log_mass - log_mass.max())
    expected = mass @ np.column_stack([means[:, :6], t]) / mass.sum()

    scales = np.log([posterior.labelled["tau[site]"], posterior.scalars["tau"]])
    draws = np.concatenate([posterior.beta[..., :6].transpose(2, 0, 1), scales])
    assert np.abs(sampled.against_value(draws, expected).z).max() < TOLERANCE


@pytest.mark.parametrize(
    ("prior", "likelihood"),
    [("lasso", "gaussian"), ("elastic_net", "poisson"), ("horseshoe", "logistic")],
)
def test_the_native_posterior_agrees_with_nuts(prior, likelihood):
    model = model_of(prior, likelihood, *table(likelihood), penalty_factor={"ward": 2, "b": 0})
    nuts = dispatch.sample(model, Settings(1, engine="pymc", draws=700, tune=200, chains=2))
    native = dispatch.sample(model, Settings(2, draws=6000, chains=2))
    assert native.categories == nuts.categories == ("ward", "site")
    assert native.arrays["category_tau"][0] == ("chain", "draw", "category")
    assert_same(native, nuts)


@pytest.mark.parametrize(("prior", "likelihood"), [("lasso", "logistic"), ("horseshoe", "poisson")])
def test_eliminating_the_levels_keeps_the_posterior(prior, likelihood, monkeypatch):
    model = model_of(prior, likelihood, *table(likelihood, n=200, levels=20))
    dense = dispatch.sample(model, Settings(1, draws=4000, chains=2))
    rows = model.problem.rows
    thin = model.with_rows(replace(rows, x=sparse.csc_array(rows.x)))
    monkeypatch.setattr(type(thin.problem), "is_sparse", True)
    chain = GeneralSampler(thin.by_term()).chain(np.random.default_rng(0))
    assert (len(chain.work.mass.diagonal), len(chain.work.mass.lower)) == (20, 6)
    assert_same(dense, dispatch.sample(thin, Settings(2, draws=4000, chains=2)))


def test_categories_alone_have_no_pooled_scale():
    X, y = table("gaussian")
    for prior in ("ridge", "lasso"):
        posterior = br.BayesianRegressor(prior, random_state=0).fit(X[["site"]], y).result_.estimate
        assert list(posterior.labelled) == ["intercept", "sigma", "tau[site]", "lam"]


def test_a_fixed_penalty_is_shared_by_all_columns():
    fit = br.BayesianRegressor(Laplace(lam=2.0), random_state=0).fit(*table("gaussian"))
    assert list(fit.result_.estimate.labelled) == ["intercept", "sigma"]


@pytest.mark.parametrize("levels", [5, 300])
def test_a_year_and_its_square_are_found_beside_a_category(levels):
    x, y = years(n=900)
    X = pd.DataFrame(x).assign(site=pd.Categorical(np.arange(900) % levels)).rename(columns=str)
    fit = br.BayesianRegressor(draws=100, tune=100, check_convergence=False, random_state=0)
    assert fit.fit(X, y).coef_[1] == pytest.approx(0.3, abs=0.02)


def test_a_fit_says_how_often_each_move_was_accepted():
    X, y = table("logistic")
    rates = br.BayesianClassifier("horseshoe", random_state=0).fit(X, y).acceptance_rates_
    assert {"variance", "Hamiltonian step", "tau", "tau, non-centred", "slab"} <= rates.keys()
    # Warm-up aims the Hamiltonian step at 0.75 or more.
    assert 0.6 < rates["Hamiltonian step"] < 1
    assert all(0 < rate <= 1 for rate in rates.values())


def test_a_prior_that_lacks_an_engines_derivation_is_refused_by_name():
    class Unwritten(br.Prior):
        pass

    Unwritten.name = "unwritten"
    X, y = table("gaussian")
    for engine, method in (("native", "kernels"), ("pymc", "pymc_density")):
        with pytest.raises(ValueError, match=f"unwritten prior.*needs the prior's `{method}`"):
            br.BayesianRegressor(Unwritten(), engine=engine).fit(X, y)

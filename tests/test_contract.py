"""What every registered prior and likelihood must satisfy, in every pairing.

The data have correlated columns, weights, an offset, uneven penalty factors and one unpenalised
column, so that no term of a density can be dropped unseen.
"""

import itertools

import numpy as np
import pymc as pm
import pytest

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.engines import dispatch
from bayesreg.engines.mcmc.state import compile_priors
from bayesreg.engines.propriety import check_model
from bayesreg.engines.pymc.build import build_model, write
from bayesreg.engines.pymc.linker import link
from bayesreg.engines.settings import Settings
from bayesreg.equivalence import sampled
from bayesreg.likelihoods import LIKELIHOODS
from bayesreg.model import Specification
from bayesreg.priors import PRIORS
from bayesreg.priors.hyperpriors import LogDensity, log_hyperprior

PAIRS = list(itertools.product(sorted(PRIORS), sorted(LIKELIHOODS)))
WITH_MODE = [pair for pair in PAIRS if not PRIORS[pair[0]].no_mode]
PENALISED = [pair for pair in WITH_MODE if PRIORS[pair[0]].penalises]
TOLERANCE = sampled.threshold(2 * 10 * (len(PAIRS) + len(PENALISED)), family_error=0.002)
"""For up to 10 parameters in each of two comparisons, over all the tests in this file."""


def model_of(prior, likelihood, lam=None):
    rng = np.random.default_rng(11)
    prior, likelihood = PRIORS[prior](), LIKELIHOODS[likelihood]()
    z = rng.standard_normal((40, 5)) + 0.7 * rng.standard_normal((40, 1))
    offset, weights = rng.normal(0, 0.3, 40), rng.choice([0.5, 1.0, 2.0], 40)
    y = likelihood.draw(rng, 0.5 + z @ [0.8, 0.3, 0.0, -0.5, 0.0] + offset, 0.8, 4.0)
    data = read_dataset(
        z * [1, 10, 0.1, 3, 1] + 2, y, weights, offset, penalty_factor=[1, 0, 2, 0.5, 1]
    )
    if lam and prior.penalises:
        prior = prior.with_lam(lam)
    model = Specification(prior, likelihood).bind(data)
    check_model(model, "sample")
    return model


@pytest.mark.parametrize("lam", [7.0, None])
@pytest.mark.parametrize(("prior", "likelihood"), PENALISED)
def test_penalty_is_tangent_to_the_pymc_log_prior(prior, likelihood, lam):
    model = model_of(prior, likelihood, lam)
    sigma = model.sigma or 1.7
    tau = model.tau_at(sigma)
    with pm.Model():
        density = model.prior.pymc_density("b", np.float64(sigma), np.float64(tau), model.context)
    value = density.distribution.type()
    log_prior = link([value], [pm.logp(density.distribution, value)])

    beta, step = np.array([0.9, -0.2, 0.03, -2.0]), 1e-5
    slope = (log_prior(beta + step)[0] - log_prior(beta - step)[0]) / (2 * step)
    l1, l2 = model.prior.penalty_weights(beta, sigma, tau, model.context)
    np.testing.assert_allclose(l1 * np.sign(beta) + 2 * l2 * beta, -2 * sigma**2 * slope, 1e-6)


@pytest.mark.parametrize("likelihood", sorted(LIKELIHOODS))
def test_log_density_is_the_pymc_likelihood(likelihood):
    model = model_of("flat", likelihood)
    pymc, rows = build_model(model), model.problem.rows
    rng = np.random.default_rng(0)
    point = [rng.normal(0, 0.3, value.type.shape) for value in pymc.value_vars]
    names = ["y", "beta", "intercept", "sigma", model.likelihood.shape_name]
    names = [name for name in names if name in pymc.named_vars]
    outputs = pymc.replace_rvs_by_values([pymc[name] for name in names])
    found = dict(zip(names, link(pymc.value_vars, outputs)(*point), strict=True))

    eta = found["intercept"] + rows.x @ found["beta"] + rows.offset
    scalars = found.get("sigma", 1.0), found.get(model.likelihood.shape_name, 1.0)
    expected = rows.weights @ model.likelihood.log_density(rows.y, eta, *scalars)
    assert found["y"] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("prior", "likelihood"), WITH_MODE)
def test_the_two_modes_agree(prior, likelihood):
    model = model_of(prior, likelihood, lam=7.0)
    pymc, native = (
        dispatch.find_mode(model, Settings(0, "map", engine)) for engine in ("pymc", "native")
    )
    np.testing.assert_allclose(pymc.beta, native.beta, rtol=1e-8, atol=0)
    assert pymc.intercept == pytest.approx(native.intercept, rel=1e-8)
    assert (pymc.sigma, pymc.shape) == pytest.approx((native.sigma, native.shape), rel=1e-7)
    np.testing.assert_array_equal(pymc.beta == 0, native.beta == 0)


def fixed_cases():
    """Fixing λ ties τ to σ, which matters where σ is unknown."""
    return [
        pytest.param(
            prior, name, 7.0, marks=() if LIKELIHOODS[name].quadratic else pytest.mark.slow
        )
        for prior, name in PENALISED
        if LIKELIHOODS[name].has_noise
    ]


@pytest.mark.parametrize(
    ("prior", "likelihood", "lam"), [(*pair, None) for pair in PAIRS] + fixed_cases()
)
def test_the_native_posterior_agrees_with_nuts(prior, likelihood, lam):
    model = model_of(prior, likelihood, lam)
    # A longer run follows only when the first is too imprecise, whatever it seems to show.
    for draws in (600, 3000):
        nuts = dispatch.sample(model, Settings(1, engine="pymc", draws=draws, tune=200, chains=2))
        native = dispatch.sample(model, Settings(2, draws=8 * draws, chains=2, n_jobs=1))
        both = sampled.parameters(native), sampled.parameters(nuts)
        z, error = np.hstack([sampled.in_mean(*both), sampled.in_spread(*both)])
        if error.max() < 0.1:
            break

    assert native.scalars.keys() == nuts.scalars.keys()
    assert nuts.stats["diverging"].mean() < 0.005
    assert error.max() < 0.1, "too few draws to see a fault"
    assert np.abs(z).max() < TOLERANCE


def scale_gap(prior, likelihood):
    """Return the engines' gap in the size of β and of each scale, in standard errors.

    The weights are so small that the posterior is the prior, and τ's prior is narrow. So the mean
    of log |β| over the columns pins the prior's scale to about 2%.
    """
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((4, 24)), np.array([0.0, 1, 1, 0])
    data = read_dataset(x, y, np.full(4, 1e-12), weight_kind="frequency")
    likelihood = LIKELIHOODS[likelihood]()
    prior = PRIORS[prior](tau=br.GammaPrecision(20.0, 2000.0))
    sigma = 1.0 if likelihood.has_noise else None
    model = Specification(prior, likelihood, sigma, fit_intercept=False).bind(data)
    sizes = [
        np.array([np.log(np.abs(each.beta)).mean(axis=2), *sampled.parameters(each)[24:]])
        for each in (
            dispatch.sample(model, Settings(1, engine="pymc", draws=500, tune=150, chains=2)),
            dispatch.sample(model, Settings(2, draws=5000, chains=2, n_jobs=1)),
        )
    ]
    return np.abs(sampled.in_mean(*sizes).z).max()


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
@pytest.mark.parametrize("prior", sorted(name for name in PRIORS if PRIORS[name].penalises))
def test_the_engines_give_a_prior_the_same_scale(prior, likelihood):
    assert scale_gap(prior, likelihood) < TOLERANCE


@pytest.mark.parametrize("error", [1.15, 1 / 1.15])
def test_a_tau_that_is_15_percent_wrong_in_one_engine_is_caught(error, monkeypatch):
    right = br.Horseshoe.pymc_density

    def wrong(self, name, sigma, tau, context):
        return right(self, name, sigma, error * tau, context)

    monkeypatch.setattr(br.Horseshoe, "pymc_density", wrong)
    assert scale_gap("horseshoe", "gaussian") > TOLERANCE


@pytest.mark.parametrize(("prior", "likelihood"), PAIRS)
def test_the_engines_give_each_scale_the_same_hyperprior(prior, likelihood):
    model = model_of(prior, likelihood)
    written, native = write(model, summarise=False), compile_priors(model)
    points = np.log([0.01, 0.2, 1.5, 30.0])
    for name, density in (("tau", LogDensity(*native.taus[0])), ("slab", native.slab_width)):
        if name in written.scalars:
            variable = written.scalars[name]
            value = written.pymc.rvs_to_values[variable]
            log_prior = link([value], [written.pymc.logp(variable)])
            gaps = [log_prior(t)[0] - log_hyperprior(density, t) for t in points]
            assert np.ptp(gaps) < 1e-6
    assert ("tau" in written.scalars, "slab" in written.scalars) == (
        native.learns_tau,
        native.learns_slab,
    )

"""The defaults of logistic and count models yield to evidence, and keep separable data proper."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayesreg as br
from bayesreg.equivalence import sampled
from bayesreg.numerics.diagnostics import diagnose
from models import horseshoe
from tests.simulation import simulate

PRIORS = ["ridge", "lasso", "elastic_net", "adaptive_lasso", "horseshoe"]


def separable(free):
    """Classes that one penalised column separates, beside `free` flat coefficients."""
    x = np.random.default_rng(free).normal(size=(60, free + 2))
    return x[:, 1:], x[:, 1] > 0, [1, 1] + [0] * (free - 1)


@pytest.mark.parametrize("free", range(1, 7))
@pytest.mark.parametrize("prior", PRIORS)
def test_separable_classes_converge_to_a_finite_mean(prior, free):
    x, y, factor = separable(free)
    fit = br.BayesianClassifier(prior, penalty_factor=factor, random_state=0).fit(x, y)
    draws = fit.result_.estimate.beta[..., 0]
    # With no finite mean, a few draws would hold most of the sum.
    assert 2 < np.median(draws) < draws.mean() < 2 * np.median(draws)
    assert fit.result_.model.hyperprior.df == 3 + free


def test_the_mean_on_separable_classes_matches_integration():
    x = np.linspace(-1, 1, 20)
    fit = br.BayesianClassifier("ridge", draws=20_000, random_state=0).fit(x[:, None], x > 0)
    slopes, z = np.exp(np.linspace(-3, 12, 600)), x / x.std()
    # The intercept is a multiple of the slope, whose Jacobian joins that of the log.
    cuts = np.linspace(-4, 4, 2001)
    margins = np.sign(z) * (z - cuts[:, None])
    fits = [np.exp(special.log_expit(b * margins).sum(axis=1)).sum() * b * b for b in slopes]
    tau = np.exp(np.linspace(-8, 16, 2000))[:, None]
    prior = integrate.trapezoid(
        stats.t.pdf(tau, 4, scale=5) * stats.norm.pdf(slopes, 0, tau), tau, axis=0
    )
    mass = fits * prior / np.sum(fits * prior)
    draws = fit.result_.estimate.beta[None, ..., 0] * x.std()
    for transform in (np.log, np.positive):
        assert (
            abs(sampled.against_value(transform(draws), mass @ transform(slopes)[:, None]).z[0])
            < 4.5
        )


@pytest.mark.parametrize(
    ("prior", "free"),
    [
        (br.Laplace(tau=br.HalfCauchy(1.0)), 1),
        (br.Normal(tau=br.HalfStudentT(3, 1.0)), 3),
        (br.AdaptiveLaplace(tau=1.0, tail=3), 3),
        (br.Horseshoe(slab_scale=np.inf), 1),
    ],
    ids=str,
)
def test_tails_too_heavy_for_separable_classes_are_refused(prior, free):
    x, y, factor = separable(free)
    with pytest.raises(ValueError, match="tails are too heavy"):
        br.BayesianClassifier(prior, penalty_factor=factor).fit(x, y)


@pytest.mark.parametrize(
    ("likelihood", "mean"), [("poisson", 400), ("poisson", 0.2), ("logistic", 0.05)]
)
def test_expected_nonzero_allows_for_the_information_in_a_row(likelihood, mean):
    rng = np.random.default_rng(0)
    x, classes = rng.normal(size=(2000, 50)), likelihood == "logistic"
    y = rng.random(2000) < mean if classes else rng.poisson(mean, 2000)
    kind = br.BayesianClassifier if classes else br.BayesianRegressor
    fit = kind(br.Horseshoe(3), likelihood=likelihood, draws=5, check_convergence=False).fit(x, y)
    # Piironen & Vehtari's effective number of non-zero coefficients, at τ₀.
    reach = fit.result_.model.hyperprior.scale * np.sqrt(2000 * mean * (1 - classes * mean))
    assert 50 * reach / (1 + reach) == pytest.approx(3, rel=0.1)


def plain_nuts(model, **options):
    with model:
        return pm.sample(1000, chains=2, cores=1, random_seed=0, progressbar=False, **options)


@pytest.mark.parametrize(("prior", "likelihood"), [("lasso", "gaussian"), ("horseshoe", "poisson")])
def test_plain_pymc_sampling_agrees_with_the_native_engine(prior, likelihood):
    x, y = simulate(likelihood)
    fit = br.BayesianRegressor(prior, likelihood=likelihood, draws=5000, random_state=0).fit(x, y)
    theirs = plain_nuts(fit.to_pymc(x, y), target_accept=0.95).posterior
    ours = fit.idata_.posterior

    def parameters(draws):
        return np.array(
            [*draws["beta"].values.transpose(2, 0, 1), draws["intercept"], np.log(draws["tau"])]
        )

    both = parameters(ours), parameters(theirs)
    gaps = np.hstack([sampled.in_mean(*both).z, sampled.in_spread(*both).z])
    assert np.abs(gaps).max() < sampled.threshold(2 * len(gaps), 0.001)


def test_the_horseshoe_mixes_in_a_users_model():
    x, y = simulate(n=100, beta=[2.0, -1.0, 1.0] + [0.0] * 47)
    with pm.Model() as model:
        sigma = pm.HalfNormal("sigma", 5.0)
        pm.Normal(
            "y", pm.Flat("alpha") + x @ br.Horseshoe().to_pymc("beta", x, sigma), sigma, observed=y
        )
    ours, plain = plain_nuts(model).posterior, plain_nuts(horseshoe.build(x, y)).posterior
    found, expected = (diagnose(draws["beta"].values) for draws in (ours, plain))
    assert found.r_hat.max() < 1.05
    # Two runs of one model can differ by this factor.
    assert np.median(found.ess_bulk) > 0.5 * np.median(expected.ess_bulk)

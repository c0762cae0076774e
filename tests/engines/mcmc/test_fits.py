"""Whole fits of the Markov chain sampler, against integration and against each other."""

import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, special, stats

import bayesreg as br
from bayesreg.engines import exact, mcmc
from bayesreg.engines.mcmc import augmented
from bayesreg.engines.settings import Settings
from bayesreg.numerics.diagnostics import diagnose


def data(n, p, correlation=1.0, noise=1.0):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, p)) + correlation * rng.normal(size=(n, 1))
    return x, 3 + x[:, 0] - 0.5 * x[:, -1] + noise * rng.normal(size=n)


def assert_mean(draws, expected):
    assert abs(draws.mean() - expected) < 4.5 * az.mcse(draws)


def assert_same_posterior(first, second):
    def series(posterior):
        scalars = [d if k == "intercept" else np.log(d) for k, d in posterior.scalars.items()]
        values = np.dstack([posterior.beta, *scalars])
        return np.dstack([values, np.abs(values - np.median(values, axis=(0, 1)))])

    a, b = series(first), series(second)
    errors = [d.var(axis=(0, 1)) / diagnose(d).ess_bulk for d in (a, b)]
    assert np.abs((a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))) / np.sqrt(sum(errors))).max() < 5


def test_fixed_penalty_laplace_with_unknown_noise_matches_integration():
    x, y = data(8, 2)
    model = br.BayesianRegressor(
        br.Laplace(lam=4.0), standardize=False, draws=20_000, random_state=0
    )
    posterior = model.fit(x, y).result_.estimate

    axis = np.linspace(-6, 6, 401)
    beta = np.stack(np.meshgrid(axis, axis), axis=-1)
    residuals = y - y.mean() - beta @ (x - x.mean(axis=0)).T
    objective = np.sum(residuals**2, axis=-1) + 4.0 * np.abs(beta).sum(axis=-1)
    # The density is σ^−(k+1) · exp(−objective / 2σ²), with k = (n − 1) + 2p. So given β,
    # objective / σ² is χ² on k degrees of freedom.
    k = 7 + 4
    weights = objective ** (-k / 2) / np.sum(objective ** (-k / 2))
    for j in range(2):
        assert_mean(posterior.beta[..., j], np.sum(weights * beta[..., j]))
        assert_mean(posterior.beta[..., j] ** 2, np.sum(weights * beta[..., j] ** 2))
    log_sigma = 0.5 * (np.log(objective / 2) - special.digamma(k / 2))
    assert_mean(np.log(posterior.scalars["sigma"]), np.sum(weights * log_sigma))


@pytest.mark.parametrize("slab", [np.inf, 1.0])
@pytest.mark.parametrize("shape", [(12, 3), (5, 8)])
def test_horseshoe_matches_integration_over_its_scales(shape, slab):
    (x, y), (n, p) = data(*shape), shape
    prior = br.Horseshoe(slab_scale=slab)
    posterior = br.BayesianRegressor(prior, draws=10_000, random_state=0).fit(x, y).result_.estimate

    # Importance sampling from the prior, with β and σ integrated out exactly.
    rng, z, centred = np.random.default_rng(1), stats.zscore(x), y - y.mean()
    guess = min(p / 2, n / 10)
    tau = guess / (p - guess) / np.sqrt(n) * np.abs(rng.standard_cauchy((100_000, 1)))
    v = 1 / ((tau * rng.standard_cauchy((100_000, p))) ** -2 + slab**-2)
    covariance = np.eye(n) + (z * v[:, None]) @ z.T
    dual = np.linalg.solve(covariance, centred)
    weights = np.exp(-0.5 * (np.linalg.slogdet(covariance)[1] + (n - 1) * np.log(dual @ centred)))
    weights /= weights.sum()
    values = np.column_stack([v * (dual @ z) / x.std(axis=0), np.log(tau)])
    drawn = np.dstack([posterior.beta, np.log(posterior.scalars["tau"])])
    for j, value in enumerate(values.T):
        error = np.hypot(
            az.mcse(drawn[..., j]), np.linalg.norm(weights * (value - weights @ value))
        )
        assert abs(drawn[..., j].mean() - weights @ value) < 4.5 * error


@pytest.mark.parametrize("shape", [(40, 5), (10, 25)])
def test_chain_agrees_with_exact_ridge_under_weights_and_factors(shape):
    x, y = data(*shape)
    factor = np.append(0, np.linspace(0.5, 3, shape[1] - 1))
    ridge = br.BayesianRegressor("ridge", penalty_factor=factor, random_state=0)
    model = ridge.fit(x, y, np.linspace(0.5, 1.2, len(y)), offset=x[:, 1]).result_.model
    settings = Settings(seed=0, draws=4000)
    assert_same_posterior(mcmc.sample(model, settings), exact.sample(model, settings))


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
@pytest.mark.parametrize("shape", [(60, 6), (20, 24)])
def test_sparse_design_gives_the_dense_posterior(shape, likelihood):
    x, y = data(*shape)
    x, y = np.maximum(x, 0), np.abs(y).round()
    factor, weights = np.append(0, np.linspace(1, 2, shape[1] - 1)), np.linspace(0.5, 1.2, len(y))
    model = br.BayesianRegressor(
        br.Laplace(tau=br.HalfNormal(0.3)),
        likelihood=likelihood,
        penalty_factor=factor,
        random_state=0,
    )
    assert_same_posterior(
        *(model.fit(m, y, weights).result_.estimate for m in (x, sparse.csr_array(x)))
    )


@pytest.mark.parametrize("prior", ["lasso", "horseshoe"])
@pytest.mark.parametrize(
    "design",
    [data(80, 40, correlation=15), data(42, 40), data(30, 100), data(60, 20, noise=1e-7)],
    ids=["correlation 0.995", "square", "wide", "no noise"],
)
def test_default_fit_converges_in_bounded_memory(design, prior):
    posterior = br.BayesianRegressor(prior, random_state=0).fit(*design).result_.estimate
    assert posterior.beta.shape[:2] == (4, 1000)
    for draws in (posterior.beta[..., 0], posterior.scalars["sigma"], posterior.scalars["tau"]):
        assert az.rhat(draws) <= 1.01
        assert min(az.ess(draws), az.ess(draws, method="tail", prob=(0.05, 0.95))) >= 400


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t"])
def test_seed_fixes_the_draws_whatever_the_threads(likelihood):
    model = br.BayesianRegressor("horseshoe", likelihood=likelihood, random_state=3)
    one, two = (model.set_params(n_jobs=n).fit(*data(60, 20)).result_.estimate.beta for n in (1, 2))
    assert_array_equal(one, two)


def test_a_capped_run_warns_and_names_a_predictor():
    with pytest.warns(br.ConvergenceWarning, match=r"not converged for .*'x\d'.*max_iter"):
        br.BayesianRegressor("horseshoe", max_iter=50, random_state=0).fit(*data(40, 3))


@pytest.mark.parametrize("likelihood", ["poisson", "negative_binomial"])
@pytest.mark.parametrize(("level", "spread"), [(25.0, 0.0), (1.0, 300.0)])
def test_huge_counts_and_extreme_offsets(likelihood, level, spread):
    rng = np.random.default_rng(0)
    x, offset = rng.normal(size=(80, 3)), spread * (2 - (np.arange(80) < 8))
    y = rng.poisson(np.exp(level + x @ [0.5, 0, -0.3] + offset - 2 * spread))
    fit = br.BayesianRegressor(likelihood=likelihood, random_state=0).fit(x, y, offset=offset)
    spreads = fit.result_.estimate.beta.std(axis=(0, 1))
    assert (np.abs(fit.coef_ - [0.5, 0, -0.3]) < 4.5 * spreads).all()
    assert spreads.max() < 0.2


@pytest.mark.parametrize("prior", ["ridge", "lasso", "elastic_net", "adaptive_lasso", "horseshoe"])
def test_separated_classes_converge_by_default(prior):
    x, _ = data(40, 3)
    fit = br.BayesianClassifier(prior, random_state=0).fit(x, x[:, 0] > 0)
    assert 1 < fit.coef_.ravel()[0] < 50


@pytest.mark.parametrize("prior", [br.Laplace, br.Horseshoe])
def test_latent_weights_keep_the_posterior_with_free_columns(prior, monkeypatch):
    x, y = data(14, 16)
    weights = (1.0 + (np.arange(14) % 3 == 0)) / 1.4
    model = br.BayesianRegressor(prior(tau=br.HalfNormal(0.3)), likelihood="student_t")
    factor = np.append([1, 0], np.linspace(0.5, 2, 14))
    model.set_params(penalty_factor=factor, random_state=0, n_jobs=1)
    plain = model.fit(x, y, weights, offset=x[:, 2]).result_
    monkeypatch.setattr(augmented, "LEAST_SIZE", 0)
    assert augmented.needs_augmenting(plain.model)
    augmenting = mcmc.sample(plain.model, Settings(seed=1, draws=1500, n_jobs=1))
    assert_same_posterior(plain.estimate, augmenting)

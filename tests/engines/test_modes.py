"""Posteriors with several modes: both engines find them, and jumps give each its true mass."""

import arviz as az
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.engines import exact, mcmc
from bayesreg.engines.mcmc.survey import Survey
from bayesreg.engines.settings import Settings
from bayesreg.engines.starts import find_starts
from bayesreg.likelihoods import LIKELIHOODS
from bayesreg.model import Specification
from bayesreg.priors import PRIORS
from reports.estimators import estimator
from reports.quadrature import Reference
from tests.simulation import mistyped_heights, mixed_units, simulate, years

pytestmark = pytest.mark.filterwarnings("error::bayesreg.errors.ModelWarning")
SHRINKING = ["lasso", "elastic_net", "adaptive_lasso", "horseshoe"]
SHORT_NUTS = {"engine": "pymc", "draws": 100, "tune": 100, "chains": 2, "check_convergence": False}
ignore_misfit = pytest.mark.filterwarnings("ignore::bayesreg.errors.ModelWarning")
ignore_divergences = pytest.mark.filterwarnings("ignore:NUTS diverged")


def assert_near_least_squares(fit, x, y, columns):
    design = np.column_stack([x[:, columns] - x[:, columns].mean(axis=0), np.ones(len(y))])
    beta, rss = np.linalg.lstsq(design, y)[:2]
    sigma = np.sqrt(rss[0] / (len(y) - design.shape[1]))
    errors = sigma * np.linalg.norm(np.linalg.pinv(design), axis=1)
    assert (np.abs(fit.coef_[columns] - beta[:-1]) < errors[:-1]).all()
    assert fit.sigma_ == pytest.approx(sigma, rel=0.1)


@ignore_divergences
@pytest.mark.parametrize("options", [{}, SHORT_NUTS], ids=["native", "pymc"])
@pytest.mark.parametrize("prior", SHRINKING)
def test_a_year_and_its_square(prior, options):
    x, y = years()
    fit = br.BayesianRegressor(prior, random_state=0, **options).fit(x, y)
    assert_near_least_squares(fit, x, y, [0, 1, 2])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("n", "noise"), [(200, 30), (80, 100)])
def test_the_horseshoe_finds_the_pair_among_noise(n, noise, container):
    x, y = years(n, noise)
    fit = br.BayesianRegressor("horseshoe", draws=200, check_convergence=False, random_state=0)
    assert fit.fit(container(x), y).coef_[1] == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("prior", ["ridge", *SHRINKING])
def test_classes_that_need_huge_coefficients(prior):
    x, y = years()
    labels = y > np.median(y)
    fit, flat = (br.BayesianClassifier(p, random_state=0).fit(x, labels) for p in (prior, "flat"))
    assert fit.score(x, labels) > flat.score(x, labels) - 0.02 > 0.9


@pytest.mark.parametrize("prior", SHRINKING)
def test_mixed_units(prior):
    x, y = mixed_units(1e5)
    fit = br.BayesianRegressor(prior, standardize=False, random_state=0).fit(x, y)
    assert_near_least_squares(fit, x, y, [0, 1, 2])


@pytest.mark.parametrize("prior", ["ridge", *SHRINKING])
def test_classes_in_mixed_units(prior):
    x, y = mixed_units(1e3)
    fit = br.BayesianClassifier(prior, standardize=False, random_state=0).fit(x, y > 0)
    likeliest = LogisticRegression(alpha=0, solver="newton-cholesky").fit(x, y > 0).coef_[0]
    assert (np.abs(fit.coef_ - likeliest) < fit.result_.estimate.beta.std(axis=(0, 1))).all()


@pytest.mark.parametrize(
    ("prior", "options"), [*((p, {}) for p in ["flat", "ridge", *SHRINKING]), ("lasso", SHORT_NUTS)]
)
def test_a_mistyped_height_is_an_outlier(prior, options):
    x, y = mistyped_heights()
    fit = br.BayesianRegressor(prior, likelihood="student_t", random_state=0, **options).fit(x, y)
    assert fit.coef_[0] == pytest.approx(np.polyfit(x[1:, 0], y[1:], 1)[0], abs=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_nearly_exact_sparse_fit_to_wide_data(seed):
    """The true ten columns gain about 220 in log-likelihood over σ = 2.5, and cost about 60."""
    rng = np.random.default_rng(seed)
    x, beta = rng.normal(size=(50, 500)), np.append(rng.choice([-1, 1], 10), np.zeros(490))
    fit = br.BayesianRegressor("horseshoe", draws=50, tune=50, check_convergence=False)
    fit.set_params(random_state=0).fit(x, x @ beta + 0.01 * rng.normal(size=50))
    assert np.abs(fit.coef_ - beta).max() < 0.02


def near_duplicates(likelihood, strength):
    """The signal is the difference of two columns, so β is near 0 or near ±1000 × strength."""
    rng = np.random.default_rng(1)
    common, difference = rng.normal(size=(2, 150))
    x, eta = np.column_stack([common, common + 1e-3 * difference]), strength * difference
    if likelihood == "logistic":
        return x, 1.0 * (rng.logistic(size=150) < eta), eta
    noise = rng.normal(size=150) if likelihood == "gaussian" else rng.standard_t(4, 150)
    return x, eta + noise, eta


def against_quadrature(x, y, prior, likelihood, starts):
    """Return the reference's mean of the last coefficient, and our gap in standard errors."""
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    design = np.column_stack([np.ones(len(y)), z])
    starts = np.array([np.linalg.lstsq(design[1:], eta[1:])[0] for eta in starts])
    expected = Reference(z, y, likelihood, starts).moments(np.random.default_rng(0), prior, 20_000)
    fit = estimator(prior, likelihood, draws=1200, chains=2, check_convergence=False, n_jobs=1)
    draws = fit.set_params(random_state=0).fit(x, y).result_.estimate.beta[..., 1] * x[:, 1].std()
    error = np.hypot(expected.error[1], expected.sd[1] / np.sqrt(az.ess(draws, method="mean")))
    return expected.mean[1] / x[:, 1].std(), (draws.mean() - expected.mean[1]) / error


@ignore_misfit
@pytest.mark.parametrize(
    ("prior", "likelihood", "strengths"),
    [
        ("lasso", "gaussian", (0.42, 0.48, 0.52, 0.56, 0.62)),
        ("horseshoe", "gaussian", (0.48, 0.54, 0.62)),
        ("adaptive_lasso", "student_t", (0.6, 0.7, 0.8)),
        ("ridge", "logistic", (1.3, 1.55, 2.2)),
    ],
)
def test_each_mode_gets_its_mass_as_the_signal_grows(prior, likelihood, strengths):
    shares = []
    for strength in strengths:
        x, y, eta = near_duplicates(likelihood, strength)
        mean, gap = against_quadrature(x, y, prior, likelihood, [eta])
        assert abs(gap) < 4.5
        shares.append(mean / (1e3 * strength))
    assert shares[0] < 0.25 and shares[-1] > 0.7, "the sweep must pass where the modes are level"


@ignore_misfit
def test_a_leverage_point_that_may_or_may_not_be_an_outlier():
    shares = []
    for slope in (0.3, 0.42, 0.55):
        x, y = mistyped_heights(slope)
        x = np.column_stack([np.cos(np.arange(len(y))), x])
        truth = slope * (x[:, 1] - 170) + y.mean()
        mean, gap = against_quadrature(x, y, "lasso", "student_t", [0 * y + y.mean(), truth])
        assert abs(gap) < 4.5
        shares.append(mean / slope)
    assert shares[0] < 0.25 and shares[-1] > 0.7


@ignore_misfit
def test_jumps_agree_with_exact_ridge_under_weights_and_a_free_column():
    x, y, _ = near_duplicates("gaussian", 0.42)
    x = np.column_stack([x, np.cos(np.arange(150)) + x[:, 0]])
    ridge = br.BayesianRegressor("ridge", penalty_factor=[1, 2, 0], random_state=0)
    model = ridge.fit(x, y, 1 + np.arange(150) % 3 // 2).result_.model
    jumping, truth = (e.sample(model, Settings(0, draws=1500, chains=2)) for e in (mcmc, exact))
    ours, theirs = (1.0 * (each.beta[..., 1] > 100) for each in (jumping, truth))
    assert 0.1 < theirs.mean() < 0.9
    assert abs(ours.mean() - theirs.mean()) < 4.5 * np.hypot(az.mcse(ours), az.mcse(theirs))


@ignore_misfit
@pytest.mark.parametrize("chains", [1, 4])
def test_chains_that_cannot_cross_never_pass(chains, monkeypatch):
    monkeypatch.setattr(Survey, "advance", lambda _, __, chain, *rest: chain.advance(*rest))
    fit = br.BayesianRegressor(draws=100, chains=chains, check_convergence=False, random_state=0)
    with pytest.warns(br.ConvergenceWarning, match="separate modes"):
        fit.fit(*near_duplicates("gaussian", 0.52)[:2])


@ignore_misfit
def test_nuts_says_that_it_cannot_cross():
    fit = br.BayesianRegressor(random_state=0, **SHORT_NUTS)
    with pytest.warns(br.ConvergenceWarning, match="separate modes.*engine='native'"):
        fit.fit(*near_duplicates("gaussian", 0.52)[:2])


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t", "logistic", "poisson"])
@pytest.mark.parametrize("prior", ["lasso", "horseshoe"])
def test_ordinary_data_need_no_scouts(prior, likelihood):
    for seed in range(5):
        specification = Specification(PRIORS[prior](), LIKELIHOODS[likelihood]())
        model = specification.bind(read_dataset(*simulate(likelihood, n=150, seed=seed)))
        assert find_starts(model) == []

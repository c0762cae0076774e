"""Joint modes against searches of the stated density, written here with SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, sparse, stats

import bayesreg as br
from tests.optimality import fit_map, problem, score, violation


def elastic_net(beta, sigma):
    def kernel(b, s):
        return -3.0 * (0.5 * np.abs(b) + 0.25 * b**2) / (2 * s**2)

    u = np.linspace(0, 40, 4001)
    s = sigma[..., None]
    return kernel(beta, sigma) - np.log(integrate.simpson(np.exp(kernel(u * s, s)), x=u) * sigma)


LOG_PRIORS = [
    (br.Normal(3.0), lambda b, s: stats.norm.logpdf(b, 0, s / 3**0.5)),
    (br.Laplace(3.0), lambda b, s: stats.laplace.logpdf(b, 0, 2 * s**2 / 3)),
    (br.Laplace(tau=0.4), lambda b, s: stats.laplace.logpdf(b, 0, 0.4 * s)),
    (br.AdaptiveLaplace(3.0), lambda b, s: stats.lomax.logpdf(np.abs(b), 3, scale=2 * s**2)),
    (br.ElasticNet(3.0), elastic_net),
    (br.Flat(), lambda b, s: 0.0),
]


def grid_search(log_density, start):
    """Maximise on ever finer grids of positive numbers."""
    best = np.array(start, dtype=float)
    for width in 0.5 ** np.arange(20):
        axes = np.ix_(*(value * np.exp(np.linspace(-width, width, 15)) for value in best))
        values = log_density(*axes)
        place = np.unravel_index(np.argmax(values), values.shape)
        best = np.array([axis.ravel()[i] for axis, i in zip(axes, place, strict=True)])
    return best


@pytest.mark.parametrize(("prior", "log_prior"), LOG_PRIORS)
def test_the_joint_mode_has_no_jacobian(prior, log_prior):
    x, y = problem(12, 1)

    def log_density(beta, sigma):
        rows = stats.norm.logpdf(y, beta[..., None] * x[:, 0], sigma[..., None]).sum(axis=-1)
        return rows + log_prior(beta, sigma) - np.log(sigma)

    mode = fit_map(prior, x, y, standardize=False, fit_intercept=False).result_.estimate
    assert_allclose([mode.beta[0], mode.sigma], grid_search(log_density, [1, 1]), rtol=1e-5)


@pytest.mark.parametrize(("prior", "log_prior"), LOG_PRIORS[:4])
def test_student_t_with_learned_degrees_of_freedom(prior, log_prior):
    x, y = problem(30, 1, "student_t")

    def log_density(beta, sigma, nu):
        rows = stats.t.logpdf(y, nu[..., None], beta[..., None] * x[:, 0], sigma[..., None])
        own = stats.gamma.logpdf(nu, 2, scale=10) - np.log(sigma)
        return rows.sum(axis=-1) + log_prior(beta, sigma) + own

    mode = fit_map(
        prior, x, y, "student_t", standardize=False, fit_intercept=False
    ).result_.estimate
    best = grid_search(log_density, [1, 1, 5])
    assert_allclose([mode.beta[0], mode.sigma, mode.shape], best, rtol=1e-4)


def test_negative_binomial_with_learned_dispersion():
    x, y = problem(50, 1, "negative_binomial")

    def log_density(beta, phi):
        size = phi[..., None]
        rows = stats.nbinom.logpmf(y, size, size / (size + np.exp(beta[..., None] * x[:, 0])))
        return rows.sum(axis=-1) - beta + stats.invgamma.logpdf(phi, 0.5, scale=0.5)

    options = {"standardize": False, "fit_intercept": False}
    mode = fit_map(br.Laplace(2.0), x, y, "negative_binomial", **options).result_.estimate
    assert_allclose([mode.beta[0], mode.shape], grid_search(log_density, [1, 2]), rtol=1e-5)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "likelihood", ["gaussian", "student_t", "logistic", "poisson", "negative_binomial"]
)
def test_the_adaptive_mode_is_its_own_reweighted_lasso(kind, likelihood):
    x, y = problem(120, 10, likelihood)
    mode = fit_map(br.AdaptiveLaplace(6.0), kind(x), y, likelihood, standardize=False)
    mode = mode.result_.estimate
    a = 3 if likelihood in ("gaussian", "student_t") else 4
    weights = 2 * (a + 1) * mode.sigma**2 / (a / 3 * mode.sigma**2 + np.abs(mode.beta))
    scores = score(likelihood, y, x @ mode.beta + mode.intercept, mode.sigma, mode.shape)
    assert violation(x, scores, mode.beta, weights, 0.0) < 1e-9
    assert 0 < np.count_nonzero(mode.beta) < 10


def test_student_t_ignores_gross_outliers():
    x, y = problem(100, 3)
    clean = fit_map(br.Laplace(1.0), x[5:], y[5:])
    y[:5] += 1e4
    robust = fit_map(br.Laplace(1.0), x, y, br.StudentT(4.0))
    assert_allclose(robust.coef_, clean.coef_, atol=0.2)
    assert 0.7 < robust.sigma_ < 1.3


def test_student_t_finds_an_exact_line_among_outliers():
    x = problem(60, 3)[0]
    y = x @ [1.0, 2.0, 3.0] + np.append(np.zeros(55), np.full(5, 9.0))
    assert_allclose(fit_map("flat", x, y, "student_t").coef_, [1, 2, 3], rtol=1e-8)


def test_a_collapse_of_sigma_is_refused_with_a_remedy():
    x, y = problem(30, 200, "student_t")
    with pytest.raises(ValueError, match=r"no useful mode.*sigma="):
        fit_map(br.Laplace(10.0), x, y, "student_t")
    assert fit_map(br.Laplace(10.0), x, y, "student_t", sigma=1.0).coef_.any()

"""The default models as plain NumPy and SciPy, written from their descriptions.

Nothing here uses the package, so a slip in a kernel or in a default shows as miscalibration.
Columns have unit variance, the intercept is 0 and σ is 1.
"""

import functools
import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import integrate, special, stats

type Floats = NDArray[np.float64]

PRIORS = ["ridge", "lasso", "elastic_net", "adaptive_lasso", "horseshoe"]
LIKELIHOODS = ["gaussian", "student_t", "logistic", "poisson", "negative_binomial"]
CONTINUOUS = ("gaussian", "student_t")
SHAPES = {"student_t": "nu", "negative_binomial": "phi"}
SLAB_SCALE = 2.5
SHORT_RUN = {"draws": 400, "tune": 200, "chains": 2, "check_convergence": False, "n_jobs": 1}
"""Enough sampling for an estimate that is one of many to be averaged."""


def correlated_design(rng: Generator, n: int, p: int, correlation: float) -> Floats:
    """Draw normal columns, of which the jth and kth have this correlation to the power |j − k|."""
    distance = np.abs(np.subtract.outer(range(p), range(p)))
    return rng.standard_normal((n, p)) @ np.linalg.cholesky(correlation**distance).T


def draw_coefficients(
    rng: Generator, prior: str, likelihood: str, n: int, p: int
) -> tuple[Floats, dict[str, float]]:
    """Draw β, and τ and any slab, from a prior with its default hyperpriors and no intercept."""
    df = tail_df(likelihood)
    tau = default_scale(prior, likelihood, n, p) * abs(rng.standard_t(df))
    if prior != "horseshoe":
        return tau * rng.choice([-1, 1], p) * _sizes(prior, df).ppf(rng.random(p)), {"tau": tau}
    slab = np.inf if likelihood in CONTINUOUS else SLAB_SCALE * abs(rng.standard_t(df))
    beta = rng.normal(0, ((tau * rng.standard_cauchy(p)) ** -2 + slab**-2) ** -0.5)
    return beta, {"tau": tau, "slab": slab}


def tail_df(likelihood: str) -> int:
    """Return the degrees of freedom of τ's half-t prior, when at most the intercept is free."""
    return 1 if likelihood in CONTINUOUS else 4


@functools.cache
def default_scale(prior: str, likelihood: str, n: int, p: int) -> float:
    """Return the scale of τ's default prior. The horseshoe's is still to multiply by `row_noise`."""
    if prior == "horseshoe":
        guess = min(p / 2, n / 10, 10)
        return guess / (p - guess) / math.sqrt(n)
    sizes = _sizes(prior, tail_df(likelihood))
    unit_variance = integrate.quad(lambda u: u**2 * sizes.pdf(u), 0, np.inf)[0]
    return (1 if likelihood in CONTINUOUS else 5) / math.sqrt(p * unit_variance)


def row_noise(likelihood: str, y: Floats) -> float:
    """Return the noise in η, over σ, that one row amounts to when no predictor matters."""
    if likelihood in CONTINUOUS:
        return 1.0
    mean = y.mean()
    if likelihood == "logistic":
        return 1 / math.sqrt(mean * (1 - mean))
    return math.sqrt(mean if likelihood == "poisson" else max(mean, y.var())) / mean


@functools.cache
def _sizes(prior: str, df: int) -> stats.rv_continuous:
    """Return the distribution of |β| at σ = τ = 1."""
    return {
        "ridge": stats.halfnorm(),
        "lasso": stats.expon(),
        # exp(−u/2 − u²/4) is a normal density with mean −1 and variance 2.
        "elastic_net": stats.truncnorm(1 / math.sqrt(2), np.inf, loc=-1, scale=math.sqrt(2)),
        "adaptive_lasso": stats.lomax(max(df, 3), scale=max(df, 3)),
    }[prior]


def draw_shape(rng: Generator, likelihood: str) -> float:
    """Draw ν or φ from its default prior. The other likelihoods ignore the result."""
    if likelihood == "negative_binomial":
        return rng.normal() ** -2
    while (nu := rng.gamma(2, 10)) < 1:
        pass
    return nu


def log_shape_prior(likelihood: str, shape: Floats) -> Floats:
    """Return the default log density of log ν or log φ, up to a constant."""
    if likelihood == "negative_binomial":
        return stats.halfnorm.logpdf(shape**-0.5) - np.log(shape) / 2
    return np.where(shape >= 1, stats.gamma.logpdf(shape, 2, scale=10) + np.log(shape), -np.inf)


def draw_response(rng: Generator, likelihood: str, eta: Floats, shape: float) -> Floats:
    """Draw y. A mean count beyond e³⁰ is capped, since any such data set is rejected anyway."""
    match likelihood:
        case "gaussian":
            return rng.normal(eta)
        case "student_t":
            return eta + rng.standard_t(shape, len(eta))
        case "logistic":
            return rng.binomial(1, special.expit(eta))
    noise = rng.gamma(shape, 1 / shape, len(eta)) if likelihood == "negative_binomial" else 1
    return rng.poisson(np.exp(np.minimum(eta + np.log(noise), 30)))


def log_likelihood(likelihood: str, y: Floats, eta: Floats, sigma: Floats, shape: Floats) -> Floats:
    """Return the log density of each y. The arguments broadcast."""
    match likelihood:
        case "gaussian":
            return stats.norm.logpdf(y, eta, sigma)
        case "student_t":
            return stats.t.logpdf(y, shape, eta, sigma)
        case "logistic":
            return -np.logaddexp(0, np.where(y, -eta, eta))
        case "poisson":
            return stats.poisson.logpmf(y, np.exp(eta))
    return stats.nbinom.logpmf(y, shape, shape / (shape + np.exp(eta)))

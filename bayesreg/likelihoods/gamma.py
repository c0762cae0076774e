"""The Gamma likelihood, for positive responses whose spread grows with their mean."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesreg.likelihoods.base import Likelihood, LikelihoodKernels
from bayesreg.numerics.jit import kernel
from bayesreg.numerics.roots import crossing
from bayesreg.numerics.special import exp, log
from bayesreg.support.arrays import Floats, Tensor

_LARGE_SHAPE = 1e3
"""From here on Stirling's series is the more exact, since the plain formula cancels."""


@kernel
def _evaluate(
    y: Floats, w: Floats, eta: Floats, sigma: float, shape: float, score: Floats, curvature: Floats
) -> float:
    total = 0.0
    for i in range(len(y)):
        # Half the deviance, in terms of y over its mean.
        log_ratio, precision = log(y[i]) - eta[i], w[i] / sigma**2
        ratio = exp(log_ratio)
        curvature[i] = precision * ratio
        score[i] = precision * (ratio - 1.0)
        total += precision * (log_ratio - (ratio - 1.0))
    return total


@kernel
def _normaliser(values: Floats, counts: Floats, sigma: float, shape: float) -> float:
    a = 1.0 / sigma**2
    if a > _LARGE_SHAPE:
        return counts.sum() * (0.5 * math.log(a / (2.0 * math.pi)) - 1.0 / (12.0 * a))
    return counts.sum() * (a * math.log(a) - a - math.lgamma(a))


def _expected_deviance(sigma: float) -> float:
    """Return the mean of one row's unscaled deviance."""
    a = sigma**-2
    return 1 / a + 1 / (6 * a * a) if a > _LARGE_SHAPE else 2 * (math.log(a) - special.digamma(a))


class Gamma(Likelihood):
    """Positive y with mean μ = exp(η) and standard deviation σμ.

    σ is the coefficient of variation, and the distribution's shape is 1/σ². The estimator's
    `sigma` fixes it. `lam` is the λ in the unscaled deviance + λ · penalty(β), as in glmnet, so the
    mode does not depend on σ.
    """

    name = "gamma"
    formula = "y ~ Gamma(mean exp(η), shape 1/σ²)"
    kernels = LikelihoodKernels(_evaluate, _normaliser)
    discrete = False
    support = (0.0, np.inf)
    link_name = "log"
    has_sigma = True
    exponential_family = multiplicative = True
    title = "Gamma"
    explanation = (
        "The total is the logarithm of the expected {}, and the noise is in proportion to that."
    )
    sigma_label = "Coefficient of variation σ"

    def check_response(self, y: Floats) -> None:
        if (rows := y <= 0).any():
            raise ValueError(
                f"The gamma likelihood needs y > 0, but y is zero or negative in {rows.sum():,} "
                f"row(s), such as {y[rows][0]:g}. For counts, use 'poisson' or 'negative_binomial'."
            )

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        a, log_y = 1 / sigma**2, np.log(y)
        log_ratio = log_y - eta
        stirling = 0.5 * np.log(a / (2 * math.pi)) - 1 / (12 * a)
        height = np.where(a > _LARGE_SHAPE, stirling, a * np.log(a) - a - special.gammaln(a))
        return a * (log_ratio - np.expm1(log_ratio)) + height - log_y

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return special.gammainc(1 / sigma**2, np.maximum(y, 0) * np.exp(-eta) / sigma**2)

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        # At a tiny shape a draw can underflow to zero, which is no value of y.
        return np.maximum(rng.gamma(1 / sigma**2, np.exp(eta) * sigma**2), np.finfo(float).tiny)

    def widened(
        self, weights: Floats, truth: Floats, mean: Floats, sigma: float, shape: float
    ) -> tuple[float, float]:
        # The likeliest σ is the one that expects the deviance that it meets.
        excess = truth / mean - 1
        missed = 2 * np.average(excess - np.log1p(excess), weights=weights)
        met = _expected_deviance(sigma) + missed
        change = crossing(lambda t: met - _expected_deviance(sigma * math.exp(t)), 0.0, 0.25)
        return sigma * math.exp(change), shape

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Gamma.dist(alpha=1 / sigma**2, beta=pm.math.exp(-eta) / sigma**2)

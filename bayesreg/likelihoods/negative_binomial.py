"""The negative binomial likelihood, for counts that vary more than Poisson counts do."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesreg.likelihoods.base import LikelihoodKernels
from bayesreg.likelihoods.poisson import Poisson, draw_counts
from bayesreg.numerics.jit import kernel
from bayesreg.numerics.special import exp, log1p
from bayesreg.priors.hyperpriors import InverseGamma
from bayesreg.support.arrays import Floats, Tensor


@kernel
def _evaluate(
    y: Floats, w: Floats, eta: Floats, sigma: float, shape: float, score: Floats, curvature: Floats
) -> float:
    log_shape = math.log(shape)
    total = 0.0
    for i in range(len(y)):
        # This is a logistic model of y successes and φ failures, with log odds η − log φ.
        log_odds = eta[i] - log_shape
        odds = exp(-abs(log_odds))
        likelier = 1.0 / (1.0 + odds)
        positive = log_odds > 0.0
        score[i] = w[i] * likelier * (y[i] * odds - shape if positive else y[i] - shape * odds)
        curvature[i] = w[i] * (y[i] + shape) * odds * likelier * likelier
        total += w[i] * ((-shape if positive else y[i]) * log_odds - (y[i] + shape) * log1p(odds))
    return total


@kernel
def _log_rising(base: float, steps: float) -> float:
    """Return log Γ(base + steps) − log Γ(base), without cancellation when the base is huge."""
    if base < 1e5:
        return math.lgamma(base + steps) - math.lgamma(base)
    top = base + steps
    stirling = (base - 0.5) * math.log1p(steps / base) + steps * (math.log(top) - 1.0)
    return stirling + (1.0 / top - 1.0 / base) / 12.0


@kernel
def _normaliser(values: Floats, counts: Floats, sigma: float, shape: float) -> float:
    total = 0.0
    for i in range(len(values)):
        # The log of Γ(y + φ) / (Γ(φ) y!), with the larger of the two gammas cancelled first.
        if values[i] > shape:
            total += counts[i] * (_log_rising(values[i] + 1.0, shape - 1.0) - math.lgamma(shape))
        else:
            total += counts[i] * (_log_rising(shape, values[i]) - math.lgamma(values[i] + 1.0))
    return total


class NegativeBinomial(Poisson):
    """Counts with mean μ = exp(η) and variance μ + μ²/φ.

    Parameters
    ----------
    phi : float, optional
        φ, which PyMC calls alpha. By default it is learned, with 1/√φ ~ half-normal(0, 1).
    """

    name = "negative_binomial"
    formula = "y ~ NegativeBinomial(mean μ = exp(η), variance μ + μ²/φ)"
    kernels = LikelihoodKernels(_evaluate, _normaliser)
    exponential_family = True
    overdispersed = title = None
    explanation = (
        "The total is the logarithm of the expected count of {}, and the counts may vary more "
        "than chance alone would make them."
    )
    shape_label = "Dispersion φ"
    shape_name = "phi"
    shape_prior = InverseGamma(0.5, 0.5)

    def __init__(self, phi: float | None = None) -> None:
        self.phi = phi

    def pseudo_sigma(self, y: Floats, weights: Floats, offset: Floats) -> float:
        exposure = np.exp(offset - offset.max())
        mean = exposure * (weights @ y or 1.0) / (weights @ exposure)
        # 1/φ by the method of moments, unless it is known.
        excess = 1 / self.phi if self.phi else weights @ ((y - mean) ** 2 - y) / (weights @ mean**2)
        return math.sqrt(super().pseudo_sigma(y, weights, offset) ** 2 + max(excess, 0.0))

    def widened(
        self, weights: Floats, truth: Floats, mean: Floats, sigma: float, shape: float
    ) -> tuple[float, float]:
        # Matching variances adds to 1/φ the relative variance that the means miss.
        missed = (truth - mean) ** 2 + truth**2 / shape
        weights = weights / (shape + mean) ** 2
        return sigma, min(shape, float(weights @ mean**2 / (weights @ missed)))

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        log_odds = eta - np.log(shape)
        ways = -special.betaln(y + 1, shape) - np.log(y + shape)
        return ways + y * special.log_expit(log_odds) + shape * special.log_expit(-log_odds)

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        failure = special.expit(np.log(shape) - eta)
        return np.where(y < 0, 0.0, special.betainc(shape, np.floor(np.maximum(y, 0)) + 1, failure))

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        return draw_counts(rng, rng.gamma(shape, np.exp(eta) / shape))

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.NegativeBinomial.dist(mu=pm.math.exp(eta), alpha=shape)

"""The Gaussian likelihood."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesreg.likelihoods.base import Likelihood, LikelihoodKernels
from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats, Tensor


@kernel
def _evaluate(
    y: Floats, w: Floats, eta: Floats, sigma: float, shape: float, score: Floats, curvature: Floats
) -> float:
    total = 0.0
    for i in range(len(y)):
        curvature[i] = w[i] / sigma**2
        score[i] = curvature[i] * (y[i] - eta[i])
        total += score[i] * (y[i] - eta[i])
    return -0.5 * total


@kernel
def _normaliser(values: Floats, counts: Floats, sigma: float, shape: float) -> float:
    return -counts.sum() * math.log(sigma)


class Gaussian(Likelihood):
    """y ~ N(η, σ²)."""

    name = "gaussian"
    formula = "y ~ Normal(η, σ²)"
    kernels = LikelihoodKernels(_evaluate, _normaliser)
    discrete = False
    link_name = "identity"
    has_sigma = True
    quadratic = additive = exponential_family = True
    title = "linear"
    explanation = "The total is the expected {}, and what is left over is bell-shaped noise."

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return -0.5 * ((y - eta) / sigma) ** 2 - np.log(sigma * math.sqrt(2 * math.pi))

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return special.ndtr((y - eta) / sigma)

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        return eta + sigma * rng.standard_normal(eta.shape)

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Normal.dist(eta, sigma)

"""The Student-t likelihood, for responses with outliers."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesreg.likelihoods.base import Likelihood, LikelihoodKernels
from bayesreg.numerics.jit import kernel
from bayesreg.numerics.special import weighted_sum_log1p
from bayesreg.priors.hyperpriors import TruncatedGamma
from bayesreg.support.arrays import Floats, Tensor


@kernel
def _evaluate(
    y: Floats, w: Floats, eta: Floats, sigma: float, shape: float, score: Floats, curvature: Floats
) -> float:
    spread, squares = shape * sigma**2, curvature
    for i in range(len(y)):
        squares[i] = (y[i] - eta[i]) ** 2 / spread
    total = weighted_sum_log1p(w, squares)
    for i in range(len(y)):
        # The expected weight of the row in the normal mixture. The true curvature can be negative.
        curvature[i] = w[i] * (shape + 1.0) / (spread * (1.0 + squares[i]))
        score[i] = curvature[i] * (y[i] - eta[i])
    return -0.5 * (shape + 1.0) * total


@kernel
def _normaliser(values: Floats, counts: Floats, sigma: float, shape: float) -> float:
    gammas = math.lgamma(0.5 * (shape + 1.0)) - math.lgamma(0.5 * shape)
    return counts.sum() * (gammas - 0.5 * math.log(shape * sigma**2))


class StudentT(Likelihood):
    """y = η + σt, where t has ν degrees of freedom.

    Parameters
    ----------
    nu : float, optional
        ν. By default it is learned, under a Gamma(2, rate 0.1) prior restricted to ν ≥ 1.
    """

    name = "student_t"
    formula = "y ~ Student-t(ν, η, σ)"
    kernels = LikelihoodKernels(_evaluate, _normaliser)
    discrete = False
    link_name = "identity"
    has_sigma = True
    convex = False
    additive = has_latent_weights = True
    title = "robust"
    explanation = "The total is the typical {}, and the noise around it allows for outliers."
    shape_label = "Tail weight ν"
    shape_name = "nu"
    # Below 1, a modest share of tied responses would make the posterior of σ improper.
    shape_prior = TruncatedGamma(2.0, 0.1, lower=1.0)

    def __init__(self, nu: float | None = None) -> None:
        self.nu = nu

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        log_mass = special.betaln(0.5, shape / 2) + np.log(sigma * np.sqrt(shape))
        return -(shape + 1) / 2 * np.log1p(((y - eta) / sigma) ** 2 / shape) - log_mass

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return special.stdtr(shape, (y - eta) / sigma)

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        return eta + sigma * rng.standard_t(shape, eta.shape)

    def draw_latent_weights(
        self, rng: Generator, y: Floats, weights: Floats, eta: Floats, sigma: float, shape: float
    ) -> Floats:
        return rng.gamma(weights * (shape + 1) / 2, 2 / (shape + ((y - eta) / sigma) ** 2))

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.StudentT.dist(nu=shape, mu=eta, sigma=sigma)

"""The logistic likelihood, for yes-or-no responses."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesreg.likelihoods.base import Likelihood, LikelihoodKernels, no_normaliser
from bayesreg.numerics.jit import kernel
from bayesreg.numerics.special import exp, weighted_sum_log1p
from bayesreg.support.arrays import Floats, Tensor


@kernel
def _evaluate(
    y: Floats, w: Floats, eta: Floats, sigma: float, shape: float, score: Floats, curvature: Floats
) -> float:
    # In terms of the margin and the smaller odds, nothing overflows or cancels.
    smaller_odds = curvature
    for i in range(len(y)):
        smaller_odds[i] = exp(-abs(eta[i]))
    total = -weighted_sum_log1p(w, smaller_odds)
    for i in range(len(y)):
        sign, odds = 2.0 * y[i] - 1.0, smaller_odds[i]
        margin, likelier = sign * eta[i], 1.0 / (1.0 + odds)
        score[i] = w[i] * sign * (odds * likelier if margin > 0.0 else likelier)
        curvature[i] = w[i] * odds * likelier * likelier
        total += w[i] * (0.0 if margin > 0.0 else margin)
    return total


class Logistic(Likelihood):
    """P(y = 1) = 1 / (1 + exp(−η)). It is the likelihood of `BayesianClassifier`."""

    name = "logistic"
    formula = "y ~ Bernoulli(1 / (1 + exp(−η)))"
    kernels = LikelihoodKernels(_evaluate, no_normaliser)
    discrete = reads_labels = True
    support = (0.0, 1.0)
    link_name = "logit"
    exponential_family = True
    explanation = "The total is turned into the chance of {}."

    def check_response(self, y: Floats) -> None:
        if not np.isin(y, self.support).all():
            raise ValueError(
                "The logistic likelihood needs y to be 0 or 1. BayesianClassifier takes any two "
                "labels."
            )

    def pseudo_sigma(self, y: Floats, weights: Floats, offset: Floats) -> float:
        share = np.average(y, weights=weights)
        return float(share * (1 - share) or 0.25) ** -0.5

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return special.log_expit((2 * y - 1) * eta)

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return np.where(y >= 1, 1.0, np.where(y < 0, 0.0, special.expit(-eta)))

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        return (rng.logistic(size=eta.shape) < eta).astype(float)

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Bernoulli.dist(logit_p=eta)

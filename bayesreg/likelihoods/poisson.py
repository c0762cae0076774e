"""The Poisson likelihood, for counts."""

from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesreg.likelihoods.base import Likelihood, LikelihoodKernels, check_counts, no_normaliser
from bayesreg.numerics.jit import kernel
from bayesreg.numerics.special import exp, log
from bayesreg.support.arrays import Floats, Tensor

_LARGEST_DRAWN_MEAN = 1e18
"""NumPy draws Poisson counts as 64-bit integers. Beyond this the normal limit is exact to 1e-9."""


@kernel
def _evaluate(
    y: Floats, w: Floats, eta: Floats, sigma: float, shape: float, score: Floats, curvature: Floats
) -> float:
    total = 0.0
    for i in range(len(y)):
        # Half the deviance, in terms of η − log y. Written as yη − exp(η), the sum would be so
        # large for huge counts that its rounding error would swamp the changes that matter.
        base = y[i] if y[i] > 0.0 else 1.0
        excess = eta[i] - log(base)
        ratio = exp(excess)
        curvature[i] = w[i] * base * ratio
        score[i] = w[i] * y[i] - curvature[i]
        total += w[i] * (y[i] * (excess - (ratio - 1.0)) if y[i] > 0.0 else -ratio)
    return total


class Poisson(Likelihood):
    """y ~ Poisson(exp(η)). Pass the log of each row's exposure as the offset."""

    name = "poisson"
    formula = "y ~ Poisson(exp(η))"
    kernels = LikelihoodKernels(_evaluate, no_normaliser)
    discrete = True
    support = (0.0, np.inf)
    link_name = "log"
    exponential_family = True
    title: ClassVar[str | None] = "Poisson"
    explanation = "The total is the logarithm of the expected count of {}."
    overdispersed: ClassVar[str | None] = "negative_binomial"

    def check_response(self, y: Floats) -> None:
        check_counts(y, self.name)

    def pseudo_sigma(self, y: Floats, weights: Floats, offset: Floats) -> float:
        return float(np.average(y, weights=weights) or 1.0) ** -0.5

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return y * eta - np.exp(eta) - special.gammaln(y + 1)

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        return np.where(y < 0, 0.0, special.pdtr(np.maximum(y, 0), np.exp(eta)))

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        return draw_counts(rng, np.exp(eta))

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        import pymc as pm

        return pm.Poisson.dist(pm.math.exp(eta))


def draw_counts(rng: Generator, mean: Floats) -> Floats:
    """Draw a Poisson count for each mean, however large."""
    huge = mean > _LARGEST_DRAWN_MEAN
    counts = rng.poisson(np.where(huge, 0.0, mean)).astype(float)
    counts[huge] = mean[huge] * (1 + rng.standard_normal(huge.sum()) / np.sqrt(mean[huge]))
    return counts

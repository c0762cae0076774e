"""The adaptive Laplace prior, whose posterior mode is a reweighted lasso."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Tensor
from bayesreg.numerics.special import sum_log1p
from bayesreg.priors.base import Context, Prior, PriorKernels, PymcPrior
from bayesreg.priors.laplace import laplace_variance

TAIL = 3.0
"""a, the shape of the gamma prior on each coefficient's rate."""


class AdaptiveLaplace(Prior):
    """p(β) ∝ (1 + |β| / aστ)^−(a+1), with a = 3 and λ = 2σ/τ.

    Each coefficient has a Laplace prior with a rate of its own, drawn from a gamma distribution,
    so large coefficients are shrunk less than by the lasso. The penalty is not convex: the mode
    that the engines report is the one reached from the lasso.

    Parameters
    ----------
    lam : float, optional
        The penalty λ. By default it is learned from the data.
    tau : float or hyperprior, optional
        The global scale τ, in place of `lam`, or a prior for it.
    """

    name = "adaptive_lasso"
    formula = "p(βⱼ) ∝ (1 + |βⱼ| / 3στ)⁻⁴, with penalty λ = 2σ/τ"
    unit_variance = 2 * TAIL**2 / ((TAIL - 1) * (TAIL - 2))
    convex = False

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        import pymc as pm
        import pytensor.tensor as pt

        def logp(beta: Tensor, scale: Tensor) -> Tensor:
            return -pt.log(2 * scale) - (TAIL + 1) * pt.log1p(pt.abs(beta) / (TAIL * scale))

        def random(scale: Floats, rng: Generator, size: Any) -> Floats:
            return rng.laplace(0.0, 1 / rng.gamma(TAIL, 1 / (TAIL * scale), size))

        scale = sigma * tau * self.column_scales(context)
        return PymcPrior(pm.CustomDist.dist(scale, logp=logp, random=random), scale)

    def kernels(self, context: Context) -> PriorKernels:
        return PriorKernels(_draw, _refresh, _log_marginal)

    def unit_penalty(self, context: Context) -> tuple[Floats, Floats]:
        return context.factor, np.zeros_like(context.factor)

    def penalty_weights(
        self, beta: Floats, sigma: float, tau: float, context: Context
    ) -> tuple[Floats, Floats]:
        expected_rate = (TAIL + 1) / (TAIL * sigma * tau / context.factor + np.abs(beta))
        return 2 * sigma**2 * expected_rate, np.zeros_like(beta)


def _draw(rng: Generator, tau: float, parameters: Floats, v: Floats) -> None:
    for j in range(len(v)):
        scale = TAIL * tau / rng.standard_gamma(TAIL)
        v[j] = 2.0 * scale * scale * rng.standard_exponential()


def _refresh(rng: Generator, u: Floats, tau: float, parameters: Floats, v: Floats) -> None:
    for j in range(len(v)):
        scale = (TAIL * tau + abs(u[j])) / rng.standard_gamma(TAIL + 1.0)
        v[j] = laplace_variance(rng, u[j], scale)


def _log_marginal(u: Floats, tau: float, parameters: Floats) -> float:
    return -len(u) * math.log(tau) - (TAIL + 1.0) * sum_log1p(u, 1.0 / (TAIL * tau))

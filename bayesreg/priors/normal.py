"""The normal prior, whose posterior mean is ridge regression."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.priors.base import Context, Prior, PriorKernels, PymcPrior
from bayesreg.support.arrays import Floats, Tensor


class Normal(Prior):
    """β ~ N(0, σ²τ²), with λ = 1/τ².

    At a fixed λ the posterior mean and mode both minimise RSS + λ Σβ².

    Parameters
    ----------
    lam : float, optional
        The penalty λ. By default it is learned from the data.
    tau : float or hyperprior, optional
        The global scale τ, in place of `lam`, or a prior for it.
    """

    name = "ridge"
    formula = "βⱼ ~ Normal(0, σ²τ²), with penalty λ = 1/τ²"
    normal = True
    tau_follows_sigma = False

    def column_scales(self, context: Context) -> Floats:
        return context.factor**-0.5

    def tau_from(self, lam: float, sigma: Tensor, context: Context) -> Tensor:
        return np.float64(lam) ** -0.5

    def lam_from(self, tau: Any, sigma: Any, context: Context) -> Any:
        return tau**-2.0

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        import pymc as pm

        scale = sigma * tau * self.column_scales(context)
        return PymcPrior(pm.Normal.dist(0.0, scale), scale)

    def kernels(self, context: Context) -> PriorKernels:
        return PriorKernels(_draw, _refresh, _log_marginal)

    def unit_penalty(self, context: Context) -> tuple[Floats, Floats]:
        return np.zeros_like(context.factor), context.factor


def _draw(rng: Generator, tau: float, parameters: Floats, v: Floats) -> None:
    v[:] = tau * tau


def _refresh(rng: Generator, u: Floats, tau: float, parameters: Floats, v: Floats) -> None:
    v[:] = tau * tau


def _log_marginal(u: Floats, tau: float, parameters: Floats) -> float:
    squares = 0.0
    for j in range(len(u)):
        squares += u[j] * u[j]
    return -len(u) * math.log(tau) - 0.5 * squares / (tau * tau)

"""The Laplace prior, whose posterior mode is the lasso."""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.numerics.jit import inlined
from bayesreg.numerics.random import normal
from bayesreg.priors.base import Context, Prior, PriorKernels, PymcPrior
from bayesreg.support.arrays import Floats, Tensor


class Laplace(Prior):
    """β ~ Laplace(0, στ), with λ = 2σ/τ.

    At a fixed λ the posterior mode minimises RSS + λ Σ|β|, whether σ is known or not. The
    posterior mean has no zeros.

    Parameters
    ----------
    lam : float, optional
        The penalty λ. By default it is learned from the data.
    tau : float or hyperprior, optional
        The global scale τ, in place of `lam`, or a prior for it. Park & Casella's λ is 1/τ.
    """

    name = "lasso"
    formula = "βⱼ ~ Laplace(0, στ), with penalty λ = 2σ/τ"
    unit_variance = 2.0

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        import pymc as pm

        scale = sigma * tau * self.column_scales(context)
        return PymcPrior(pm.Laplace.dist(0.0, scale), scale)

    def kernels(self, context: Context) -> PriorKernels:
        return PriorKernels(_draw, _refresh, _log_marginal)

    def unit_penalty(self, context: Context) -> tuple[Floats, Floats]:
        return context.factor, np.zeros_like(context.factor)


@inlined
def laplace_variance(rng: Generator, u: float, scale: float) -> float:
    """Draw v given u, where u | v ~ N(0, v) and u ~ Laplace(0, scale).

    1/v is inverse Gaussian. This is Michael, Schucany & Haas's method solved for v, where both
    roots are free of cancellation. The usual form fails as u approaches zero.
    """
    middle = scale * abs(u)
    half_square = 0.5 * (scale * normal(rng)) ** 2
    larger = middle + half_square + math.sqrt(half_square * (half_square + 2.0 * middle))
    smaller = middle * middle / larger
    return larger if rng.random() * (larger + middle) <= larger else smaller


def _draw(rng: Generator, tau: float, parameters: Floats, v: Floats) -> None:
    for j in range(len(v)):
        v[j] = 2.0 * tau * tau * rng.standard_exponential()


def _refresh(rng: Generator, u: Floats, tau: float, parameters: Floats, v: Floats) -> None:
    for j in range(len(v)):
        v[j] = laplace_variance(rng, u[j], tau)


def _log_marginal(u: Floats, tau: float, parameters: Floats) -> float:
    size = 0.0
    for j in range(len(u)):
        size += abs(u[j])
    return -len(u) * math.log(tau) - size / tau

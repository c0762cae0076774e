"""The adaptive Laplace prior, whose posterior mode is a reweighted lasso."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.errors import check_positive
from bayesreg.numerics.special import sum_log1p
from bayesreg.priors.base import Context, Prior, PriorKernels, PymcPrior
from bayesreg.priors.hyperpriors import Hyperprior
from bayesreg.priors.laplace import laplace_variance
from bayesreg.support.arrays import Floats, Tensor

TAIL = 3.0
"""The default a for a continuous response: the least whole number that gives β a variance."""


class AdaptiveLaplace(Prior):
    """p(β) ∝ (1 + |β| / aστ)^−(a+1), with λ = 2σ/τ.

    Each coefficient has a Laplace prior with a rate of its own, drawn from a gamma distribution,
    so large coefficients are shrunk less than by the lasso. The penalty is not convex: the mode
    that the engines report is the higher of those reached from the lasso and from no penalty.

    Parameters
    ----------
    lam : float, optional
        The penalty λ. By default it is learned from the data.
    tau : float or hyperprior, optional
        The global scale τ, in place of `lam`, or a prior for it.
    tail : float, optional
        a, above 2. The default is 3 for a continuous response. Logistic and count models add one
        for the intercept and each unpenalised column, so that separable data have a posterior.
    """

    name = "adaptive_lasso"
    formula = "p(βⱼ) ∝ (1 + |βⱼ| / aστ)^−(a+1), with penalty λ = 2σ/τ"
    unit_variance = 2 * TAIL**2 / ((TAIL - 1) * (TAIL - 2))
    convex = False

    def __init__(
        self,
        lam: float | None = None,
        tau: float | Hyperprior | None = None,
        tail: float | None = None,
    ) -> None:
        super().__init__(lam, tau)
        self.tail = tail

    def check(self) -> None:
        super().check()
        check_positive("tail", self.tail)
        if self.tail is not None and self.tail <= 2:
            raise ValueError(f"tail must be above 2, so that β has a variance, not {self.tail!r}.")

    def _tail(self, context: Context) -> float:
        return float(self.tail or (TAIL if context.has_sigma else context.tail_df))

    def coefficient_variances(self, context: Context) -> Floats:
        a = self._tail(context)
        return 2 * a**2 / ((a - 1) * (a - 2)) * self.column_scales(context) ** 2

    def tail_index(self, context: Context, tau_index: float) -> float:
        return min(self._tail(context), tau_index)

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        import pymc as pm
        import pytensor.tensor as pt

        a = self._tail(context)

        def logp(beta: Tensor, scale: Tensor) -> Tensor:
            return -pt.log(2 * scale) - (a + 1) * pt.log1p(pt.abs(beta) / (a * scale))

        def random(scale: Floats, rng: Generator, size: Any) -> Floats:
            return rng.laplace(0.0, 1 / rng.gamma(a, 1 / (a * scale), size))

        scale = sigma * tau * self.column_scales(context)
        return PymcPrior(pm.CustomDist.dist(scale, logp=logp, random=random), scale)

    def kernels(self, context: Context) -> PriorKernels:
        return PriorKernels(_draw, _refresh, _log_marginal, parameters=[self._tail(context)])

    def unit_penalty(self, context: Context) -> tuple[Floats, Floats]:
        return context.factor, np.zeros_like(context.factor)

    def penalty_weights(
        self, beta: Floats, sigma: float, tau: float, context: Context
    ) -> tuple[Floats, Floats]:
        a = self._tail(context)
        expected_rate = (a + 1) / (a * sigma * tau / context.factor + np.abs(beta))
        return 2 * sigma**2 * expected_rate, np.zeros_like(beta)


def _draw(rng: Generator, tau: float, parameters: Floats, v: Floats) -> None:
    a = parameters[0]
    for j in range(len(v)):
        scale = a * tau / rng.standard_gamma(a)
        v[j] = 2.0 * scale * scale * rng.standard_exponential()


def _refresh(rng: Generator, u: Floats, tau: float, parameters: Floats, v: Floats) -> None:
    a = parameters[0]
    for j in range(len(v)):
        scale = (a * tau + abs(u[j])) / rng.standard_gamma(a + 1.0)
        v[j] = laplace_variance(rng, u[j], scale)


def _log_marginal(u: Floats, tau: float, parameters: Floats) -> float:
    a = parameters[0]
    return -len(u) * math.log(tau) - (a + 1.0) * sum_log1p(u, 1.0 / (a * tau))

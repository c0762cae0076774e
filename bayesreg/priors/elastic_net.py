"""The elastic-net prior, between the lasso and ridge."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.errors import check_positive
from bayesreg.numerics.jit import kernel
from bayesreg.priors.base import Context, Prior, PriorKernels, PymcPrior
from bayesreg.priors.hyperpriors import Hyperprior
from bayesreg.priors.laplace import laplace_variance
from bayesreg.support.arrays import Floats, Tensor


class ElasticNet(Prior):
    """A prior whose mode minimises RSS + λ Σ (ρs|β| + ½(1 − ρ)β²).

    s is sd(y) when a continuous response is standardised, and otherwise 1, so the units of y do
    not change the mix. With λ fixed, p(β) ∝ exp(−λ · penalty / 2σ²). Otherwise β = στu, with
    p(u) ∝ exp(−ρ|u| − ½(1 − ρ)u²), and the λ reported is the sum of the two parts' penalties.

    Parameters
    ----------
    lam : float, optional
        The penalty λ. By default it is learned from the data.
    tau : float or hyperprior, optional
        The global scale τ, in place of `lam`, or a prior for it.
    l1_ratio : float, default 0.5
        ρ, from 0 (ridge) to 1 (the lasso), as in scikit-learn.
    """

    name = "elastic_net"
    formula = "p(βⱼ) ∝ exp(−a|βⱼ| − bβⱼ²), the elastic net"

    def __init__(
        self, lam: float | None = None, tau: float | Hyperprior | None = None, l1_ratio: float = 0.5
    ) -> None:
        super().__init__(lam, tau)
        self.l1_ratio = l1_ratio

    def check(self) -> None:
        super().check()
        check_positive("l1_ratio", self.l1_ratio, allow_zero=True)
        if self.l1_ratio is None or self.l1_ratio > 1:
            raise ValueError(f"l1_ratio must lie between 0 and 1, not {self.l1_ratio!r}.")

    def column_scales(self, context: Context) -> Floats:
        # A penalty factor changes this density's shape as well as its width.
        return np.ones_like(context.factor)

    def coefficient_variances(self, context: Context) -> Floats:
        from scipy.integrate import trapezoid

        factors, position = np.unique(context.factor, return_inverse=True)
        rate, precision = self.l1_ratio * factors, (1 - self.l1_ratio) * factors
        u = np.linspace(0, 40, 801)[:, None] / (rate + np.sqrt(precision))
        density = np.exp(-rate * u - precision * u**2 / 2)
        return (trapezoid(u**2 * density, axis=0) / trapezoid(density, axis=0))[position]

    def tau_from(self, lam: float, sigma: Tensor, context: Context) -> Tensor:
        return 2 * sigma / (lam * context.response_scale)

    def lam_from(self, tau: Any, sigma: Any, context: Context) -> Any:
        if self.lam is not None:
            return self.lam
        ratio = self.l1_ratio
        return 2 * ratio * sigma / (tau * context.response_scale) + 2 * (1 - ratio) / tau**2

    def _precision(self, tau: Tensor) -> Tensor:
        """Return the precision of the normal part of u = β/σ, before the mix and the factors."""
        return tau**-2.0 if self.lam is None else np.float64(self.lam / 2)

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        import pymc as pm
        import pytensor.tensor as pt

        def logp(beta: Tensor, rate: Tensor, precision: Tensor) -> Tensor:
            if self.l1_ratio == 1:
                mass = 2 / rate
            else:
                mass = pt.sqrt(2 * np.pi / precision) * pt.erfcx(rate / pt.sqrt(2 * precision))
            return -rate * pt.abs(beta) - precision * beta**2 / 2 - pt.log(mass)

        def random(rate: Floats, precision: Floats, rng: Generator, size: Any) -> Floats:
            shape = np.shape(rate) if size is None else size
            sizes = np.vectorize(lambda a, b, _: _draw_size(rng, a, b))(
                rate, precision, np.empty(shape)
            )
            return sizes * rng.choice([-1.0, 1.0], shape)

        rate = context.factor * self.l1_ratio / (sigma * tau)
        precision = context.factor * (1 - self.l1_ratio) * self._precision(tau) / sigma**2
        distribution = pm.CustomDist.dist(rate, precision, logp=logp, random=random)
        return PymcPrior(distribution, (rate**2 + precision) ** -0.5)

    def kernels(self, context: Context) -> PriorKernels:
        parameters = np.concatenate([[self.l1_ratio, self.lam or 0.0], context.factor])
        scales = self.lam is None or self.l1_ratio == 1
        return PriorKernels(_draw, _refresh, _log_marginal, None, parameters, scales)

    def unit_penalty(self, context: Context) -> tuple[Floats, Floats]:
        ratio, factor = self.l1_ratio, context.factor
        return factor * ratio * context.response_scale, factor * (1 - ratio) / 2

    def penalty_weights(
        self, beta: Floats, sigma: float, tau: float, context: Context
    ) -> tuple[Floats, Floats]:
        if self.lam is not None:
            return super().penalty_weights(beta, sigma, tau, context)
        ratio, factor = self.l1_ratio, context.factor
        return factor * 2 * ratio * sigma / tau, factor * (1 - ratio) / tau**2


@kernel
def _rate_and_precision(tau: float, parameters: Floats, j: int) -> tuple[float, float]:
    """Return (a, b) in p(uⱼ) ∝ exp(−a|uⱼ| − buⱼ²/2)."""
    ratio, lam, factor = parameters[0], parameters[1], parameters[2 + j]
    return factor * ratio / tau, factor * (1.0 - ratio) * (0.5 * lam if lam > 0 else tau**-2)


@kernel
def _draw_size(rng: Generator, rate: float, precision: float) -> float:
    """Draw |u| by rejection from the best exponential, which accepts at least 76% of the time."""
    mean = 2.0 / (rate + math.sqrt(rate * rate + 4.0 * precision))
    while True:
        size = mean * rng.standard_exponential()
        # Negated so that a NaN ends the loop.
        if not rng.standard_exponential() < 0.5 * precision * (size - mean) ** 2:
            return size


@kernel
def _variance(rng: Generator, u: float, rate: float, precision: float) -> float:
    if rate == 0.0:
        return 1.0 / precision
    return 1.0 / (precision + 1.0 / laplace_variance(rng, u, 1.0 / rate))


@kernel
def _log_mass(rate: float, precision: float) -> float:
    """Return log ∫ exp(−au − bu²/2) du over u > 0."""
    z = 0.5 * rate * rate / precision
    if z < 600.0:
        return z + math.log(math.erfc(math.sqrt(z)) * math.sqrt(0.5 * math.pi / precision))
    s = 0.5 / z
    return math.log(
        (1.0 - s * (1.0 - 3 * s * (1.0 - 5 * s * (1.0 - 7 * s * (1.0 - 9 * s))))) / rate
    )


def _draw(rng: Generator, tau: float, parameters: Floats, v: Floats) -> None:
    for j in range(len(v)):
        rate, precision = _rate_and_precision(tau, parameters, j)
        v[j] = _variance(rng, _draw_size(rng, rate, precision), rate, precision)


def _refresh(rng: Generator, u: Floats, tau: float, parameters: Floats, v: Floats) -> None:
    for j in range(len(v)):
        rate, precision = _rate_and_precision(tau, parameters, j)
        v[j] = _variance(rng, u[j], rate, precision)


def _log_marginal(u: Floats, tau: float, parameters: Floats) -> float:
    total = log_mass = 0.0
    for j in range(len(u)):
        rate, precision = _rate_and_precision(tau, parameters, j)
        if j == 0 or parameters[2 + j] != parameters[1 + j]:
            log_mass = _log_mass(rate, precision)
        total -= rate * abs(u[j]) + 0.5 * precision * u[j] * u[j] + log_mass
    return total

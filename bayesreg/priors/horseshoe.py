"""The horseshoe prior, for a few large coefficients among many near zero."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.errors import check_positive
from bayesreg.numerics.jit import inlined
from bayesreg.numerics.random import normal
from bayesreg.priors.base import Context, Prior, PriorKernels, PymcPrior
from bayesreg.priors.hyperpriors import HalfCauchy, HalfStudentT, Hyperprior
from bayesreg.support.arrays import Floats, Tensor

LINK_SLAB = 2.5
"""The scale of the prior of a learned slab, for columns of unit variance."""


class Horseshoe(Prior):
    """βⱼ ~ N(0, σ²vⱼ), where 1/vⱼ = 1/(τλⱼ)² + 1/c² and λⱼ ~ half-Cauchy(0, 1).

    This is Piironen & Vehtari's regularised horseshoe, whose slab has the width c.

    Parameters
    ----------
    expected_nonzero : float, optional
        A guess p₀ of the number of coefficients that matter. It gives τ's prior the scale
        τ₀ = s · p₀ / ((p − p₀)√n), where 1/s² is the information in one row: s is 1 for a
        continuous response, 2 for even classes, and 1/√ȳ for Poisson counts. The default is
        min(p/2, n/10, 10).
    slab_scale : float, optional
        c, the prior standard deviation of the largest coefficients, in units of σ. By default a
        continuous response has no slab, and logistic and count models learn one, which keeps
        separable data from running away. Pass ``np.inf`` for none.
    tau : float or hyperprior, optional
        The global scale τ, or a prior for it, in place of `expected_nonzero`.
    """

    name = "horseshoe"
    formula = "βⱼ ~ Normal(0, σ² / (1/τ²λⱼ² + 1/slab²)), with λⱼ ~ half-Cauchy(0, 1)"
    convex = False
    no_mode = "its density is infinite at zero"

    def __init__(
        self,
        expected_nonzero: float | None = None,
        slab_scale: float | None = None,
        tau: float | Hyperprior | None = None,
    ) -> None:
        super().__init__(tau=tau)
        self.expected_nonzero = expected_nonzero
        self.slab_scale = slab_scale

    def check(self) -> None:
        super().check()
        check_positive("expected_nonzero", self.expected_nonzero)
        if self.slab_scale != math.inf:
            check_positive("slab_scale", self.slab_scale)
        if self.expected_nonzero is not None and self.tau is not None:
            raise ValueError("Give expected_nonzero or tau, not both: the first sets τ's prior.")

    def hyperprior(self, context: Context, is_category: bool = False) -> Hyperprior | None:
        if is_category and self.expected_nonzero is not None:
            # The guess counts predictors, and says nothing of one category's levels.
            return Horseshoe().hyperprior(context)
        return super().hyperprior(context)

    def default_hyperprior(self, context: Context) -> Hyperprior:
        p = len(context.factor)
        nonzero = self.expected_nonzero or min(p / 2, context.n / 10, 10)
        if nonzero >= p:
            raise ValueError(
                f"expected_nonzero is {nonzero}, but it must be below the number of penalised "
                f"columns that vary, which is {p}."
            )
        # The columns' variance is 1 after standardising, which is the case that τ₀ is stated for.
        information = context.n * np.mean(context.variances)
        scale = context.pseudo_sigma * nonzero / (p - nonzero) / math.sqrt(information)
        return HalfCauchy(scale) if context.has_sigma else HalfStudentT(context.tail_df, scale)

    def slab_hyperprior(self, context: Context) -> Hyperprior | None:
        if context.has_sigma or self.slab_scale is not None:
            return None
        # The slab bounds the largest coefficients, which belong to the narrowest columns.
        return HalfStudentT(context.tail_df, LINK_SLAB / context.narrowest)

    def tail_index(self, context: Context, tau_index: float) -> float:
        if (slab := self.slab_hyperprior(context)) is not None:
            return slab.log_density.tail_index
        return math.inf if self._slab_precision(context) else min(1.0, tau_index)

    def lam_from(self, tau: Any, sigma: Any, context: Context) -> None:
        return None

    def _slab_precision(self, context: Context) -> float:
        """Return 1/c², at a typical c if it is learned."""
        learned = self.slab_hyperprior(context)
        return float(self.slab_scale or (learned.typical if learned else math.inf)) ** -2

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        import pymc as pm

        size, learned = len(context.factor), self.slab_hyperprior(context)
        width = tau * pm.HalfCauchy(f"{name}_local", np.float64(1.0), shape=size)
        slab = learned.to_pymc(f"{name}_slab") if learned else None
        if precision := self._slab_precision(context):
            width = width / pm.math.sqrt(1 + (precision if slab is None else slab**-2) * width**2)
        scale = sigma * width * self.column_scales(context)
        # Non-centred, because most coefficients sit in the neck of their funnel.
        return PymcPrior(pm.Normal.dist(0.0, scale), scale, pm.Normal.dist(shape=size), slab)

    def kernels(self, context: Context) -> PriorKernels:
        slab = self._slab_precision(context)
        return PriorKernels(_draw, _refresh, None, _log_variances, [slab], slab == 0, slab)


def _draw(rng: Generator, tau: float, parameters: Floats, v: Floats) -> None:
    slab = parameters[0]
    for j in range(len(v)):
        # A Cauchy variable is the ratio of two normals.
        above, below = (tau * normal(rng)) ** 2, normal(rng) ** 2
        v[j] = above / (below + slab * above)


def _refresh(rng: Generator, u: Floats, tau: float, parameters: Floats, v: Floats) -> None:
    """Update η = 1/λ², whose density is ∝ exp(−ηu²/2τ²) / (1 + η) when there is no slab.

    Writing 1/(1 + η) as ∫ exp(−(1 + η)ξ) dξ makes both η and ξ exponential. That pair of draws is
    reversible, so it can serve as the proposal for the slab's extra factor √(1 + τ²/c²η).
    """
    square = tau * tau
    slab = parameters[0] * square
    for j in range(len(v)):
        eta = square / v[j] - slab
        xi = rng.standard_exponential() / (1.0 + eta)
        proposal = rng.standard_exponential() / (xi + 0.5 * u[j] * u[j] / square)
        if slab == 0.0 or rng.random() ** 2 * (eta + slab) * proposal < (proposal + slab) * eta:
            v[j] = square / (proposal + slab)


def _log_variances(v: Floats, tau: float, parameters: Floats) -> float:
    """Sum log p(vⱼ | τ), taking one logarithm for each run of terms."""
    slab, precision, total = parameters[0], 1.0 / (tau * tau), 0.0
    for start in range(0, len(v), 32):
        run, product = v[start : start + 32], 1.0
        for j in range(len(run)):
            product *= _inverse_square_density(run[j], precision, slab)
        if 1e-200 < product < 1e200:
            total += math.log(product)
        else:
            for j in range(len(run)):
                total += math.log(_inverse_square_density(run[j], precision, slab))
    return -0.5 * total + len(v) * math.log(precision)


@inlined
def _inverse_square_density(v: float, precision: float, slab: float) -> float:
    """Return (τ² · p(v | τ))⁻², which is wr(r + w)² for w = v/τ² and r = 1 − v/c²."""
    w, room = v * precision, 1.0 - slab * v
    return w * room * (room + w) ** 2 if room > 0.0 else math.inf

"""The flat prior, which gives least squares."""

import numpy as np

from bayesreg.priors.base import Context, PymcPrior
from bayesreg.priors.normal import Normal
from bayesreg.support.arrays import Tensor


class Flat(Normal):
    """p(β) ∝ 1: every column is unpenalised.

    With a Gaussian likelihood the posterior mean is least squares, and the intervals are the
    classical t intervals. The design must have full rank.
    """

    name = "flat"
    formula = "p(βⱼ) ∝ 1, with no penalty"
    penalises = False

    def __init__(self) -> None:
        super().__init__()

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        import pymc as pm

        size = len(context.factor)
        return PymcPrior(pm.Flat.dist(shape=size), np.full(size, np.inf))

"""Priors on the coefficients, one to a file."""

from bayesreg.priors.adaptive_laplace import AdaptiveLaplace
from bayesreg.priors.base import PRIORS, Context, Prior, PriorKernels, PymcPrior, as_prior
from bayesreg.priors.elastic_net import ElasticNet
from bayesreg.priors.flat import Flat
from bayesreg.priors.horseshoe import Horseshoe
from bayesreg.priors.laplace import Laplace
from bayesreg.priors.normal import Normal

__all__ = [
    "PRIORS",
    "AdaptiveLaplace",
    "Context",
    "ElasticNet",
    "Flat",
    "Horseshoe",
    "Laplace",
    "Normal",
    "Prior",
    "PriorKernels",
    "PymcPrior",
    "as_prior",
]

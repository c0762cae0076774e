"""Distributions of the response, one to a file."""

from bayesreg.likelihoods.base import LIKELIHOODS, Likelihood, LikelihoodKernels, as_likelihood
from bayesreg.likelihoods.gamma import Gamma
from bayesreg.likelihoods.gaussian import Gaussian
from bayesreg.likelihoods.logistic import Logistic
from bayesreg.likelihoods.negative_binomial import NegativeBinomial
from bayesreg.likelihoods.poisson import Poisson
from bayesreg.likelihoods.student_t import StudentT

__all__ = [
    "LIKELIHOODS",
    "Gamma",
    "Gaussian",
    "Likelihood",
    "LikelihoodKernels",
    "Logistic",
    "NegativeBinomial",
    "Poisson",
    "StudentT",
    "as_likelihood",
]

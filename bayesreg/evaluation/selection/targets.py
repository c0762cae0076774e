"""What a projection is fitted to: the expected log-likelihood, when y follows the reference.

Maximising it minimises the Kullback-Leibler divergence (Dupuis & Robert, 2003).
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from bayesreg.likelihoods import Likelihood
from bayesreg.support.arrays import Floats

type Derivatives = tuple[float, Floats, Floats]
"""A log-likelihood, with each row's score and curvature."""


class Scalars(NamedTuple):
    """A likelihood's parameters besides η."""

    sigma: float
    shape: float


class Target(ABC):
    """The reference's distribution of each training row."""

    def __init__(self, likelihood: Likelihood, weights: Floats, scalars: Scalars) -> None:
        self.likelihood, self.weights, self.scalars = likelihood, weights, scalars

    @abstractmethod
    def evaluate(self, eta: Floats, scalars: Scalars) -> Derivatives:
        """Return the expected log-likelihood of a small model."""

    @abstractmethod
    def best_eta(self) -> Floats:
        """Return the η that imitates each row best."""

    @abstractmethod
    def widened(self, eta: Floats) -> Scalars:
        """Return the σ and shape that take in what a small model with this η misses."""


class Means(Target):
    """For an exponential family. Its log-likelihood is linear in y, so E[y] can stand in for y."""

    def __init__(
        self, likelihood: Likelihood, weights: Floats, scalars: Scalars, mean: Floats
    ) -> None:
        super().__init__(likelihood, weights, scalars)
        self._mean = mean

    @staticmethod
    def serves(likelihood: Likelihood) -> bool:
        """Say whether a likelihood allows this short cut."""
        can_widen = likelihood.provides("widened") or not likelihood.parameters
        return likelihood.exponential_family and can_widen

    def evaluate(self, eta: Floats, scalars: Scalars) -> Derivatives:
        likelihood, weights, mean = self.likelihood, self.weights, self._mean
        if not likelihood.binary:
            return likelihood.evaluate(mean, weights, eta, *scalars)
        # A kernel for classes may take only 0 and 1, so each is given its probability as a weight.
        no = likelihood.evaluate(np.zeros(len(eta)), weights * (1 - mean), eta, *scalars)
        yes = likelihood.evaluate(np.ones(len(eta)), weights * mean, eta, *scalars)
        return no[0] + yes[0], no[1] + yes[1], no[2] + yes[2]

    def best_eta(self) -> Floats:
        return self.likelihood.on_link_scale(self._mean)

    def widened(self, eta: Floats) -> Scalars:
        if not self.likelihood.parameters:
            return self.scalars
        mean = self.likelihood.mean(eta)
        return Scalars(*self.likelihood.widened(self.weights, self._mean, mean, *self.scalars))


class Replicates(Target):
    """For any likelihood: an average over simulated responses.

    The score at the reference has a mean of zero, so it serves as a control variate. A small model
    that can match the reference then does so exactly.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        weights: Floats,
        scalars: Scalars,
        eta: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(likelihood, np.tile(weights / count, count), scalars)
        self._eta, self._count = eta, count
        self._y = likelihood.draw(rng, np.tile(eta, count), *scalars)
        self._stray_score = self._average(eta, scalars)[1]

    def evaluate(self, eta: Floats, scalars: Scalars) -> Derivatives:
        value, score, curvature = self._average(eta, scalars)
        stray = self._stray_score * (self.scalars.sigma / scalars.sigma) ** 2
        return value - float(stray @ (eta - self._eta)), score - stray, curvature

    def best_eta(self) -> Floats:
        return self._eta

    def widened(self, eta: Floats) -> Scalars:
        likelihood, scalars = self.likelihood, self.scalars
        if not likelihood.parameters:
            return scalars
        name = "sigma" if likelihood.has_sigma else "shape"
        # The two estimates share their Monte Carlo error, which their ratio mostly cancels.
        small, whole = (
            likelihood.likeliest(name, self._y, self.weights, np.tile(each, self._count), *scalars)
            for each in (eta, self._eta)
        )
        return scalars._replace(**{name: getattr(scalars, name) * small / whole})

    def _average(self, eta: Floats, scalars: Scalars) -> Derivatives:
        repeated = np.tile(eta, self._count)
        value, score, curvature = self.likelihood.evaluate(
            self._y, self.weights, repeated, *scalars
        )
        score, curvature = (
            each.reshape(self._count, -1).sum(axis=0) for each in (score, curvature)
        )
        return value, score, curvature

"""Priors on positive scalars: the global scale τ, and a likelihood's shape."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from bayesreg.errors import check_positive
from bayesreg.support.arrays import Tensor


class LogDensity(NamedTuple):
    """The one family that compiled code knows, as a density of log x for x ≥ `lower`.

    It is proportional to x^power · exp(−rate · x^exponent) / (1 + (x / knee)²)^(decay / 2).
    """

    power: float = 0.0
    rate: float = 0.0
    exponent: float = 2.0
    knee: float = math.inf
    decay: float = 0.0
    lower: float = 0.0

    @property
    def tail_index(self) -> float:
        """The order of x's first infinite moment."""
        return math.inf if self.rate > 0 and self.exponent > 0 else self.decay - self.power


@register_jitable(_nrt=False, forceinline=True, error_model="numpy")
def log_hyperprior(density: LogDensity, log_x: Any) -> Any:
    """Evaluate the log density of log x up to a constant, ignoring the lower bound.

    It takes arrays in Python and numbers in compiled code.
    """
    total = density.power * log_x
    if density.rate > 0.0:
        total = total - density.rate * np.exp(density.exponent * log_x)
    if density.decay > 0.0:
        total = total - 0.5 * density.decay * np.log(1.0 + np.exp(2.0 * log_x) / density.knee**2)
    return total


class Hyperprior(ABC):
    """A prior on a positive scalar."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(f"{type(self).__name__}'s {name}", value)

    @property
    @abstractmethod
    def log_density(self) -> LogDensity:
        """The density of the scalar's logarithm, for the native engines."""

    @property
    @abstractmethod
    def typical(self) -> float:
        """A value in the bulk of the distribution, to start from."""

    @abstractmethod
    def to_pymc(self, name: str) -> Tensor:
        """Add the scalar to the current PyMC model."""


@dataclass(frozen=True)
class HalfCauchy(Hyperprior):
    """τ ~ half-Cauchy(0, scale).

    Parameters
    ----------
    scale : float
        The median of τ.
    """

    scale: float

    @property
    def log_density(self) -> LogDensity:
        return LogDensity(power=1.0, knee=float(self.scale), decay=2.0)

    @property
    def typical(self) -> float:
        return self.scale

    def to_pymc(self, name: str) -> Tensor:
        import pymc as pm

        return pm.HalfCauchy(name, beta=np.float64(self.scale))


@dataclass(frozen=True)
class HalfStudentT(Hyperprior):
    """τ = scale · |t|, where t has Student's distribution.

    Parameters
    ----------
    df : float
        The degrees of freedom. With fewer, τ yields sooner to evidence that it is large.
    scale : float
    """

    df: float
    scale: float

    @property
    def log_density(self) -> LogDensity:
        return LogDensity(power=1.0, knee=self.scale * math.sqrt(self.df), decay=self.df + 1.0)

    @property
    def typical(self) -> float:
        return self.scale / 2

    def to_pymc(self, name: str) -> Tensor:
        import pymc as pm

        return pm.HalfStudentT(name, nu=np.float64(self.df), sigma=np.float64(self.scale))


@dataclass(frozen=True)
class HalfNormal(Hyperprior):
    """τ ~ half-normal(0, scale).

    Parameters
    ----------
    scale : float
        The root mean square of τ.
    """

    scale: float

    @property
    def log_density(self) -> LogDensity:
        return LogDensity(power=1.0, rate=0.5 / self.scale**2)

    @property
    def typical(self) -> float:
        return self.scale / 2

    def to_pymc(self, name: str) -> Tensor:
        import pymc as pm

        return pm.HalfNormal(name, sigma=np.float64(self.scale))


@dataclass(frozen=True)
class GammaPrecision(Hyperprior):
    """1/τ² ~ Gamma(shape, rate), which is Park & Casella's prior on their λ².

    Parameters
    ----------
    shape, rate : float
        Park & Casella use 1 and 1.78 for the diabetes data.
    """

    shape: float
    rate: float

    @property
    def log_density(self) -> LogDensity:
        return LogDensity(power=-2.0 * self.shape, rate=float(self.rate), exponent=-2.0)

    @property
    def typical(self) -> float:
        return math.sqrt(self.rate / self.shape)

    def to_pymc(self, name: str) -> Tensor:
        import pymc as pm

        shape, rate = np.float64(self.shape), np.float64(self.rate)
        return pm.Deterministic(name, pm.Gamma(f"{name}_precision", shape, rate) ** -0.5)


@dataclass(frozen=True)
class TruncatedGamma(Hyperprior):
    """x ~ Gamma(shape, rate), restricted to x ≥ lower."""

    shape: float
    rate: float
    lower: float

    @property
    def log_density(self) -> LogDensity:
        return LogDensity(float(self.shape), float(self.rate), 1.0, lower=float(self.lower))

    @property
    def typical(self) -> float:
        return max((self.shape - 1) / self.rate, 2 * self.lower)

    def to_pymc(self, name: str) -> Tensor:
        import pymc as pm

        gamma = pm.Gamma.dist(np.float64(self.shape), np.float64(self.rate))
        return pm.Truncated(name, gamma, lower=np.float64(self.lower))


@dataclass(frozen=True)
class InverseGamma(Hyperprior):
    """1/x ~ Gamma(shape, rate)."""

    shape: float
    rate: float

    @property
    def log_density(self) -> LogDensity:
        return LogDensity(power=-float(self.shape), rate=float(self.rate), exponent=-1.0)

    @property
    def typical(self) -> float:
        return self.rate / self.shape

    def to_pymc(self, name: str) -> Tensor:
        import pymc as pm

        return pm.InverseGamma(name, np.float64(self.shape), np.float64(self.rate))

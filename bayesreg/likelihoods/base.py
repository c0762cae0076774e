"""What a likelihood tells the engines.

Each is a distribution of y given the linear predictor η, the noise scale σ and one shape
parameter. A likelihood that lacks σ or a shape ignores the argument.
"""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba import types
from numpy.random import Generator
from sklearn.base import BaseEstimator, clone

from bayesreg.errors import check_choice, check_positive
from bayesreg.numerics.jit import VECTOR, kernel, pointer
from bayesreg.priors.hyperpriors import Hyperprior
from bayesreg.support.arrays import Floats, Tensor

LIKELIHOODS: dict[str, type["Likelihood"]] = {}
"""Every likelihood by its string. A subclass that sets `name` registers itself."""

_NUMBER = types.float64
_EVALUATE = _NUMBER(VECTOR, VECTOR, VECTOR, _NUMBER, _NUMBER, VECTOR, VECTOR)
_NORMALISER = _NUMBER(VECTOR, VECTOR, _NUMBER, _NUMBER)


class LikelihoodKernels(NamedTuple):
    """A likelihood as compiled `kernel` functions, whose two results sum to the log-likelihood.

    Terms that depend on the data alone may be left out.

    Attributes
    ----------
    evaluate : callable ``(y, weights, eta, sigma, shape, score, curvature) -> float``
        The terms that depend on η. It fills `score` with their derivatives in η, and `curvature`
        with the positive weights of a quadratic approximation. Both include the row weights.
    normaliser : callable ``(values, counts, sigma, shape) -> float``
        The other terms, given the distinct values of y and the total weight of each.
    """

    evaluate: Callable[..., float]
    normaliser: Callable[..., float]

    def pointers(self) -> tuple[Any, Any]:
        """Return both functions in the form that compiled code takes as an argument."""
        evaluate, normaliser = (function.py_func for function in self)  # type: ignore[attr-defined]
        return pointer(evaluate, _EVALUATE), pointer(normaliser, _NORMALISER)


class Likelihood(BaseEstimator):
    """The base of all likelihoods."""

    name: ClassVar[str]
    formula: ClassVar[str]
    """The likelihood in one line, for reports."""
    kernels: ClassVar[LikelihoodKernels]
    has_noise: ClassVar[bool] = False
    """Whether y is continuous with a noise scale σ. If not, y is whole and σ = 1."""
    quadratic: ClassVar[bool] = False
    """Whether the log-likelihood is −RSS / 2σ², so that a summary can replace the rows."""
    convex: ClassVar[bool] = True
    has_latent_weights: ClassVar[bool] = False
    """Whether it is a scale mixture of normals, and supplies `draw_latent_weights`."""
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    """The smallest and largest y. A row at either end is fitted best by an infinite η."""
    overdispersed: ClassVar[str | None] = None
    """If the mean fixes the variance, the likelihood to use for responses that vary more."""
    shape_name: ClassVar[str | None] = None
    """The constructor argument that fixes the shape, and the name of its draws."""
    shape_prior: ClassVar[Hyperprior | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            LIKELIHOODS[cls.name] = cls

    @property
    def fixed_shape(self) -> float | None:
        """The shape, or None if it is learned. A likelihood without one reports 1."""
        return getattr(self, self.shape_name) if self.shape_name else 1.0

    @property
    def typical_shape(self) -> float:
        """The fixed shape, or a value in the bulk of its prior."""
        return self.fixed_shape or self.shape_prior.typical  # type: ignore[union-attr]

    def check_response(self, y: Floats) -> None:
        """Refuse a response that this likelihood cannot produce."""

    def pseudo_sigma(self, y: Floats, weights: Floats, offset: Floats) -> float:
        """Return the noise in η, over σ, that a row amounts to when no predictor matters."""
        return 1.0

    def mean(self, eta: Any) -> Any:
        """Return the expected response, which is the inverse link of η."""
        return eta

    def link(self, mean: Any) -> Any:
        """Return the η that has this expected response."""
        return mean

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        """Return the normalised log density of each y. The arguments broadcast."""
        raise NotImplementedError

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        """Return P(Y ≤ y). The arguments broadcast."""
        raise NotImplementedError

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        """Draw a response for each η."""
        raise NotImplementedError

    def draw_latent_weights(
        self, rng: Generator, y: Floats, weights: Floats, eta: Floats, sigma: float, shape: float
    ) -> Floats:
        """Draw ω, given which the likelihood of η is ∝ exp(−Σ ω(y − η)² / 2σ²)."""
        raise NotImplementedError

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        """Return the response's distribution as an unnamed PyMC variable."""
        raise NotImplementedError


@kernel
def no_normaliser(values: Floats, counts: Floats, sigma: float, shape: float) -> float:
    """Serve a likelihood that has neither a noise scale nor a shape."""
    return 0.0


def check_counts(y: Floats, likelihood: str) -> None:
    """Refuse a response that is not made of counts."""
    for fault, rows in (("negative", y < 0), ("fractional", y != np.round(y))):
        if rows.any():
            raise ValueError(
                f"The {likelihood} likelihood needs counts, but y is {fault} in {rows.sum():,} "
                f"row(s), such as {y[rows][0]:g}. For a rate, pass the counts as y and the log of "
                "the exposure as offset."
            )


def as_likelihood(likelihood: str | Likelihood) -> Likelihood:
    """Return a checked, private copy of a likelihood given as an object or by its string."""
    if not isinstance(likelihood, Likelihood):
        check_choice("likelihood", likelihood, sorted(LIKELIHOODS))
        return LIKELIHOODS[likelihood]()
    check_positive(likelihood.shape_name or "shape", likelihood.fixed_shape)
    return clone(likelihood)

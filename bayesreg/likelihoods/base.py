"""What a likelihood tells the rest of the package about its response.

Each is a distribution of y given the linear predictor η, a dispersion σ and one shape parameter.
A likelihood that lacks σ or a shape ignores the argument. The base class answers every question
from the kernels and the distribution, and takes a short cut only where one is declared.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba import types
from numpy.random import Generator
from scipy import special
from sklearn.base import BaseEstimator, clone

from bayesreg.data.rows import Rows
from bayesreg.errors import check_choice, check_positive
from bayesreg.numerics.jit import VECTOR, kernel, pointer
from bayesreg.numerics.roots import crossing, thresholds
from bayesreg.priors.hyperpriors import Hyperprior
from bayesreg.support.arrays import Floats, Indices, Mask, Tensor
from bayesreg.support.text import number

LIKELIHOODS: dict[str, type["Likelihood"]] = {}
"""Every likelihood by its string. A subclass that sets `name` registers itself."""

_LINKS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "identity": (lambda mean: mean, lambda eta: eta),
    "log": (np.log, np.exp),
    "logit": (special.logit, special.expit),
}
"""Each link, and its inverse."""
_SHORT_CUTS = "quadratic", "additive", "multiplicative", "exponential_family", "has_latent_weights"
_LARGEST_ETA = 700.0
"""It stands for infinity, and its exponential is still a number."""
_STARTS = np.linspace(0, 1, 21)
"""Quantiles to try as the intercept, where the likelihood can have several peaks."""
_SPACING = 1e-3
"""Of the differences in log σ. A wider one has more bias, and a narrower one more rounding."""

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
    """The base of all likelihoods. `docs/extending.md` shows how to write one."""

    name: ClassVar[str]
    kernels: ClassVar[LikelihoodKernels]

    # The response
    discrete: ClassVar[bool]
    """Whether y is a whole number. If not, it has a density between the ends of its support."""
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)
    """The smallest and largest y. A row at either end is fitted best by an infinite η."""
    reads_labels: ClassVar[bool] = False
    """Whether y may hold any labels, which are coded by their place in sorted order."""
    overdispersed: ClassVar[str | None] = None
    """If the mean fixes the variance, the likelihood to use for responses that vary more."""

    # The parameters
    linear_predictors: ClassVar[int] = 1
    link_name: ClassVar[str]
    """One of "identity", "log" and "logit". With any other, write `link` and `mean`."""
    has_sigma: ClassVar[bool] = False
    """Whether it has a dispersion σ, in η's units, which then scales the prior. If not, σ = 1."""
    shape_name: ClassVar[str | None] = None
    """The constructor argument that fixes the shape, and the name of its draws."""
    shape_prior: ClassVar[Hyperprior | None] = None
    convex: ClassVar[bool] = True
    """Whether minus the log-likelihood is convex in η."""

    # Short cuts. A class with kernels of its own inherits none of them.
    quadratic: ClassVar[bool] = False
    """Whether the log-likelihood is −RSS / 2σ², so that a summary can replace the rows."""
    additive: ClassVar[bool] = False
    """Whether y = η + σ · noise, with noise that is symmetric about zero."""
    multiplicative: ClassVar[bool] = False
    """Whether y = exp(η) · noise, with continuous, positive noise."""
    exponential_family: ClassVar[bool] = False
    """Whether the terms in η are (yθ − b(θ)) / σ² for some θ(η), and E[y] is the inverse link."""
    has_latent_weights: ClassVar[bool] = False
    """Whether it is a scale mixture of normals, and supplies `draw_latent_weights`."""

    # Words for reports
    formula: ClassVar[str]
    """The likelihood in one line."""
    title: ClassVar[str | None] = None
    """The word before "regression", if that is not its name."""
    explanation: ClassVar[str] = ""
    """A sentence on what "the total", η, stands for. ``{}`` is the response."""
    sigma_label: ClassVar[str] = "Noise scale σ"
    shape_label: ClassVar[str] = "Shape"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kernels" in vars(cls):
            for short_cut in _SHORT_CUTS:
                setattr(cls, short_cut, vars(cls).get(short_cut, False))
        if "name" in vars(cls):
            LIKELIHOODS[cls.name] = cls

    def check(self) -> None:
        """Refuse a likelihood that does not say what it is, or that no engine serves."""
        needed = "name", "formula", "kernels", "discrete", "link_name"
        if missing := [each for each in needed if not hasattr(self, each)]:
            raise ValueError(
                f"The likelihood {type(self).__name__} must set {' and '.join(missing)}. Counts "
                "have discrete = True and link_name = 'log'. A continuous response with a noise "
                "scale has discrete = False, link_name = 'identity' and has_sigma = True, with "
                "additive = True if y = η + σ · noise. See docs/extending.md."
            )
        if self.linear_predictors != 1:
            raise ValueError(
                f"The {self.name} likelihood has {self.linear_predictors} linear predictors, and "
                "the engines serve only likelihoods that have one."
            )
        check_positive(self.shape_name or "shape", self.fixed_shape)
        if self.fixed_shape is None and self.shape_prior is None:
            raise self._lacks("shape_prior", f"Learning {self.shape_name}")

    def provides(self, method: str) -> bool:
        """Say whether the likelihood has its own version of one of the base's methods."""
        return getattr(type(self), method) is not getattr(Likelihood, method)

    def _lacks(self, part: str, purpose: str) -> ValueError:
        return ValueError(f"{purpose} needs `{part}`, which the {self.name} likelihood lacks.")

    # The parameters

    @property
    def parameters(self) -> dict[str, str]:
        """The name and the label of each parameter besides η."""
        found = {"sigma": self.sigma_label} if self.has_sigma else {}
        return found | ({self.shape_name: self.shape_label} if self.shape_name else {})

    @property
    def fixed_shape(self) -> float | None:
        """The shape, or None if it is learned. A likelihood without one reports 1."""
        return getattr(self, self.shape_name) if self.shape_name else 1.0

    @property
    def typical_shape(self) -> float:
        """The fixed shape, or a value in the bulk of its prior."""
        return self.fixed_shape or self.shape_prior.typical  # type: ignore[union-attr]

    @property
    def sigma_factors_out(self) -> bool:
        """Whether σ only divides the deviance, so that the best η does not depend on it."""
        return self.exponential_family or not self.has_sigma

    @property
    def expects_outliers(self) -> bool:
        """Whether its noise has tails so heavy that a fit can give up on a row."""
        return self.additive and not self.convex

    def pseudo_sigma(self, y: Floats, weights: Floats, offset: Floats) -> float:
        """Return the noise in η, over σ, that a row amounts to when no predictor matters."""
        return 1.0

    # The response

    @property
    def binary(self) -> bool:
        """Whether y is 0 or 1."""
        return self.discrete and self.support == (0.0, 1.0)

    @property
    def bounded(self) -> bool:
        """Whether y has a smallest or a largest value, so that columns may separate the rows."""
        return any(map(math.isfinite, self.support))

    def check_response(self, y: Floats) -> None:
        """Refuse a response that this likelihood cannot produce."""
        low, high = self.support
        if self.bounded and (outside := (y < low) | (y > high)).any():
            raise ValueError(
                f"The {self.name} likelihood needs y from {low:g} to {high:g}, but it is outside "
                f"that range in {outside.sum():,} row(s), such as {y[outside][0]:g}."
            )
        if self.discrete and (fractional := y != np.round(y)).any():
            raise ValueError(
                f"The {self.name} likelihood needs whole numbers, but y is fractional in "
                f"{fractional.sum():,} row(s), such as {y[fractional][0]:g}."
            )

    def has_mass(self, y: Floats) -> Mask:
        """Say which responses have a probability, and not a density."""
        return np.isin(y, self.support) | self.discrete

    def link(self, mean: Any) -> Any:
        """Return the η whose inverse link is `mean`."""
        if self.link_name not in _LINKS:
            raise self._lacks("link", f"The {self.link_name} link")
        return _LINKS[self.link_name][0](mean)

    def mean(self, eta: Any) -> Any:
        """Return the inverse link of η."""
        if self.link_name not in _LINKS:
            raise self._lacks("mean", f"The {self.link_name} link")
        return _LINKS[self.link_name][1](eta)

    def on_link_scale(self, y: Any) -> Any:
        """Return the link of y, with a large number in place of infinity."""
        with np.errstate(divide="ignore"):
            eta = self.link(y)
        return np.where(np.isinf(eta), np.sign(eta) * _LARGEST_ETA, eta)

    def spread(self, rows: Rows) -> float:
        """Return the standard deviation of link(y) − offset, which is a first guess at σ."""
        with np.errstate(divide="ignore"):
            eta = self.link(rows.y) - rows.shift
        eta, weights = eta[np.isfinite(eta)], rows.w[np.isfinite(eta)]
        if not len(eta) or not np.ptp(eta):
            return 0.0
        return math.sqrt(np.average((eta - np.average(eta, 0, weights)) ** 2, 0, weights))

    # The predictive distribution. The arguments broadcast.

    @property
    def mean_is_inverse_link(self) -> bool:
        """Whether E[y] is `mean` of η, whatever σ and the shape are."""
        declared = self.additive or self.exponential_family or self.provides("mean")
        return declared and not self.provides("predictive_mean")

    def predictive_mean(self, eta: Any, sigma: Any, shape: Any) -> Any:
        """Return E[y], which must rise with η."""
        if not self.mean_is_inverse_link:
            raise self._lacks("predictive_mean", "A prediction")
        return self.mean(eta)

    def log_density(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        """Return the normalised log density of each y, or its log probability if it has one."""
        raise self._lacks("log_density", "Scoring a row")

    def cdf(self, y: Any, eta: Any, sigma: Any, shape: Any) -> Floats:
        """Return P(Y ≤ y), for any real y."""
        raise self._lacks("cdf", "An interval for a new observation, or a check of calibration,")

    def just_below(self, y: Any) -> Any:
        """Return the value at which `cdf` is P(Y < y)."""
        return y - 1 if self.discrete else np.nextafter(y, -np.inf)

    def draw(self, rng: Generator, eta: Floats, sigma: Any, shape: Any) -> Floats:
        """Draw a response for each η."""
        raise self._lacks("draw", "Simulating a response")

    def draw_latent_weights(
        self, rng: Generator, y: Floats, weights: Floats, eta: Floats, sigma: float, shape: float
    ) -> Floats:
        """Draw ω, given which the likelihood of η is ∝ exp(−Σ ω(y − η)² / 2σ²)."""
        raise self._lacks("draw_latent_weights", "Data augmentation")

    def pymc_distribution(self, eta: Tensor, sigma: Tensor, shape: Tensor) -> Tensor:
        """Return the response's distribution as an unnamed PyMC variable."""
        raise self._lacks("pymc_distribution", "A PyMC model")

    def eta_for_mean(self, mean: Floats, sigma: float, shape: float) -> Floats:
        """Invert `predictive_mean`."""
        start = self.on_link_scale(mean)
        if self.mean_is_inverse_link:
            return start

        def is_below(eta: Floats, which: Indices) -> Mask:
            return self.predictive_mean(eta, sigma, shape) < mean[which]

        return thresholds(is_below, start, np.full(len(start), sigma), 1e-10)

    # Fits with no predictors, and with one for each row

    def evaluate(
        self, y: Floats, weights: Floats, eta: Floats, sigma: float, shape: float
    ) -> tuple[float, Floats, Floats]:
        """Return the log-likelihood's terms in η, and each row's score and curvature."""
        score, curvature = np.empty((2, len(eta)))
        # A read-only or strided array would compile the kernel once more.
        vectors = (np.require(vector, float, ("C", "W")) for vector in (y, weights, eta))
        value = self.kernels.evaluate(*vectors, float(sigma), float(shape), score, curvature)
        return value, score, curvature

    def null_intercept(self, rows: Rows, sigma: float, shape: float) -> float:
        """Return the most likely intercept when there are no predictors, only the offset."""
        y, weights, offset = rows.y, rows.w, rows.shift
        if self.quadratic:
            return float(np.average(rows.target, weights=weights))
        usual = np.average(y, weights=weights)
        start = float(self.on_link_scale(usual) - offset.max())
        if usual in self.support or (self.exponential_family and rows.offset is None):
            return start

        def at(intercept: float) -> tuple[float, Floats, Floats]:
            return self.evaluate(y, weights, intercept + offset, sigma, shape)

        if not self.convex:
            starts = np.quantile(self.on_link_scale(y) - offset, _STARTS)
            start = float(max(starts, key=lambda intercept: at(intercept)[0]))
        with np.errstate(over="ignore"):
            return crossing(lambda intercept: float(at(intercept)[1].sum()), start, sigma / 4)

    def saturated_eta(self, y: Floats, sigma: float, shape: float) -> Floats:
        """Return the η that fits each row best, or one far enough along if that is infinite."""
        start = self.on_link_scale(y)
        if self.additive or self.exponential_family:
            return start
        values, first, position = np.unique(y, return_index=True, return_inverse=True)
        falls_for_ever = values == self.support[0]

        def is_below(eta: Floats, which: Indices) -> Mask:
            score = self.evaluate(values[which], np.ones(len(eta)), eta, sigma, shape)[1] * sigma
            return score > np.where(falls_for_ever[which], -1e-16, 1e-16)

        found = thresholds(is_below, start.ravel()[first], np.full(len(values), sigma), 1e-8)
        return found[position].reshape(start.shape)

    def deviance(self, y: Floats, eta: Floats, sigma: float, shape: float) -> Floats:
        """Return each row's scaled deviance. Times σ², it is what stands in for the RSS."""
        if self.quadratic:
            return np.square(y - eta if sigma == 1 else (y - eta) / sigma)
        best = self.log_density(y, self.saturated_eta(y, sigma, shape), sigma, shape)
        with np.errstate(over="ignore"):
            return 2 * (best - self.log_density(y, eta, sigma, shape))

    def likeliest(
        self, parameter: str, y: Floats, weights: Floats, eta: Floats, sigma: float, shape: float
    ) -> float:
        """Return the most likely "sigma" or "shape" given the rest, within 10⁸ of its value."""
        start = sigma if parameter == "sigma" else shape
        y, weights = np.array(y), np.array(weights)

        def height(log_ratio: float) -> float:
            value = start * math.exp(log_ratio)
            both = (value, float(shape)) if parameter == "sigma" else (float(sigma), value)
            normaliser = self.kernels.normaliser(y, weights, *both)
            return self.evaluate(y, weights, eta, *both)[0] + normaliser

        def slope(log_ratio: float) -> float:
            if abs(log_ratio) > math.log(1e8):
                return -log_ratio
            return height(log_ratio + _SPACING) - height(log_ratio - _SPACING)

        return start * math.exp(crossing(slope, 0.0, 0.25, precision=1e-5))

    def widened(
        self, weights: Floats, truth: Floats, mean: Floats, sigma: float, shape: float
    ) -> tuple[float, float]:
        """Return the σ and shape at which a model with these means best imitates the `truth`.

        It is a short cut for the selection of an exponential family that has either parameter.
        """
        return sigma, shape

    # Words for reports

    def affected(self, outcome: str) -> tuple[str, bool]:
        """Name what a change in η acts on, and say whether it multiplies that or adds to it."""
        if not (self.mean_is_inverse_link and self.link_name in _LINKS):
            return f"the linear predictor of {outcome}", False
        prefix = {"log": "the expected ", "logit": "the odds of "}.get(self.link_name, "")
        return prefix + outcome, bool(prefix)

    def effect_in_words(self, outcome: str, beta: float) -> str:
        """Say what adding `beta` to η goes with."""
        subject, multiplies = self.affected(outcome)
        if multiplies:
            with np.errstate(over="ignore"):
                return f"{subject} being multiplied by exp({number(beta)}) = {np.exp(beta):.5g}"
        return f"{subject} being {'higher' if beta > 0 else 'lower'} by {number(abs(beta))}"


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
        likelihood = LIKELIHOODS[likelihood]()
    likelihood.check()
    return clone(likelihood)

"""The likelihood's side of a proximal Newton method: its value, slopes and line search."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.engines.modes.optimality import ROUNDING, Coordinates
from bayesreg.likelihoods import Gaussian, Likelihood
from bayesreg.model import Model
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats


class Family(NamedTuple):
    """A likelihood with its noise scale and shape held fixed."""

    likelihood: Likelihood
    sigma: float = 1.0
    shape: float = 1.0

    @property
    def evaluate(self) -> Any:
        """The likelihood's kernel, in the form that compiled code takes as an argument."""
        return self.likelihood.kernels.pointers()[0]


class Response(NamedTuple):
    """The loss, which is −σ² times the log-likelihood, at the current linear predictor.

    Attributes
    ----------
    w : ndarray
        The row weights times σ².
    loss : ndarray
        One number, in an array so that compiled code can change it.
    trust : float
        A change of η this small needs no line search, and rounding could mislead one.
    """

    y: Floats
    w: Floats
    eta: Floats
    score: Floats
    curvature: Floats
    loss: Floats
    sigma: float
    shape: float
    trust: float


def convex_family(model: Model) -> Family:
    """Return the family of the convex problem that gives the mode, or a start for it."""
    likelihood = model.likelihood
    if not likelihood.convex:
        return Family(Gaussian())
    sigma = 1.0 if likelihood.sigma_factors_out else model.sigma or model.problem.response_scale
    return Family(likelihood, sigma or 1.0, float(likelihood.typical_shape))


def new_response(model: Model) -> tuple[Response, float]:
    """Return a response to `retarget`, and the part of the intercept that it already holds."""
    rows, (likelihood, sigma, shape) = model.problem.rows, convex_family(model)
    n = len(rows.y)
    level = likelihood.null_intercept(rows, sigma, shape) if model.problem.fit_intercept else 0.0
    if likelihood.additive:
        # Only y − η matters, and taking the level out of y saves its digits.
        y, eta = rows.target - level, np.zeros(n)
    else:
        y, eta = rows.y.copy(), rows.shift + level
    return Response(y, np.empty(n), eta, np.empty(n), np.empty(n), np.zeros(1), 1, 1, 0), level


def retarget(r: Response, weights: Floats, family: Family) -> Response:
    """Return the response under another family, evaluated at the same η."""
    sigma, shape = float(family.sigma), float(family.shape)
    trust = math.inf if family.likelihood.quadratic else 1e-3 * sigma
    r = r._replace(w=weights * sigma**2, sigma=sigma, shape=shape, trust=trust)
    evaluate = family.likelihood.kernels.evaluate
    r.loss[0] = -evaluate(r.y, r.w, r.eta, sigma, shape, r.score, r.curvature)
    if not math.isfinite(r.loss[0]):
        raise ValueError(
            f"The offset reaches {np.abs(r.eta).max():g}, which makes the likelihood overflow. "
            "It is added to the linear predictor, so pass the logarithm of an exposure."
        )
    return r


def derivatives(family: Family, y: Floats, weights: Floats, eta: Floats) -> tuple[Floats, Floats]:
    """Return each row's score, and its weight in the least squares that approximates the loss."""
    likelihood, sigma, shape = family
    return likelihood.evaluate(y, weights * sigma**2, eta, sigma, shape)[1:]


def curvature(family: Family, y: Floats, weights: Floats, eta: Floats) -> Floats:
    """Return the second of `derivatives`."""
    return weights if family.likelihood.quadratic else derivatives(family, y, weights, eta)[1]


def null_loss(model: Model, family: Family) -> float:
    """Return half the RSS or deviance of the model that has only the intercept."""
    problem = model.problem
    if model.likelihood.additive:
        level = 0.0 if problem.fit_intercept else problem.moments.mean[-1]
        return 0.5 * problem.n * float(problem.moments.variance[-1] + level**2)
    null = retarget(new_response(model)[0], problem.rows.w, family)
    loss, best = null.loss[0], model.likelihood.saturated_eta(null.y, family.sigma, family.shape)
    return abs(loss - retarget(null._replace(eta=best), problem.rows.w, family).loss[0])


@kernel
def gradient_floor(r: Response, reach: float) -> float:
    """Return the rounding error of the gradient along a column of unit length."""
    typical = reach / math.sqrt(len(r.y))
    # The second unit is for counts or offsets so large that their squares overflow.
    for unit in (1.0, 1e170):
        total = 0.0
        for i in range(len(r.y)):
            total += ((abs(r.score[i]) + r.curvature[i] * (abs(r.eta[i]) + typical)) / unit) ** 2
        if total < math.inf:
            break
    return ROUNDING * unit * math.sqrt(total)


@kernel
def model_curvature(r: Response, out: Floats) -> None:
    """Fill `out` with the curvature, kept large enough for a Newton step to be finite."""
    for i in range(len(out)):
        out[i] = max(r.curvature[i], 1e-10 * min(abs(r.score[i]) / r.sigma, r.w[i] / r.sigma**2))


@kernel
def search_line(evaluate: Any, r: Response, change: Floats, c: Coordinates, start: Floats) -> float:
    """Move η by `change`, and β from `start`, halving both until the objective falls.

    `change` is consumed. Return the share of the step that was taken.
    """
    largest, share = 0.0, 1.0
    for i in range(len(change)):
        largest = max(largest, abs(change[i]))
        change[i] += r.eta[i]
    for _ in range(1100):
        loss = -evaluate(r.y, r.w, change, r.sigma, r.shape, r.score, r.curvature)
        rise = loss - r.loss[0]
        for j in range(len(start)):
            rise += c.a[j] * (abs(c.beta[j]) - abs(start[j]))
            rise += 0.5 * c.b[j] * (c.beta[j] ** 2 - start[j] ** 2)
        if rise <= 0.0 or share * largest <= r.trust:
            break
        for i in range(len(change)):
            change[i] = 0.5 * (change[i] + r.eta[i])
        for j in range(len(start)):
            c.beta[j] = 0.5 * (c.beta[j] + start[j])
        share *= 0.5
    lapack.assign(1.0, change, r.eta)
    r.loss[0] = loss
    return share

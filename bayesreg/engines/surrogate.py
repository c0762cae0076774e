"""Rough fits in plain NumPy, with least squares in place of the likelihood and ridge of the prior.

They suit whatever needs only a good guess, and they compile nothing but the likelihood.
"""

import math
from dataclasses import replace

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.engines.ridge import Ridge
from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.support.arrays import Floats

SETTLED = 0.05
"""The gain in log density below which a step of reweighted least squares is the last."""
NO_PENALTY = 1e30
"""A τ at which nothing is shrunk."""
MOST_SPARSE_WORK = 2e9
"""The most multiplications for which a wide sparse design is decomposed as if it were dense."""


def is_affordable(model: Model) -> bool:
    """Say whether a decomposition of the design costs little next to the fit itself."""
    problem, (n, p) = model.problem, model.problem.source.shape
    return problem.is_tall or not problem.is_sparse or n * p * min(n, p) < MOST_SPARSE_WORK


def predictor(model: Model, point: Mode) -> Floats:
    """Return η for each row."""
    rows = model.problem.rows
    return rows.x @ point.beta + point.intercept + rows.shift


def evaluate(model: Model, point: Mode) -> tuple[float, Floats, Floats]:
    """Return the terms of the log-likelihood that depend on η, and each row's score and weight."""
    rows, eta = model.problem.rows, predictor(model, point)
    likelihood, arguments = model.likelihood, (rows.w, eta, point.sigma, point.shape)
    value, score, curvature = likelihood.evaluate(rows.y, *arguments)
    if likelihood.exponential_family and not (likelihood.discrete or likelihood.quadratic):
        # A tiny y can have almost no curvature, and so a wild working response. Fisher scoring
        # takes the expected curvature, which is that of a y at its mean.
        curvature = likelihood.evaluate(likelihood.mean(eta), *arguments)[2]
    return value, score, curvature


def linearise(model: Model, point: Mode) -> Model:
    """Return a model whose weighted least squares is the likelihood's quadratic at `point`."""
    if model.likelihood.quadratic:
        return model
    rows, (_, score, curvature) = model.problem.rows, evaluate(model, point)
    curvature = np.maximum(curvature, 1e-12 * curvature.mean())
    target = predictor(model, point) + score / curvature
    return model.with_rows(Rows(rows.x, target, curvature * point.sigma**2, rows.offset))


def spreads(model: Model) -> Floats:
    """Return the prior standard deviation of each penalised coefficient, at σ = τ = 1."""
    return np.sqrt(model.prior.coefficient_variances(model.context))


def even_tau(model: Model) -> float:
    """Return the τ at which the linear predictor has the variance of the noise."""
    return model.prior.even_tau(model.context) if model.is_penalised else 1.0


def decompose(model: Model) -> Ridge:
    """Diagonalise the ridge problem whose τ means what the model's own does."""
    return Ridge.of(model, spreads(model))


def ridge_fit(model: Model, ridge: Ridge, tau: float, like: Mode) -> Mode:
    """Return the ridge estimate at τ, with the σ and shape of `like`."""
    beta, intercept = ridge.coefficients(ridge.shrinkage(tau**-2))
    return model.mode(beta, float(intercept), sigma=like.sigma, shape=like.shape)


def null_fit(model: Model, sigma: float, shape: float) -> Mode:
    """Return the best fit that has no predictors, at this σ and shape."""
    problem, intercept = model.problem, 0.0
    if problem.fit_intercept and model.likelihood.quadratic:
        intercept = float(problem.moments.mean[-1])  # The rows may be out of memory.
    elif problem.fit_intercept:
        intercept = model.likelihood.null_intercept(problem.rows, sigma, shape)
    return Mode(np.zeros(len(problem.names)), intercept, sigma, shape)


def climb(model: Model, point: Mode, tau: float, steps: int) -> Mode:
    """Approach the ridge estimate at τ by reweighted least squares. The shape stays as it is."""
    for _ in range(steps):
        height = _height(model, point, tau)
        full = ridge_fit(model, decompose(linearise(model, point)), tau, like=point)
        for length in 0.5 ** np.arange(30):
            beta = point.beta + length * (full.beta - point.beta)
            intercept = point.intercept + length * (full.intercept - point.intercept)
            trial = replace(point, beta=beta, intercept=intercept)
            if (gain := _height(model, trial, tau) - height) >= 0:
                break
        else:
            return point
        point = _rescaled(model, trial)
        if gain < SETTLED and abs(math.log(point.sigma / trial.sigma)) < SETTLED:
            break
    return point


def _height(model: Model, point: Mode, tau: float) -> float:
    beta = model.problem.to_working(point.beta, 0.0)[0][model.problem.penalised]
    return evaluate(model, point)[0] - 0.5 * np.sum(
        (beta / spreads(model) / point.sigma / tau) ** 2
    )


def _rescaled(model: Model, point: Mode) -> Mode:
    """Move σ to its most likely value, or under additive noise take a few EM steps towards it."""
    if model.sigma is not None:
        return point
    if not model.likelihood.additive:
        rows, eta = model.problem.rows, predictor(model, point)
        sigma = model.likelihood.likeliest("sigma", rows.y, rows.w, eta, point.sigma, point.shape)
        return replace(point, sigma=max(sigma, math.sqrt(model.noise_floor / model.problem.n)))
    for _ in range(3):
        _, score, curvature = evaluate(model, point)
        squares = point.sigma**2 * np.sum(score**2 / curvature) + model.noise_floor
        point = replace(point, sigma=math.sqrt(squares / model.problem.n))
    return point

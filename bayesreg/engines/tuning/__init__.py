"""What a mode leaves open: which penalty to use, and how large the noise is."""

import math

import numpy as np

from bayesreg.engines.modes import penalty_at
from bayesreg.engines.modes.freedom import degrees_of_freedom
from bayesreg.engines.modes.joint import has_one_deviance
from bayesreg.engines.modes.path import PathSolver, SolutionPath
from bayesreg.engines.modes.response import Family, curvature
from bayesreg.engines.settings import Settings
from bayesreg.engines.surrogate import predictor
from bayesreg.engines.tuning.curve import Validator
from bayesreg.engines.tuning.losses import mean_square, times_working
from bayesreg.engines.tuning.search import USUAL_COUNT, search_lam
from bayesreg.model import Model
from bayesreg.model.estimates import Mode

__all__ = ["choose_lam", "residual_scale"]

_SATURATED = 0.1
"""A fit to wide data is saturated when less than this share of the rows is left to estimate σ."""


def choose_lam(model: Model, settings: Settings) -> float:
    """Return the penalty with the smallest cross-validated error."""
    # The path solver's copy of X goes before the folds make theirs.
    usual = PathSolver(model, max_iter=settings.max_iter).grid(USUAL_COUNT)
    validator = Validator(model, settings.seed, settings.folds, settings.max_iter, only_best=True)
    return search_lam(validator, usual).lam_min


def residual_scale(model: Model, mode: Mode, settings: Settings) -> float:
    """Estimate σ as √(RSS / (n − df − 1)), or by cross-validation if the fit is saturated.

    The joint mode of σ is far too small when there are many coefficients. Without squared errors,
    RSS / n is the square of the most likely σ at the mode's η.
    """
    likelihood = model.likelihood
    if not likelihood.has_sigma:
        return 1.0
    problem, lams = model.problem, np.array([penalty_at(model, mode.sigma or 1.0)])
    beta, intercept = problem.to_working(mode.beta[None], np.array([mode.intercept]))
    trace = SolutionPath.of(beta, intercept, mode.sigma, mode.shape)
    left = problem.n - problem.fit_intercept - degrees_of_freedom(model, lams, trace)[0]
    wide = problem.p + problem.fit_intercept >= problem.n
    if model.is_penalised and left < max(1 - 1e-9, _SATURATED * problem.n * wide):
        if not (likelihood.expects_outliers or has_one_deviance(likelihood)):
            return problem.response_scale  # A log score says nothing of σ, so this errs high.
        curve = Validator(model, settings.seed, settings.folds, settings.max_iter).curve(lams)
        if math.isfinite(error := curve.error[0]):
            # The mean absolute value of normal noise is σ√(2/π).
            return (
                error * math.sqrt(math.pi / 2) if likelihood.expects_outliers else math.sqrt(error)
            )
    if not (likelihood.quadratic or likelihood.expects_outliers):
        rows, eta = problem.rows, predictor(model, mode)
        sigma = likelihood.likeliest("sigma", rows.y, rows.w, eta, mode.sigma, mode.shape)
        return sigma * math.sqrt(problem.n / left if left > 0 else 1.0)
    return math.sqrt(_residual_squares(model, trace) / (left if left > 0 else problem.n))


def _residual_squares(model: Model, trace: SolutionPath) -> float:
    """Return the RSS. Under heavy tails it has the weights that make σ the likelihood's scale."""
    problem = model.problem
    if model.likelihood.quadratic and problem.is_tall:
        moments = problem.product_moments()
        mean = float(mean_square(problem, moments, trace)[0])
        # Moments lose the digits of a residual that is tiny beside y.
        if mean > 1e-4 * moments.variance[-1] or not hasattr(problem.source, "x"):
            return problem.n * mean
    rows = problem.rows
    residual = rows.target - trace.intercept[0]
    for block, explained in times_working(problem, rows, trace.beta.T):
        residual[block] -= explained[:, 0]
    squares, zeros = float(rows.w @ residual**2), np.zeros(len(residual))
    for _ in range(0 if model.likelihood.quadratic or squares == 0 else 200):
        sigma = math.sqrt(squares / problem.n)
        weights = curvature(
            Family(model.likelihood, sigma, trace.shape[0]), residual, rows.w, zeros
        )
        previous, squares = squares, float(weights @ residual**2)
        if not 1e-24 * problem.n * problem.response_scale**2 < squares < (1 - 1e-9) * previous:
            break
    return squares

"""How much of a mode's loss on its own rows any smaller penalty could still remove.

No penalised fit has less loss than the unpenalised one, and the Newton decrement gᵀH⁻¹g is the
distance to that: exactly for least squares, and to second order otherwise.
"""

from dataclasses import replace

import numpy as np

from bayesreg.data.problem import Problem
from bayesreg.data.rows import Rows
from bayesreg.data.squares import augmented_gram, working_means
from bayesreg.engines.columns import as_columns
from bayesreg.engines.inliers import inlier_weights
from bayesreg.engines.modes.closed_form import decomposition, shrinkage_loss
from bayesreg.engines.modes.columns import WeightedColumns, working_columns
from bayesreg.engines.modes.convex import penalty_size
from bayesreg.engines.modes.joint import has_one_deviance
from bayesreg.engines.modes.path import SolutionPath
from bayesreg.engines.modes.quadratic import LEAST_PIVOT
from bayesreg.engines.modes.response import Family, derivatives
from bayesreg.engines.ridge import is_conjugate
from bayesreg.engines.tuning.losses import Losses, times_working, winsorised
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

_CONJUGATE_STEPS = 200
"""For a design with no Gram matrix. A few weak directions are found well within this."""
_NEGLIGIBLE = 0.1
"""In units of σ². A penalty this small moves the log density by a twentieth."""


def remaining_gain(model: Model, lam: float, mode: SolutionPath, enough: float) -> float:
    """Return a bound on the gain at one mode, in the units of the cross-validated error.

    A bound that is no more than `enough` is not sharpened.
    """
    problem, likelihood, beta = model.problem, model.likelihood, mode.beta[0]
    if is_conjugate(model):
        return float(shrinkage_loss(decomposition(model), lam)) / problem.n
    if likelihood.quadratic and problem.is_tall:
        gram = augmented_gram(problem)
        gradient = gram[-1, :-1] - gram[:-1, :-1] @ beta
        return abs(float(gradient @ _solve(gram[:-1, :-1], gradient))) / problem.n
    rows = problem.rows
    eta = np.where(rows.w > 0, _times(problem, beta) + mode.intercept[0] + rows.shift, 0.0)
    family = Family(likelihood, mode.sigma[0], mode.shape[0])
    score, curvature = derivatives(family, rows.y, rows.w, eta)
    if likelihood.expects_outliers:
        return _robust_gain(model, lam, beta, rows.y - eta, curvature)
    sigma = 1.0 if has_one_deviance(likelihood) else family.sigma
    whole = float(rows.w @ likelihood.deviance(rows.y, eta, sigma, family.shape)) / problem.n
    if whole <= enough:
        return whole
    curvature = np.maximum(curvature, 1e-10 * np.abs(score))
    change = _least_squares(problem, score / np.maximum(curvature, 1e-300), curvature)[1]
    return min(whole, float(score @ change) / sigma**2 / problem.n)


def _robust_gain(
    model: Model, lam: float, beta: Floats, residual: Floats, curvature: Floats
) -> float:
    """Return the gain of an unpenalised step, in this mode's basin or in that of the inliers."""
    problem = model.problem

    def error(change: Floats | float) -> float:
        [losses] = winsorised([Losses(np.abs(residual - change)[:, None], problem.rows.w)])
        return float(losses.mean[0])

    least = error(_least_squares(problem, residual, curvature)[1])
    if (weights := inlier_weights(problem)) is not None:
        step, change = _least_squares(problem, residual, weights)
        # If the inliers' fit loses even where its penalty is negligible, it loses at every λ.
        if lam * penalty_size(model, beta + step) > _NEGLIGIBLE * (theirs := error(change)) ** 2:
            least = min(least, theirs)
    return error(0.0) - least


def _least_squares(problem: Problem, residual: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and fitted values of a weighted regression on the columns."""
    if problem.is_tall:
        working = replace(problem, source=Rows(problem.rows.x, residual, weights))
        gram = augmented_gram(working)
        step, (means, level) = _solve(gram[:-1, :-1], gram[-1, :-1]), working_means(working)
        return step, _times(problem, step) + (level - means @ step)
    matrix = working_columns(problem)[0]
    hessian = WeightedColumns.of(matrix, as_columns(matrix), weights, problem.fit_intercept)
    _, means, diagonal = hessian.summaries
    score, varying = weights * residual, np.flatnonzero(diagonal > 0)
    gradient, step = matrix.T @ score - means * score.sum(), np.zeros(problem.p)
    ridge = LEAST_PIVOT * diagonal[varying]
    step[varying] = hessian.solve(varying, ridge, gradient[varying], _CONJUGATE_STEPS)
    return step, matrix @ step - means @ step


def _times(problem: Problem, beta: Floats) -> Floats:
    blocks = times_working(problem, problem.rows, beta[:, None])
    return np.concatenate([product[:, 0] for _, product in blocks])


def _solve(gram: Floats, gradient: Floats) -> Floats:
    """Return the Newton step, in the directions that the solvers can resolve."""
    lengths = np.sqrt(np.maximum(np.diag(gram), 0.0))
    lengths[lengths == 0] = np.inf
    unit = gram / lengths / lengths[:, None]
    np.fill_diagonal(unit, 1 + LEAST_PIVOT)
    return np.linalg.solve(unit, gradient / lengths) / lengths

"""Solutions of the classical problem from textbooks and from scikit-learn."""

import warnings

import numpy as np
from scipy import linalg
from sklearn import exceptions, linear_model

from bayesreg.equivalence.classical import Classical, Point
from bayesreg.likelihoods import Gamma, Logistic, Poisson
from bayesreg.support.arrays import Floats

_SWEEP_BUDGET = 2e10
"""The multiplications that scikit-learn's coordinate descent may take."""


class _Projected:
    """RSS = ‖b − aθ‖² in the penalised coefficients, with the others at their best."""

    def __init__(self, problem: Classical) -> None:
        self._problem, rows, free = problem, problem.rows, problem.free
        self._level = np.average(rows.target, weights=rows.w) * problem.fit_intercept
        roots = np.sqrt(rows.w)[:, None]
        both = roots * np.column_stack([problem.z[:, ~free], rows.target - self._level])
        ones = np.ones((len(roots), int(problem.fit_intercept)))
        basis, triangle = linalg.qr(roots * np.hstack([problem.z[:, free], ones]), mode="economic")
        along = basis.T @ both
        both -= basis @ along
        self.a, self.b = both[:, :-1], both[:, -1]
        self._regressions = linalg.solve_triangular(triangle, along)

    def complete(self, penalised: Floats) -> Point:
        free, rest = self._problem.free, self._regressions @ np.append(-penalised, 1.0)
        theta = np.empty(len(free))
        theta[~free], theta[free] = penalised, rest[: free.sum()]
        return self._problem.point(theta, self._level + rest[free.sum() :].sum())


def least_squares(problem: Classical) -> Point:
    """Return the least-squares fit, or the one of least norm if there are many."""
    squares = _Projected(problem)
    return squares.complete(np.linalg.lstsq(squares.a, squares.b, rcond=1e-12)[0])


def ridge_forms(problem: Classical) -> tuple[Point, dict[str, Point], float]:
    """Return ridge by the normal equations and by other routes, and the equations' condition."""
    squares, roots = _Projected(problem), np.sqrt(problem.l2[~problem.free])
    a, b, (n, p) = squares.a / roots, squares.b, squares.a.shape
    if p <= n:
        closed = np.linalg.solve(a.T @ a + np.eye(p), a.T @ b)
    else:
        closed = a.T @ np.linalg.solve(a @ a.T + np.eye(n), b)
    left, values, right = linalg.svd(a, full_matrices=False)
    # Ridge lies in the row space, so wide data need only n of the p added rows.
    basis = linalg.qr(a.T, mode="economic")[0] if p > n else np.eye(p)
    stacked, padded = np.vstack([a @ basis, np.eye(min(n, p))]), np.pad(b, (0, min(n, p)))
    others = {
        "its SVD form": (values / (values**2 + 1) * (left.T @ b)) @ right,
        "least squares on augmented rows": basis @ linalg.lstsq(stacked, padded)[0],
        "scikit-learn": linear_model.Ridge(1.0, fit_intercept=False).fit(a, b).coef_,
    }
    # Rounding in a Cholesky or LU solve follows the condition after scaling the diagonal to 1.
    scaled = linalg.svdvals(stacked / np.linalg.norm(stacked, axis=0)) ** 2
    extremes = scaled if p <= n else 1 + values**2
    points = {name: squares.complete(u / roots) for name, u in others.items()}
    return squares.complete(closed / roots), points, float(extremes[0] / extremes[-1])


def scikit_learn(problem: Classical) -> tuple[Point, bool] | None:
    """Return scikit-learn's solution and whether it converged, or None if it has no such model."""
    quadratic = problem.likelihood.quadratic
    columns = ~problem.free if quadratic or problem.free.all() else slice(None)
    l1, l2 = problem.l1[columns], problem.l2[columns]
    # It has one penalty for all columns, which rescaling them must be able to give.
    units = l1 if l1.any() else np.sqrt(l2)
    if not units.all() or not np.allclose(l2 / units**2, (l2 / units**2)[:1], 1e-12, 0.0):
        return None
    absolute, square = l1.max(initial=0.0), 2 * l2.max(initial=0.0)
    strength, ratio = (absolute + square) / 2, absolute / (absolute + square or 1.0)
    units = units / units.max() if strength else np.ones(len(problem.free))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        point = (_linear if quadratic else _generalised)(problem, units, strength, ratio)
    stalled = any(issubclass(w.category, exceptions.ConvergenceWarning) for w in caught)
    return None if point is None else (point, not stalled)


def _linear(problem: Classical, units: Floats, strength: float, ratio: float) -> Point:
    if not strength:
        fit = linear_model.LinearRegression(fit_intercept=problem.fit_intercept, tol=1e-14)
        fit.fit(problem.z, problem.rows.target, problem.rows.w)
        return problem.point(fit.coef_, fit.intercept_)
    squares = _Projected(problem)
    n, p = squares.a.shape
    fit = linear_model.ElasticNet(
        strength / n,
        l1_ratio=ratio,
        fit_intercept=False,
        precompute=n > p,
        tol=1e-14,
        max_iter=int(np.clip(_SWEEP_BUDGET / (p * min(n, p)), 1e3, 1e6)),
    )
    return squares.complete(fit.fit(squares.a / units, squares.b).coef_ / units)


def _generalised(problem: Classical, units: Floats, strength: float, ratio: float) -> Point | None:
    rows = problem.rows
    # Counts with an exposure are rates with a weight.
    y, weights = rows.y / np.exp(rows.shift), rows.w * np.exp(rows.shift)
    # One regression penalises the mean loss, and the other its sum.
    if type(problem.likelihood) is Poisson:
        regression, alpha = linear_model.PoissonRegressor, strength / float(weights.sum())
    elif type(problem.likelihood) is Gamma:
        weights = rows.w  # Its deviance depends on y and the mean only through their ratio.
        regression, alpha = linear_model.GammaRegressor, strength / float(weights.sum())
    elif type(problem.likelihood) is Logistic and rows.offset is None:
        regression, alpha = linear_model.LogisticRegression, strength
    else:
        return None
    solvers = ("newton-cd", "newton-cd-gram") if ratio else ("newton-cg", "newton-cholesky")
    fit = regression(
        alpha=alpha,
        l1_ratio=ratio,
        fit_intercept=problem.fit_intercept,
        solver=solvers[len(y) > len(units)],
        tol=1e-13,
        max_iter=500,
    ).fit(problem.z / units, y, weights)
    return problem.point(fit.coef_.ravel() / units, np.ravel(fit.intercept_)[0])

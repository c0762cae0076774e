"""A Gaussian model's residual sum of squares, in the forms that the engines work with.

All are in working units, with the intercept profiled out: at any β the best intercept is
``response_mean − column_means @ β``.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayesreg.data.problem import Problem
from bayesreg.support.arrays import Floats, Mask

ALWAYS_QR = 1e6
"""Below this many multiplications, the accuracy of QR comes free."""
LEAST_CONDITION = 1e-6
"""A Gram matrix with a smaller reciprocal condition number has lost too many digits to factor."""


def working_means(problem: Problem) -> tuple[Floats, float]:
    """Return the means of the working columns and of y − offset, or zeros with no intercept."""
    if not problem.fit_intercept:
        return np.zeros(problem.p), 0.0
    moments, kept = problem.moments, problem.kept
    columns = (moments.origin[kept] - problem.centre + moments.shift[kept]) / problem.scale
    return columns, float(moments.mean[-1])


def augmented_gram(problem: Problem) -> Floats:
    """Return AᵀWA for A = [Z, y − offset], centred if there is an intercept."""
    moments = problem.product_moments()
    columns = np.append(problem.kept, -1)
    gram = moments.scatter[np.ix_(columns, columns)]
    if not problem.fit_intercept:
        gram += moments.n * np.outer(moments.mean[columns], moments.mean[columns])
    scale = np.append(problem.scale, 1.0)
    gram /= scale
    gram /= scale[:, None]
    return gram


@dataclass(frozen=True)
class SumOfSquares:
    """RSS(β) = ‖target − root · β‖² + rest, where `root` has at most min(n, p + 1) rows."""

    root: Floats
    target: Floats
    rest: float = 0.0

    def rss(self, beta: Floats) -> float:
        """Return the residual sum of squares."""
        return float(np.sum((self.target - self.root @ beta) ** 2) + self.rest)


def reduce_squares(problem: Problem) -> SumOfSquares:
    """Return the smallest square-root form of the problem, as accurate as QR where that matters."""
    if not problem.is_tall and problem.p >= problem.source.shape[0] - 1:
        return _weighted_rows(problem)
    if "triangle" not in problem.memo:
        problem.memo["triangle"] = _triangle(problem)
    triangle = problem.memo["triangle"]
    rows = min(len(triangle), problem.p)
    rest = float(np.sum(triangle[rows:, -1] ** 2))
    return SumOfSquares(triangle[:rows, :-1].copy("F"), triangle[:rows, -1].copy(), rest)


def _triangle(problem: Problem) -> Floats:
    n, p = problem.source.shape
    in_memory_and_small = hasattr(problem.source, "x") and n * p * p < ALWAYS_QR
    triangle = None if in_memory_and_small else _cholesky(augmented_gram(problem))
    return _householder(problem) if triangle is None else triangle


def _weighted_rows(problem: Problem) -> SumOfSquares:
    rows, (column_means, response_mean) = problem.rows, working_means(problem)
    root, roots = problem.matrix(), np.sqrt(rows.w)
    root -= column_means
    if rows.weights is not None:
        root *= roots[:, None]
    return SumOfSquares(root, roots * (rows.target - response_mean))


def _cholesky(gram: Floats) -> Floats | None:
    """Factor a Gram matrix in place, or return None if it is too ill-conditioned to trust."""
    lengths = np.sqrt(np.diag(gram))
    if not lengths.all():
        return None
    gram /= lengths
    gram /= lengths[:, None]
    norm = linalg.norm(gram, 1, check_finite=False)
    triangle, failed = linalg.lapack.dpotrf(gram.T, overwrite_a=True)
    if failed or linalg.lapack.dpocon(triangle, norm)[0] < LEAST_CONDITION:
        return None
    triangle *= lengths
    return triangle


def _householder(problem: Problem) -> Floats:
    origin = problem.moments.origin * problem.fit_intercept
    triangle = problem.source.triangle(origin)
    # The first column is the ones, so dropping the first row centres all the others.
    columns = triangle[int(problem.fit_intercept) :, np.append(problem.kept + 1, -1)]
    if np.tril(columns, -1).any():
        columns = linalg.qr(columns, mode="raw", check_finite=False)[1]
    return columns / np.append(problem.scale, 1.0)


@dataclass(frozen=True)
class FreeColumns:
    """The least-squares fit of the unpenalised columns, given the penalised coefficients.

    RSS = (the penalised part's RSS) + ‖target − coupling · β_penalised − triangle · β_free‖².
    """

    penalised: Mask
    triangle: Floats
    coupling: Floats
    target: Floats

    def complete(self, beta: Floats, noise: Floats | float = 0.0) -> Floats:
        """Insert the free coefficients, on the last axis. N(0, σ²) `noise` makes them a draw."""
        if self.penalised.all():
            return beta
        full = np.empty((*beta.shape[:-1], len(self.penalised)))
        full[..., self.penalised] = beta
        right = (self.target - beta @ self.coupling.T + noise).reshape(-1, len(self.target))
        free = linalg.solve_triangular(self.triangle, right.T, check_finite=False).T
        full[..., ~self.penalised] = free.reshape(*beta.shape[:-1], -1)
        return full


def profile_free(squares: SumOfSquares, penalised: Mask) -> tuple[SumOfSquares, FreeColumns]:
    """Project the unpenalised columns out, leaving a problem in the penalised ones alone."""
    if penalised.all():
        nothing = np.empty((0, len(penalised)))
        return squares, FreeColumns(penalised, np.empty((0, 0)), nothing, np.empty(0))
    basis, triangle = linalg.qr(squares.root[:, ~penalised], mode="economic", check_finite=False)
    root = np.asfortranarray(squares.root[:, penalised])
    coupling, target = basis.T @ root, basis.T @ squares.target
    root -= basis @ coupling
    rest = SumOfSquares(root, squares.target - basis @ target, squares.rest)
    return rest, FreeColumns(penalised, triangle, coupling, target)

"""A penalised least-squares model on columns too many for a Gram matrix, sparse or dense.

The intercept is profiled out, which centres each column on its weighted mean without changing it.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from bayesreg.data import matrices
from bayesreg.data.problem import Problem
from bayesreg.engines.columns import (
    Columns,
    add_column,
    add_weighted_column,
    column_dot,
    column_moments,
)
from bayesreg.engines.modes.optimality import Coordinates, Tolerance, best_coordinate, kkt_violation
from bayesreg.engines.modes.quadratic import minimise, new_quadratic
from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats, Indices, Matrix

SWEEPS = 12
"""If coordinate descent has not converged after this many sweeps, a Newton step is cheaper."""
LARGEST_GRAM = 1000


def working_columns(problem: Problem) -> tuple[Matrix, Floats]:
    """Return S and c with Z = S − c, where S is sparse if X is."""
    return problem.sparse_matrix() if problem.is_sparse else (problem.matrix(), np.zeros(problem.p))


@kernel
def _sweep(
    x: Columns,
    h: Floats,
    summaries: Floats,
    c: Coordinates,
    working: Indices,
    residual: Floats,
    allowed: Tolerance,
) -> float:
    """Minimise along each working column, and return the largest KKT violation that was met.

    An empty `h` stands for a curvature of 1 in every row.
    """
    sums, means, diagonal = summaries[0], summaries[1], summaries[2]
    total, worst = 0.0, 0.0
    for i in range(len(residual)):
        total += residual[i]
    for j in working:
        c.gradient[j] = column_dot(x, j, residual) - means[j] * total
        found = kkt_violation(c, j, allowed)
        worst = max(worst, found)
        if found > (0.1 if c.beta[j] != 0.0 else 0.5):
            best = best_coordinate(c, j, diagonal[j])
            if len(h):
                add_weighted_column(x, j, c.beta[j] - best, h, residual)
            else:
                add_column(x, j, c.beta[j] - best, residual)
            total += (c.beta[j] - best) * sums[j]
            c.beta[j] = best
    return worst


@dataclass(frozen=True)
class WeightedColumns:
    """The Hessian SᵀHS of a set of columns S, less the part that the intercept takes.

    Attributes
    ----------
    summaries : ndarray
        For each column: its weighted sum, the mean taken out of it, and the Hessian's diagonal.
    """

    matrix: Matrix
    columns: Columns
    h: Floats
    summaries: Floats

    @classmethod
    def of(cls, matrix: Matrix, columns: Columns, h: Floats, intercept: bool) -> Self:
        """Weigh the columns by the curvature h."""
        summaries = np.zeros((3, matrix.shape[1]))
        sums, means, diagonal = summaries
        column_moments(columns, h, sums, diagonal)
        means[:] = sums / h.sum() * intercept
        diagonal[:] = np.maximum(diagonal - sums * means, 1e-14 * diagonal)
        return cls(matrix, columns, h, summaries)

    def gram(self, chosen: Indices) -> Floats:
        """Return some rows and columns of the Hessian."""
        gram = matrices.gram(self.matrix[:, chosen], self.h)
        gram -= np.outer(self.summaries[0, chosen], self.summaries[1, chosen])
        np.fill_diagonal(gram, self.summaries[2, chosen])
        return gram

    def solve(self, chosen: Indices, ridge: Floats, right: Floats, iterations: int) -> Floats:
        """Solve (Hessian + diag(ridge)) x = right on some columns, by conjugate gradients."""
        sums, means, diagonal = self.summaries[:, chosen]
        across, shape, full = self.matrix.T, (len(chosen),) * 2, np.zeros(self.matrix.shape[1])

        def times(v: Floats) -> Floats:
            full[chosen] = v
            product = across @ (self.h * (self.matrix @ full))
            return product[chosen] - sums * (means @ v) + ridge * v

        # With more columns than rows, dividing by the ridge leaves only n distinct eigenvalues.
        scales = ridge if len(chosen) > len(self.h) and ridge.all() else diagonal + ridge
        hessian = LinearOperator(shape, times, dtype=float)
        jacobi = LinearOperator(shape, lambda v: v / scales, dtype=float)
        with np.errstate(all="ignore"):
            return cg(hessian, right, rtol=1e-4, maxiter=iterations, M=jacobi)[0]

    def minimise(
        self, c: Coordinates, working: Indices, residual: Floats, allowed: Tolerance, gain: float
    ) -> None:
        """Lower the model until its KKT violations are tolerable or `gain` times their size.

        `residual` is the score, and is consumed.
        """
        h = self.h[:0] if (self.h == 1).all() else self.h
        arguments = self.columns, h, self.summaries, c, working, residual, allowed
        previous = _sweep(*arguments)
        enough = max(1.0, gain * previous)
        for _ in range(SWEEPS):
            worst = _sweep(*arguments)
            # A sweep reports the violations before it. Its rate of progress says what is left.
            if worst <= enough or worst * worst <= 0.7 * enough * previous:
                return
            previous = worst
        c.gradient[:] = self.matrix.T @ residual - self.summaries[1] * residual.sum()
        close = working[(c.beta[working] != 0) | (np.abs(c.gradient[working]) > c.a[working])]
        if len(close) <= LARGEST_GRAM:
            part = Coordinates(*(values[close] for values in c))
            minimise(new_quadratic(self.gram(close), len(close)), part, allowed, LARGEST_GRAM)
            c.beta[close] = part.beta
        else:
            self._step_on_active_set(c)

    def _step_on_active_set(self, c: Coordinates) -> None:
        """Take an inexact Newton step on the non-zero coefficients, stopping each at zero."""
        active = np.flatnonzero(c.beta)
        beta, a, b = c.beta[active], c.a[active], c.b[active]
        slopes = c.gradient[active] - b * beta - a * np.sign(beta)
        step, moves = self.solve(active, b, slopes, 200), np.zeros(len(c.beta))
        for length in 0.5 ** np.arange(30):
            crosses = (a > 0) & (beta * (beta + length * step) < 0)
            moves[active] = move = np.where(crosses, -beta, length * step)
            change = self.matrix @ moves - self.summaries[1] @ moves
            if 0.5 * (self.h @ change**2 + b @ move**2) < slopes @ move < math.inf:
                c.beta[active] += move
                return

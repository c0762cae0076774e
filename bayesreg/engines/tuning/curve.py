"""The cross-validated error of a model's mode at each of several penalties."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayesreg.arrays import Floats
from bayesreg.data.rows import Rows
from bayesreg.engines.descent.closed_form import decomposition
from bayesreg.engines.descent.joint import is_direct
from bayesreg.engines.descent.trace import Tracer
from bayesreg.engines.ridge import Ridge, is_conjugate
from bayesreg.engines.tuning.folds import make_folds, measure, times_working
from bayesreg.model import Model
from bayesreg.progress import Progress

FOLDS = 10
FOLD_TOLERANCE = 1e-6
ASCENT_TOLERANCE = 1e-3
"""For a fold whose modes need an ascent. It gives the coefficients to about a percent."""


@dataclass(frozen=True)
class CrossValidation:
    """A cross-validation curve.

    Attributes
    ----------
    lams, error, standard_error : ndarray
        The penalties, the mean loss on held-out rows at each, and its standard error. The last
        two are NaN if there are too few rows to hold any out.
    measure : str
        The name of the loss.
    folds : int or None
        The number of folds, or None for exact leave-one-out.
    """

    lams: Floats
    error: Floats
    standard_error: Floats
    measure: str
    folds: int | None

    @property
    def best(self) -> int:
        """The position of the smallest error. Among equals, that of the largest penalty."""
        error = np.nan_to_num(self.error, nan=np.inf, posinf=np.inf)
        # The margin keeps rounding from deciding between penalties that give the same fit.
        return int(np.argmax(self.lams * (error <= error.min() + 1e-10 * abs(error.min()))))

    @property
    def lam_min(self) -> float:
        """The penalty with the smallest error."""
        return float(self.lams[self.best])

    @property
    def lam_1se(self) -> float:
        """The largest penalty whose error is within one standard error of the smallest."""
        close = self.error <= self.error[self.best] + self.standard_error[self.best]
        return float(self.lams[close].max(initial=self.lam_min))


def cross_validate(
    model: Model, lams: Floats, seed: int, folds: int | None = None, max_iter: int | None = None
) -> CrossValidation:
    """Cross-validate at decreasing penalties. Unless `folds` is given, ridge leaves out one row."""
    if folds is None and is_conjugate(model) and isinstance(model.problem.source, Rows):
        return _leave_one_out(model, lams)
    count, weights = folds or FOLDS, []
    losses: list[Floats] = []
    tolerance = FOLD_TOLERANCE if is_direct(model.with_lam(1.0)) else ASCENT_TOLERANCE
    with Progress("Cross-validating") as progress:

        def report(done: int) -> None:
            progress.update(len(losses) + done / len(lams), count)

        for fold in make_folds(model, count, seed):
            # The RSS grows with the rows, so the same balance needs a penalty in proportion.
            share = 1 - fold.weight / model.problem.n
            trace = Tracer(fold.model, tolerance, max_iter).follow(share * lams, report)
            losses.append(np.where(trace.collapsed, np.inf, fold.loss(trace)))
            weights.append(fold.weight)
    if not losses:
        unknown = np.full(len(lams), np.nan)
        return CrossValidation(lams, unknown, unknown, measure(model), 0)
    error = np.average(losses, axis=0, weights=weights)
    with np.errstate(invalid="ignore", over="ignore"):
        variance = np.average((losses - error) ** 2, axis=0, weights=weights)
    spread = np.sqrt(variance / max(len(losses) - 1, 1))
    return CrossValidation(lams, error, spread, measure(model), len(losses))


def _leave_one_out(model: Model, lams: Floats) -> CrossValidation:
    """Use the fact that leaving out a row divides its residual by 1 − its leverage."""
    ridge, problem = decomposition(model), model.problem
    shrinkage, weights = ridge.shrinkage(lams).T, problem.rows.w
    fitted, target = (
        ridge.projection[:, None] * shrinkage,
        problem.rows.target - ridge.response_mean,
    )
    unit = problem.response_scale or 1.0
    sums, counted = np.zeros((2, len(lams))), 0.0
    for rows, free, rotated in _rotated_rows(model, ridge):
        w = weights[rows]
        one_copy = np.minimum(w, 1.0)[:, None]
        unshrunk = 1 - one_copy * (problem.fit_intercept / problem.n + (free**2).sum(1)[:, None])
        # A row that the unpenalised terms fit by themselves cannot be predicted from the others.
        w = w * (unshrunk[:, 0] > 1e-9)
        residual = (target[rows] - free @ ridge.free.target)[:, None] - rotated @ fitted
        residual /= unit * np.maximum(unshrunk - (one_copy * rotated**2) @ shrinkage, 1e-12)
        for power in range(2):
            residual *= residual
            sums[power] += w @ residual
        counted += w.sum()
    error, fourth = sums / (counted or math.nan)
    spread = np.sqrt(np.maximum(fourth - error**2, 0) / max(counted - 1, len(weights) - 1, 1))
    return CrossValidation(lams, unit**2 * error, unit**2 * spread, measure(model), None)


def _rotated_rows(model: Model, ridge: Ridge) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield blocks of rows in orthonormal bases of the free columns and of the penalised ones."""
    problem, free = model.problem, ridge.free
    n, penalised = problem.source.shape[0], problem.penalised
    if len(ridge.left) == n and problem.p >= n and penalised.all():
        yield slice(None), np.empty((n, 0)), ridge.left / np.sqrt(problem.rows.w)[:, None]
        return
    rotation = np.zeros((problem.p, len(free.target) + len(ridge.singular_values)))
    to_free, to_rest = np.split(rotation, [len(free.target)], axis=1)
    to_rest[penalised] = (
        ridge.to_columns(np.diag(1 / ridge.singular_values)) * ridge.column_scales
    ).T
    if not penalised.all():
        to_free[~penalised] = linalg.solve_triangular(free.triangle, np.eye(len(free.target)))
        to_rest[~penalised] = -to_free[~penalised] @ (free.coupling @ to_rest[penalised])
    for rows, rotated in times_working(problem, problem.rows, rotation):
        rotated -= ridge.column_means @ rotation
        yield rows, rotated[:, : len(free.target)], rotated[:, len(free.target) :]

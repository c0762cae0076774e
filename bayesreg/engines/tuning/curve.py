"""The cross-validated error of a model's mode at each of several penalties."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from bayesreg.data.rows import Rows
from bayesreg.data.splits import FOLDS, count_given, is_structured
from bayesreg.engines.modes.closed_form import decomposition, shrinkage_loss
from bayesreg.engines.modes.joint import is_direct
from bayesreg.engines.modes.path import PathSolver, SolutionPath
from bayesreg.engines.ridge import Ridge, is_conjugate
from bayesreg.engines.tuning.folds import make_folds, model_splits
from bayesreg.engines.tuning.losses import Losses, is_winsorised, measure, times_working, winsorised
from bayesreg.model import Model
from bayesreg.support.arrays import Floats, Mask
from bayesreg.support.progress import Progress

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
    tolerance : float
        Errors this close to the smallest count as equal to it. It is 0 unless the classes are
        almost separable.
    """

    lams: Floats
    error: Floats
    standard_error: Floats
    measure: str
    folds: int | None
    tolerance: float = 0.0

    @property
    def best(self) -> int:
        """The position of the smallest error. Among equals, that of the largest penalty."""
        error = np.nan_to_num(self.error, nan=np.inf, posinf=np.inf)
        # The margin keeps rounding from deciding between penalties that give the same fit.
        margin = max(self.tolerance, 1e-10 * abs(error.min()))
        return int(np.argmax(self.lams * (error <= error.min() + margin)))

    @property
    def lam_min(self) -> float:
        """The penalty with the smallest error."""
        return float(self.lams[self.best])

    @property
    def lam_1se(self) -> float:
        """The largest penalty whose error is within one standard error of the smallest."""
        close = self.error <= self.error[self.best] + self.standard_error[self.best]
        return float(self.lams[close].max(initial=self.lam_min))


class Validator:
    """One model's cross-validation.

    Ridge leaves out one row at a time, unless `folds` is given or the rows have groups or folds.

    Parameters
    ----------
    only_best : bool
        Whether an error that is sure not to be the least may be replaced by a lower bound.

    Attributes
    ----------
    last : tuple
        The model, λ and mode of the last fit that was made.
    """

    last: tuple[Model, float, SolutionPath]

    def __init__(
        self,
        model: Model,
        seed: int,
        folds: int | None = None,
        max_iter: int | None = None,
        *,
        only_best: bool = False,
    ) -> None:
        self._only_best = only_best
        self.model, self._seed, self._folds, self._max_iter = model, seed, folds, max_iter

    def curve(self, lams: Floats) -> CrossValidation:
        """Cross-validate at decreasing penalties."""
        model, source = self.model, self.model.problem.source
        singly = isinstance(source, Rows) and not is_structured(source)
        if self._folds is None and is_conjugate(model) and singly:
            self.last = model, lams[-1], PathSolver(model).follow(lams[-1:])
            return (_leave_one_out_near_best if self._only_best else _leave_one_out)(model, lams)
        parts, collapsed = self._held_out(lams)
        if not parts and (is_conjugate(model) or not singly):
            raise ValueError(
                "Nothing can be held out to choose lam: every training set would have only one "
                "class or only zeros, or leave an unpenalised coefficient undetermined. Use other "
                "groups or folds, penalise that predictor, or fix lam."
            )
        if not parts:
            unknown = np.full(len(lams), np.nan)
            return CrossValidation(lams, unknown, unknown, measure(model), 0)
        parts = winsorised(parts) if is_winsorised(model) else parts
        losses = np.where(collapsed, np.inf, [part.mean for part in parts])
        weights = [part.weights.sum() for part in parts]
        error = np.average(losses, axis=0, weights=weights)
        with np.errstate(invalid="ignore", over="ignore"):
            variance = np.average((losses - error) ** 2, axis=0, weights=weights)
        spread = np.sqrt(variance / max(len(parts) / self._repeats() - 1, 1))
        spread *= 1 if len(parts) > 1 else np.nan
        return CrossValidation(lams, error, spread, measure(model), len(parts))

    def _repeats(self) -> float:
        """Return how often a tested row is tested. Testing it again adds no data."""
        rows = self.model.problem.source
        if not isinstance(rows, Rows) or rows.folds is None:
            return 1.0
        coverage = model_splits(self.model, FOLDS, self._seed).coverage
        return float(np.average(coverage, weights=rows.w * (coverage > 0)))

    def _held_out(self, lams: Floats) -> tuple[list[Losses], Mask]:
        """Return each fold's losses, and the penalties at which any fold's mode collapsed."""
        model, count, collapsed = self.model, self._folds or FOLDS, np.zeros(len(lams), bool)
        parts: list[Losses] = []
        source = model.problem.source
        given = count_given(source.folds) if isinstance(source, Rows) else 0
        tolerance = FOLD_TOLERANCE if is_direct(model.with_lam(1.0)) else ASCENT_TOLERANCE
        with Progress("Cross-validating") as progress:

            def report(done: int) -> None:
                progress.update(len(parts) + done / len(lams), given or count)

            for fold in make_folds(model, count, self._seed):
                # The RSS grows with the rows, so the same balance needs a penalty in proportion.
                scaled = fold.share * lams
                trace = PathSolver(fold.model, tolerance, self._max_iter).follow(scaled, report)
                parts.append(fold.loss(trace))
                collapsed |= trace.collapsed
                self.last = (
                    fold.model,
                    scaled[-1],
                    SolutionPath._make(part[-1:].copy() for part in trace),
                )
        return parts, collapsed


def _leave_one_out_near_best(model: Model, lams: Floats) -> CrossValidation:
    """Skip the penalties whose error on the training rows is already too large to win."""
    ridge, n = decomposition(model), model.problem.n
    bound = (ridge.rest + shrinkage_loss(ridge, lams)) / n
    unfitted = model.residual_dof - ridge.shrinkage(lams).sum(axis=1)
    # Generalised cross-validation is close to the least error, unless the leverages are uneven.
    guess = np.min(bound * (n / np.maximum(unfitted, 1e-9 * n)) ** 2)
    # The search reads the ends of the curve, too.
    tried = (bound <= 1.02 * guess) | (lams == lams[0]) | (lams <= 3 * lams[-1])
    found = _leave_one_out(model, lams[tried])
    if not (bound[~tried] > found.error.min()).all():
        return _leave_one_out(model, lams)
    spread = np.zeros(len(lams))
    bound[tried], spread[tried] = found.error, found.standard_error
    return replace(found, lams=lams, error=bound, standard_error=spread)


def _leave_one_out(model: Model, lams: Floats) -> CrossValidation:
    """Use the fact that leaving out a row divides its residual by 1 − its leverage."""
    ridge, problem = decomposition(model), model.problem
    shrinkage, weights = ridge.shrinkage(lams).T, problem.rows.w
    fitted, target = (
        ridge.projection[:, None] * shrinkage,
        problem.rows.target - ridge.response_mean,
    )
    unit = problem.response_scale or 1.0
    observed, counts = problem.rows.observation_weights, problem.rows.counts
    sums, totals = np.zeros((3, len(lams))), np.zeros(3)
    for rows, free, rotated in _rotated_rows(model, ridge):
        share = observed[rows, None]
        unshrunk = 1 - share * (problem.fit_intercept / problem.n + (free**2).sum(1)[:, None])
        # A row that the unpenalised terms fit by themselves cannot be predicted from the others.
        w = weights[rows] * (unshrunk[:, 0] > 1e-9)
        squared = w * w / counts[rows]
        loss = (target[rows] - free @ ridge.free.target)[:, None] - rotated @ fitted
        loss /= unit * np.maximum(unshrunk - (share * rotated**2) @ shrinkage, 1e-12)
        loss *= loss
        sums[:2] += np.array([w, squared]) @ loss
        loss *= loss
        sums[2] += squared @ loss
        totals += w.sum(), squared.sum(), counts[rows] @ (w > 0)
    total = totals[0] or math.nan
    error, observations = sums[0] / total, max(totals[2], len(weights), 2)
    squares = np.maximum(sums[2] - 2 * error * sums[1] + error**2 * totals[1], 0)
    spread = np.sqrt(squares * observations / (observations - 1)) / total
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

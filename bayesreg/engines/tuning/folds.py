"""The model of each split's training rows, and the loss on its test rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bayesreg.data.problem import Problem
from bayesreg.data.reduced import Reduced
from bayesreg.data.rows import Moments, Rows, Source
from bayesreg.data.splits import Splits, is_structured
from bayesreg.engines.modes.path import SolutionPath
from bayesreg.engines.ridge import is_conjugate
from bayesreg.engines.tuning.losses import Losses, moment_losses, row_losses
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

_NULL = 1e-12
"""An eigenvalue of a correlation matrix that is this small is rounding error."""


class Fold(NamedTuple):
    """A model of the training rows, their share of the weight, and the loss on the test rows."""

    model: Model
    share: float
    loss: Callable[[SolutionPath], Losses]


def model_splits(model: Model, count: int, seed: int) -> Splits:
    """Return the splits of a model whose rows are in memory."""
    return Splits(model.problem.rows, count, seed, model.likelihood.support)


def make_folds(model: Model, count: int, seed: int) -> Iterator[Fold]:
    """Yield the folds. Each keeps the whole data's standardisation and prior.

    A fold that leaves an unpenalised coefficient undetermined has no ridge solution, and would
    predict its group arbitrarily. Only a few single rows are worth guessing at.
    """
    problem, folds = model.problem, _all_folds(model, count, seed)
    grouped = isinstance(problem.source, Reduced) or is_structured(problem.rows)
    if problem.penalised.all() or not (grouped or is_conjugate(model)):
        return folds
    lengths = np.sqrt(np.diag(whole := _free_gram(problem)))

    def rank(gram: Floats) -> int:
        return int(np.linalg.matrix_rank(gram / lengths / lengths[:, None], _NULL, hermitian=True))

    needed = rank(whole)
    return (fold for fold in folds if rank(_free_gram(fold.model.problem)) >= needed)


def _free_gram(problem: Problem) -> Floats:
    """Return the products of the unpenalised columns, centred if there is an intercept."""
    columns, moments = problem.kept[~problem.penalised], problem.moments
    if moments.scatter.ndim == 1:
        moments = replace(problem.rows, x=problem.rows.x[:, columns]).moments(True)
        columns = np.arange(len(columns))
    mean = moments.mean[columns] * (not problem.fit_intercept)
    return moments.scatter[np.ix_(columns, columns)] + moments.n * np.outer(mean, mean)


def _all_folds(model: Model, count: int, seed: int) -> Iterator[Fold]:
    problem, source = model.problem, model.problem.source
    if isinstance(source, Reduced):
        for training, held in _complements(source.folds):
            yield _summarised(model, source.part(training), training, held)
        return
    rows, splits = problem.rows, model_splits(model, count, seed)
    if model.likelihood.quadratic and problem.is_tall:
        tests = (_reweigh(rows, split.test).moments(True) for split in splits)
        trainings = (_reweigh(rows, split.train).moments(True) for split in splits)
        pairs: Iterable[tuple[Moments, Moments]] = (
            _complements(list(tests)) if splits.is_partition else zip(trainings, tests, strict=True)
        )
        for split, (training, held) in zip(splits, pairs, strict=False):
            # Ridge may go back to the rows for a QR decomposition, and must not find the test rows.
            yield _summarised(model, replace(rows, weights=split.train), training, held)
        return
    for train, test in splits:
        # Dense rows that are held out stay, with no weight, so that the solver's is the only copy.
        kept = _reweigh(rows, train) if rows.is_sparse else replace(rows, weights=train)
        part = model.with_problem(replace(problem, source=kept))
        yield Fold(part, float(train.sum()) / problem.n, partial(_held_losses, model, test))


def _held_losses(model: Model, held: Floats, trace: SolutionPath) -> Losses:
    return row_losses(model, _reweigh(model.problem.rows, held), trace)


def _reweigh(rows: Rows, weights: Floats) -> Rows:
    present = np.flatnonzero(weights > 0)
    part = rows.take(present)
    return part if rows.weights is None else replace(part, weights=weights[present])


def _summarised(model: Model, source: Source, training: Moments, held: Moments) -> Fold:
    problem = model.problem
    part = model.with_problem(replace(problem, source=source).with_moments(training))
    return Fold(part, training.n / problem.n, partial(moment_losses, problem, held))


def _complements(parts: Sequence[Moments]) -> Iterator[tuple[Moments, Moments]]:
    """Yield the merged moments of all the other parts, and each part. Subtracting could cancel."""
    if len(parts) < 2:
        return
    after, before = list(accumulate(parts[:0:-1], Moments.merge)), None
    for held in parts:
        others = [m for m in (before, after.pop() if after else None) if m is not None]
        yield reduce(Moments.merge, others), held
        before = held if before is None else before.merge(held)

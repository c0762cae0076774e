"""Splitting a model's rows into folds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bayesreg.data.rows import Moments, Rows
from bayesreg.engines.modes.trace import Trace
from bayesreg.engines.tuning.losses import Losses, moment_losses, row_losses
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

_MOST_COPIES = 1e7


class Fold(NamedTuple):
    """A model of the training rows, and the weight and the losses of those held out."""

    model: Model
    weight: float
    loss: Callable[[Trace], Losses]


def make_folds(model: Model, count: int, seed: int) -> Iterator[Fold]:
    """Yield at most `count` folds. Each keeps the whole data's standardisation and prior."""
    problem = model.problem
    if model.likelihood.quadratic and problem.is_tall:
        yield from _summarised_folds(model, _fold_moments(model, count, seed))
        return
    for held in held_weights(model, count, seed):
        rows, kept = problem.rows, problem.rows.w - held
        # Dense rows that are held out stay, with no weight, so that the solver's is the only copy.
        training = _reweigh(rows, kept) if rows.is_sparse else replace(rows, weights=kept)
        part = model.with_problem(replace(problem, source=training))
        yield Fold(part, float(held.sum()), partial(_held_losses, model, held))


def held_weights(model: Model, count: int, seed: int) -> Iterator[Floats]:
    """Yield the weight that each fold holds out of each row.

    A row of frequency 3 is dealt out as three rows would be, and one with a relative weight goes
    whole. Rows at the low end of the support, such as one class, are dealt apart from the rest. A
    lone row of either kind stays in every training set, whose intercept would else be infinite.
    """
    rows, rng = model.problem.rows, np.random.default_rng(seed)
    copies = np.maximum(np.floor(rows.counts), 1.0)
    each, strata = rows.w / copies, rows.y == model.likelihood.support[0]
    dealt = copies * (np.bincount(strata, copies)[strata * 1] > 1)
    if copies.sum() > max(_MOST_COPIES, 2 * len(copies)):
        # Too many to deal singly: each fold has an even share, and the odd ones go round in turn.
        places, starts = np.arange(count)[:, None], rng.integers(count, size=len(copies))
        shares = (dealt // count + ((place - starts) % count < dealt % count) for place in places)
    else:
        owners = np.repeat(np.arange(len(copies)), dealt.astype(np.intp))
        owners = owners[rng.permutation(len(owners))]
        owners = np.concatenate([owners[strata[owners]], owners[~strata[owners]]])
        shares = (np.bincount(owners[k::count], minlength=len(copies)) for k in range(count))
    return (np.where(share == copies, rows.w, share * each) for share in shares if share.any())


def _held_losses(model: Model, held: Floats, trace: Trace) -> Losses:
    return row_losses(model, _reweigh(model.problem.rows, held), trace)


def _reweigh(rows: Rows, weights: Floats) -> Rows:
    present = np.flatnonzero(weights > 0)
    part = rows.take(present)
    return part if rows.weights is None else replace(part, weights=weights[present])


def _fold_moments(model: Model, count: int, seed: int) -> list[Moments]:
    source = model.problem.source
    if not isinstance(source, Rows):
        return [part for part in source.fold_moments(count, seed) if part.n > 0]  # type: ignore[attr-defined]
    return [_reweigh(source, held).moments(True) for held in held_weights(model, count, seed)]


def _summarised_folds(model: Model, parts: list[Moments]) -> Iterator[Fold]:
    """Merge the other folds' moments into each training set. Subtracting could cancel."""
    if len(parts) < 2:
        return
    after, before = list(accumulate(parts[:0:-1], Moments.merge)), None
    for held in parts:
        others = [m for m in (before, after.pop() if after else None) if m is not None]
        training = model.problem.with_moments(reduce(Moments.merge, others))
        loss = partial(moment_losses, model.problem, held)
        yield Fold(model.with_problem(training), held.n, loss)
        before = held if before is None else before.merge(held)

"""Scoring the modes of a path on some rows, or on their moments."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesreg.data.problem import Problem
from bayesreg.data.rows import BLOCK_FLOATS, Moments, Rows
from bayesreg.engines.modes.joint import has_one_deviance
from bayesreg.engines.modes.path import SolutionPath
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

_LARGEST_ERROR = 6.0
"""In median absolute errors, which is four standard deviations of normal noise. A higher limit
is closer to the plain mean, and lets fewer outliers decide the penalty."""


class Losses(NamedTuple):
    """The losses of some rows, or of whole groups of them, with a column for each penalty."""

    values: Floats
    weights: Floats

    @property
    def mean(self) -> Floats:
        """The weighted mean at each penalty."""
        return self.weights @ self.values / self.weights.sum()


def is_winsorised(model: Model) -> bool:
    """Say whether the likelihood expects outliers, which must then not decide the penalty."""
    return model.likelihood.expects_outliers


def measure(model: Model) -> str:
    """Name the loss that a model's folds are scored by."""
    likelihood = model.likelihood
    if likelihood.quadratic or is_winsorised(model):
        return "winsorised mean absolute error" if is_winsorised(model) else "mean squared error"
    return "mean deviance" if has_one_deviance(likelihood) else "mean −2 log-likelihood"


def winsorised(parts: list[Losses]) -> list[Losses]:
    """Limit absolute errors to a multiple of their median over all the parts, at each penalty.

    The right fit misses a bad leverage point by so much that the plain mean prefers no fit at all.
    """
    values, weights = map(np.concatenate, zip(*parts, strict=True))
    median = np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return [Losses(np.minimum(v, _LARGEST_ERROR * median), w) for v, w in parts]


def row_losses(model: Model, rows: Rows, trace: SolutionPath) -> Losses:
    """Score rows. They are kept apart only if their errors are still to be winsorised."""
    likelihood, weights, shift = model.likelihood, rows.w, rows.shift
    parts = []
    for block, eta in times_working(model.problem, rows, trace.beta.T):
        eta += trace.intercept + shift[block, None]
        y = rows.y[block, None]
        if is_winsorised(model):
            parts.append(Losses(np.abs(y - eta), weights[block]))
            continue
        if has_one_deviance(likelihood):
            loss = likelihood.deviance(y, eta, 1.0, likelihood.typical_shape)
        else:
            with np.errstate(over="ignore"):
                loss = -2 * likelihood.log_density(y, eta, trace.sigma, trace.shape)
        parts.append(Losses(Losses(loss, weights[block]).mean[None], weights[block].sum()[None]))
    return Losses(*map(np.concatenate, zip(*parts, strict=True)))


def moment_losses(problem: Problem, moments: Moments, trace: SolutionPath) -> Losses:
    """Score the rows that `moments` summarise, as one group."""
    return Losses(mean_square(problem, moments, trace)[None], np.array([moments.n]))


def mean_square(problem: Problem, moments: Moments, trace: SolutionPath) -> Floats:
    """Return the mean squared residual at each penalty, of the rows that `moments` summarise."""
    recipe = np.zeros((len(trace.beta), len(moments.origin)))
    recipe[:, problem.kept], recipe[:, -1] = -trace.beta / problem.scale, 1.0
    means = moments.origin.copy()
    means[problem.kept] -= problem.centre
    bias = recipe @ (means + moments.shift) - trace.intercept
    squares = np.einsum("kj,kj->k", recipe @ moments.scatter, recipe)
    return np.maximum(squares, 0.0) / moments.n + bias**2


def times_working(problem: Problem, rows: Rows, right: Floats) -> Iterator[tuple[slice, Floats]]:
    """Yield the product of the working columns with a matrix, a block of rows at a time."""
    used = np.flatnonzero(right.any(axis=1))
    right, centre = right[used] / problem.scale[used, None], problem.centre[used]
    columns = slice(None) if len(used) == rows.shape[1] else problem.kept[used]
    x = rows.x[:, columns].tocsr() if rows.is_sparse else rows.x
    step = max(256, BLOCK_FLOATS // (right.shape[1] + (0 if rows.is_sparse else len(used)) + 1))
    for start in range(0, x.shape[0], step):
        block = slice(start, start + step)
        if rows.is_sparse:
            yield block, x[block] @ right - centre @ right
        else:
            yield block, (x[block][:, columns] - centre) @ right

"""A robust start for a heavy-tailed likelihood: the rows that follow the bulk of the data.

A bad leverage point pulls least squares through itself, and no ascent from there calls it an
outlier. Least trimmed squares resists it (Rousseeuw & Van Driessen's FAST-LTS).
"""

import numpy as np
from scipy import linalg

from bayesreg.data.matrices import full_columns
from bayesreg.data.problem import Problem
from bayesreg.support.arrays import Floats, Indices

MOST_COLUMNS = 500
"""With more, the trimmed fits would cost more than the mode."""
_SEARCHED_ROWS = 400
"""The search uses this many rows, or ten for each column. More would only refine a mere start."""
_RANDOM_STARTS = 24
"""At one column. With more, a random subset is seldom clean, so fewer are worth their cost."""
_OUTLYING = 4.5
"""In median absolute residuals, which is three standard deviations of normal noise."""
_WILD = 8.0
"""A value is wild at this many times its column's usual distance from the median."""
_INFLUENTIAL = 0.25
"""Outliers hold a mode of their own only if their share of some direction's evidence is this much
more than a typical row's. A lower limit would double the work on more of the harmless data."""


def is_searchable(problem: Problem) -> bool:
    """Say whether the design is tall and small enough for least trimmed squares."""
    enough_rows = np.count_nonzero(problem.rows.w) > 2 * (problem.p + problem.fit_intercept)
    return bool(0 < problem.p <= MOST_COLUMNS and enough_rows and problem.is_tall)


def central_weights(problem: Problem) -> Floats | None:
    """Return row weights that leave out the rows with a wild value, for a design of any shape."""
    rows = problem.rows
    # A column that is mostly zeros has no usual distance, so none of its values is wild.
    x = rows.x[:, full_columns(rows.x)].toarray() if rows.is_sparse else rows.x
    remoteness = _remoteness(x).max(axis=1, initial=0.0)
    limit = max(_WILD, 2 * np.quantile(remoteness, 0.75))
    return rows.w * _fade(remoteness, limit) if remoteness.max() > limit else None


def inlier_weights(problem: Problem) -> Floats | None:
    """Return row weights that leave out the outliers, or None if those cannot capture a fit."""
    if not is_searchable(problem):
        return None
    present, size = np.flatnonzero(problem.rows.w > 0), problem.p + problem.fit_intercept
    rows, roots = problem.rows, np.sqrt(problem.rows.w)
    z = problem.matrix(ones=problem.fit_intercept)
    distance = np.abs(rows.target - z @ _trimmed_fit(z, rows.target, present))
    limit = max(_OUTLYING * np.median(distance[present]), 1e-12 * problem.response_scale)
    outlying = distance > limit
    z *= roots[:, None]
    values, vectors = linalg.eigh(z.T @ z)
    real = values > 1e-13 * values[-1]
    whitened = z[outlying] @ (vectors[:, real] / np.sqrt(values[real]))
    share = linalg.eigvalsh(whitened.T @ whitened).max(initial=0.0)
    if share < _INFLUENTIAL + size / len(present):
        return None
    return rows.w * _fade(distance, limit)


def _fade(distance: Floats, limit: float) -> Floats:
    # Not zero, so that a column which only outliers use still has an estimate.
    return np.maximum((limit / np.maximum(distance, limit)) ** 8, 1e-30)


def _remoteness(x: Floats) -> Floats:
    """Return each value's distance from its column's median, over the usual distance."""
    offsets = np.abs(x - np.median(x, axis=0))
    usual = np.quantile(offsets, 0.75, axis=0)
    return offsets / np.where(usual > 0, usual, np.inf)


def _trimmed_fit(z: Floats, y: Floats, present: Indices) -> Floats:
    """Return the coefficients that best fit about half of the rows."""
    rng, size = np.random.default_rng(0), z.shape[1]
    searched = rng.permutation(present)[: max(_SEARCHED_ROWS, 10 * size)]
    z, y, half = z[searched], y[searched], (len(searched) + size + 1) // 2

    def fit(rows: Indices) -> Floats:
        return linalg.lstsq(z[rows], y[rows], 1e-13, check_finite=False, lapack_driver="gelsy")[0]

    def concentrate(rows: Indices, steps: int) -> tuple[float, Indices]:
        for _ in range(steps):
            squares = (y - z @ fit(rows)) ** 2
            rows = np.argpartition(squares, half - 1)[:half]
        return float(squares[rows].sum()), rows

    # A row can be remote in one column, in y, or only in a combination of columns.
    remoteness = _remoteness(np.column_stack([z, y]))
    leverage = np.sum(linalg.orth(z) ** 2, axis=1)
    scores = remoteness[:, :-1].max(axis=1), remoteness.max(axis=1), leverage
    starts = [np.arange(len(y)), *(np.argsort(score)[:half] for score in scores)]
    starts += [rng.permutation(len(y))[:size] for _ in range(2 * _RANDOM_STARTS // (size + 1))]
    best = min((concentrate(rows, 2) for rows in starts), key=lambda found: found[0])[1]
    # Half of the rows give a rough fit, which would call many good ones outliers.
    rows = concentrate(best, 4)[1]
    for _ in range(2):
        distance = np.abs(y - z @ fit(rows))
        rows = np.flatnonzero(distance <= _OUTLYING * np.partition(distance, half - 1)[half - 1])
    return fit(rows)

"""The linear predictor of every draw, a block of rows at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesreg.data.matrices import block_products
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Indices, Matrix
from bayesreg.support.progress import Progress
from bayesreg.support.threads import parallel_map

BLOCK_FLOATS = 2**18
_BLOCKS_PER_THREAD = 8
"""How many blocks a thread works on between two updates of the progress bar."""


def spaced(total: int, count: int) -> Indices:
    """Return `count` evenly spaced positions below `total`."""
    return np.arange(count) * total // count


def pick(draws: Draws, positions: Indices) -> Draws:
    """Return the draws at these positions."""
    return Draws(*(values[positions] for values in draws))


def thin(draws: Draws, limit: int, mean: tuple[Floats, float]) -> Draws:
    """Return at most `limit` evenly spaced draws, shifted to have this mean of (β, intercept).

    σ and the shape keep their geometric means. That removes the first-order error which thinning
    would add to any average.
    """
    total = len(draws.sigma)
    positions = spaced(total, min(limit, total))
    beta, intercept, sigma, shape = (np.asarray(v, dtype=float) for v in pick(draws, positions))
    beta += mean[0] - beta.mean(axis=0)
    intercept += mean[1] - intercept.mean()
    for kept, whole in ((sigma, draws.sigma), (shape, draws.shape)):
        kept *= np.exp(np.log(whole / kept[0]).mean() - np.log(kept / kept[0]).mean())
    return Draws(beta, intercept, sigma, shape)


def linear_predictor(x: Matrix, offset: Floats | None, beta: Floats, intercept: Any) -> Floats:
    """Return η with a row for each row of `x`, and a column for each draw if there are several."""
    return _shifted(x @ beta.T, offset, intercept)


def _shifted(eta: Floats, offset: Floats | None, intercept: Any) -> Floats:
    eta += intercept
    if offset is not None:
        np.add(eta.T, offset, out=eta.T)
    return eta


def map_blocks(
    function: Callable[[Floats, slice], Floats],
    x: Matrix,
    offset: Floats | None,
    draws: Draws,
    threads: int = 1,
    description: str = "Predicting",
) -> Floats:
    """Stack ``function(eta, rows)`` over blocks of rows, where `eta` has shape (row, draw)."""
    times, step = block_products(x, draws.beta.T), max(1, BLOCK_FLOATS // len(draws.sigma))

    def work(start: int) -> Floats:
        rows = slice(start, start + step)
        shift = None if offset is None else offset[rows]
        return function(_shifted(times(rows), shift, draws.intercept), rows)

    starts, results = range(0, max(x.shape[0], 1), step), []
    threads = min(threads, len(starts))
    with parallel_map(threads) as run, Progress(description) as progress:
        for first in range(0, len(starts), _BLOCKS_PER_THREAD * threads):
            results += run(work, starts[first : first + _BLOCKS_PER_THREAD * threads])
            progress.update(len(results), len(starts))
    return np.concatenate(results)

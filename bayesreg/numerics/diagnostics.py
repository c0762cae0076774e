"""Rank-normalised R-hat and effective sample size, compiled, because users wait for them.

The definitions are those of Vehtari, Gelman, Simpson, Carpenter & Bürkner (2021), and the numbers
are ArviZ's. One sort of each parameter's draws serves all four statistics.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats, Indices, Mask
from bayesreg.support.threads import parallel_map

MAX_R_HAT = 1.01
MIN_ESS = 400
_TAILS = np.array([0.05, 0.95])
_BATCH_FLOATS = 2**18


@dataclass(frozen=True)
class Diagnostics:
    """Convergence statistics, with an entry for each parameter.

    A parameter that is constant has NaN throughout. One with a NaN draw has an infinite R-hat.
    """

    r_hat: Floats
    ess_bulk: Floats
    ess_tail: Floats

    @property
    def shortfall(self) -> Floats:
        """Roughly how many times longer each parameter needs. Above 1, it has not converged."""
        # R-hat² − 1 falls in proportion to the length of the run.
        disagreement = (self.r_hat**2 - 1) / (MAX_R_HAT**2 - 1)
        with np.errstate(divide="ignore"):
            scarcity = MIN_ESS / np.minimum(self.ess_bulk, self.ess_tail)
        return np.nan_to_num(np.maximum(disagreement, scarcity), nan=0.0, posinf=np.inf)

    @property
    def failing(self) -> Mask:
        """Which parameters miss R-hat ≤ 1.01, or bulk and tail ESS ≥ 400."""
        return self.shortfall > 1


def diagnose(*draws: Floats, threads: int = 1) -> Diagnostics:
    """Diagnose arrays of shape (chain, draw) or (chain, draw, parameter), in order."""
    step = max(1, _BATCH_FLOATS // math.prod(draws[0].shape[:2]))
    arrays = [np.atleast_3d(array) for array in draws]
    batches = [a[..., j : j + step] for a in arrays for j in range(0, a.shape[2], step)]
    with parallel_map(threads if sum(a.size for a in arrays) > _BATCH_FLOATS else 1) as run:
        return Diagnostics(*np.hstack(run(_diagnose_batch, batches)))


def _diagnose_batch(draws: Floats) -> Floats:
    chains, length, count = draws.shape
    half = length // 2
    results = np.tile([[np.inf], [0.0], [0.0]], count)
    if half < 4:
        return results
    # Splitting a chain of odd length drops its middle draw, which ArviZ keeps for the quantiles.
    even = np.delete(draws, half, axis=1) if length % 2 else draws
    values = np.ascontiguousarray(even.reshape(2 * chains * half, count).T)
    orders = np.argsort(values)
    if length % 2:
        tails = np.quantile(draws, _TAILS, axis=(0, 1), method="lower")
    else:
        tails = values[np.arange(count), orders.T[(_TAILS * (values.shape[1] - 1)).astype(int)]]
    series, scores = np.empty((2 * chains, half)), _normal_scores(values.shape[1])
    tails = np.ascontiguousarray(tails)
    _diagnose_sorted(values, orders, tails, scores, series, series.ravel(), results)
    return results


@functools.lru_cache(maxsize=2)
def _normal_scores(size: int) -> Floats:
    """Return Blom's score of each rank from 1 to `size` in steps of a half, which ties need."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


@kernel
def _diagnose_sorted(
    values: Floats,
    orders: Indices,
    tails: Floats,
    scores: Floats,
    series: Floats,
    flat: Floats,
    results: Floats,
) -> None:
    """Fill in `results`. `series` and `flat` are two views of one scratch array."""
    size = values.shape[1]
    for j in range(len(values)):
        x, order = values[j], orders[j]
        if not (-math.inf < x[order[0]] and x[order[-1]] < math.inf):
            continue
        if x[order[0]] == x[order[-1]]:
            results[0, j] = results[1, j] = results[2, j] = math.nan
            continue
        _fill_scores(x, order, scores, flat)
        within, pooled = _centre(series)
        results[1, j] = _ess(series, within, pooled)
        bulk_ratio = pooled / within
        _fill_folded_scores(x, order, scores, flat)
        within, pooled = _centre(series)
        results[0, j] = math.sqrt(max(bulk_ratio, pooled / within))
        results[2, j] = math.inf
        for side in range(2):
            threshold = tails[side, j]
            for i in range(size):
                flat[i] = x[i] <= threshold
            within, pooled = _centre(series)
            results[2, j] = min(results[2, j], _ess(series, within, pooled))


@kernel
def _fill_scores(x: Floats, order: Indices, scores: Floats, out: Floats) -> None:
    """Replace each value by the normal score of its rank."""
    first = 0
    while first < len(x):
        last = first
        while last + 1 < len(x) and x[order[last + 1]] == x[order[first]]:
            last += 1
        for k in range(first, last + 1):
            out[order[k]] = scores[first + last]
        first = last + 1


@kernel
def _fill_folded_scores(x: Floats, order: Indices, scores: Floats, out: Floats) -> None:
    """Score the distances from the median, by merging the sorted values inwards from both ends."""
    low, high = 0, len(x) - 1
    median = 0.5 * (x[order[high // 2]] + x[order[high // 2 + 1]])
    while low <= high:
        distance = max(median - x[order[low]], x[order[high]] - median)
        first_low, first_high = low, high
        while low <= high and median - x[order[low]] == distance:
            low += 1
        while low <= high and x[order[high]] - median == distance:
            high -= 1
        score = scores[(first_high - first_low) + (high - low + 1)]
        for k in range(first_low, low):
            out[order[k]] = score
        for k in range(high + 1, first_high + 1):
            out[order[k]] = score


@kernel
def _centre(series: Floats) -> tuple[float, float]:
    """Centre each chain in place, and return the within-chain and the pooled variance."""
    chains, length = series.shape
    squares = mean_sum = mean_squares = 0.0
    for c in range(chains):
        chain, mean = series[c], 0.0
        for i in range(length):
            mean += chain[i]
        mean /= length
        for i in range(length):
            chain[i] -= mean
            squares += chain[i] * chain[i]
        mean_sum += mean
        mean_squares += mean * mean
    between = (mean_squares - mean_sum**2 / chains) / (chains - 1)
    return squares / (chains * (length - 1)), squares / (chains * length) + between


@kernel
def _correlation(series: Floats, lag: int, within: float, pooled: float) -> float:
    total = 0.0
    for c in range(len(series)):
        early, late = series[c], series[c, lag:]
        for i in range(len(late)):
            total += early[i] * late[i]
    return 1.0 - (within - total / series.size) / pooled


@kernel
def _ess(series: Floats, within: float, pooled: float) -> float:
    """Sum the autocorrelations by Geyer's initial monotone sequence.

    Lags are computed one at a time, since a chain that mixes well needs only a few.
    """
    if pooled == 0.0:
        return float(series.size)
    even, odd = 1.0, _correlation(series, 1, within, pooled)
    lag, total, smallest = 1, 0.0, math.inf
    while lag < series.shape[1] - 3 and even + odd > 0.0:
        smallest = min(smallest, even + odd)
        total += smallest
        even = _correlation(series, lag + 1, within, pooled)
        odd = _correlation(series, lag + 2, within, pooled)
        lag += 2
    time = 2.0 * total - 1.0 + (even if even > 0.0 or even + odd >= 0.0 else 0.0)
    return series.size / max(time, 1.0 / math.log10(series.size))

"""The working set of a dense design: which columns are in its Gram matrix, and which should be.

The columns are the rows of one array, and the working set is kept first by swapping, so that BLAS
sees it as a block. The others are only ever scanned for a gradient that calls for their entry.
Working sets are as in Johnson & Guestrin (2015).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesreg.engines.modes.optimality import Coordinates
from bayesreg.engines.modes.quadratic import ACTIVE, WORKING, Quadratic
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import kernel
from bayesreg.support.arrays import Floats, Indices

SKETCHED_FLOATS = 2**17
"""A design larger than this does not fit in the processor's fast cache, and gets a sketch."""


class Design(NamedTuple):
    """Dense columns, in an order that changes.

    Attributes
    ----------
    order : ndarray of int
        The original position of each row of `z`.
    curvature : ndarray
        The row weights of the Gram matrix.
    sketch, steps, errors : ndarray
        In the original order: each column rounded to 8-bit multiples of its step, and the length
        of the rounding error. A scan is limited by memory, and this is an eighth of the size.
    block, narrow : ndarray
        Scratch space for weighted columns, and for the score in single precision.
    """

    z: Floats
    order: Indices
    curvature: Floats
    sketch: NDArray[np.int8]
    steps: Floats
    errors: Floats
    block: Floats
    narrow: NDArray[np.float32]


def new_design(z: Floats) -> Design:
    """Take over a C-ordered array that has a row for each column."""
    p, n = z.shape
    sketch = np.empty((p if z.size > SKETCHED_FLOATS and p > 100 else 0, n), np.int8)
    steps, errors = np.empty(len(sketch)), np.empty(len(sketch))
    if len(sketch):
        _round_columns(z, sketch, steps, errors)
    block = np.empty((min(max(p // 4, 4), 48), n))
    return Design(z, np.arange(p), np.empty(n), sketch, steps, errors, block, np.empty(n, "f4"))


@kernel
def _round_columns(z: Floats, sketch: NDArray[np.int8], steps: Floats, errors: Floats) -> None:
    for j in range(len(z)):
        column, rounded = z[j], sketch[j]
        # Magnitudes sort as their bits do, and a maximum of integers compiles to SIMD.
        bits, top = column.view(np.int64), 0
        for i in range(len(bits)):
            top = max(top, bits[i] & 0x7FFFFFFFFFFFFFFF)
        step = max(np.int64(top).view(np.float64), 1e-300) / 127.0
        squares = 0.0
        for i in range(len(column)):
            level = np.rint(column[i] / step)
            rounded[i] = np.int32(level)
            squares += (column[i] - step * level) ** 2
        steps[j], errors[j] = step, math.sqrt(squares)


@kernel
def scan(d: Design, c: Coordinates, size: int, score: Floats) -> None:
    """Find the gradients of the other columns: exactly, unless the sketch proves them below a."""
    norm = math.sqrt(lapack.dot(score, score))
    if len(d.sketch) == 0 or norm == 0.0:
        lapack.multiply(d.z[size:], score, c.gradient[size:], 1.0, 0.0)
        return
    narrow = d.narrow
    for i in range(len(score)):
        narrow[i] = score[i] / norm
    single_precision = 1.2e-7 * (len(score) + 2)
    for j in range(size, len(d.z)):
        original = d.order[j]
        rounded, total = d.sketch[original], np.float32(0.0)
        for i in range(len(narrow)):
            total += np.float32(rounded[i]) * narrow[i]
        estimate = total * d.steps[original] * norm
        doubt = (d.errors[original] + single_precision * c.lengths[j]) * norm
        c.gradient[j] = estimate if abs(estimate) + doubt < c.a[j] else lapack.dot(score, d.z[j])


@kernel
def fill_gram(d: Design, q: Quadratic, first: int) -> None:
    """Compute the Gram matrix's rows and columns from `first` on."""
    size, curvature = q.state[WORKING], d.curvature
    for start in range(first, size, len(d.block)):
        stop = min(start + len(d.block), size)
        for j in range(start, stop):
            column, weighted = d.z[j], d.block[j - start]
            for i in range(len(column)):
                weighted[i] = curvature[i] * column[i]
        lapack.row_products(d.block[: stop - start], d.z[:stop], q.gram[start:stop, :stop])
        for i in range(stop):
            for j in range(max(start, i + 1), stop):
                q.gram[i, j] = q.gram[j, i]


@kernel
def _swap(d: Design, c: Coordinates, j: int, k: int) -> None:
    one, other = d.z[j], d.z[k]
    for i in range(len(one)):
        one[i], other[i] = other[i], one[i]
    d.order[j], d.order[k] = d.order[k], d.order[j]
    for values in (c.beta, c.gradient, c.a, c.b, c.lengths):
        values[j], values[k] = values[k], values[j]


@kernel
def drop_columns(d: Design, q: Quadratic, c: Coordinates, cut: float) -> None:
    """Remove the working columns that are zero and whose gradient is at most `cut` times a."""
    for j in range(q.state[WORKING] - 1, -1, -1):
        if c.beta[j] == 0.0 and q.row[j] < 0 and abs(c.gradient[j]) <= cut * c.a[j]:
            last = q.state[WORKING] - 1
            _swap(d, c, j, last)
            for i in range(last):
                q.gram[j, i] = q.gram[i, j] = q.gram[last, last if i == j else i]
            q.row[j], q.row[last] = q.row[last], -1
            if q.row[j] >= 0:
                q.active[q.row[j]] = j
            q.state[WORKING] = last


@kernel
def count_violators(c: Coordinates, size: int, cut: float, floor: float) -> int:
    """Count the other columns whose gradient exceeds `cut` times a."""
    gradient, a, lengths, count = c.gradient[size:], c.a[size:], c.lengths[size:], 0
    for j in range(len(a)):
        count += abs(gradient[j]) > cut * a[j] + floor * lengths[j]
    return count


@kernel
def add_violators(
    d: Design, q: Quadratic, c: Coordinates, score: Floats, cut: float, floor: float
) -> None:
    """Add the columns whose gradient exceeds `cut` times a, or the strongest if they are many."""
    first = size = q.state[WORKING]
    wanted = min(max(32, q.state[ACTIVE]), len(q.gram) - size)
    high = 1e12
    if count_violators(c, size, cut, floor) > wanted:
        for _ in range(14):
            middle = math.sqrt(cut * high)
            if count_violators(c, size, middle, floor) >= wanted:
                cut = middle
            else:
                high = middle
    for j in range(first, len(d.z)):
        if size < len(q.gram) and abs(c.gradient[j]) > cut * c.a[j] + floor * c.lengths[j]:
            _swap(d, c, size, j)
            # What called for its entry may have been an estimate, or out of date.
            c.gradient[size] = lapack.dot(score, d.z[size])
            size += 1
    q.state[WORKING] = size
    fill_gram(d, q, first)

"""Pairs of strongly correlated columns, between which a heavy-tailed prior must pass a signal.

Either column of such a pair can explain it, and a path of single updates from one to the other
crosses a valley. A sweep therefore also proposes to swap their variances. Both must belong to the
first term, whose variances are exchangeable.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.engines.mcmc.state import State
from bayesreg.numerics.jit import inlined
from bayesreg.support.arrays import Floats, Indices

CORRELATED = 0.6
NEIGHBOURS = 8
SIGNAL = 4.0
"""A pair is worth swapping if either column's information · v is above this."""
SEARCH_WORK = 2e9
"""The most multiplications spent on finding the pairs."""


class Pairs(NamedTuple):
    """The two columns of each pair, and their inner product."""

    first: Indices
    second: Indices
    product: Floats


def no_pairs() -> Pairs:
    """Return an empty list."""
    return Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))


def find_pairs(x: Floats) -> Pairs:
    """Pair each column with its most correlated others, unless that would outweigh the fit."""
    n, p = x.shape
    if p < 2 or (p > n and n * p * p > SEARCH_WORK):
        return no_pairs()
    lengths = np.sqrt(np.einsum("ij,ij->j", x, x)) + np.finfo(float).tiny
    found, count = [], min(NEIGHBOURS, p - 1)
    for start in range(0, p, 256):
        own = np.arange(start, min(start + 256, p))[:, None]
        products = x[:, start : start + 256].T @ x
        closeness = np.abs(products) / lengths / lengths[own]
        closeness[own - start, own] = 0.0
        nearest = np.argpartition(-closeness, count - 1, axis=1)[:, :count]
        rows, ranks = np.nonzero(closeness[own - start, nearest] > CORRELATED)
        found.append((rows + start, nearest[rows, ranks], products[rows, nearest[rows, ranks]]))
    first, second, product = map(np.concatenate, zip(*found, strict=True))
    # A pair of duplicates that was listed twice would be swapped straight back.
    once = np.unique(np.minimum(first, second) * p + np.maximum(first, second), return_index=True)[
        1
    ]
    return Pairs(first[once], second[once], product[once])


@inlined
def some_pairs(rng: Generator, pairs: Pairs, state: State) -> range:
    """Choose the pairs that a sweep looks at: evenly spaced, and at most two for each column."""
    stride = 1 + len(pairs.product) // (2 * len(state.v) + 1)
    return range(int(stride * rng.random()), len(pairs.product), stride)


@inlined
def is_signal(state: State, i: int, j: int, v: float) -> bool:
    """Say whether a variance matters to the likelihood in these two columns."""
    return (state.information[i] + state.information[j]) * v > 2 * SIGNAL


@inlined
def holds_signal(state: State, i: int, j: int) -> bool:
    """Say whether a pair is worth an update. For detailed balance, an update must keep it so."""
    return is_signal(state, i, j, max(state.v[i], state.v[j]))

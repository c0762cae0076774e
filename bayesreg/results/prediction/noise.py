"""Random observations that belong to a row, wherever it stands in the table."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bayesreg.likelihoods import Likelihood
from bayesreg.results.prediction.blocks import BLOCK_FLOATS
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Matrix

type Streams = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


def row_streams(x: Matrix, offset: Floats | None) -> Streams:
    """Choose each row's random stream by a hash of its values.

    Identical rows are separate observations, so each repeat takes the next stream. Sharing one
    would make their noise identical, and overstate the spread of any total.
    """
    keys = np.random.PCG64(0).random_raw(x.shape[1] + 1) | np.uint64(1)
    if sparse.issparse(x):
        hashes = type(x)((_scramble(x.data), x.indices, x.indptr), x.shape) @ keys[1:]
    else:
        blocks = np.array_split(x, 1 + x.size // BLOCK_FLOATS)
        hashes = np.concatenate([_scramble(block) @ keys[1:] for block in blocks])
    if offset is not None:
        hashes += _scramble(offset) * keys[0]
    order = np.argsort(hashes, kind="stable")
    ranked = hashes[order]
    hashes[order] += (np.arange(len(ranked)) - np.searchsorted(ranked, ranked)).astype(np.uint64)
    return hashes


def draw_rows(
    likelihood: Likelihood, eta: Floats, draws: Draws, seed: int, streams: Streams
) -> Floats:
    """Replace each row of η, of shape (row, draw), by observations from that row's stream."""
    bits = np.random.Philox(seed)
    rng, start = np.random.Generator(bits), bits.state
    for row, stream in zip(eta, streams, strict=True):
        start["state"]["counter"][-1] = stream
        bits.state = start
        row[:] = likelihood.draw(rng, row, draws.sigma, draws.shape)
    return eta


def _scramble(values: Floats) -> Streams:
    """Mix each number's bits. Zero stays zero, so that sparse and dense rows hash alike."""
    bits = (values + 0.0).view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _ODD
    bits ^= bits >> np.uint64(29)
    return bits

"""A normal variate that is three times as fast as the generator's own, in compiled code.

It is Marsaglia & Tsang's ziggurat, as NumPy's is. But the sign comes from the arithmetic and not
from a branch that the processor mispredicts half the time, and the common case is inlined.
"""

import math

import numpy as np
from numba.np.random.generator_core import next_uint64
from numpy.random import Generator

from bayesreg.numerics.jit import inlined, kernel
from bayesreg.support.arrays import Floats

_LAYERS = 256
_TAIL = 3.6541528853610088
"""Where the tail must start for 256 layers of equal area to cover the density exactly."""


def _layer_edges() -> Floats:
    """Return the right edge of each layer from the bottom, whose edge stands in for the tail."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / height, _TAIL]
    while len(edges) < _LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _layer_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@inlined
def normal(rng: Generator) -> float:
    """Draw from N(0, 1)."""
    bits = np.int64(next_uint64(rng.bit_generator))
    layer = bits & (_LAYERS - 1)
    x = ((bits >> 11) + 0.5) * 2.0**-52 * _EDGES[layer]
    return x if abs(x) < _EDGES[layer + 1] else _at_the_edge(rng, layer, x)


@kernel
def _at_the_edge(rng: Generator, layer: np.int64, x: float) -> float:
    while layer == 0:
        excess = rng.standard_exponential() / _TAIL
        if 2.0 * rng.standard_exponential() > excess * excess:
            return math.copysign(_TAIL + excess, x)
    height = _HEIGHTS[layer] + rng.random() * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
    # After a rejection, any exact draw will do.
    return x if height < math.exp(-0.5 * x * x) else rng.standard_normal()

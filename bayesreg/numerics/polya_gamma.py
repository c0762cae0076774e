"""Exact Pólya-Gamma variates, by Devroye's alternating series (Polson, Scott & Windle 2013)."""

import math

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.numerics.jit import kernel

_CUT = 0.64
"""Where the envelope changes from an inverse Gaussian to an exponential."""


@kernel
def fill_polya_gamma(rng: Generator, counts: Floats, tilts: Floats, out: Floats) -> None:
    """Draw PG(count, tilt) for whole counts, as a sum of that many PG(1, tilt)."""
    for i in range(len(out)):
        out[i] = 0.0
        for _ in range(int(counts[i])):
            out[i] += 0.25 * _jacobi(rng, 0.5 * abs(tilts[i]))


@kernel
def _jacobi(rng: Generator, z: float) -> float:
    """Draw from the Jacobi distribution, tilted by exp(−z²x/2)."""
    rate = math.pi**2 / 8 + z * z / 2
    # The masses of the envelope's two pieces, both times eᶻ. Past z = 30 the right has none.
    capped, root = min(z, 30.0), math.sqrt(2.0 * _CUT)
    right = math.pi / (2.0 * rate) * math.exp(z - rate * _CUT)
    left = math.erfc((1.0 - _CUT * z) / root)
    left += math.exp(2.0 * capped) * math.erfc((1.0 + _CUT * capped) / root)
    for _ in range(1000):
        if rng.random() * (left + right) < right:
            x = _CUT + rng.standard_exponential() / rate
        else:
            x = _short_inverse_gaussian(rng, z)
        if _is_under_density(rng.random(), x):
            return x
    return math.nan


@kernel
def _short_inverse_gaussian(rng: Generator, z: float) -> float:
    """Draw from the inverse Gaussian of mean 1/z and shape 1, below the cut."""
    for _ in range(1000):
        if z * _CUT < 1.0:
            excess = rng.standard_exponential()
            x = _CUT / (1.0 + _CUT * excess) ** 2
            if 2.0 * rng.standard_exponential() > _CUT * excess**2 + z * z * x:
                return x
        else:
            x = rng.wald(1.0 / z, 1.0)
            if x < _CUT:
                return x
    return math.nan


@kernel
def _is_under_density(height: float, x: float) -> bool:
    """Compare a share of the envelope with partial sums that close in on the density."""
    decay, total = 2.0 / x if x <= _CUT else math.pi**2 * x / 2.0, 1.0
    for n in range(1, 100, 2):
        total -= (2 * n + 1) * math.exp(-decay * n * (n + 1))
        if height <= total:
            return True
        total += (2 * n + 3) * math.exp(-decay * (n + 1) * (n + 2))
        if height > total:
            break
    return False

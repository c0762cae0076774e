"""Elementary functions written so that loops over them compile to SIMD instructions.

The C library's `exp` and `log` take one number at a time, and they dominate the cost of a
non-Gaussian likelihood. These agree with them to a few units in the last place.
"""

import math
from typing import Any

from numba import types
from numba.extending import intrinsic

from bayesreg.numerics.jit import kernel, ordered_kernel
from bayesreg.support.arrays import Floats

# log 2 in two parts. The first has enough trailing zeros to multiply exactly by an exponent.
_LOG2_HIGH = 6.93147180369123816490e-01
_LOG2_LOW = 1.90821492927058770002e-10
# Adding this rounds a number to an integer, and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(19, 0, -2))


@intrinsic
def _reinterpret(context: Any, value: Any) -> Any:
    """Read the bits of a float as an integer, or the reverse."""
    result = types.int64 if value == types.float64 else types.float64

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(value), generate


@ordered_kernel
def exp(x: float) -> float:
    """Return eˣ, flushing results below 1e-307 to zero."""
    rounded = x * (1 / math.log(2.0)) + _ROUNDER
    power = rounded - _ROUNDER
    remainder = (x - power * _LOG2_HIGH) - power * _LOG2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * remainder + coefficient
    result = series * _reinterpret((_reinterpret(rounded) + 1023) << 52)
    result = 0.0 if x < -708.0 else result
    return math.inf if x > 709.0 else result


@ordered_kernel
def log(x: float) -> float:
    """Return the logarithm of a positive normal number, infinity or NaN."""
    bits = _reinterpret(x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = _reinterpret(bits - (exponent << 52))
    power = _reinterpret(exponent + _ROUNDER_BITS) - _ROUNDER
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    result = power * _LOG2_HIGH + (series * ratio + power * _LOG2_LOW)
    return result if x < math.inf else x


@ordered_kernel
def log1p(x: float) -> float:
    """Return log(1 + x) for x ≥ 0, accurately when x is small."""
    total = 1.0 + x
    lost = x - (total - 1.0)
    return log(total) + (lost if x < 1e-3 else 0.0)


@kernel
def sum_log1p(values: Floats, factor: float) -> float:
    """Return Σ log(1 + factor · |value|), taking one logarithm for each run of terms."""
    total = 0.0
    for start in range(0, len(values), 32):
        run = values[start : start + 32]
        product = 1.0
        for i in range(len(run)):
            product *= 1.0 + factor * abs(run[i])
        if product < math.inf:
            total += math.log(product)
        else:
            for i in range(len(run)):
                total += math.log1p(factor * abs(run[i]))
    return total


@kernel
def weighted_sum_log1p(weights: Floats, values: Floats) -> float:
    """Return Σ weight · log(1 + value) over the length of `weights`, for values ≥ 0."""
    unweighted = True
    for i in range(len(weights)):
        unweighted &= weights[i] == 1.0
    if unweighted:
        return sum_log1p(values[: len(weights)], 1.0)
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * log1p(values[i])
    return total

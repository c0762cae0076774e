"""The Numba settings of the package."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

from bayesreg.numerics.cache import cached

if numba.config.DISABLE_JIT:
    raise ValueError(
        "NUMBA_DISABLE_JIT is set, but parts of bayesreg exist only as compiled code. Unset the "
        "variable, or set it to 0, and start Python again."
    )

type Address = Any
"""A pointer made by `address`."""

VECTOR = types.float64[::1]
GENERATOR = numba.typeof(np.random.default_rng(0))

# Sums may be reordered into SIMD lanes, but NaN and infinity keep their meaning: a sampler
# rejects a proposal by comparing with them.
_REORDER = {"reassoc", "contract", "arcp", "nsz"}
_KERNEL: dict[str, Any] = {"error_model": "numpy", "fastmath": _REORDER, "_nrt": False}


def _jit[F: Callable[..., Any]](function: F, **options: Any) -> F:
    return cached(numba.njit(function, nogil=True, no_cfunc_wrapper=True, **_KERNEL | options))


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile a function on first use, cache it on disk, and let it release the GIL."""
    return _jit(function, _nrt=True)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that allocates nothing, and so is spared reference counting."""
    return _jit(function)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a kernel into its callers, which spares a hot call the copying of its tuples.

    A wrapper for Python takes longer to compile than most of these kernels, and few ever need one.
    So Python's calls go to a separate copy.
    """
    bare = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    inner = numba.njit(function, forceinline=True, **bare, **_KERNEL)
    for_python: Any = kernel(function)

    @functools.wraps(function)
    def either(*arguments: Any) -> Any:
        return for_python(*arguments)

    # Numba's type refers to the dispatcher weakly, so it is kept here too.
    vars(either).update(_numba_type_=numba.typeof(inner), inner=inner, compile=for_python.compile)
    return cast(F, either)


def ordered_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a scalar function whose arithmetic must keep its order, for inlining in loops."""
    return _jit(function, fastmath={"contract"}, forceinline=True)


@functools.cache
def pointer(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a plain function so that compiled code can take it as an argument.

    The caller's type then depends on the signature alone. So one cached sampler serves every
    prior and likelihood, including those that users write.
    """
    # `numba.cfunc` compiles at once, which leaves no chance to give it our cache.
    callback = cached(CFunc(function, (signature.args, signature.return_type), {}, dict(_KERNEL)))
    callback.compile()
    return callback


@intrinsic
def address(typing: Any, value: Any) -> Any:
    """Put a value on the caller's stack, and return a pointer that `behind` can read.

    Numba passes a tuple field by field. For a chain's hundreds of fields, that takes a quarter of
    a small model's time.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slot = cgutils.alloca_once(builder, context.get_data_type(value))
        context.pack_value(builder, value, values[0], slot)
        return slot

    return types.CPointer(value)(value), generate


@intrinsic
def behind(typing: Any, reference: Any) -> Any:
    """Return the value at an `address`. Only for kernels, which count no references."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.unpack_value(builder, reference.dtype, values[0])

    return reference.dtype(reference), generate


_RECORD_TYPES: dict[type, Any] = {}


def numba_type(value: Any) -> Any:
    """Return a value's Numba type, working it out once for each class of named tuple.

    Inspecting a nested tuple takes longer than most calls that it is passed to. So every
    instance of a class that comes here must hold the same types.
    """
    if not isinstance(value, tuple):
        return numba.typeof(value)
    if type(value) not in _RECORD_TYPES:
        _RECORD_TYPES[type(value)] = numba.typeof(value)
    return _RECORD_TYPES[type(value)]


def call(function: Any, *arguments: Any) -> Any:
    """Call a compiled function without the cost of inspecting named tuples. See `numba_type`."""
    return function.compile(tuple(map(numba_type, arguments)))(*arguments)

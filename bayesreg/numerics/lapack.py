"""BLAS and LAPACK for compiled code, in place and cacheable.

Numba's own wrappers allocate, and lack triangular solves. A ctypes pointer would stop a function
from being cached, so SciPy's routines are registered as named symbols instead.

Matrices are C-ordered, with any row stride. Fortran sees their transposes, so "lower" here is its
"upper".
"""

import math
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from bayesreg.numerics.jit import inlined, kernel
from bayesreg.support.arrays import Floats

_SMALL = 16
"""Up to this order, calling LAPACK costs more than the factorisation."""
_UPPER, _PLAIN, _TRANSPOSED = (ord(flag) for flag in "UNT")


def _routine(library: str, name: str) -> Any:
    """Bind a Fortran routine. It is called with one tuple, and returns its last integer."""
    symbol = f"bayesreg_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    @intrinsic
    def call(typing: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            addresses, status = [], None
            for kind, value in zip(
                arguments, cgutils.unpack_tuple(builder, values[0]), strict=True
            ):
                if isinstance(kind, types.Array):
                    address = context.make_array(kind)(context, builder, value).data
                elif isinstance(kind, types.Integer):
                    # A flag is read from the first byte, which is right on little-endian machines.
                    narrow = context.cast(builder, value, kind, types.int32)
                    address = status = cgutils.alloca_once_value(builder, narrow)
                else:
                    address = cgutils.alloca_once_value(builder, value)
                addresses.append(builder.bitcast(address, cgutils.voidptr_t))
            prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(addresses))
            builder.call(
                cgutils.get_or_insert_function(builder.module, prototype, symbol), addresses
            )
            return builder.load(status)

        return types.int32(arguments), generate

    return call


_dgemv = _routine("blas", "dgemv")
_dgemm = _routine("blas", "dgemm")
_dsyrk = _routine("blas", "dsyrk")
_dpotrf = _routine("lapack", "dpotrf")
_dpotri = _routine("lapack", "dpotri")
_dsytrd = _routine("lapack", "dsytrd")


@inlined
def _stride(a: Floats) -> int:
    return max(a.strides[0] // 8, a.shape[1], 1)


@kernel
def multiply(a: Floats, x: Floats, out: Floats, scale: float, keep: float) -> None:
    """Set out = scale · A x + keep · out."""
    _dgemv((_TRANSPOSED, a.shape[1], len(a), scale, a, _stride(a), x, 1, keep, out, 1))


@kernel
def combine_rows(a: Floats, x: Floats, out: Floats, scale: float, keep: float) -> None:
    """Set out = scale · Aᵀx + keep · out."""
    _dgemv((_PLAIN, a.shape[1], len(a), scale, a, _stride(a), x, 1, keep, out, 1))


@kernel
def product(a: Floats, b: Floats, out: Floats) -> None:
    """Set out = A B."""
    m, n, k = b.shape[1], len(a), len(b)
    _dgemm((_PLAIN, _PLAIN, m, n, k, 1.0, b, _stride(b), a, _stride(a), 0.0, out, _stride(out)))


@kernel
def row_products(a: Floats, b: Floats, out: Floats) -> None:
    """Set out = A Bᵀ."""
    m, n, k = len(b), len(a), a.shape[1]
    _dgemm(
        (_TRANSPOSED, _PLAIN, m, n, k, 1.0, b, _stride(b), a, _stride(a), 0.0, out, _stride(out))
    )


@kernel
def add_outer_products(a: Floats, out: Floats, keep: float) -> None:
    """Set the lower triangle of out to AᵀA + keep · out."""
    _dsyrk((_UPPER, _PLAIN, a.shape[1], len(a), 1.0, a, _stride(a), keep, out, _stride(out)))


@kernel
def cholesky(a: Floats) -> bool:
    """Overwrite the lower triangle with L, where A = LLᵀ. Return whether that was possible."""
    if len(a) > _SMALL:
        return _dpotrf((_UPPER, len(a), a, _stride(a), 0)) == 0
    for j in range(len(a)):
        if not a[j, j] > 0.0:
            return False
        a[j, j] = math.sqrt(a[j, j])
        inverse = 1.0 / a[j, j]
        for i in range(j + 1, len(a)):
            a[i, j] *= inverse
            for k in range(j + 1, i + 1):
                a[i, k] -= a[i, j] * a[k, j]
    return True


@kernel
def invert(a: Floats) -> bool:
    """Overwrite a matrix, given by its lower triangle, with its inverse, if positive definite."""
    if not cholesky(a) or _dpotri((_UPPER, len(a), a, _stride(a), 0)) != 0:
        return False
    for i in range(len(a)):
        for j in range(i):
            a[j, i] = a[i, j]
    return True


@kernel
def tridiagonalise(a: Floats, bands: Floats, work: Floats) -> None:
    """Factor A = QTQᵀ, given its lower triangle.

    The rows of `bands` receive T's diagonal, its off-diagonal, and the scales of Q's reflections,
    whose vectors overwrite A.
    """
    _dsytrd((_UPPER, len(a), a, _stride(a), bands[0], bands[1], bands[2], work, work.size, 0))


@kernel
def reflect(a: Floats, bands: Floats, x: Floats, transposed: bool) -> None:
    """Replace x by Qx or Qᵀx, where Q comes from `tridiagonalise`."""
    for step in range(len(a) - 1):
        i = len(a) - 2 - step if transposed else step
        amount = bands[2, i] * (dot(a[i + 1, :i], x) + x[i])
        add_multiple(-amount, a[i + 1, :i], x)
        x[i] -= amount


# The vector operations are loops, which beat a BLAS call at the lengths that occur here.


@inlined
def dot(x: Floats, y: Floats) -> float:
    """Return xᵀy over the length of x."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inlined
def add_multiple(scale: float, x: Floats, out: Floats) -> None:
    """Add scale · x to out, over the length of x."""
    for i in range(len(x)):
        out[i] += scale * x[i]


@inlined
def assign(scale: float, x: Floats, out: Floats) -> None:
    """Set out = scale · x, over the length of x."""
    for i in range(len(x)):
        out[i] = scale * x[i]


@kernel
def solve_lower(lower: Floats, x: Floats) -> None:
    """Replace x by L⁻¹x, using the leading block of L that matches x."""
    for i in range(len(x)):
        x[i] = (x[i] - dot(x[:i], lower[i])) / lower[i, i]


@kernel
def solve_upper(lower: Floats, x: Floats) -> None:
    """Replace x by L⁻ᵀx, using the leading block of L that matches x."""
    for i in range(len(x) - 1, -1, -1):
        x[i] /= lower[i, i]
        add_multiple(-x[i], lower[i, :i], x)

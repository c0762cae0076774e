"""The columns of a dense or sparse design, for compiled code."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesreg.data.matrices import is_sparse
from bayesreg.numerics.jit import inlined, kernel
from bayesreg.numerics.lapack import (
    add_multiple,
    add_outer_products,
    assign,
    combine_rows,
    dot,
    multiply,
)
from bayesreg.support.arrays import Floats, Matrix


class Columns(NamedTuple):
    """A matrix held as the rows of `dense`, or else in compressed sparse column form."""

    dense: Floats
    values: Floats
    rows: Any
    starts: Any
    is_sparse: bool


def as_columns(matrix: Matrix) -> Columns:
    """Wrap a column-ordered array or a CSC array without copying its values."""
    if is_sparse(matrix):
        # Unsigned, so that compiled code need not allow for counting from the end.
        rows, starts = matrix.indices.astype(np.uint32), matrix.indptr.astype(np.uintp)
        return Columns(np.empty((0, 0)), matrix.data, rows, starts, True)
    nothing = np.empty(0), np.empty(0, np.uint32), np.empty(0, np.uintp)
    return Columns(np.ascontiguousarray(matrix.T), *nothing, False)


@inlined
def column_dot(columns: Columns, j: int, vector: Floats) -> float:
    """Return xⱼᵀ · vector."""
    if not columns.is_sparse:
        return dot(columns.dense[j], vector)
    total = 0.0
    for k in range(columns.starts[j], columns.starts[j + 1]):
        total += columns.values[k] * vector[columns.rows[k]]
    return total


@inlined
def add_column(columns: Columns, j: int, scale: float, vector: Floats) -> None:
    """Add scale · xⱼ to the vector."""
    if not columns.is_sparse:
        add_multiple(scale, columns.dense[j], vector)
        return
    for k in range(columns.starts[j], columns.starts[j + 1]):
        vector[columns.rows[k]] += scale * columns.values[k]


@inlined
def add_weighted_column(
    columns: Columns, j: int, scale: float, weights: Floats, vector: Floats
) -> None:
    """Add scale · diag(weights) · xⱼ to the vector."""
    if not columns.is_sparse:
        column = columns.dense[j]
        for i in range(len(column)):
            vector[i] += scale * column[i] * weights[i]
        return
    for k in range(columns.starts[j], columns.starts[j + 1]):
        vector[columns.rows[k]] += scale * columns.values[k] * weights[columns.rows[k]]


@kernel
def add_columns(columns: Columns, scales: Floats, vector: Floats) -> None:
    """Add X · scales to the vector, at little cost for the columns whose scale is zero."""
    used = 0
    for j in range(len(scales)):
        used += scales[j] != 0.0
    if not columns.is_sparse and 2 * used > len(scales):
        combine_rows(columns.dense, scales, vector, 1.0, 1.0)
        return
    for j in range(len(scales)):
        if scales[j] != 0.0:
            add_column(columns, j, scales[j], vector)


@kernel
def column_moments(columns: Columns, weights: Floats, sums: Floats, squares: Floats) -> None:
    """Set the weighted sum of each column, and of its squares."""
    for j in range(len(sums)):
        total, square = 0.0, 0.0
        if columns.is_sparse:
            for k in range(columns.starts[j], columns.starts[j + 1]):
                weighted = columns.values[k] * weights[columns.rows[k]]
                total += weighted
                square += weighted * columns.values[k]
        else:
            column = columns.dense[j]
            for i in range(len(column)):
                total += column[i] * weights[i]
                square += column[i] * weights[i] * column[i]
        sums[j], squares[j] = total, square


@kernel
def column_dots(columns: Columns, vector: Floats, out: Floats) -> None:
    """Set out = Xᵀ · vector."""
    if not columns.is_sparse:
        multiply(columns.dense, vector, out, 1.0, 0.0)
        return
    for j in range(len(out)):
        out[j] = column_dot(columns, j, vector)


@kernel
def row_covariance(dense: Floats, v: Floats, buffer: Floats, out: Floats) -> None:
    """Set the lower triangle of `out` to Σ vⱼxⱼxⱼᵀ, a buffer of columns at a time."""
    filled, keep = 0, 0.0
    for j in range(len(v)):
        if v[j] > 0.0:
            assign(math.sqrt(v[j]), dense[j], buffer[filled])
            filled += 1
        if filled == len(buffer) or j == len(v) - 1:
            add_outer_products(buffer[:filled], out, keep)
            filled, keep = 0, 1.0

"""The operations on a design whose best form depends on how it is stored.

A design is a dense array or a sparse CSC array. A table with large categories is sparse, with one
entry a row for each category. Its numeric columns are still full, so products give those to BLAS.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.support.arrays import Floats, Indices, Mask, Matrix

SPARSE_SHARE = 1 / 8
"""With a larger share of non-zero entries, BLAS gains more than skipping the zeros does."""
FULL_SHARE = 1 / 4
"""A sparse design's column is worked on as a dense one from this share of non-zero entries."""
SMALL_COLUMNS, SMALL_FLOATS = 500, 2**22
"""A design within both bounds is dense whatever it holds, which opens the engines' exact moves."""


class Entries(NamedTuple):
    """Some entries of a design, no two of them in the same place."""

    rows: Indices
    columns: Indices
    values: Floats


def sparse_pays(shape: tuple[int, int], entries_per_row: int) -> bool:
    """Say whether a design is better held sparse. If not, its size is a bounded multiple."""
    n, p = shape
    is_small = p <= SMALL_COLUMNS and n * p <= SMALL_FLOATS
    return not is_small and entries_per_row <= SPARSE_SHARE * p


def assemble(numbers: Floats, is_number: Mask, parts: Iterable[Entries], as_sparse: bool) -> Matrix:
    """Return the design with `numbers` in the columns `is_number`, and `parts` in the others."""
    shape = len(numbers), len(is_number)
    if not as_sparse:
        x = np.zeros(shape, order="F")
        x[:, is_number] = numbers
        for part in parts:
            x[part.rows, part.columns] = part.values
        return x
    index = sparse.get_index_dtype(maxval=max(*shape, numbers.size + 1))
    # The numbers are in column order already, which spares most entries a sort.
    present = np.ascontiguousarray(numbers.T != 0)
    counts = np.zeros(shape[1] + 1, index)
    counts[1:][is_number] = np.count_nonzero(present, axis=1)
    places = np.broadcast_to(np.arange(shape[0], dtype=index), present.shape)[present]
    full = sparse.csc_array((numbers.T[present], places, counts.cumsum(dtype=index)), shape)
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return full + sparse.csc_array((values, (rows.astype(index), columns.astype(index))), shape)


def is_sparse(x: Matrix) -> bool:
    """Say whether only the non-zero entries are stored."""
    return sparse.issparse(x)


def stored_floats(x: Matrix) -> float:
    """Return the memory that a design takes, in float64 numbers."""
    return 1.5 * x.nnz if is_sparse(x) else x.size


def to_dense(x: Matrix) -> Floats:
    """Return a design, or a block of one, as an array. A dense one is not copied."""
    return x.toarray() if is_sparse(x) else x


def by_rows(x: Matrix) -> Matrix:
    """Return `x` in a form whose rows are cheap to slice."""
    return x.tocsr() if is_sparse(x) else x


def stack_rows(upper: Matrix, lower: Matrix) -> Matrix:
    """Return the rows of one design or vector followed by another's, sparse if either is."""
    if is_sparse(upper) or is_sparse(lower):
        return sparse.vstack([sparse.csc_array(upper), sparse.csc_array(lower)], "csc")
    return np.concatenate([upper, lower])


def append_indicators(x: Matrix, codes: Indices, count: int) -> Matrix:
    """Return `x` followed by `count` indicator columns. A row whose code is −1 is in none."""
    rows, (n, p) = np.flatnonzero(codes >= 0), x.shape
    indicators = sparse.csc_array((np.ones(len(rows)), (rows, codes[rows])), (n, count))
    if is_sparse(x) or sparse_pays((n, p + count), p + 1):
        return sparse.hstack([sparse.csc_array(x), indicators], "csc")
    return np.hstack([x, indicators.toarray()])


def shift_columns(x: Matrix, amounts: Floats) -> Matrix:
    """Subtract an amount from each column of a sparse array. Only shifted columns fill in."""
    if not amounts.any():
        return x
    return (
        x - sparse.csc_array(np.ones((x.shape[0], 1))) @ sparse.csc_array(amounts[None])
    ).tocsc()


def full_columns(x: Matrix) -> Mask:
    """Say which columns have too few zeros to gain from sparse storage."""
    if not is_sparse(x):
        return np.ones(x.shape[1], dtype=bool)
    return np.diff(x.tocsc().indptr) >= FULL_SHARE * max(x.shape[0], 1)


def nonfinite_entries(x: Matrix) -> Entries:
    """Find the entries that are NaN or infinite, in one pass and with no copy if there are none."""
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite((x.data if is_sparse(x) else x).sum()):
            return Entries(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
    if is_sparse(x):
        entries = x.tocoo()
        bad = ~np.isfinite(entries.data)
        return Entries(entries.row[bad], entries.col[bad], entries.data[bad])
    rows, columns = np.nonzero(~np.isfinite(x))
    return Entries(rows, columns, x[rows, columns])


def column_squares(x: Matrix, weights: Floats) -> Floats:
    """Return the diagonal of XᵀWX."""
    return weights @ x.power(2) if is_sparse(x) else np.einsum("i,ij,ij->j", weights, x, x)


def gram(x: Matrix, weights: Floats) -> Floats:
    """Return XᵀWX as a dense array in row order."""
    if not is_sparse(x):
        # In blocks, which stay in the cache and spare a weighted copy of X.
        products, step = np.zeros((x.shape[1],) * 2), max(x.shape[1], 2**16 // max(x.shape[1], 1))
        for start in range(0, len(x), step):
            block = x[start : start + step] * np.sqrt(weights[start : start + step, None])
            products += block.T @ block
        return products
    full = full_columns(x)
    if not full.any():
        return (x.T @ x.multiply(weights[:, None])).toarray(order="C")
    block, rest = x[:, full].toarray(), x[:, ~full]
    weighted, products = block * weights[:, None], np.empty((len(full),) * 2)
    products[np.ix_(full, full)] = block.T @ weighted
    products[np.ix_(~full, full)] = crossed = rest.T @ weighted
    products[np.ix_(full, ~full)] = crossed.T
    products[np.ix_(~full, ~full)] = gram(rest, weights)
    return products


def block_products(x: Matrix, right: Floats) -> Callable[[slice], Floats]:
    """Return the function that multiplies a block of the rows of `x` by the matrix `right`."""
    if not is_sparse(x):
        return lambda rows: x[rows] @ right
    full = full_columns(x)
    # A sparse product would otherwise copy `right` into row order for every block.
    rest, by_rest = by_rows(x[:, ~full]), np.ascontiguousarray(right[~full])
    if not full.any():
        return lambda rows: rest[rows] @ by_rest
    block, by_block = x[:, full].toarray(order="C"), right[full]

    def times(rows: slice) -> Floats:
        product = rest[rows] @ by_rest
        product += block[rows] @ by_block
        return product

    return times

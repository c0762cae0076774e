"""Bringing every kind of table to one of three forms, and its numbers to float64.

The forms are a pandas DataFrame, a two-dimensional array and a sparse CSC array. pandas is
imported only once a data frame has been passed.
"""

import functools
from collections import Counter
from collections.abc import Collection
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies
from scipy import sparse

from bayesreg.errors import listing
from bayesreg.support.arrays import Floats, Matrix

type Table = Any
"""A pandas DataFrame, a two-dimensional array or a sparse CSC array."""

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_TIME_OBJECTS = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}
DATE_REMEDY = (
    "Turn them into numbers, such as the days since a start, or into categories, such as the month."
)


def is_dask(value: object) -> bool:
    """Say whether this is a Dask collection, without importing Dask."""
    return type(value).__module__.partition(".")[0] in ("dask", "dask_expr")


def is_frame(table: Table) -> bool:
    """Say whether a table has named columns."""
    return dependencies.is_pandas_dataframe(table)


def as_table(X: Any, wanted: Collection[str] | None = None) -> Table:
    """Return X as a `Table`, sharing its memory where possible.

    Of a frame that has to be converted, only the `wanted` columns are.
    """
    if is_dask(X):
        raise TypeError("Only fitting and prediction take Dask data. Pass a sample, in memory.")
    if is_frame(X):
        has_views = any(map(_is_string_view, X.dtypes.tolist()))
        return X.apply(_without_views) if has_views else X
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return _to_pandas(frame, wanted)
    table = X if sparse.issparse(X) else as_array(X, "X")
    if table.ndim != 2:
        raise ValueError(
            f"X must be a 2D table of rows and columns, but its shape is {table.shape}. Reshape "
            "your data with X.reshape(-1, 1) for one predictor, or X.reshape(1, -1) for one row. "
            "From a data frame, select with a list: frame[['name']]."
        )
    return sparse.csc_array(table) if sparse.issparse(table) else table


def as_array(values: Any, subject: str) -> np.ndarray:
    """Return the values as an array, in which masked entries are NaN."""
    if np.ma.is_masked(values):
        return values.astype(object).filled(np.nan)
    if dependencies.is_polars_series(values):
        values = _without_int128(nw.from_native(values.to_frame())).to_native().to_series()
    elif dependencies.is_polars_dataframe(values):
        values = _without_int128(nw.from_native(values)).to_native()
    elif dependencies.is_pandas_series(values):
        values = _without_views(values)
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {subject} do not all have the same length.") from error


def column_names(table: Table) -> tuple[str, ...]:
    """Return the names of the columns, which are x0, x1, … for an array."""
    if is_frame(table):
        return tuple(map(str, table.columns.tolist()))
    return _numbered(table.shape[1])


@functools.lru_cache(maxsize=1)
def _numbered(count: int) -> tuple[str, ...]:
    # Naming thousands of columns is a good part of a quick fit, which a grid search repeats.
    return tuple(f"x{j}" for j in range(count))


def check_distinct(names: Collection[str]) -> None:
    """Refuse column names that occur more than once."""
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has duplicate column names: {listing(repeated)}. Rename or drop them.")


def category_columns(table: Table) -> list[int]:
    """Return the positions of a frame's columns of labels. Refuse columns of no usable type."""
    if not is_frame(table):
        return []
    dtypes = table.dtypes.tolist()
    suspects = [j for j, dtype in enumerate(dtypes) if dtype.kind not in "fiub"]
    return [j for j in suspects if _holds_labels(table.iloc[:, j])]


def to_numbers(table: Table, names: Collection[str]) -> Matrix:
    """Return the table in float64, with NaN for missing values. A float64 table is not copied."""
    if is_frame(table):
        return _frame_numbers(table)
    _check_kind(table.dtype.kind, "X")
    if sparse.issparse(table):
        x = table.astype(float, copy=False)
        if not x.has_canonical_format:
            # SciPy would otherwise do this later, in place, to the caller's own arrays.
            x = x.copy()
            x.sum_duplicates()
        return x
    if table.dtype.kind in "fiub":
        return table.astype(float, copy=False)
    remedy = "An array must be all numbers. Pass a DataFrame to use categories."
    columns = zip(table.T, names, strict=True)
    return np.column_stack([to_floats(v, f"Column {name!r}", remedy) for v, name in columns])


def to_floats(values: np.ndarray, subject: str, remedy: str) -> Floats:
    """Return a vector in float64, with NaN for missing values, or refuse it."""
    _check_kind(values.dtype.kind, subject)
    if values.dtype.kind in "fiub":
        return values.astype(float, copy=False)
    import pandas as pd

    values = np.where(pd.isna(values), np.nan, values.astype(object))
    if pd.api.types.infer_dtype(values) in _TIME_OBJECTS:
        _check_kind("M", subject)
    text = [value for value in values if isinstance(value, str | bytes)]
    if text:
        distinct = pd.Series(text).drop_duplicates()
        words = distinct[pd.to_numeric(distinct, errors="coerce").isna()]
        examples = listing((words if len(words) else distinct).head(3))
        raise ValueError(f"{subject} must be numeric, but holds text such as {examples}. {remedy}")
    try:
        return values.astype(float)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"{subject} holds a value that is not a real number: {error}") from error


def _check_kind(kind: str, subject: str) -> None:
    if kind == "c":
        raise ValueError(f"Complex data not supported: {subject} holds complex numbers.")
    if kind in "mM":
        raise ValueError(f"{subject} holds dates or times. {DATE_REMEDY}")


def _holds_labels(column: Any) -> bool:
    import pandas as pd

    subject, content = f"Column {str(column.name)!r}", pd.api.types.infer_dtype(column)
    _check_kind("M" if content in _TIME_OBJECTS else column.dtype.kind, subject)
    _check_kind("c" if content == "complex" else "O", subject)
    return content not in _NUMERIC_OBJECTS


def _frame_numbers(frame: Any) -> Floats:
    dtypes = set(frame.dtypes.tolist())
    if all(dtype.kind in "fiub" for dtype in dtypes):
        # Naming a missing value costs a pass and a copy, and NumPy's own types need none.
        plain = all(isinstance(dtype, np.dtype) for dtype in dtypes)
        return frame.to_numpy(float, **({} if plain else {"na_value": np.nan}))
    remedy = "Convert it with pd.to_numeric, after fixing any entries that are not numbers."
    x = np.empty(frame.shape, order="F")
    for j, (name, column) in enumerate(frame.items()):
        x[:, j] = to_floats(column.to_numpy(), f"Column {str(name)!r}", remedy)
    return x


def _to_pandas(frame: Any, wanted: Collection[str] | None) -> Table:
    import pandas as pd

    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if wanted is not None and set(wanted) < set(frame.columns):
        frame = frame[:, list(wanted)]
    frame = _without_int128(frame)
    schema = frame.schema
    if all(dtype.is_float() or dtype.is_integer() for dtype in schema.values()):
        return pd.DataFrame(frame.to_numpy(), columns=schema.names(), copy=False)
    # Beside a missing value, integers become floats and booleans become objects. Both are handled.
    return frame.to_pandas()


def _without_int128(frame: Any) -> Any:
    """Turn 128-bit integers, which neither NumPy nor Arrow has, into floats."""
    wide = [name for name, dtype in frame.schema.items() if dtype in (nw.Int128, nw.UInt128)]
    return frame.with_columns(frame[name].cast(nw.Float64) for name in wide) if wide else frame


def _is_string_view(dtype: Any) -> bool:
    return str(getattr(dtype, "pyarrow_dtype", "")) == "string_view"


def _without_views(column: Any) -> Any:
    """Turn a pandas column of Arrow string views, which pandas cannot compute with, into text."""
    if not _is_string_view(column.dtype):
        return column
    import pandas as pd
    import pyarrow as pa

    text = pa.array(column.array).cast(pa.large_string())
    return pd.Series(pd.arrays.ArrowExtensionArray(text), column.index, name=column.name)

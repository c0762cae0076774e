"""The arguments that have one value for each row of X: the response, weights and offset."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from narwhals import dependencies
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from bayesreg.data.frames import Table, as_array, as_table, is_dask, is_frame, to_floats
from bayesreg.data.missing import check_finite
from bayesreg.errors import listing
from bayesreg.support.arrays import Floats, Indices

_CONVERT = "Correct such entries, and convert it with pd.to_numeric."


class Aligned(NamedTuple):
    """A table and its vectors, of equal length and without the rows of zero weight.

    The response is as it was given, and the others are float64. Any may still have missing values.
    `weightless` has the positions of the rows that were dropped.
    """

    table: Table
    y: np.ndarray
    weights: Floats | None
    offset: Floats | None
    weightless: Indices


def align(X: Any, y: Any, sample_weight: Any, offset: Any, **others: Any) -> Aligned:
    """Check that the arguments describe the same rows, and drop those of zero weight.

    Of the `others`, only the pandas index is checked.
    """
    table = as_table(X)
    n = table.shape[0]
    _check_indexes({"X": X, "y": y, "sample_weight": sample_weight, "offset": offset} | others)
    response = _read_vector(y, "y", n)
    weights, shift = (
        _read_numbers(sample_weight, "sample_weight", n),
        _read_numbers(offset, "offset", n),
    )
    if weights is not None and (negative := weights < 0).any():
        raise ValueError(
            f"sample_weight is negative in {negative.sum():,} row(s), such as "
            f"{weights[negative][0]:g}. Weights must be 0 or more."
        )
    if weights is None or weights.all():
        return Aligned(table, response, weights, shift, np.empty(0, dtype=np.intp))
    kept = weights != 0
    return Aligned(
        table.iloc[kept] if is_frame(table) else table[kept],
        response[kept],
        weights[kept],
        None if shift is None else shift[kept],
        np.flatnonzero(~kept),
    )


def check_any_rows(n: int, *, weighted: bool) -> None:
    """Refuse data that have no rows left."""
    if n == 0:
        reason = " whose sample_weight is above zero" * weighted
        raise ValueError(f"There are no rows{reason} (0 samples), so there is nothing to fit.")


def response_name(y: Any) -> str:
    """Return what the user calls the response."""
    name = y.columns[0] if len(getattr(y, "columns", ())) else getattr(y, "name", None)
    # A Dask array's name is that of its task.
    return name if name and isinstance(name, str) and not hasattr(y, "chunks") else "y"


def read_response(y: np.ndarray) -> Floats:
    """Return a numeric response in float64."""
    return to_floats(y, "y", f"For two classes, use BayesianClassifier. Otherwise: {_CONVERT}")


def read_labels(y: np.ndarray, name: str) -> tuple[Floats, tuple[Any, ...]]:
    """Return a response of two labels as 0 and 1, and the labels in sorted order."""
    if y.dtype.kind in "OmM":
        import pandas as pd

        check_finite(np.where(pd.isna(y), np.nan, 0.0)[:, None], [name], "y")
    elif y.dtype.kind in "fc":
        check_finite(read_response(y)[:, None], [name], "y")
    try:
        found, codes = np.unique(y, return_inverse=True)
    except TypeError as error:
        kinds = listing(sorted({type(label).__name__ for label in y}))
        raise ValueError(f"The labels in y must be of one type, but there are {kinds}.") from error
    if len(found) == 1:
        raise ValueError(f"y has only one class, {listing(found)}, and a classifier needs two.")
    if len(found) > 2 and y.dtype.kind == "f" and (found % 1).any():
        raise ValueError(
            f"y is continuous, with {len(found):,} different values, and a classifier needs two "
            "classes. Use BayesianRegressor."
        )
    if len(found) > 2:
        raise ValueError(
            f"Only binary classification is supported, but y has {len(found):,} classes: "
            f"{listing(found)}. Merge them into two, or wrap the model in OneVsRestClassifier."
        )
    labels = (label.item() if isinstance(label, np.generic) else label for label in found)
    return codes.astype(float), tuple(labels)


def read_identifiers(values: Any, subject: str, n: int, weightless: Indices) -> np.ndarray:
    """Return the label of each of `n` rows, such as its group, less the rows of zero weight."""
    import pandas as pd

    # NumPy would turn a NaN among texts into the text "nan".
    given = np.array(values, dtype=object) if isinstance(values, list | tuple) else values
    labels = np.delete(_read_vector(given, subject, n), weightless)
    if (missing := pd.isna(labels)).any():
        raise ValueError(
            f"{subject} is missing in {missing.sum():,} row(s). Give every row a label, or drop "
            "those rows."
        )
    return labels


def read_new_offset(offset: Any, X: Any, n: int, *, required: bool) -> Floats | None:
    """Return the checked offset of `n` rows to predict, which a fit with an offset requires."""
    if offset is None:
        if required:
            raise ValueError(
                "The model was fitted with an offset, so a prediction needs one too. Pass offset= "
                "with a value for each row, or offset=0 to predict without it."
            )
        return None
    _check_indexes({"X": X, "offset": offset})
    shift = _read_numbers(offset, "offset", n)
    assert shift is not None
    check_finite(shift[:, None], ["offset"], "offset")
    return shift


def _read_numbers(values: Any, subject: str, n: int) -> Floats | None:
    if values is None:
        return None
    vector = np.full(n, values) if np.isscalar(values) else _read_vector(values, subject, n)
    return np.ascontiguousarray(to_floats(vector, subject, _CONVERT))


def _read_vector(values: Any, subject: str, n: int) -> np.ndarray:
    if is_dask(values):
        raise TypeError(f"{subject} is a Dask collection but X is not. Call {subject}.compute().")
    if isinstance(values, str):
        raise TypeError(
            f"{subject} must be the values, not a column's name. Pass frame[{values!r}]."
        )
    vector = as_array(values.toarray() if sparse.issparse(values) else values, subject)
    if vector.ndim == 2 and vector.shape[1] == 1:
        vector = vector[:, 0]
        if subject == "y":
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=5)
    if vector.ndim != 1:
        raise ValueError(
            f"{subject} must have one value for each row, but its shape is {vector.shape}."
        )
    if len(vector) != n:
        raise ValueError(
            f"X has {n:,} rows but {subject} has {len(vector):,}. Their lengths must be equal."
        )
    return vector


def _check_indexes(arguments: dict[str, Any]) -> None:
    """Refuse pandas objects whose indexes disagree, since rows are paired by position."""
    indexes = [
        (subject, value.index)
        for subject, value in arguments.items()
        if is_frame(value) or dependencies.is_pandas_series(value)
    ]
    for subject, index in indexes[1:]:
        first, reference = indexes[0]
        if len(index) == len(reference) and not index.equals(reference):
            raise ValueError(
                f"{first} and {subject} have different indexes, so their rows may not line up: "
                f"{listing(reference[:3])}, … against {listing(index[:3])}, …. Align them with "
                f"{subject}.loc[{first}.index], or pair by position with {subject}.to_numpy()."
            )

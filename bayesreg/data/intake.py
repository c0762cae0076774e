"""Checking what the user passed to `fit`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.data.rows import Rows, Source
from bayesreg.data.tables import Encoder


@dataclass(frozen=True)
class Dataset:
    """Checked training data.

    Attributes
    ----------
    source : Source
        What the model is fitted to.
    rows : Rows
        The rows at hand: all of them, or a random sample when the data are out of memory.
    factor : ndarray
        The penalty factor of each of the encoder's columns.
    response : str
        The name of y.
    classes : tuple
        The labels that y = 0 and y = 1 stand for, or nothing if y is numeric.
    """

    source: Source
    rows: Rows
    encoder: Encoder
    factor: Floats
    response: str = "y"
    classes: tuple[Any, ...] = ()

    @property
    def is_subsampled(self) -> bool:
        """Whether `rows` are fewer than the model was fitted to."""
        return self.rows.shape[0] < self.source.shape[0]


def read_dataset(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    *,
    penalty_factor: Any = None,
    penalises: bool = True,
    labels: bool = False,
) -> Dataset:
    """Check and encode the data, without copying a float64 array. Rows of zero weight are dropped.

    With `labels`, y holds any two labels.
    """
    encoder = Encoder.learn(X, penalty_factor, penalises=penalises)
    response, classes = str(getattr(y, "name", None) or "y"), ()
    if labels:
        found, y = np.unique(y, return_inverse=True)
        classes = tuple(found.tolist())
    vectors = [None if v is None else np.array(v, dtype=float) for v in (y, sample_weight, offset)]
    rows = Rows(encoder.transform(X), *vectors)
    if rows.weights is not None and not rows.weights.all():
        rows = rows.take(rows.weights > 0)
    return Dataset(rows, rows, encoder, encoder.factors(penalty_factor), response, classes)

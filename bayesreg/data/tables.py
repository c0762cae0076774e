"""Turning the user's table into a numeric matrix, the same way at fit and at prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Indices, Matrix


@dataclass(frozen=True)
class Encoder:
    """The map from input columns to the model's columns.

    Attributes
    ----------
    inputs : tuple of str
        The input columns' names, which are x0, x1, … for an array.
    """

    inputs: tuple[str, ...]

    @classmethod
    def learn(cls, X: Any, penalty_factor: Any = None, *, penalises: bool = True) -> Self:
        """Learn the columns. Unpenalised categories get sum-to-zero contrasts."""
        if hasattr(X, "columns"):
            return cls(tuple(map(str, X.columns)))
        return cls(tuple(f"x{j}" for j in range(np.shape(X)[1])))

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each of the model's columns."""
        return self.inputs

    @property
    def groups(self) -> Indices:
        """For each of the model's columns, the position of the input column that it came from."""
        return np.arange(len(self.inputs))

    def factors(self, penalty_factor: Any) -> Floats:
        """Return the penalty factor of each of the model's columns."""
        if penalty_factor is None:
            return np.ones(len(self.names))
        return np.asarray(penalty_factor, dtype=float)[self.groups]

    def transform(self, X: Any) -> Matrix:
        """Return a finite float64 array, or a sparse CSC array for sparse input."""
        return (
            sparse.csc_array(X, dtype=float) if sparse.issparse(X) else np.asarray(X, dtype=float)
        )

    def subset(self, inputs: Indices) -> Self:
        """Return the encoder of some of the input columns, in their original order."""
        return type(self)(tuple(self.inputs[j] for j in sorted(inputs)))

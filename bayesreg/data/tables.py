"""Turning the user's table into a numeric matrix, the same way at fit and at prediction."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from narwhals import dependencies

from bayesreg.data.categories import Category, NewLevels, Survey
from bayesreg.data.frames import (
    Table,
    as_array,
    as_table,
    category_columns,
    check_distinct,
    column_names,
    is_frame,
    to_floats,
    to_numbers,
)
from bayesreg.data.matrices import Entries, assemble, sparse_pays
from bayesreg.data.missing import MissingValues, find_missing
from bayesreg.errors import listing
from bayesreg.support.arrays import Floats, Indices, Matrix
from bayesreg.support.memory import require_memory

_FLOATS_PER_ENTRY = 9
"""What assembling a sparse design holds at its peak, for each cell of the table."""
_LOST_LEVEL = (
    "If 'None' or 'NA' is a real level, pandas may have read it as missing: pass "
    "keep_default_na=False and na_values=[''] to read_csv."
)


@dataclass(frozen=True)
class Encoder:
    """The map from input columns to the model's columns.

    Attributes
    ----------
    inputs : tuple of str
        The input columns' names, which are x0, x1, … for an array.
    categories : dict
        The levels and coding of each input that is not numeric.
    named : bool
        Whether the names are the user's, so that a frame's columns are matched by name.
    origin : tuple of str
        For a subset, the inputs of the whole table.
    """

    inputs: tuple[str, ...]
    categories: dict[str, Category] = field(default_factory=dict)
    named: bool = False
    origin: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls,
        X: Any,
        penalty_factor: Any = None,
        *,
        penalises: bool = True,
        fit_intercept: bool = True,
        surveys: Mapping[str, Survey] | None = None,
    ) -> Self:
        """Learn the columns. Unpenalised categories get sum-to-zero contrasts.

        `surveys` describe the categorical columns when X is only the header of a larger table.
        """
        table = as_table(X)
        inputs = column_names(table)
        if not inputs:
            raise ValueError(
                f"X has no columns: 0 feature(s) (shape={table.shape}) while a minimum of 1 is "
                "required."
            )
        check_distinct(inputs)
        factors = _input_factors(penalty_factor, inputs) * penalises
        categories = {
            name: survey.category(
                name, penalised=factors[inputs.index(name)] > 0, fit_intercept=fit_intercept
            )
            for name, survey in (survey_columns(table) if surveys is None else surveys).items()
        }
        encoder = cls(inputs, categories, is_frame(table))
        check_distinct(encoder.names)
        return encoder

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each of the model's columns."""
        if not self.categories:
            return self.inputs
        return tuple(name for names in self._expansions() for name in names)

    @cached_property
    def groups(self) -> Indices:
        """For each of the model's columns, the position of the input column that it came from."""
        if not self.categories:
            return np.arange(len(self.inputs))
        return np.repeat(np.arange(len(self.inputs)), list(map(len, self._expansions())))

    @cached_property
    def category_columns(self) -> dict[str, slice]:
        """The model's columns for each categorical input."""
        return {
            name: slice(*np.searchsorted(self.groups, [j, j + 1]).tolist())
            for j, name in enumerate(self.inputs)
            if name in self.categories
        }

    @property
    def category_terms(self) -> dict[str, slice]:
        """The model's columns for each category that is a term of its own."""
        columns = self.category_columns.items()
        return {name: own for name, own in columns if self.categories[name].coding == "term"}

    def _expansions(self) -> list[list[str]]:
        known = self.categories
        return [known[name].names(name) if name in known else [name] for name in self.inputs]

    def factors(self, penalty_factor: Any) -> Floats:
        """Return the penalty factor of each of the model's columns."""
        return _input_factors(penalty_factor, self.inputs)[self.groups]

    def penalty_factor(self, factors: Floats) -> dict[str, float] | None:
        """Invert `factors`, leaving out the columns whose factor is 1."""
        changed = np.flatnonzero(factors != 1)
        return {self.inputs[self.groups[j]]: float(factors[j]) for j in changed} or None

    def transform(self, X: Any) -> Matrix:
        """Return a finite float64 array, sparse CSC if X is or if its categories are large."""
        return self.transform_new(X, ())[0]

    def transform_new(
        self, X: Any, open_categories: Collection[str]
    ) -> tuple[Matrix, dict[str, NewLevels]]:
        """Do as `transform`, but let some categories have new levels, and return those too."""
        x, new = self._encode(X, open_categories)
        self.missing_values(x).refuse("X")
        return x, new

    def encode(self, X: Any) -> Matrix:
        """Do as `transform`, but leave NaN for missing values. A float64 array is not copied."""
        return self._encode(X, ())[0]

    def _encode(
        self, X: Any, open_categories: Collection[str]
    ) -> tuple[Matrix, dict[str, NewLevels]]:
        table = self._select(as_table(X, self.inputs if self.named else None))
        if not self.categories:
            return to_numbers(table, self.inputs), {}
        n, p = table.shape[0], len(self.names)
        as_sparse = sparse_pays((n, p), len(self.inputs))
        require_memory(
            n * (_FLOATS_PER_ENTRY * len(self.inputs) if as_sparse else p),
            f"X, with {p:,} columns once its categories are expanded,",
            "Use fewer rows or columns.",
        )
        numeric = np.array([name not in self.categories for name in self.inputs])
        new: dict[str, NewLevels] = {}

        def entries(j: int) -> Entries:
            name = self.inputs[j]
            column, start = table.iloc[:, j].rename(name), self.category_columns[name].start
            part, found = self.categories[name].encode(
                column, start, is_open=name in open_categories
            )
            if found.labels:
                new[name] = found
            return part

        numbers, parts = (
            to_numbers(table.iloc[:, numeric], ()),
            map(entries, np.flatnonzero(~numeric).tolist()),
        )
        return assemble(numbers, numeric[self.groups], parts, as_sparse), new

    def missing_values(self, x: Matrix) -> MissingValues:
        """Find what is not finite in an encoded matrix, by input column."""
        names = [self.inputs[j] for j in self.groups] if self.categories else self.inputs
        found = find_missing(x, names)
        return replace(found, hint=_LOST_LEVEL) if found.missing.keys() & self.categories else found

    def _select(self, table: Table) -> Table:
        """Return the input columns in their order: by name if both sides have names."""
        if self.named and is_frame(table):
            return _by_name(table, self.inputs)
        if self.categories:
            raise ValueError(
                f"The model has categorical columns ({listing(self.categories)}), so X must be a "
                "data frame with the same column names."
            )
        if table.shape[1] == len(self.inputs):
            return table
        if not self.origin or table.shape[1] != len(self.origin):
            raise ValueError(
                f"X has {table.shape[1]} features, but bayesreg is expecting "
                f"{len(self.origin or self.inputs)} features as input, as in the fit."
            )
        positions = np.flatnonzero(np.isin(self.origin, self.inputs))
        return table.iloc[:, positions] if is_frame(table) else table[:, positions]

    def subset(self, inputs: Indices) -> Self:
        """Return the encoder of some of the input columns, in their original order.

        It takes either the whole table or those columns alone.
        """
        kept = tuple(self.inputs[j] for j in sorted(inputs))
        categories = {name: self.categories[name] for name in kept if name in self.categories}
        return replace(self, inputs=kept, categories=categories, origin=self.origin or self.inputs)

    def to_state(self) -> dict[str, Any]:
        """Return the encoder as JSON values."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Invert `to_state`."""
        categories = {
            name: Category(tuple(category["levels"]), category["coding"])
            for name, category in state["categories"].items()
        }
        return cls(tuple(state["inputs"]), categories, state["named"], tuple(state["origin"]))


def survey_columns(table: Table) -> dict[str, Survey]:
    """Survey each column of labels."""
    return {str(table.columns[j]): Survey.of(table.iloc[:, j]) for j in category_columns(table)}


def _by_name(frame: Table, inputs: tuple[str, ...]) -> Table:
    present = column_names(frame)
    if present == inputs:
        return frame
    position, wanted = {name: j for j, name in enumerate(present)}, set(inputs)
    if absent := [name for name in inputs if name not in position]:
        raise ValueError(
            f"X lacks the column{'s' * (len(absent) > 1)} {listing(absent)}, which the model was "
            f"fitted with. It has {listing(present)}."
        )
    check_distinct([name for name in present if name in wanted])
    return frame.iloc[:, [position[name] for name in inputs]]


def _input_factors(penalty_factor: Any, inputs: tuple[str, ...]) -> Floats:
    """Return a checked penalty factor for each input column."""
    if penalty_factor is None:
        return np.ones(len(inputs))
    if _is_keyed(penalty_factor, inputs):
        given = {str(name): factor for name, factor in penalty_factor.items()}
        if unknown := sorted(given.keys() - set(inputs)):
            raise ValueError(
                f"penalty_factor names {listing(unknown)}, but the columns of X are "
                f"{listing(inputs)}."
            )
        penalty_factor = [given.get(name, 1.0) for name in inputs]
    values = as_array(penalty_factor, "penalty_factor")
    if values.shape != (len(inputs),):
        raise ValueError(
            f"penalty_factor needs one number for each of the {len(inputs):,} columns of X, or a "
            f"dict by column name, but its shape is {values.shape}."
        )
    factors = to_floats(values, "penalty_factor", "Give a number for each column.")
    if (bad := ~(np.isfinite(factors) & (factors >= 0))).any():
        raise ValueError(
            f"penalty_factor must be finite and not negative, but it is {factors[bad][0]:g} for "
            f"{listing(np.array(inputs)[bad])}. Use 0 to leave a column unpenalised."
        )
    return factors


def _is_keyed(penalty_factor: Any, inputs: tuple[str, ...]) -> bool:
    """Say whether the factors are by name: a dict, or a Series indexed by names."""
    if not dependencies.is_pandas_series(penalty_factor):
        return isinstance(penalty_factor, Mapping)
    keys = penalty_factor.index.tolist()
    return keys != list(range(len(inputs))) or set(map(str, keys)) == set(inputs)

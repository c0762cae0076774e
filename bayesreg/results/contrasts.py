"""The rows of a summary, in which each level of a category is a difference from a baseline.

The data fix only the differences between levels. The coefficients themselves share a shift with
the intercept, which would widen every level's interval.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayesreg.data.categories import level_name
from bayesreg.data.tables import Encoder
from bayesreg.errors import listing
from bayesreg.support.arrays import Floats, Indices

_BLOCK_COLUMNS = 256
"""How many rows of a summary have their draws copied at once."""


class Levels(NamedTuple):
    """A category with three or more levels.

    Attributes
    ----------
    columns, rows : slice
        Its coefficients, and its rows. Sum-to-zero contrasts have no coefficient for the last row.
    reference : int or None
        The level that the others are compared with, or None for their unweighted mean.
    """

    columns: slice
    rows: slice
    reference: int | None

    def effects(self, beta: Floats) -> Floats:
        """Return what each level adds to the linear predictor, on the last axis."""
        own = beta[..., self.columns]
        if own.shape[-1] == self.rows.stop - self.rows.start:
            return own
        return np.concatenate([own, -own.sum(axis=-1, keepdims=True)], axis=-1)

    def baseline(self, effects: Floats) -> Floats:
        """Return the effect that the rows are differences from."""
        return effects.mean(axis=-1) if self.reference is None else effects[..., self.reference]


@dataclass(frozen=True)
class Contrasts:
    """The linear map from a model's coefficients to the rows of its summary.

    Attributes
    ----------
    names : tuple of str
        The name of each row.
    inputs, columns : ndarray of int
        Each row's input column, and its coefficient, which is −1 if it has none of its own.
    levels : tuple of Levels
    flipped : tuple of int
        The rows of two-level columns whose reference is their second level.
    """

    names: tuple[str, ...]
    inputs: Indices
    columns: Indices
    levels: tuple[Levels, ...]
    flipped: tuple[int, ...]

    @classmethod
    def of(cls, encoder: Encoder, reference: Mapping[str, Any] | None = None) -> Self:
        """Compare levels with their mean, or with the level that `reference` names."""
        chosen = _references(encoder, reference)
        names, inputs, columns = list(encoder.names), encoder.groups, np.arange(len(encoder.names))
        levels, flipped = [], []
        for name, own in encoder.category_columns.items():
            labels = [f"{name}[{level}]" for level in encoder.categories[name].levels]
            start = own.start + len(names) - len(encoder.names)
            end = start + own.stop - own.start
            if len(labels) > 2:
                names[start:end], extra = labels, start + len(labels) - end
                inputs = np.insert(inputs, [end] * extra, inputs[start])
                columns = np.insert(columns, [end] * extra, -1)
                levels.append(Levels(own, slice(start, end + extra), chosen.get(name)))
            elif chosen.get(name) == 1:
                names[start] = labels[0]
                flipped.append(start)
        return cls(tuple(names), inputs, columns, tuple(levels), tuple(flipped))

    def apply(self, beta: Floats) -> Floats:
        """Map coefficients on the last axis to the rows."""
        rows = np.empty((*beta.shape[:-1], len(self.names)))
        for places, values in self.blocks(beta):
            rows[..., places] = values
        return rows

    def blocks(self, beta: Floats) -> Iterator[tuple[Indices, Floats]]:
        """Yield a few rows at a time with their values, so that the draws are not copied whole."""
        signs = np.ones(len(self.names))
        signs[list(self.flipped)] = -1.0
        for levels in self.levels:
            signs[levels.rows] = 0.0
            effects = levels.effects(beta)
            baseline = levels.baseline(effects)[..., None]
            for some in _in_blocks(np.arange(effects.shape[-1])):
                yield levels.rows.start + some, effects[..., some[0] : some[-1] + 1] - baseline
        for some in _in_blocks(np.flatnonzero(signs)):
            yield some, beta[..., self.columns[some]] * signs[some]

    def intercept(self, beta: Floats, intercept: Floats | float) -> Floats:
        """Return the intercept that goes with the levels' rows: that of every baseline at once."""
        baselines = (levels.baseline(levels.effects(beta)) for levels in self.levels)
        return sum(baselines, np.asarray(intercept))

    @property
    def is_identity(self) -> bool:
        """Whether the rows are the coefficients themselves."""
        return not (self.levels or self.flipped)


def _in_blocks(places: Indices) -> list[Indices]:
    return [places[k : k + _BLOCK_COLUMNS] for k in range(0, len(places), _BLOCK_COLUMNS)]


def _references(encoder: Encoder, reference: Mapping[str, Any] | None) -> dict[str, int]:
    """Return the position of each category's reference level."""
    if reference is None:
        return {}
    if not isinstance(reference, Mapping):
        raise ValueError(
            "reference must be a dict of levels by column name, such as {'district': 'north'}, "
            f"not {reference!r}."
        )
    chosen = {}
    for key, level in reference.items():
        if (category := encoder.categories.get(name := str(key))) is None:
            raise ValueError(
                f"reference names {name!r}, which is not a categorical column. The model has "
                f"{listing(encoder.categories) or 'none'}."
            )
        if (label := level_name(level)) not in category.levels:
            raise ValueError(
                f"reference gives {name!r} the level {label!r}, but its levels are "
                f"{listing(category.levels)}."
            )
        chosen[name] = category.levels.index(label)
    return chosen

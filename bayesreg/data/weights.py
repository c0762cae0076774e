"""Whether row weights count observations, or only say how much each row matters."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.support.arrays import Floats, Indices

WEIGHT_KINDS = ("auto", "frequency", "relative")
SURVEY_MEAN = 10.0
"""Whole weights of at least this mean, with no 1 among them, are as likely to be a survey's."""
MAX_REPEATED_ROWS = 1_000_000
"""Beyond this, writing out the repeats of frequency weights would take too much memory."""


@dataclass(frozen=True)
class WeightSummary:
    """What decides the kind of some positive weights. Those of two sets of rows can be added."""

    rows: int = 0
    total: float = 0.0
    least: float = np.inf
    most: float = 0.0
    whole: bool = True

    @classmethod
    def of(cls, weights: Floats) -> Self:
        """Summarise the weights of at least one row."""
        with np.errstate(invalid="ignore", over="ignore"):
            total, whole = float(weights.sum()), bool((weights == np.floor(weights)).all())
        return cls(len(weights), total, float(weights.min()), float(weights.max()), whole)

    def __add__(self, other: "WeightSummary") -> "WeightSummary":
        extremes = min(self.least, other.least), max(self.most, other.most)
        whole = self.whole and other.whole
        return WeightSummary(self.rows + other.rows, self.total + other.total, *extremes, whole)


class Reading(NamedTuple):
    """How weights are read.

    Attributes
    ----------
    unit : float
        What they are to be divided by.
    equal : bool
        Whether that makes every one of them 1.
    in_doubt : bool
        Whether they were taken for frequencies, but may be a survey's.
    """

    relative: bool
    unit: float
    equal: bool
    in_doubt: bool


def resolve(kind: str, summary: WeightSummary) -> Reading:
    """Decide how to read the weights of all the rows, given the user's `weight_kind`."""
    constant = summary.least == summary.most
    mean = summary.least if constant else summary.total / summary.rows
    if kind == "relative" or (kind == "auto" and not summary.whole):
        return Reading(True, mean, constant, False)
    return Reading(False, 1.0, False, kind == "auto" and summary.least > 1 and mean >= SURVEY_MEAN)


def as_observations(rows: Rows) -> tuple[Indices, Floats]:
    """Return each observation's row and weight. Whole frequencies become repeats, if they fit."""
    positions = np.arange(len(rows.y))
    if rows.relative or (rows.w % 1).any() or rows.w.sum() > max(MAX_REPEATED_ROWS, len(positions)):
        return positions, rows.w
    repeated = np.repeat(positions, rows.w.astype(int))
    return repeated, np.ones(len(repeated))


def refuse_doubtful(rows: int, total: float) -> ValueError:
    """Return the error for weights that may not be counts, where the result depends on that."""
    return ValueError(
        f"The weights are whole numbers with a mean of {total / rows:,.4g} and no 1 among them, so "
        f"they may be counts or survey weights. Pass weight_kind='frequency' if the {rows:,} rows "
        f"stand for {total:,.0f} separate observations, or weight_kind='relative' if each row is "
        "one observation."
    )

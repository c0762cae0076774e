"""The largest coefficients, which are the ones that a page has room for."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayesreg.model.estimates import Mode
from bayesreg.report.discretion import rare_note
from bayesreg.report.page import Bar, Cell, Finding, Section, Stacked, Table
from bayesreg.report.words import PROB, is_binary, is_in_doubt, join, outcome, span
from bayesreg.results.contrasts import Contrasts
from bayesreg.results.record import Fit
from bayesreg.results.summary import summarise
from bayesreg.support.arrays import Floats, Indices, Mask
from bayesreg.support.text import count, number, percent


@dataclass(frozen=True)
class Effects:
    """A fit's summary, ranked by the effect of one standard deviation of each predictor.

    Attributes
    ----------
    contrasts : Contrasts
        The map from coefficients to the summary's rows, which every array here follows.
    point, lower, upper : ndarray
        Every effect and its interval, which for a mode has no width.
    spread : ndarray
        The standard deviation of each column.
    order : ndarray of int
        The effects that may be named, largest effect first.
    discreet : bool
        Whether rare levels are left out.
    in_doubt : bool
        Whether a fault of the model or the computation makes the intervals untrustworthy.
    """

    fit: Fit
    summary: pd.DataFrame
    contrasts: Contrasts
    point: Floats
    lower: Floats
    upper: Floats
    spread: Floats
    order: Indices
    room: int
    discreet: bool
    in_doubt: bool

    @classmethod
    def of(cls, fit: Fit, room: int, prob: float = PROB, *, discreet: bool = True) -> Self:
        """Rank a fit's coefficients, of which `room` will be shown."""
        summary, contrasts = summarise(fit, prob), Contrasts.of(fit.data.encoder)
        point, spread = summary.iloc[:, 0].to_numpy(), fit.outline.effect_spread
        lower, upper = (np.asarray(summary.get(end, point)) for end in ("lower", "upper"))
        # One extreme level with few rows moves the mean of the levels, and would lift all the rest.
        departure = point.copy()
        for levels in contrasts.levels:
            departure[levels.rows] -= point[levels.rows] @ fit.outline.effect_share[levels.rows]
        order = np.argsort(-np.abs(departure) * spread, kind="stable")
        order = order[~fit.outline.effect_rare[order]] if discreet else order
        ends = point, lower, upper
        return cls(fit, summary, contrasts, *ends, spread, order, room, discreet, is_in_doubt(fit))

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each effect."""
        return self.contrasts.names

    @property
    def level_note(self) -> str:
        """How to read the levels of a category, if there are any."""
        note = (
            "A category's level is shown as its difference from the average of the levels, and "
            "ranked by its difference from the average row."
        )
        return note * bool(self.contrasts.levels)

    @property
    def shown(self) -> Indices:
        """The coefficients that there is room for."""
        return self.order[: self.room]

    @property
    def is_mode(self) -> bool:
        """Whether the fit is a mode, which has no intervals."""
        return isinstance(self.fit.estimate, Mode)

    @property
    def clear(self) -> Mask:
        """Which trustworthy intervals leave out zero. For a mode, which effects are not zero."""
        # A level that a mode has dropped still differs from the mean of those that it kept.
        kept = np.append(self.fit.point[0] != 0, True)[self.contrasts.columns] | (not self.is_mode)
        return ((self.lower > 0) | (self.upper < 0)) & kept & (not self.in_doubt)

    @property
    def omission(self) -> str:
        """What must be said about the coefficients that are not shown, if there are any."""
        total = len(self.order)
        largest = f"These are the {self.room} largest of {total:,} effects." * (total > self.room)
        return f"{largest} {rare_note(self.fit) * self.discreet}".strip()

    def estimate(self, j: int) -> Cell:
        """Return one coefficient as a table's cell."""
        text = number(self.point[j])
        return text if self.is_mode else Stacked(text, span(self.lower[j], self.upper[j]))

    def table(self) -> Table | str:
        """Tabulate the largest effects, with a bar for each."""
        if not len(self.order):
            return self.omission
        ends = (
            np.array([self.point, self.lower, self.upper])[:, self.shown] * self.spread[self.shown]
        )
        least, most = ends.min(initial=0.0), ends.max(initial=0.0)
        # The margin keeps a dot at either end inside its cell.
        zero, *places = (
            np.round(4 + 92 * (v - least) / (most - least or 1), 1) for v in (0, *ends)
        )
        tones = np.where(self.clear, np.where(self.point > 0, "up", "down"), "unclear")
        rows = [
            [self.names[j], Bar(zero, point, low, high, tones[j]), self.estimate(j)]
            for j, point, low, high in zip(self.shown, *places, strict=True)
        ]
        estimate = "Mode" if self.is_mode else f"Mean and {percent(PROB)} interval"
        grey = "Grey intervals include zero." * (not self.is_mode and not self.in_doubt)
        return Table(
            ["Predictor", "Effect of a typical change", f"{estimate}, per unit"],
            rows,
            "A typical change is one standard deviation, which makes predictors comparable. "
            "Effects to the right of the line raise the prediction, and those to the left lower "
            f"it. {grey} {self.level_note} {self.omission}",
            left=(0, 1),
        )


def effects_section(effects: Effects) -> Section:
    """Show which predictors matter, and explain how to read one of them."""
    uncertainty = (
        "This fit gives the single most probable value of each effect, and no uncertainty."
        if effects.is_mode
        else f"Given the model, each effect lies in its interval with {percent(PROB)} probability."
        * (not effects.in_doubt)
    )
    return Section(
        "What matters",
        [
            f"{_example(effects)} {uncertainty}",
            effects.table(),
            "These are associations, and not proof of cause. An effect near zero does not show "
            "that a predictor is useless: it may overlap with others that share the credit.",
        ],
        _finding(effects),
    )


def _example(effects: Effects) -> str:
    """Read the largest effect aloud."""
    if not len(effects.order):
        return ""
    fit, j = effects.fit, effects.order[0]
    encoder, beta = fit.data.encoder, effects.point[j]
    column = encoder.inputs[effects.contrasts.inputs[j]]
    if (category := encoder.categories.get(column)) is None:
        change = f"one more unit of {column}"
    elif len(category.levels) == 2:
        change = f"{column} being {category.levels[1]} and not {category.levels[0]}"
    else:
        change = f"the level {effects.names[j]}, against the average of the levels,"
    result = fit.specification.likelihood.effect_in_words(outcome(fit), beta)
    if effects.in_doubt:
        result += ", if this fit could be trusted"
    elif not effects.clear[j]:
        result += ", as a best guess: it could also have no effect"
    return f"With the other predictors held the same, {change} goes with {result}." * bool(beta)


def _finding(effects: Effects) -> Finding:
    fit, clear = effects.fit, effects.order[effects.clear[effects.order]]
    if effects.in_doubt:
        text = "The sizes and intervals below may be wrong, until the fault is mended."
        return Finding("neutral", "No effect is established.", text)
    if not len(effects.order):
        return Finding("neutral", "No effect can be shown.", effects.omission)
    if not len(clear):
        shown = " that is shown" * (len(effects.order) < len(effects.point))
        if effects.is_mode:
            return Finding(
                "neutral", f"No predictor{shown} is kept.", "Each effect is exactly zero."
            )
        return Finding(
            "neutral",
            f"No single predictor{shown} stands out.",
            f"Every {percent(PROB)} interval includes zero. They may still predict well together.",
        )
    subject = f"the chance of {outcome(fit)}" if is_binary(fit) else outcome(fit)
    directions = [
        f"{word} with {join((effects.names[j] for j in members), 3)}"
        for word, sign in (("rises", 1), ("falls", -1))
        if len(members := clear[sign * effects.point[clear] > 0])
    ]
    verb = "is" if len(clear) == 1 else "are"
    state = "not zero" if effects.is_mode else "clear"
    return Finding(
        "neutral",
        f"{len(clear):,} of {count(len(effects.order), 'effect')} {verb} {state}.",
        f"Other things being equal, {subject} {'; it '.join(directions)}.",
    )

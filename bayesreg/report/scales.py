"""The section on how much the levels of each category differ."""

from typing import NamedTuple

import numpy as np

from bayesreg.model.estimates import Mode
from bayesreg.report.page import Section, Stacked, Table
from bayesreg.report.words import PROB, outcome, span
from bayesreg.results.contrasts import Contrasts
from bayesreg.results.record import Fit
from bayesreg.results.scales import term_tau
from bayesreg.support.arrays import Floats
from bayesreg.support.text import number, percent

TITLE = "How much do the categories matter?"
ROWS = 15
_QUANTILES = 0.5, (1 - PROB) / 2, (1 + PROB) / 2


class Spread(NamedTuple):
    """The median and the interval of a category's τ, and of its effect's spread over the rows."""

    name: str
    levels: int
    effects: Floats
    tau: Floats


def scales_sections(fit: Fit) -> list[Section]:
    """Return the section, if any category learned a scale of its own."""
    if isinstance(posterior := fit.estimate, Mode) or not posterior.categories:
        return []
    spreads, encoder = [], fit.data.encoder
    contrasts = Contrasts.of(encoder)
    for name in posterior.categories:
        effects = posterior.beta[..., encoder.category_terms[name]]
        shares = fit.outline.effect_share[contrasts.inputs == encoder.inputs.index(name)]
        squares = [(chain - (chain @ shares)[:, None]) ** 2 @ shares for chain in effects]
        deviation = np.sqrt(squares)
        quantiles = (np.quantile(v, _QUANTILES) for v in (deviation, term_tau(posterior, name)))
        spreads.append(Spread(name, effects.shape[-1], *quantiles))
    spreads.sort(key=lambda spread: -spread.effects[0])
    table = Table(
        ["Category", "Levels", "Spread over the rows", "Prior scale τ"],
        [
            [found.name, f"{found.levels:,}", _cell(found.effects), _cell(found.tau)]
            for found in spreads[:ROWS]
        ],
        f"Medians and {percent(PROB)} intervals. The spread is the standard deviation of the "
        "category's effect over the rows, in the units of the table of effects."
        + f" These are the {ROWS} widest of {len(spreads):,}."
        * (len(spreads) > ROWS),
    )
    text = (
        "Each category learns its own scale: how far its levels tend to lie from their average. "
        "The smaller it is, the more a level with few rows is pulled towards that average. The "
        f"category that matters most is {spreads[0].name}, which typically "
        f"{_typical(fit, spreads[0].effects[0])}."
    )
    return [Section(TITLE, [text, table])]


def _cell(quantiles: Floats) -> Stacked:
    return Stacked(number(quantiles[0]), span(*quantiles[1:]))


def _typical(fit: Fit, spread: float) -> str:
    subject, multiplies = fit.specification.likelihood.affected(outcome(fit))
    if not multiplies:
        return f"moves {subject} up or down by about {number(spread)}"
    with np.errstate(over="ignore"):
        return f"multiplies or divides {subject} by about {number(np.exp(spread))}"

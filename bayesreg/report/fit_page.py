"""A fit's report: its sections in order, and the verdict that they add up to."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from bayesreg.evaluation.selection.result import Selection, is_enough
from bayesreg.report import classical, overlap, sensitivity
from bayesreg.report.accuracy import accuracy_sections
from bayesreg.report.charts import chart
from bayesreg.report.discretion import concealed, input_labels
from bayesreg.report.effects import Effects, effects_section
from bayesreg.report.model import model_section, provenance_section
from bayesreg.report.page import Block, Charts, Finding, Page, Section, Table
from bayesreg.report.sampling import sampling_section
from bayesreg.report.scales import scales_sections
from bayesreg.report.words import PROB, describe, join, model_warnings, outcome, span
from bayesreg.results.record import Fit
from bayesreg.results.withheld import HOW_TO_KEEP
from bayesreg.support.text import count, number, percent, visible

ROWS = 30
"""The most coefficients in a table."""
_OPTIONAL = (
    (classical.TITLE, classical.classical_section),
    (overlap.TITLE, overlap.overlap_section),
    (sensitivity.TITLE, sensitivity.sensitivity_section),
)


def fit_page(fit: Fit, selection: Selection | None) -> Page:
    """Work out everything that the report says."""
    effects = Effects.of(fit, ROWS)
    specification, settings = fit.specification, fit.settings
    facts = {
        "Prior": repr(specification.prior),
        "Likelihood": repr(specification.likelihood),
        "Method and engine": f"{settings.method}, {settings.engine}",
    }
    sections = [
        effects_section(effects),
        *([] if selection is None else [_selection_section(selection, effects)]),
        *(accuracy_sections(fit) if fit.has_rows else [_rowless_section()]),
        *scales_sections(fit),
        model_section(effects),
        *(_optional(title, build, effects) for title, build in _OPTIONAL if fit.has_rows),
        sampling_section(fit),
        provenance_section(settings.seed, [fit], facts),
    ]
    verdict = _verdict(effects, sections)
    if effects.in_doubt:
        sections = list(map(_without_ticks, sections))
    title = f"What predicts {outcome(fit)}?"
    return concealed(Page(title, describe(fit), verdict, sections, model_warnings(fit)), [fit])


def _rowless_section() -> Section:
    finding = Finding(
        "neutral",
        "Its predictions were not checked.",
        "The fit was saved without its training rows, so some sections are left out.",
    )
    left_out = (
        "These need the rows: the accuracy of the predictions, the honesty of their uncertainty, "
        "the classical estimates, the overlap of the predictors, and the influence of the prior."
    )
    return Section("What is left out", [finding, left_out, HOW_TO_KEEP], finding)


def _without_ticks(section: Section) -> Section:
    """Keep what a check found, but not as reassurance."""

    def muted[T](block: T) -> T | Finding:
        is_good = isinstance(block, Finding) and block.tone == "good"
        return replace(block, tone="neutral") if is_good else block  # type: ignore[type-var]

    return Section(section.title, list(map(muted, section.blocks)), muted(section.finding))


def _optional(title: str, build: Callable[[Effects], Section], effects: Effects) -> Section:
    """Build a section that solves another problem, whose refusal should not cost the report."""
    try:
        return build(effects)
    except (ValueError, MemoryError, NotImplementedError) as refusal:
        reason = str(refusal) or "The prior does not provide what it needs."
        finding = Finding("caution", f"“{title}” could not be computed.", reason)
        return Section(title, [finding], finding)


def _verdict(effects: Effects, sections: list[Section]) -> Finding:
    tones = [section.finding.tone for section in sections if section.finding]
    if "bad" in tones:
        return Finding("bad", "Do not rely on this fit yet")
    if effects.fit.misfits:
        return Finding("bad", "This model does not suit the data")
    if not effects.fit.has_rows:
        return Finding("neutral", "This fit could be checked only in part")
    if cautions := tones.count("caution"):
        return Finding("caution", f"This fit is usable, with {count(cautions, 'caution')}")
    if effects.is_mode:
        return Finding("neutral", "This fit gives best guesses, without their uncertainty")
    return Finding("good", "This fit passed its checks")


def _selection_section(selection: Selection, effects: Effects) -> Section:
    fit, label = effects.fit, input_labels(effects.fit).__getitem__
    ranking, fixed = (tuple(map(label, names)) for names in (selection.ranking, selection.fixed))
    selection = replace(selection, ranking=ranking, fixed=fixed)
    size, summary = len(selection.selected), selection.model.summary(PROB)
    enough = is_enough(
        selection.excess_loss[selection.size], selection.se[selection.size], selection.observations
    )
    quality = "about as well" if enough else "less well"
    finding = Finding(
        "neutral",
        f"A model with {count(size, 'predictor')} predicts {quality}.",
        f"{'They are' if size > 1 else 'It is'} {join(selection.selected, 8)}." * bool(size),
    )
    labelled = replace(selection, ranking=tuple(map(visible, selection.ranking)))
    figure = chart(
        lambda figure: labelled.plot(figure.add_subplot()).set_ylabel("Extra prediction loss"),
        "What each predictor adds",
        "Predictors are added best first, and judged on rows that the search had not seen. At "
        "zero, the small model predicts as well as the full one.",
        height=3.6,
    )
    sizes = (summary["mean"].abs() * pd.Series(effects.spread, effects.names)).dropna()
    sizes = sizes[~pd.Series(fit.outline.effect_rare, effects.names)[sizes.index]]
    shown = summary.loc[sizes.nlargest(ROWS).index]
    table = Table(
        ["Predictor", "Effect per unit", f"{percent(PROB)} interval"],
        [
            [str(name), number(r["mean"]), span(r["lower"], r["upper"])]
            for name, r in shown.iterrows()
        ],
        "The small model. Each effect also carries those of the predictors that it stands in for."
        + f" These are the {ROWS} largest of {len(sizes):,}." * (len(sizes) > ROWS)
        + " Rare levels are left out." * (len(sizes) < len(summary)),
    )
    blocks: list[Block] = [selection.verdict, *selection.notes, Charts([figure]), table]
    return Section("Which predictors are enough?", blocks, finding)

"""The report of the comparison layer."""

from itertools import groupby
from typing import Protocol

import pandas as pd

from bayesreg.equivalence.verdicts import FAIL, INCONCLUSIVE, INFO, PASS
from bayesreg.model.estimates import Posterior
from bayesreg.report.accuracy import predictive_check, sampled
from bayesreg.report.discretion import concealed
from bayesreg.report.effects import Effects
from bayesreg.report.model import provenance_section
from bayesreg.report.page import Block, Finding, Page, Section, Stacked, Table, Tone
from bayesreg.report.sampling import sampling_blocks
from bayesreg.report.words import (
    PROB,
    convergence,
    join,
    model_warnings,
    outcome,
    spoken,
    weighting,
)
from bayesreg.results.record import Fit
from bayesreg.support.text import count, number, percent

ROWS = 15
_TONES: dict[str, Tone] = {PASS: "good", FAIL: "bad", INCONCLUSIVE: "caution", INFO: "neutral"}


class Equivalence(Protocol):
    """What the page shows of a comparison."""

    @property
    def table(self) -> pd.DataFrame: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def fits(self) -> dict[str, Fit]: ...
    @property
    def seed(self) -> int: ...
    @property
    def passed(self) -> bool: ...
    @property
    def verdict(self) -> str: ...


def equivalence_page(result: Equivalence) -> Page:
    """Lay out the checks, the coefficients that they compared, and the samplers' diagnostics."""
    first, verdicts = next(iter(result.fits.values())), set(result.table["verdict"])
    if result.passed:
        verdict = Finding("good", "The fits agree", result.verdict)
    elif FAIL in verdicts:
        verdict = Finding("bad", "The fits disagree", result.verdict)
    else:
        verdict = Finding("caution", "The comparison is undecided", result.verdict)
    by_prior = groupby(result.fits.items(), lambda item: item[1].specification.prior.name)
    sections = [
        _checks_section(result),
        *(_coefficients_section(prior, dict(fits)) for prior, fits in by_prior),
        *(
            _sampling_section(label, fit, fit.estimate)
            for label, fit in result.fits.items()
            if isinstance(fit.estimate, Posterior)
        ),
        provenance_section(result.seed, result.fits.values(), {}),
    ]
    subtitle = (
        f"A comparison of {count(len(result.fits), 'fit')} of {outcome(first)}, on "
        f"{count(first.data.source.shape[0], 'row')} and {count(len(first.names), 'coefficient')}. "
        f"{weighting(first)}"
    ).strip()
    title, warnings = (
        "Do the Bayesian and classical fits agree?",
        model_warnings(*result.fits.values()),
    )
    return concealed(Page(title, subtitle, verdict, sections, warnings), result.fits.values())


def _checks_section(result: Equivalence) -> Section:
    table = result.table
    rows = [
        [
            row["check"],
            Stacked(number(row["difference"]), row["unit"]),
            number(row["tolerance"]),
            Finding(_TONES[row["verdict"]], row["verdict"].lower()),
        ]
        for _, row in table.iterrows()
    ]
    blocks: list[Block] = [
        "In theory, each Bayesian model has a classical twin: ridge is the mean under a normal "
        "prior, and the lasso is the most probable value (MAP) under a Laplace prior. Each row "
        "computes one answer in two independent ways, and passes if they are within its tolerance.",
        Table(
            ["Check", "Difference", "Tolerance", "Verdict"],
            rows,
            "A simulation is compared in Monte Carlo standard errors (MCSE), the amount by which "
            "it varies from run to run. Rows marked info have no bearing on the verdict.",
            left=(0, 3),
        ),
        *result.notes,
    ]
    failed = table["check"][table["verdict"] == FAIL]
    if len(failed):
        return Section("The checks", blocks, Finding("bad", "What failed:", f"{join(failed, 3)}."))
    notes = Finding("neutral", "Notes.", " ".join(result.notes)) if result.notes else None
    return Section("The checks", blocks, notes)


def _coefficients_section(prior: str, fits: dict[str, Fit]) -> Section:
    effects = [Effects.of(fit, ROWS) for fit in fits.values()]
    lead = next((each for each in effects if not each.is_mode), effects[0])
    table = Table(
        ["Predictor", *(label.split(" ", 1)[-1] for label in fits)],
        [[lead.names[j], *(each.estimate(j) for each in effects)] for j in lead.shown],
        f"Effects per unit at the penalty λ = {number(lead.fit.lam)}, with {percent(PROB)} "
        f"intervals. {lead.omission}",
    )
    return Section(f"Coefficients: {spoken(prior)}", [table])


def _sampling_section(label: str, fit: Fit, posterior: Posterior) -> Section:
    finding = convergence(fit)
    check = predictive_check(sampled(fit))
    blocks = [finding, *sampling_blocks(fit, posterior, rows=4, plots=2, extra=[check])]
    trouble = Finding(finding.tone, f"{label}: {finding.lead}", finding.text)
    return Section(label, blocks, None if finding.tone in ("good", "neutral") else trouble)

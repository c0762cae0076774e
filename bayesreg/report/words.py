"""A fit in plain words, for the report, the notebook and the terminal alike."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bayesreg.data.categories import level_name
from bayesreg.engines.dispatch import sampling_trouble
from bayesreg.model.estimates import Mode
from bayesreg.numerics.diagnostics import MAX_R_HAT, MIN_ESS
from bayesreg.report.page import Finding, Table
from bayesreg.results.contrasts import Contrasts
from bayesreg.results.record import Fit
from bayesreg.support.text import amount, count, number, percent

PROB = 0.9
"""The probability of the intervals in a report."""

_PARAMETERS = {
    "intercept": "Intercept",
    "tau": "Prior scale τ",
    "lam": "Penalty λ",
    "slab": "Slab width",
}


def spoken(name: str) -> str:
    """Return an option's string as words."""
    return name.replace("_", " ")


def parameter_name(name: str, fit: Fit | None = None) -> str:
    """Return the label of a parameter that is no coefficient."""
    if name.startswith("tau["):
        return f"{_PARAMETERS['tau']} of {name[4:-1]}"
    labels = _PARAMETERS | (fit.specification.likelihood.parameters if fit else {})
    return labels.get(name, spoken(name).capitalize())


def join(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items in a sentence, and count the rest."""
    words = [str(item) for item in items]
    if len(words) > limit + 1:
        words[limit:] = [f"{len(words) - limit:,} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def span(low: float, high: float) -> str:
    """Write an interval."""
    return f"{number(low)} to {number(high)}"


def is_binary(fit: Fit) -> bool:
    """Say whether the response has two classes."""
    return fit.specification.likelihood.binary


def outcome(fit: Fit) -> str:
    """Name the response, or for two classes the event whose chance is modelled."""
    event = level_name((fit.data.classes or (0, 1))[1])
    return f"{fit.data.response} = {event}" if is_binary(fit) else fit.data.response


def describe(fit: Fit) -> str:
    """Say what was fitted to what, how the weights were read, and which rows were dropped."""
    prior, likelihood = fit.specification.prior.name, fit.specification.likelihood
    method = "Most probable (MAP)" if isinstance(fit.estimate, Mode) else "Bayesian"
    inputs, columns = len(fit.data.encoder.inputs), len(fit.names)
    title = likelihood.title or spoken(likelihood.name)
    fitted = (
        f"{method} {title} regression of {outcome(fit)} with "
        f"the {spoken(prior)} prior, from {count(fit.data.source.shape[0], 'row')} and "
        f"{count(inputs, 'predictor')}{f' ({columns:,} coefficients)' * (columns != inputs)}."
    )
    return " ".join(filter(None, [fitted, weighting(fit), _dropped(fit), fit.data.held_out]))


def weighting(fit: Fit) -> str:
    """Say how the weights were read, if there were any."""
    if not fit.is_weighted:
        return ""
    if fit.data.rows.relative:
        return "The weights were read as relative, so each row is one observation."
    n = amount(fit.outline.observations)
    return f"The weights were read as frequencies, which imply n = {n} observations."


def _dropped(fit: Fit) -> str:
    if not fit.dropped:
        return ""
    total = sum(rows for _, rows in fit.dropped)
    reasons = [f"{rows:,} " * (rows < total) + f"for {reason}" for reason, rows in fit.dropped]
    start = f"{count(total, 'more row')} {'was' if total == 1 else 'were'} dropped"
    return f"{start}{':' * (len(reasons) > 1)} {join(reasons)}."


def model_warnings(*fits: Fit) -> list[Finding]:
    """Return each sign that the model does not suit the data.

    Several fits of the same data say the same in slightly different numbers, so one speaks for all.
    """
    messages = max((fit.misfits for fit in fits), key=len)
    return [Finding("bad", "Warning:", message) for message in messages]


def is_in_doubt(fit: Fit) -> bool:
    """Say whether the model or the computation is at fault, so that nothing may be vouched for."""
    return bool(fit.misfits) or convergence(fit).tone == "bad"


def convergence(fit: Fit) -> Finding:
    """Say whether the computation can be trusted."""
    estimate = fit.estimate
    if isinstance(estimate, Mode):
        if not estimate.converged:
            return Finding("bad", "The optimiser stopped early.", "The estimates are not exact.")
        evidence = "The optimiser reached its answer."
    # A fit that was told not to check has not passed the check.
    elif trouble := sampling_trouble(
        estimate, fit.names, replace(fit.settings, check_convergence=True)
    ):
        return Finding("bad", "The computation cannot be trusted.", trouble)
    else:
        total = np.prod(estimate.beta.shape[:2])
        draws = count(total, "draw")
        if estimate.sampler != "exact":
            evidence = (
                f"Every parameter has R-hat ≤ {MAX_R_HAT} and an effective sample of {MIN_ESS} or "
                f"more, from {draws}."
            )
        elif total < MIN_ESS:
            return Finding("caution", "The intervals are rough.", f"They rest on only {draws}.")
        else:
            evidence = f"Its {draws} are exact and independent."
    if fit.misfits:
        lead = "The computation converged, but on a model that does not suit the data."
        return Finding("neutral", lead, evidence)
    return Finding("good", "The computation is sound.", evidence)


def parameters(fit: Fit, prob: float = PROB) -> dict[str, dict[str, float]]:
    """Return the estimate of each parameter that is no coefficient, with any interval."""
    specification, estimate = fit.specification, fit.estimate
    likelihood, shape = specification.likelihood, specification.likelihood.fixed_shape
    # The intercept that is shown goes with the levels as they are shown.
    intercept = Contrasts.of(fit.data.encoder).intercept
    points = {
        "intercept": intercept(*fit.point) if specification.fit_intercept else None,
        "sigma": fit.sigma if likelihood.has_sigma else None,
        "lam": fit.lam or None,
    }
    if likelihood.shape_name:
        points[likelihood.shape_name] = estimate.shape if isinstance(estimate, Mode) else shape
    found = {name: {"estimate": float(v)} for name, v in points.items() if v is not None}
    if isinstance(estimate, Mode):
        return found
    for name, values in estimate.labelled.items():
        draws = intercept(estimate.beta, values) if name == "intercept" else values
        lower, median, upper = np.quantile(draws, [(1 - prob) / 2, 0.5, (1 + prob) / 2]).tolist()
        found.setdefault(name, {"estimate": median}).update(lower=lower, upper=upper)
    return found


def parameter_table(fit: Fit, prob: float = PROB, *, categories: bool = True) -> Table:
    """Tabulate `parameters`, with or without the scales of the `categories`."""
    rows = [
        [
            parameter_name(name, fit),
            number(found["estimate"]),
            span(found["lower"], found["upper"]) if "lower" in found else "fixed",
        ]
        for name, found in parameters(fit, prob).items()
        if categories or not name.startswith("tau[")
    ]
    width = 2 if isinstance(fit.estimate, Mode) else 3
    header = ["Parameter", "Estimate", f"{percent(prob)} interval"]
    return Table(header[:width], [row[:width] for row in rows])

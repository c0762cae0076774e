"""Too few events, or too few errors, to restrain the coefficients."""

import numpy as np

from bayesreg.engines import surrogate
from bayesreg.model import Model
from bayesreg.model.estimates import Mode

LEAST_EVENTS = 2.0
"""For each coefficient. The usual advice is ten, but only far below that does a fit fall apart."""


def too_few_events(model: Model) -> str:
    """Return a warning's message if the unpenalised columns are bound to overfit, or nothing."""
    problem, free = model.problem, np.count_nonzero(~model.problem.penalised)
    if not model.likelihood.bounded or free < 2:
        return ""
    # Rows at an end of the support, such as zero counts, say little without the others.
    rows = problem.rows
    events = min(rows.counts @ (rows.y != end) for end in model.likelihood.support)
    if events >= LEAST_EVENTS * free or events == rows.counts.sum():
        return ""
    return (
        f"There are only {events:,.0f} events for {free:,} unpenalised coefficients, so the fit "
        "follows noise and overstates the effects. Penalise them with a prior such as 'ridge', or "
        "use fewer predictors."
    )


def separated_classes(model: Model, mode: Mode) -> str:
    """Return a warning's message if a tall design's mode separates the classes, or nothing.

    Wide designs always can, and there the held-out errors still choose the penalty well.
    """
    likelihood, (n, p) = model.likelihood, model.problem.source.shape
    if not np.isfinite(likelihood.support).all() or 5 * p > n:
        return ""
    eta = surrogate.predictor(model, mode)
    if np.any(
        likelihood.log_density(model.problem.rows.y, eta, mode.sigma, mode.shape) < np.log(0.5)
    ):
        return ""
    return (
        "The fit separates the classes perfectly, so only the penalty limits its coefficients, and "
        "cross-validation has few errors to choose that by. Its probabilities may be far too "
        "confident. Use method='sample', which averages over the boundaries that fit."
    )

"""Too few events for the coefficients that no prior restrains."""

import numpy as np

from bayesreg.model import Model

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

"""Finding the fit and the predictor that the caller of a plot means."""

from numbers import Integral
from typing import Any

import numpy as np

from bayesreg.errors import listing
from bayesreg.results.record import Fit


def as_fit(estimator: Any) -> Fit:
    """Return the record of a fitted estimator, which must have its rows."""
    fit = getattr(estimator, "result_", estimator)
    if not isinstance(fit, Fit):
        raise ValueError(
            f"This plot needs a fitted bayesreg estimator, not {type(estimator).__name__} as "
            "given. Call fit first."
        )
    return fit.require_rows("This plot")


def penalised_column(fit: Fit, predictor: str | int) -> int:
    """Return the working column of a penalised predictor, given its name or its position."""
    names, problem = fit.names, fit.model.problem
    if isinstance(predictor, str) and predictor in names:
        position = names.index(predictor)
    elif isinstance(predictor, Integral) and 0 <= predictor < len(names):
        position = int(predictor)
    else:
        raise ValueError(f"There is no predictor {predictor!r}. The fit has {listing(names)}.")
    if position not in problem.kept:
        raise ValueError(f"{names[position]!r} is constant, so it is not part of the model.")
    column = int(np.searchsorted(problem.kept, position))
    if not problem.penalised[column]:
        raise ValueError(f"{names[position]!r} has a flat prior, so there is no prior to draw.")
    return column

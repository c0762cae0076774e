"""The degenerate mode of a heavy-tailed likelihood, which neither optimiser may report."""

import numpy as np

from bayesreg.model import Model
from bayesreg.support.arrays import Floats


def sigma_has_vanished(model: Model, sigma: float) -> bool:
    """Say whether a heavy-tailed likelihood's σ has fallen to almost nothing."""
    free = model.likelihood.expects_outliers and model.sigma is None
    return free and sigma <= 1e-5 * (model.problem.response_scale or 1.0)


def fits_only_a_few(residuals: Floats, beta: Floats, sigma: float) -> bool:
    """Say whether no more rows are fitted exactly than any β could fit."""
    fitted = np.count_nonzero(np.abs(residuals) < 1e3 * sigma)
    unremarkable = max(int(np.count_nonzero(beta)) + 1, len(residuals) // 2)
    return bool(fitted <= unremarkable < len(residuals))


def refuse_collapse(model: Model) -> ValueError:
    """Return the error for a climb that ended with σ at its floor and nothing explained."""
    return ValueError(
        f"With {model.problem.p:,} columns for {model.problem.n:g} rows, the "
        f"{model.likelihood.name} likelihood has no useful mode at this penalty: the density rises "
        "as σ falls to zero and the rows are called outliers. Fix sigma=, or use "
        "method='sample'."
    )

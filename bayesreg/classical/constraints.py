"""The constrained form of a penalised regression: λ from a size or degrees of freedom, and back."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayesreg.classical.paths import follow, penalised_model, read_lams
from bayesreg.engines.modes.convex import penalty_size
from bayesreg.engines.modes.freedom import degrees_of_freedom
from bayesreg.engines.modes.path import PathSolver, SolutionPath
from bayesreg.errors import check_positive
from bayesreg.priors import Prior
from bayesreg.support.arrays import Floats

_NEGLIGIBLE = 1e-9
"""A penalty this far below the end of the usual path counts as none."""


def size_for_lam(X: Any, y: Any, lam: float, prior: str | Prior = "lasso", **options: Any) -> float:
    """Return the size t of the constraint whose solution is the mode at this penalty.

    Parameters
    ----------
    X, y, prior
        As for `path`.
    lam : float
        The penalty λ.
    **options
        `standardize`, `likelihood`, `sample_weight`, `weight_kind`, `offset`, `penalty_factor`,
        `fit_intercept` and `sigma`, as for `path`.

    Returns
    -------
    float
        What λ multiplies: Σ|β| for the lasso and Σβ² for ridge, with any penalty factors. Unless
        ``standardize=False``, these are the coefficients of the standardised columns.
    """
    check_positive("lam", lam, allow_zero=True)
    model = penalised_model(X, y, prior, **options)[0]
    trace = follow(PathSolver(model, 0.0), read_lams(lam) / model.weight_unit)
    return float(penalty_size(model, trace.beta)[0])


def lam_for_size(X: Any, y: Any, t: float, prior: str | Prior = "lasso", **options: Any) -> float:
    """Return the penalty whose mode minimises the RSS subject to Σ|β| ≤ t, or Σβ² ≤ t for ridge.

    Parameters
    ----------
    X, y, prior, **options
        As for `size_for_lam`, which this inverts.
    t : float
        The size of the constraint.

    Returns
    -------
    float
        λ. It is 0 if the constraint does not bind, and infinite for ridge with t = 0.
    """
    check_positive("t", t, allow_zero=True)
    model = penalised_model(X, y, prior, **options)[0]
    return _least_lam(PathSolver(model, 0.0), lambda _, trace: penalty_size(model, trace.beta), t)


def lam_for_df(X: Any, y: Any, df: float, prior: str | Prior = "ridge", **options: Any) -> float:
    """Return the penalty whose mode has this many effective degrees of freedom.

    For the lasso they are the number of non-zero coefficients, which rises in steps. The penalty
    returned is then the one at which the next coefficient is about to enter.

    Parameters
    ----------
    X, y, prior, **options
        As for `size_for_lam`, but the default prior is ridge.
    df : float
        The degrees of freedom, which count unpenalised columns but not the intercept.

    Returns
    -------
    float
        λ. It is 0 if even the unpenalised fit has no more degrees of freedom.
    """
    check_positive("df", df, allow_zero=True)
    model = penalised_model(X, y, prior, **options)[0]
    if df < (free := np.count_nonzero(~model.problem.penalised)):
        raise ValueError(f"df must be at least {free}, the number of unpenalised columns.")
    return _least_lam(PathSolver(model, 0.0), partial(degrees_of_freedom, model), df)


def _least_lam(
    tracer: PathSolver, measure: Callable[[Floats, SolutionPath], Floats], limit: float
) -> float:
    """Return the user's λ at which a measure, coming down the path, first passes its limit."""

    def exceeds(lam: float) -> bool:
        lams = np.array([lam])
        return bool(measure(lams, follow(tracer, lams))[0] > limit)

    high, end = tracer.grid(2)
    ceiling = high / _NEGLIGIBLE**1.5
    while exceeds(high):
        if (high := 10 * high) > ceiling:
            return math.inf
    while not exceeds(low := 0.8 * high if high > end else 0.1 * high):
        if (high := low) < _NEGLIGIBLE * end:
            return 0.0
    # Bisection, because a count jumps, and because its upper end always meets the limit.
    while high > (1 + 1e-12) * low:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if exceeds(middle) else (low, middle)
    return float(high * tracer.model.weight_unit)

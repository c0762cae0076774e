"""Means, intervals and draws for new rows.

Each function takes a fit and the user's table. Results are deterministic, and memory does not
grow with draws × rows.
"""

from functools import partial
from typing import Any

from bayesreg.data.vectors import read_new_offset
from bayesreg.results.prediction.classical import Classical
from bayesreg.results.prediction.new_levels import level_prior, open_categories
from bayesreg.results.prediction.predictor import Predictor, check_interval
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Matrix

__all__ = ["Predictor", "predict_draws", "predict_interval", "predict_mean"]


def predict_mean(fit: Fit, X: Any, offset: Any = None) -> Floats:
    """Return the posterior mean of E[y] for each row, or its value at the mode.

    For a logistic model this is the probability of the second class.
    """
    predictor, x, offset = _read(fit, X, offset)
    return predictor.mean(x, offset)


def predict_interval(
    fit: Fit, X: Any, prob: float = 0.9, kind: str = "observation", offset: Any = None
) -> Floats:
    """Return an equal-tailed interval for each row, in an array of shape (n, 2).

    It covers a new observation, or with ``kind="mean"`` the expected response.
    """
    fit.posterior("An interval")
    check_interval(prob, kind)
    predictor, x, offset = _read(fit, X, offset)
    return (Classical.of(fit) or predictor).interval(x, offset, prob, kind)


def predict_draws(
    fit: Fit, X: Any, offset: Any = None, draws: int | None = None, random_state: Any = 0
) -> Floats:
    """Return draws of a new observation for each row, in an array of shape (draws, n).

    By default there is one for each posterior draw.
    """
    fit.posterior("A predictive draw")
    predictor, x, offset = _read(fit, X, offset)
    return predictor.simulate(x, offset, draws, random_state)


def _read(fit: Fit, X: Any, offset: Any) -> tuple[Predictor, Matrix, Floats | None]:
    predictor, x = Predictor.of(fit).read(
        fit.data.encoder, X, open_categories(fit), partial(level_prior, fit)
    )
    required = fit.data.rows.offset is not None
    return predictor, x, read_new_offset(offset, X, x.shape[0], required=required)

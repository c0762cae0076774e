"""Means, intervals and draws for new rows.

Each function takes a fit and the user's table. Results are deterministic, and memory does not
grow with draws × rows.
"""

from typing import Any

from bayesreg.results.prediction.classical import Classical
from bayesreg.results.prediction.predictor import Predictor, check_interval, read_rows
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Matrix

__all__ = ["Predictor", "predict_draws", "predict_interval", "predict_mean"]


def predict_mean(fit: Fit, X: Any, offset: Any = None) -> Floats:
    """Return the posterior mean of E[y] for each row, or its value at the mode.

    For a logistic model this is the probability of the second class.
    """
    return Predictor.of(fit).mean(*_read(fit, X, offset))


def predict_interval(
    fit: Fit, X: Any, prob: float = 0.9, kind: str = "observation", offset: Any = None
) -> Floats:
    """Return an equal-tailed interval for each row, in an array of shape (n, 2).

    It covers a new observation, or with ``kind="mean"`` the expected response.
    """
    fit.posterior("An interval")
    check_interval(prob, kind)
    predictor = Classical.of(fit) or Predictor.of(fit)
    return predictor.interval(*_read(fit, X, offset), prob, kind)


def predict_draws(
    fit: Fit, X: Any, offset: Any = None, draws: int | None = None, random_state: Any = 0
) -> Floats:
    """Return draws of a new observation for each row, in an array of shape (draws, n).

    By default there is one for each posterior draw.
    """
    fit.posterior("A predictive draw")
    return Predictor.of(fit).simulate(*_read(fit, X, offset), draws, random_state)


def _read(fit: Fit, X: Any, offset: Any) -> tuple[Matrix, Floats | None]:
    return read_rows(fit.data.encoder, X, offset, needs_offset=fit.data.rows.offset is not None)

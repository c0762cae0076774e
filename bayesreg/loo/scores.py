"""What leave-one-out records about each row."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from bayesreg.arrays import Floats, Indices
from bayesreg.fitted import Draws
from bayesreg.holdout import log_mean_exp
from bayesreg.likelihoods import Likelihood


@dataclass(frozen=True)
class Scores:
    """Each row's prediction from the other rows, judged against its y.

    Attributes
    ----------
    elpd : ndarray
        The log predictive density of y.
    prediction : ndarray
        The predictive mean.
    below, through : ndarray
        The predictive P(Y < y) and P(Y ≤ y), which differ for a discrete response.
    """

    elpd: Floats
    prediction: Floats
    below: Floats
    through: Floats

    def updated(self, rows: Indices, values: Floats | float) -> Self:
        """Return a copy in which `rows` have `values`, which has a column for each score."""
        table = np.column_stack([getattr(self, field.name) for field in fields(self)])
        table[rows] = values
        return type(self)(*table.T)


def weighted_scores(
    likelihood: Likelihood,
    y: Floats,
    eta: Floats,
    draws: Draws,
    log_density: Floats,
    log_weights: Floats,
) -> Floats:
    """Return a column for each of `Scores`, given normalised log weights of shape (row, draw)."""
    weights, terms = np.exp(log_weights), log_weights + log_density
    with np.errstate(over="ignore"):
        prediction = np.einsum("is,is->i", weights, likelihood.mean(eta))
    # A distribution function is dear, so it is averaged over a tenth as many equally likely draws.
    picks = _resample(weights, max(min(16, eta.shape[1]), eta.shape[1] // 10))
    parameters = np.take_along_axis(eta, picks, axis=1), draws.sigma[picks], draws.shape[picks]
    with np.errstate(over="ignore"):
        below = through = likelihood.cdf(y[:, None], *parameters).mean(axis=1)
        if not likelihood.has_noise:
            below = likelihood.cdf(y[:, None] - 1, *parameters).mean(axis=1)
    elpd = log_mean_exp(terms) + np.log(eta.shape[1])
    return np.column_stack([elpd, prediction, below, through])


def _resample(weights: Floats, count: int) -> Indices:
    """Return `count` positions in each row, by systematic resampling."""
    taken = np.minimum(np.floor(np.cumsum(weights, axis=1) * count + 0.5), count).astype(int)
    taken[:, -1] = count
    positions = np.broadcast_to(np.arange(weights.shape[1]), weights.shape)
    return np.repeat(positions, np.diff(taken, prepend=0).ravel()).reshape(-1, count)

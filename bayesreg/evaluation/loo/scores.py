"""What leave-one-out records about each row."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from bayesreg.likelihoods import Likelihood
from bayesreg.numerics.jit import compiled
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Indices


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
        The predictive P(Y < y) and P(Y ≤ y), which differ where y has a probability.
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


def weighted_predictions(
    likelihood: Likelihood, y: Floats, eta: Floats, draws: Draws, weights: Floats
) -> Floats:
    """Return the last three columns of `Scores`, given normalised weights of shape (row, draw)."""
    # A distribution function is dear, so it is averaged over a tenth as many equally likely draws.
    picks = _resample(weights, max(16, eta.shape[1] // 10))
    parameters = np.take_along_axis(eta, picks, axis=1), draws.sigma[picks], draws.shape[picks]
    with np.errstate(over="ignore"):
        prediction = np.einsum(
            "is,is->i", weights, likelihood.predictive_mean(eta, draws.sigma, draws.shape)
        )
        below = through = likelihood.cdf(y[:, None], *parameters).mean(axis=1)
        if likelihood.has_mass(y).any():
            below = likelihood.cdf(likelihood.just_below(y[:, None]), *parameters).mean(axis=1)
    return np.column_stack([prediction, below, through])


@compiled
def _resample(weights: Floats, count: int) -> Indices:
    """Return `count` positions in each row, by systematic resampling."""
    picks = np.empty((len(weights), count), dtype=np.intp)
    for i in range(len(weights)):
        position, total = 0, weights[i, 0]
        for k in range(count):
            while total * count < k + 0.5 and position + 1 < weights.shape[1]:
                position += 1
                total += weights[i, position]
            picks[i, k] = position
    return picks

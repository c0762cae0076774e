"""What can be said about the training data without any of its rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesreg.data.intake import Dataset
from bayesreg.data.rows import Moments
from bayesreg.data.tables import Encoder
from bayesreg.support.arrays import Floats, Mask

LEAST_LEVEL_ROWS = 5
"""The effect of a level with fewer rows comes too close to giving their responses away."""


@dataclass(frozen=True)
class Outline:
    """Totals over the training rows.

    Attributes
    ----------
    observations : float
        The n that the weights imply.
    spread : ndarray
        The standard deviation of each of the model's columns.
    rare : ndarray of bool
        Which coefficients are the effect of a level with fewer than `LEAST_LEVEL_ROWS` rows.
    rare_levels : int
        How many such levels there are. Some have no coefficient of their own.
    """

    observations: float
    spread: Floats
    rare: Mask
    rare_levels: int

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Outline data whose rows are at hand."""
        moments = unweighted = data.source.moments(products=False)
        # A heavy row may still be one person. A sample's counts can only err towards rarity.
        if data.rows.weights is not None:
            unweighted = replace(data.rows, weights=None).moments(products=False)
        spread = np.sqrt(moments.variance[:-1])
        observations = data.source.shape[0] if data.rows.relative else moments.n
        return cls(float(observations), spread, *_rare(data.encoder, unweighted, spread > 0))


def _rare(encoder: Encoder, moments: Moments, varies: Mask) -> tuple[Mask, int]:
    """Count each level's rows from the sums of its columns, which Dask data have too."""
    n, mean = moments.n, moments.mean[:-1]
    sums, squares = n * mean, n * (moments.variance[:-1] + mean**2)
    ones = np.rint(sums)
    # A numeric column of 0 and 1 is a level too, as one-hot encoding makes them.
    is_indicator = varies & (np.abs([sums - ones, squares - ones]).max(axis=0) < 1e-4)
    fewer = np.minimum(ones, n - ones)
    # The sums of a column in tiny units are all but 0 too. Those of a level not in a sample are 0.
    rare = is_indicator & (fewer < LEAST_LEVEL_ROWS) & ((fewer > 0) | (moments.variance[:-1] == 0))
    total = int(rare.sum())
    for position, name in enumerate(encoder.inputs):
        if (category := encoder.categories.get(name)) is None:
            continue
        own = slice(*np.searchsorted(encoder.groups, [position, position + 1]))
        if category.coding == "contrast":
            counts = (squares[own] + sums[own]) / 2
        else:
            counts = sums[own] + n / 2 * (category.coding == "centred")
        if category.coding not in ("term", "each"):
            counts = np.append(counts, n - counts.sum())
        few = np.rint(counts) < LEAST_LEVEL_ROWS
        total += int(few.sum() - rare[own].sum())
        # The one coefficient of two levels is the difference between them.
        rare[own] = few.any() if len(few) == 2 else few[: own.stop - own.start]
    return rare, total

"""What can be said about the training data without any of its rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesreg.data.intake import Dataset
from bayesreg.data.rows import Moments
from bayesreg.data.tables import Encoder
from bayesreg.results.contrasts import Contrasts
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
    effect_spread, effect_rare : ndarray
        The same as `spread` and `rare`, for each row of the summary.
    effect_share : ndarray
        For each row of the summary that is one of several levels, its share of the weight.
    """

    observations: float
    spread: Floats
    rare: Mask
    rare_levels: int
    effect_spread: Floats
    effect_rare: Mask
    effect_share: Floats

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Outline data whose rows are at hand."""
        moments = unweighted = data.source.moments(products=False)
        # A heavy row may still be one person. A sample's counts can only err towards rarity.
        if data.rows.weights is not None:
            unweighted = replace(data.rows, weights=None).moments(products=False)
        spread = np.sqrt(moments.variance[:-1])
        observations = data.source.shape[0] if data.rows.relative else moments.n
        encoder, contrasts = data.encoder, Contrasts.of(data.encoder)
        rare, rare_levels = _rare(encoder, unweighted, spread > 0)
        effect_spread, effect_rare = spread[contrasts.columns], rare[contrasts.columns]
        effect_share = np.zeros(len(contrasts.names))
        for levels in contrasts.levels:
            name = encoder.inputs[contrasts.inputs[levels.rows.start]]
            effect_share[levels.rows] = shares = _level_counts(encoder, name, moments) / moments.n
            effect_spread[levels.rows] = np.sqrt(np.maximum(shares * (1 - shares), 0.0))
            effect_rare[levels.rows] = _are_few(_level_counts(encoder, name, unweighted))
        effects = effect_spread, effect_rare, effect_share
        return cls(float(observations), spread, rare, rare_levels, *effects)


def _level_counts(encoder: Encoder, name: str, moments: Moments) -> Floats:
    """Count each level's rows from the sums of its columns, which Dask data have too."""
    own, coding = encoder.category_columns[name], encoder.categories[name].coding
    mean = moments.mean[own]
    if coding == "contrast":
        shares = (moments.variance[own] + mean**2 + mean) / 2
    else:
        shares = mean + 0.5 * (coding == "centred")
    has_every_level = coding in ("term", "each")
    return moments.n * (shares if has_every_level else np.append(shares, 1 - shares.sum()))


def _are_few(counts: Floats) -> Mask:
    return np.rint(counts) < LEAST_LEVEL_ROWS


def _rare(encoder: Encoder, moments: Moments, varies: Mask) -> tuple[Mask, int]:
    """Find the coefficients of rare levels, and count those levels."""
    n, mean = moments.n, moments.mean[:-1]
    sums, squares = n * mean, n * (moments.variance[:-1] + mean**2)
    ones = np.rint(sums)
    # A numeric column of 0 and 1 is a level too, as one-hot encoding makes them.
    is_indicator = varies & (np.abs([sums - ones, squares - ones]).max(axis=0) < 1e-4)
    fewer = np.minimum(ones, n - ones)
    # The sums of a column in tiny units are all but 0 too. Those of a level not in a sample are 0.
    rare = is_indicator & (fewer < LEAST_LEVEL_ROWS) & ((fewer > 0) | (moments.variance[:-1] == 0))
    total = int(rare.sum())
    for name, own in encoder.category_columns.items():
        few = _are_few(_level_counts(encoder, name, moments))
        total += int(few.sum() - rare[own].sum())
        # The one coefficient of two levels is the difference between them.
        rare[own] = few.any() if len(few) == 2 else few[: own.stop - own.start]
    return rare, total

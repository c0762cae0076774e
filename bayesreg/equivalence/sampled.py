"""Comparing draws with an exact value, or with other draws, in Monte Carlo standard errors."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from bayesreg.equivalence.verdicts import FAIL, INCONCLUSIVE, Check, judge
from bayesreg.model.estimates import Posterior
from bayesreg.support.arrays import Floats, Mask

FAMILY_ERROR = 0.005
"""The bound on the chance that a correct model fails any check. It leaves room below 1%."""
MAX_ERROR = 0.05
"""The largest Monte Carlo error, in posterior standard deviations, with which a check can pass."""
_ERROR_DOF = 50
"""A standard error is itself estimated, to about 10%. A t distribution allows for that."""


class Gap(NamedTuple):
    """For each parameter, a difference in standard errors, and that error in posterior sds."""

    z: Floats
    error: Floats


def parameters(posterior: Posterior) -> Floats:
    """Return β, the intercept and the logs of the positive scalars, as (parameter, chain, draw)."""
    scalars = [v if k == "intercept" else np.log(v) for k, v in sorted(posterior.labelled.items())]
    return np.stack([*np.moveaxis(posterior.beta, 2, 0), *scalars])


def standard_error(draws: Floats) -> Floats:
    """Return the Monte Carlo standard error of each parameter's mean."""
    return np.asarray(array_stats.mcse(draws, method="mean"))


def against_value(draws: Floats, value: Floats) -> Gap:
    """Compare each parameter's mean with its exact value."""
    varies = _varies(draws)
    draws, error = draws[varies], standard_error(draws[varies])
    return Gap((draws.mean(axis=(1, 2)) - value[varies]) / error, error / draws.std(axis=(1, 2)))


def in_mean(first: Floats, second: Floats) -> Gap:
    """Compare the means of two independent sets of draws."""
    varies = _varies(first) | _varies(second)
    first, second = first[varies], second[varies]
    error = np.hypot(standard_error(first), standard_error(second))
    deviation = np.sqrt((first.var(axis=(1, 2)) + second.var(axis=(1, 2))) / 2)
    return Gap((first.mean(axis=(1, 2)) - second.mean(axis=(1, 2))) / error, error / deviation)


def in_spread(first: Floats, second: Floats) -> Gap:
    """Compare how far two sets of draws lie from the middle, by ranks, which heavy tails spare."""
    split, varies = first[0].size, _varies(first) | _varies(second)
    first, second = first[varies], second[varies]
    pooled = np.hstack([first.reshape(len(first), -1), second.reshape(len(second), -1)])
    outward = (stats.rankdata(pooled, axis=1) / (pooled.shape[1] + 1) - 0.5) ** 2
    return in_mean(
        outward[:, :split].reshape(first.shape), outward[:, split:].reshape(second.shape)
    )


def threshold(comparisons: int, family_error: float = FAMILY_ERROR) -> float:
    """Return the |z| that correct draws exceed anywhere with at most this chance (Bonferroni)."""
    return float(stats.t.isf(family_error / (2 * comparisons), _ERROR_DOF))


def judge_gap(check: str, gap: Gap, tolerance: float) -> Check:
    """Return the row for the worst parameter. Draws too few to see a fault cannot pass."""
    row = judge(check, np.abs(gap.z).max(), tolerance, "MCSE")
    precise = gap.error.max() <= MAX_ERROR
    return row if precise or row.verdict == FAIL else row._replace(verdict=INCONCLUSIVE)


def _varies(draws: Floats) -> Mask:
    """Say which parameters are random. A constant column's coefficient is not."""
    return np.ptp(draws, axis=(1, 2)) != 0

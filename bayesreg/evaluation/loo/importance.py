"""Leave-one-out by importance sampling, which reweights the draws of the fit at hand.

ArviZ smooths one row at a time, at a fixed cost. With many rows nearly all have almost equal
weights, which smoothing would not change. So a first pass, over fewer draws, finds the others.
"""

import math
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

from bayesreg.data.rows import Rows
from bayesreg.evaluation.holdout import log_densities, log_mean_exp, normalise
from bayesreg.evaluation.loo.scores import Scores, weighted_predictions
from bayesreg.results.prediction.blocks import map_blocks, thin
from bayesreg.results.record import Draws, Fit
from bayesreg.support.arrays import Floats, Mask

MAX_DRAWS = 4000
MIN_DRAWS = 100
"""Fewer draws than this have too short a tail to judge the weights by."""
SMOOTHED_ROWS = 1000
"""At least this many rows are smoothed: those whose weights are the most uneven."""
EVEN_WEIGHTS = 0.8
"""Weights whose effective size is above this share of the draws need no smoothing."""
HIGH_LEVERAGE = 0.85
"""In a normal model, k is the row's leverage. Above this, a run often misses the tail that would
show it, so the row is unreliable whatever the estimate of k."""
_FIRST_PASS_FLOATS = 2**21
_FIRST_PASS_DRAWS = 200


@dataclass(frozen=True)
class Reweighting:
    """The outcome of importance sampling.

    Attributes
    ----------
    fitted : ndarray
        The log predictive density of each y with nothing left out.
    pareto_k, leverage : ndarray
        The tail shape of each row's weights, and the row's share of what is known of its η. They
        are NaN where the weights needed no smoothing.
    draws, first_pass_draws : int
        The draws behind the rows that were smoothed, and behind the rest.
    """

    scores: Scores
    fitted: Floats
    pareto_k: Floats
    leverage: Floats
    draws: int
    first_pass_draws: int

    @property
    def good_k(self) -> float:
        """ArviZ's limit on k for this many draws."""
        return min(1 - 1 / math.log10(self.draws), 0.7)

    @property
    def unreliable(self) -> Mask:
        """The rows whose weights cannot be trusted."""
        return (self.pareto_k > self.good_k) | (self.leverage > HIGH_LEVERAGE)


def reweight(fit: Fit) -> Reweighting:
    """Estimate every row's leave-one-out scores from the fit's own draws."""
    draws, n = fit.draws("Leave-one-out"), len(fit.data.rows.y)
    if len(draws.sigma) < MIN_DRAWS:
        raise ValueError(
            f"Leave-one-out needs at least {MIN_DRAWS} draws, and the fit has {len(draws.sigma)}. "
            "Fit again with more."
        )
    full = few = draws if len(draws.sigma) <= MAX_DRAWS else thin(draws, MAX_DRAWS, fit.point)
    table, uneven = np.empty((n, 8)), np.arange(n)
    if n > SMOOTHED_ROWS:
        few = thin(full, max(_FIRST_PASS_DRAWS, _FIRST_PASS_FLOATS // n), fit.point)
        table = _score(fit, fit.data.rows, few, None)
        evenness = np.nan_to_num(table[:, 7])
        uneven = np.argsort(evenness)[: max(SMOOTHED_ROWS, np.sum(evenness < EVEN_WEIGHTS))]
    table[uneven] = _score(fit, fit.data.rows.take(uneven), full, _efficiency(fit, full))
    scores = Scores(*table[:, :4].T)
    fitted, pareto_k, leverage = table[:, 4:7].T
    return Reweighting(scores, fitted, pareto_k, leverage, len(full.sigma), len(few.sigma))


def _efficiency(fit: Fit, draws: Draws) -> float:
    """Return the mean effective sample size for each draw, which sets the length of the tail."""
    posterior = fit.posterior("Leave-one-out")
    if posterior.sampler == "exact" or not np.any(posterior.diagnostics.ess_bulk > 0):
        return 1.0
    return float(np.clip(np.nanmean(posterior.diagnostics.ess_bulk) / len(draws.sigma), 0.1, 1))


def _score(fit: Fit, rows: Rows, draws: Draws, efficiency: float | None) -> Floats:
    """Return `Scores`' columns, then the fitted density, k, leverage and the weights' evenness.

    The weights are smoothed if the draws' `efficiency` is given.
    """
    likelihood, share, count = (
        fit.specification.likelihood,
        rows.observation_weights,
        len(draws.sigma),
    )

    def block(eta: Floats, part: slice) -> Floats:
        y = rows.y[part]
        log_density = np.maximum(log_densities(likelihood, y, eta, draws), -1e300)
        log_ratios = -share[part, None] * log_density
        pareto_k, leverage = np.full((2, len(y)), np.nan)
        if efficiency is not None:
            leverage = _leverage(eta, log_ratios)
            # ArviZ cannot fit a tail to weights that are all the same.
            for i in np.flatnonzero(np.ptp(log_ratios, axis=1) > 1e-10):
                log_ratios[i], pareto_k[i] = _smooth(log_ratios[i], efficiency)
        joint = log_mean_exp(log_ratios + log_density)
        elpd, weights = joint - normalise(log_ratios), log_ratios
        predictions = weighted_predictions(likelihood, y, eta, draws, weights)
        evenness = 1 / (count * np.einsum("is,is->i", weights, weights))
        fitted = log_mean_exp(log_density)
        return np.column_stack([elpd, predictions, fitted, pareto_k, leverage, evenness])

    threads = fit.settings.threads if efficiency is None else 1
    return map_blocks(block, rows.x, rows.offset, draws, threads, "Leaving one out")


def _leverage(eta: Floats, log_ratios: Floats) -> Floats:
    """Return each row's share of what is known of its η: its curvature times η's variance."""
    with np.errstate(all="ignore"):
        z = (eta - eta.mean(axis=1, keepdims=True)) / eta.std(axis=1, keepdims=True)
        # The part of z² that is uncorrelated with 1 and z picks out the quadratic term.
        bend = z * z - 1
        bend -= z * np.mean(bend * z, axis=1, keepdims=True)
        return 2 * np.einsum("is,is->i", bend, log_ratios) / np.einsum("is,is->i", bend, bend)


def _smooth(raw: Floats, efficiency: float) -> tuple[Floats, float]:
    """Return one row's Pareto-smoothed log weights, and k."""
    try:
        with np.errstate(all="ignore"):
            smoothed, k = array_stats.psislw(-raw, r_eff=efficiency)
    except ValueError:
        k = math.nan
    if not (np.isfinite(k) and np.isfinite(smoothed).all()):
        # No tail can be fitted if it is flat, which is harmless, or if a few draws hold all of it.
        return raw, math.inf if np.exp(raw - raw.max()).mean() < 0.1 else math.nan
    return smoothed, float(k)

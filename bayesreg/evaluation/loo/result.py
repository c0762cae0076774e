"""The result of leave-one-out cross-validation."""

import textwrap
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bayesreg.data.weights import as_observations
from bayesreg.evaluation.holdout import total_and_error
from bayesreg.evaluation.loo.importance import Reweighting
from bayesreg.evaluation.loo.scores import Scores
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Mask


@dataclass(kw_only=True, repr=False, eq=False)
class LeaveOneOut(ELPDDataLOO):
    """How well each observation is predicted from all the others. No value is rounded.

    A row that nothing else can predict has NaN, and is not in the totals. ArviZ knows no weights,
    so the DataArrays repeat a row as often as its frequency, up to a million entries in all. The
    plain arrays have one entry for each training row.

    Attributes
    ----------
    elpd, se : float
        The expected log predictive density, summed over the observations, and its standard error.
        Higher is better.
    p : float
        The effective number of parameters.
    elpd_i : DataArray
        The terms of `elpd`. An entry that is not one repeat of its row includes the row's weight.
    pareto_k, leverage : DataArray
        ArviZ's diagnostic of the importance weights, and the observation's share of what is known
        of its linear predictor. They are NaN if the weights needed no smoothing.
    unreliable : ndarray of bool
        The rows whose k is above `good_k`, or whose leverage is above 0.85. They were computed in
        another way, unless `warning` is true.
    log_density : ndarray
        The log predictive density of each row's y, without its weight.
    prediction : ndarray
        The predictive mean of each row, given the others.
    pit : ndarray
        The predictive distribution function at y, randomised for a discrete y. It is uniform if
        the model is calibrated.
    y, weights : ndarray
        The response, and the weight of each row. Relative weights have a mean of 1.
    notes : tuple of str
        What was done, where it was not plain PSIS on every row.
    """

    leverage: xr.DataArray
    unreliable: Mask
    log_density: Floats
    prediction: Floats
    pit: Floats
    y: Floats
    weights: Floats
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, fit: Fit, found: Reweighting, scores: Scores, notes: list[str], *, warning: bool
    ) -> Self:
        """Total the final `scores`, and add what must be said about them to `notes`."""
        rows, known = fit.data.rows, ~np.isnan(scores.elpd)
        if not known.any():
            raise ValueError("No row can be left out: without it, the posterior is improper.")
        if not known.all():
            notes = [
                *notes,
                f"{np.sum(~known):,} row(s) are not in the totals. Without such a row, an "
                "unpenalised parameter is undetermined or no noise is left to estimate σ from, so "
                "nothing else can predict it.",
            ]
        elpd, error = total_and_error(scores.elpd[known], rows.w[known], rows.counts[known])
        uniform = np.random.default_rng([fit.settings.seed, 1]).random(len(known))
        source, multiples = as_observations(rows)
        coords = {"observation": np.arange(len(source))}
        return cls(
            elpd=float(elpd),
            se=float(error),
            p=float(found.fitted[known] @ rows.w[known] - elpd),
            n_samples=found.draws,
            n_data_points=round(rows.counts[known].sum()),
            scale="log",
            warning=warning,
            good_k=found.good_k,
            elpd_i=xr.DataArray(multiples * scores.elpd[source], coords, "observation"),
            pareto_k=xr.DataArray(found.pareto_k[source], coords, "observation"),
            leverage=xr.DataArray(found.leverage[source], coords, "observation"),
            unreliable=found.unreliable,
            log_density=scores.elpd,
            prediction=scores.prediction,
            pit=scores.below + uniform * (scores.through - scores.below),
            y=rows.y.copy(),
            weights=rows.w.copy(),
            notes=tuple(notes),
        )

    def __str__(self) -> str:
        headline = (
            f"Leave-one-out on {self.n_data_points:,} observations: elpd {self.elpd:,.2f} "
            f"(standard error {self.se:,.2f}), with {self.p:,.1f} effective parameters."
        )
        return "\n".join(textwrap.fill(text, 100) for text in (headline, *self.notes))

"""The result of leave-one-out cross-validation."""

import textwrap
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bayesreg.arrays import Floats
from bayesreg.fitted import Fit
from bayesreg.holdout import total_and_error
from bayesreg.loo.importance import Reweighting
from bayesreg.loo.scores import Scores


@dataclass(kw_only=True, repr=False, eq=False)
class LeaveOneOut(ELPDDataLOO):
    """How well each observation is predicted from all the others. No value is rounded.

    Arrays have an entry for each training row. A row that nothing else can predict has NaN, and
    is not in the totals.

    Attributes
    ----------
    elpd, se : float
        The expected log predictive density, summed over the observations, and its standard error.
        Higher is better.
    p : float
        The effective number of parameters.
    elpd_i : DataArray
        The log predictive density of one observation of each row.
    pareto_k : DataArray
        The diagnostic of each row's importance weights, or NaN if they needed no smoothing. A row
        above `good_k` was computed in another way, unless `warning` is true.
    prediction : ndarray
        The predictive mean of each row, given the others.
    pit : ndarray
        The predictive distribution function at y, randomised for a discrete y. It is uniform if
        the model is calibrated.
    y, weights : ndarray
        The response, and the frequency of each row.
    notes : tuple of str
        What was done, where it was not plain PSIS on every row.
    """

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
                f"{np.sum(~known):,} row(s) are not in the totals. Without such a row an "
                "unpenalised parameter is undetermined, so nothing else can predict it.",
            ]
        elpd, error = total_and_error(scores.elpd[known], rows.w[known])
        uniform = np.random.default_rng([fit.settings.seed, 1]).random(len(known))
        coords = {"observation": np.arange(len(known))}
        return cls(
            elpd=float(elpd),
            se=float(error),
            p=float(found.fitted[known] @ rows.w[known] - elpd),
            n_samples=found.draws,
            n_data_points=round(rows.w[known].sum()),
            scale="log",
            warning=warning,
            good_k=found.good_k,
            elpd_i=xr.DataArray(scores.elpd, coords, "observation"),
            pareto_k=xr.DataArray(found.pareto_k, coords, "observation"),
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

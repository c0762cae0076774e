"""The result of leave-one-out cross-validation."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from bayesreg.data.rows import Rows
from bayesreg.data.splits import count_units, subset, total_and_covariance, unit_totals
from bayesreg.data.weights import as_observations
from bayesreg.evaluation.loo.importance import Reweighting
from bayesreg.evaluation.loo.scores import Scores
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Mask


@dataclass(kw_only=True, repr=False, eq=False)
class LeaveOneOut(ELPDDataLOO):
    """How well each observation is predicted from all the others. No value is rounded.

    A row that nothing else can predict has NaN, and is not in the totals. ArviZ knows no weights,
    so the DataArrays repeat a row as often as its frequency, up to a million entries in all. With
    groups they have an entry for each group, in the order of the labels. The plain arrays have one
    entry for each training row.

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
    held_out : str
        What the new fits held out, if there were groups or given folds. Otherwise it is empty.
    """

    leverage: xr.DataArray
    unreliable: Mask
    log_density: Floats
    prediction: Floats
    pit: Floats
    y: Floats
    weights: Floats
    notes: tuple[str, ...]
    held_out: str = ""

    @classmethod
    def of(
        cls,
        fit: Fit,
        found: Reweighting,
        scores: Scores,
        *,
        notes: Sequence[str] = (),
        warning: bool = False,
        held_out: str = "",
        offered: Mask | None = None,
    ) -> Self:
        """Total the final `scores`. `offered` marks the rows in some test set, if not all are."""
        rows, known = fit.data.rows, ~np.isnan(scores.elpd)
        if not known.any():
            raise ValueError("No row can be left out: without it, the posterior is improper.")
        offered = np.ones_like(known) if offered is None else offered
        [elpd], [[variance]] = total_and_covariance(scores.elpd[None, known], subset(rows, known))
        uniform = np.random.default_rng([fit.settings.seed, 1]).random(len(known))
        terms, pareto_k, leverage = _pointwise(rows, scores.elpd, found)
        return cls(
            elpd=float(elpd),
            se=float(np.sqrt(variance)),
            p=float(found.fitted[known] @ rows.w[known] - elpd),
            n_samples=found.draws,
            n_data_points=round(count_units(subset(rows, known))),
            scale="log",
            warning=warning,
            good_k=found.good_k,
            elpd_i=terms,
            pareto_k=pareto_k,
            leverage=leverage,
            unreliable=found.unreliable,
            log_density=scores.elpd,
            prediction=scores.prediction,
            pit=scores.below + uniform * (scores.through - scores.below),
            y=rows.y.copy(),
            weights=rows.w.copy(),
            notes=(*_sample_note(fit), *notes, *_omissions(known, offered)),
            held_out=held_out,
        )

    def __str__(self) -> str:
        method = f"Leave-one-out on {self.n_data_points:,} observations"
        if self.held_out:
            method = f"Cross-validation that holds out {self.held_out}"
        headline = (
            f"{method}: elpd {self.elpd:,.2f} (standard error {self.se:,.2f}), with {self.p:,.1f} "
            "effective parameters."
        )
        return "\n".join(textwrap.fill(text, 100) for text in (headline, *self.notes))


def _pointwise(rows: Rows, elpd: Floats, found: Reweighting) -> list[xr.DataArray]:
    """Return the terms of elpd, k and the leverage, for what ArviZ may take as independent."""
    if rows.groups is None:
        source, multiples = as_observations(rows)
        dim = "observation"
        arrays = [multiples * elpd[source], found.pareto_k[source], found.leverage[source]]
    else:
        known = ~np.isnan(elpd)
        totals, tested = unit_totals(np.array([np.where(known, elpd, 0) * rows.w, known]), rows)[0]
        dim = "group"
        arrays = [np.where(tested > 0, totals, np.nan), *np.full((2, len(totals)), np.nan)]
    return [xr.DataArray(values, {dim: np.arange(len(values))}, dim) for values in arrays]


def _sample_note(fit: Fit) -> list[str]:
    note = (
        f"The totals are over the sample of {fit.data.rows.shape[0]:,} rows that the fit kept, out "
        f"of {fit.data.source.shape[0]:,}."
    )
    return [note] * fit.data.is_subsampled


def _omissions(known: Mask, offered: Mask) -> list[str]:
    notes = []
    if untested := np.sum(~offered):
        notes.append(f"{untested:,} row(s) are in no test set, and so not in the totals.")
    if needed := np.sum(offered & ~known):
        notes.append(
            f"{needed:,} row(s) are not in the totals. Without such a row, an unpenalised "
            "parameter is undetermined or no noise is left to estimate σ from, so nothing else "
            "can predict it."
        )
    return notes

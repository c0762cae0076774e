"""Leave-one-out cross-validation: importance sampling, with new fits where that is unreliable."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.data.splits import FOLDS, is_structured
from bayesreg.engines.ridge import has_exact_posterior
from bayesreg.evaluation.holdout import choose_splits, leaves_noise, without
from bayesreg.evaluation.loo.closed_form import exact_scores
from bayesreg.evaluation.loo.importance import HIGH_LEVERAGE, SMOOTHED_ROWS, Reweighting, reweight
from bayesreg.evaluation.loo.k_fold import k_fold
from bayesreg.evaluation.loo.refits import refitted_scores
from bayesreg.evaluation.loo.result import LeaveOneOut
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Indices
from bayesreg.support.threads import serial_blas

__all__ = ["LeaveOneOut", "leave_one_out", "leave_one_out_together"]


def leave_one_out(fit: Fit, *, refit: bool = True, folds: Any = None) -> LeaveOneOut:
    """Estimate the accuracy on new data, by ArviZ's Pareto-smoothed importance sampling.

    A row whose Pareto k or leverage is too high is computed exactly for a Gaussian ridge or flat
    model, and otherwise by fitting again without it. A row of frequency 3 is three observations,
    of which one is left out. A row with a relative weight is left out whole.

    If the fit has groups, or `folds` gives the splits, every score comes from a new fit to a
    split's training rows. A group is then predicted as a new one, and the standard error counts
    groups.

    Parameters
    ----------
    refit : bool, default True
        Whether new fits may be made. If not, such rows keep their unreliable values, and the
        result says so.
    folds : int, splitter or array_like, optional
        As for the estimators. The default is the fit's, or else 10. A number is how many new fits
        to make: if more rows or groups need one, they are left out in that many folds.

    Returns
    -------
    LeaveOneOut
    """
    return leave_one_out_together([fit], refit=refit, folds=folds)[0]


def leave_one_out_together(
    fits: Sequence[Fit], *, refit: bool = True, folds: Any = None
) -> list[LeaveOneOut]:
    """Do as `leave_one_out` for fits of the same rows, so that the results can be compared.

    Leaving rows out in folds is a handicap. If one fit needs it, all are given the same folds.
    """
    # Dask data cannot be split anew, so such a fit has the say.
    leader = min(fits, key=lambda fit: isinstance(fit.data.source, Rows))
    splits = choose_splits(leader, folds, FOLDS)
    if is_structured(splits.rows) and not refit:
        raise ValueError(
            "Holding out groups or given folds takes new fits, so it cannot go with refit=False."
        )
    with serial_blas:
        if is_structured(splits.rows):
            return [k_fold(fit, splits) for fit in fits]
        found, folds = [reweight(fit) for fit in fits], splits.count
        grouped = [
            each.unreliable
            for fit, each in zip(fits, found, strict=True)
            if refit and each.unreliable.sum() > folds and _needs_new_fits(fit)
        ]
        shared = np.flatnonzero(np.any(grouped, axis=0)) if grouped else np.empty(0, dtype=int)
        return [
            _finish(fit, each, shared, folds if refit else 0)
            for fit, each in zip(fits, found, strict=True)
        ]


def _needs_new_fits(fit: Fit) -> bool:
    return not fit.data.is_subsampled and not has_exact_posterior(fit.model)


def _finish(fit: Fit, found: Reweighting, shared: Indices, folds: int) -> LeaveOneOut:
    """Replace the scores of the `shared` rows, and of any others that are unreliable."""
    scores, notes, warning = found.scores, _scope(found), False
    if len(shared):
        scores = scores.updated(shared, refitted_scores(fit, shared, folds))
        notes.append(
            f"Importance sampling was unreliable for {len(shared):,} rows, so they were left out "
            f"of new fits, in {folds} groups. That is slightly pessimistic."
        )
    own = np.setdiff1d(np.flatnonzero(found.unreliable), shared)
    if len(own):
        problem = (
            f"{len(own):,} row(s) had Pareto k above {found.good_k:.2f} or leverage above "
            f"{HIGH_LEVERAGE}"
        )
        if has_exact_posterior(fit.model):
            scores = scores.updated(own, _exact_scores(fit, own))
            notes.append(f"{problem}, so their values are from the exact formula.")
        elif folds and not fit.data.is_subsampled:
            scores = scores.updated(own, refitted_scores(fit, own, folds))
            notes.append(f"{problem}, so each was left out of a new fit.")
        else:
            warning = True
            notes.append(f"{problem}, and no new fits were made, so elpd may be too high.")
    return LeaveOneOut.of(fit, found, scores, notes=notes, warning=warning)


def _exact_scores(fit: Fit, rows: Indices) -> Floats:
    data = fit.data.rows
    scores = exact_scores(fit.model, data.take(rows))
    # A row that holds all of the noise is the worst predicted by far.
    worst = np.argmin(np.nan_to_num(scores[:, 0], nan=np.inf))
    held = data.observation_weights * (np.arange(len(data.y)) == rows[worst])
    if data is fit.data.source and not leaves_noise(fit.model, without(fit.model, held)):
        scores[worst] = np.nan
    return scores


def _scope(found: Reweighting) -> list[str]:
    """Say which draws were used, if not all."""
    n, notes = len(found.pareto_k), []
    if n > SMOOTHED_ROWS and (plain := np.isnan(found.pareto_k).sum()):
        notes.append(
            f"{plain:,} rows had nearly equal importance weights, which were used without "
            f"smoothing, on {found.first_pass_draws:,} draws."
        )
    return notes

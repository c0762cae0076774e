"""Which of several fits predicts best."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data.rows import Rows
from bayesreg.data.splits import subset, total_and_covariance, unit_totals
from bayesreg.errors import listing
from bayesreg.evaluation.loo import leave_one_out_together
from bayesreg.results.record import Fit

NOISE_ERRORS = 2.0
"""A difference of fewer standard errors than this is within noise."""
NEGLIGIBLE_ELPD = 4.0
"""Below this difference two models predict so alike that its standard error is too small to trust
(Sivula, Magnusson, Matamoros & Vehtari)."""


def compare(fits: Mapping[Any, Any], *, refit: bool = True, folds: Any = None) -> pd.DataFrame:
    """Rank fits of the same response by leave-one-out cross-validation.

    Parameters
    ----------
    fits : dict
        Sampled estimators by name. They may differ in prior, predictors and likelihood.
    refit, folds
        As for an estimator's `loo`. Every fit is given the same splits, and with groups the
        standard errors count groups.

    Returns
    -------
    DataFrame
        A row for each fit, best first, with nothing rounded: `rank`; `elpd`, its standard error
        `se`, and the effective number of parameters `p`; `elpd_diff` from the best, with the
        standard error `dse` of that paired difference; and a `verdict` in words.
        ``attrs["notes"]`` says what was held out, and how unreliable rows were handled.

    Examples
    --------
    >>> br.compare({"ridge": ridge, "lasso": lasso})  # doctest: +SKIP
    """
    results = _results(fits, own_folds=folds is None)
    loos = leave_one_out_together(list(results.values()), refit=refit, folds=folds)
    pointwise = np.array([loo.log_density for loo in loos])
    known = ~np.isnan(pointwise).any(axis=0)
    pointwise, rows = pointwise[:, known], subset(next(iter(results.values())).data.rows, known)
    elpd, covariance = total_and_covariance(pointwise, rows)
    order, names = np.argsort(-elpd, kind="stable"), list(results)
    # As in ArviZ: the sum of the units' weighted differences, and their spread with ddof 0.
    totals, units = unit_totals((pointwise - pointwise[order[0]]) * rows.w, rows)
    gap = totals.sum(axis=1)
    gap_error = np.sqrt((totals / units - gap[:, None] / units.sum()) ** 2 @ units)
    verdicts = [_verdict(*pair, names[order[0]]) for pair in zip(gap, gap_error, strict=True)]
    alike = np.flatnonzero(~_is_clear(gap, gap_error))
    verdicts[order[0]] = "best, but within noise" if len(alike) > 1 else "best"
    columns = {
        "rank": np.argsort(order),
        "elpd": elpd,
        "se": np.sqrt(np.diag(covariance)),
        "p": [loo.p for loo in loos],
        "elpd_diff": gap,
        "dse": gap_error,
        "verdict": [
            verdict + " (unreliable: high Pareto k)" * loo.warning
            for verdict, loo in zip(verdicts, loos, strict=True)
        ],
    }
    table = pd.DataFrame(columns, index=pd.Index(names, name="model", tupleize_cols=False))
    table.attrs["notes"] = [
        f"{name}: {note}" for name, loo in zip(names, loos, strict=True) for note in loo.notes
    ]
    if loos[0].held_out:
        table.attrs["notes"].insert(0, f"Cross-validation held out {loos[0].held_out}.")
    return table.iloc[order]


def _is_clear(gap: Any, error: Any) -> Any:
    return ~(np.abs(gap) < np.maximum(NOISE_ERRORS * error, NEGLIGIBLE_ELPD))


def _verdict(gap: float, error: float, best: object) -> str:
    return f"worse than {best}" if _is_clear(gap, error) else f"within noise of {best}"


def _results(estimators: Mapping[Any, Any], *, own_folds: bool) -> dict[Any, Fit]:
    """Return each estimator's fit, refusing any that cannot be compared with the first."""
    if not isinstance(estimators, Mapping) or len(estimators) < 2:
        raise ValueError("compare needs a dict of at least two fits, such as {'a': a, 'b': b}.")
    fits = {name: _result(name, estimator) for name, estimator in estimators.items()}
    (first, reference), *others = fits.items()
    for name, fit in others:
        if fault := _mismatch(reference, fit) or _split_mismatch(reference, fit, own_folds):
            raise ValueError(f"{listing([first, name])} cannot be compared: {fault}.")
    return fits


def _result(name: object, estimator: Any) -> Fit:
    final = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    fit = getattr(final, "result_", None)
    if not isinstance(fit, Fit):
        raise ValueError(f"{listing([name])} is not a fitted bayesreg estimator. Call fit first.")
    fit.posterior(f"Comparing {listing([name])}")
    return fit


def _split_mismatch(first: Fit, second: Fit, own_folds: bool) -> str:
    """Say why two fits of the same rows hold out different things, or return an empty string."""
    a, b = first.data.rows, second.data.rows
    if not _same_groups(a, b):
        return "their groups differ. Fit both with the same groups"
    if own_folds and not np.array_equal(a.folds, b.folds):  # type: ignore[arg-type]
        return "their folds differ. Pass folds= to compare, or fit both with the same folds"
    return ""


def _same_groups(a: Rows, b: Rows) -> bool:
    if a.groups is None or b.groups is None:
        return a.groups is b.groups
    pairs = np.unique(np.column_stack([a.groups, b.groups]), axis=0)
    return len(pairs) == a.n_groups == b.n_groups


def _mismatch(first: Fit, second: Fit) -> str:
    """Say why two fits' log densities are not of the same thing, or return an empty string."""
    a, b = first.data, second.data
    if a.source.shape[0] != b.source.shape[0]:
        return (
            f"they were fitted to different data, of {a.source.shape[0]:,} and "
            f"{b.source.shape[0]:,} rows"
        )
    if not np.array_equal(a.rows.y, b.rows.y):
        if a.is_subsampled or b.is_subsampled:
            return (
                "each keeps only a sample of its rows, and the samples differ. Fit both to the "
                "same partitions with the same random_state"
            )
        return (
            "they were fitted to different data. y must have the same values in the same order, "
            "on the same scale"
        )
    pairs = (a.rows.w, b.rows.w), (a.rows.counts, b.rows.counts)
    if not all(np.allclose(*pair, rtol=1e-12, atol=0) for pair in pairs):
        return "they were fitted to different data, since their row weights differ"
    masses = [fit.specification.likelihood.has_mass(a.rows.y) for fit in (first, second)]
    if not np.array_equal(masses[0], masses[1]):
        return "one gives y a density and the other a probability, which are in different units"
    return ""

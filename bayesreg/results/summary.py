"""The table of coefficients."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from bayesreg.model.estimates import Mode, Posterior
from bayesreg.numerics.diagnostics import Diagnostics, diagnose
from bayesreg.results.contrasts import Contrasts
from bayesreg.results.prediction.blocks import BLOCK_FLOATS
from bayesreg.results.prediction.classical import Classical
from bayesreg.results.prediction.predictor import check_interval
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Indices
from bayesreg.support.text import amount

_DESCRIBED = "sd", "lower", "upper", "p_positive"
_CHECKS = "ess_bulk", "ess_tail", "r_hat"


def summarise(
    fit: Fit, prob: float = 0.9, reference: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """Return a row for each predictor, in the user's units.

    Each level of a category with three or more is a difference from the unweighted mean of the
    levels, or from the level that `reference` gives for its column.

    The first column's name says what it shows. A MAP fit has only `mode`. A sampled fit has the
    posterior `mean` and `sd`, the equal-tailed interval from `lower` to `upper`, `p_positive`,
    `mcse_mean`, `ess_bulk`, `ess_tail` and `r_hat`. A Gaussian fit with no penalty also has the
    classical standard error, `se`. ``attrs`` holds the `estimate` in words, `prob`, the
    `weight_kind`, and the number of `observations` that the weights imply. A weighted fit's table
    shows the last two in its corner.
    """
    check_interval(prob)
    contrasts = Contrasts.of(fit.data.encoder, reference)
    point = contrasts.apply(fit.point[0])
    if isinstance(fit.estimate, Mode):
        return _table(fit, contrasts, {"mode": point}, estimate="posterior mode")
    columns, checks = _describe_rows(fit.estimate, contrasts, prob, fit.settings.threads)
    if (classical := Classical.of(fit)) is not None:
        columns = _describe_t(classical, contrasts, prob)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.where(columns["sd"] > 0, columns["sd"] / np.sqrt(checks["ess_bulk"]), 0.0)
    exact = fit.estimate.exact_mean is not None
    columns |= {"mcse_mean": np.zeros(len(point)) if exact else error} | checks
    return _table(fit, contrasts, {"mean": point} | columns, estimate="posterior mean", prob=prob)


def _describe_rows(
    posterior: Posterior, contrasts: Contrasts, prob: float, threads: int
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """Return `describe_draws` and the diagnostics of each row, from the row's own draws."""
    table = np.empty((len(_DESCRIBED) + len(_CHECKS), len(contrasts.names)))

    def record(rows: Indices, draws: Floats, found: Diagnostics) -> None:
        described = describe_draws(draws.reshape(-1, len(rows)), prob).values()
        table[:, rows] = [*described, *(getattr(found, name)[: len(rows)] for name in _CHECKS)]

    if contrasts.is_identity:
        record(contrasts.columns, posterior.beta, posterior.diagnose(threads))
    else:
        for rows, draws in contrasts.blocks(posterior.beta):
            record(rows, draws, diagnose(draws, threads=threads))
    values = iter(table)
    return {name: next(values) for name in _DESCRIBED}, {name: next(values) for name in _CHECKS}


def describe_draws(beta: Floats, prob: float) -> dict[str, Floats]:
    """Return `sd`, `lower`, `upper` and `p_positive` for draws of shape (draw, coefficient)."""
    count, p = beta.shape
    results, step = np.empty((4, p)), max(1, BLOCK_FLOATS // count)
    below, share = np.divmod(np.array([1 - prob, 1 + prob]) / 2 * (count - 1), 1)
    below = below.astype(int)
    for start in range(0, p, step):
        ranked = np.array(beta[:, start : start + step].T, order="C")
        ranked.sort()
        low, high = ranked[:, below], ranked[:, np.minimum(below + 1, count - 1)]
        results[:, start : start + step] = [
            ranked.std(axis=1, ddof=min(1, count - 1)),
            *(low + share * (high - low)).T,
            (ranked > 0).mean(axis=1),
        ]
    return dict(zip(_DESCRIBED, results, strict=True))


def _describe_t(classical: Classical, contrasts: Contrasts, prob: float) -> dict[str, Floats]:
    mean, dof = contrasts.apply(classical.point[0]), classical.dof
    errors = np.linalg.norm(contrasts.apply(classical.loadings), axis=0)
    inflation = 1 / math.sqrt(1 - 2 / dof) if dof > 2 else math.inf
    half_width = classical.multiplier(prob) * errors
    with np.errstate(invalid="ignore"):
        return {
            "sd": np.where(errors > 0, errors * inflation, 0.0),
            "se": errors,
            "lower": mean - half_width,
            "upper": mean + half_width,
            "p_positive": np.where(errors > 0, special.stdtr(dof, mean / errors), 0.0),
        }


def _table(
    fit: Fit, contrasts: Contrasts, columns: dict[str, Floats], **attrs: object
) -> pd.DataFrame:
    table = pd.DataFrame(columns, index=pd.Index(contrasts.names, name="predictor"))
    kind, n = fit.data.weight_kind, float(fit.data.source.shape[0])
    if fit.is_weighted:
        n = fit.outline.observations
        table.columns.name = f"{kind} weights, n = {amount(n)}"
    table.attrs.update(attrs.items(), weight_kind=kind, observations=n)
    return table

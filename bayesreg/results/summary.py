"""The table of coefficients."""

import math

import numpy as np
import pandas as pd
from scipy import special

from bayesreg.model.estimates import Mode
from bayesreg.results.prediction.blocks import BLOCK_FLOATS
from bayesreg.results.prediction.classical import Classical
from bayesreg.results.prediction.predictor import check_interval
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats
from bayesreg.support.text import amount


def summarise(fit: Fit, prob: float = 0.9) -> pd.DataFrame:
    """Return a row for each predictor, in the user's units.

    The first column's name says what it shows. A MAP fit has only `mode`. A sampled fit has the
    posterior `mean` and `sd`, the equal-tailed interval from `lower` to `upper`, `p_positive`,
    `mcse_mean`, `ess_bulk`, `ess_tail` and `r_hat`. A Gaussian fit with no penalty also has the
    classical standard error, `se`. ``attrs`` holds the `estimate` in words, `prob`, the
    `weight_kind`, and the number of `observations` that the weights imply. A weighted fit's table
    shows the last two in its corner.
    """
    check_interval(prob)
    if isinstance(fit.estimate, Mode):
        return _table(fit, {"mode": fit.estimate.beta}, estimate="posterior mode")
    mean, found, p = fit.point[0], fit.estimate.diagnose(fit.settings.threads), len(fit.names)
    classical = Classical.of(fit)
    if classical is None:
        columns = describe_draws(fit.draws("A summary").beta, prob)
    else:
        columns = _describe_t(classical, prob)
    exact = fit.estimate.exact_mean is not None
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.where(columns["sd"] > 0, columns["sd"] / np.sqrt(found.ess_bulk[:p]), 0.0)
    columns |= {
        "mcse_mean": np.zeros(p) if exact else error,
        "ess_bulk": found.ess_bulk[:p],
        "ess_tail": found.ess_tail[:p],
        "r_hat": found.r_hat[:p],
    }
    return _table(fit, {"mean": mean} | columns, estimate="posterior mean", prob=prob)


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
    return dict(zip(("sd", "lower", "upper", "p_positive"), results, strict=True))


def _describe_t(classical: Classical, prob: float) -> dict[str, Floats]:
    mean, errors, dof = classical.point[0], classical.standard_errors, classical.dof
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


def _table(fit: Fit, columns: dict[str, Floats], **attrs: object) -> pd.DataFrame:
    table = pd.DataFrame(columns, index=pd.Index(fit.names, name="predictor"))
    kind, n = fit.data.weight_kind, float(fit.data.source.shape[0])
    if fit.is_weighted:
        n = fit.outline.observations
        table.columns.name = f"{kind} weights, n = {amount(n)}"
    table.attrs.update(attrs.items(), weight_kind=kind, observations=n)
    return table

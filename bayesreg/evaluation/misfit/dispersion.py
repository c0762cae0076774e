"""Counts that vary more than their likelihood allows, which makes every interval too narrow."""

import numpy as np
from scipy import special

from bayesreg.engines import surrogate
from bayesreg.evaluation.misfit.unpenalised import Benchmark
from bayesreg.model.estimates import Mode

LEAST_DISPERSION = 1.5
FALSE_ALARMS = 1e-3
DRAWS = 40
"""The draws from which a fit's degrees of freedom are estimated."""


def overdispersion(benchmark: Benchmark, scale_is_given: bool) -> str:
    """Return a warning's message if the residuals are clearly too large, or else nothing."""
    likelihood = benchmark.model.likelihood
    if likelihood.overdispersed is None:
        return ""
    df = _degrees_of_freedom(benchmark)
    ratio, rival = _dispersion(benchmark, benchmark.fitted, df), benchmark.affordable
    # Shrinkage leaves residuals too, and they are no fault of the likelihood's.
    if ratio and rival and rival.exists:
        df = rival.model.problem.p + 1 + (0.0 if rival is benchmark else df)
        ratio = _dispersion(rival, rival.unpenalised, df)
    # A given scale may shrink too much, which only a fit of all the columns can rule out.
    if not ratio or (scale_is_given and not (rival is benchmark and benchmark.exists)):
        return ""
    return (
        f"The counts are over-dispersed: they vary {ratio:,.1f} times as much as the "
        f"{likelihood.name} likelihood allows. So its intervals are too narrow, and noise can pass "
        f"for effects. Use the negative binomial, with likelihood='{likelihood.overdispersed}'."
    )


def _dispersion(benchmark: Benchmark, point: Mode, df: float) -> float | None:
    """Return Pearson's dispersion if it is both large and significant.

    One is added to each variance that divides a residual. Otherwise a single count in a row with a
    tiny mean would be enough to raise the alarm.
    """
    rows, (_, score, curvature) = (
        benchmark.model.problem.rows,
        surrogate.evaluate(benchmark.model, point),
    )
    residuals, variances, w = score / rows.w, curvature / rows.w, rows.w
    left = 1 - df / rows.counts.sum()
    if not left > 0:
        return None
    expected = w @ (variances / (1 + variances))
    ratio = w @ (residuals**2 / (1 + variances)) / expected / left
    # Satterthwaite's approximation, with the fourth moment of a Poisson count.
    noise = (w**2 / rows.counts) @ ((2 * variances**2 + variances) / (1 + variances) ** 2)
    dof = 2 * expected**2 / noise * left
    clear = ratio > LEAST_DISPERSION and special.chdtrc(dof, dof * ratio) < FALSE_ALARMS
    return float(ratio) if clear else None


def _degrees_of_freedom(benchmark: Benchmark) -> float:
    """Return the effective number of parameters: the trace of the hat matrix, roughly."""
    estimate, rows = benchmark.estimate, benchmark.model.problem.rows
    if isinstance(estimate, Mode):
        return 1.0 + min(int(np.count_nonzero(estimate.beta)), len(rows.y) / 2)
    model, centre = benchmark.model, benchmark.fitted
    eta, curvature = surrogate.predictor(model, centre), surrogate.evaluate(model, centre)[2]
    return float(np.mean([curvature @ (draw - eta) ** 2 for draw in benchmark.predictors(DRAWS)]))

"""A prior that shrinks away a signal which the unpenalised fit clearly predicts.

One τ serves all the coefficients. If a few must be huge and many are nil, the posterior can prefer
to call the signal noise.
"""

import numpy as np
from scipy import special

from bayesreg.data.squares import reduce_squares
from bayesreg.engines import surrogate
from bayesreg.errors import listing
from bayesreg.evaluation.misfit.unpenalised import Benchmark

LEAST_RATIO = 1.2
"""The least loss, over the unpenalised fit's expected loss on new rows, that is worth a warning."""
FALSE_ALARMS = 1e-4
SCREEN = 0.05
"""The p-value at which the quadratic, which can understate a gain, calls for the real fit."""
DRAWS = 400
"""The draws whose predictions are averaged, once a cheaper test has found cause."""


def suppressed_signal(benchmark: Benchmark, prior: str) -> str:
    """Return a warning's message if the unpenalised fit predicts clearly better, or nothing."""
    if not benchmark.exists:
        return ""
    model, fitted, problem = benchmark.model, benchmark.fitted, benchmark.model.problem
    # The quadratic at the fit shows what is to be had, for the price of one Gram matrix.
    quadratic = surrogate.linearise(model, fitted)
    squares, beta = reduce_squares(quadratic.problem), problem.to_working(fitted.beta, 0.0)[0]
    own, rest = squares.rss(beta), squares.rest + model.noise_floor
    # The rows of a group may be all but copies, so only the groups count as evidence.
    units = problem.source.n_groups or problem.n
    left = units - problem.p - problem.fit_intercept
    noise = rest / left if model.likelihood.has_sigma else 1.0
    if not (left > 0 and noise > 0 and _p_value((own - rest) / noise, problem.p, left) < SCREEN):
        return ""
    if model.likelihood.quadratic:
        ridge = surrogate.decompose(model)
        best = surrogate.ridge_fit(model, ridge, surrogate.NO_PENALTY, fitted)
        rest = ridge.rest + model.noise_floor
    else:
        best = benchmark.unpenalised
        own, rest = _loss(benchmark), _loss(Benchmark(model, best))
        noise = max(rest / left, 0.0 if model.likelihood.has_sigma else 1.0)
    # Mallows's and Akaike's estimate, with the allowance for new rows of X.
    expected = rest + 2 * (problem.p + 1) * noise * units / left
    is_significant = _p_value((own - rest) / noise, problem.p, left) < FALSE_ALARMS
    if not (own > LEAST_RATIO * expected and is_significant):
        return ""
    lost = np.abs(problem.to_working(best.beta - fitted.beta, 0.0)[0]) * np.sqrt(problem.variances)
    order = np.argsort(-lost)[: np.count_nonzero(lost > lost.max() / 4)]
    remedies = "centre a predictor before squaring it, or use the columns' difference"
    if not problem.standardize:
        remedies = "set standardize=True, " + remedies
    return (
        f"The {prior} prior suppresses a signal in "
        f"{listing(problem.kept_names[j] for j in sorted(order))}: the fit's error is "
        f"{own / expected:,.1f} times what "
        f"{'least squares' if model.likelihood.quadratic else 'maximum likelihood'} can expect on "
        "new rows. The signal needs far larger coefficients than the other columns do. To fix "
        f"that, {remedies}. Or give those columns a penalty_factor of 0."
    )


def _p_value(drop: float, p: int, left: float) -> float:
    """Make the F test of a drop in the scaled deviance."""
    return float(special.fdtrc(p, left, max(drop, 0.0) / p))


def _loss(fit: Benchmark) -> float:
    """Return the deviance, or under additive noise the RSS with its outliers discounted."""
    model, point = fit.model, fit.fitted
    rows, likelihood = model.problem.rows, model.likelihood
    if likelihood.additive:
        _, score, curvature = surrogate.evaluate(model, point)
        return float(point.sigma**2 * np.sum(score**2 / curvature))
    # Between two modes, the mean coefficients can fit far better than the fit's own predictions.
    total, count = np.zeros(len(rows.y)), 0
    with np.errstate(over="ignore", divide="ignore"):
        for eta in fit.predictors(DRAWS):
            total, count = total + likelihood.mean(eta), count + 1
        average = likelihood.link(total / count)
    eta = np.where(np.isfinite(average), average, surrogate.predictor(model, point))
    return float(
        point.sigma**2 * rows.w @ likelihood.deviance(rows.y, eta, point.sigma, point.shape)
    )

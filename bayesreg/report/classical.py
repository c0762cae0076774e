"""The section that puts the classical estimates beside the posterior."""

from dataclasses import replace

import numpy as np
from scipy import linalg, special

from bayesreg.data.squares import augmented_gram
from bayesreg.engines.modes import find_mode, has_mode
from bayesreg.engines.restarts import HAS_CONVEX_START
from bayesreg.priors import Normal
from bayesreg.report.effects import Effects
from bayesreg.report.page import Cell, Section, Stacked, Table
from bayesreg.report.words import PROB, span, spoken
from bayesreg.results.contrasts import Contrasts
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Mask
from bayesreg.support.text import number, percent

TITLE = "Beside the classical estimates"
MOST_COLUMNS, MOST_PRODUCTS = 1000, 5e9
"""Beyond these the unpenalised fit would take longer than the rest of the report."""
_NULL = 1e-11
"""A direction with a smaller share of the information is one that the data do not identify."""
_SEPARATED = 30.0
"""A larger standard error, in units of σ, marks an estimate that is really infinite."""


def classical_section(effects: Effects) -> Section:
    """Compare the fit with the unpenalised estimate, and with the classical penalised one."""
    fit, model = effects.fit, effects.fit.model
    method = "Least squares" if model.likelihood.quadratic else "Maximum likelihood"
    columns: dict[str, list[Cell]] = {"This fit": [effects.estimate(j) for j in effects.shown]}
    sentences = [f"{method} uses no prior, so it follows the noise in the data more closely."]
    if obstacle := _obstacle(fit):
        sentences.append(f"It is not shown, because {obstacle}.")
    else:
        point, reach = (values[effects.shown] for values in unpenalised(fit))
        columns[method] = [
            Stacked(number(b), span(b - r, b + r)) if np.isfinite(r) else "–"
            for b, r in zip(point, reach, strict=True)
        ]
        sentences.append(
            "A dash marks an effect that it cannot estimate." * (not np.isfinite(reach).all())
        )
    if fit.lam and not effects.is_mode and has_mode(fit.at_own_lam(model)):
        mode = find_mode(fit.at_own_lam(model), replace(fit.settings, max_iter=None))
        name = f"Classical {spoken(model.prior.name)}"
        if mode.converged:
            columns[name] = [number(b) for b in effects.contrasts.apply(mode.beta)[effects.shown]]
            sentences.append(
                f"{name} is the single best value under the penalty λ = {number(fit.lam)}."
            )
    rows = zip((effects.names[j] for j in effects.shown), *columns.values(), strict=True)
    table = Table(
        ["Predictor", *columns],
        list(rows) if len(columns) > 1 else [],
        f"Effects per unit, with {percent(PROB)} intervals. {effects.omission}",
    )
    return Section(TITLE, [" ".join(sentences), table])


def _obstacle(fit: Fit) -> str:
    problem = fit.model.problem
    n, p = problem.source.shape[0], problem.p
    if not p:
        return "no predictor varies"
    if p + problem.fit_intercept >= min(n, problem.n):
        return "it has no answer unless there are more rows than coefficients"
    if p > MOST_COLUMNS or (n * p * p > MOST_PRODUCTS and not fit.model.likelihood.quadratic):
        return "it would take too long on data of this size"
    if not HAS_CONVEX_START.is_met(fit.model):
        return "this likelihood may have several peaks"
    return ""


def unpenalised(fit: Fit) -> tuple[Floats, Floats]:
    """Return each summary row's maximum-likelihood estimate, and its interval's half-width.

    The half-width is infinite for an effect that the data do not identify.
    """
    problem, likelihood = fit.model.problem, fit.model.likelihood
    to_rows = Contrasts.of(fit.data.encoder).apply(problem.to_user(np.eye(problem.p), 0.0)[0]).T
    if likelihood.quadratic:
        gram = augmented_gram(problem)
        inverse, identified, rank = _invert(gram[:-1, :-1], fit, to_rows)
        beta = inverse @ gram[:-1, -1]
        dof = problem.n - rank - problem.fit_intercept
        noise = np.sqrt(max(gram[-1, -1] - beta @ gram[:-1, -1], 0.0) / dof)
        multiplier = special.stdtrit(dof, (1 + PROB) / 2) * noise
    else:
        beta, information = _maximise_likelihood(fit)
        inverse, identified, _ = _invert(information, fit, to_rows)
        multiplier = special.ndtri((1 + PROB) / 2)
    errors = np.sqrt(np.maximum(np.sum((to_rows @ inverse) * to_rows, axis=1), 0.0))
    if likelihood.bounded:
        identified &= errors * fit.outline.effect_spread < _SEPARATED * fit.sigma
    return to_rows @ beta, np.where(identified, multiplier * errors, np.inf)


def _maximise_likelihood(fit: Fit) -> tuple[Floats, Floats]:
    """Return the working coefficients, and their observed information with the intercept free."""
    # A penalty too small to see picks one answer where columns are dependent.
    model = replace(fit.model, prior=Normal(lam=1e-6 * fit.model.problem.variances.min()))
    problem, mode = model.problem, find_mode(model, replace(fit.settings, max_iter=None))
    rows, z = problem.rows, problem.matrix()
    eta, step = rows.x @ mode.beta + mode.intercept + rows.shift, 1e-4 * mode.sigma
    scores = [
        model.likelihood.evaluate(rows.y, rows.w, shifted, mode.sigma, mode.shape)[1]
        for shifted in (eta - step, eta + step)
    ]
    # The kernel's own curvature is only a bound for a likelihood that is not convex.
    curvature = (scores[0] - scores[1]) / (2 * step) * mode.converged
    if problem.fit_intercept and curvature.any():
        z -= curvature @ z / curvature.sum()
    return problem.to_working(mode.beta, mode.intercept)[0], z.T @ (z * curvature[:, None])


def _invert(information: Floats, fit: Fit, to_rows: Floats) -> tuple[Floats, Mask, int]:
    """Return a generalised inverse, which rows of the summary it identifies, and its rank."""
    lengths = np.sqrt(fit.model.problem.variances)
    values, vectors = linalg.eigh(information / np.outer(lengths, lengths))
    seen, vectors = values > _NULL * max(values[-1], 0.0), vectors / lengths[:, None]
    unseen = linalg.norm(to_rows @ vectors[:, ~seen], axis=1)
    identified = unseen < 1e-5 * linalg.norm(to_rows / lengths, axis=1)
    return (vectors[:, seen] / values[seen]) @ vectors[:, seen].T, identified, int(seen.sum())

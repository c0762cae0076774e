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
            columns[name] = [number(b) for b in mode.beta[effects.shown]]
            sentences.append(
                f"{name} is the single best value under the penalty λ = {number(fit.lam)}."
            )
    rows = zip((fit.names[j] for j in effects.shown), *columns.values(), strict=True)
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
    """Return the maximum-likelihood coefficients, and the half-widths of their intervals.

    The half-width is infinite for a coefficient that the data do not identify. Only differences
    between a category's levels are, so their mean over the rows is put where the fit has it.
    """
    problem, likelihood = fit.model.problem, fit.model.likelihood
    if likelihood.quadratic:
        gram = augmented_gram(problem)
        inverse, identified, rank = _invert(gram[:-1, :-1], fit)
        beta = inverse @ gram[:-1, -1]
        dof = problem.n - rank - problem.fit_intercept
        noise = np.sqrt(max(gram[-1, -1] - beta @ gram[:-1, -1], 0.0) / dof)
        multiplier = special.stdtrit(dof, (1 + PROB) / 2) * noise
    else:
        beta, information = _maximise_likelihood(fit)
        inverse, identified, _ = _invert(information, fit)
        multiplier = special.ndtri((1 + PROB) / 2)
    centring = _level_centring(fit)
    beta = centring @ beta + (np.eye(problem.p) - centring) @ problem.to_working(*fit.point)[0]
    errors = np.sqrt(np.maximum(np.sum((centring @ inverse) * centring, axis=1), 0.0))
    if likelihood.bounded:
        identified &= errors * np.sqrt(problem.variances) < _SEPARATED * fit.sigma
    point, reach = np.zeros(len(fit.names)), np.full(len(fit.names), np.inf)
    point[problem.kept] = beta / problem.scale
    reach[problem.kept] = np.where(identified, multiplier * errors / problem.scale, np.inf)
    return point, reach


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


def _invert(information: Floats, fit: Fit) -> tuple[Floats, Mask, int]:
    """Return a generalised inverse, which centred coefficients it identifies, and its rank."""
    lengths = np.sqrt(fit.model.problem.variances)
    values, vectors = linalg.eigh(information / np.outer(lengths, lengths))
    seen, vectors = values > _NULL * max(values[-1], 0.0), vectors / lengths[:, None]
    unseen = linalg.norm(_level_centring(fit) @ vectors[:, ~seen], axis=1) * lengths
    return (vectors[:, seen] / values[seen]) @ vectors[:, seen].T, unseen < 1e-5, int(seen.sum())


def _level_centring(fit: Fit) -> Floats:
    """Return the map of working coefficients that subtracts each category's mean over the rows."""
    problem, encoder = fit.model.problem, fit.data.encoder
    centring, shares = np.eye(problem.p), problem.moments.mean[problem.kept]
    for position, name in enumerate(encoder.inputs):
        coding = getattr(encoder.categories.get(name), "coding", "")
        if problem.fit_intercept and coding in ("each", "term"):
            levels = np.flatnonzero(encoder.groups[problem.kept] == position)
            scale = problem.scale[levels]
            centring[np.ix_(levels, levels)] -= np.outer(scale, shares[levels] / scale)
    return centring

"""The section on how much the conclusions owe to the prior, found by fitting again."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from bayesreg.engines import dispatch
from bayesreg.engines.modes import find_mode
from bayesreg.model import Model
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.numerics.diagnostics import diagnose
from bayesreg.report.effects import Effects
from bayesreg.report.page import Block, Finding, Section, Table
from bayesreg.report.words import join
from bayesreg.results.scales import term_tau
from bayesreg.support.arrays import Floats
from bayesreg.support.text import number

TITLE = "Does the prior matter?"
ROWS = 10
CHAINS, DRAWS = 2, 250
"""A short run is enough to see a shift of one posterior standard deviation."""


class Refit(NamedTuple):
    """Some coefficients under another prior, and their Monte Carlo errors."""

    point: Floats
    error: Floats


def sensitivity_section(effects: Effects) -> Section:
    """Refit with the prior half and twice as wide, and compare the largest effects."""
    fit, shown = effects.fit, effects.shown[:ROWS]
    if not len(shown):
        return Section(TITLE, [effects.omission])
    if not fit.is_penalised:
        return Section(TITLE, ["No effect is pulled towards zero, so there is no prior to vary."])
    tighter, looser = (_refit(effects, _rescaled(effects, width)) for width in (0.5, 2.0))
    point = effects.point[shown]
    if effects.is_mode:
        yardstick, rule = np.abs(point) / 2, "by more than half of its size"
    else:
        yardstick = effects.summary["sd"].to_numpy()[shown]
        rule = "by more than its own uncertainty"
    moves = np.array([np.abs(refit.point - point) - 2 * refit.error for refit in (tighter, looser)])
    sensitive = moves.max(axis=0) > yardstick
    rows = [
        [effects.names[j], *map(number, values), Finding("caution", "moves") if moved else "holds"]
        for j, moved, *values in zip(
            shown, sensitive, tighter.point, point, looser.point, strict=True
        )
    ]
    noise = " That is one standard deviation, beyond the noise of these short refits." * bool(
        tighter.error.any()
    )
    blocks: list[Block] = [
        "The model was fitted twice more, with a prior half as wide and twice as wide as the one "
        "in use. The more an effect changes, the more it rests on the prior and not on the "
        "data.",
        Table(
            ["Predictor", "Tighter prior", "This fit", "Looser prior", ""],
            rows,
            f"The largest effects, per unit. An effect moves if it changes {rule}.{noise}",
        ),
    ]
    if sensitive.any():
        names = join((effects.names[j] for j in shown[sensitive]), 3)
        text = f"A tighter or looser prior would noticeably change the effect of {names}."
        return Section(TITLE, blocks, Finding("caution", "The prior matters.", text))
    text = f"With a prior half or twice as wide, no large effect is seen to move {rule}."
    return Section(TITLE, blocks, Finding("good", "The prior's width is not decisive.", text))


def _rescaled(effects: Effects, width: float) -> Model:
    """Return the model with each τ held at `width` times its fitted value."""
    fit, model = effects.fit, effects.fit.model
    prior, estimate = model.prior, fit.estimate
    if prior.lam is not None:
        return model.with_lam(prior.lam / width ** (1 if prior.tau_follows_sigma else 2))
    if not isinstance(estimate, Mode) and estimate.categories:
        return _with_scales_held(model, estimate, width)
    is_learned = not isinstance(estimate, Mode) and "tau" in estimate.scalars
    tau = np.median(estimate.scalars["tau"]) if is_learned else model.tau_at(fit.sigma)  # type: ignore[union-attr]
    return replace(model, prior=clone(prior).set_params(tau=float(width * tau)))


def _with_scales_held(model: Model, posterior: Posterior, width: float) -> Model:
    """Fix one τ for all the terms, and put the ratios of their own into the columns' units."""
    taus = [np.median(term_tau(posterior, term.category)) for term in model.terms]
    problem, stretch = model.problem, np.ones(model.problem.p)
    for term, tau in zip(model.terms, taus, strict=True):
        stretch[np.flatnonzero(problem.penalised)[term.columns]] = tau / taus[0]
    problem = replace(
        problem, scale=problem.scale / stretch, variances=problem.variances * stretch**2
    ).with_moments(problem.moments)
    prior = clone(model.prior).set_params(tau=float(width * taus[0]))
    return replace(model, problem=problem, prior=prior)


def _refit(effects: Effects, model: Model) -> Refit:
    shown = effects.shown[:ROWS]
    settings = replace(effects.fit.settings, engine="native", max_iter=None)
    if effects.is_mode:
        return Refit(
            effects.contrasts.apply(find_mode(model, settings).beta)[shown], np.zeros(len(shown))
        )
    short = replace(settings, chains=CHAINS, draws=DRAWS, tune=DRAWS, check_convergence=False)
    posterior = dispatch.sample(model, short)
    draws = effects.contrasts.apply(posterior.beta)[..., shown]
    error = np.nan_to_num(draws.std(axis=(0, 1)) / np.sqrt(diagnose(draws).ess_bulk))
    point = effects.contrasts.apply(posterior.mean[0])[shown]
    return Refit(point, error * (posterior.exact_mean is None))

"""Choosing an engine, running it, and saying when it fell short."""

from dataclasses import replace

import numpy as np

from bayesreg.data.intake import Dataset
from bayesreg.diagnostics import MAX_R_HAT, MIN_ESS
from bayesreg.engines import exact
from bayesreg.engines.ridge import is_conjugate
from bayesreg.errors import ConvergenceWarning, ModelWarning, listing, warn
from bayesreg.fitted import Fit
from bayesreg.memory import require_memory
from bayesreg.misfit import find_misfits
from bayesreg.model import Model, Specification
from bayesreg.peak import fit_demand
from bayesreg.posterior import Mode, Posterior
from bayesreg.propriety import check_model
from bayesreg.settings import Settings
from bayesreg.threads import blas_for


def fit(specification: Specification, settings: Settings, data: Dataset) -> Fit:
    """Fit a model to checked data."""
    with blas_for(data.source.shape):
        return _fit(specification, settings, data)


def _fit(specification: Specification, settings: Settings, data: Dataset) -> Fit:
    model = specification.bind(data)
    require_memory(*fit_demand(model, settings, data.rows))
    check_model(model, settings.method)
    estimate: Posterior | Mode
    scale_is_given = model.hyperprior is None
    if settings.method == "sample":
        estimate = sample(model, settings)
        if trouble := sampling_trouble(estimate, model.problem.names, settings):
            warn_unconverged(trouble)
        sigma = float(np.median(estimate.scalars.get("sigma", model.sigma or 1.0)))
        lams = estimate.scalars.get("lam")
        lam = _fixed_lam(model, sigma) if lams is None else float(np.median(lams))
    else:
        from bayesreg.engines import tuning

        if model.hyperprior is not None:
            model = model.with_lam(tuning.choose_lam(model, settings))
        estimate = find_mode(model, settings)
        sigma = model.sigma or tuning.residual_scale(model, estimate, settings)
        lam = _fixed_lam(model, estimate.sigma)
    misfits = find_misfits(model, estimate, data.rows, scale_is_given)
    for message in misfits:
        warn(message, ModelWarning)
    # Copied only now that the engine's working copy is gone, so that the two never coexist.
    rows = data.rows.copy()
    data = replace(data, rows=rows, source=rows if data.source is data.rows else data.source)
    return Fit(specification, settings, data, estimate, sigma, lam, misfits)


def sample(model: Model, settings: Settings) -> Posterior:
    """Draw from a checked model's posterior, with the engine that the settings ask for."""
    require_memory(*fit_demand(model, settings))
    if settings.engine == "pymc":
        from bayesreg.engines.pymc import nuts

        return nuts.sample(model, settings)
    if is_conjugate(model):
        return exact.sample(model, settings)
    from bayesreg.engines import gibbs

    return gibbs.sample(model, settings)


def find_mode(model: Model, settings: Settings) -> Mode:
    """Find the mode of a checked model whose τ is not learned, and warn if the search failed."""
    if settings.engine == "pymc":
        from bayesreg.engines.pymc.mode import find_mode as search
    else:
        from bayesreg.engines.descent import find_mode as search
    mode = search(model, settings)
    if not mode.converged:
        warn_unconverged(
            "The optimiser stopped before it reached the mode, so the coefficients are not exact. "
            "Raise max_iter, or use a larger lam."
        )
    return mode


def sampling_trouble(posterior: Posterior, names: tuple[str, ...], settings: Settings) -> str:
    """Say what is wrong with the draws and what to do about it, or return an empty string."""
    messages = []
    if divergences := int(np.sum(posterior.stats.get("diverging", 0))):
        messages.append(
            f"NUTS diverged in {divergences:,} draws, so it may have missed part of the posterior. "
            "Use engine='native', which cannot diverge."
        )
    if posterior.misses_modes:
        remedy = (
            "Use engine='native', which jumps between modes."
            if posterior.sampler == "nuts"
            else "Centre predictors before multiplying them, standardise them, and check for "
            "mistyped values. Or choose a mode by fixing lam or tau."
        )
        messages.append(
            "The posterior has separate modes, and the chains did not move between them. Up to "
            f"{posterior.missed_mass:.0%} of its mass is missed or misplaced. {remedy}"
        )
    if settings.check_convergence and posterior.sampler != "exact":
        found = posterior.diagnose(settings.threads)
        if count := int(found.failing.sum()):
            labels = np.array([*names, *posterior.scalars])
            worst = labels[np.argsort(-found.shortfall)[:count]]
            remedy = (
                "Leave draws=None to sample until the chains converge."
                if settings.draws is not None
                else "The cap on iterations was reached. Raise max_iter, fix lam or sigma, or "
                "remove near-duplicate predictors."
            )
            messages.append(
                f"The chains have not converged for {listing(worst)}: R-hat is up to "
                f"{np.nanmax(found.r_hat):.3f} (at most {MAX_R_HAT} is needed) and the effective "
                f"sample size is down to {np.nanmin([found.ess_bulk, found.ess_tail]):.0f} (at "
                f"least {MIN_ESS}). {remedy}"
            )
    return " ".join(messages)


def warn_unconverged(message: str) -> None:
    """Issue a ConvergenceWarning that points at the user's own line."""
    warn(message, ConvergenceWarning)


def _fixed_lam(model: Model, sigma: float) -> float | None:
    if model.prior.lam is not None:
        return float(model.prior.lam * model.weight_unit)
    if not model.is_penalised:
        return None if model.prior.no_mode else 0.0
    lam = model.prior.lam_from(model.tau_at(sigma), sigma, model.context)
    return None if lam is None else float(lam * model.weight_unit)

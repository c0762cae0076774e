"""Choosing an engine, running it, and saying when it fell short."""

import importlib

import numpy as np

from bayesreg.engines.peak import fit_demand
from bayesreg.engines.requirements import Algorithm, Requirement, choose, provided
from bayesreg.engines.ridge import has_exact_posterior
from bayesreg.engines.settings import Settings
from bayesreg.errors import ConvergenceWarning, listing, warn
from bayesreg.model import Model
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.numerics.diagnostics import MAX_R_HAT, MIN_ESS
from bayesreg.support.memory import require_memory

# Each is named by its module, which is imported only if it is chosen.
EXACT = Algorithm(
    "the exact sampler", (Requirement("ridge with one scale", has_exact_posterior),), "exact"
)
CHAINS = Algorithm("the native sampler", (), "mcmc")
NUTS = Algorithm(
    "the PyMC engine",
    (provided("prior", "pymc_density"), provided("likelihood", "pymc_distribution")),
    "pymc.nuts",
)


def sample(model: Model, settings: Settings) -> Posterior:
    """Draw from a checked model's posterior, with the engine that the settings ask for."""
    require_memory(*fit_demand(model, settings))
    module = choose([NUTS] if settings.engine == "pymc" else [EXACT, CHAINS], model).implementation
    return importlib.import_module(f"bayesreg.engines.{module}").sample(model, settings)


def find_mode(model: Model, settings: Settings) -> Mode:
    """Find the mode of a checked model whose τ is not learned, and warn if the search failed."""
    if settings.engine == "pymc":
        from bayesreg.engines.pymc.mode import find_mode as search
    else:
        from bayesreg.engines.modes import find_mode as search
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
            labels = np.array([*names, *posterior.labelled])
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

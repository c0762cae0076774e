"""The native search for posterior modes."""

from bayesreg.engines.collapse import refuse_collapse
from bayesreg.engines.modes.closed_form import ridge_mode
from bayesreg.engines.modes.convex import Convex
from bayesreg.engines.modes.multistart import MultiStart
from bayesreg.engines.ridge import is_conjugate
from bayesreg.engines.settings import Settings
from bayesreg.model import Model
from bayesreg.model.estimates import Mode


def find_mode(model: Model, settings: Settings) -> Mode:
    """Return the joint mode of a checked model whose τ is not learned, to rounding error.

    Where the density is not log-concave, it is the highest of the modes from several starts.
    """
    if is_conjugate(model):
        return ridge_mode(model)
    convex = Convex(model, 0.0, settings.max_iter)
    modes = MultiStart(convex)
    peak = modes.best(model, penalty_at(model, modes.ascent.family.sigma))
    if peak.collapsed:
        raise refuse_collapse(model)
    details = {"sigma": peak.sigma, "shape": peak.shape, "converged": peak.converged}
    iterations = max(convex.solver.iterations, 1)
    return model.mode(peak.beta, peak.intercept, iterations=iterations, **details)


def penalty_at(model: Model, sigma: float) -> float:
    """Return the λ that a model's fixed `lam` or `tau` amounts to at this σ."""
    if not model.is_penalised:
        return 1.0
    prior = model.prior
    return float(prior.lam or prior.lam_from(model.tau_at(sigma), sigma, model.context))

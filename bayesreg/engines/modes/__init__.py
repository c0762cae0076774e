"""The native search for posterior modes."""

from bayesreg.engines.collapse import refuse_collapse
from bayesreg.engines.modes import convex, joint
from bayesreg.engines.modes.closed_form import ridge_mode
from bayesreg.engines.modes.multistart import MultiStart
from bayesreg.engines.requirements import Algorithm, Requirement, choose
from bayesreg.engines.ridge import is_conjugate
from bayesreg.engines.settings import Settings
from bayesreg.model import Model
from bayesreg.model.estimates import Mode


def find_mode(model: Model, settings: Settings) -> Mode:
    """Return the joint mode of a checked model whose τ is not learned, to rounding error.

    Where the density is not log-concave, it is the highest of the modes from several starts.
    """
    return choose(SOLVERS, model).implementation(model, settings)


def has_mode(model: Model) -> bool:
    """Say whether any solver serves the model."""
    return any(not solver.unmet(model) for solver in SOLVERS)


def _ascend(model: Model, settings: Settings) -> Mode:
    start = convex.Convex(model, 0.0, settings.max_iter)
    modes = MultiStart(start)
    peak = modes.best(model, penalty_at(model, modes.ascent.family.sigma))
    if peak.collapsed:
        raise refuse_collapse(model)
    details = {"sigma": peak.sigma, "shape": peak.shape, "converged": peak.converged}
    iterations = max(start.solver.iterations, 1)
    return model.mode(peak.beta, peak.intercept, iterations=iterations, **details)


SOLVERS = [
    Algorithm(
        "ridge's closed form",
        (Requirement("a Gaussian likelihood with a normal or flat prior", is_conjugate),),
        lambda model, settings: ridge_mode(model),
    ),
    Algorithm("the native optimiser", (*convex.REQUIRES, *joint.REQUIRES), _ascend),
]


def penalty_at(model: Model, sigma: float) -> float:
    """Return the λ that a model's fixed `lam` or `tau` amounts to at this σ."""
    if not model.is_penalised:
        return 1.0
    prior = model.prior
    return float(prior.lam or prior.lam_from(model.tau_at(sigma), sigma, model.context))

"""Looking for posterior modes that a chain from β = 0 would not find.

Such a chain settles in the nearest mode, and R-hat cannot see any other. These searches are cheap
and approximate. They only suggest where else to start, and short chains then weigh each place.
"""

from dataclasses import replace

import numpy as np

from bayesreg.engines import surrogate
from bayesreg.engines.propriety import has_many_levels
from bayesreg.engines.starts.least_squares import Outlook, outlook
from bayesreg.engines.starts.profile import along_profile
from bayesreg.engines.starts.robust import robust_fit
from bayesreg.engines.starts.start import Start, Typical
from bayesreg.engines.starts.subsets import from_subsets
from bayesreg.model import Model
from bayesreg.model.estimates import Mode

__all__ = ["Start", "Typical", "find_starts"]

PILOT_STEPS = 3
"""Steps of reweighted least squares. A few are enough to show where the signal lies."""


def find_starts(model: Model) -> list[Start]:
    """Return the places that are worth a chain of their own. Most models have none."""
    if has_many_levels(model.problem):
        return _without_levels(model)
    if not model.problem.p or not surrogate.is_affordable(model):
        return []
    if model.likelihood.convex and not _prior_can_split(model):
        return []
    pilots = [_pilot(model)]
    starts = []
    if not model.likelihood.convex and (robust := robust_fit(model, pilots[0])):
        starts.append(Start.matching(model, robust))
        pilots.append(robust)
    for pilot in pilots if _prior_can_split(model) else []:
        quadratic = surrogate.linearise(model, pilot)
        # A scale of the user's own can dig a valley anywhere, by being far from what the data say.
        is_default = model.prior.tau is None and model.prior.lam is None
        signal_is_even, columns_are_distinct = outlook(quadratic) if is_default else Outlook()
        if model.hyperprior is not None and not signal_is_even:
            starts += along_profile(model, quadratic, pilot)
        if not model.prior.convex and not columns_are_distinct:
            starts += from_subsets(model, quadratic, pilot)
    return starts


def _without_levels(model: Model) -> list[Start]:
    """Search the other columns alone, with the levels' effects left in the noise."""
    problem = model.problem
    others = problem.select(problem.category == 0)
    if not others.p:
        return []
    rows, columns = replace(problem.rows, x=problem.rows.x[:, others.kept]), others.kept
    narrow = replace(others, source=rows, names=tuple(others.kept_names), kept=np.arange(others.p))
    starts = []
    for point, tau in find_starts(replace(model, problem=narrow)):
        beta = np.zeros(len(problem.names))
        beta[columns] = point.beta
        starts.append(Start(replace(point, beta=beta), tau))
    return starts


def _prior_can_split(model: Model) -> bool:
    """Say whether the prior can give the posterior several modes. A fixed convex one cannot."""
    return model.is_penalised and (model.hyperprior is not None or not model.prior.convex)


def _pilot(model: Model) -> Mode:
    """Return a rough fit, at which to take the likelihood as quadratic."""
    problem, likelihood = model.problem, model.likelihood
    sigma = model.sigma or problem.response_scale or 1.0
    if likelihood.quadratic:
        return Mode(0 * problem.moments.mean[:-1], 0.0, sigma)
    null = surrogate.null_fit(model, sigma, likelihood.typical_shape)
    return surrogate.climb(model, null, surrogate.even_tau(model), PILOT_STEPS)

"""Where both optimisers start again, when a density can have more than one mode.

The first start is always the convex solution: the lasso for a prior that is not convex, and a
Gaussian fit for a heavy-tailed likelihood.
"""

from typing import NamedTuple

from bayesreg.engines.inliers import inlier_weights
from bayesreg.engines.requirements import Requirement
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

LEVEL = 1e-6
"""A later mode replaces an earlier one only if its log density is higher by more than rounding."""
PILOT_STEPS = 30
"""Separable classes have no unpenalised fit. By then their coefficients are large enough."""
_NEGLIGIBLE = 1e-12
"""Enough of a ridge to resolve dependent columns, and too little to shrink a weak direction."""

HAS_CONVEX_START = Requirement(
    "a likelihood that is `convex`, or `additive` so that least squares can start it",
    lambda model: model.likelihood.convex or model.likelihood.additive,
)


class Restart(NamedTuple):
    """A convex fit to climb from.

    Attributes
    ----------
    weights : ndarray or None
        The row weights of that fit, if they are not the model's own.
    ridge : float or None
        If given, the fit has a ridge penalty of this negligible λ, in place of the model's own.
    """

    weights: Floats | None
    ridge: float | None


def restarts(model: Model) -> list[Restart]:
    """Return the starts to try after the first. They do not depend on λ."""
    problem, context = model.problem, model.context
    inliers = inlier_weights(problem) if model.likelihood.expects_outliers else None
    found = [] if inliers is None else [Restart(inliers, None)]
    # Wide data are fitted exactly, and the density there rises without end as σ falls.
    if model.is_penalised and not model.prior.convex and problem.is_overdetermined:
        ridge = _NEGLIGIBLE * problem.n * float((context.variances / context.factor).min())
        found.append(Restart(inliers, ridge))
    return found

"""The learned scale of each term."""

from bayesreg.model.estimates import Posterior
from bayesreg.support.arrays import Floats


def term_tau(posterior: Posterior, category: str | None) -> Floats:
    """Return the pooled draws of a category's τ, or for None those of the other columns' τ."""
    if category is None:
        return posterior.scalars["tau"].ravel()
    return posterior.scalars["category_tau"][..., posterior.categories.index(category)].ravel()

"""The record of a finished fit, which every later step works from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.data.intake import Dataset
from bayesreg.model import Model, Specification
from bayesreg.posterior import Mode, Posterior
from bayesreg.settings import Settings


class Draws(NamedTuple):
    """Draws with the chains pooled, and with fixed parameters repeated."""

    beta: Floats
    intercept: Floats
    sigma: Floats
    shape: Floats


@dataclass(frozen=True)
class Fit:
    """Plain data: what was asked, of which data, and what came out.

    Attributes
    ----------
    sigma : float
        The posterior median of σ, or for a mode the estimate from the residuals.
    lam : float or None
        The fixed, chosen or median penalty. None if the prior has no λ.
    misfits : tuple of str
        The message of each `ModelWarning` that the fit gave.
    """

    specification: Specification
    settings: Settings
    data: Dataset
    estimate: Posterior | Mode
    sigma: float
    lam: float | None
    misfits: tuple[str, ...] = ()

    @cached_property
    def model(self) -> Model:
        """The model that was fitted. For a mode, it has the chosen penalty."""
        model = self.specification.bind(self.data)
        chosen = isinstance(self.estimate, Mode) and model.hyperprior is not None
        return model.with_lam(self.lam / model.weight_unit) if chosen and self.lam else model

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        return self.data.encoder.names

    @property
    def point(self) -> tuple[Floats, float]:
        """The posterior mean of (β, intercept), or the mode."""
        estimate = self.estimate
        return (estimate.beta, estimate.intercept) if isinstance(estimate, Mode) else estimate.mean

    def posterior(self, purpose: str) -> Posterior:
        """Return the draws that `purpose` needs, or refuse if the fit is a mode."""
        if isinstance(self.estimate, Mode):
            raise ValueError(
                f"{purpose} needs posterior draws, and a MAP fit has none. "
                "Fit again with method='sample'."
            )
        return self.estimate

    def draws(self, purpose: str) -> Draws:
        """Return the pooled draws that `purpose` needs, or refuse if the fit is a mode."""
        return pool(self.posterior(purpose), self.specification)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}


def pool(posterior: Posterior, model: Model | Specification) -> Draws:
    """Pool the chains, and fill in the parameters that the model fixes."""
    size = posterior.beta.shape[:2]

    def scalar(name: str | None, fixed: float | None) -> Floats:
        return np.broadcast_to(posterior.scalars.get(name or "", fixed or 0.0), size).ravel()

    return Draws(
        posterior.beta.reshape(-1, posterior.beta.shape[2]),
        scalar("intercept", 0.0),
        scalar("sigma", model.sigma or 1.0),
        scalar(model.likelihood.shape_name, model.likelihood.fixed_shape),
    )

"""The record of a finished fit, which every later step works from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from bayesreg.data.intake import Dataset
from bayesreg.engines.settings import Settings
from bayesreg.model import Model, Specification
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.priors import Context
from bayesreg.results.outline import Outline
from bayesreg.results.withheld import Withheld, no_rows
from bayesreg.support.arrays import Floats


class Draws(NamedTuple):
    """Draws with the chains pooled, and with fixed parameters repeated."""

    beta: Floats
    intercept: Floats
    sigma: Floats
    shape: Floats


@dataclass(frozen=True)
class Fit:
    """Plain data: what was asked, of which data, and what came out.

    In a fit that was saved without its rows, asking for them or for `model` is an error.

    Attributes
    ----------
    sigma : float
        The posterior median of σ, or for a mode the estimate from the residuals.
    lam : float or None
        The fixed, chosen or median penalty. None if the prior has no λ.
    misfits : tuple of str
        The message of each `ModelWarning` that the fit gave.
    dropped : tuple of (str, int)
        Each reason why rows were left out, such as "missing values", and how many were.
    weight_option : str
        The estimator's `weight_kind`. How the weights were read is ``data.weight_kind``.
    """

    specification: Specification
    settings: Settings
    data: Dataset
    estimate: Posterior | Mode
    sigma: float
    lam: float | None
    misfits: tuple[str, ...] = ()
    dropped: tuple[tuple[str, int], ...] = ()
    weight_option: str = "auto"

    @cached_property
    def model(self) -> Model:
        """The model that was fitted. For a mode, it has the chosen penalty."""
        model = self.specification.bind(self.data)
        return self.at_own_lam(model) if self.chose_lam else model

    def at_own_lam(self, model: Model) -> Model:
        """Fix a model's penalty at `lam`, which refers to the weights as the user gave them."""
        assert self.lam is not None
        return model.with_lam(self.lam / model.weight_unit)

    @property
    def chose_lam(self) -> bool:
        """Whether cross-validation chose the penalty."""
        prior = self.specification.prior
        is_free = prior.lam is None and not isinstance(prior.tau, Real)
        return isinstance(self.estimate, Mode) and is_free and bool(self.lam)

    @property
    def has_rows(self) -> bool:
        """Whether the training rows, or a sample of them, are at hand."""
        return not isinstance(self.data.rows, Withheld)

    def require_rows(self, purpose: str) -> Self:
        """Return the fit, or refuse if it lacks the rows that `purpose` needs."""
        if not self.has_rows:
            raise no_rows(purpose)
        return self

    @cached_property
    def outline(self) -> Outline:
        """Totals over the training rows."""
        rows = self.data.rows
        return rows.outline if isinstance(rows, Withheld) else Outline.of(self.data)

    @property
    def is_weighted(self) -> bool:
        """Whether the rows were given weights."""
        return self.data.rows.weights is not None or self.data.rows.relative

    @property
    def is_penalised(self) -> bool:
        """Whether any column is penalised."""
        rows = self.data.rows
        return rows.is_penalised if isinstance(rows, Withheld) else self.model.is_penalised

    @property
    def context(self) -> Context:
        """What the prior was told of the data."""
        rows = self.data.rows
        return Context(**rows.context) if isinstance(rows, Withheld) else self.model.context

    @property
    def hyperpriors(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """For each scale of the prior that was sampled, its own prior's name and parameters."""
        if isinstance(self.data.rows, Withheld):
            return self.data.rows.hyperpriors
        learned = {"tau": self.model.hyperprior, "slab": self.model.slab_hyperprior}
        return {name: (type(h).__name__, dict(vars(h))) for name, h in learned.items() if h}

    def with_dropped(self, dropped: Iterable[tuple[str, int]]) -> Self:
        """Return the fit with these (reason, count) pairs too. No reason is counted twice."""
        counts = dict(dropped)
        counts |= {reason: rows for reason, rows in self.dropped if reason not in counts}
        return replace(self, dropped=tuple((k, int(rows)) for k, rows in counts.items() if rows))

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        return self.data.encoder.names

    @property
    def observed(self) -> np.ndarray:
        """The response at hand as ArviZ wants it, which tells counts by their integer type."""
        y = self.data.rows.y
        is_whole = self.specification.likelihood.discrete and not (y % 1).any()
        return y.astype(np.int64) if is_whole and np.abs(y).max() <= 2**53 else y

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

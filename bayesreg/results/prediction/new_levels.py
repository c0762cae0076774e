"""The effect of a level that the fit never saw, which is a draw from its category's prior."""

import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types
from scipy import special

from bayesreg.data.categories import NewLevels, never_seen
from bayesreg.data.matrices import append_indicators
from bayesreg.errors import ModelWarning, warn
from bayesreg.numerics.jit import GENERATOR, VECTOR, kernel, pointer
from bayesreg.priors import Context
from bayesreg.results.prediction.blocks import spaced
from bayesreg.results.record import Fit
from bayesreg.results.scales import term_tau
from bayesreg.support.arrays import Floats, Indices, Matrix
from bayesreg.support.memory import require_memory

_LOCAL_SCALES = 32
"""The prior variances drawn at each posterior draw. More would make levels share fewer of them."""
_TYPICAL_DRAWS = 2**15
_TAIL = 0.005
"""The share of each tail that is pulled in before exp(effect) is averaged. Even at a fixed τ, that
mean is infinite under a heavy-tailed prior."""


class LevelPrior(NamedTuple):
    """What a category's prior says of one more level, as plain data.

    Attributes
    ----------
    scales : ndarray of shape (draw, local)
        Standard deviations of its normal effect, drawn given each posterior draw's τ, slab and σ.
    log_factor : float
        log E[exp(effect)], with those three held at their posterior medians.
    """

    scales: Floats
    log_factor: float

    @classmethod
    def of(cls, fit: Fit, name: str) -> Self:
        """Draw from the prior of a sampled fit's category."""
        posterior, sigma = fit.posterior("A new level's prior"), fit.draws("Prediction").sigma
        prior, context, scalars = fit.specification.prior, fit.context, posterior.scalars
        tau: Any
        if name in posterior.categories:
            tau = term_tau(posterior, name)
        elif prior.lam is not None:
            tau = prior.tau_from(prior.lam / fit.data.weight_unit, sigma, context)
        else:
            tau = prior.tau
        tau = np.broadcast_to(np.asarray(tau, dtype=float), sigma.shape)
        slab = scalars["slab"].ravel() if "slab" in scalars else np.empty(0)
        factor = fit.data.factor[fit.data.encoder.category_columns[name].start]
        rng = _stream(fit.settings.seed, name)

        def draw(tau: Floats, slab: Floats, sigma: Floats, count: int) -> Floats:
            own = replace(context, factor=np.full(count, factor), variances=np.ones(count))
            unscaled = _draw_deviations(fit, own, rng, tau, slab)
            return unscaled * sigma[:, None] * prior.column_scales(own)

        tau_held, slab_held, sigma_held = (
            np.median(v, keepdims=True) if len(v) else v for v in (tau, slab, sigma)
        )
        held = draw(tau_held, slab_held, sigma_held, _TYPICAL_DRAWS)[0]
        held *= _stratified_normals(rng, len(held))
        held = held.clip(*np.quantile(held, [_TAIL, 1 - _TAIL]))
        log_factor = float(special.logsumexp([held, -held]) - math.log(2 * len(held)))
        return cls(draw(tau, slab, sigma, _LOCAL_SCALES), log_factor)

    def thinned(self, count: int) -> Self:
        """Return the prior at `count` evenly spaced posterior draws."""
        return self._replace(scales=self.scales[spaced(len(self.scales), count)])


@dataclass(frozen=True)
class NewEffects:
    """The new levels of a table. Each is one more column of the design, after the model's own.

    A level's draws depend on its name alone, and not on the other rows that are predicted with it.
    """

    levels: Mapping[str, NewLevels]
    priors: Mapping[str, LevelPrior]

    @classmethod
    def of(
        cls, levels: Mapping[str, NewLevels], prior_of: Callable[[str], LevelPrior | None]
    ) -> Self:
        """Warn of every new level, and keep those whose category has a prior to draw from."""
        priors = {}
        for name, new in levels.items():
            if (prior := prior_of(name)) is None:
                outcome = "as a typical level, with no effect of its own"
            else:
                priors[name], outcome = prior, "from the category's prior, with a wider interval"
            warn(
                f"{never_seen(name, new.labels)}. Such rows are predicted {outcome}.", ModelWarning
            )
        return cls({name: levels[name] for name in priors}, priors)

    @property
    def log_factors(self) -> Floats:
        """`LevelPrior.log_factor` for each new column."""
        counts = [len(new.labels) for new in self.levels.values()]
        return np.repeat([prior.log_factor for prior in self.priors.values()], counts)

    def extend(self, x: Matrix) -> Matrix:
        """Return the design with the new columns."""
        for new in self.levels.values():
            x = append_indicators(x, new.codes, len(new.labels))
        return x

    def draw(self, positions: Indices, seed: int = 0) -> Floats:
        """Return the new columns' coefficients at these posterior draws, in shape (draw, level)."""
        keys = [(name, label) for name, new in self.levels.items() for label in new.labels]
        require_memory(
            2 * len(positions) * len(keys),
            f"Drawing the effects of {len(keys):,} new levels",
            "Predict fewer rows at a time.",
        )
        effects = np.empty((len(keys), len(positions)))
        for row, (name, label) in zip(effects, keys, strict=True):
            rng, scales = _stream(seed, name, label), self.priors[name].scales
            local = rng.integers(scales.shape[1], size=len(positions))
            row[:] = scales[positions, local] * _stratified_normals(rng, len(positions))
        return effects.T


def open_categories(fit: Fit) -> tuple[str, ...]:
    """Return the categorical inputs that may have new levels."""
    encoder = fit.data.encoder
    return tuple(
        name
        for name, own in encoder.category_columns.items()
        if fit.specification.prior.penalises
        and fit.data.factor[own.start] > 0
        and (encoder.categories[name].coding == "term" or own.stop - own.start == 1)
    )


def level_prior(fit: Fit, name: str) -> LevelPrior | None:
    """Return an open category's prior, or None for a mode or a column of two levels."""
    is_drawn = fit.settings.method == "sample" and name in fit.data.encoder.category_terms
    return LevelPrior.of(fit, name) if is_drawn else None


def _draw_deviations(
    fit: Fit, context: Context, rng: np.random.Generator, tau: Floats, slab: Floats
) -> Floats:
    """Return √v for each of the context's columns at each τ, with the slab too if it is learned."""
    prior = fit.specification.prior
    try:
        kernels = prior.kernels(context)
    except NotImplementedError as error:
        raise ValueError(
            f"The {prior.name} prior has no `kernels`, so a new level cannot be drawn from it."
        ) from error
    draw = pointer(kernels.draw, types.void(GENERATOR, types.float64, VECTOR, VECTOR))
    variances = np.empty((len(tau), len(context.factor)))
    _fill(draw, rng, tau.copy(), slab**-2.0, np.array(kernels.parameters, dtype=float), variances)
    return np.sqrt(variances)


@kernel
def _fill(draw: Any, rng: Any, tau: Floats, kappa: Floats, parameters: Floats, v: Floats) -> None:
    for k in range(len(tau)):
        if len(kappa):
            parameters[0] = kappa[k]
        draw(rng, tau[k], parameters, v[k])


def _stream(seed: int, *names: str) -> np.random.Generator:
    digest = hashlib.sha256(ascii(names).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest)])


def _stratified_normals(rng: np.random.Generator, count: int) -> Floats:
    """Draw one from each of `count` equally likely strata, which steadies means and quantiles."""
    return special.ndtri((rng.permutation(count) + rng.random(count)) / count)

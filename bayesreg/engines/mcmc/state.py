"""A chain's state, and the priors in the form that compiled code reads.

The chain works with θ = β / (the prior's column scale), so that all penalised coefficients share
one prior: θⱼ ~ N(0, σ²vⱼ), with vⱼ drawn from a distribution that depends on τ.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numba import types

from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.numerics.jit import GENERATOR, VECTOR, pointer
from bayesreg.priors.hyperpriors import LogDensity
from bayesreg.support.arrays import Floats, Mask

SCALES = "sigma", "tau", "shape", "slab"
SIGMA, TAU, SHAPE, SLAB = range(len(SCALES))
"""Positions in `State.logs`, and in a move's row of powers."""
THETA, KEEPS_LOCAL = 4, 5
"""Further positions in a move's row."""


class Priors(NamedTuple):
    """The priors of θ, τ, σ and the likelihood's shape. See `PriorKernels` for the functions.

    Attributes
    ----------
    heavy_tailed : bool
        Whether `log_density` is of v. If not, it is of θ/σ with v integrated out.
    slab : ndarray
        The slab's κ alone. If it is learned, this is a view of `parameters`.
    noise_floor : float
        f in p(σ) ∝ exp(−f / 2σ²) / σ.
    """

    draw: Any
    refresh: Any
    log_density: Any
    parameters: Floats
    heavy_tailed: bool
    scales_with_tau: bool
    slab: Floats
    learns_slab: bool
    learns_tau: bool
    learns_sigma: bool
    tau_follows_sigma: bool
    tau: LogDensity
    shape: LogDensity
    slab_width: LogDensity
    noise_floor: float

    def for_one_chain(self) -> "Priors":
        """Return priors whose learned slab no other chain shares."""
        parameters = self.parameters.copy()
        return (
            self._replace(parameters=parameters, slab=parameters[:1]) if self.learns_slab else self
        )


class State(NamedTuple):
    """All that a chain changes as it runs.

    Attributes
    ----------
    theta : ndarray
        The coefficients, with the penalised ones first.
    v : ndarray
        The prior variance of each penalised θ/σ.
    logs : ndarray
        The logarithms of σ, τ, the likelihood's shape and a learned slab.
    information : ndarray
        σ² times the log-likelihood's curvature in each coefficient.
    moves, spreads, chances : ndarray
        A row of powers for each scale move, the typical size of its step, and how often it is made.
    follows : ndarray of bool
        Which coefficients the current scale move rescales.
    promise, wide_tau : ndarray
        How promising each penalised column looks, and the τ of its wider offers, or 0 for none.
    scratch : ndarray
        Two rows as long as `v`.
    """

    theta: Floats
    v: Floats
    logs: Floats
    information: Floats
    moves: Floats
    spreads: Floats
    chances: Floats
    follows: Mask
    promise: Floats
    wide_tau: Floats
    scratch: Floats


class Position(NamedTuple):
    """A point of the posterior, with the working coefficients and the `v` and `logs` of `State`."""

    beta: Floats
    intercept: float
    v: Floats
    logs: Floats

    @classmethod
    def near(cls, model: Model, point: Mode, tau: float) -> Self:
        """Complete a point with variances that are wide enough to hold its coefficients."""
        beta, intercept = model.problem.to_working(point.beta, point.intercept)
        u = beta[model.problem.penalised] / model.prior.column_scales(model.context) / point.sigma
        v, width = u**2 + tau**2, 1.0
        slab = model.prior.kernels(model.context).slab
        if (learned := model.slab_hyperprior) is not None:
            width = max(learned.typical, 2 * np.abs(u).max())
            slab = width**-2
        logs = np.log([point.sigma, tau, point.shape, width])
        return cls(beta, float(intercept), 1 / (1 / v + slab), logs)

    @classmethod
    def mean(cls, positions: list[Self]) -> Self:
        """Average each field."""
        return cls._make(np.mean(part, axis=0) for part in zip(*positions, strict=True))

    def point(self, model: Model) -> Mode:
        """Return the likelihood's parameters, in the user's units."""
        sigma, shape = np.exp(self.logs[[SIGMA, SHAPE]])
        return model.mode(self.beta, self.intercept, sigma=sigma, shape=shape)


def compile_priors(model: Model) -> Priors:
    """Compile the model's prior, or load it from the cache."""
    kernels = model.prior.kernels(model.context)
    number, hyperprior, shape_prior = types.float64, model.hyperprior, model.likelihood.shape_prior
    slab_prior = model.slab_hyperprior
    log_density = kernels.log_marginal or kernels.log_variances
    if log_density is None:
        raise TypeError(f"The {model.prior.name} prior needs log_marginal or log_variances.")
    return Priors(
        draw=pointer(kernels.draw, types.void(GENERATOR, number, VECTOR, VECTOR)),
        refresh=pointer(kernels.refresh, types.void(GENERATOR, VECTOR, number, VECTOR, VECTOR)),
        log_density=pointer(log_density, number(VECTOR, number, VECTOR)),
        parameters=np.array(kernels.parameters, dtype=float),
        heavy_tailed=kernels.log_marginal is None,
        scales_with_tau=bool(kernels.scales_with_tau),
        slab=np.array([kernels.slab], dtype=float),
        learns_slab=slab_prior is not None,
        learns_tau=hyperprior is not None,
        learns_sigma=model.sigma is None,
        tau_follows_sigma=model.tau_follows_sigma,
        tau=hyperprior.log_density if hyperprior else LogDensity(),
        shape=shape_prior.log_density if shape_prior else LogDensity(),
        slab_width=slab_prior.log_density if slab_prior else LogDensity(),
        noise_floor=float(model.noise_floor),
    )


def initial_state(
    rng: np.random.Generator, model: Model, moves: Floats, information: Floats
) -> State:
    """Start with no coefficients, and with scales scattered so that R-hat can tell chains apart."""
    scatter = np.exp(0.5 * rng.uniform(-1, 1, 3))
    sigma = model.sigma or (model.problem.response_scale or 1.0) * scatter[SIGMA]
    tau = model.tau_at(sigma) * (scatter[TAU] if model.hyperprior else 1.0)
    likelihood = model.likelihood
    shape = likelihood.fixed_shape or likelihood.typical_shape * scatter[SHAPE]
    p, slab = len(model.context.factor), model.slab_hyperprior
    return State(
        theta=np.zeros(len(information)),
        v=np.full(p, 1 / (tau**-2 + slab.typical**-2) if slab else tau**2),
        logs=np.log([sigma, tau, shape, slab.typical if slab else 1.0]),
        information=information,
        moves=moves,
        spreads=np.full(len(moves), 0.2),
        chances=np.ones(len(moves)),
        follows=np.ones(p, dtype=bool),
        promise=np.zeros(p),
        wide_tau=np.zeros(p),
        scratch=np.empty((2, p)),
    )

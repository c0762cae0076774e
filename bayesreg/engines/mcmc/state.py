"""A chain's state, and the priors in the form that compiled code reads.

The chain works with θ = β / (the prior's column scale), so that θⱼ ~ N(0, σ²vⱼ) for every penalised
coefficient. Each term's columns are contiguous, and its vⱼ share a distribution given its τ.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types

from bayesreg.engines.mcmc.acceptance import new_tallies
from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.numerics.jit import GENERATOR, VECTOR, pointer
from bayesreg.priors.hyperpriors import LogDensity
from bayesreg.support.arrays import Floats, Indices, Mask

SIGMA, SHAPE, SLAB, TAU = range(4)
"""Positions in `State.logs`. Term k's τ is at TAU + k."""
_DENSITY = np.dtype([(name, float) for name in LogDensity._fields])


class Priors(NamedTuple):
    """The priors of θ, τ, σ and the likelihood's shape. See `PriorKernels` for the functions.

    Attributes
    ----------
    starts : ndarray of int
        Where each term's coefficients begin, and where the last one's end.
    parameters, taus : ndarray
        For each term: the numbers that the functions need, and the `LogDensity` of its τ.
    level_sums : ndarray
        For a category, the constant that its columns add up to. NaN if there is no intercept to
        absorb a shift of its levels, or if the term is no category.
    heavy_tailed : bool
        Whether `log_density` is of v. If not, it is of θ/σ with v integrated out.
    slab : ndarray
        The slab's κ alone.
    noise_floor : float
        f in p(σ) ∝ exp(−f / 2σ²) / σ.
    """

    draw: Any
    refresh: Any
    log_density: Any
    starts: Indices
    parameters: Floats
    taus: Any
    level_sums: Floats
    heavy_tailed: bool
    scales_with_tau: bool
    slab: Floats
    learns_slab: bool
    learns_tau: bool
    learns_sigma: bool
    tau_follows_sigma: bool
    shape: LogDensity
    slab_width: LogDensity
    noise_floor: float

    def for_one_chain(self) -> Self:
        """Return priors whose slab no other chain shares."""
        return self._replace(parameters=self.parameters.copy(), slab=self.slab.copy())

    def by_column(self, by_term: Floats) -> Floats:
        """Repeat each term's value for each of its columns."""
        return np.repeat(by_term, np.diff(self.starts))


class State(NamedTuple):
    """All that a chain changes as it runs.

    Attributes
    ----------
    theta : ndarray
        The coefficients, with the penalised ones first.
    v : ndarray
        The prior variance of each penalised θ/σ.
    logs : ndarray
        The logarithms of σ, the likelihood's shape, a learned slab, and each term's τ.
    information : ndarray
        σ² times the log-likelihood's curvature in each coefficient.
    moves, tallies : record arrays
        The scale moves, and how often each other kind of move was tried and accepted.
    z_squares, wide_tau : ndarray
        Each penalised column's mean squared z-score, and the τ of its wider proposals, or 0.
    proposals, grouped : ndarray
        In a sweep: the variances proposed, and which coefficients are redrawn together.
    non_centred, odds : ndarray
        In a scale move: which coefficients it rescales, and the odds against each.
    trial_theta, trial_v : ndarray
        Room for other values of the penalised θ and of v, which last no longer than one move.
    """

    theta: Floats
    v: Floats
    logs: Floats
    information: Floats
    moves: Any
    tallies: Any
    z_squares: Floats
    wide_tau: Floats
    proposals: Floats
    grouped: Mask
    non_centred: Mask
    odds: Floats
    trial_theta: Floats
    trial_v: Floats


class Position(NamedTuple):
    """A point of the posterior, with the working coefficients and the `v` and `logs` of `State`."""

    beta: Floats
    intercept: float
    v: Floats
    logs: Floats

    @classmethod
    def near(cls, model: Model, point: Mode, tau: float) -> Self:
        """Complete a point and its first τ, with variances wide enough to hold its coefficients."""
        beta, intercept = model.problem.to_working(point.beta, point.intercept)
        u = beta[model.problem.penalised] / model.prior.column_scales(model.context) / point.sigma
        v, width, taus = u**2 + tau**2, 1.0, [tau]
        for term in model.terms[1:]:
            assert term.hyperprior is not None
            taus.append(u[term.columns].std() or term.hyperprior.typical)
            v[term.columns] = u[term.columns] ** 2 + taus[-1] ** 2
        slab = model.prior.kernels(model.context).slab
        if (learned := model.slab_hyperprior) is not None:
            width = max(learned.typical, 2 * np.abs(u).max())
            slab = width**-2
        logs = np.log([point.sigma, point.shape, width, *taus])
        return cls(beta, float(intercept), 1 / (1 / v + slab), logs)

    @classmethod
    def mean(cls, positions: list[Self]) -> Self:
        """Average each field."""
        return cls._make(np.mean(part, axis=0) for part in zip(*positions, strict=True))

    def point(self, model: Model) -> Mode:
        """Return the likelihood's parameters, in the user's units."""
        sigma, shape = np.exp(self.logs[[SIGMA, SHAPE]])
        return model.mode(self.beta, self.intercept, sigma=sigma, shape=shape)


def named_scales(logs: Floats) -> dict[str, Floats]:
    """Undo and name the logarithms on the last axis. "tau" keeps that axis, for the terms."""
    places: dict[str, Any] = {"sigma": SIGMA, "shape": SHAPE, "slab": SLAB, "tau": slice(TAU, None)}
    return {name: np.exp(logs[..., place]) for name, place in places.items()}


def compile_priors(model: Model, first_row: Floats | None = None) -> Priors:
    """Compile the prior of a model that is `by_term`, or load it from the cache.

    `first_row` is that of the chain's columns. Leave it out if the intercept is projected out.
    """
    number, shape_prior, slab_prior = (
        types.float64,
        model.likelihood.shape_prior,
        model.slab_hyperprior,
    )
    # A model with no penalised column gets one empty term.
    contexts = [term.context for term in model.terms] or [model.context]
    hyperpriors = [term.hyperprior for term in model.terms] or [None]
    kernels, *_ = by_term = [model.prior.kernels(context) for context in contexts]
    log_density = kernels.log_marginal or kernels.log_variances
    if log_density is None:
        raise TypeError(f"The {model.prior.name} prior needs log_marginal or log_variances.")
    parameters = np.zeros((len(by_term), max(np.size(each.parameters) for each in by_term)))
    level_sums = np.full(len(by_term), math.nan)
    for k, each in enumerate(by_term):
        parameters[k, : np.size(each.parameters)] = each.parameters
    for k, term in enumerate(model.terms):
        if term.category is not None and model.problem.fit_intercept:
            level_sums[k] = 0.0 if first_row is None else first_row[term.columns].sum()
    return Priors(
        draw=pointer(kernels.draw, types.void(GENERATOR, number, VECTOR, VECTOR)),
        refresh=pointer(kernels.refresh, types.void(GENERATOR, VECTOR, number, VECTOR, VECTOR)),
        log_density=pointer(log_density, number(VECTOR, number, VECTOR)),
        starts=np.cumsum([0, *(len(context.factor) for context in contexts)]),
        parameters=parameters,
        taus=np.array([h.log_density if h else LogDensity() for h in hyperpriors], _DENSITY),
        level_sums=level_sums,
        heavy_tailed=kernels.log_marginal is None,
        scales_with_tau=bool(kernels.scales_with_tau),
        slab=np.array([kernels.slab], dtype=float),
        learns_slab=slab_prior is not None,
        learns_tau=model.hyperprior is not None,
        learns_sigma=model.sigma is None,
        tau_follows_sigma=model.tau_follows_sigma,
        shape=shape_prior.log_density if shape_prior else LogDensity(),
        slab_width=slab_prior.log_density if slab_prior else LogDensity(),
        noise_floor=float(model.noise_floor),
    )


def initial_state(
    rng: np.random.Generator, model: Model, priors: Priors, moves: Any, information: Floats
) -> State:
    """Start with no coefficients, and with scales scattered so that R-hat can tell chains apart."""
    for_sigma, for_tau, for_shape = np.exp(0.5 * rng.uniform(-1, 1, 3))
    sigma = model.sigma or (model.problem.response_scale or 1.0) * for_sigma
    learned = [term.hyperprior.typical * for_tau for term in model.terms if term.hyperprior]
    taus = np.array(learned or [model.tau_at(sigma)])
    shape = model.likelihood.fixed_shape or model.likelihood.typical_shape * for_shape
    p, slab = priors.starts[-1], model.slab_hyperprior
    return State(
        theta=np.zeros(len(information)),
        v=priors.by_column(1 / (taus**-2 + priors.slab[0]) if slab else taus**2),
        logs=np.log([sigma, shape, slab.typical if slab else 1.0, *taus]),
        information=information,
        moves=moves,
        tallies=new_tallies(),
        z_squares=np.zeros(p),
        wide_tau=np.zeros(p),
        proposals=np.empty(p),
        grouped=np.zeros(p, dtype=bool),
        non_centred=np.ones(p, dtype=bool),
        odds=np.empty(p),
        trial_theta=np.empty(p),
        trial_v=np.empty(p),
    )

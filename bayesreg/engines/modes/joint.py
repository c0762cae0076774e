"""The joint mode of β, σ and the likelihood's shape, by ascent from a convex solution.

Each round improves σ and the shape, bounds the log prior below by its tangent penalty, and
improves β under that bound. No step lowers the density. This is a minorise-maximise algorithm
(Hunter & Lange, 2004), with the local linear approximation of Zou & Li (2008).
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesreg.engines.collapse import fits_only_a_few, sigma_has_vanished
from bayesreg.engines.modes.convex import Convex, spread
from bayesreg.engines.modes.optimality import Goal
from bayesreg.engines.modes.response import Family
from bayesreg.engines.modes.solvers import Solutions
from bayesreg.engines.requirements import Algorithm, Requirement, choose, provided
from bayesreg.likelihoods import Likelihood
from bayesreg.model import Model
from bayesreg.numerics.jit import kernel
from bayesreg.priors.hyperpriors import log_hyperprior
from bayesreg.support.arrays import Floats

_LEAST_SIGMA = 1e-12
"""As a share of sd(y). Where y can be fitted exactly, the density may rise all the way to 0."""
_STEPS_PER_ROUND = 4
"""Newton steps on β are wasted beyond the accuracy of σ and the shape."""
_NOTICEABLE = 1e-4
"""A change in the mean log-likelihood. Less would not show in a cross-validated error."""
_SPACING = 1e-3

_compile = functools.cache(kernel)


def _has_tangent(model: Model) -> bool:
    return model.prior.convex or provided("prior", "penalty_weights").is_met(model)


def _has_density(model: Model) -> bool:
    """Say whether the prior has a density, or σ is known and no modes need be compared."""
    if not model.is_penalised or (model.sigma and model.prior.convex and model.likelihood.convex):
        return True
    has_kernels = provided("prior", "kernels").is_met(model)
    return has_kernels and model.prior.kernels(model.context).log_marginal is not None


REQUIRES = (
    Requirement("the prior's `penalty_weights`, since it is not convex", _has_tangent),
    Requirement("a `log_marginal` among the prior's `kernels`", _has_density),
)


class Peak(NamedTuple):
    """A joint mode, in working units.

    Attributes
    ----------
    collapsed : bool
        Whether it calls all unfitted rows outliers.
    height : float
        Its log density, up to a constant, or −∞ if it has collapsed.
    """

    beta: Floats
    intercept: float
    sigma: float
    shape: float
    converged: bool
    collapsed: bool
    height: float


def is_direct(model: Model) -> bool:
    """Say whether the convex solution at the model's λ is already the mode of β."""
    likelihood, prior = model.likelihood, model.prior
    simple_prior = not model.is_penalised or (prior.convex and prior.lam is not None)
    return simple_prior and likelihood.convex and has_one_deviance(likelihood)


def has_one_deviance(likelihood: Likelihood) -> bool:
    """Say whether the deviance depends on η alone, and on no parameter that is learned."""
    return likelihood.sigma_factors_out and likelihood.fixed_shape is not None


def tangent_penalty(model: Model, beta: Floats, sigma: float) -> tuple[Floats, Floats]:
    """Return the weights of |β| and of β² that touch the prior's penalty at `beta`."""
    if not model.is_penalised:
        return np.zeros(len(beta)), np.zeros(len(beta))
    penalised = beta[model.problem.penalised]
    l1, l2 = model.prior.penalty_weights(penalised, sigma, model.tau_at(sigma), model.context)
    return spread(model, l1), spread(model, l2)


class Ascent:
    """The climb to a model's joint mode. It remembers σ and the shape, to start the next from."""

    def __init__(self, convex: Convex) -> None:
        model = convex.model
        choose([Algorithm("the ascent to a joint mode", REQUIRES, None)], model)
        self._convex, likelihood = convex, model.likelihood
        self._scale = model.problem.response_scale or 1.0
        self.family = Family(
            likelihood, model.sigma or self._scale, float(likelihood.typical_shape)
        )
        self._tally = np.zeros(1), np.array([model.problem.n])
        # The normaliser of additive noise does not depend on y.
        if likelihood.parameters and not likelihood.additive:
            values, position = np.unique(model.problem.rows.y, return_inverse=True)
            self._tally = values, np.bincount(position, model.problem.rows.w)

    def climb(self, model: Model, found: Solutions) -> Peak:
        """Climb from the solver's last solution, which is `found`."""
        goal, lengths = self._convex.goal, np.sqrt(model.problem.variances)
        enough, previous = max(0.1 * math.sqrt(goal.tolerance), 1e-12), math.inf
        self._settle(model, found.beta[0], max(enough, 1e-7))
        if is_direct(model):
            return self._peak(model, found, found.converged[0])
        short = goal._replace(max_iter=min(goal.max_iter, _STEPS_PER_ROUND))
        for _ in range(goal.max_iter):
            before, fit = found.beta[0], self._log_likelihood(self.family)
            found = self._improve(model, before, goal if model.likelihood.convex else short)
            gained = abs(self._log_likelihood(self.family) - fit) / model.problem.n
            drift = self._adjust(model, found.beta[0])
            moved = np.linalg.norm(lengths * (found.beta[0] - before))
            # Beside one huge effect, a move that is large for the noise would look like none.
            noticeable = gained > _NOTICEABLE and moved > 5 * enough * self.family.sigma
            moved /= np.linalg.norm(lengths * found.beta[0]) + self.family.sigma
            # σ and the shape come from differences, whose rounding sets a floor of its own.
            still = moved <= (1e-12 if noticeable else enough) or previous <= moved < 1e-9
            # With no penalty to take a share of, the solver would ask for all of the digits.
            empty = goal.tolerance > 0 and not found.beta[0, model.problem.penalised].any()
            solved = found.converged[0] or (empty and gained <= enough**2)
            if still and drift <= max(enough, 1e-7) and solved:
                return self._peak(model, found, True)
            previous = float(moved)
        return self._peak(model, found, False)

    def _peak(self, model: Model, found: Solutions, converged: bool) -> Peak:
        _, sigma, shape = self.family
        beta, intercept = found.beta[0], float(found.intercept[0])
        collapsed = self._has_collapsed(beta)
        # A convex model has one mode, so there is nothing to compare its height with.
        height = -math.inf if collapsed else 0.0
        if not (collapsed or (model.prior.convex and model.likelihood.convex)):
            height = _log_prior(model, beta)(sigma) + _log_shape_prior(model, shape)
            height += self._log_likelihood(self.family)
        return Peak(beta, intercept, sigma, shape, bool(converged), collapsed, height)

    def _has_collapsed(self, beta: Floats) -> bool:
        """Say whether σ has fallen to nothing, though no more rows are fitted than any β could."""
        model, sigma = self._convex.model, self.family.sigma
        if not sigma_has_vanished(model, sigma):
            return False
        response = self._convex.solver.response  # type: ignore[attr-defined]
        return fits_only_a_few((response.y - response.eta)[response.w > 0], beta, sigma)

    def _improve(self, model: Model, beta: Floats, goal: Goal) -> Solutions:
        l1, l2 = tangent_penalty(model, beta, self.family.sigma)
        family = self._convex.family if model.likelihood.quadratic else self.family
        return self._convex.solve_once(l1, l2, family, goal)

    def _settle(self, model: Model, beta: Floats, enough: float) -> None:
        for _ in range(200):
            if self._adjust(model, beta) <= enough:
                return

    def _adjust(self, model: Model, beta: Floats) -> float:
        """Improve σ and then the shape, and return the larger change of their logarithms."""
        before = self.family
        if model.sigma is None:
            log_prior = _log_prior(model, beta)

            def in_sigma(sigma: float) -> float:
                return log_prior(sigma) + self._log_likelihood(before._replace(sigma=sigma))

            best = _step_up(in_sigma, before.sigma, _LEAST_SIGMA * self._scale)
            self.family = before._replace(sigma=best)
        if model.likelihood.fixed_shape is None:
            density = model.likelihood.shape_prior.log_density  # type: ignore[union-attr]

            def in_shape(shape: float) -> float:
                own = _log_shape_prior(model, shape)
                return own + self._log_likelihood(self.family._replace(shape=shape))

            best = _step_up(in_shape, before.shape, max(density.lower, 1e-12))
            self.family = self.family._replace(shape=best)
        ratios = self.family.sigma / before.sigma, self.family.shape / before.shape
        return max(abs(math.log(ratio)) for ratio in ratios)

    def _log_likelihood(self, family: Family) -> float:
        normaliser = family.likelihood.kernels.normaliser(*self._tally, family.sigma, family.shape)
        return normaliser + self._convex.solver.log_likelihood(family)


def _log_shape_prior(model: Model, shape: float) -> float:
    if model.likelihood.fixed_shape is not None:
        return 0.0
    density = model.likelihood.shape_prior.log_density  # type: ignore[union-attr]
    return log_hyperprior(density, math.log(shape)) - math.log(shape)


def _log_prior(model: Model, beta: Floats) -> Callable[[float], float]:
    """Return log p(β, σ) as a function of σ."""

    def own(sigma: float) -> float:
        return -math.log(sigma) - 0.5 * model.noise_floor / sigma**2

    if not model.is_penalised:
        return own
    kernels = model.prior.kernels(model.context)
    log_marginal, parameters = _compile(kernels.log_marginal), np.array(kernels.parameters, float)
    u = beta[model.problem.penalised] / model.prior.column_scales(model.context)

    def log_prior(sigma: float) -> float:
        tau = float(model.tau_at(sigma))
        return own(sigma) + log_marginal(u / sigma, tau, parameters) - len(u) * math.log(sigma)

    return log_prior


def _step_up(f: Callable[[float], float], x: float, least: float) -> float:
    """Raise a smooth function of x ≥ least, by one Newton step in log x.

    A search on values alone would find only half the digits. Differences find nearly all.
    """
    left, here, right = f(x * math.exp(-_SPACING)), f(x), f(x * math.exp(_SPACING))
    slope, bend = (right - left) / (2 * _SPACING), (2 * here - left - right) / _SPACING**2
    if abs(slope) < 1e-4 * bend:
        wide = f(x * math.exp(2 * _SPACING)) - f(x * math.exp(-2 * _SPACING))
        slope += (slope - wide / (4 * _SPACING)) / 3
    step = max(slope / max(bend, abs(slope) / 2, 1e-300), math.log(least / x))
    while abs(step) > 1e-2 and not f(x * math.exp(step)) >= here:
        step /= 2
    return max(x * math.exp(step), least)

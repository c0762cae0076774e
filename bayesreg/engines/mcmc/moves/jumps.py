"""A Metropolis–Hastings jump between separated modes (after Tjelmeland & Hegstad 2001).

The scales go by the affine map that takes one mode's typical values to the other's. The
coefficients are then drawn from their normal approximation in the new mode, which for a Gaussian
likelihood and given variances is their exact conditional. The pair of modes is chosen without
looking at the state, so the move is exact however rough the descriptions of the modes are.

The jump knows nothing of a chain's own coordinates, or of its other moves.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy import linalg

from bayesreg.data.squares import (
    FreeColumns,
    SumOfSquares,
    profile_free,
    reduce_squares,
    working_means,
)
from bayesreg.engines import surrogate
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, SLAB, TAU, Position, Priors
from bayesreg.model import Model
from bayesreg.numerics.jit import call, kernel
from bayesreg.priors.hyperpriors import log_hyperprior
from bayesreg.support.arrays import Floats, Mask

DIFFERENT = 0.3
"""A local scale is mapped if its means differ by this share of its two spreads. Mapping the others
would add only the noise of their estimates."""


@dataclass(frozen=True)
class Basin:
    """What a jump knows of one mode.

    Attributes
    ----------
    centre, spread : ndarray
        The mean and standard deviation of `Jumps.scales_of` there.
    variances : ndarray
        The mean of v/τ², which stands in for a prior whose v is integrated out.
    squares, free, column_means, response_mean, weight
        The likelihood's quadratic there: in the penalised θ, in the free coefficients given those,
        and in the intercept given both.
    """

    centre: Floats
    spread: Floats
    variances: Floats
    squares: SumOfSquares
    free: FreeColumns
    column_means: Floats
    response_mean: float
    weight: float


class Conditional(NamedTuple):
    """A basin's normal approximation of the coefficients, given the scales.

    With θ = σ√v · u, the likelihood is N(target; Bu, I). [Bᵀ; I] = basis · triangle.
    """

    basin: Basin
    sigma: float
    widths: Floats
    basis: Floats
    triangle: Floats

    @classmethod
    def of(cls, basin: Basin, sigma: float, v: Floats) -> Self:
        """Factor the approximation. QR keeps the digits that weak directions depend on."""
        root, widths = basin.squares.root, np.sqrt(v)
        stacked = np.vstack([(root * widths).T, np.eye(len(root))])
        return cls(basin, sigma, widths, *np.linalg.qr(stacked))

    @property
    def whitened_target(self) -> Floats:
        """The target over its marginal standard deviation."""
        target = self.basin.squares.target / self.sigma
        return linalg.solve_triangular(self.triangle, target, trans="T", check_finite=False)

    def draw_theta(self, rng: Generator) -> Floats:
        """Draw as Bhattacharya, Chakraborty & Mallick (2016) do."""
        noise, p = rng.standard_normal(len(self.basis)), len(self.widths)
        u = noise[:p] + self.basis[:p] @ (self.whitened_target - noise @ self.basis)
        return self.sigma * self.widths * u

    def log_density(self, rss: float, theta: Floats) -> float:
        """Return the log density of coefficients that have this `Jumps.rss`, up to a constant."""
        basin, target = self.basin, self.whitened_target
        squares = (rss - basin.squares.rest + np.sum((theta / self.widths) ** 2)) / self.sigma**2
        volumes = np.abs(np.hstack([self.triangle.diagonal(), basin.free.triangle.diagonal()]))
        count = len(basin.column_means) + (basin.weight > 0)
        return (
            0.5 * (target @ target - squares + math.log(basin.weight or 1.0))
            + np.log(volumes).sum()
            - np.log(self.widths).sum()
            - count * math.log(self.sigma)
        )


class Jumps:
    """The jumps of one model."""

    def __init__(self, model: Model, priors: Priors) -> None:
        self.model, self.priors = model, priors
        self.column_scales = model.prior.column_scales(model.context)
        self.learned: Mask = np.full(TAU + len(priors.taus), priors.learns_tau)
        self.learned[[SIGMA, SLAB]] = priors.learns_sigma, priors.learns_slab
        self.learned[SHAPE] = model.likelihood.fixed_shape is None
        if not model.likelihood.quadratic:
            self.values, position = np.unique(model.problem.rows.y, return_inverse=True)
            self.counts = np.bincount(position, model.problem.rows.w)

    def basin(self, draws: list[Position]) -> Basin:
        """Describe the mode that these draws come from."""
        problem = surrogate.linearise(self.model, Position.mean(draws).point(self.model)).problem
        squares, free = profile_free(reduce_squares(problem), problem.penalised)
        squares = SumOfSquares(squares.root * self.column_scales, squares.target, squares.rest)
        scales = np.array([self.scales_of(draw) for draw in draws])
        variances = np.mean([draw.v / self._tau_squares(draw.logs) for draw in draws], axis=0)
        return Basin(
            scales.mean(axis=0),
            scales.std(axis=0) + 1e-6,
            variances,
            squares,
            free,
            *working_means(problem),
            weight=problem.n * problem.fit_intercept,
        )

    def propose(
        self, rng: Generator, here: Position, origin: Basin, target: Basin
    ) -> tuple[Position, float]:
        """Return a proposal, and the log of its Metropolis–Hastings ratio."""
        old, gap = self.scales_of(here), np.abs(target.centre - origin.centre)
        mapped = gap > DIFFERENT * (origin.spread + target.spread)
        mapped[: self.learned.sum()] = True
        stretch = np.where(mapped, target.spread / origin.spread, 1.0)
        new = np.where(mapped, target.centre + stretch * (old - origin.centre), old)
        # A state that is not in the origin's mode is sent far out, where numbers would overflow.
        if not np.all(np.abs([old, new]) < 100):
            return here, -math.inf
        with np.errstate(all="ignore"):
            there = self._with_scales(here, new)
            forward = self._conditional(target, there)
            there = self._with_coefficients(rng, there, forward)
            ratio = self._log_weight(there, forward) + np.log(stretch).sum()
            ratio -= self._log_weight(here, self._conditional(origin, here))
        return there, ratio if math.isfinite(ratio) else -math.inf

    def scales_of(self, position: Position) -> Floats:
        """Return the logs of the learned scales, and under heavy tails those of the local λ²."""
        learned = position.logs[self.learned]
        if not self.priors.heavy_tailed:
            return learned
        precision = np.maximum(1 / position.v - self._slab(position.logs), 1e-150)
        return np.append(learned, -np.log(precision * self._tau_squares(position.logs)))

    def _with_scales(self, position: Position, scales: Floats) -> Position:
        logs, v, count = position.logs.copy(), position.v, self.learned.sum()
        logs[self.learned] = scales[:count]
        logs[TAU] += (logs[SIGMA] - position.logs[SIGMA]) * self.priors.tau_follows_sigma
        if self.priors.heavy_tailed:
            v = 1 / (self._slab(logs) + np.exp(-scales[count:]) / self._tau_squares(logs))
        return position._replace(v=v, logs=logs)

    def _tau_squares(self, logs: Floats) -> Floats:
        return self.priors.by_column(np.exp(2 * logs[TAU:]))

    def _slab(self, logs: Floats) -> float:
        return math.exp(-2 * logs[SLAB]) if self.priors.learns_slab else self.priors.slab[0]

    def _conditional(self, basin: Basin, position: Position) -> Conditional:
        v, logs = position.v, position.logs
        v = v if self.priors.heavy_tailed else basin.variances * self._tau_squares(logs)
        return Conditional.of(basin, math.exp(logs[SIGMA]), v)

    def _with_coefficients(self, rng: Generator, position: Position, by: Conditional) -> Position:
        basin = by.basin
        noise = by.sigma * rng.standard_normal(len(basin.free.target) + 1)
        beta = basin.free.complete(by.draw_theta(rng) * self.column_scales, noise[1:])
        intercept = basin.response_mean - beta @ basin.column_means
        intercept += noise[0] / math.sqrt(basin.weight or math.inf)
        return position._replace(beta=beta, intercept=float(intercept))

    def _log_weight(self, position: Position, by: Conditional) -> float:
        """Return the log of the posterior density over the proposal's."""
        (beta, intercept, _, _), basin, free = position, by.basin, by.basin.free
        penalised = beta[free.penalised]
        theta = penalised / self.column_scales
        rest = free.target - free.coupling @ penalised - free.triangle @ beta[~free.penalised]
        level = intercept - basin.response_mean + beta @ basin.column_means
        rss = basin.squares.rss(theta) + float(rest @ rest + basin.weight * level**2)
        height = self._log_likelihood(position, rss) + self._log_prior(position, theta)
        return height - by.log_density(rss, theta)

    def _log_likelihood(self, position: Position, rss: float) -> float:
        model, sigma = self.model, math.exp(position.logs[SIGMA])
        if model.likelihood.quadratic:
            return -model.problem.n * math.log(sigma) - 0.5 * rss / sigma**2
        point = position.point(model)
        normaliser = model.likelihood.kernels.normaliser(
            self.values, self.counts, sigma, point.shape
        )
        return surrogate.evaluate(model, point)[0] + normaliser

    def _log_prior(self, position: Position, theta: Floats) -> float:
        """Return the log prior of θ and of `scales_of`."""
        priors, (_, _, v, logs) = self.priors, position
        sigma, shape = np.exp(logs[[SIGMA, SHAPE]])
        if self.learned[SHAPE] and shape < priors.shape.lower:
            return -math.inf
        total = -0.5 * priors.noise_floor / sigma**2 - len(theta) * logs[SIGMA]
        for k, density in ((SHAPE, priors.shape), (SLAB, priors.slab_width)):
            total += log_hyperprior(density, logs[k]) if self.learned[k] else 0.0
        u, parameters, slab = theta / sigma, priors.parameters.copy(), self._slab(logs)
        if not priors.heavy_tailed:
            return total + call(_log_density, priors, u, logs, parameters)
        if priors.learns_slab:
            parameters[:, 0] = slab
        jacobian = np.log(v) + np.log1p(-slab * v)
        total += np.sum(jacobian - 0.5 * (np.log(v) + u**2 / v))
        return total + call(_log_density, priors, v, logs, parameters)


@kernel
def _log_density(priors: Priors, values: Floats, logs: Floats, parameters: Floats) -> float:
    """Sum each term's log density, and that of its τ."""
    total = 0.0
    for k in range(len(priors.taus)):
        own, log_tau = values[priors.starts[k] : priors.starts[k + 1]], logs[TAU + k]
        total += priors.log_density(own, math.exp(log_tau), parameters[k])
        total += log_hyperprior(priors.taus[k], log_tau)
    return total

"""Posteriors of two coefficients, by quadrature over every value of their prior variances.

The grid runs from variances that the data cannot tell from zero to ones that they cannot tell from
infinity, so no mode can hide. At each node the remaining parameters are nearly normal. Laplace's
approximation of them serves as the proposal of an importance sampler, which removes its error.

Nothing here uses the package.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special, stats

from reports import simulation
from reports.simulation import CONTINUOUS, SHAPES, Floats

FINE, COARSE = 0.25, 4
"""The step of log variance for the prior, and how many of those share a Laplace approximation."""
SHAPE_STEP = 1.0
SHAPE_GRIDS = {"student_t": np.arange(0.5, 5), "negative_binomial": np.arange(-3.5, 15)}
PROPOSAL_DF = 6
FLAT = 60.0
"""The log variance that stands in for a flat prior."""


class Laplace(NamedTuple):
    """For each node: the mode of [intercept, β, log σ], its precision, and the log evidence."""

    mode: Floats
    precision: Floats
    evidence: Floats


class Moments(NamedTuple):
    """The posterior mean and standard deviation of β, and the Monte Carlo error of the mean."""

    mean: Floats
    sd: Floats
    error: Floats


@dataclass(frozen=True)
class Reference:
    """A regression with an intercept. `z` holds the centred columns, as the prior sees them.

    `starts` are values of [intercept, β] to climb from, one for each mode of the likelihood.
    """

    z: Floats
    y: Floats
    likelihood: str
    starts: Floats

    @cached_property
    def design(self) -> Floats:
        """The ones and the columns."""
        return np.column_stack([np.ones(len(self.y)), self.z])

    @cached_property
    def grid(self) -> Floats:
        """The fine grid of log variances, in units of σ²."""
        strengths = np.linalg.svd(self.z, compute_uv=False) ** 2
        strongest = strengths.max() * (1 if self.likelihood in CONTINUOUS else self.y.max())
        noise = np.median(np.abs(self.y - self.starts @ self.design.T), axis=1).min()
        largest = np.abs(self.starts[:, 1:]).max() / (noise if self.likelihood in CONTINUOUS else 1)
        low, high = -np.log(strongest) - 6, np.log(max(largest**2, 1 / strengths.min())) + 10
        return low + FINE * np.arange(COARSE * np.ceil((high - low) / FINE / COARSE))

    def log_joint(self, x: Floats, log_v: Floats, shape: Floats) -> Floats:
        """Return the log density of y and β, for each row x of [intercept, β, log σ]."""
        sigma = np.exp(x[:, -1:])
        eta = x[:, :-1] @ self.design.T
        with np.errstate(all="ignore"):
            fit = simulation.log_likelihood(self.likelihood, self.y, eta, sigma, shape[:, None])
            prior = stats.norm.logpdf(x[:, 1:-1], 0, sigma * np.exp(log_v / 2))
        return np.nan_to_num(fit.sum(axis=1) + prior.sum(axis=1), nan=-np.inf, neginf=-np.inf)

    def laplace(self, log_v: Floats, shape: Floats, start: Floats) -> Laplace:
        """Climb at every node at once, by Fisher scoring with a line search."""
        x = np.tile(np.append(start, 0.0), (len(log_v), 1))
        if self.likelihood in CONTINUOUS:
            x[:, -1] = np.log(1.5 * np.median(np.abs(self.y - self.design @ start)))
        height, active = self.log_joint(x, log_v, shape), np.arange(len(x))
        for _ in range(60):
            gradient, precision = self._derivatives(x[active], log_v[active], shape[active])
            step = np.linalg.solve(precision, gradient[..., None])[..., 0]
            unsettled = np.sum(step * gradient, axis=1) > 1e-2
            active, step = active[unsettled], step[unsettled]
            pending = np.arange(len(active))
            for length in 0.25 ** np.arange(12):
                nodes = active[pending]
                trial = x[nodes] + length * step[pending]
                reached = self.log_joint(trial, log_v[nodes], shape[nodes])
                better = reached > height[nodes]
                x[nodes[better]], height[nodes[better]] = trial[better], reached[better]
                pending = pending[~better]
        precision = self._derivatives(x, log_v, shape)[1]
        return Laplace(x, precision, height - 0.5 * np.linalg.slogdet(precision)[1])

    def _derivatives(self, x: Floats, log_v: Floats, shape: Floats) -> tuple[Floats, Floats]:
        y, design, sigma, shape = self.y, self.design, np.exp(x[:, -1:]), shape[:, None]
        eta, (n, size) = x[:, :-1] @ design.T, design.shape
        if self.likelihood in CONTINUOUS:
            nu = shape if self.likelihood == "student_t" else 1e12
            weight = (nu + 1) / (nu * sigma**2 + (y - eta) ** 2)
            score = weight * (y - eta)
        elif self.likelihood == "logistic":
            score, weight = y - special.expit(eta), special.expit(eta) * special.expit(-eta)
        else:
            damping = 1 + np.exp(eta) / shape if self.likelihood in SHAPES else 1.0
            score, weight = (y - np.exp(eta)) / damping, np.exp(eta) / damping
        products = (design[:, :, None] * design[:, None]).reshape(n, -1)
        shrinkage, beta, own = np.exp(-log_v) / sigma**2, x[:, 1:-1], np.arange(1, size)
        gradient, precision = np.zeros_like(x), np.zeros((len(x), size + 1, size + 1))
        gradient[:, :-1] = score @ design
        gradient[:, own] -= shrinkage * beta
        precision[:, :-1, :-1] = ((weight + 1e-12) @ products).reshape(-1, size, size)
        precision[:, own, own] += shrinkage
        precision[:, -1, -1] = 1.0
        if self.likelihood in CONTINUOUS:
            squares = np.sum(score * (y - eta), axis=1) + np.sum(shrinkage * beta**2, axis=1)
            gradient[:, -1] = squares - n - len(own)
            precision[:, -1, -1] = np.maximum(squares, n) + squares * np.ravel(nu / (nu + 6))
        return gradient, precision

    @cached_property
    def log_shapes(self) -> Floats:
        """The middles of the cells of log ν or log φ."""
        return SHAPE_GRIDS.get(self.likelihood, np.zeros(1))

    @cached_property
    def table(self) -> list[Laplace]:
        """From each start, the approximation at each coarse node and shape."""
        coarse = self.grid.reshape(-1, COARSE).mean(axis=1)
        *log_v, log_shape = map(
            np.ravel, np.meshgrid(coarse, coarse, self.log_shapes, indexing="ij")
        )
        return [self.laplace(np.column_stack(log_v), np.exp(log_shape), x) for x in self.starts]

    def variance_masses(self, prior: str) -> tuple[Floats, Floats]:
        """Return the weights of a grid of (τ, slab), and one variance's masses at each of those."""
        (n, p), df = self.z.shape, simulation.tail_df(self.likelihood)
        scale = (
            simulation.default_scale(prior, self.likelihood, n, p)
            / self.z.var(axis=0).mean() ** 0.5
        )
        has_slab = prior == "horseshoe" and self.likelihood not in CONTINUOUS
        scale *= simulation.row_noise(self.likelihood, self.y) if prior == "horseshoe" else 1.0
        squares, weights = _half_t(scale, df, self.grid, 2 if has_slab else 1)
        log_local, local_weights = _local_variances(prior, df)
        log_v = squares[:, None] + log_local
        if has_slab:
            narrowest = self.z.std(axis=0).min()
            slabs, slab_weights = _half_t(simulation.SLAB_SCALE / narrowest, df, self.grid, 2)
            log_v = -np.logaddexp(-log_v, -slabs[:, None, None]).reshape(-1, len(log_local))
            weights = np.outer(slab_weights, weights).ravel()
        cells = np.rint((log_v - self.grid[0]) / FINE).clip(0, len(self.grid) - 1).astype(int)
        return weights, np.array([np.bincount(row, local_weights, len(self.grid)) for row in cells])

    def moments(self, rng: Generator, prior: str, count: int = 10_000) -> Moments:
        """Integrate the posterior of two coefficients."""
        if prior == "flat":
            log_v, fine_mass = np.full((1, 2), FLAT), np.ones((1, len(self.log_shapes)))
            nodes, shapes = np.arange(fine_mass.size)[None], np.exp(self.log_shapes)
            table = [self.laplace(log_v[0 * nodes[0]], shapes, x) for x in self.starts]
        else:
            weights, masses = self.variance_masses(prior)
            cells = np.indices((len(self.grid),) * 2).reshape(2, -1).T
            log_v, fine_mass = self.grid[cells], ((masses.T * weights) @ masses).reshape(-1, 1)
            first = cells // COARSE @ [len(self.grid) // COARSE, 1] * len(self.log_shapes)
            nodes, table = first[:, None] + np.arange(len(self.log_shapes)), self.table
        evidence = np.array([each.evidence for each in table])
        either = special.logsumexp(evidence, axis=0)
        guess = either[nodes] + self.log_shape_prior(self.log_shapes)
        with np.errstate(divide="ignore"):
            log_mass = guess + np.log(fine_mass)
        # Half of the draws favour light cells, so that a mode of little mass is weighed well too.
        chances = (special.softmax(log_mass) + special.softmax(log_mass / 3)) / 2
        cell, column = np.divmod(rng.choice(chances.size, count, p=chances.ravel()), nodes.shape[1])
        node = nodes[cell, column]
        log_shape = self.log_shapes[column] + SHAPE_STEP * rng.uniform(-0.5, 0.5, count)
        x, log_proposal = self._propose(rng, table, node, evidence[:, node] - either[node])
        log_weights = self.log_joint(x, log_v[cell], np.exp(log_shape)) - log_proposal
        log_weights += self.log_shape_prior(log_shape) - np.log(chances[cell, column])
        weights = special.softmax(log_weights + np.log(fine_mass[cell, 0]))
        deviations = x[:, 1:-1] - weights @ x[:, 1:-1]
        spreads = np.sqrt(weights @ deviations**2), np.sqrt(weights**2 @ deviations**2)
        return Moments(weights @ x[:, 1:-1], *spreads)

    def log_shape_prior(self, log_shape: Floats) -> Floats:
        """Return the log prior of log ν or log φ, or zeros if there is neither."""
        if self.likelihood not in SHAPES:
            return 0 * log_shape
        return simulation.log_shape_prior(self.likelihood, np.exp(log_shape))

    def _propose(
        self, rng: Generator, table: list[Laplace], node: Floats, log_shares: Floats
    ) -> tuple[Floats, Floats]:
        """Draw from each node's mixture of t distributions, and return their log densities."""
        size = table[0].mode.shape[1] - (self.likelihood not in CONTINUOUS)
        modes = np.array([each.mode[node, :size] for each in table])
        roots = np.linalg.cholesky([each.precision[node, :size, :size] for each in table])
        chosen = np.argmax(log_shares + rng.gumbel(size=log_shares.shape), axis=0), range(len(node))
        standard = stats.multivariate_t(np.zeros(size), df=PROPOSAL_DF)
        noise = standard.rvs(len(node), random_state=rng)[..., None]
        x = modes[chosen] + np.linalg.solve(roots[chosen].mT, noise)[..., 0]
        densities = [
            standard.logpdf(np.einsum("kij,ki->kj", root, x - mode))
            + np.log(np.einsum("kii->ki", root)).sum(axis=1)
            for mode, root in zip(modes, roots, strict=True)
        ]
        padded = np.pad(x, ((0, 0), (0, table[0].mode.shape[1] - size)))
        return padded, special.logsumexp(densities + log_shares, axis=0)

    def log_odds_of_shrinking(self, rng: Generator, prior: str, count: int = 400) -> float:
        """Compare the mass at ordinary variances with that about the likelihood's own maximum.

        This serves any number of columns. The first is an average over the prior, which can only
        fall short of what it estimates. The second has the prior density averaged over the
        likelihood.
        """
        weights, masses = self.variance_masses(prior)
        p, shapes = self.z.shape[1], np.exp(self.log_shapes)
        rows = masses[rng.choice(len(weights), count, p=weights / weights.sum())]
        log_v = self.grid[[rng.choice(len(row), p, p=row / row.sum()) for row in rows]]
        shape_prior = special.log_softmax(self.log_shape_prior(self.log_shapes))
        ordinary = [self.laplace(log_v, np.full(count, s), self.starts[0]).evidence for s in shapes]
        shrunk = special.logsumexp(ordinary + shape_prior[:, None]) - np.log(count)

        flat = self.laplace(np.full((len(shapes), p), FLAT), shapes, self.starts[-1])
        best = np.argmax(flat.evidence + shape_prior)
        x = rng.multivariate_normal(
            flat.mode[best],
            np.linalg.inv(flat.precision[best]),
            count,
            method="eigh",
            check_valid="ignore",
        )
        u = x[:, 1:-1] / np.exp(flat.mode[best, -1])
        with np.errstate(divide="ignore"):
            given = sum(
                np.log(stats.norm.pdf(c[:, None], 0, np.exp(self.grid / 2)) @ masses.T) for c in u.T
            )
        density = special.logsumexp(given, b=weights / count) + p * (FLAT + np.log(2 * np.pi)) / 2
        return float(shrunk - special.logsumexp(flat.evidence + shape_prior) - density)


def _half_t(scale: float, df: int, grid: Floats, stride: int) -> tuple[Floats, Floats]:
    """Return a grid of the log square of a half-t variable, and its masses."""
    below = np.ceil(max(grid[0] - 2 * np.log(scale), 0) / FINE) + 16 / FINE
    squares = np.arange(grid[0] - below * FINE, grid[-1], stride * FINE)
    masses = stats.t.pdf(np.exp(squares / 2), df, scale=scale) * np.exp(squares / 2)
    return squares, masses * stride * FINE


def _local_variances(prior: str, df: int) -> tuple[Floats, Floats]:
    """Return a grid of the log of v/τ², and its masses."""
    t = np.arange(-30, 50, FINE)
    exponential = np.exp(t - np.exp(t) / 2)
    match prior:
        case "ridge":
            t, masses = np.zeros(1), np.ones(1)
        case "lasso":
            masses = exponential
        case "elastic_net":
            # A Laplace mixture of rate ½, tilted by a normal density of precision ½.
            t, masses = -np.log(np.exp(-t) / 4 + 0.5), exponential / np.sqrt(1 + 2 * np.exp(t))
        case "adaptive_lasso":
            tail, log_rate = max(df, 3), np.arange(-30, 4, 0.05)
            rates = stats.gamma.pdf(np.exp(log_rate), tail, scale=1 / tail) * np.exp(log_rate)
            scaled = t[:, None] + 2 * log_rate
            masses = np.exp(scaled - np.exp(scaled) / 2) @ rates
        case _:
            masses = 1 / np.cosh(t / 2)
    return t, masses / masses.sum()

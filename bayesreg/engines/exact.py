"""Independent draws from a Gaussian model with a normal or flat prior.

β and σ integrate out in closed form, which leaves a density of log τ in one dimension. It is
tabulated finely enough for its integrals to be exact to rounding, and sampled by rejection.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from bayesreg.engines.ridge import Ridge
from bayesreg.engines.settings import Settings
from bayesreg.model import Model
from bayesreg.model.estimates import Posterior
from bayesreg.priors.hyperpriors import log_hyperprior
from bayesreg.support.arrays import Floats

TOTAL_DRAWS = 4000
_NEGLIGIBLE = 40.0
"""A region whose log density is this far below the peak holds no mass in double precision."""
_BLOCK_FLOATS = 2**20


@dataclass(frozen=True)
class ScalePosterior:
    """The marginal posterior of t = log τ."""

    model: Model
    ridge: Ridge

    def log_density(self, t: Floats) -> Floats:
        """Return log p(t | y), up to a constant."""
        model, ridge, lam = self.model, self.ridge, np.exp(-2 * t)
        assert model.hyperprior is not None
        prior = log_hyperprior(model.hyperprior.log_density, t)
        volume = np.log(1 + ridge.singular_values**2 / lam[:, None]).sum(axis=1)
        misfit = ridge.penalised_rss(lam)
        if model.sigma is None:
            return prior - 0.5 * (volume + model.residual_dof * np.log(misfit + model.noise_floor))
        return prior - 0.5 * (volume + (misfit - ridge.rest) / model.sigma**2)

    @cached_property
    def table(self) -> tuple[Floats, Floats]:
        """An even grid of t that covers the posterior, and the log density on it."""
        t = math.log(self.model.tau_at(1.0)) + np.linspace(-100, 100, 401)
        while True:
            density = self.log_density(t)
            inside = np.flatnonzero(density > density.max() - _NEGLIGIBLE)
            low, high = t[max(inside[0] - 1, 0)], t[min(inside[-1] + 1, len(t) - 1)]
            bend = np.abs(np.diff(density, 2))[density[1:-1] > density.max() - _NEGLIGIBLE / 2]
            if bend.max(initial=0.0) < 0.05 or len(t) > 20_000:
                return t, density - density.max()
            t = np.linspace(low, high, max(201, 4 * (inside[-1] - inside[0])))

    @property
    def weights(self) -> Floats:
        """The trapezoid rule's weights on the grid. It converges geometrically here."""
        mass = np.exp(self.table[1])
        return mass / mass.sum()

    def draw(self, rng: Generator, count: int) -> Floats:
        """Draw t by rejection under a staircase."""
        t, table = self.table
        peak = self.log_density(t[[table.argmax()]])[0]
        # Inside a cell the density exceeds its ends by an eighth of the bend at most.
        steps = np.maximum(table[:-1], table[1:]) + 0.05
        chances = np.exp(steps) / np.exp(steps).sum()
        batch = min(count + 16, _BLOCK_FLOATS // max(1, len(self.ridge.singular_values)))
        accepted: list[Floats] = []
        while sum(map(len, accepted)) < count:
            cell = rng.choice(len(steps), batch, p=chances)
            proposal = t[cell] + (t[1] - t[0]) * rng.random(batch)
            deficit = steps[cell] - (self.log_density(proposal) - peak)
            accepted.append(proposal[rng.standard_exponential(batch) > deficit])
        return np.concatenate(accepted)[:count]


def sample(model: Model, settings: Settings) -> Posterior:
    """Draw from the posterior, and compute its mean exactly."""
    rng, ridge = np.random.default_rng(settings.seed), Ridge.of(model)
    shape = settings.chains, settings.draws or -(-TOTAL_DRAWS // settings.chains)
    count = math.prod(shape)
    if model.hyperprior is None:
        tau = np.full(count, model.tau_at(1.0))
        mean_shrinkage = ridge.shrinkage(tau[0] ** -2)
    else:
        scale = ScalePosterior(model, ridge)
        tau = np.exp(scale.draw(rng, count))
        mean_shrinkage = scale.weights @ ridge.shrinkage(np.exp(-2 * scale.table[0]))

    beta, sigma = np.empty((count, model.problem.p)), np.empty(count)
    step = max(64, _BLOCK_FLOATS // max(1, model.problem.p))
    for start in range(0, count, step):
        block = slice(start, start + step)
        sigma[block] = _draw_sigma(rng, model, ridge, tau[block])
        beta[block] = _draw_beta(rng, ridge, tau[block, None], sigma[block, None])
    intercept = ridge.response_mean - beta @ ridge.column_means
    if model.problem.fit_intercept:
        intercept += sigma / math.sqrt(model.problem.n) * rng.standard_normal(count)

    scalars = {"sigma": sigma.reshape(shape), "tau": tau.reshape(shape)}
    by_chain = beta.reshape(*shape, model.problem.p)
    posterior = model.posterior(by_chain, intercept.reshape(shape), scalars, sampler="exact")
    mean, mean_intercept = model.problem.to_user(*ridge.coefficients(mean_shrinkage))
    return replace(posterior, exact_mean=(mean, float(mean_intercept)))


def _draw_sigma(rng: Generator, model: Model, ridge: Ridge, tau: Floats) -> Floats | float:
    if model.sigma is not None:
        return model.sigma
    misfit = ridge.penalised_rss(tau**-2) + model.noise_floor
    return np.sqrt(misfit / rng.chisquare(model.residual_dof, len(tau)))


def _draw_beta(rng: Generator, ridge: Ridge, tau: Floats, sigma: Floats) -> Floats:
    rank, size = len(ridge.singular_values), len(ridge.column_scales)
    precision = ridge.singular_values**2 + tau**-2
    noise = rng.standard_normal((len(tau), size))
    # The data see only some directions. The others keep their prior, N(0, σ²τ²).
    seen = noise if rank == size else ridge.to_directions(noise)
    spread = 1 / np.sqrt(precision)
    rotated = spread * (ridge.singular_values * ridge.projection * spread + sigma * seen)
    if rank == size:
        theta = ridge.to_columns(rotated)
    else:
        theta = ridge.to_columns(rotated - sigma * tau * seen)
        noise *= sigma * tau
        theta += noise
    theta *= ridge.column_scales
    return ridge.free.complete(
        theta, sigma * rng.standard_normal((len(tau), len(ridge.free.target)))
    )

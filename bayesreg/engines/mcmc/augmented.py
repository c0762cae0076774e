"""Data augmentation, which gives a wide Student-t model the moves that integrate out all of β.

Given a latent weight for each row, the likelihood is weighted least squares (Geweke 1993). Moves on
that
problem cross the funnel at small σ, and pass between the modes of a heavy-tailed prior, where moves
that hold the other coefficients cannot. They alternate with the likelihood's own moves.

Pólya-Gamma weights would do the same for a logistic model. But wide classes are separable, and such
weights pin η so tightly that the plain moves are faster.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import linalg

from bayesreg.data.squares import SumOfSquares
from bayesreg.engines.mcmc.chain import Plan, Record
from bayesreg.engines.mcmc.forms import row_form
from bayesreg.engines.mcmc.gaussian import GaussianChain, GaussianTarget
from bayesreg.engines.mcmc.general import GeneralChain, GeneralSampler
from bayesreg.engines.mcmc.moves import response
from bayesreg.engines.mcmc.state import SHAPE, SIGMA
from bayesreg.model import Model
from bayesreg.numerics.jit import call

LEAST_SIZE = 1000
"""With fewer entries in X, more of the plain iterations do better than this chain's Python loop."""


def needs_augmenting(model: Model) -> bool:
    """Say whether the design is dense, and wide enough to need these moves."""
    problem, n, p = model.problem, model.problem.source.shape[0], len(model.context.factor)
    return p >= n and n * p >= LEAST_SIZE and not problem.is_sparse


class AugmentedSampler(GeneralSampler):
    """What the chains of a wide model with latent weights share."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.visits: list[np.ndarray] = []

    def chain(self, rng: Generator) -> "AugmentedChain":
        """Start a chain."""
        return AugmentedChain(rng, self)


class AugmentedChain(GeneralChain):
    """A chain whose every iteration begins with a cycle of Gaussian moves."""

    def __init__(self, rng: Generator, sampler: AugmentedSampler) -> None:
        model, n = sampler.model, len(sampler.matrix)
        self.likelihood, p = model.likelihood, len(model.context.factor)
        # The weighted problem is written afresh into these arrays at each iteration.
        data = row_form(SumOfSquares(np.zeros((n, p), order="F"), np.zeros(n)), model.residual_dof)
        target = GaussianTarget(model, sampler.priors, data, np.ones(p), sampler.visits)
        self.gaussian = GaussianChain(rng, target)
        self.gaussian.with_collapsed(sweeps=1, batch=1)
        super().__init__(rng, sampler)

    def advance(self, count: int, record: Record, done: int = 0, adapting: bool = False) -> None:
        for step in range(count):
            self.augmented_step(adapting)
            super().advance(1, record, done + step, adapting)

    def tune(self, autocorrelation_time: float | None = None) -> None:
        super().tune(autocorrelation_time)
        self.gaussian.tune()
        self.plan = Plan(1, 1, self.plan.cost + 2 * self.gaussian.plan.cost + 2e5)

    def take_counts(self) -> list[tuple[str, Any]]:
        return super().take_counts() + self.gaussian.take_counts()

    def augmented_step(self, adapting: bool) -> None:
        """Draw the latent weights, make the Gaussian moves, and then draw the free coefficients."""
        state, inner, p = self.state, self.gaussian, len(self.state.v)
        data, (sigma, shape) = self.data, np.exp(state.logs[[SIGMA, SHAPE]])
        weights = self.likelihood.draw_latent_weights(
            self.rng, data.y, data.weights, data.current.eta, sigma, shape
        )
        roots = np.sqrt(weights)
        columns, target = inner.data.columns.dense, roots * (data.y - data.offset)
        basis, triangle = np.linalg.qr(self.matrix[:, p:] * roots[:, None])
        np.multiply(self.matrix[:, :p].T, roots, out=columns)
        coupling, explained = columns @ basis, target @ basis
        if basis.size:
            linalg.blas.dgemm(-1.0, basis, coupling.T, 1.0, columns.T, overwrite_c=True)
        inner.data.zero_residual[:] = target - basis @ explained
        inner.state.information[:] = np.einsum("ji,ji->j", columns, columns)

        inner.state.theta[:], inner.state.v[:] = state.theta[:p], state.v
        inner.state.logs[:] = state.logs
        inner.advance(inner.plan.joint + inner.plan.sweeps, Record.nowhere(), 0, adapting)
        state.theta[:p], state.v[:] = inner.state.theta, inner.state.v
        state.logs[:] = inner.state.logs

        noise = math.exp(state.logs[SIGMA]) * self.rng.standard_normal(len(explained))
        state.theta[p:] = np.linalg.solve(triangle, explained - state.theta[:p] @ coupling + noise)
        call(response.locate, data, state, state.theta, data.current)

"""Setting up chains for a Gaussian likelihood, and choosing their moves from the data."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.data.squares import profile_free, reduce_squares, working_means
from bayesreg.engines.mcmc.chain import Chain, Plan, Sampler
from bayesreg.engines.mcmc.forms import gram_form, row_form, sparse_form
from bayesreg.engines.mcmc.moves import quadratic
from bayesreg.engines.mcmc.moves.add_delete_swap import (
    ActiveSet,
    add_delete_swap,
    allocate_active_set,
    learn_chances,
)
from bayesreg.engines.mcmc.moves.block import draw_block
from bayesreg.engines.mcmc.moves.collapsed import allocate_batch, draw_collapsed
from bayesreg.engines.mcmc.moves.pairs import find_pairs
from bayesreg.engines.mcmc.moves.proposals import adapt_proposals
from bayesreg.engines.mcmc.moves.quadratic import Quadratic
from bayesreg.engines.mcmc.moves.scales import ration_moves, scale_moves
from bayesreg.engines.mcmc.state import Position, Priors, compile_priors, initial_state
from bayesreg.model import Model
from bayesreg.numerics.jit import call
from bayesreg.support.arrays import Floats

WORTH_JOINT = 0.4
LARGEST_BATCH = 12


class GaussianTarget(NamedTuple):
    """What the chains of a Gaussian model share. Each adds its own `visits` to the list."""

    model: Model
    priors: Priors
    data: Quadratic
    information: Floats
    visits: list[Floats]


class GaussianSampler:
    """The way from a Gaussian model to its chains, and back from their states."""

    def __init__(self, model: Model) -> None:
        self.model, priors, problem = model, compile_priors(model), model.problem
        self.scales = model.prior.column_scales(model.context)
        if problem.is_sparse and not problem.is_tall:
            data, information, self.free = sparse_form(model, self.scales)
        else:
            squares, self.free = profile_free(reduce_squares(problem), problem.penalised)
            root = squares.root
            root *= self.scales
            information = np.einsum("ij,ij->j", root, root)
            data = (gram_form if problem.is_tall else row_form)(squares, model.residual_dof)
            if priors.heavy_tailed:
                data = data._replace(pairs=find_pairs(root[:, : priors.starts[1]]))
        self.priors, self.target = priors, GaussianTarget(model, priors, data, information, [])

    @property
    def size(self) -> int:
        """The number of coefficients in a chain's state."""
        return len(self.scales)

    def chain(self, rng: Generator) -> "GaussianChain":
        """Start a chain."""
        return GaussianChain(rng, self.target)

    def complete(self, rng: Generator, thetas: Floats, sigma: Floats) -> tuple[Floats, Floats]:
        """Turn θ into working (β, intercept) in place, drawing what was integrated out."""
        if (self.scales != 1).any():
            thetas *= self.scales
        noise = sigma[..., None] * rng.standard_normal((*sigma.shape, len(self.free.target) + 1))
        beta, problem = self.free.complete(thetas, noise[..., 1:]), self.model.problem
        column_means, response_mean = working_means(problem)
        spread = problem.fit_intercept / np.sqrt(problem.n)
        return beta, response_mean - beta @ column_means + spread * noise[..., 0]

    def theta_of(self, position: Position) -> Floats:
        """Invert `complete`."""
        return position.beta[self.free.penalised] / self.scales


@dataclass(frozen=True)
class Costs:
    """The work of each step on n rows and p columns, in units of about a nanosecond."""

    n: int
    p: int
    stored: int

    @property
    def rescale(self) -> float:
        return 1500 + 50 * self.p

    @property
    def sweep(self) -> float:
        return self.rescale + 60 * self.p + 0.5 * self.stored

    @property
    def block(self) -> float:
        return self.rescale + 30 * self.p + 4 * self.p**2 + 0.03 * self.p**3

    @property
    def covariance(self) -> float:
        return self.sweep + 0.055 * self.n**2 * self.p + 20 * self.n**2 + 0.2 * self.n**3

    @property
    def batched_draw(self) -> float:
        return 2000 + 20 * self.p + 0.25 * self.n * self.p + 2 * self.n**2

    @property
    def swap_round(self) -> float:
        return 1500 + 1.5 * self.n**2


class GaussianChain(Chain):
    """A chain that sweeps, with joint draws as often as the correlations make them pay."""

    def __init__(self, rng: Generator, target: GaussianTarget) -> None:
        model, self.priors, shared, information, self.everyones_visits = target
        self.rng, residual = rng, shared.zero_residual.copy()
        self.data = shared._replace(residual=residual, direction=np.empty_like(residual))
        moves = scale_moves(model, self.priors)
        self.state = initial_state(rng, model, self.priors, moves[moves["shape"] == 0], information)
        columns = shared.columns
        stored = 6 * len(columns.values) + columns.dense.size * (1 if shared.is_gram else 2)
        self.costs = Costs(len(residual), len(information), stored)
        self.sweep_only()

    def move_to(self, sampler: Sampler, position: Position) -> None:
        super().move_to(sampler, position)
        call(quadratic.restart_residual, self.data, self.state)

    def sweep_only(self) -> None:
        """Use no joint step."""
        self.use(draw_block, quadratic.sweep, quadratic.rescale, np.empty((0, 0)))
        self.plan = Plan(0, 1, self.costs.sweep)

    def with_blocks(self, sweeps: int) -> None:
        """Follow each block draw with some sweeps."""
        self.use(draw_block, quadratic.sweep, quadratic.rescale, np.empty((self.costs.p,) * 2))
        self._cycle(1, sweeps, self.costs.block)

    def with_batches(self, size: int, sweeps: int) -> None:
        """Follow each batch of collapsed draws with some sweeps."""
        costs = self.costs
        work = allocate_batch(costs.n, costs.p, size)
        self.use(draw_collapsed, quadratic.sweep, quadratic.rescale, work)
        self._cycle(size, sweeps, costs.covariance + size * costs.batched_draw)

    def with_swaps(self, rounds: int, sweeps: int) -> None:
        """Follow each collapsed draw, with its add, delete and swap moves, with some sweeps."""
        costs = self.costs
        work = allocate_active_set(costs.n, costs.p, self.priors.starts[1], rounds)
        self.everyones_visits.append(work.visits)
        self.use(add_delete_swap, quadratic.sweep, quadratic.rescale, work)
        self._cycle(1, sweeps, 1.5 * costs.covariance + rounds * costs.swap_round)

    def with_collapsed(self, sweeps: int, batch: int) -> None:
        """Use the collapsed moves that suit the prior's tails."""
        if self.priors.heavy_tailed:
            self.with_swaps(math.ceil(self.costs.covariance / self.costs.swap_round), sweeps)
        else:
            self.with_batches(batch, sweeps)

    def _cycle(self, joint: int, sweeps: int, joint_cost: float) -> None:
        cost = (joint_cost + sweeps * self.costs.sweep) / (joint + sweeps)
        self.plan, self.iteration = Plan(joint, sweeps, cost, batched=True), 0

    def adapt(self, autocorrelation_time: float | None) -> None:
        adapt_proposals(self.priors, self.state)
        if autocorrelation_time is not None:
            is_tall = self.data.dof > 5 * self.costs.p
            ration_moves(self.state, noise_can_wait=is_tall and self.priors.heavy_tailed)
        if isinstance(self.work, ActiveSet):
            # The chains share what they have seen, since each may have met only some of the modes.
            learn_chances(self.work, np.sum(self.everyones_visits, axis=0))

    def make_plan(self, autocorrelation_time: float | None) -> None:
        """Give joint draws a share of the work that grows with how slowly the chain mixes."""
        if autocorrelation_time is None or self.data.columns.is_sparse:
            return
        costs, heavy_tailed, is_gram = self.costs, self.priors.heavy_tailed, self.data.is_gram
        joint_cost = costs.block if is_gram else costs.covariance * (2.5 if heavy_tailed else 1.5)
        # The work for an effective draw now, over what joint draws alone should need. The
        # constants allow for the time being the worst of several noisy estimates.
        advantage = (
            autocorrelation_time * self.plan.cost / (joint_cost * (10.0 if heavy_tailed else 3.5))
        )
        sweeps = round(joint_cost / costs.sweep / advantage**2)
        if advantage < WORTH_JOINT or (self.plan.joint and sweeps >= self.plan.sweeps):
            return
        if is_gram:
            self.with_blocks(max(sweeps, int(heavy_tailed)))
        elif isinstance(self.work, ActiveSet):
            self._cycle(1, max(sweeps, 1), joint_cost)
        else:
            batch = min(math.ceil(costs.covariance / costs.batched_draw), LARGEST_BATCH)
            self.with_collapsed(max(sweeps, 1), batch)

"""Setting up chains for a likelihood that is not Gaussian."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayesreg.engines.columns import as_columns
from bayesreg.engines.mcmc import curvature
from bayesreg.engines.mcmc.chain import Chain, Plan, Record, Sampler
from bayesreg.engines.mcmc.mass import allocate_mass
from bayesreg.engines.mcmc.moves import coordinates, response
from bayesreg.engines.mcmc.moves.hamiltonian import (
    MAX_STEPS,
    Trajectory,
    allocate_trajectory,
    hamiltonian_step,
)
from bayesreg.engines.mcmc.moves.pairs import find_pairs, no_pairs
from bayesreg.engines.mcmc.moves.proposals import NEGLIGIBLE, adapt_proposals
from bayesreg.engines.mcmc.moves.response import Point, Response
from bayesreg.engines.mcmc.moves.scales import ration_moves, scale_moves
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, Position, compile_priors, initial_state
from bayesreg.engines.requirements import Algorithm, Requirement, choose
from bayesreg.engines.surrogate import null_fit
from bayesreg.model import Model
from bayesreg.numerics.jit import call
from bayesreg.support.arrays import Floats

MOST_COUPLED = 200
"""Beside a large category, more columns than this make sweeps cheaper than a mass matrix."""


class GeneralSampler:
    """What the chains of a non-Gaussian model share."""

    def __init__(self, model: Model) -> None:
        self.model, problem = model, model.problem
        self.order = np.argsort(~problem.penalised, kind="stable")
        self.size = problem.p + problem.fit_intercept
        self.scales, self.slice_widths = np.ones(self.size), np.zeros(self.size)
        self.scales[: len(model.context.factor)] = model.prior.column_scales(model.context)
        ordered, rows = problem.select(self.order), problem.rows
        if problem.is_sparse:
            # The intercept absorbs the centres, which would fill the columns in.
            x, self.centres = ordered.sparse_matrix()
            ones = np.ones((len(rows.y), int(problem.fit_intercept)))
            self.matrix = (sparse.hstack([x, ones]) @ sparse.diags_array(self.scales)).tocsc()
        else:
            self.matrix, self.centres = ordered.matrix(problem.fit_intercept), np.zeros(problem.p)
            self.matrix *= self.scales
        values, position = np.unique(rows.y, return_inverse=True)
        self.priors = compile_priors(model, np.ones(1) @ self.matrix[:1])
        first_term = self.matrix[:, : self.priors.starts[1]]
        swaps = self.priors.heavy_tailed and not problem.is_sparse
        evaluate, normaliser = model.likelihood.kernels.pointers()
        self.shared: dict[str, Any] = {
            "columns": as_columns(self.matrix),
            "y": np.array(rows.y),
            "weights": np.array(rows.w),
            "offset": np.array(rows.shift),
            "values": values,
            "counts": np.bincount(position, rows.w),
            "evaluate": evaluate,
            "normaliser": normaliser,
            "pairs": find_pairs(first_term) if swaps else no_pairs(),
        }

    def chain(self, rng: Generator) -> "GeneralChain":
        """Start a chain."""
        return GeneralChain(rng, self)

    def complete(self, rng: Generator, thetas: Floats, sigma: Floats) -> tuple[Floats, Floats]:
        """Turn θ into working (β, intercept). Consumes `thetas`."""
        thetas *= self.scales
        beta = thetas[..., : len(self.order)]
        intercept = thetas[..., len(self.order) :].sum(axis=-1) + beta @ self.centres
        return beta[..., np.argsort(self.order)], intercept

    def theta_of(self, position: Position) -> Floats:
        """Invert `complete`."""
        beta = position.beta[self.order]
        return np.append(beta, position.intercept - beta @ self.centres)[: self.size] / self.scales


class GeneralChain(Chain):
    """A chain that alternates a joint move of the coefficients with sweeps."""

    def __init__(self, rng: Generator, sampler: GeneralSampler) -> None:
        self.rng, self.priors, self.matrix = rng, sampler.priors.for_one_chain(), sampler.matrix
        model, (n, size) = sampler.model, sampler.matrix.shape
        self.data = Response(
            **sampler.shared,
            current=_allocate_point(n),
            trial=_allocate_point(n),
            curvature_sum=np.zeros(n + 1),
            direction=np.zeros(n),
            gathered_y=np.zeros(n),
            gathered_weights=np.zeros(n),
        )
        moves = scale_moves(model, self.priors)
        self.state = initial_state(rng, model, self.priors, moves, np.ones(size))
        if model.problem.fit_intercept:
            sigma, shape = np.exp(self.state.logs[[SIGMA, SHAPE]])
            self.state.theta[-1] = null_fit(model, sigma, shape).intercept
        joint = choose(JOINT_MOVES, model).implementation
        work: Any = np.empty(0)
        if joint is hamiltonian_step:
            mass = allocate_mass(self.matrix, _eliminated_levels(model))
            # One chain may meet a slope that the others have not reached yet, so they share these.
            work = allocate_trajectory(mass, sampler.slice_widths)
        self.use(joint, coordinates.sweep, response.rescale, work)
        call(response.locate, self.data, self.state, self.state.theta, self.data.current)
        self.tune()

    def advance(self, count: int, record: Record, done: int = 0, adapting: bool = False) -> None:
        if isinstance(self.work, Trajectory):
            self.work.tuning["gain"] = 0.2 * adapting
        super().advance(count, record, done, adapting)

    def move_to(self, sampler: Sampler, position: Position) -> None:
        super().move_to(sampler, position)
        call(response.locate, self.data, self.state, self.state.theta, self.data.current)

    def start_at(self, sampler: Sampler, position: Position) -> None:
        self.move_to(sampler, position)
        curvature.take_current(self, self.matrix)
        self.tune()

    def adapt(self, autocorrelation_time: float | None) -> None:
        curvature.adapt(self, self.matrix)
        adapt_proposals(self.priors, self.state)
        if autocorrelation_time is not None:
            ration_moves(self.state, noise_can_wait=self.matrix.shape[0] > 5 * self.matrix.shape[1])

    def make_plan(self, autocorrelation_time: float | None) -> None:
        self.plan, self.iteration = self._best_plan(), 0

    def _best_plan(self) -> Plan:
        (n, size), x = self.matrix.shape, self.matrix
        stored = 6 * x.nnz if sparse.issparse(x) else x.size
        likelihood = 12 * n
        rescale = 2000 + 50 * size + 0.3 * stored + 3 * likelihood * len(self.state.moves)
        reach = self.state.information[: len(self.state.v)] * self.state.v
        # Negligible coefficients share their likelihoods, and about as many again try to grow.
        updates = min(size, 2 * np.count_nonzero(reach > NEGLIGIBLE) + 10)
        sweep = 50 * size + (3 * stored if sparse.issparse(x) else updates * (150 + likelihood))
        if not isinstance(self.work, Trajectory):
            return Plan(1, 1, rescale + sweep)
        [tuning], mass = self.work.tuning, self.work.mass
        steps = min(math.ceil(tuning["turn"] / tuning["step"]), MAX_STEPS)
        joint = 0.05 * len(mass.lower) ** 2 * size + steps * (likelihood + stored)
        sweeps = int(len(self.state.v) > 0 and (self.priors.heavy_tailed or mass.is_wide))
        if mass.is_wide and self.priors.heavy_tailed:
            # τ is then the slowest by far, and it waits for sweeps to switch columns on and off.
            sweeps = math.ceil(5 * joint / (sweep + rescale))
        # A posterior that needs short steps is limited by them, and not by its variances.
        joints = 2 if steps > 1 and not mass.is_wide else 1
        return Plan(joints, sweeps, rescale + (joints * joint + sweeps * sweep) / (joints + sweeps))


def _eliminated_levels(model: Model) -> range:
    """Return the last category's columns, if they are sparse and share no row."""
    problem = model.problem
    owners = problem.category[problem.penalised]
    if not (problem.is_sparse and owners.any()):
        return range(0)
    own = np.flatnonzero(owners == owners[-1])
    # A level that holds nearly every row is centred outright, which fills its column in.
    shares = problem.centre[problem.penalised][own]
    return range(own[0], own[-1] + 1) if shares.max() < 0.9 else range(0)


def _mass_is_affordable(model: Model) -> bool:
    problem = model.problem
    rest = problem.p - len(_eliminated_levels(model))
    return not problem.is_sparse or problem.is_tall or rest < min(problem.p, MOST_COUPLED)


JOINT_MOVES: list[Algorithm[Callable[..., None]]] = [
    Algorithm(
        "the Hamiltonian step",
        (Requirement("a mass matrix that is cheap to factor", _mass_is_affordable),),
        hamiltonian_step,
    ),
    Algorithm("the sweep of the coefficients", (), coordinates.sweep_coefficients),
]


def _allocate_point(n: int) -> Point:
    return Point(np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(1))

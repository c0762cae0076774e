"""Setting up and tuning chains for a likelihood that is not Gaussian."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayesreg.data.rows import BLOCK_FLOATS
from bayesreg.engines.mcmc.chain import Chain, Plan, Record, Sampler
from bayesreg.engines.mcmc.columns import as_columns
from bayesreg.engines.mcmc.moves import coordinates, hamiltonian, response
from bayesreg.engines.mcmc.moves.collapsed import BUFFERED_COLUMNS
from bayesreg.engines.mcmc.moves.hamiltonian import GAIN, STEP, TURN, Mass
from bayesreg.engines.mcmc.moves.pairs import find_pairs, no_pairs
from bayesreg.engines.mcmc.moves.proposals import FAINT, choose_favourites
from bayesreg.engines.mcmc.moves.response import Point, Response
from bayesreg.engines.mcmc.moves.scales import ration_moves, scale_moves
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, Position, compile_priors, initial_state
from bayesreg.engines.surrogate import null_fit
from bayesreg.model import Model
from bayesreg.numerics.jit import call
from bayesreg.support.arrays import Floats, Matrix

MAX_NEWTON_STEPS = 200
MOST_SLIDERS = 3


class GeneralSampler:
    """What the chains of a non-Gaussian model share."""

    def __init__(self, model: Model) -> None:
        self.model, self.priors, problem = model, compile_priors(model), model.problem
        self.order = np.argsort(~problem.penalised, kind="stable")
        self.size = problem.p + problem.fit_intercept
        self.scales, self.slider_spreads = np.ones(self.size), np.zeros(self.size)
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
        penalised = self.matrix[:, : len(model.context.factor)]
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
            "pairs": find_pairs(penalised) if swaps else no_pairs(),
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
    """A chain that alternates Hamiltonian moves with sweeps."""

    def __init__(self, rng: Generator, sampler: GeneralSampler) -> None:
        self.rng, self.priors, self.matrix = rng, sampler.priors.for_one_chain(), sampler.matrix
        model, (n, size) = sampler.model, sampler.matrix.shape
        self.data = Response(
            **sampler.shared,
            current=_allocate_point(n),
            trial=_allocate_point(n),
            curvature_sum=np.zeros(n + 1),
            scratch=np.zeros((2, n)),
        )
        self.state = initial_state(rng, model, scale_moves(model, self.priors), np.ones(size))
        if model.problem.fit_intercept:
            sigma, shape = np.exp(self.state.logs[[SIGMA, SHAPE]])
            self.state.theta[-1] = null_fit(model, sigma, shape).intercept
        joint, work = _joint_step(model, self.matrix)
        if isinstance(work, Mass):
            # One chain may meet a slope that the others have not reached yet, so they share these.
            work = work._replace(spreads=sampler.slider_spreads)
        self.use(joint, coordinates.sweep, response.rescale, work)
        call(response.locate, self.data, self.state, self.state.theta, self.data.current)
        self.tune()

    def advance(self, count: int, record: Record, done: int = 0, adapting: bool = False) -> None:
        if isinstance(self.work, Mass):
            self.work.tuning[GAIN] = 0.2 * adapting
        super().advance(count, record, done, adapting)

    def move_to(self, sampler: Sampler, position: Position) -> None:
        super().move_to(sampler, position)
        call(response.locate, self.data, self.state, self.state.theta, self.data.current)

    def start_at(self, sampler: Sampler, position: Position) -> None:
        self.move_to(sampler, position)
        self._set_curvature(self._curvature_here())
        self.tune()

    def tune(self, slowness: float | None = None) -> None:
        total = self.data.curvature_sum
        if total[-1] > 0:
            self._set_curvature(total[:-1] / total[-1])
        total[:] = 0.0
        if isinstance(self.work, Mass):
            self._climb()
            if self.iteration:
                self._find_sliders()
        else:
            self._set_curvature(self._curvature_here())
        choose_favourites(self.priors, self.state)
        if slowness is not None:
            ration_moves(self.state, noise_can_wait=self.matrix.shape[0] > 5 * self.matrix.shape[1])
        self.plan, self.iteration = self._choose_plan(), 0

    def _curvature_here(self) -> Floats:
        return self.data.current.curvature * math.exp(2 * self.state.logs[SIGMA])

    def _set_curvature(self, curvature: Floats) -> None:
        # Any positive curvature gives a valid proposal, and these bounds keep it finite.
        curvature = np.clip(np.nan_to_num(curvature), 1e-12, 1e100)
        x, information = self.matrix, self.state.information
        if isinstance(self.work, Mass):
            self.work.curvature[:] = curvature
            if len(self.work.gram):
                self.work.gram[:] = _weighted_gram(x, curvature)
                information[:] = np.diag(self.work.gram)
                return
        information[:] = _column_information(x, curvature)

    def _find_sliders(self) -> None:
        """Give their own steps to a few coefficients whose curvature is now far below its mean."""
        state, spreads = self.state, self.work.spreads
        prior = np.append(1 / state.v, np.zeros(len(spreads) - len(state.v)))
        here = _column_information(self.matrix, self._curvature_here()) + prior
        freedom = (state.information + prior) / here
        freest = np.argsort(-freedom)[:MOST_SLIDERS]
        freest = freest[(freedom[freest] > 5) & (spreads[freest] == 0)]
        if np.count_nonzero(spreads) < MOST_SLIDERS:
            spreads[freest] = math.exp(state.logs[SIGMA]) / np.sqrt(here[freest])

    def _climb(self) -> None:
        """Take Newton steps for as long as θ is far out in the tail, where proposals would fail."""
        data, state, mass = self.data, self.state, self.work
        step, gradient = np.empty((2, len(state.theta)))
        for _ in range(MAX_NEWTON_STEPS):
            height = call(
                hamiltonian.log_posterior, data, state, state.theta, data.current, gradient
            )
            variance = math.exp(2 * state.logs[SIGMA])
            if mass.curvature.any() and call(hamiltonian.factor_mass, data, state, mass):
                rise = variance * call(hamiltonian.solve_mass, data, mass, gradient, step)
                if rise < 2 * len(step) + 20:
                    return
            self._set_curvature(self._curvature_here())
            if not call(hamiltonian.factor_mass, data, state, mass):
                return
            call(hamiltonian.solve_mass, data, mass, gradient, step)
            for length in variance * 0.25 ** np.arange(40):
                theta = state.theta + length * step
                call(response.locate, data, state, theta, data.trial)
                if (
                    call(hamiltonian.log_posterior, data, state, theta, data.trial, gradient)
                    > height
                ):
                    state.theta[:] = theta
                    call(response.adopt_trial, data)
                    break
            else:
                return
            self._set_curvature(self._curvature_here())

    def _choose_plan(self) -> Plan:
        (n, size), x = self.matrix.shape, self.matrix
        stored = 6 * x.nnz if sparse.issparse(x) else x.size
        likelihood = 12 * n
        rescale = 2000 + 50 * size + 0.3 * stored + 3 * likelihood * len(self.state.moves)
        reach = self.state.information[: len(self.state.v)] * self.state.v
        # Faint coefficients share their likelihoods, and about as many again are offered a way out.
        updates = min(size, 2 * np.count_nonzero(reach > FAINT) + 10)
        sweep = 50 * size + (3 * stored if sparse.issparse(x) else updates * (150 + likelihood))
        if not isinstance(self.work, Mass):
            return Plan(1, 1, rescale + sweep)
        tuning, order = self.work.tuning, len(self.work.lower)
        steps = min(math.ceil(tuning[TURN] / tuning[STEP]), hamiltonian.MAX_STEPS)
        joint = 0.05 * order**2 * size + steps * (likelihood + stored)
        is_wide = not len(self.work.gram)
        sweeps = int(len(self.state.v) > 0 and (self.priors.heavy_tailed or is_wide))
        if is_wide and self.priors.heavy_tailed:
            # τ is then the slowest by far, and it waits for sweeps to switch columns on and off.
            sweeps = math.ceil(5 * joint / (sweep + rescale))
        # A posterior that needs short steps is limited by them, and not by its variances.
        glides = 2 if steps > 1 and not is_wide else 1
        return Plan(glides, sweeps, rescale + (glides * joint + sweeps * sweep) / (glides + sweeps))


def _joint_step(model: Model, x: Matrix) -> tuple[Callable[..., None], Any]:
    """Return the step that moves all the coefficients, and its working arrays."""
    if model.problem.is_sparse and not model.problem.is_tall:
        return coordinates.sweep_coefficients, np.empty(0)
    return hamiltonian.glide, _allocate_mass(x)


def _allocate_point(n: int) -> Point:
    return Point(np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(1))


def _allocate_mass(x: Matrix) -> Mass:
    n, size = x.shape
    is_wide = size > 1.5 * n and not sparse.issparse(x)
    gram, lower = (
        np.zeros((0, 0) if is_wide else (size, size)),
        np.zeros((n if is_wide else size,) * 2),
    )
    buffer = np.zeros((BUFFERED_COLUMNS * is_wide, n))
    tuning = np.array([0.8, np.pi / 2, 0.0])
    return Mass(gram, np.zeros(n), lower, buffer, np.zeros((5, size)), tuning, np.zeros(size))


def _column_information(x: Matrix, weights: Floats) -> Floats:
    return weights @ x.power(2) if sparse.issparse(x) else np.einsum("i,ij,ij->j", weights, x, x)


def _weighted_gram(x: Matrix, weights: Floats) -> Floats:
    if sparse.issparse(x):
        return (x.T @ x.multiply(weights[:, None])).toarray()
    gram, step = np.zeros((x.shape[1],) * 2), max(x.shape[1], BLOCK_FLOATS // max(x.shape[1], 1))
    for start in range(0, len(x), step):
        block = x[start : start + step] * np.sqrt(weights[start : start + step, None])
        gram += block.T @ block
    return gram

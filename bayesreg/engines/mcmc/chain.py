"""One Markov chain: a cycle of compiled steps, and the loop that runs it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numba
import numpy as np
from numba import types
from numpy.random import Generator

from bayesreg.engines.mcmc.acceptance import KINDS
from bayesreg.engines.mcmc.moves.scales import move_name, refresh_variances, set_slab
from bayesreg.engines.mcmc.state import SIGMA, SLAB, Position, Priors, State
from bayesreg.numerics.jit import GENERATOR, address, call, compiled, numba_type, pointer
from bayesreg.numerics.lapack import assign
from bayesreg.support.arrays import Floats


class Plan(NamedTuple):
    """A cycle of `joint` draws followed by `sweeps` sweeps. Each counts as an iteration.

    `cost` is an iteration's average work, in units of about a nanosecond. It comes from the data's
    shape and never from a clock, so that a seed fixes the result. If `batched`, the joint draws of
    a cycle share their variances, so the scales wait for the last of them.
    """

    joint: int
    sweeps: int
    cost: float
    batched: bool = False


class Steps(NamedTuple):
    """The three compiled steps of a cycle. Each takes the `address` of (data, priors, state)."""

    joint: Any
    sweep: Any
    rescale: Any


class Record(NamedTuple):
    """Where to store every `thin`-th state."""

    thetas: Floats
    logs: Floats
    thin: int

    @classmethod
    def nowhere(cls) -> Self:
        """Return a record that stores nothing."""
        return cls(np.empty((0, 0)), np.empty((0, 0)), np.iinfo(np.intp).max)


class Sampler(Protocol):
    """What the chains of one model share."""

    priors: Priors

    @property
    def size(self) -> int:
        """The number of coefficients in a chain's state."""

    def chain(self, rng: Generator) -> "Chain":
        """Start a chain."""

    def complete(self, rng: Generator, thetas: Floats, sigma: Floats) -> tuple[Floats, Floats]:
        """Turn stored states into working (β, intercept)."""

    def theta_of(self, position: Position) -> Floats:
        """Invert `complete`."""


class Chain(ABC):
    """A chain with its own random numbers, which tunes itself during warm-up.

    A subclass supplies `data` for its steps to read, and `work` for its joint step.
    """

    rng: Generator
    data: Any
    priors: Priors
    state: State
    plan: Plan
    work: Any
    iteration: int = 0
    _steps: Steps

    def use(
        self,
        joint: Callable[..., None],
        sweep: Callable[..., None],
        rescale: Callable[..., None],
        work: Any,
    ) -> None:
        """Compile the steps for this chain's types, or load them from the cache."""
        self.joint, self.work = joint, work
        parts = tuple(map(numba_type, (self.data, self.priors, self.state)))
        self._steps, self._run = _compile(joint, sweep, rescale, parts, numba_type(work))

    def advance(self, count: int, record: Record, done: int = 0, adapting: bool = False) -> None:
        """Run `count` iterations, after the `done` that the record has had."""
        arguments = self.rng, (self.data, self.priors, self.state), self.work, self.plan, record
        self._run(self._steps, *arguments, self.iteration, done, count, adapting)
        self.iteration += count

    def position(self, sampler: Sampler) -> Position:
        """Return a copy of where the chain is, with a draw of whatever it integrates out."""
        state = self.state
        sigma = np.exp(state.logs[[SIGMA]])
        beta, intercept = sampler.complete(self.rng, state.theta[None].copy(), sigma)
        return Position(beta[0], float(intercept[0]), state.v.copy(), state.logs.copy())

    def move_to(self, sampler: Sampler, position: Position) -> None:
        """Put the chain somewhere else. A subclass brings its fitted values up to date."""
        state, priors = self.state, self.priors
        state.theta[:], state.v[:], state.logs[:] = sampler.theta_of(position), *position[2:]
        if priors.learns_slab:
            call(set_slab, priors, float(np.exp(-2 * state.logs[SLAB])))
        call(refresh_variances, self.rng, priors, state)

    def start_at(self, sampler: Sampler, position: Position) -> None:
        """Move a new chain, and forget what it assumed about its start."""
        self.move_to(sampler, position)

    def tune(self, autocorrelation_time: float | None = None) -> None:
        """Adapt and plan, given the iterations for each effective draw if they are known."""
        self.adapt(autocorrelation_time)
        self.make_plan(autocorrelation_time)

    @abstractmethod
    def adapt(self, autocorrelation_time: float | None) -> None:
        """Fit the proposals to the chain's history so far."""

    @abstractmethod
    def make_plan(self, autocorrelation_time: float | None) -> None:
        """Choose which steps to make, and how often."""

    def take_counts(self) -> list[tuple[str, Any]]:
        """Return each move's name and counts, and start counting afresh."""
        state = self.state
        named = [
            *zip(KINDS, state.tallies.copy(), strict=True),
            *((move_name(move), move) for move in state.moves.copy()),
        ]
        for counts in (state.tallies, state.moves):
            counts["tried"] = counts["accepted"] = 0
        return named


@functools.cache
def _compile(joint: Any, sweep: Any, rescale: Any, parts: Any, work: Any) -> tuple[Steps, Any]:
    parts = types.Tuple(parts)
    common = GENERATOR, types.CPointer(parts)
    steps = Steps(
        pointer(joint, types.void(*common, work, types.intp)),
        pointer(sweep, types.void(*common, types.intp)),
        pointer(rescale, types.void(*common, types.boolean)),
    )
    empty = np.empty((1, 1))
    plan, record = numba.typeof(Plan(0, 0, 0.0)), numba.typeof(Record(empty, empty, 1))
    counters = types.intp, types.intp, types.intp, types.boolean
    signature = numba.typeof(steps), GENERATOR, parts, work, plan, record, *counters
    return steps, _run.compile(signature)  # type: ignore[attr-defined]


# As a `kernel`, which counts no references, it would never release the generator.
@compiled
def _run(
    steps: Steps,
    rng: Generator,
    parts: tuple[Any, Priors, State],
    work: Any,
    plan: Plan,
    record: Record,
    first: int,
    done: int,
    count: int,
    adapting: bool,
) -> None:
    chain, state, cycle = address(parts), parts[2], plan.joint + plan.sweeps
    turn, (row, waited) = first % cycle, divmod(done, record.thin)
    for i in range(count):
        if turn < plan.joint:
            steps.joint(rng, chain, work, turn)
        else:
            steps.sweep(rng, chain, first + i)
        if turn >= plan.joint - 1 or not plan.batched:
            steps.rescale(rng, chain, adapting)
        turn, waited = turn + 1 if turn + 1 < cycle else 0, waited + 1
        if waited == record.thin:
            assign(1.0, state.theta, record.thetas[row])
            assign(1.0, state.logs, record.logs[row])
            row, waited = row + 1, 0

"""One Markov chain: a cycle of compiled steps, and the loop that runs it."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.engines.gibbs.state import Priors, State
from bayesreg.numerics.jit import kernel, numba_type, pointer
from bayesreg.numerics.lapack import assign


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
    """The three compiled steps of a cycle."""

    joint: Any
    sweep: Any
    rescale: Any


class Record(NamedTuple):
    """Where to store every `thin`-th state."""

    thetas: Floats
    logs: Floats
    thin: int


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
        *common, work = map(numba_type, (self.rng, self.data, self.priors, self.state, work))
        self._steps, self._run = _compile(joint, sweep, rescale, tuple(common), work)

    def advance(self, count: int, record: Record, done: int = 0, adapting: bool = False) -> None:
        """Run `count` iterations, after the `done` that the record has had."""
        arguments = self.rng, self.data, self.priors, self.state, self.work, self.plan, record
        self._run(self._steps, *arguments, self.iteration, done, count, adapting)
        self.iteration += count

    @abstractmethod
    def tune(self, slowness: float | None = None) -> None:
        """Choose the plan and the proposals from the chain's history so far.

        `slowness` is the number of iterations for each effective draw, if it has been measured.
        """


@functools.cache
def _compile(joint: Any, sweep: Any, rescale: Any, common: Any, work: Any) -> tuple[Steps, Any]:
    steps = Steps(
        pointer(joint, types.void(*common, work, types.intp)),
        pointer(sweep, types.void(*common, types.intp)),
        pointer(rescale, types.void(*common, types.boolean)),
    )
    empty = np.empty((1, 1))
    plan, record = numba.typeof(Plan(0, 0, 0.0)), numba.typeof(Record(empty, empty, 1))
    counters = types.intp, types.intp, types.intp, types.boolean
    return steps, _run.compile((numba.typeof(steps), *common, work, plan, record, *counters))  # type: ignore[attr-defined]


@kernel
def _run(
    steps: Steps,
    rng: Generator,
    data: Any,
    priors: Priors,
    state: State,
    work: Any,
    plan: Plan,
    record: Record,
    first: int,
    done: int,
    count: int,
    adapting: bool,
) -> None:
    cycle = plan.joint + plan.sweeps
    turn, (row, waited) = first % cycle, divmod(done, record.thin)
    for i in range(count):
        if turn < plan.joint:
            steps.joint(rng, data, priors, state, work, turn)
        else:
            steps.sweep(rng, data, priors, state, first + i)
        if turn >= plan.joint - 1 or not plan.batched:
            steps.rescale(rng, data, priors, state, adapting)
        turn, waited = turn + 1 if turn + 1 < cycle else 0, waited + 1
        if waited == record.thin:
            assign(1.0, state.theta, record.thetas[row])
            assign(1.0, state.logs, record.logs[row])
            row, waited = row + 1, 0

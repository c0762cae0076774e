"""One Markov chain: a cycle of compiled steps, and the loop that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.engines.gibbs.state import Priors, State
from bayesreg.numerics.jit import kernel, pointer
from bayesreg.numerics.lapack import assign


class Plan(NamedTuple):
    """A cycle of `joint` draws followed by `sweeps` sweeps. Each counts as an iteration.

    `cost` is an iteration's average work, in units of about a nanosecond. It comes from the data's
    shape and never from a clock, so that a seed fixes the result.
    """

    joint: int
    sweeps: int
    cost: float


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


NO_RECORD = Record(np.empty((0, 0)), np.empty((0, 0)), 0)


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
        *common, work = map(numba.typeof, (self.rng, self.data, self.priors, self.state, work))
        self._steps = Steps(
            pointer(joint, types.void(*common, work, types.intp)),
            pointer(sweep, types.void(*common, types.intp)),
            pointer(rescale, types.void(*common, types.boolean)),
        )
        # Numba would otherwise work out these nested types on every call, while holding the GIL.
        steps, plan, record = map(numba.typeof, (self._steps, Plan(0, 0, 0.0), NO_RECORD))
        self._run = _run.compile((steps, *common, work, plan, record, *[types.intp] * 3))  # type: ignore[attr-defined]

    def advance(self, count: int, record: Record = NO_RECORD, done: int = 0) -> None:
        """Run `count` iterations, after `done` of a record. Without one, the moves adapt."""
        arguments = self.rng, self.data, self.priors, self.state, self.work
        self._run(self._steps, *arguments, self.plan, record, self.iteration, done, count)
        self.iteration += count

    @abstractmethod
    def tune(self) -> None:
        """Choose the plan and the proposals from the chain's history so far."""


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
) -> None:
    for i in range(count):
        turn = (first + i) % (plan.joint + plan.sweeps)
        if turn < plan.joint:
            steps.joint(rng, data, priors, state, work, turn)
        else:
            steps.sweep(rng, data, priors, state, first + i)
        # The joint draws of one cycle share their variances.
        if turn >= plan.joint - 1:
            steps.rescale(rng, data, priors, state, record.thin == 0)
        if record.thin > 0 and (done + i + 1) % record.thin == 0:
            row = (done + i) // record.thin
            assign(1.0, state.theta, record.thetas[row])
            assign(1.0, state.logs, record.logs[row])

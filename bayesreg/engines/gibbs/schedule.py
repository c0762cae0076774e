"""Running chains on threads until they converge, in bounded memory."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.diagnostics import diagnose
from bayesreg.engines.gibbs.chain import NO_RECORD, Chain, Record
from bayesreg.engines.gibbs.state import SHAPE, SIGMA, TAU
from bayesreg.model import Model
from bayesreg.posterior import Posterior
from bayesreg.progress import Progress
from bayesreg.settings import Settings
from bayesreg.threads import parallel_map

STORED_DRAWS = 4000
WARM_UP = 300
WARM_UP_SHARES = (0.1, 0.2, 0.3, 0.4)
"""The stages of warm-up. A chain tunes itself after each."""
MAX_ITERATIONS = 1_000_000
MAX_WORK = 1.5e11
"""The cap on one chain's work, in the units of `Plan.cost`: a few minutes."""
CHUNK_WORK = 1e8
"""The work between chances to draw the progress bar and notice Ctrl-C."""
WORTH_THREADS = 2e6


class Sampler(Protocol):
    """What the chains of one model share."""

    @property
    def size(self) -> int:
        """The number of coefficients in a chain's state."""

    def chain(self, rng: Generator) -> Chain:
        """Start a chain."""

    def complete(self, rng: Generator, thetas: Floats, sigma: Floats) -> tuple[Floats, Floats]:
        """Turn stored states into working (β, intercept)."""


def make_sampler(model: Model) -> Sampler:
    """Prepare the data for the chains that suit the likelihood."""
    if model.likelihood.quadratic:
        from bayesreg.engines.gibbs.gaussian import GaussianSampler

        return GaussianSampler(model)
    from bayesreg.engines.gibbs.general import GeneralSampler

    return GeneralSampler(model)


def sample(model: Model, settings: Settings) -> Posterior:
    """Draw from the posterior. With no set number of draws, thin more and more until converged."""
    with parallel_map(min(settings.threads, settings.chains)) as run, Progress("Sampling") as bar:
        team = _Team(model, settings, run, bar)
        team.warm_up(WARM_UP if settings.tune is None else settings.tune)
        draws = settings.draws or 2 * math.ceil(STORED_DRAWS / settings.chains / 2)
        cap = settings.max_iter or min(MAX_ITERATIONS, MAX_WORK / team.cost)
        if settings.draws is None and settings.max_iter:
            draws = min(draws, settings.max_iter)
        posterior = team.draw(draws, thin=1)
        while settings.draws is None and settings.check_convergence:
            room = int(cap // (draws * posterior.thin))
            if room < 2 or (shortfall := _shortfall(posterior, settings.threads)) <= 1:
                break
            if shortfall < 2 and draws % 2 == 0:
                posterior = _splice(posterior, team.draw(draws // 2, 2 * posterior.thin))
            else:
                # So short a run may not even have left its start. It becomes more warm-up.
                thin = posterior.thin * min(math.ceil(1.2 * min(shortfall, 8)), room)
                del posterior
                team.tune()
                posterior = team.draw(draws, thin)
    if not all(np.isfinite(draws.sum()) for draws in (posterior.beta, *posterior.scalars.values())):
        raise FloatingPointError(
            "The sampler overflowed. Check for extreme values in the data, or in lam, tau or sigma."
        )
    return posterior


def _shortfall(posterior: Posterior, threads: int) -> float:
    """Say how many times longer the run needs to be, looking at the likely culprits first."""
    if posterior.beta.shape[2] > 200:
        largest = np.argsort(-np.abs(posterior.mean[0]))[:50]
        suspects = diagnose(posterior.beta[..., largest], *posterior.scalars.values())
        if suspects.failing.any():
            return float(suspects.shortfall.max())
    return float(posterior.diagnose(threads).shortfall.max())


def _splice(early: Posterior, late: Posterior) -> Posterior:
    """Follow every second early draw with the late ones, reusing the early draws' memory."""
    half = late.beta.shape[1]
    pairs = [(early.beta, late.beta), *((early.scalars[k], late.scalars[k]) for k in late.scalars)]
    for stored, new in pairs:
        for chain in stored:
            chain[:half] = chain[1::2]
        stored[:, half:] = new
    return Posterior(early.beta, early.scalars, late.sampler, thin=late.thin)


class _Team:
    """Chains that advance together, a chunk at a time."""

    def __init__(
        self, model: Model, settings: Settings, run: Callable[..., Any], bar: Progress
    ) -> None:
        self.model, self.sampler, self.run, self.bar = model, make_sampler(model), run, bar
        self.rng, *streams = np.random.default_rng(settings.seed).spawn(settings.chains + 1)
        self.chains = [self.sampler.chain(stream) for stream in streams]
        self.done = 0

    @property
    def cost(self) -> float:
        return max(chain.plan.cost for chain in self.chains)

    def tune(self) -> None:
        for chain in self.chains:
            chain.tune()

    def warm_up(self, iterations: int) -> None:
        for share in WARM_UP_SHARES:
            count = round(share * iterations)
            self._advance(count, [NO_RECORD] * len(self.chains), ahead=1000)
            self.tune()

    def draw(self, draws: int, thin: int) -> Posterior:
        shape = len(self.chains), draws
        thetas, logs = np.empty((*shape, self.sampler.size)), np.empty((*shape, 3))
        self._advance(
            draws * thin, [Record(*pair, thin) for pair in zip(thetas, logs, strict=True)]
        )
        positions = {"sigma": SIGMA, "tau": TAU, "shape": SHAPE}
        scalars = {name: np.exp(logs[..., k]) for name, k in positions.items()}
        beta, intercept = self.sampler.complete(self.rng, thetas, scalars["sigma"])
        return self.model.posterior(beta, intercept, scalars, sampler="gibbs", thin=thin)

    def _advance(self, iterations: int, records: Sequence[Record], ahead: int = 0) -> None:
        total, chunk = self.done + iterations + ahead, max(1, int(CHUNK_WORK / self.cost))
        for start in range(0, iterations, chunk):
            count = min(chunk, iterations - start)
            jobs = [
                (chain, count, record, start)
                for chain, record in zip(self.chains, records, strict=True)
            ]
            if count * self.cost > WORTH_THREADS:
                self.run(lambda job: Chain.advance(*job), jobs)
            else:
                for job in jobs:
                    Chain.advance(*job)
            self.done += count
            self.bar.update(self.done, total)

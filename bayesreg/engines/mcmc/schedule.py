"""Running chains on threads until they converge, in bounded memory."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import SFC64, Generator

from bayesreg.engines.mcmc.acceptance import rates
from bayesreg.engines.mcmc.augmented import AugmentedSampler, needs_augmenting
from bayesreg.engines.mcmc.chain import Chain, Record, Sampler
from bayesreg.engines.mcmc.gaussian import GaussianSampler
from bayesreg.engines.mcmc.general import GeneralSampler
from bayesreg.engines.mcmc.state import named_scales
from bayesreg.engines.mcmc.survey import survey
from bayesreg.engines.requirements import QUADRATIC, Algorithm, Requirement, choose, provided
from bayesreg.engines.settings import Settings
from bayesreg.engines.starts import find_starts
from bayesreg.model import Model
from bayesreg.model.estimates import Posterior
from bayesreg.numerics.diagnostics import diagnose
from bayesreg.support.arrays import Floats
from bayesreg.support.progress import Progress
from bayesreg.support.threads import parallel_map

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
SUSPECTS = 32
HOPELESS_THIN = 500
"""Chains that have not crossed between modes in a run this much longer than usual never will."""

KERNELS = (
    provided("prior", "kernels"),
    Requirement("the likelihood's `kernels`", lambda model: hasattr(model.likelihood, "kernels")),
)
SAMPLERS: list[Algorithm[Callable[[Model], Sampler]]] = [
    Algorithm("the Gaussian sampler", (*KERNELS, QUADRATIC), GaussianSampler),
    Algorithm(
        "data augmentation",
        (
            *KERNELS,
            Requirement("latent weights", lambda model: model.likelihood.has_latent_weights),
            Requirement("a wide dense design", needs_augmenting),
        ),
        AugmentedSampler,
    ),
    Algorithm("the native sampler", KERNELS, GeneralSampler),
]


def make_sampler(model: Model) -> Sampler:
    """Prepare a model that is `by_term` for the chains that suit it."""
    return choose(SAMPLERS, model).implementation(model)


def sample(model: Model, settings: Settings) -> Posterior:
    """Draw from the posterior. With no set number of draws, thin more and more until converged."""
    with parallel_map(min(settings.threads, settings.chains)) as run, Progress("Sampling") as bar:
        team = _Team(model.by_term(), settings, run, bar)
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
            if posterior.misses_modes and posterior.thin >= HOPELESS_THIN:
                break
            if shortfall < 2 and draws % 2 == 0:
                posterior = _splice(posterior, team.draw(draws // 2, 2 * posterior.thin))
            else:
                # So short a run may not even have left its start. It gives way to more warm-up.
                thin = posterior.thin * min(math.ceil(1.2 * min(shortfall, 8)), room)
                del posterior
                team.warm_up(draws * thin // 10)
                posterior = team.draw(draws, thin)
    if not all(np.isfinite(draws.sum()) for draws in (posterior.beta, *posterior.scalars.values())):
        raise FloatingPointError(
            "The sampler overflowed. Check for extreme values in the data, or in lam, tau or sigma."
        )
    return posterior


def _shortfall(posterior: Posterior, threads: int) -> float:
    """Say how many times longer the run needs to be, looking at the likely culprits first."""
    if posterior.misses_modes:
        return math.inf
    if posterior.beta.shape[2] > 200:
        largest = np.argsort(-np.abs(posterior.mean[0]))[:SUSPECTS]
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
    return replace(early, thin=late.thin)


class _Team:
    """Chains that advance together, a chunk at a time."""

    def __init__(
        self, model: Model, settings: Settings, run: Callable[..., Any], bar: Progress
    ) -> None:
        # The search comes first, so that its copy of X is gone before the sampler makes its own.
        starts = find_starts(model)
        self.model, self.sampler, self.run, self.bar = model, make_sampler(model), run, bar
        self.rng, *streams = Generator(SFC64(settings.seed)).spawn(settings.chains + 1)
        self.chains = [self.sampler.chain(stream) for stream in streams]
        self.done, self.modes = 0, None
        if starts:
            modes = survey(self.rng, model, self.sampler, starts)
            for number, chain in enumerate(self.chains):
                chain.start_at(self.sampler, modes.start(self.rng, number))
            self.modes = modes if len(modes.scouts) > 1 else None

    @property
    def cost(self) -> float:
        return max(chain.plan.cost for chain in self.chains) * (2 if self.modes else 1)

    def warm_up(self, iterations: int) -> None:
        for stage, share in enumerate(WARM_UP_SHARES):
            count = round(share * iterations)
            thin = 1 + count // 1000
            thetas, logs = self._advance(count // thin, thin, adapting=True)
            # The first stages show the way in from the start, and not how well the chains mix.
            settled = stage >= 2 and count >= 20
            autocorrelation_time = (
                thin * self._autocorrelation_time(thetas, logs) if settled else None
            )
            for chain in self.chains:
                chain.tune(autocorrelation_time)
                chain.take_counts()

    def _autocorrelation_time(self, thetas: Floats, logs: Floats) -> float:
        """Return the draws for each effective one, where correlations widen the posterior most."""
        inflation = thetas.var(axis=(0, 1)) * self.chains[0].state.information
        ess = diagnose(thetas[..., np.argsort(-inflation)[:SUSPECTS]], logs).ess_bulk
        count = logs[..., 0].size
        return float(count / np.clip(np.nan_to_num(ess, nan=count).min(), 1, count))

    def draw(self, draws: int, thin: int) -> Posterior:
        thetas, logs = self._advance(draws, thin, adapting=False)
        acceptance = rates(pair for chain in self.chains for pair in chain.take_counts())
        scalars = named_scales(logs)
        beta, intercept = self.sampler.complete(self.rng, thetas, scalars["sigma"])
        posterior = self.model.posterior(
            beta, intercept, scalars, sampler="gibbs", thin=thin, acceptance=acceptance
        )
        return self.modes.audit(posterior) if self.modes else posterior

    def _advance(self, draws: int, thin: int, adapting: bool) -> tuple[Floats, Floats]:
        shape, iterations = (len(self.chains), draws), draws * thin
        thetas, logs = (
            np.empty((*shape, self.sampler.size)),
            np.empty((*shape, len(self.chains[0].state.logs))),
        )
        records = [Record(*arrays, thin) for arrays in zip(thetas, logs, strict=True)]
        total = self.done + iterations + adapting * STORED_DRAWS / len(self.chains)
        chunk = max(1, int(CHUNK_WORK / self.cost))
        for start in range(0, iterations, chunk):
            count = min(chunk, iterations - start)
            jobs = [
                functools.partial(self._advance_one, chain, count, record, start, adapting)
                for chain, record in zip(self.chains, records, strict=True)
            ]
            list((self.run if count * self.cost > WORTH_THREADS else map)(operator.call, jobs))
            self.done += count
            self.bar.update(self.done, total)
        return thetas, logs

    def _advance_one(self, chain: Chain, *arguments: Any) -> None:
        if self.modes:
            self.modes.advance(self.sampler, chain, *arguments)
        else:
            chain.advance(*arguments)

"""Which modes a posterior has, and how much mass is in each.

A short chain explores from each suggested start, and one from the usual start. Those that end up
apart have found separate modes. The acceptance ratios of jumps between them then bound the ratio
of their masses from both sides (Bennett 1976).
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special

from bayesreg.engines.mcmc.acceptance import JUMP
from bayesreg.engines.mcmc.chain import Chain, Record, Sampler
from bayesreg.engines.mcmc.moves.jumps import Basin, Jumps
from bayesreg.engines.mcmc.state import Position, named_scales
from bayesreg.engines.starts import Start, Typical
from bayesreg.model import Model
from bayesreg.model.estimates import Posterior
from bayesreg.support.arrays import Floats, Indices

STAGES = 20, 40, 80
"""The iterations of a scout's warm-up. It tunes itself after each stage."""
DRAWS, THIN, TRIALS = 150, 2, 30
APART = 1.5
"""Two sets of draws are apart if some median differs by this many times the sum of the spreads."""
ARRIVED = 5.0
"""A chain is in a known mode once it is within this many of its spreads."""
MOST_RETURNS = 8
"""A start that is left more often than this is on a slope, and in no mode of its own."""
NEGLIGIBLE = 1e-4
"""A mode is dropped if even the upper bound on its mass is below this."""
MARKERS = 10
"""The number of parameters by which a draw is assigned to one mode or another."""
JUMP_OVERHEAD = 2e5
"""A jump's least cost, in the units of `Plan.cost`."""


class Scout(NamedTuple):
    """A short chain's draws, and the median and spread of their `_features`."""

    draws: list[Position]
    median: Floats
    spread: Floats

    def separation(self, other: "Scout") -> Floats:
        """Return how far apart each feature is, in sums of the spreads."""
        return np.abs(self.median - other.median) / (self.spread + other.spread)


@dataclass(frozen=True)
class Survey:
    """The modes that matter, heaviest first.

    Attributes
    ----------
    most_mass : ndarray
        An upper bound on each mode's share of the posterior.
    """

    jumps: Jumps
    scouts: list[Scout]
    basins: list[Basin]
    most_mass: Floats

    def start(self, rng: Generator, number: int) -> Position:
        """Return a draw to start a chain from. They take turns at the modes, for R-hat's sake."""
        draws = self.scouts[number % len(self.scouts)].draws
        return draws[rng.integers(len(draws))]

    @property
    def typical(self) -> Typical:
        """The middle of the heaviest mode."""
        model, draws = self.jumps.model, self.scouts[0].draws
        mean = Position.mean(draws)
        widths = np.exp(np.mean([0.5 * np.log(draw.v) for draw in draws], axis=0))
        scalars = named_scales(mean.logs)
        return Typical(
            mean.point(model), scalars, scalars["sigma"] * widths * self.jumps.column_scales
        )

    @property
    def cost(self) -> float:
        """The work of a jump, in the units of `Plan.cost`."""
        n, p = self.basins[0].squares.root.shape
        return JUMP_OVERHEAD + n * n * (n + p)

    def advance(
        self, sampler: Sampler, chain: Chain, count: int, record: Record, done: int, adapting: bool
    ) -> None:
        """Run a chain, with a jump for each stored draw, or as many as cost what the rest does."""
        interval = min(record.thin, math.ceil(self.cost / chain.plan.cost))
        pairs, end = list(itertools.permutations(self.basins, 2)), done + count
        while done < end:
            steps = min(interval - done % interval, end - done)
            chain.advance(steps, record, done, adapting)
            done += steps
            if done % interval == 0:
                origin, target = pairs[chain.rng.integers(len(pairs))]
                there, ratio = self.jumps.propose(
                    chain.rng, chain.position(sampler), origin, target
                )
                accepted, counts = ratio + chain.rng.standard_exponential() > 0, chain.state.tallies
                counts["tried"][JUMP] += 1
                counts["accepted"][JUMP] += accepted
                if accepted:
                    chain.move_to(sampler, there)

    def labels(self, posterior: Posterior) -> Indices:
        """Return the mode that each draw is nearest to."""
        pairs = itertools.combinations(self.scouts, 2)
        markers = np.unique([np.argsort(-a.separation(b))[:MARKERS] for a, b in pairs]).astype(int)
        features = _features(posterior)[..., markers]
        distances = [
            np.sum(
                np.log1p(((features - median[markers]) / spread[markers]) ** 2 / 3) * 2
                + np.log(spread[markers]),
                axis=-1,
            )
            for _, median, spread in self.scouts
        ]
        return np.argmin(distances, axis=0)

    def audit(self, posterior: Posterior) -> Posterior:
        """Note the most mass that the draws could have missed, or misplaced by never crossing."""
        if len(self.scouts) == 1:
            return posterior
        labels = self.labels(posterior)
        doubtful = np.bincount(labels.ravel(), minlength=len(self.scouts)) == 0
        if np.ptp(labels) and not np.diff(labels, axis=1).any():
            doubtful[:] = True
        return replace(posterior, missed_mass=float(min(self.most_mass[doubtful].sum(), 1.0)))


def survey(rng: Generator, model: Model, sampler: Sampler, starts: list[Start]) -> Survey:
    """Explore from the usual start and from the suggested ones, and weigh what is found."""
    scouts: list[Scout] = []
    for start in [None, *starts]:
        scout = _explore(rng, model, sampler, start, scouts)
        if scout and all(scout.separation(other).max() > APART for other in scouts):
            scouts.append(scout)
    jumps = Jumps(model, sampler.priors)
    if len(scouts) == 1:
        return Survey(jumps, scouts, [], np.ones(1))
    basins = [jumps.basin(scout.draws) for scout in scouts]
    # least[k, l] tends to fall short of the log of mode l's mass over mode k's.
    least = np.zeros((len(scouts),) * 2)
    for origin, target in itertools.permutations(range(len(scouts)), 2):
        draws = scouts[origin].draws[:: DRAWS // TRIALS]
        ratios = [jumps.propose(rng, draw, basins[origin], basins[target])[1] for draw in draws]
        least[origin, target] = special.logsumexp(np.maximum(ratios, -1e6), b=1 / len(ratios))
    most_mass = np.exp(-special.logsumexp(least, axis=1))
    order = np.argsort(-most_mass)
    kept = order[: max(1, np.count_nonzero(most_mass > NEGLIGIBLE))]
    return Survey(jumps, [scouts[k] for k in kept], [basins[k] for k in kept], most_mass[kept])


def _explore(
    rng: Generator, model: Model, sampler: Sampler, start: Start | None, known: list[Scout]
) -> Scout | None:
    """Draw from the mode about a start, or return None if the chain keeps sliding into known ones.

    A light mode is soon left for a heavy one, and may never be found again. So a chain that
    arrives in a known mode goes back to its start.
    """
    chain, origin = sampler.chain(rng), None
    if start is not None:
        chain.start_at(sampler, origin := Position.near(model, start.point, start.tau))
    arrivals = [_arrival_test(origin, scout) for scout in known if origin]
    # Sweeps alone would stand still along a weak direction, which would look like a mode.
    chain.tune(autocorrelation_time=1e4)
    for iterations in STAGES:
        chain.advance(iterations, Record.nowhere(), adapting=True)
        chain.tune()
    draws: list[Position] = []
    returns = 0
    while len(draws) < DRAWS:
        chain.advance(THIN, Record.nowhere())
        here = chain.position(sampler)
        if origin is None or not any(has_arrived(here) for has_arrived in arrivals):
            draws.append(here)
        elif (returns := returns + 1) > MOST_RETURNS:
            return None
        else:
            chain.start_at(sampler, origin)
            chain.advance(STAGES[0] // 2, Record.nowhere())
    beta, intercept, _, logs = (np.array(part)[None] for part in zip(*draws, strict=True))
    scalars = named_scales(logs)
    features = _features(model.posterior(beta, intercept, scalars, sampler="gibbs"))[0]
    return Scout(draws, *_middle(features))


def _arrival_test(origin: Position, scout: Scout) -> Callable[[Position], bool]:
    """Watch the coefficient in which a start is furthest from a known mode."""
    median, spread = _middle(np.array([draw.beta for draw in scout.draws]))
    j = np.argmax(distances := np.abs(origin.beta - median) / spread)
    reach = ARRIVED * spread[j] if distances[j] > 2 * ARRIVED else 0.0
    return lambda position: abs(position.beta[j] - median[j]) < reach


def _middle(draws: Floats) -> tuple[Floats, Floats]:
    """Return each column's median, and a positive spread that heavy tails do not inflate."""
    low, median, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    return median, (high - low) / 2 + 1e-12 * np.abs(median) + 1e-150


def _features(posterior: Posterior) -> Floats:
    """Return the coefficients and the other parameters, with the positive ones as logs."""
    scalars = [x if name == "intercept" else np.log(x) for name, x in posterior.scalars.items()]
    return np.dstack([posterior.beta, *scalars])

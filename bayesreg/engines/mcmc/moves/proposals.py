"""The variances that a sweep proposes for each coefficient.

They are draws from the prior, which gives null coefficients almost independent variances. But a
sparse prior seldom proposes a large one. So the proposal adapts during warm-up: a column with a
large z-score gets an even mixture of the prior and a wider one, with a Hastings correction.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.engines.mcmc.state import TAU, Priors, State
from bayesreg.numerics.jit import inlined

LEAST_Z_SQUARED = 2.5
"""The squared z-score above which a column gets the wider proposals."""
MOST_WIDENED = 100
WIDENED_SHARE = 0.4
"""The share of Gaussian sweeps that make them. Elsewhere the likelihood costs far more."""
NEGLIGIBLE = 0.05
"""Below this information · v, a coefficient barely touches the likelihood."""
SKIPPING_SHARE = 0.75
"""The share of sweeps that skip the negligible coefficients of a heavy-tailed prior."""


def adapt_proposals(priors: Priors, state: State) -> None:
    """Give each column of large z-score the τ at which its variance matters to the likelihood."""
    best = np.argsort(-state.z_squares)[:MOST_WIDENED]
    best = best[(state.z_squares[best] > LEAST_Z_SQUARED) & priors.heavy_tailed]
    wide, taus = 2 / np.sqrt(state.information[best]), priors.by_column(np.exp(state.logs[TAU:]))
    state.wide_tau[:] = 0.0
    state.wide_tau[best] = wide * (wide > 4 * taus[best])


@inlined
def propose_variances(rng: Generator, priors: Priors, state: State) -> None:
    """Fill the proposals with draws from each term's prior."""
    for k in range(len(priors.taus)):
        own = state.proposals[priors.starts[k] : priors.starts[k + 1]]
        priors.draw(rng, math.exp(state.logs[TAU + k]), priors.parameters[k], own)


@inlined
def skips_negligible(rng: Generator, priors: Priors) -> bool:
    """Decide whether this sweep skips the negligible coefficients, which mix fastest of all."""
    return priors.heavy_tailed and rng.random() < SKIPPING_SHARE


@inlined
def reach(state: State, j: int) -> float:
    """Return information · v for the larger of a column's variance and the one proposed.

    Exchanging the two leaves this unchanged, so it may decide which move to make.
    """
    return state.information[j] * max(state.v[j], state.proposals[j])


@inlined
def is_negligible(state: State, j: int) -> bool:
    """Say whether a column barely touches the likelihood, whether or not it takes its proposal."""
    return reach(state, j) < NEGLIGIBLE and not state.wide_tau[j]


@inlined
def track_z_score(state: State, j: int, score: float) -> None:
    """Keep a running mean of a column's squared z-score. The score is in units of σ."""
    state.z_squares[j] += 0.15 * (score * score / state.information[j] - state.z_squares[j])


@inlined
def widen_proposal(rng: Generator, priors: Priors, state: State, j: int) -> float:
    """Turn a column's proposal into the mixture's, and return the log Hastings correction."""
    k = 0
    while j >= priors.starts[k + 1]:
        k += 1
    proposal, parameters = state.proposals[j : j + 1], priors.parameters[k]
    if rng.random() < 0.5:
        priors.draw(rng, state.wide_tau[j], parameters, proposal)
    tau, hastings = math.exp(state.logs[TAU + k]), 1.0
    for v in (proposal, state.v[j : j + 1]):
        wide = priors.log_density(v, state.wide_tau[j], parameters)
        hastings = (1.0 + math.exp(wide - priors.log_density(v, tau, parameters))) / hastings
    return math.log(hastings)


@inlined
def accepts_variance(
    rng: Generator, information: float, score: float, old: float, new: float, hastings: float
) -> bool:
    """Decide on a proposal, with the coefficient integrated out.

    The partial-residual `score` is xᵀ(residual + xθ) / σ. The likelihood of v is
    ∝ exp(score² · v / 2s) / √s, where s = 1 + information · v.
    """
    before, after = 1.0 + information * old, 1.0 + information * new
    # Twice the log ratio is this, less log(after / before), which the bounds usually settle.
    gain = 2.0 * (hastings + rng.standard_exponential())
    gain += score * score * (new - old) / (before * after)
    if gain * before > after - before:
        return True
    return gain * after > after - before and gain > math.log(after / before)

"""The variances that a sweep offers to each coefficient.

They are draws from the prior, which gives null coefficients almost independent variances. But a
sparse prior seldom offers a large one. So a column that looked promising during warm-up is offered
an even mixture of the prior and a wider one, and its Metropolis–Hastings ratio is tilted to match.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.engines.mcmc.state import TAU, Priors, State
from bayesreg.numerics.jit import inlined

PROMISING = 2.5
"""The squared z-score above which a column gets the wider offers."""
MOST_FAVOURED = 100
WIDENED_SHARE = 0.4
"""The share of Gaussian sweeps that make them. Elsewhere the likelihood costs far more."""
FAINT = 0.05
"""Below this information · v, a coefficient barely touches the likelihood."""
RESTING_SHARE = 0.75
"""The share of sweeps that pass over the faint coefficients of a heavy-tailed prior."""


def choose_favourites(priors: Priors, state: State) -> None:
    """Give each promising column the τ at which its variance matters to the likelihood."""
    best = np.argsort(-state.promise)[:MOST_FAVOURED]
    best = best[(state.promise[best] > PROMISING) & priors.heavy_tailed]
    wide = 2 / np.sqrt(state.information[best])
    state.wide_tau[:] = 0.0
    state.wide_tau[best] = wide * (wide > 4 * math.exp(state.logs[TAU]))


@inlined
def faint_ones_rest(rng: Generator, priors: Priors) -> bool:
    """Decide whether this sweep passes over faint coefficients, which mix fastest of all."""
    return priors.heavy_tailed and rng.random() < RESTING_SHARE


@inlined
def reach(state: State, j: int) -> float:
    """Return information · v for the larger of a column's variance and the one on offer.

    Exchanging the two leaves this unchanged, so it may decide which move to make.
    """
    return state.information[j] * max(state.v[j], state.scratch[0, j])


@inlined
def is_faint(state: State, j: int) -> bool:
    """Say whether a column barely touches the likelihood, whether or not it takes its offer."""
    return reach(state, j) < FAINT and not state.wide_tau[j]


@inlined
def note_promise(state: State, j: int, pull: float) -> None:
    """Keep a running mean of a column's squared z-score. The pull is in units of σ."""
    state.promise[j] += 0.15 * (pull * pull / state.information[j] - state.promise[j])


@inlined
def widen_offer(rng: Generator, priors: Priors, state: State, j: int) -> float:
    """Turn the offer in the first scratch row into the mixture's, and return the log tilt."""
    offer = state.scratch[0, j : j + 1]
    if rng.random() < 0.5:
        priors.draw(rng, state.wide_tau[j], priors.parameters, offer)
    tau, tilt = math.exp(state.logs[TAU]), 1.0
    for v in (offer, state.v[j : j + 1]):
        wide = priors.log_density(v, state.wide_tau[j], priors.parameters)
        tilt = (1.0 + math.exp(wide - priors.log_density(v, tau, priors.parameters))) / tilt
    return math.log(tilt)


@inlined
def accepts_variance(
    rng: Generator, information: float, pull: float, old: float, new: float, tilt: float
) -> bool:
    """Decide on an offer, with the coefficient integrated out.

    `pull` is xᵀ(residual + xθ) / σ. The likelihood of v is ∝ exp(pull² · v / 2s) / √s, where
    s = 1 + information · v.
    """
    before, after = 1.0 + information * old, 1.0 + information * new
    # Twice the log ratio is this, less log(after / before), which the bounds usually settle.
    gain = pull * pull * (new - old) / (before * after) + 2.0 * (tilt + rng.standard_exponential())
    if gain * before > after - before:
        return True
    return gain * after > after - before and gain > math.log(after / before)

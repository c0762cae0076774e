"""Counting how often each kind of move is tried and accepted."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayesreg.numerics.jit import inlined

KINDS = (
    "variance",
    "coefficient",
    "group from the prior",
    "pair",
    "Hamiltonian step",
    "add or delete",
    "swap",
    "jump between modes",
)
"""The Metropolis–Hastings moves, apart from those of the scales. A Gibbs draw is never rejected."""
VARIANCE, COEFFICIENT, GROUP, PAIR, HAMILTONIAN, ADD_OR_DELETE, SWAP, JUMP = range(len(KINDS))
COUNTS = [("tried", np.int64), ("accepted", np.int64)]


def new_tallies() -> Any:
    """Return a record of `COUNTS` for each of `KINDS`."""
    return np.zeros(len(KINDS), COUNTS)


@inlined
def tally(counts: Any, accepted: bool) -> bool:
    """Count one decision in a record that has the fields of `COUNTS`, and pass it on."""
    counts.tried += 1
    counts.accepted += accepted
    return accepted


def rates(named_counts: Iterable[tuple[str, Any]]) -> dict[str, float]:
    """Pool the counts that share a name. A move that was never tried is left out."""
    tried: Counter[str] = Counter()
    accepted: Counter[str] = Counter()
    for name, counts in named_counts:
        tried[name] += int(counts["tried"])
        accepted[name] += int(counts["accepted"])
    return {name: accepted[name] / count for name, count in tried.items() if count}

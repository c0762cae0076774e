"""What a tall design's least-squares fit says of where other modes could be, for one inversion."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from bayesreg.data.squares import profile_free, reduce_squares
from bayesreg.engines import surrogate
from bayesreg.model import Model

EVEN = 1 / 3
"""A signal is not in weak directions if they have this share of the mean eigenvalue."""
INFLATION = 100.0
"""Below this variance inflation factor, chains find columns that matter only together."""


class Outlook(NamedTuple):
    """Whether the signal lies in directions of ordinary strength, and no column nearly repeats."""

    signal_is_even: bool = False
    columns_are_distinct: bool = False


def outlook(quadratic: Model) -> Outlook:
    """Rule out what can be ruled out. Nothing can for a wide or singular design."""
    problem = quadratic.problem
    if not problem.is_tall:
        return Outlook()
    squares, _ = profile_free(reduce_squares(problem), problem.penalised)
    root, target, spreads = squares.root, squares.target, surrogate.spreads(quadratic)
    if not problem.penalised.all():
        basis, root = linalg.qr(root, mode="economic", check_finite=False)
        target = basis.T @ target
    if root.shape[0] != root.shape[1]:
        return Outlook()
    strengths = np.einsum("ij,ij->j", root, root)
    inverse, singular = linalg.lapack.dtrtri(root)
    with np.errstate(over="ignore", invalid="ignore"):
        theta, eigenvalues = inverse @ target / spreads, strengths * spreads**2
        is_even = target @ target > EVEN * eigenvalues.mean() * (theta @ theta)
        inflation = strengths * np.einsum("ij,ij->i", inverse, inverse)
    # A column in far smaller units than the others is as hard to reach as a near-duplicate.
    distinct = inflation.max() < INFLATION and eigenvalues.max() < INFLATION**2 * eigenvalues.min()
    return Outlook() if singular else Outlook(bool(is_even), bool(distinct))

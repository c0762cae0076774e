"""A model's convex problem, solved at any sequence of penalties.

Each solution starts from the last, as in glmnet (Friedman, Hastie & Tibshirani, 2010).
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from bayesreg.engines.modes.optimality import Goal
from bayesreg.engines.modes.response import Family, convex_family, null_loss
from bayesreg.engines.modes.solvers import ColumnSolver, DenseSolver, GramSolver, Solutions, Solver
from bayesreg.engines.requirements import Algorithm, Requirement, choose, provided
from bayesreg.engines.restarts import HAS_CONVEX_START
from bayesreg.model import Model
from bayesreg.support.arrays import Floats

MAX_ITER = 1000
"""The default limit on the iterations at each penalty."""
_WORK_PER_CALL = 2e8
"""Compiled code returns to Python, which can see Ctrl-C, after passing over this many numbers."""
_LONGEST_STRIDE = 0.5
"""No penalty is less than this share of the last. A longer step lets in too many columns."""
_FORBIDDING = 1e150
REQUIRES = provided("prior", "unit_penalty"), HAS_CONVEX_START


def spread(model: Model, values: Floats) -> Floats:
    """Extend a value for each penalised column to all working columns, with zeros."""
    full = np.zeros(model.problem.p)
    full[model.problem.penalised] = values
    return full


def unit_penalty(model: Model) -> tuple[Floats, Floats]:
    """Return the weights of |β| and of β² at λ = 1, for every working column."""
    l1, l2 = model.prior.unit_penalty(model.context)
    return spread(model, l1), spread(model, l2)


def penalty_size(model: Model, beta: Floats) -> Floats:
    """Return what λ multiplies, for each row of working coefficients."""
    l1, l2 = unit_penalty(model)
    return np.abs(beta) @ l1 + beta**2 @ l2


def join(parts: list[Solutions]) -> Solutions:
    """Put solutions end to end."""
    return (
        parts[0] if len(parts) == 1 else Solutions(*map(np.concatenate, zip(*parts, strict=True)))
    )


def _has_moments(model: Model) -> bool:
    return model.likelihood.quadratic and model.problem.is_tall


def _fits_a_working_set(model: Model) -> bool:
    always_in = np.count_nonzero(unit_penalty(model)[0] == 0)
    return not model.problem.is_sparse and bool(always_in <= 0.8 * DenseSolver.room(model))


SOLVERS: list[Algorithm[Callable[[Model], Solver]]] = [
    Algorithm(
        "the active-set method on a Gram matrix",
        (Requirement("a Gaussian likelihood on tall data", _has_moments),),
        GramSolver,
    ),
    Algorithm(
        "proximal Newton on a working set",
        (Requirement("dense columns, few of which lack an L1 penalty", _fits_a_working_set),),
        DenseSolver,
    ),
    Algorithm("proximal Newton by coordinate descent", (), ColumnSolver),
]


class Convex:
    """The prior's convex penalty, under the likelihood or, if that is not convex, a Gaussian.

    Parameters
    ----------
    tolerance : float
        The duality gap to reach, as a share of the null deviance. Zero asks for all the digits.

    Attributes
    ----------
    largest_lam : float
        The smallest λ at which every coefficient with an L1 penalty is zero.
    """

    def __init__(self, model: Model, tolerance: float, max_iter: int | None) -> None:
        choose([Algorithm("a solution path", REQUIRES, None)], model)
        self.model, self.family = model, convex_family(model)
        self.goal = Goal(float(tolerance), null_loss(model, self.family), int(max_iter or MAX_ITER))
        self.l1, self.l2 = unit_penalty(model)
        self.solver = choose(SOLVERS, model).implementation(model)
        self.largest_lam = self._lam = self.threshold(self.family)

    def threshold(self, family: Family) -> float:
        """Fit the free columns alone, and return the λ at which the first of the others enters."""
        sparse = self.l1 > 0
        if not sparse.any():
            return 0.0
        exact = self.goal._replace(tolerance=0.0)
        self.solve_once(np.where(sparse, _FORBIDDING, 0.0), self.l2, family, exact)
        return float(np.max(2 * np.abs(self.solver.gradient()[sparse]) / self.l1[sparse]))

    def solve_once(self, l1: Floats, l2: Floats, family: Family, goal: Goal) -> Solutions:
        """Solve under any weights and family, starting from the last solution."""
        return self._solve(np.ones(1), l1, l2, family, goal)

    @contextmanager
    def weighted(self, weights: Floats | None) -> Iterator[None]:
        """Give the rows other weights for a while, or with None their own."""
        if weights is None:
            yield
            return
        assert isinstance(self.solver, DenseSolver | ColumnSolver)
        self.solver.reweigh(weights)
        yield
        self.solver.reweigh(self.model.problem.rows.w)

    def solve(self, lam: float) -> Solutions:
        """Solve at one penalty."""
        return next(self.follow(np.array([lam])))

    def follow(self, lams: Floats) -> Iterator[Solutions]:
        """Solve at each penalty in turn, yielding the solutions a short stretch at a time."""
        problem = self.model.problem
        n, p = problem.source.shape
        size = p * p if _has_moments(self.model) else problem.rows.x.size + 20 * n
        most, start = max(1, int(_WORK_PER_CALL / (size + 1))), 0
        while start < len(lams):
            self._approach(lams[start])
            stretch = lams[start : start + most]
            leaps = np.flatnonzero(stretch[1:] < _LONGEST_STRIDE * stretch[:-1])
            stretch = stretch[: leaps[0] + 1] if len(leaps) else stretch
            yield self._solve(stretch.copy(), self.l1, self.l2, self.family, self.goal)
            self._lam, start = min(stretch[-1], self.largest_lam), start + len(stretch)

    def _approach(self, lam: float) -> None:
        """Come down to just above a penalty through rough solutions."""
        lowest = max(lam, 1e-12 * self.largest_lam)
        if lowest < _LONGEST_STRIDE * self._lam:
            count = math.ceil(math.log(lowest / self._lam, _LONGEST_STRIDE))
            rough = self.goal._replace(tolerance=max(self.goal.tolerance, 1e-3))
            for step in np.geomspace(self._lam, lowest, count + 1)[1:-1]:
                self._solve(np.array([step]), self.l1, self.l2, self.family, rough)

    def _solve(self, lams: Floats, l1: Floats, l2: Floats, family: Family, goal: Goal) -> Solutions:
        found = self.solver.solve(lams, l1, l2, family, goal)
        if len(found.beta) == len(lams):
            return found
        assert isinstance(self.solver, DenseSolver)
        start = self.solver.position()
        del self.solver  # So that there is never more than one working copy of X.
        self.solver = ColumnSolver(self.model, start)
        return join([found, self.solver.solve(lams[len(found.beta) :], l1, l2, family, goal)])

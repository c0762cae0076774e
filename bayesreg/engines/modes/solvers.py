"""Three solvers of one convex problem, each warm-started from its last solution.

They minimise RSS + λ Σ (l₁|β| + l₂β²) over the working coefficients. For other likelihoods,
−2σ² times the log-likelihood stands in for the RSS, and each step minimises its quadratic
approximation (proximal Newton: Lee, Sun & Saunders, 2014).
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from bayesreg.data.squares import augmented_gram, working_means
from bayesreg.engines.columns import add_columns, as_columns
from bayesreg.engines.modes import newton, working_set
from bayesreg.engines.modes.columns import WeightedColumns, working_columns
from bayesreg.engines.modes.optimality import (
    NEAR,
    Coordinates,
    Goal,
    kkt_tolerance,
    reach,
    worst_violation,
)
from bayesreg.engines.modes.quadratic import ITERATIONS, Quadratic, follow_gram, new_quadratic
from bayesreg.engines.modes.response import (
    Family,
    gradient_floor,
    model_curvature,
    new_response,
    retarget,
    search_line,
)
from bayesreg.model import Model
from bayesreg.numerics.jit import call
from bayesreg.support.arrays import Floats, Mask
from bayesreg.support.memory import require_memory


class Solutions(NamedTuple):
    """Working coefficients, with a row for each penalty."""

    beta: Floats
    intercept: Floats
    converged: Mask


class Solver(Protocol):
    """A design, and the last solution on it."""

    @property
    def iterations(self) -> int:
        """The number of iterations so far."""

    def solve(self, lams: Floats, l1: Floats, l2: Floats, family: Family, goal: Goal) -> Solutions:
        """Solve at each λ in turn. A solver that runs out of room returns fewer solutions."""

    def gradient(self) -> Floats:
        """Return minus half the derivative of the RSS, at the last solution."""

    def log_likelihood(self, family: Family) -> float:
        """Return the terms of the log-likelihood that depend on the last solution."""


def _origin(lengths: Floats) -> Coordinates:
    return Coordinates(*np.zeros((4, len(lengths))), lengths)  # type: ignore[call-arg]


class _FactorSolver:
    _quadratic: Quadratic

    @property
    def iterations(self) -> int:
        return int(self._quadratic.state[ITERATIONS])


class GramSolver(_FactorSolver):
    """For a Gaussian likelihood on tall data, which it sees only through their moments."""

    def __init__(self, model: Model) -> None:
        augmented = augmented_gram(model.problem)
        gram = np.ascontiguousarray(augmented[:-1, :-1])
        self._quadratic = new_quadratic(gram, len(gram))
        self._at = _origin(np.sqrt(np.maximum(np.diag(gram), 0)))
        self._at.gradient[:] = augmented[-1, :-1] * (self._at.lengths > 0)
        self._means, self._products = working_means(model.problem), augmented[-1].copy()

    def solve(self, lams: Floats, l1: Floats, l2: Floats, family: Family, goal: Goal) -> Solutions:
        beta, converged = np.empty((len(lams), len(l1))), np.zeros(len(lams), bool)
        follow_gram(self._quadratic, self._at, l1, l2, lams, goal, beta, converged)
        return Solutions(beta, self._means[1] - beta @ self._means[0], converged)

    def gradient(self) -> Floats:
        return self._at.gradient.copy()

    def log_likelihood(self, family: Family) -> float:
        rss = self._products[-1] - self._at.beta @ (self._products[:-1] + self._at.gradient)
        return -0.5 * max(rss, 0.0) / family.sigma**2


class _RowSolver:
    def __init__(self, model: Model) -> None:
        self.response, self._level = new_response(model)
        self._weights = model.problem.rows.w.copy()
        self._family: Family | None = None

    def reweigh(self, weights: Floats) -> None:
        """Give the rows other weights, from the next solution on."""
        self._weights, self._family = weights.copy(), None

    def log_likelihood(self, family: Family) -> float:
        r, (likelihood, sigma, shape) = self.response, family
        return likelihood.evaluate(r.y, self._weights, r.eta, sigma, shape)[0]


class DenseSolver(_RowSolver, _FactorSolver):
    """For dense rows, of which a working set has a Gram matrix. The intercept is one column."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        problem, self._p = model.problem, model.problem.p
        z = problem.matrix(ones=problem.fit_intercept).T
        room = min(len(z), self.room(model))
        require_memory(2 * room**2, f"The Gram matrix of {room:,} columns", "Use fewer columns.")
        self._design = working_set.new_design(z)
        self._quadratic = new_quadratic(np.empty((room, room)), 0)
        self._at = _origin(np.sqrt(np.einsum("ij,ij->i", z, z)))

    @staticmethod
    def room(model: Model) -> int:
        """Return the size of the largest working set. The lasso needs no more than n at once."""
        # Rows a power of two long would all fall on the same few lines of the cache.
        return max(2 * model.problem.source.shape[0], 400) | 1

    def solve(self, lams: Floats, l1: Floats, l2: Floats, family: Family, goal: Goal) -> Solutions:
        design, quadratic, size = self._design, self._quadratic, len(self._design.z)
        if family != self._family:
            self.response = retarget(self.response, self._weights, family)
            if self._family is None or family.likelihood is not self._family.likelihood:
                newton.renew_gram(design, quadratic, self.response)
            self._family = family
        penalties = np.zeros((2, size))
        penalties[:, : self._p] = l1, l2
        beta, converged = np.empty((len(lams), size)), np.zeros(len(lams), bool)
        state = family.evaluate, self.response, design, quadratic, self._at
        done = call(newton.follow_dense, *state, *penalties, lams, goal, beta, converged)
        intercept = self._level + beta[:done, self._p :].sum(axis=1)
        return Solutions(beta[:done, : self._p], intercept, converged[:done])

    def gradient(self) -> Floats:
        gradient = np.empty(len(self._design.z))
        gradient[self._design.order] = self._design.z @ self.response.score
        return gradient[: self._p]

    def position(self) -> tuple[Floats, float]:
        """Return the current coefficients and intercept."""
        beta = np.empty(len(self._design.z))
        beta[self._design.order] = self._at.beta
        return beta[: self._p], self._level + beta[self._p :].sum()


class ColumnSolver(_RowSolver):
    """For sparse rows, and for dense ones with more non-zero coefficients than rows."""

    def __init__(self, model: Model, start: tuple[Floats, float] | None = None) -> None:
        super().__init__(model)
        problem = model.problem
        self._matrix, self._centre = working_columns(problem)
        self._packed, self._has_intercept = as_columns(self._matrix), problem.fit_intercept
        self._hessian = self._weigh(np.ones(len(self._weights)))
        sums, means, diagonal = self._hessian.summaries
        self._at = _origin(np.sqrt(diagonal + sums * means))
        self._history: list[tuple[float, Floats]] = []
        self.iterations = 0
        if start is not None:
            self._at.beta[:] = start[0]
            self.response.eta[:] += self._matrix @ start[0] + (start[1] - self._level)
            self._level = start[1]

    def solve(self, lams: Floats, l1: Floats, l2: Floats, family: Family, goal: Goal) -> Solutions:
        self.response = retarget(self.response, self._weights, family)
        beta, intercept = np.empty((len(lams), len(l1))), np.empty(len(lams))
        converged = np.zeros(len(lams), bool)
        self._at.gradient[:] = self.gradient()
        for k, lam in enumerate(lams):
            self._at.a[:], self._at.b[:] = 0.5 * lam * l1, lam * l2
            converged[k] = self._converge(family, goal, self._extrapolate(lam))
            beta[k], intercept[k] = self._at.beta, self._level + self._centre @ self._at.beta
            self._history = [*self._history[-1:], (lam, beta[k])]
        return Solutions(beta, intercept, converged)

    def gradient(self) -> Floats:
        score = self.response.score
        return self._matrix.T @ score - self._hessian.summaries[1] * score.sum()

    def _weigh(self, curvature: Floats) -> WeightedColumns:
        return WeightedColumns.of(self._matrix, self._packed, curvature, self._has_intercept)

    def _extrapolate(self, lam: float) -> Floats | None:
        """Continue the line through the last two solutions, stopping each coefficient at zero."""
        if len(self._history) < 2:
            return None
        (far, older), (near, newer) = self._history
        if not far > near > lam:
            return None
        guess = newer + (newer - older) * min((near - lam) / (far - near), 1.0)
        return np.where((guess * np.sign(newer) > 0) | (self._at.a == 0), guess, 0.0)

    def _converge(self, family: Family, goal: Goal, guess: Floats | None) -> bool:
        r, at, p = self.response, self._at, len(self._at.beta)
        previous, patience, root_n = math.inf, 1.0, math.sqrt(len(r.y))
        for step in range(goal.max_iter + 1):
            allowed = kkt_tolerance(at, p, goal, patience * gradient_floor(r, reach(at, p)))
            worst = worst_violation(at, p, allowed)
            if self._has_intercept and (imbalance := abs(r.score.sum())):
                worst = max(
                    worst,
                    imbalance / root_n / (allowed.floor + allowed.share * allowed.typical_score),
                )
            if not worst > 1 or step == goal.max_iter or NEAR <= worst == previous:
                break
            patience *= 2 if previous <= worst < NEAR else 1
            previous = worst
            self.iterations += 1
            if guess is not None and step == 0:
                start, at.beta[:] = at.beta.copy(), guess
                self._move_from(start, family)
            if r.trust < math.inf or not np.array_equal(r.curvature, self._hessian.h):
                model_curvature(r, curvature := np.empty(len(r.y)))
                self._hessian = self._weigh(curvature)
            working = np.flatnonzero((at.beta != 0) | (np.abs(at.gradient) >= 0.9 * at.a))
            start, gain = at.beta.copy(), 0.0 if r.trust == math.inf else 0.01
            self._hessian.minimise(at, working, r.score.copy(), allowed, gain)
            self._move_from(start, family)
            at.gradient[:] = self.gradient()
        return bool(worst <= 1)

    def _move_from(self, start: Floats, family: Family) -> None:
        """Bring η and the intercept along to the current β, or as far as the objective falls."""
        r, hessian, step = self.response, self._hessian, self._at.beta - start
        lift = self._has_intercept * r.score.sum() / hessian.h.sum() - hessian.summaries[1] @ step
        change = np.full(len(r.y), lift)
        add_columns(self._packed, step, change)
        self._level += lift * search_line(family.evaluate, r, change, self._at, start)

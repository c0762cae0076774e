"""Modes of a sparse prior in which some columns matter only together.

A chain adds columns one at a time, as forward selection does. It misses a pair whose difference is
the signal, and on wide data a set that fits well only once it is complete. So other ways to a good
subset are tried: backward elimination from least squares or from sparse Bayesian learning
(Tipping 2001), each after adding the best pair of columns.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from bayesreg.data.squares import SumOfSquares, profile_free, reduce_squares, working_means
from bayesreg.engines import surrogate
from bayesreg.engines.starts.start import Start
from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.support.arrays import Floats, Indices

LARGEST = 60
"""The most columns in a subset. Denser signals show in τ's profile."""
CLEARLY_BETTER = 6.0
"""The gain in log-likelihood over forward selection that makes a subset worth a chain."""
OUT_OF_REACH = 30.0
"""The prior seldom proposes a coefficient this many times its scale, even for a column alone."""
WORK = 2e9
"""The most multiplications for one search of the pairs, and for all of the sparse learning."""
MOST_RESTARTS, LEARNING_STEPS = 30, 6
DEPENDENT = 1e-11
"""A unit column that is nearer than this to the span of some others adds nothing to them."""


def from_subsets(model: Model, quadratic: Model, pilot: Mode) -> list[Start]:
    """Return the best subset's least-squares fit, if a chain might not reach it."""
    problem = quadratic.problem
    squares, free = profile_free(reduce_squares(problem), problem.penalised)
    lengths = np.linalg.norm(squares.root, axis=0) + np.finfo(float).tiny
    unit = SumOfSquares(squares.root / lengths, squares.target, squares.rest + model.noise_floor)
    search = _Search(unit, model.residual_dof)
    if search.largest < 2 or not search.total > 0:
        return []
    forward = search.forward()
    best = max([forward, *map(search.backward, search.supersets(forward))], key=search.evidence)

    theta, rss = np.zeros(len(lengths)), search.fit(best)[1]
    theta[best] = search.fit(best)[0] / lengths[best]
    sigma = model.sigma or math.sqrt(rss / (model.residual_dof - len(best)))
    tau = model.tau_at(sigma)
    gain = 0.5 * model.residual_dof * math.log(search.fit(forward)[1] / rss)
    # A chain starts at the pilot's σ. A sparse prior's learned τ is far below an ordinary signal.
    usual = model.tau_at(pilot.sigma) if model.hyperprior is None else surrogate.even_tau(model)
    # Under the default scale, even a lone signal that explains everything is only √p times it.
    allowance = OUT_OF_REACH * (math.sqrt(len(theta)) if model.hyperprior else 1.0)
    reach = allowance * pilot.sigma * usual * surrogate.spreads(model)
    if gain < CLEARLY_BETTER and not np.any(np.abs(theta) > reach):
        return []
    beta, (column_means, response_mean) = free.complete(theta), working_means(problem)
    intercept = response_mean - beta @ column_means
    return [Start(model.mode(beta, intercept, sigma=sigma, shape=pilot.shape), tau)]


@dataclass(frozen=True)
class _Search:
    """Subsets of unit columns, whose RSS has `dof` degrees of freedom when the subset is empty."""

    squares: SumOfSquares
    dof: float

    @cached_property
    def total(self) -> float:
        return float(self.squares.rest + self.squares.target @ self.squares.target)

    @cached_property
    def largest(self) -> int:
        return int(min(LARGEST, self.squares.root.shape[1], 0.8 * self.dof, self.dof - 3))

    def fit(self, subset: Indices) -> tuple[Floats, float]:
        """Return the coefficients of a subset, and its RSS."""
        part = SumOfSquares(self.squares.root[:, subset], self.squares.target, self.squares.rest)
        theta = np.linalg.lstsq(part.root, part.target, DEPENDENT)[0]
        return theta, max(part.rss(theta), 1e-24 * self.total)

    def evidence(self, subset: Indices) -> float:
        """Approximate a subset's log posterior probability."""
        return self._evidence(len(subset), self.fit(subset)[1])

    def _evidence(self, size: int, rss: float) -> float:
        """Use a g-prior as wide as the fit, and give each size of subset the same probability."""
        choices = -special.betaln(size + 1, self.squares.root.shape[1] - size + 1)
        return -0.5 * (self.dof - size) * math.log(max(rss / self.total, 1e-24)) - choices - size

    def forward(self) -> Indices:
        """Add the best column until that has not helped for a few steps."""
        x, residual = self.squares.root, self.squares.target.copy()
        basis, left = np.empty((len(x), self.largest)), np.ones(x.shape[1])
        order: list[int] = []
        scores = [self._evidence(0, self.total)]
        while len(order) < self.largest and len(scores) - np.argmax(scores) < 4:
            j = int(np.argmax((residual @ x) ** 2 / np.where(left > 1e-13, left, np.inf)))
            known = basis[:, : len(order)]
            direction = x[:, j] - known @ (x[:, j] @ known)
            if (length := np.linalg.norm(direction)) < 1e-7:
                break
            basis[:, len(order)] = direction = direction / length
            residual -= direction * (direction @ residual)
            left -= (direction @ x) ** 2
            order.append(j)
            scores.append(
                self._evidence(len(order), self.squares.rest + float(residual @ residual))
            )
        return np.array(order[: np.argmax(scores)], dtype=np.intp)

    def backward(self, subset: Indices) -> Indices:
        """Remove the least useful column until none is left, and return the best subset met."""
        x, target = self.squares.root, self.squares.target
        basis, triangle, order = linalg.qr(x[:, subset], mode="economic", pivoting=True)
        size = min(int(np.sum(np.abs(np.diag(triangle)) > DEPENDENT)), int(self.dof) - 1)
        subset, explained = subset[order[:size]], target @ basis[:, :size]
        inverse = linalg.solve_triangular(triangle[:size, :size], np.eye(size))
        rss = self.squares.rest + np.sum((target - basis[:, :size] @ explained) ** 2)
        removed: list[int] = []
        scores = [self._evidence(size, rss)]
        # Projecting the inverse triangle keeps the digits that downdating a covariance would lose.
        for _ in range(size):
            variances = np.einsum("ij,ij->i", inverse, inverse)
            losses = (inverse @ explained) ** 2 / (variances + np.finfo(float).tiny)
            losses[removed] = np.inf
            j = int(np.argmin(losses))
            inverse -= np.outer(inverse @ inverse[j], inverse[j] / variances[j])
            rss += losses[j]
            removed.append(j)
            scores.append(self._evidence(size - len(removed), rss))
        return np.delete(subset, removed[: np.argmax(scores)])

    def supersets(self, forward: Indices) -> Iterator[Indices]:
        """Yield sets that may contain the best subset."""
        x, (n, p) = self.squares.root, self.squares.root.shape
        if p <= self.largest:
            yield np.arange(p)
            return
        yield self._with_best_pair(forward)
        if p < self.dof:
            # Columns that cancel have the largest coefficients, whatever their t statistics.
            ridged = x.T @ x + 1e-13 * np.eye(p)
            sizes = np.abs(linalg.lu_solve(linalg.lu_factor(ridged), self.squares.target @ x))
            yield np.union1d(forward, np.argsort(-sizes)[: self.largest])
            return
        # The wider the design, the likelier a start is to fail.
        restarts = min(3 * p // n, MOST_RESTARTS, int(WORK / (3 * LEARNING_STEPS * n * n * p)))
        rng = np.random.default_rng(0)
        for restart in range(restarts):
            variances = self._learn(np.exp(rng.standard_normal(p) * (restart > 0)) / p)
            yield self._with_best_pair(np.argsort(-variances)[: self.largest])

    def _learn(self, variances: Floats) -> Floats:
        """Raise the marginal likelihood of a nearly exact fit, by Wipf & Nagarajan's update."""
        x, target = self.squares.root, self.squares.target / math.sqrt(self.total)
        for _ in range(LEARNING_STEPS):
            lower = np.linalg.cholesky((x * variances) @ x.T + 1e-4 * np.eye(len(x)))
            whitening = linalg.lapack.dtrtri(lower, lower=True)[0]
            whitened = whitening @ x
            lengths = np.sqrt(np.einsum("ij,ij->j", whitened, whitened)) + np.finfo(float).tiny
            variances = variances * np.abs(whitening @ target @ whitened) / lengths
        return variances

    def _with_best_pair(self, subset: Indices) -> Indices:
        """Add the two columns whose plane passes closest to the residual.

        With the residual projected out too, those are the two that are most nearly parallel,
        relative to how much of the residual their difference holds.
        """
        x = self.squares.root
        if (len(x) - len(subset)) * x.shape[1] ** 2 > WORK or len(x) - len(subset) < 3:
            return subset
        rest = linalg.qr(np.column_stack([x[:, subset], self.squares.target]))[0][:, len(subset) :]
        x = rest.T @ x
        lengths = np.linalg.norm(x[1:], axis=0)
        x /= np.where(lengths > DEPENDENT, lengths, np.inf)
        along, across = x[0], x[1:]
        best, pair = 0.0, [0, 0]
        for start in range(0, len(along), 128):
            own, others = slice(start, start + 128), slice(start, None)
            cosines = across[:, own].T @ across[:, others]
            # The odds of the explained share, for the second column given the first.
            odds = (along[others] - cosines * along[own, None]) ** 2 / (1 + 1e-14 - cosines**2)
            odds += along[own, None] ** 2
            i, j = np.unravel_index(np.argmax(odds), odds.shape)
            if odds[i, j] > best:
                best, pair = odds[i, j], [start + int(i), start + int(j)]
        return np.union1d(subset, pair)

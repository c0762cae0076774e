"""Modes along a sequence of penalties, and the sequence that is worth following."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesreg.engines.modes.closed_form import decomposition
from bayesreg.engines.modes.convex import Convex, join
from bayesreg.engines.modes.joint import has_one_deviance, is_direct
from bayesreg.engines.modes.multistart import MultiStart
from bayesreg.engines.modes.response import curvature
from bayesreg.engines.ridge import is_conjugate
from bayesreg.model import Model
from bayesreg.support.arrays import Floats, Mask

TOLERANCE = 1e-7
"""The duality gap along a path, as a share of the null deviance."""
SPAN_TALL, SPAN_WIDE = 1e-3, 1e-2
"""The smallest λ of a lasso path as a share of the largest, with more rows than columns or not."""


class SolutionPath(NamedTuple):
    """Working modes, with a row for each penalty. σ is 1 where β does not depend on it."""

    beta: Floats
    intercept: Floats
    sigma: Floats
    shape: Floats
    converged: Mask
    collapsed: Mask

    @classmethod
    def of(
        cls, beta: Floats, intercept: Floats, sigma: Floats | float, shape: Floats | float
    ) -> Self:
        """Return the path of modes that are known to be sound."""
        ones = np.ones(len(beta))
        return cls(beta, intercept, ones * sigma, ones * shape, ones > 0, ones < 0)


class PathSolver:
    """The modes of one model at any penalties. Decreasing penalties are the fastest."""

    def __init__(
        self, model: Model, tolerance: float = TOLERANCE, max_iter: int | None = None
    ) -> None:
        self.model = model.with_lam(1.0)
        self._options = tolerance, max_iter

    @cached_property
    def _convex(self) -> Convex:
        return Convex(self.model, *self._options)

    @cached_property
    def _modes(self) -> MultiStart:
        return MultiStart(self._convex)

    def grid(self, count: int, span: float | None = None) -> Floats:
        """Return penalties from one that shrinks everything away to one that shrinks little."""
        top, bottom = self._ridge_range() if is_conjugate(self.model) else self._range()
        return top * (span or bottom / top) ** np.linspace(0, 1, count)

    def follow(
        self, lams: Floats, report: Callable[[int], None] = lambda done: None
    ) -> SolutionPath:
        """Return the mode at each penalty, reporting now and then how many are done."""
        if not is_direct(self.model):
            peaks = []
            for lam in lams:
                peaks.append(
                    self._modes.best(self.model.with_lam(lam), lam)[: len(SolutionPath._fields)]
                )
                report(len(peaks))
            return SolutionPath(*map(np.array, zip(*peaks, strict=True)))
        fixed = 1.0, self.model.likelihood.fixed_shape or 1.0
        if is_conjugate(self.model):
            ridge = decomposition(self.model)
            return SolutionPath.of(*ridge.coefficients(ridge.shrinkage(lams)), *fixed)
        stretches, done = [], 0
        for stretch in self._convex.follow(lams):
            stretches.append(stretch)
            report(done := done + len(stretch.beta))
        beta, intercept, converged = join(stretches)
        return SolutionPath.of(beta, intercept, *fixed)._replace(converged=converged)

    def _ridge_range(self) -> tuple[float, float]:
        squares = decomposition(self.model).singular_values ** 2
        if not len(squares):
            return 1.0, SPAN_TALL
        return 100 * squares.max(), squares.min() / 100

    def _range(self) -> tuple[float, float]:
        convex, problem = self._convex, self.model.problem
        span = SPAN_TALL if problem.n > problem.p else SPAN_WIDE
        top, smooth = self._largest_lam(), convex.l2 > 0
        if not smooth.any():
            return (top, span * top) if top > 0 else (1.0, span)
        # The λ at which the L2 penalty would halve each coefficient, if it were alone.
        halving = self._information() * problem.variances[smooth] / convex.l2[smooth]
        ceiling = 100 * halving.sum()
        top = min(top, ceiling) or ceiling
        return top, min(span * top, 10 * span * float(np.median(halving)))

    def _largest_lam(self) -> float:
        convex = self._convex
        if has_one_deviance(self.model.likelihood) or not self.model.likelihood.convex:
            return convex.largest_lam
        # The threshold depends on σ or the shape, so they are learned first, with nothing let in.
        beyond = 1e6 * convex.largest_lam or 1.0
        ascent = self._modes.ascent
        ascent.climb(self.model.with_lam(beyond), convex.solve(beyond))
        return convex.threshold(ascent.family)

    def _information(self) -> float:
        """Return the total curvature of the rows, about the mean response."""
        problem, family = self.model.problem, self._convex.family
        if self.model.likelihood.additive:
            return problem.n
        mean = np.array([np.average(problem.rows.y, weights=problem.rows.w)])
        eta = family.likelihood.saturated_eta(mean, family.sigma, family.shape)
        return max(float(curvature(family, mean, np.array([problem.n]), eta)[0]), 1.0)

"""The checks that involve no sampling."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import linalg

from bayesreg.equivalence.classical import Classical, Point
from bayesreg.equivalence.references import ridge_forms, scikit_learn
from bayesreg.equivalence.verdicts import FAIL, Check, inform, judge
from bayesreg.model.estimates import Mode
from bayesreg.support.arrays import Floats

TOLERANCE = 1e-8
SCIKIT_TOLERANCE = 1e-6
"""Its iterative solvers stop on the objective, which settles only half the digits."""
_EPSILON = np.finfo(float).eps


@dataclass
class ModeChecks:
    """The comparison of one prior's two modes with each other and with the references."""

    name: str
    problem: Classical
    pymc: Mode
    native: Mode
    checks: list[Check] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def against_ridge(self) -> Point:
        """Compare with closed-form ridge, compare that with its other forms, and return it."""
        ridge, others, condition = ridge_forms(self.problem)
        tolerance = max(TOLERANCE, 100 * _EPSILON * condition)
        if tolerance > TOLERANCE:
            self.notes.append(
                f"Ridge's normal equations have condition number {condition:.1e}, so rounding "
                f"allows differences of {tolerance:.1e}. A larger lam gives a sharper check."
            )
        pairs = {f"{self.name} MAP ({engine}) vs ridge": p for engine, p in self._points.items()}
        pairs |= {f"Ridge vs {form}": point for form, point in others.items()}
        self.checks += [judge(k, self._distance(p, ridge), tolerance) for k, p in pairs.items()]
        return ridge

    def against_solvers(self) -> None:
        """Compare the PyMC mode with coordinate descent's and scikit-learn's, and certify both."""
        if not self._is_unique:
            self.notes.append(
                f"The {self.name} mode is not unique here, because the columns that it can use are "
                "linearly dependent. Its objective and fitted values are, so they are compared."
            )
        self.checks += self._compare("native", self._points["native"], TOLERANCE, 0.0)
        self._against_scikit_learn()
        for engine, mode in (("PyMC", self.pymc), ("native", self.native)):
            label = f"{self.name} MAP ({engine}): optimality conditions"
            self.checks.append(judge(label, self._violation(mode), TOLERANCE))

    def _against_scikit_learn(self) -> None:
        if (found := scikit_learn(self.problem)) is None:
            self.notes.append(
                "scikit-learn has no model with this likelihood, offset and these penalty factors, "
                f"so the {self.name} mode is held to its optimality conditions alone."
            )
            return
        point, converged = found
        checks = self._compare("scikit-learn", point, SCIKIT_TOLERANCE, 1e-12)
        worse = self._objective(point) >= self._objective(self._points["PyMC"]) * (1 - 1e-14)
        if not converged and worse and any(check.verdict == FAIL for check in checks):
            checks = [inform(check.check, check.difference, check.unit) for check in checks]
            self.notes.append(
                f"scikit-learn's solver did not converge, and its objective is no better than the "
                f"{self.name} mode's. Its rows are for information."
            )
        self.checks += checks

    def _compare(self, other: str, point: Point, tolerance: float, zero: float) -> list[Check]:
        label, ours = f"{self.name} MAP, PyMC vs {other}", self._points["PyMC"]
        if not self._is_unique:
            gap = abs(self._objective(point) / self._objective(ours) - 1)
            apart = np.abs(self.problem.predictor(point) - self.problem.predictor(ours)).max()
            return [
                judge(f"{label}: objective", gap, tolerance),
                judge(f"{label}: fitted values", apart / self._level_size(ours), tolerance),
            ]
        checks = [judge(f"{label}: values", self._distance(point, ours), tolerance)]
        if self.problem.l1.any():
            theirs = np.abs(self._effects(point)) <= zero * self._size(ours)
            unmatched = int(np.sum(theirs != (self._effects(ours) == 0)))
            checks.append(judge(f"{label}: zeros", unmatched, 0, "count"))
        return checks

    @cached_property
    def _points(self) -> dict[str, Point]:
        modes = {"PyMC": self.pymc, "native": self.native}
        return {engine: Point(mode.beta, mode.intercept) for engine, mode in modes.items()}

    def _objective(self, point: Point) -> float:
        return self.problem.objective(point, self.native.shape)

    def _effects(self, point: Point) -> Floats:
        """Return each coefficient times its column's spread, which has no units of X."""
        return point.beta[self.problem.kept] * self.problem.spread

    def _size(self, point: Point) -> float:
        """Return the largest effect, or a small share of η's natural unit if all are smaller."""
        in_units_of_y = self.problem.likelihood.link_name == "identity"
        unit = self.problem.rows.target.std() if in_units_of_y else 1.0
        return max(np.abs(self._effects(point)).max(initial=0.0), 1e-4 * unit)

    def _level_size(self, point: Point) -> float:
        """Return the size that η is judged by. Far from zero, it has fewer digits to spare."""
        problem = self.problem
        terms = abs(point.intercept) + np.abs(point.beta[problem.kept] * problem.centre).sum()
        return self._size(point) + 1e-6 * (terms + np.abs(problem.rows.shift).max())

    def _distance(self, point: Point, reference: Point) -> float:
        """Return the largest relative difference in an effect, or in η at the columns' centre."""
        change = Point(point.beta - reference.beta, point.intercept - reference.intercept)
        level = change.intercept + change.beta[self.problem.kept] @ self.problem.centre
        slopes = np.abs(self._effects(change)) / self._size(reference)
        return float(np.max([*slopes, abs(level) / self._level_size(reference)]))

    def _gradient(self, mode: Mode) -> tuple[Floats, Floats, Floats]:
        """Return the slopes of the smooth terms in θ, and the derivatives of half the deviance."""
        problem, point = self.problem, Point(mode.beta, mode.intercept)
        first, second = problem.derivatives(problem.predictor(point), mode.shape)
        return 2 * (first @ problem.z + problem.l2 * problem.working(point)), first, second

    def _violation(self, mode: Mode) -> float:
        """Return the largest relative move that any one coefficient, or the intercept, wants."""
        problem, point = self.problem, Point(mode.beta, mode.intercept)
        (slope, first, second), signs = self._gradient(mode), np.sign(problem.working(point))
        excess = np.where(
            signs == 0, np.abs(slope) - problem.l1, np.abs(slope + problem.l1 * signs)
        )
        moves = excess / (2 * (second @ problem.z**2 + problem.l2)) * problem.spread / problem.scale
        level = abs(first.sum() / second.sum()) * problem.fit_intercept
        return float(np.max([*moves, level]) / self._level_size(point))

    @cached_property
    def _is_unique(self) -> bool:
        """Whether the columns at their thresholds are independent (Tibshirani, 2013)."""
        problem = self.problem
        usable = np.abs(self._gradient(self.native)[0]) >= problem.l1 * (1 - 1e-8)
        columns = problem.z[:, (usable | (self.native.beta[problem.kept] != 0)) & (problem.l2 == 0)]
        if not columns.size or not problem.l1.any():
            return True
        values = linalg.svdvals(columns / np.linalg.norm(columns, axis=0))
        return len(values) == columns.shape[1] and bool(values[-1] > 1e-6 * values[0])

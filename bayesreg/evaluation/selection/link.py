"""Projection for classes and counts, which needs Newton's method."""

import numpy as np
from scipy import linalg, sparse

from bayesreg.evaluation.selection.projection import Projection, gain
from bayesreg.model import Model
from bayesreg.results.prediction.blocks import linear_predictor, map_blocks
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Indices

_NEWTON_STEPS = 100
_NEWTON_TOLERANCE = 1e-5
"""Newton's method stops when it expects to gain less log-likelihood than this."""
_STEADYING = 1e-6
"""The curvature added to the basis, of unit variance, so that a separating one stays finite."""


class LinkProjection(Projection):
    """For classes and counts: maximum likelihood, with the reference's means in place of y.

    The search follows one point, the projection of the posterior predictive means. A shape φ
    becomes 1/φ⊥ = 1/φ + the relative variance that the small model misses.
    """

    def __init__(self, model: Model, reference: Draws) -> None:
        super().__init__(model, reference)
        rows = self._rows = model.problem.rows
        self._weights, self._offset = rows.w, rows.shift
        self._target = map_blocks(
            lambda eta, _: self._mean(eta).mean(axis=1), rows.x, rows.offset, reference
        )
        self._shape = float(1 / np.mean(1 / reference.shape))
        self._first = int(model.problem.fit_intercept)
        # The intercept and then the basis, as functions of the rows, with unit variance.
        self._features = np.ones((self._first, len(rows.y)))
        self._point = np.zeros(self._first)
        if self._first:
            usual = model.likelihood.link(np.average(self._target, weights=rows.w))
            self._point[0] = np.nan_to_num(usual, neginf=0.0, posinf=0.0) - self._offset.max()
        self._settle()

    def add(self, columns: Indices) -> None:
        super().add(columns)
        new = self.basis.coefficients[len(self._features) - self._first :]
        scaled = new * np.sqrt(self.model.problem.n)
        self._features = np.vstack([self._features, self._combine(scaled, self.basis.columns)])
        self._point = np.append(self._point, np.zeros(len(new)))
        self._settle()

    def gradient(self) -> Floats:
        problem, score = self.model.problem, self._score
        sums = (score @ self._rows.x)[problem.kept] - score.sum() * self._means(slice(None))
        return sums / problem.scale

    def exact_gain(self, columns: Indices) -> float:
        """Return the score statistic of the columns, at the small model's own weights."""
        z = self._combine(np.eye(len(columns)), columns)
        weighted = z * self._curvature
        whole, crossed = weighted @ z.T, self._features @ weighted.T
        return gain(z @ self._score, whole - crossed.T @ self._solve(self._factor, crossed), whole)

    def divergence(self) -> float:
        target = np.clip(self._target, 1e-300, self.model.likelihood.support[1] * (1 - 1e-16))
        best = self._evaluate(self._target, self.model.likelihood.link(target), self._shape)[0]
        return best - self._height

    def summary_draws(self) -> Draws:
        shape = self._widened(self._point, self._target, self._shape)
        own = self.reference.beta.mean(axis=0, keepdims=True)
        return self._package(self._point[None], np.array([shape]), own)

    def draws(self) -> Draws:
        points, shapes, rows = [], [], self._rows
        for beta, intercept, _, shape in zip(*self.reference, strict=True):
            target = self._mean(linear_predictor(rows.x, rows.offset, beta, intercept))
            points.append(self._maximise(target, shape, self._point, self._factor))
            shapes.append(self._widened(points[-1], target, shape))
        return self._package(np.array(points), np.array(shapes), self.reference.beta)

    def _package(self, points: Floats, shapes: Floats, own: Floats) -> Draws:
        coordinates = points[:, self._first :] * np.sqrt(self.model.problem.n)
        level = points[:, : self._first].sum(axis=1)
        return Draws(*self._to_user(coordinates, level, own), np.ones(len(points)), shapes)

    def _settle(self) -> None:
        """Project the predictive means, and keep the derivatives there for the search."""
        self._point = self._maximise(self._target, self._shape, self._point, None)
        found = self._evaluate(self._target, self._eta(self._point), self._shape)
        self._height, self._score, self._curvature = found
        self._factor = self._factorise(self._curvature)

    def _maximise(
        self, target: Floats, shape: float, point: Floats, factor: Floats | None
    ) -> Floats:
        """Climb by Newton's method, keeping the Hessian's factor for as long as it serves."""
        height, score, curvature = self._evaluate(target, self._eta(point), shape)
        last = np.inf
        for _ in range(_NEWTON_STEPS):
            factor = self._factorise(curvature) if factor is None else factor
            slope = self._features @ score
            step = self._solve(factor, slope)
            promise = float(step @ slope)
            if not promise > _NEWTON_TOLERANCE:
                return point + step
            for halvings in range(60):
                found = self._evaluate(target, self._eta(point + step / 2**halvings), shape)
                if found[0] > height:
                    break
            else:
                return point
            point, (height, score, curvature) = point + step / 2**halvings, found
            factor, last = (None if halvings or promise > last / 10 else factor), promise
        return point

    def _evaluate(self, target: Floats, eta: Floats, shape: float) -> tuple[float, Floats, Floats]:
        """Return the expected log-likelihood when E[y] = `target`, with its derivatives in η."""
        likelihood, weights = self.model.likelihood, self._weights
        # The log-likelihood is linear in y, so a binary y's two values can be weighted.
        parts = [(target, weights)]
        if likelihood.support == (0.0, 1.0):
            parts = [(np.full(len(eta), y), weights * np.abs(1 - y - target)) for y in (0.0, 1.0)]
        derivatives = np.empty((len(parts), 2, len(eta)))
        height = sum(
            likelihood.kernels.evaluate(y, w, eta, 1.0, float(shape), *out)
            for (y, w), out in zip(parts, derivatives, strict=True)
        )
        score, curvature = derivatives.sum(axis=0)
        return height, score, curvature

    def _factorise(self, curvature: Floats) -> Floats:
        scaled = self._features * np.sqrt(curvature)
        hessian = scaled @ scaled.T
        hessian += np.diag(_STEADYING + 1e-12 * np.diag(hessian))
        return np.linalg.cholesky(hessian)

    @staticmethod
    def _solve(factor: Floats, right: Floats) -> Floats:
        return linalg.cho_solve((factor, True), right, check_finite=False)

    def _widened(self, point: Floats, target: Floats, shape: float) -> float:
        """Return the shape at which the small model's variance matches the reference's."""
        if self.model.likelihood.shape_name is None:
            return shape
        mean = self._mean(self._eta(point))
        missed = (target - mean) ** 2 + target**2 / shape
        weights = self._weights / (shape + mean) ** 2
        return min(shape, float(weights @ mean**2 / (weights @ missed)))

    def _combine(self, coefficients: Floats, columns: Indices) -> Floats:
        """Return combinations of centred working columns, as rows."""
        problem = self.model.problem
        x, scaled = self._rows.x[:, problem.kept[columns]], coefficients / problem.scale[columns]
        if sparse.issparse(x):
            return (x @ scaled.T - scaled @ self._means(columns)).T
        return scaled @ (x - self._means(columns)).T

    def _eta(self, point: Floats) -> Floats:
        return point @ self._features + self._offset

    def _mean(self, eta: Floats) -> Floats:
        return self.model.likelihood.mean(eta)

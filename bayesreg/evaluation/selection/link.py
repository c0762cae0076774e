"""Projection for any likelihood, by Newton's method."""

import numpy as np
from scipy import linalg, sparse

from bayesreg.evaluation.selection.projection import Projection, gain
from bayesreg.evaluation.selection.targets import Means, Replicates, Scalars, Target
from bayesreg.model import Model
from bayesreg.results.prediction.blocks import linear_predictor, map_blocks
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Indices

_NEWTON_STEPS = 100
_NEWTON_TOLERANCE = 1e-5
"""Newton's method stops when it expects to gain less log-likelihood than this."""
_STEADYING = 1e-6
"""The curvature added to the basis, of unit variance, so that a separating one stays finite."""
_SEARCH_REPLICATES, _DRAW_REPLICATES = 32, 4
"""Simulated responses for each row. The draws need fewer, since their errors average out."""


class LinkProjection(Projection):
    """Maximum likelihood, with y following the reference's distribution.

    The search follows one point: the projection of the posterior predictive means, or without an
    exponential family of the mean η. Then σ or the shape takes in what the small model misses.
    """

    def __init__(self, model: Model, reference: Draws) -> None:
        super().__init__(model, reference)
        rows = self._rows = model.problem.rows
        self._offset, self._rng = rows.shift, np.random.default_rng(0)
        sigma, shape = np.sqrt(np.mean(reference.sigma**2)), 1 / np.mean(1 / reference.shape)
        self._scalars = Scalars(float(sigma), float(shape))
        usual = map_blocks(
            lambda eta, _: self._describe(eta).mean(axis=1), rows.x, rows.offset, reference
        )
        self._target = self._target_of(usual, self._scalars, _SEARCH_REPLICATES)
        self._first = int(model.problem.fit_intercept)
        # The intercept and then the basis, as functions of the rows, with unit variance.
        self._features = np.ones((self._first, len(rows.y)))
        self._point = np.zeros(self._first)
        if self._first:
            means = model.likelihood.mean(self._target.best_eta())
            level = model.likelihood.on_link_scale(np.average(means, weights=rows.w))
            self._point[0] = level - self._offset.max()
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
        return self._target.evaluate(self._target.best_eta(), self._scalars)[0] - self._height

    def summary_draws(self) -> Draws:
        own = self.reference.beta.mean(axis=0, keepdims=True)
        return self._package([self._widen(self._target, self._point)], own)

    def draws(self) -> Draws:
        found, rows = [], self._rows
        for beta, intercept, sigma, shape in zip(*self.reference, strict=True):
            eta, scalars = (
                linear_predictor(rows.x, rows.offset, beta, intercept),
                Scalars(sigma, shape),
            )
            target = self._target_of(self._describe(eta), scalars, _DRAW_REPLICATES)
            point = self._maximise(target, scalars, self._point, self._factor)
            found.append(self._widen(target, point))
        return self._package(found, self.reference.beta)

    def _describe(self, eta: Floats) -> Floats:
        """Return what a target is made from: the means if they suffice, and otherwise η."""
        return self.model.likelihood.mean(eta) if Means.serves(self.model.likelihood) else eta

    def _target_of(self, described: Floats, scalars: Scalars, replicates: int) -> Target:
        arguments = self.model.likelihood, self._rows.w, scalars, described
        if Means.serves(self.model.likelihood):
            return Means(*arguments)
        return Replicates(*arguments, replicates, self._rng)

    def _widen(self, target: Target, point: Floats) -> tuple[Floats, Scalars]:
        """Return a projection with its own σ and shape, and fitted again if σ changes the fit."""
        scalars = target.widened(self._eta(point))
        if not self.model.likelihood.sigma_factors_out:
            point = self._maximise(target, scalars, point, None)
            scalars = target.widened(self._eta(point))
        return point, scalars

    def _package(self, found: list[tuple[Floats, Scalars]], own: Floats) -> Draws:
        points, scalars = map(np.array, zip(*found, strict=True))
        coordinates = points[:, self._first :] * np.sqrt(self.model.problem.n)
        level = points[:, : self._first].sum(axis=1)
        return Draws(*self._to_user(coordinates, level, own), *scalars.T.copy())

    def _settle(self) -> None:
        """Project the search's target, and keep the derivatives there."""
        self._point = self._maximise(self._target, self._scalars, self._point, None)
        found = self._target.evaluate(self._eta(self._point), self._scalars)
        self._height, self._score, self._curvature = found
        self._factor = self._factorise(self._curvature)

    def _maximise(
        self, target: Target, scalars: Scalars, point: Floats, factor: Floats | None
    ) -> Floats:
        """Climb by Newton's method, keeping the Hessian's factor for as long as it serves."""
        height, score, curvature = target.evaluate(self._eta(point), scalars)
        last = np.inf
        for _ in range(_NEWTON_STEPS):
            factor = self._factorise(curvature) if factor is None else factor
            slope = self._features @ score
            step = self._solve(factor, slope)
            decrement = float(step @ slope)
            if not decrement > _NEWTON_TOLERANCE:
                return point + step
            for halvings in range(60):
                found = target.evaluate(self._eta(point + step / 2**halvings), scalars)
                if found[0] > height:
                    break
            else:
                return point
            point, (height, score, curvature) = point + step / 2**halvings, found
            factor, last = (None if halvings or decrement > last / 10 else factor), decrement
        return point

    def _factorise(self, curvature: Floats) -> Floats:
        scaled = self._features * np.sqrt(curvature)
        hessian = scaled @ scaled.T
        hessian += np.diag(_STEADYING / self._scalars.sigma**2 + 1e-12 * np.diag(hessian))
        return np.linalg.cholesky(hessian)

    @staticmethod
    def _solve(factor: Floats, right: Floats) -> Floats:
        return linalg.cho_solve((factor, True), right, check_finite=False)

    def _combine(self, coefficients: Floats, columns: Indices) -> Floats:
        """Return combinations of centred working columns, as rows."""
        problem = self.model.problem
        x, scaled = self._rows.x[:, problem.kept[columns]], coefficients / problem.scale[columns]
        if sparse.issparse(x):
            return (x @ scaled.T - scaled @ self._means(columns)).T
        return scaled @ (x - self._means(columns)).T

    def _eta(self, point: Floats) -> Floats:
        return point @ self._features + self._offset

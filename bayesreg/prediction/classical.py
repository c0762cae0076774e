"""The Student-t posterior of a Gaussian model with no penalty, which needs no draws."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse, special

from bayesreg.arrays import Floats, Matrix
from bayesreg.data.problem import Problem
from bayesreg.data.squares import reduce_squares, working_means
from bayesreg.fitted import Fit
from bayesreg.posterior import Posterior
from bayesreg.prediction.blocks import BLOCK_FLOATS, by_rows, linear_predictor


@dataclass(frozen=True)
class Classical:
    """Least squares with its t intervals.

    Attributes
    ----------
    root : ndarray
        L with LLᵀ = (XᵀWX)⁻¹, for the centred columns that were kept, in the user's units.
    noise, dof : float
        The residual standard error and its degrees of freedom, which are infinite if σ is known.
    """

    problem: Problem
    point: tuple[Floats, float]
    root: Floats
    noise: float
    dof: float

    @classmethod
    def of(cls, fit: Fit) -> Self | None:
        """Return the closed form of a fit, or None if it has none."""
        exact = isinstance(fit.estimate, Posterior) and fit.estimate.sampler == "exact"
        if not exact or (fit.specification.prior.penalises and fit.data.factor.any()):
            return None
        model, squares = fit.model, reduce_squares(fit.model.problem)
        triangle = linalg.qr(squares.root, mode="economic")[1]
        root = linalg.solve_triangular(triangle, np.eye(len(triangle)))
        root /= model.problem.scale[:, None]
        if model.sigma is not None:
            return cls(model.problem, fit.point, root, model.sigma, math.inf)
        rss = squares.rss(model.problem.to_working(*fit.point)[0])
        noise = math.sqrt(rss / model.residual_dof)
        return cls(model.problem, fit.point, root, noise, model.residual_dof)

    @property
    def standard_errors(self) -> Floats:
        """The scale of each coefficient's t distribution."""
        errors = np.zeros(len(self.problem.names))
        errors[self.problem.kept] = self.noise * linalg.norm(self.root, axis=1)
        return errors

    def multiplier(self, prob: float) -> float:
        """Return the half-width of an interval, in standard errors."""
        return float(-special.stdtrit(self.dof, (1 - prob) / 2))

    def interval(self, x: Matrix, offset: Floats | None, prob: float, kind: str) -> Floats:
        """Return the interval of each row's new observation, or of its mean."""
        variance = self._leverage(by_rows(x)) + (kind == "observation")
        half_width = self.multiplier(prob) * self.noise * np.sqrt(variance)
        return linear_predictor(x, offset, *self.point)[:, None] + np.outer(half_width, [-1, 1])

    def _leverage(self, x: Matrix) -> Floats:
        problem, leverage = self.problem, np.empty(x.shape[0])
        centre = problem.centre + working_means(problem)[0] * problem.scale
        step = max(64, BLOCK_FLOATS // x.shape[1])
        for start in range(0, x.shape[0], step):
            block = x[start : start + step][:, problem.kept]
            whitened = ((block.toarray() if sparse.issparse(x) else block) - centre) @ self.root
            leverage[start : start + step] = np.einsum("ij,ij->i", whitened, whitened)
        return leverage + problem.fit_intercept / problem.n

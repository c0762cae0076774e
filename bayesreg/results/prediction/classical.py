"""The Student-t posterior of a Gaussian model with no penalty, which needs no draws."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, special

from bayesreg.data.matrices import by_rows, to_dense
from bayesreg.data.squares import reduce_squares, working_means
from bayesreg.model.estimates import Posterior
from bayesreg.results.prediction.blocks import BLOCK_FLOATS, linear_predictor
from bayesreg.results.record import Fit
from bayesreg.results.withheld import Withheld
from bayesreg.support.arrays import Floats, Indices, Matrix


@dataclass(frozen=True)
class Classical:
    """Least squares with its t intervals.

    Attributes
    ----------
    kept, centre : ndarray
        The columns that are part of the model, and their means, or zeros with no intercept.
    least_leverage : float
        The leverage of a row at `centre`.
    root : ndarray
        L with LLᵀ = (XᵀWX)⁻¹, for the centred columns that were kept, in the user's units.
    noise, dof : float
        The residual standard error and its degrees of freedom, which are infinite if σ is known.
    """

    point: tuple[Floats, float]
    kept: Indices
    centre: Floats
    least_leverage: float
    root: Floats
    noise: float
    dof: float

    @classmethod
    def of(cls, fit: Fit) -> Self | None:
        """Return the closed form of a fit, or None if it has none."""
        if isinstance(rows := fit.data.rows, Withheld):
            return None if rows.closed_form is None else cls(**rows.closed_form)
        exact = isinstance(fit.estimate, Posterior) and fit.estimate.sampler == "exact"
        if not exact or (fit.specification.prior.penalises and fit.data.factor.any()):
            return None
        model, problem = fit.model, fit.model.problem
        squares = reduce_squares(problem)
        triangle = linalg.qr(squares.root, mode="economic")[1]
        root = linalg.solve_triangular(triangle, np.eye(len(triangle)))
        root /= problem.scale[:, None]
        noise, dof = model.sigma, math.inf
        if noise is None:
            dof = float(model.residual_dof)
            noise = math.sqrt(squares.rss(problem.to_working(*fit.point)[0]) / dof)
        centre = problem.centre + working_means(problem)[0] * problem.scale
        least = problem.fit_intercept / problem.n
        return cls(fit.point, problem.kept, centre, least, root, noise, dof)

    @property
    def loadings(self) -> Floats:
        """L with LᵀL the scale matrix of the coefficients' t distribution."""
        loadings = np.zeros((len(self.kept), len(self.point[0])))
        loadings[:, self.kept] = self.noise * self.root.T
        return loadings

    def multiplier(self, prob: float) -> float:
        """Return the half-width of an interval, in standard errors."""
        return float(-special.stdtrit(self.dof, (1 - prob) / 2))

    def interval(self, x: Matrix, offset: Floats | None, prob: float, kind: str) -> Floats:
        """Return the interval of each row's new observation, or of its mean."""
        variance = self._leverage(by_rows(x)) + (kind == "observation")
        half_width = self.multiplier(prob) * self.noise * np.sqrt(variance)
        return linear_predictor(x, offset, *self.point)[:, None] + np.outer(half_width, [-1, 1])

    def _leverage(self, x: Matrix) -> Floats:
        leverage = np.empty(x.shape[0])
        step = max(64, BLOCK_FLOATS // x.shape[1])
        for start in range(0, x.shape[0], step):
            block = to_dense(x[start : start + step][:, self.kept])
            whitened = (block - self.centre) @ self.root
            leverage[start : start + step] = np.einsum("ij,ij->i", whitened, whitened)
        return leverage + self.least_leverage

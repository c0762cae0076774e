"""The classical problem, deviance + Σ l₁|β| + l₂β².

It is set up from the raw rows and the stated penalty convention. Nothing comes from the engines'
standardisation or solvers, since they are what is on trial.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.likelihoods import Likelihood
from bayesreg.model import Model
from bayesreg.priors import ElasticNet, Laplace, Normal
from bayesreg.support.arrays import Floats, Mask
from bayesreg.support.memory import require_memory


class Point(NamedTuple):
    """Coefficients and an intercept, in the user's units."""

    beta: Floats
    intercept: float


@dataclass(frozen=True)
class Classical:
    """A penalised regression on z = (X[:, kept] − centre) / scale.

    Attributes
    ----------
    l1, l2 : ndarray
        The weights of each column's penalty, with λ in them.
    """

    rows: Rows
    likelihood: Likelihood
    fit_intercept: bool
    kept: Mask
    centre: Floats
    scale: Floats
    z: Floats
    l1: Floats
    l2: Floats

    @classmethod
    def of(cls, model: Model, factor: Floats) -> Self:
        """Pose the problem of a model whose λ is fixed, given each column's penalty factor."""
        rows, intercept = model.problem.rows, model.problem.fit_intercept
        require_memory(8.0 * rows.shape[0] * rows.shape[1], "The comparison", "Use fewer rows.")
        x = rows.x.toarray() if rows.is_sparse else rows.x
        varies = np.ptp(x, axis=0) > 0
        kept = varies if intercept else x.any(axis=0)
        x = x[:, kept]
        mean = np.average(x, axis=0, weights=rows.w)
        spread = np.where(varies[kept], _deviation(x, rows.w), np.abs(mean))
        is_level = np.isin(np.flatnonzero(kept), model.problem.kept[model.problem.category > 0])
        scale = np.where(model.problem.standardize & ~is_level, spread, 1.0)
        centre, (l1, l2) = mean * intercept, _penalty(model, factor[kept])
        z = (x - centre) / scale
        return cls(rows, model.likelihood, intercept, kept, centre, scale, z, l1, l2)

    @cached_property
    def spread(self) -> Floats:
        """The root mean square of each of the kept columns, centred, in the user's units."""
        return self.scale * np.sqrt(np.average(self.z**2, axis=0, weights=self.rows.w))

    @property
    def free(self) -> Mask:
        """Which columns are unpenalised."""
        return self.l1 + self.l2 == 0

    def working(self, point: Point) -> Floats:
        """Return the coefficients of z."""
        return point.beta[self.kept] * self.scale

    def predictor(self, point: Point) -> Floats:
        """Return η for each row."""
        level = point.intercept + point.beta[self.kept] @ self.centre
        return level + self.z @ self.working(point) + self.rows.shift

    def point(self, theta: Floats, level: float) -> Point:
        """Convert the coefficients of z and their intercept."""
        beta = np.zeros(len(self.kept))
        beta[self.kept] = theta / self.scale
        return Point(beta, float(level - beta[self.kept] @ self.centre))

    def objective(self, point: Point, shape: float) -> float:
        """Return RSS + penalty, or for other likelihoods −2 log-likelihood + penalty."""
        y, theta, eta = self.rows.y, self.working(point), self.predictor(point)
        if self.likelihood.quadratic:
            misfit = (y - eta) ** 2
        else:
            misfit = -2 * self.likelihood.log_density(y, eta, 1.0, shape)
        return float(self.rows.w @ misfit + self.l1 @ np.abs(theta) + self.l2 @ theta**2)

    def derivatives(self, eta: Floats, shape: float) -> tuple[Floats, Floats]:
        """Return the first and second derivatives in η of half the deviance."""
        _, score, curvature = self.likelihood.evaluate(self.rows.y, self.rows.w, eta, 1.0, shape)
        return -score, curvature


def _deviation(values: Floats, weights: Floats) -> Floats:
    centred = values - np.average(values, axis=0, weights=weights)
    return np.sqrt(np.average(centred**2, axis=0, weights=weights))


def _penalty(model: Model, factor: Floats) -> tuple[Floats, Floats]:
    """Return (l₁, l₂) by the documented convention, or a new prior's own account of them."""
    prior, problem = model.prior, model.problem
    weight = factor * prior.penalises * (prior.lam or 0.0)
    if isinstance(prior, Normal):
        return 0 * weight, weight
    if isinstance(prior, Laplace):
        return weight, 0 * weight
    if isinstance(prior, ElasticNet):
        scaled = problem.standardize and model.likelihood.link_name == "identity"
        s = _deviation(problem.rows.target, problem.rows.w) if scaled else 1.0
        return weight * prior.l1_ratio * s, weight * (1 - prior.l1_ratio) / 2
    both = np.zeros((2, len(factor)))
    both[:, factor > 0] = (prior.lam or 0.0) * np.array(prior.unit_penalty(model.context))
    return both[0], both[1]

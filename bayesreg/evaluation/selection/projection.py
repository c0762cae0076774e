"""The projection of a reference posterior on some of the columns.

It is the small model whose predictions for the training rows are closest to the reference's, in
Kullback-Leibler divergence. So it is fitted to the reference's fit, and never sees the noise in y.
"""

from abc import ABC, abstractmethod

import numpy as np

from bayesreg.data.squares import working_means
from bayesreg.evaluation.selection.design import Basis, Design
from bayesreg.model import Model
from bayesreg.results.prediction.blocks import BLOCK_FLOATS
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Indices


class Projection(ABC):
    """A reference posterior, and a growing set of columns to project it on.

    Draws go in and come out in the user's units. Those that come out cover `basis.columns` only.
    """

    def __init__(self, model: Model, reference: Draws) -> None:
        self.model, self.reference = model, reference
        self.basis = Basis(Design.of(model.problem))

    def add(self, columns: Indices) -> None:
        """Add working columns to the small model."""
        self.basis.add(columns)

    @abstractmethod
    def gradient(self) -> Floats:
        """Return the slope of the small model's fit along every working column."""

    @abstractmethod
    def divergence(self) -> float:
        """Return about how much log density the small model loses on all the training rows."""

    @abstractmethod
    def draws(self) -> Draws:
        """Return the projection of each draw."""

    def summary_draws(self) -> Draws:
        """Return a projection that is cheap enough to judge every size by."""
        return self.draws()

    def exact_gain(self, columns: Indices) -> float | None:
        """Return what adding these columns gains, if the geometry of the design is only a guide."""
        return None

    def _to_user(self, coordinates: Floats, level: Floats, own: Floats) -> tuple[Floats, Floats]:
        """Convert rows of coordinates in the basis, and the mean of η, to β and the intercept.

        What the training rows leave undetermined, such as the effect of a level that they lack,
        keeps the reference's `own` coefficients, and so its uncertainty.
        """
        problem, basis = self.model.problem, self.basis
        columns, scale = basis.columns, problem.scale[basis.columns]
        start = own[:, problem.kept[columns]] * scale
        change = (coordinates - start @ basis.loadings[:, columns].T) @ basis.coefficients
        beta = (start + change) / scale
        return beta, level - beta @ self._means(columns)

    def _means(self, columns: Indices | slice) -> Floats:
        problem = self.model.problem
        return (problem.centre + working_means(problem)[0] * problem.scale)[columns]


class LinearProjection(Projection):
    """For y = η + σ · noise: least squares on each draw's η, with what is missed added to σ².

    That is exact for Gaussian noise. For Student-t noise it is the projection of the latent η.
    """

    def __init__(self, model: Model, reference: Draws) -> None:
        super().__init__(model, reference)
        problem, design = model.problem, self.basis.design
        kept = reference.beta[:, problem.kept]
        self._level = reference.intercept + kept @ self._means(slice(None))
        self._beta = kept * problem.scale
        self._mean = self._beta.mean(axis=0)
        self._products = design.products(design.times(self._mean))
        parts = np.array_split(self._beta, 1 + len(kept) * len(design.roots) // (8 * BLOCK_FLOATS))
        self._squares = np.concatenate([np.sum(design.times(part) ** 2, axis=1) for part in parts])
        self._coordinates = np.empty((len(kept), 0))

    def add(self, columns: Indices) -> None:
        super().add(columns)
        new = self.basis.loadings[self._coordinates.shape[1] :]
        self._coordinates = np.hstack([self._coordinates, self._beta @ new.T])

    def gradient(self) -> Floats:
        return self._products - self._coordinates.mean(axis=0) @ self.basis.loadings

    def divergence(self) -> float:
        missed = self._products @ self._mean - np.sum(self._coordinates.mean(axis=0) ** 2)
        return float(missed / (2 * np.mean(self.reference.sigma**2)))

    def draws(self) -> Draws:
        missed = np.maximum(self._squares - np.sum(self._coordinates**2, axis=1), 0.0)
        sigma = np.sqrt(self.reference.sigma**2 + missed / self.model.problem.n)
        beta, intercept = self._to_user(self._coordinates, self._level, self.reference.beta)
        return Draws(beta, intercept, sigma, self.reference.shape)


def gain(gradient: Floats, curvature: Floats, whole: Floats) -> float:
    """Return gᵀH⁻¹g, ignoring directions in which H has lost nearly all of the `whole` it had."""
    steadied = curvature + np.diag(1e-10 * np.diag(whole) + np.finfo(float).tiny)
    return float(gradient @ np.linalg.solve(steadied, gradient))

"""The predictors as a geometry: centred, weighted columns, and a basis that grows among them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from bayesreg.data.matrices import column_squares, to_dense
from bayesreg.data.problem import Problem
from bayesreg.data.squares import reduce_squares
from bayesreg.support.arrays import Floats, Indices, Matrix

DEPENDENT = 1e-7
"""A column is in the span of others if less than this share of its length is outside it."""


@dataclass(frozen=True)
class Design:
    """A matrix A whose AᵀA is the weighted scatter of the working columns.

    A = `matrix` − outer(`roots`, `shift`), so that a sparse design stays sparse. For tall data it
    is triangular, and nothing that uses it depends on the number of rows.
    """

    matrix: Matrix
    roots: Floats
    shift: Floats

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """Return the smallest form of a problem's columns."""
        if problem.is_sparse and not problem.is_tall:
            matrix, shift = problem.sparse_matrix()
            roots = np.sqrt(problem.rows.w)
            weighted = sparse.csc_array(sparse.diags_array(roots) @ matrix)
            means = (roots @ weighted) / problem.n if problem.fit_intercept else shift
            return cls(weighted, roots, means)
        root = reduce_squares(problem).root
        return cls(root, np.zeros(len(root)), np.zeros(problem.p))

    @cached_property
    def lengths(self) -> Floats:
        """The squared length of each column."""
        crossed = self.shift * (
            self.shift * (self.roots @ self.roots) - 2 * self.roots @ self.matrix
        )
        squares = column_squares(self.matrix, np.ones(len(self.roots)))
        # A column that is constant in a fold's rows must not become a direction of rounding error.
        return np.where(squares + crossed > 1e-12 * squares, squares + crossed, 0.0)

    def columns(self, which: Indices) -> Floats:
        """Return some columns of A as a dense array."""
        return to_dense(self.matrix[:, which]) - np.outer(self.roots, self.shift[which])

    def times(self, beta: Floats) -> Floats:
        """Return Aβ for each row β, as rows."""
        return (self.matrix @ beta.T).T - np.multiply.outer(beta @ self.shift, self.roots)

    def products(self, vectors: Floats) -> Floats:
        """Return Aᵀv for each row v, as rows."""
        return vectors @ self.matrix - np.multiply.outer(vectors @ self.roots, self.shift)


class Basis:
    """An orthonormal basis Q for the columns chosen so far, which later columns only extend.

    Attributes
    ----------
    columns : ndarray of int
        The chosen columns, in order.
    coefficients : ndarray of shape (rank, chosen)
        The combination of the chosen columns that makes each basis vector.
    loadings : ndarray of shape (rank, p)
        QᵀA, the coordinates of every column.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        self.columns = np.empty(0, dtype=np.intp)
        self.coefficients = np.empty((0, 0))
        self.loadings = np.empty((0, design.matrix.shape[1]))
        self._vectors = np.empty((0, design.matrix.shape[0]))

    def add(self, columns: Indices) -> None:
        """Extend the basis by whatever is new in these columns.

        Where they are dependent, as a category's levels are, the shortest combination is used. So
        no result depends on their order.
        """
        rest, overlap = self.design.columns(columns).T, self.loadings[:, columns].T.copy()
        rest -= overlap @ self._vectors
        # One pass of Gram-Schmidt leaves nearly dependent columns far from orthogonal.
        missed = rest @ self._vectors.T
        rest -= missed @ self._vectors
        lengths = np.sqrt(self.design.lengths[columns])
        lengths[lengths == 0] = np.inf
        left, values, right = np.linalg.svd(rest / lengths[:, None], full_matrices=False)
        new = values > DEPENDENT
        own = (left[:, new] / values[new]).T / lengths
        self.coefficients = np.block(
            [
                [self.coefficients, np.zeros((len(self.coefficients), len(columns)))],
                [-own @ (overlap + missed) @ self.coefficients, own],
            ]
        )
        self.columns = np.append(self.columns, columns)
        self._vectors = np.vstack([self._vectors, right[new]])
        self.loadings = np.vstack([self.loadings, self.design.products(right[new])])

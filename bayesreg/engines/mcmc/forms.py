"""The three forms in which the moves of a Gaussian model hold its data."""

import numpy as np
from scipy import linalg, sparse

from bayesreg.data.squares import FreeColumns, SumOfSquares, working_means
from bayesreg.engines.columns import as_columns
from bayesreg.engines.mcmc.moves.pairs import no_pairs
from bayesreg.engines.mcmc.moves.quadratic import Quadratic
from bayesreg.model import Model
from bayesreg.support.arrays import Floats, Matrix

NEARLY_PERFECT = 1e-4
"""Below this share of yᵀy, an RSS is measured from the least-squares fit and not from zero."""


def _quadratic(matrix: Matrix, residual: Floats, rss: float, dof: float) -> Quadratic:
    """Return the plain form, anchored at θ = 0. A chain adds working arrays of its own."""
    return Quadratic(
        columns=as_columns(matrix),
        is_gram=False,
        correction=np.empty((matrix.shape[1], 0)),
        anchor=np.zeros(matrix.shape[1]),
        anchor_residual=residual,
        anchor_rss=float(rss),
        zero_residual=residual,
        dof=float(dof),
        pairs=no_pairs(),
        residual=np.empty(0),
        direction=np.empty(0),
    )


def row_form(squares: SumOfSquares, dof: float) -> Quadratic:
    """Keep the columns, and a running residual."""
    return _quadratic(squares.root, squares.target, squares.rest, dof)


def gram_form(squares: SumOfSquares, dof: float) -> Quadratic:
    """Keep the Gram matrix, and a running gradient."""
    root, anchor = squares.root, np.zeros(squares.root.shape[1])
    if squares.rest < NEARLY_PERFECT * squares.rss(anchor):
        lengths = np.linalg.norm(root, axis=0) + np.finfo(float).tiny
        anchor = linalg.lstsq(root / lengths, squares.target, 1e-8, lapack_driver="gelsy")[0]
        anchor /= lengths
    gradient = root.T @ (squares.target - root @ anchor)
    data = _quadratic((root.T @ root).T, root.T @ squares.target, squares.rss(anchor), dof)
    return data._replace(is_gram=True, anchor=anchor, anchor_residual=gradient)


def sparse_form(model: Model, scales: Floats) -> tuple[Quadratic, Floats, FreeColumns]:
    """Keep X sparse, by projecting out the intercept and the free columns only implicitly."""
    problem, rows, penalised = model.problem, model.problem.rows, model.problem.penalised
    roots, skip = np.sqrt(rows.w), int(problem.fit_intercept)
    x = (sparse.diags_array(roots) @ problem.sparse_matrix()[0]).tocsc()
    dense = np.column_stack([np.tile(roots[:, None], skip), x[:, ~penalised].toarray()])
    basis, triangle = np.linalg.qr(dense)
    x, target = x[:, penalised], roots * (rows.target - working_means(problem)[1])
    coupling, explained = x.T @ basis, basis.T @ target
    free = FreeColumns(penalised, triangle[skip:, skip:], coupling.T[skip:], explained[skip:])
    x, correction = (x @ sparse.diags_array(scales)).tocsc(), coupling * scales[:, None]
    information = np.maximum(x.power(2).sum(axis=0) - np.sum(correction**2, axis=1), 0.0)
    target = np.append(target - basis @ explained, np.zeros(basis.shape[1]))
    data = _quadratic(x, target, 0.0, model.residual_dof)
    return data._replace(correction=np.ascontiguousarray(correction)), information, free

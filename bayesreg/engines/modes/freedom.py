"""The effective degrees of freedom of a mode, not counting the intercept.

It is the trace of the hat matrix of the non-zero coefficients: their number for the lasso (Zou,
Hastie & Tibshirani), and Σ d² / (d² + λ) for ridge.
"""

import numpy as np
from scipy import linalg, sparse

from bayesreg.data.squares import augmented_gram
from bayesreg.engines.columns import as_columns
from bayesreg.engines.modes.closed_form import decomposition
from bayesreg.engines.modes.columns import WeightedColumns, working_columns
from bayesreg.engines.modes.convex import unit_penalty
from bayesreg.engines.modes.path import SolutionPath
from bayesreg.engines.modes.response import Family, curvature
from bayesreg.engines.ridge import is_conjugate
from bayesreg.model import Model
from bayesreg.support.arrays import Floats, Indices, Matrix

LARGEST_EXACT = 2000
"""With more rows and more non-zero coefficients than this, a trace is estimated by probing."""
_PROBES = 8


def degrees_of_freedom(model: Model, lams: Floats, path: SolutionPath) -> Floats:
    """Return the degrees of freedom of the mode at each penalty."""
    problem, l2 = model.problem, unit_penalty(model)[1]
    if model.is_penalised and is_conjugate(model):
        return decomposition(model).shrinkage(lams).sum(axis=1) + np.sum(~problem.penalised)
    active = (path.beta != 0) | ~problem.penalised
    if not l2.any():
        return np.minimum(active.sum(axis=1), problem.source.shape[0] - problem.fit_intercept) * 1.0
    active_sets = [np.flatnonzero(row) for row in active]
    if model.likelihood.quadratic and problem.is_tall:
        gram = augmented_gram(problem)
        pairs = zip(active_sets, lams, strict=True)
        return np.array(
            [
                _from_gram(gram[np.ix_(support, support)], lam * l2[support])
                for support, lam in pairs
            ]
        )
    (matrix, centre), rows = working_columns(problem), problem.rows
    packed, found = as_columns(matrix), np.zeros(len(lams))
    for k, support in enumerate(active_sets):
        eta = matrix @ path.beta[k] + (path.intercept[k] - centre @ path.beta[k]) + rows.shift
        family = Family(model.likelihood, path.sigma[k], path.shape[k])
        h = curvature(family, rows.y, rows.w.copy(), eta)
        hessian = WeightedColumns.of(matrix, packed, h, problem.fit_intercept)
        found[k] = _from_columns(hessian, support, lams[k] * l2[support], problem.fit_intercept)
    return found


def _from_columns(
    hessian: WeightedColumns, support: Indices, ridge: Floats, intercept: bool
) -> float:
    n = len(hessian.h)
    if len(support) <= min(n, LARGEST_EXACT):
        return _from_gram(hessian.gram(support), ridge)
    if n <= LARGEST_EXACT:
        return _from_kernel(hessian.matrix[:, support], hessian.h, ridge, intercept)
    # Hutchinson's estimate of tr(B^½ (G + B)⁻¹ B^½), with fixed probes so that it is repeatable.
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, len(support))) * np.sqrt(ridge)
    return len(support) - float(
        np.mean([v @ hessian.solve(support, ridge, v, 200) for v in probes])
    )


def _from_gram(gram: Floats, ridge: Floats) -> float:
    """Return tr G(G + B)⁻¹."""
    free, roots = ridge == 0, np.sqrt(ridge[ridge > 0])
    coupling = gram[np.ix_(free, ~free)]
    explained = coupling.T @ np.linalg.lstsq(gram[np.ix_(free, free)], coupling)[0]
    return free.sum() + _shrinkage(
        (gram[np.ix_(~free, ~free)] - explained) / np.outer(roots, roots)
    )


def _from_kernel(columns: Matrix, h: Floats, ridge: Floats, intercept: bool) -> float:
    """Return the same trace from the n × n matrix ZB⁻¹Zᵀ."""
    free, roots = ridge == 0, np.sqrt(h)[:, None]
    scaled, unshrunk = columns[:, ~free] * ridge[~free] ** -0.5, columns[:, free]
    kernel = scaled @ scaled.T
    if sparse.issparse(columns):
        kernel, unshrunk = kernel.toarray(), unshrunk.toarray()
    basis = linalg.qr(
        roots * np.hstack([unshrunk, np.ones((len(h), int(intercept)))]), mode="economic"
    )[0]
    kernel *= roots * roots.T
    kernel -= basis @ (basis.T @ kernel)
    kernel -= (kernel @ basis) @ basis.T
    return free.sum() + _shrinkage(kernel)


def _shrinkage(matrix: Floats) -> float:
    values = np.maximum(np.linalg.eigvalsh(matrix), 0.0)
    return float(np.sum(values / (1 + values)))

"""Refusing, before any work starts, a model whose posterior is improper or has no mode."""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from bayesreg.data.problem import Problem
from bayesreg.data.rows import Rows
from bayesreg.data.squares import reduce_squares
from bayesreg.engines.exact import ScalePosterior
from bayesreg.engines.ridge import Ridge
from bayesreg.errors import listing
from bayesreg.model import Model
from bayesreg.priors import Normal
from bayesreg.support.arrays import Floats, Mask

RANK_TOLERANCE = 1e-12
"""Unit columns with a smaller singular value are dependent. NIST's Filip, at 3e-10, is not."""
MOST_LEVELS = 200
"""With more, decomposing every column would cost more than the fit."""
_PENALISE = "Remove a column, or penalise it with a proper prior such as 'ridge'."


def check_model(model: Model, method: str) -> None:
    """Raise a ValueError that names the cause if `method` has no answer for this model."""
    if method == "map" and model.prior.no_mode:
        raise ValueError(
            f"The {model.prior.name} prior has no posterior mode, because {model.prior.no_mode}. "
            "Fit it with method='sample', and call select() for a sparse model."
        )
    _check_response(model)
    linear = _on_link_scale(model)
    free = _free_problem(linear.problem)
    exact_fit = _check_free_columns(linear, free)
    if method == "sample" and model.sigma is None:
        _check_noise(linear, free, exact_fit)
    if model.likelihood.bounded:
        _check_separation(model, free, method)


def has_many_levels(problem: Problem) -> bool:
    """Say whether the rows are at hand, with too many levels for a check to decompose them all."""
    return isinstance(problem.source, Rows) and bool(
        np.count_nonzero(problem.category) > MOST_LEVELS
    )


def _on_link_scale(model: Model) -> Model:
    """Return the model with link(y) for y, if a fit that matches those would send σ to zero."""
    if model.sigma is not None or model.likelihood.link_name == "identity":
        return model
    rows = model.problem.rows
    return model.with_rows(replace(rows, y=model.likelihood.on_link_scale(rows.y)))


def _free_problem(problem: Problem) -> Problem | None:
    """Return the regression on the unpenalised columns alone, or None if there are none."""
    free = ~problem.penalised
    if not free.any():
        return None
    if free.all() or (problem.is_tall and not has_many_levels(problem)):
        return problem.select(free)
    rows = replace(problem.rows, x=problem.rows.x[:, problem.kept[free]])
    names = tuple(problem.names[j] for j in problem.kept[free])
    return Problem.build(rows, names, np.zeros(len(names)), fit_intercept=problem.fit_intercept)


def _check_response(model: Model) -> None:
    problem = model.problem
    if problem.source.shape[0] == 1 and problem.fit_intercept:
        raise ValueError("There is only 1 sample (one row), and the intercept alone fits it.")
    if model.likelihood.bounded:
        constant = np.ptp(problem.rows.y) == 0 and problem.rows.y[0] in model.likelihood.support
        if constant and problem.fit_intercept:
            raise ValueError(
                f"y is constant (always {problem.rows.y[0]:g}), so the intercept is infinite."
            )
    flat = model.likelihood.has_sigma and problem.response_scale == 0
    if flat and (problem.fit_intercept or model.sigma is None):
        raise ValueError(
            f"y is constant (always {problem.moments.mean[-1]:g}, after any offset) in all "
            f"{problem.source.shape[0]:,} sample(s), so there is nothing to explain."
        )


def _check_free_columns(model: Model, free: Problem | None) -> bool:
    """Refuse dependent unpenalised columns, and say whether they fit y exactly."""
    problem = model.problem
    if not model.prior.penalises and problem.p < len(problem.names):
        constant = np.delete(problem.names, problem.kept)
        raise ValueError(
            f"A flat prior needs a design of full rank, but {listing(constant)} is constant. "
            + _PENALISE
        )
    if free is None:
        return False
    if free.p + free.fit_intercept > free.source.shape[0]:
        raise ValueError(
            f"The design is rank-deficient: {free.p:,} unpenalised columns cannot be estimated "
            f"from {free.source.shape[0]:,} sample(s), so the posterior is improper. " + _PENALISE
        )
    squares = reduce_squares(free)
    lengths = np.linalg.norm(squares.root, axis=0)
    if not lengths.all():
        culprits = listing(np.array(free.kept_names)[lengths == 0])
        raise ValueError(f"The unpenalised column(s) {culprits} are constant. " + _PENALISE)
    basis, triangle, order = linalg.qr(squares.root / lengths, mode="economic", pivoting=True)
    # The stored values of a column far from zero have lost the digits that would show a dependence.
    tolerance = RANK_TOLERANCE + 1e-15 * np.max(
        np.abs(free.centre / free.scale) * free.n**0.5 / lengths
    )
    rank = np.count_nonzero(np.abs(np.diag(triangle)) > tolerance)
    if rank < free.p:
        recipe = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank, rank])
        involved = sorted([*order[:rank][np.abs(recipe) > 1e-6], order[rank]])
        raise ValueError(
            "The design is rank-deficient, so the posterior is improper: the unpenalised columns "
            f"{listing(free.kept_names[j] for j in involved)} are linearly dependent. " + _PENALISE
        )
    rss = squares.rest + np.sum((squares.target - basis @ (basis.T @ squares.target)) ** 2)
    return bool(rss <= 1e-28 * (squares.rest + squares.target @ squares.target))


def _check_noise(model: Model, free: Problem | None, exact_fit: bool) -> None:
    problem = model.problem
    if model.residual_dof <= 0:
        raise ValueError(
            f"The rows' total weight is {problem.n:g}, which leaves nothing to estimate σ from, so "
            "the posterior is improper. If each row is one observation, pass "
            "weight_kind='relative'. Otherwise add rows, or fix sigma=."
        )
    if free is not None and exact_fit:
        raise ValueError(
            f"The unpenalised columns ({listing(free.kept_names)}) fit y exactly, so the posterior "
            "of σ is improper. Use method='map', or fix sigma=."
        )
    if model.likelihood.expects_outliers and model.likelihood.shape_name:
        _check_ties(model)
    if model.hyperprior is not None and hasattr(problem.source, "x"):
        _check_repeats(model)


def _check_ties(model: Model) -> None:
    """Refuse a heavy-tailed model that can call all rows outliers but a tied majority."""
    rows, likelihood = model.problem.rows, model.likelihood
    values, position = np.unique(rows.target, return_inverse=True)
    counts = np.bincount(position, rows.w) * (model.problem.fit_intercept | (values == 0))
    tied = counts.max()
    least_shape = likelihood.fixed_shape or likelihood.shape_prior.log_density.lower  # type: ignore[union-attr]
    if tied - model.problem.fit_intercept >= least_shape * (model.problem.n - tied):
        raise ValueError(
            f"y equals {values[counts.argmax()]:g} in {tied:g} of {model.problem.n:g} rows. The "
            f"{likelihood.name} likelihood can then treat all the others as outliers and send σ to "
            f"zero. Fix sigma=, or a larger {likelihood.shape_name}, or use another likelihood."
        )


def _check_repeats(model: Model) -> None:
    """Refuse wide data whose repeated rows would drive σ to its floor."""
    problem, rows = model.problem, model.problem.rows
    most_distinct = problem.p + problem.fit_intercept
    # Equal rows have equal projections. A few rows are enough to show that the data are tall.
    probe = np.random.default_rng(0).standard_normal(len(problem.names))
    for head in (rows.take(slice(4 * most_distinct)), rows):
        keys = _row_keys(head.x, probe) + 1j * head.target
        _, first, position = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) > most_distinct:
            return
    counts = np.bincount(position, rows.counts)
    if counts.sum() - len(first) < 0.5:
        return
    if problem.is_tall or not problem.is_sparse:
        stand_in = replace(model, prior=Normal())
        scale = ScalePosterior(stand_in, Ridge.of(stand_in))
        misfit = scale.ridge.penalised_rss(np.exp(-2 * scale.table[0]))
        if scale.weights @ (misfit < 1e3 * model.noise_floor) < 0.25:
            return
    raise ValueError(
        f"The {len(first):,} distinct rows can be fitted exactly by {problem.p:,} columns, and "
        f"{np.sum(counts > 1):,} of them are repeated or have a frequency above 1 (rows "
        f"{listing(np.sort(first[counts > 1]))}, counting from 0). Exact repeats say that there is "
        "no noise, which drives σ to zero. Drop the repeats, or fix lam= or sigma=."
    )


def _row_keys(x: Floats, probe: Floats) -> Floats:
    # BLAS may round equal rows differently, according to their place in a block.
    return x @ probe if sparse.issparse(x) else np.einsum("ij,j->i", x, probe)


def _check_separation(model: Model, free: Problem | None, method: str) -> None:
    if free is not None and (separating := _separating_columns(model, free)).any():
        raise ValueError(
            f"The unpenalised column(s) {listing(np.array(free.kept_names)[separating])} separate "
            "the responses perfectly, so a coefficient is infinite and the posterior is improper. "
            + _PENALISE
        )
    if method != "sample" or not model.is_penalised:
        return
    # On separable classes each flat coefficient gains a range in proportion to the others' size,
    # so the prior needs a moment of that order.
    hyperprior, context = model.hyperprior, model.context
    tau_index = hyperprior.log_density.tail_index if hyperprior else np.inf
    if model.prior.tail_index(context, tau_index) > context.free:
        return
    binary = np.isin(model.problem.rows.y, model.likelihood.support).all()
    if binary and _separating_columns(model, model.problem, completely=True).any():
        raise ValueError(
            "The classes can be separated perfectly, and this prior's tails are too heavy to keep "
            "the posterior proper. Use the prior's defaults for tau and for its slab or tail."
        )


def _separating_columns(model: Model, problem: Problem, completely: bool = False) -> Mask:
    """Find a direction along which no row's likelihood falls and some rise, by linear programming.

    A row at an end of the support gains as η runs off that way. Any other row pins η.
    """
    low, high = model.likelihood.support
    y = model.problem.rows.y
    sign = (y == high) * 1.0 - (y == low)
    if not sign.any():
        return np.zeros(problem.p, dtype=bool)
    z = problem.sparse_matrix()[0] if problem.is_sparse else problem.matrix()
    # Rows that overlap among themselves settle the matter, so start with a few and add violators.
    chosen = np.zeros(len(y), dtype=bool)
    chosen[:: max(1, len(y) // (20 * problem.p + 200))] = True
    gain = np.append(sign @ z, sign.sum())
    while True:
        direction = _best_direction(
            z[chosen], sign[chosen], gain, problem.fit_intercept, completely
        )
        eta = z @ direction[:-1] + direction[-1]
        slack = np.where(sign == 0, -np.abs(eta), sign * eta - completely)
        violated = np.flatnonzero((slack < -1e-7) & ~chosen)
        if not direction.any() or not len(violated):
            found = np.max(sign * eta) > 1e-5
            return found & (np.abs(direction[:-1]) > 1e-6 * np.abs(direction).max())
        chosen[violated[np.argsort(slack[violated])[: 5 * problem.p + 50]]] = True


def _best_direction(
    z: Floats, sign: Floats, gain: Floats, intercept: bool, completely: bool
) -> Floats:
    from scipy.optimize import linprog

    design = sparse.hstack([sparse.csr_array(z), np.ones((len(sign), 1))], "csr")
    limit = np.inf if completely else 1.0
    solution = linprog(
        -gain * (not completely),
        A_ub=design[sign != 0].multiply(-sign[sign != 0, None]),
        b_ub=np.full(np.count_nonzero(sign), -1.0 * completely),
        A_eq=design[sign == 0],
        b_eq=np.zeros(np.count_nonzero(sign == 0)),
        bounds=[(-limit, limit)] * z.shape[1] + [(-np.inf, np.inf) if intercept else (0, 0)],
    )
    return solution.x if solution.success else np.zeros(len(gain))

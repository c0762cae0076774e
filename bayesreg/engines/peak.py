"""How much memory a fit will take at its peak, beyond what its data already hold.

The counts are of float64 numbers. They follow the engines' large arrays, and the tests compare them
with measured peaks.
"""

import math
from typing import NamedTuple

from bayesreg.data.matrices import stored_floats
from bayesreg.data.rows import Rows
from bayesreg.engines.exact import TOTAL_DRAWS
from bayesreg.engines.ridge import has_exact_posterior, is_conjugate
from bayesreg.engines.settings import Settings
from bayesreg.model import Model

_NUTS_COPIES = 3.0
"""The draws as nutpie collects them, as it returns them, and as coefficients."""
_SVD_SQUARES = 9
"""The p × p arrays of a triangle's SVD, of which four are LAPACK's workspace."""
_ROW_VECTORS = 10
"""The vectors of length n that a chain or a solver keeps, unless the likelihood is Gaussian."""
_PATH_VECTORS = 100
_WARM_UP_DRAWS = 210
"""What a chain holds at once in the default warm-up: the states of its last two stages."""


class Demand(NamedTuple):
    """The arguments of `require_memory`."""

    floats: float
    purpose: str
    remedy: str


def fit_demand(model: Model, settings: Settings, kept: Rows | None = None) -> Demand:
    """Return the peak of a fit, which ends by copying the `kept` rows."""
    n, p = model.problem.source.shape
    purpose, remedy = f"A fit to {n:,} rows and {p:,} columns", "Use fewer rows or columns."
    copy = 0 if kept is None else _size(kept)
    if settings.method == "map":
        return Demand(max(_mode_floats(model), copy), purpose, remedy)
    each = settings.draws or math.ceil(TOTAL_DRAWS / settings.chains)
    stored = settings.chains * each * (p + 8 + len(model.scaled_categories))
    if settings.engine == "pymc":
        work, draws = 2.0 * n * p, _NUTS_COPIES * stored
    elif has_exact_posterior(model):
        work, draws = _ridge_floats(model), stored * (1 + (model.problem.p < p))
    else:
        work = _chain_floats(model, settings.chains)
        warm_up = settings.chains * _WARM_UP_DRAWS * p * (settings.tune is None)
        draws = max(stored * _chain_copies(model, settings), warm_up)
    if draws > work:
        purpose += f", with {settings.chains * each:,} draws,"
        remedy = "Ask for fewer draws or chains, or use method='map'."
    return Demand(max(work + draws, stored + copy), purpose, remedy)


def _size(rows: Rows) -> float:
    return rows.shape[0] + stored_floats(rows.x)


def _working_copy(model: Model) -> float:
    """Count the standardised X, which a Gaussian model of tall data never forms."""
    problem = model.problem
    return 0 if model.likelihood.quadratic and problem.is_tall else _size(problem.rows)


def _ridge_floats(model: Model) -> float:
    """Count a decomposition: the SVD of a triangle, or the eigenvectors of a wide design's RRᵀ."""
    n, p = model.problem.source.shape
    return _SVD_SQUARES * p * p if model.problem.is_tall else n * p + 4 * n * n


def _mode_floats(model: Model) -> float:
    n, p = model.problem.source.shape
    if is_conjugate(model):
        return max(_ridge_floats(model), 2 * _working_copy(model))
    if model.likelihood.quadratic and model.problem.is_tall:
        return 2 * p * p
    work = _working_copy(model) + _ROW_VECTORS * n
    if model.hyperprior is None:
        return work
    # A cross-validation holds a fold's rows as well as their working copy, and their path.
    return work + _working_copy(model) + _PATH_VECTORS * p


def _chain_floats(model: Model, chains: int) -> float:
    problem, (n, p) = model.problem, model.problem.source.shape
    if model.likelihood.quadratic:
        return 2 * p * p if problem.is_tall else _working_copy(model)
    work = _working_copy(model) + (chains + 1) * _ROW_VECTORS * n
    if problem.is_sparse and not problem.is_tall:
        return work
    if p >= n and model.likelihood.has_latent_weights:
        # Each chain writes its own weighted copy of X.
        work += (chains + 1) * n * p
    return work + (chains * n * n if p > 1.5 * n else 2 * (chains + 1) * p * p)


def _chain_copies(model: Model, settings: Settings) -> float:
    """Count the copies of the draws. Putting columns back in their places takes a second one."""
    problem = model.problem
    in_place = model.likelihood.quadratic and problem.penalised.all()
    if not in_place or problem.p < len(problem.names) or model.scaled_categories:
        return 2
    # With thousands of coefficients, some nearly always need the run to be extended. Half as many
    # draws again are then held, and half of one chain's while the two sets are spliced.
    may_extend = settings.draws is None and settings.check_convergence
    return 1.5 + 0.5 / settings.chains if may_extend else 1

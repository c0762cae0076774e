"""Exact leave-one-out for a Gaussian model with a normal or flat prior.

At a given τ, a row with leverage h and residual e, of which a weight a is removed, is predicted
with error e / (1 − ah) and variance σ² · (1 + h / (1 − ah)). The misfit falls by ae² / (1 − ah),
and the prior's volume by the factor 1 − ah, which together give the posterior of τ without it.
"""

import numpy as np
from scipy import linalg, sparse, special

from bayesreg.data.rows import Rows
from bayesreg.engines.exact import ScalePosterior
from bayesreg.engines.ridge import Ridge
from bayesreg.likelihoods import Gaussian, StudentT
from bayesreg.model import Model
from bayesreg.priors.hyperpriors import log_hyperprior
from bayesreg.support.arrays import Floats

_WHOLE_LEVERAGE = 1e-9
"""A leverage this close to 1 is 1, but for rounding."""
_BLOCK_ROWS = 512


def exact_scores(model: Model, rows: Rows) -> Floats:
    """Return a column for each of `Scores`, with NaN for a row that nothing else can predict."""
    ridge = Ridge.of(model)
    if model.hyperprior is None:
        t = np.log([model.tau_at(1.0)])
    else:
        # Removing an outlier can move τ beyond where the full posterior has any mass.
        t = ScalePosterior(model, ridge).table[0]
        reach = np.arange(0.1, 5, 0.1)
        t = np.concatenate([t[0] - reach[::-1], t, t[-1] + reach])
    blocks = [rows.take(slice(i, i + _BLOCK_ROWS)) for i in range(0, len(rows.y), _BLOCK_ROWS)]
    with np.errstate(all="ignore"):
        return np.concatenate([_block_scores(model, ridge, t, block) for block in blocks])


def _block_scores(model: Model, ridge: Ridge, t: Floats, rows: Rows) -> Floats:
    lam, share = np.exp(-2 * t), rows.observation_weights[:, None]
    slack, residual = _slack_and_residual(model, ridge, lam, rows)
    error, inflation = residual / slack, 1 + (1 - slack) / (share * slack)
    misfit = ridge.penalised_rss(lam) - share * residual * error + model.noise_floor
    log_mass = -0.5 * (np.log1p(ridge.singular_values**2 / lam[:, None]).sum(1) + np.log(slack))
    likelihood: Gaussian | StudentT
    if model.sigma is None:
        likelihood, dof = StudentT(), model.residual_dof - share
        # Subtraction leaves nothing of a misfit that is below its rounding error.
        misfit = np.maximum(misfit, 1e-14 * ridge.penalised_rss(lam))
        scale, log_mass = np.sqrt(misfit / dof * inflation), log_mass - dof / 2 * np.log(misfit)
    else:
        likelihood, dof = Gaussian(), np.full_like(share, np.inf)
        scale, log_mass = model.sigma * np.sqrt(inflation), log_mass - misfit / 2 / model.sigma**2
    if model.hyperprior is not None:
        log_mass += log_hyperprior(model.hyperprior.log_density, t) + np.log(np.gradient(t))
    log_weights = special.log_softmax(log_mass, axis=1)
    elpd = special.logsumexp(log_weights + likelihood.log_density(error, 0.0, scale, dof), axis=1)
    weights = np.exp(log_weights)
    below = np.sum(weights * likelihood.cdf(error, 0.0, scale, dof), axis=1)
    scores = np.column_stack([elpd, rows.y - np.sum(weights * error, axis=1), below, below])
    return np.where(np.isfinite(scores).all(axis=1, keepdims=True), scores, np.nan)


def _slack_and_residual(
    model: Model, ridge: Ridge, lam: Floats, rows: Rows
) -> tuple[Floats, Floats]:
    """Return 1 − ah and e for each row and λ, as least squares' own plus what the penalty adds."""
    problem, free, share = model.problem, ridge.free, rows.observation_weights
    x = rows.x[:, problem.kept]
    z = ((x.toarray() if sparse.issparse(x) else x) - problem.centre) / problem.scale
    z -= ridge.column_means
    unpenalised = linalg.solve_triangular(free.triangle, z[:, ~free.penalised].T, trans="T").T
    rest = (z[:, free.penalised] - unpenalised @ free.coupling) * ridge.column_scales
    left = ridge.to_directions(rest) / ridge.singular_values
    slack = 1 - share * (problem.fit_intercept / problem.n + np.sum(unpenalised**2, axis=1))
    # No prior makes up for a row that alone determines an unpenalised parameter.
    slack = np.where(slack < _WHOLE_LEVERAGE, np.nan, slack - share * np.sum(left**2, axis=1))
    residual = rows.target - ridge.response_mean - unpenalised @ free.target
    residual -= left @ ridge.projection
    residual[slack < _WHOLE_LEVERAGE] = slack[slack < _WHOLE_LEVERAGE] = 0.0
    shrunk = (lam[:, None] / (ridge.singular_values**2 + lam[:, None])).T
    return (
        slack[:, None] + share[:, None] * (left**2 @ shrunk),
        residual[:, None] + (left * ridge.projection) @ shrunk,
    )

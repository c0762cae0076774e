"""Modes of a heavy-tailed likelihood that treat rows of high leverage as outliers.

A fit to all the rows passes through a mistyped predictor, and reweighting never lets go of it. A
fit to the central rows alone does not.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats, Mask
from bayesreg.data.rows import BLOCK_FLOATS, Rows
from bayesreg.data.squares import augmented_gram
from bayesreg.engines import surrogate
from bayesreg.model import Model
from bayesreg.posterior import Mode

TRIMMED = 0.25
"""The share of rows that a start leaves out. More resists more bad rows, but fits less well."""
OUTLYING = 4.0
"""A residual of this many robust standard deviations is an outlier."""
STEPS = 12
_MAD_TO_SD = 1.4826


def robust_fits(model: Model, pilot: Mode) -> list[Mode]:
    """Return fits that call some rows outliers which `pilot` does not."""
    rows = model.problem.rows
    tall = model.problem.p < (1 - TRIMMED) * len(rows.y) / 1.5
    tau = surrogate.NO_PENALTY if tall else surrogate.even_tau(model)
    # Heavier tails than the typical ones, since there are outliers if these fits matter at all.
    shape = model.likelihood.fixed_shape or pilot.shape / 3
    fits = [pilot]
    for central in _central_rows(model) if len(rows.y) >= 8 else []:
        trimmed = model.with_rows(replace(rows, weights=rows.w * central))
        try:
            fit = surrogate.ridge_fit(model, surrogate.decompose(trimmed), tau, pilot)
        except np.linalg.LinAlgError:
            continue  # An unpenalised column varies only in the rows left out.
        spread = _MAD_TO_SD * np.median(np.abs(rows.y - surrogate.predictor(model, fit)))
        sigma = model.sigma or max(spread, model.noise_floor**0.5)
        fit = replace(fit, sigma=sigma, shape=shape)
        if _is_new(model, fit, fits):
            fit = surrogate.climb(model, fit, tau, STEPS)
            fits += [fit] * _is_new(model, fit, fits)
    return fits[1:]


def _is_new(model: Model, fit: Mode, known: list[Mode]) -> bool:
    """Say whether `fit` gives up on a row that is fitted far better by each known fit."""
    y = model.problem.rows.y
    own = np.abs(y - surrogate.predictor(model, fit))
    others = (np.abs(y - surrogate.predictor(model, other)) for other in known)
    return all(np.any(own > 2 * other + OUTLYING * fit.sigma) for other in others)


def _central_rows(model: Model) -> Iterator[Mask]:
    """Yield the rows of least leverage, and those whose every value is nearest its median.

    The first catches a row that breaks a correlation. The second is not masked by a cluster.
    """
    rows = model.problem.rows
    for distance in (_leverages(model), _robust_distances(rows)):
        yield distance <= np.quantile(distance, 1 - TRIMMED)


def _dense_blocks(rows: Rows) -> Iterator[Floats]:
    step, x = max(16, BLOCK_FLOATS // rows.shape[1]), rows.x.tocsr() if rows.is_sparse else rows.x
    for start in range(0, rows.shape[0], step):
        yield x[start : start + step].toarray() if rows.is_sparse else x[start : start + step]


def _leverages(model: Model) -> Floats:
    """Return each row's Mahalanobis distance, or its plain one if the design is wide."""
    problem = model.problem
    blocks = (
        (x[:, problem.kept] - problem.centre) / problem.scale for x in _dense_blocks(problem.rows)
    )
    if problem.is_tall:
        values, vectors = np.linalg.eigh(augmented_gram(problem)[:-1, :-1])
        whitening = vectors / np.sqrt(np.abs(values) + 1e-12 * values[-1])
        blocks = (z @ whitening for z in blocks)
    return np.concatenate([np.einsum("ij,ij->i", z, z) for z in blocks])


def _robust_distances(rows: Rows) -> Floats:
    """Return each row's largest robust z-score. A column that is mostly one value has none."""
    sample = np.concatenate(
        list(_dense_blocks(rows.take(slice(None, None, 1 + len(rows.y) // 500))))
    )
    centre = np.median(sample, axis=0)
    spread = np.median(np.abs(sample - centre), axis=0)
    spread[spread == 0] = np.inf
    return np.concatenate(
        [np.max(np.abs(x - centre) / spread, axis=1) for x in _dense_blocks(rows)]
    )

"""Cross-validation of the whole procedure: the reference, the search and the projection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.data.rows import Rows
from bayesreg.fitted import Draws, Fit
from bayesreg.holdout import log_predictive, refit, removable
from bayesreg.model import Model
from bayesreg.prediction.blocks import thin
from bayesreg.progress import Progress
from bayesreg.selection.search import Search

REFIT_DRAWS = 1000
_SCORED_FLOATS = 2**19
"""Rows × draws to score each size with. With many rows the posterior is narrow, and few serve."""


@dataclass(frozen=True)
class Validation:
    """What each size loses on held-out data.

    Attributes
    ----------
    reference : float
        The reference's mean log loss for an observation.
    excess, error : ndarray
        The mean by which each size's log loss exceeds it, and that mean's standard error.
    rankings : list of list of int
        The order in which each fold's search added the inputs.
    observations : float
        How many were held out.
    """

    reference: float
    excess: Floats
    error: Floats
    rankings: list[list[int]]
    observations: float


def validate(fit: Fit, largest: int, folds: int) -> Validation:
    """Score every size up to `largest` on rows that neither its fit nor its search has seen."""
    count = int(np.clip(_SCORED_FLOATS // len(fit.data.rows.y), 20, 400))
    weight = reference = 0.0
    sums, squares, rankings = np.zeros(largest + 1), np.zeros(largest + 1), []
    with Progress("Cross-validating the search") as progress:
        for model, draws, held in _splits(fit, folds):
            mean = draws.beta.mean(axis=0), float(draws.intercept.mean())
            best = log_predictive(model.likelihood, held, thin(draws, count, mean))
            # The predictive means, which are all that a link's search uses, deserve every draw.
            draws = thin(draws, count if model.likelihood.has_noise else 2 * count, mean)
            search, ranking = Search(model, draws, fit.data.encoder.groups), []
            for size in range(largest + 1):
                ranking += [search.advance()] if size else []
                excess = best - _score(search, held)
                sums[size] += excess @ held.w
                squares[size] += excess**2 @ held.w
                progress.update(len(rankings) + size / (largest + 1), folds)
            weight, reference = weight + held.w.sum(), reference - best @ held.w
            rankings.append(ranking)
    if not rankings:
        raise ValueError("No row can be held out: without it, the posterior is improper.")
    error = np.sqrt(np.maximum(squares - sums**2 / weight, 0.0)) / weight
    return Validation(reference / weight, sums / weight, error, rankings, weight)


def _score(search: Search, held: Rows) -> Floats:
    projection = search.projection
    columns = projection.model.problem.kept[projection.basis.columns]
    small = replace(held, x=held.x[:, columns])
    return log_predictive(projection.model.likelihood, small, projection.summary_draws())


def _splits(fit: Fit, folds: int) -> Iterator[tuple[Model, Draws, Rows]]:
    """Yield each fold's training model, its posterior, and the rows that were held out."""
    rows = fit.data.rows
    if fit.data.is_subsampled:
        yield fit.model, fit.draws("Selection"), rows
        return
    for number, share in enumerate(_held_weights(rows, folds, fit)):
        if share.any() and (held := removable(fit.model, share)).any():
            model, draws = refit(fit, held, number, REFIT_DRAWS)
            yield model, draws, replace(rows, weights=held).take(held > 0)


def _held_weights(rows: Rows, folds: int, fit: Fit) -> Iterator[Floats]:
    """Deal the observations into folds, with classes and counts spread evenly.

    A row of weight 3 is three observations, each of which goes to a fold of its own choosing.
    """
    rng, n = np.random.default_rng([fit.settings.seed, 2]), len(rows.y)
    order = rng.permutation(n)
    if not fit.specification.likelihood.has_noise:
        order = order[np.argsort(rows.y[order], kind="stable")]
    home = np.empty(n, dtype=int)
    home[order] = np.arange(n) % folds
    repeats = np.maximum(np.floor(rows.w) - 1, 0).astype(np.int64)
    first = rows.w - repeats
    for fold in range(folds):
        taken = rng.binomial(repeats, 1 / (folds - fold))
        repeats -= taken
        yield taken + first * (home == fold)

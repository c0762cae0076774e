"""Cross-validation of the whole procedure: the reference, the search and the projection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.evaluation.holdout import log_predictive, refit, removable
from bayesreg.evaluation.selection.result import is_enough
from bayesreg.evaluation.selection.search import Search
from bayesreg.model import Model
from bayesreg.results.prediction.blocks import thin
from bayesreg.results.record import Draws, Fit
from bayesreg.support.arrays import Floats
from bayesreg.support.progress import Progress

REFIT_DRAWS = 1000
_SCORED_FLOATS = 2**19
"""Rows × draws to score each size with. With many rows the posterior is narrow, and few serve."""
_WORST_EXCESS = 1e100
"""A small model can give a far row no density at all. Its loss is kept finite, even squared."""


@dataclass(frozen=True)
class Validation:
    """What each size loses on held-out data.

    Attributes
    ----------
    reference : float
        The reference's mean log loss for an observation.
    excess, covariance : ndarray
        The mean by which each size's log loss exceeds it, and the covariance of those means.
    rankings : list of list of int
        The order in which each fold's search added the inputs.
    observations : float
        How many were held out.
    """

    reference: float
    excess: Floats
    covariance: Floats
    rankings: list[list[int]]
    observations: float

    @property
    def error(self) -> Floats:
        """The standard error of each `excess`."""
        return np.sqrt(np.maximum(np.diag(self.covariance), 0.0))

    @property
    def suggested_size(self) -> int:
        """The smallest size that is as good as the reference, and as any size that beats it."""
        best = int(np.argmin(self.excess))
        enough = is_enough(self.excess, self.error, self.observations)
        if self.excess[best] < 0:
            variance = self.error**2 + self.error[best] ** 2 - 2 * self.covariance[best]
            error = np.sqrt(np.maximum(variance, 0.0))
            enough &= is_enough(self.excess - self.excess[best], error, self.observations)
        return int(np.argmax(enough)) if enough.any() else best


def validate(fit: Fit, largest: int, folds: int) -> Validation:
    """Score every size up to `largest` on rows that neither its fit nor its search has seen."""
    count = int(np.clip(_SCORED_FLOATS // len(fit.data.rows.y), 20, 400))
    totals, reference = np.zeros(3), 0.0
    sums, products, rankings = np.zeros((2, largest + 1)), np.zeros((largest + 1,) * 2), []
    with Progress("Cross-validating the search") as progress:
        for fold, (model, draws, held) in enumerate(_splits(fit, folds)):
            mean = draws.beta.mean(axis=0), float(draws.intercept.mean())
            draws = thin(draws, count, mean)
            search = Search(model, draws, fit.data.encoder.groups)
            ranking, scores = [], [_score(search, held)]
            for size in range(largest):
                ranking.append(search.advance())
                scores.append(_score(search, held))
                progress.update(fold + size / largest, folds)
            full = log_predictive(model.likelihood, held, draws)
            excess = full - np.maximum(scores, full - _WORST_EXCESS)
            # Each of a row's observations carries an equal share of its weight.
            squared = held.w**2 / held.counts
            sums += np.array([held.w, squared]) @ excess.T
            products += (excess * squared) @ excess.T
            totals += held.w.sum(), squared.sum(), held.counts.sum()
            reference -= float(full @ held.w)
            rankings.append(ranking)
    if not rankings:
        raise ValueError("No row can be held out: without it, the posterior is improper.")
    weight, squared_weight, observations = map(float, totals)
    mean = sums[0] / weight
    crossed = np.outer(mean, sums[1])
    scatter = products - crossed - crossed.T + squared_weight * np.outer(mean, mean)
    return Validation(reference / weight, mean, scatter / weight**2, rankings, observations)


def _score(search: Search, held: Rows) -> Floats:
    projection = search.projection
    columns = projection.model.problem.kept[projection.basis.columns]
    small = replace(held, x=held.x[:, columns])
    return log_predictive(projection.model.likelihood, small, projection.summary_draws())


def _splits(fit: Fit, folds: int) -> Iterator[tuple[Model, Draws, Rows]]:
    """Yield each fold's training model, its posterior, and the rows that were held out."""
    rows = fit.data.rows
    if not isinstance(fit.data.source, Rows):
        yield fit.model, fit.draws("Selection"), rows
        return
    for number, share in enumerate(_held_weights(rows, folds, fit)):
        if share.any() and (held := removable(fit.model, share)).any():
            model, draws = refit(fit, held, number, REFIT_DRAWS)
            yield model, draws, replace(rows, weights=held).take(held > 0)


def _held_weights(rows: Rows, folds: int, fit: Fit) -> Iterator[Floats]:
    """Deal the observations into folds, with classes and counts spread evenly.

    A row of frequency 3 is three observations, each of which goes to a fold of its own choosing.
    """
    rng, n = np.random.default_rng([fit.settings.seed, 2]), len(rows.y)
    order = rng.permutation(n)
    if not fit.specification.likelihood.has_noise:
        order = order[np.argsort(rows.y[order], kind="stable")]
    home = np.empty(n, dtype=int)
    home[order] = np.arange(n) % folds
    repeats = np.maximum(np.floor(rows.counts) - 1, 0).astype(np.int64)
    first = rows.w - repeats
    for fold in range(folds):
        taken = rng.binomial(repeats, 1 / (folds - fold))
        repeats -= taken
        yield taken + first * (home == fold)

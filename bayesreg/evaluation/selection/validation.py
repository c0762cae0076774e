"""Cross-validation of the whole procedure: the reference, the search and the projection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.data.splits import Splits, is_structured, subset, total_and_covariance
from bayesreg.evaluation.holdout import cross_fits, log_predictive, nothing_held_out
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


def validate(fit: Fit, largest: int, splits: Splits) -> Validation:
    """Score every size up to `largest` on rows that neither its fit nor its search has seen."""
    count = int(np.clip(_SCORED_FLOATS // len(fit.data.rows.y), 20, 400))
    rows, rankings, reference = splits.rows, [], 0.0
    sums, tested = np.zeros((largest + 1, len(rows.y))), np.zeros(len(rows.y))
    with Progress("Cross-validating the search") as progress:
        for fold, (model, draws, test) in enumerate(_fits(fit, splits)):
            held = replace(rows, weights=test).take(test > 0)
            mean = draws.beta.mean(axis=0), float(draws.intercept.mean())
            draws = thin(draws, count, mean)
            search = Search(model, draws, fit.data.encoder.groups)
            ranking, scores = [], [_score(search, held)]
            for size in range(largest):
                ranking.append(search.advance())
                scores.append(_score(search, held))
                progress.update(fold + size / largest, splits.size)
            full = log_predictive(model.likelihood, held, draws)
            excess = full - np.maximum(scores, full - _WORST_EXCESS)
            # A row that is tested again is averaged, and counts once.
            sums[:, test > 0] += excess * held.w
            tested += test
            reference -= float(full @ held.w)
            rankings.append(ranking)
    if not rankings:
        raise nothing_held_out(rows)
    scored = subset(replace(rows, weights=np.minimum(tested, rows.w)), tested > 0)
    total, covariance = total_and_covariance(sums[:, tested > 0] / tested[tested > 0], scored)
    weight, observations = scored.w.sum(), float(scored.counts.sum())
    reference /= float(tested.sum())
    return Validation(reference, total / weight, covariance / weight**2, rankings, observations)


def _score(search: Search, held: Rows) -> Floats:
    projection = search.projection
    columns = projection.model.problem.kept[projection.basis.columns]
    small = replace(held, x=held.x[:, columns])
    return log_predictive(projection.model.likelihood, small, projection.summary_draws())


def can_refit(fit: Fit) -> bool:
    """Say whether a fit has what it takes to be fitted again: its rows, or its folds' moments."""
    return isinstance(fit.data.source, Rows) or is_structured(fit.data.rows)


def _fits(fit: Fit, splits: Splits) -> Iterator[tuple[Model, Draws, Floats]]:
    if can_refit(fit):
        return cross_fits(fit, splits, REFIT_DRAWS)
    return iter([(fit.model, fit.draws("Selection"), fit.data.rows.w)])

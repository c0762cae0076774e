"""Scores from new fits, for the rows that importance sampling cannot serve."""

import numpy as np

from bayesreg.evaluation.holdout import log_densities, log_mean_exp, refit, removable
from bayesreg.evaluation.loo.scores import weighted_predictions
from bayesreg.results.prediction.blocks import map_blocks
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Indices
from bayesreg.support.progress import Progress

REFIT_DRAWS = 2000


def refitted_scores(fit: Fit, rows: Indices, folds: int) -> Floats:
    """Return a column for each of `Scores`, with NaN for a row that nothing else can predict.

    The rows are left out one at a time, or in `folds` groups if there are more than that. The
    groups depend on the rows alone, so that different models are given the same ones.
    """
    data = fit.data.rows
    scores, share = np.full((len(data.y), 4), np.nan), data.observation_weights
    groups = np.array_split(np.random.default_rng(0).permutation(rows), min(folds, len(rows)))
    with Progress("Refitting") as progress:
        for number, group in enumerate(groups):
            held = np.zeros(len(data.y))
            held[group] = share[group]
            held = removable(fit.model, held)
            if held.any():
                scores[held > 0] = _held_out_scores(fit, held, number)
                # These could not go together with the others, but may be able to go without them.
                if len(stayed := group[held[group] == 0]):
                    groups.append(stayed)
            progress.update(number + 1, len(groups))
    return scores[rows]


def _held_out_scores(fit: Fit, held: Floats, number: int) -> Floats:
    draws = refit(fit, held, number, REFIT_DRAWS)[1]
    rows, likelihood = fit.data.rows.take(held > 0), fit.specification.likelihood

    def block(eta: Floats, part: slice) -> Floats:
        y, equal = rows.y[part], np.full_like(eta, 1 / eta.shape[1])
        elpd = log_mean_exp(log_densities(likelihood, y, eta, draws))
        return np.column_stack([elpd, weighted_predictions(likelihood, y, eta, draws, equal)])

    return map_blocks(block, rows.x, rows.offset, draws)

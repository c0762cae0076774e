"""Scores from new fits, for the rows that importance sampling cannot serve."""

import numpy as np

from bayesreg.data.splits import deal
from bayesreg.evaluation.holdout import log_densities, log_mean_exp, refit, removable
from bayesreg.evaluation.loo.scores import weighted_predictions
from bayesreg.results.prediction.blocks import map_blocks
from bayesreg.results.record import Draws, Fit
from bayesreg.support.arrays import Floats, Indices
from bayesreg.support.progress import Progress

REFIT_DRAWS = 2000


def refitted_scores(fit: Fit, rows: Indices, folds: int) -> Floats:
    """Return a column for each of `Scores`, with NaN for a row that nothing else can predict.

    The rows are left out one at a time, or in `folds` batches if there are more than that. The
    batches depend on the rows alone, so that different models are given the same ones.
    """
    data = fit.data.rows
    scores, share = np.full((len(data.y), 4), np.nan), data.observation_weights
    numbers = deal(np.ones(len(rows)), folds, np.random.default_rng(0))
    batches = [rows[numbers == k] for k in np.unique(numbers)]
    with Progress("Refitting") as progress:
        for number, batch in enumerate(batches):
            held = np.zeros(len(data.y))
            held[batch] = share[batch]
            held = removable(fit.model, held)
            if held.any():
                draws = refit(fit, held, number, REFIT_DRAWS)[1]
                scores[held > 0] = held_out_scores(fit, draws, held)
                # These could not go together with the others, but may be able to go without them.
                if len(stayed := batch[held[batch] == 0]):
                    batches.append(stayed)
            progress.update(number + 1, len(batches))
    return scores[rows]


def held_out_scores(fit: Fit, draws: Draws, held: Floats) -> Floats:
    """Return a column for each of `Scores`, for the `held` rows, from draws made without them."""
    rows, likelihood = fit.data.rows.take(held > 0), fit.specification.likelihood

    def block(eta: Floats, part: slice) -> Floats:
        y, equal = rows.y[part], np.full_like(eta, 1 / eta.shape[1])
        elpd = log_mean_exp(log_densities(likelihood, y, eta, draws))
        return np.column_stack([elpd, weighted_predictions(likelihood, y, eta, draws, equal)])

    return map_blocks(block, rows.x, rows.offset, draws)

"""Cross-validation by new fits, for groups and for splits that the user gave."""

import numpy as np

from bayesreg.data.splits import Splits, describe
from bayesreg.evaluation.holdout import cross_fits, log_predictive, nothing_held_out
from bayesreg.evaluation.loo.importance import MAX_DRAWS, Reweighting
from bayesreg.evaluation.loo.refits import REFIT_DRAWS, held_out_scores
from bayesreg.evaluation.loo.result import LeaveOneOut
from bayesreg.evaluation.loo.scores import Scores
from bayesreg.results.prediction.blocks import thin
from bayesreg.results.record import Fit
from bayesreg.support.progress import Progress


def k_fold(fit: Fit, splits: Splits) -> LeaveOneOut:
    """Score each split's test rows by a fit to its training rows. Repeated tests are averaged."""
    rows, draws = fit.data.rows, fit.draws("Cross-validation")
    sums, tests = np.zeros((len(rows.y), 4)), np.zeros(len(rows.y))
    with Progress("Refitting") as progress:
        for done, (_, refitted, test) in enumerate(cross_fits(fit, splits, REFIT_DRAWS), start=1):
            sums[test > 0] += held_out_scores(fit, refitted, test)
            tests += test > 0
            progress.update(done, splits.size)
    if not tests.any():
        raise nothing_held_out(rows)
    scores = Scores(*(sums.T / np.where(tests > 0, tests, np.nan)))
    draws = draws if len(draws.sigma) <= MAX_DRAWS else thin(draws, MAX_DRAWS, fit.point)
    fitted = log_predictive(fit.specification.likelihood, rows, draws)
    unknown = np.full(len(tests), np.nan)
    found = Reweighting(scores, fitted, unknown, unknown, REFIT_DRAWS, REFIT_DRAWS)
    held_out = describe(fit.data.n_groups, splits.size)
    return LeaveOneOut.of(fit, found, scores, held_out=held_out, offered=splits.coverage > 0)

"""The sections on how well the model predicts, and on whether its uncertainty is honest."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from bayesreg.arrays import Floats, Mask
from bayesreg.fitted import Fit
from bayesreg.loo import LeaveOneOut, leave_one_out
from bayesreg.posterior import Mode
from bayesreg.prediction import Predictor
from bayesreg.prediction.blocks import linear_predictor, thin
from bayesreg.report import accuracy_charts as draw
from bayesreg.report.charts import chart
from bayesreg.report.page import Block, Chart, Charts, Finding, Section
from bayesreg.report.words import PROB, is_binary, outcome
from bayesreg.text import count, number, percent

MOST_ROWS, MOST_FLOATS = 5000, 2 * 10**6
"""The checks use a sample of at most this many rows, and of no more values than this."""
REPLICATES, FOLDS = 200, 5
_REFITTED_FLOATS = 10**6
"""Larger data are not fitted again for the sake of a report."""


@dataclass(frozen=True)
class Predictions:
    """Predictions of the rows at hand, with each row left out unless the fit is a mode."""

    y: Floats
    mean: Floats
    weights: Floats
    pit: Floats | None = None

    @classmethod
    def of(cls, loo: LeaveOneOut) -> Self:
        """Keep the rows that could be left out."""
        known = np.isfinite(loo.prediction)
        return cls(loo.y[known], loo.prediction[known], loo.weights[known], loo.pit[known])

    def average(self, values: Floats | Mask) -> float:
        """Average over the observations."""
        return float(np.average(values, weights=self.weights))

    def coverage(self, prob: float) -> float:
        """Return the share of observations inside their central interval."""
        assert self.pit is not None
        return self.average(np.abs(self.pit - 0.5) <= prob / 2)


def accuracy_sections(whole: Fit) -> list[Section]:
    """Judge the predictions by leave-one-out, or for a mode on the rows that it was fitted to."""
    title, fit = "How well does it predict?", sampled(whole)
    rows, total = fit.data.rows, whole.data.source.shape[0]
    scope = (
        f"The fit used all {total:,} rows. The checks here use a random sample of {len(rows.y):,}."
        * fit.data.is_subsampled
    )
    if isinstance(fit.estimate, Mode):
        found = Predictions(rows.y, Predictor.of(fit).mean(rows.x, rows.offset), rows.w)
        finding = _accuracy(fit, found, "On the rows that it was fitted to, which flatters it,")
        left_out = (
            "A MAP fit has no draws, so leave-one-out validation, calibration and the predictive "
            "check are left out. Fit by sampling to get them."
        )
        return [
            Section(title, [finding, Charts([_agreement(fit, found)]), left_out, scope], finding)
        ]
    check = predictive_check(fit)
    try:
        loo = leave_one_out(fit, refit=rows.x.size <= _REFITTED_FLOATS, folds=FOLDS)
    except ValueError as refusal:
        finding = Finding("caution", "The predictions were not validated.", str(refusal))
        return [Section(title, [finding, Charts([check]), scope], finding)]
    found = Predictions.of(loo)
    accuracy = _accuracy(fit, found, "On rows that it had not seen,")
    if loo.warning and np.mean(loo.pareto_k > loo.good_k) > 0.01:
        accuracy = replace(
            accuracy, tone="caution", text=f"{accuracy.text} This may be optimistic."
        )
    method = (
        "Each row is predicted from all the others (leave-one-out), so the model cannot win by "
        f"memorising. {scope}"
    )
    score = (
        f"For comparing models: the expected log predictive density is {number(loo.elpd)}, with a "
        f"standard error of {number(loo.se)}. {' '.join(loo.notes)}"
    )
    return [
        Section(
            title, [accuracy, method, Charts([_agreement(fit, found), check]), score], accuracy
        ),
        _calibration_section(fit, found),
    ]


def sampled(fit: Fit) -> Fit:
    """Return the fit with only a sample of its rows at hand, if it has many."""
    rows = fit.data.rows
    (n, p), rng = rows.shape, np.random.default_rng(fit.settings.seed)
    size = min(MOST_ROWS, max(1000, MOST_FLOATS // p))
    if n <= size:
        return fit
    sample = rows.take(np.sort(rng.choice(n, size, replace=False)))
    part = replace(fit, data=replace(fit.data, rows=sample))
    vars(part)["model"] = fit.model
    return part


def _accuracy(fit: Fit, found: Predictions, where: str) -> Finding:
    errors, centre = found.y - found.mean, found.average(found.y)
    square, variance = found.average(errors**2), found.average((found.y - centre) ** 2)
    share = 1 - square / variance if variance else 0.0
    if is_binary(fit):
        right = found.average((found.mean > 0.5) == found.y)
        lead = f"It gets {right:.0%} of cases right."
        text = f"always guessing the commoner class gets {max(centre, 1 - centre):.0%}."
        text = f"{where} the likelier class is right in {right:.0%} of cases, and {text}"
    else:
        shown = f"{share:.0%}" if share < 0.99 else "over 99%"
        lead = f"It explains {shown} of the variation in {outcome(fit)}."
        text = (
            f"{where} a prediction is typically off by {number(square**0.5)} (root mean square), "
            f"against {number(variance**0.5)} for always guessing the average."
        )
    if share < 0.01:
        return Finding("caution", "It predicts no better than the average does.", text)
    return Finding("neutral", lead, text)


def _agreement(fit: Fit, found: Predictions) -> Chart:
    if is_binary(fit):
        return chart(
            partial(draw.chances_by_class, found.y, found.mean, found.weights),
            f"Predicted chance of {outcome(fit)}",
            "The further apart the two shapes are, the better the model tells the classes apart.",
        )
    return chart(
        partial(draw.observed_against_predicted, found.y, found.mean),
        f"Predicted and actual {outcome(fit)}",
        f"Each dot is a row{f', of a sample of {draw.DOTS:,}' * (len(found.y) > draw.DOTS)}. A "
        "perfect prediction lies on the line.",
    )


def predictive_check(fit: Fit) -> Chart:
    """Draw the response beside data sets that the posterior simulates."""
    rows, likelihood = fit.data.rows, fit.specification.likelihood
    draws = thin(fit.draws("A predictive check"), REPLICATES, fit.point)
    eta = linear_predictor(rows.x, rows.offset, draws.beta, draws.intercept)
    simulated = likelihood.draw(
        np.random.default_rng(fit.settings.seed), eta, draws.sigma, draws.shape
    )
    return chart(
        partial(draw.predictive_check, rows.y, simulated, rows.w, not likelihood.has_noise),
        "Posterior predictive check",
        f"The model invented {count(eta.shape[1], 'data set')}, and the band is their usual range. "
        "Real data far outside it have a shape that the model misses.",
    )


def _calibration_section(fit: Fit, found: Predictions) -> Section:
    finding, figure = _chances(found) if is_binary(fit) else _intervals(found)
    blocks: list[Block] = [finding, Charts([figure])]
    return Section("Is its uncertainty honest?", blocks, finding)


def _intervals(found: Predictions) -> tuple[Finding, Chart]:
    levels = np.linspace(0, 1, 41)
    # Repeats of a row are inside or outside together, so they add no precision.
    size = found.weights.sum() ** 2 / np.sum(found.weights**2)

    def excess(prob: float, leeway: float) -> float:
        error = np.sqrt(prob * (1 - prob) / size)
        return (found.coverage(prob) - prob) / max(3 * error, leeway)

    text = (
        f"Of the rows left out, {found.coverage(PROB):.0%} fell inside their {percent(PROB)} "
        f"prediction intervals, and {found.coverage(0.5):.0%} inside their 50% intervals."
    )
    if abs(excess(PROB, 0.03)) > 1:
        width = "wider than they need be" if excess(PROB, 0.03) > 0 else "too narrow"
        finding = Finding("caution", f"Its intervals are {width}.", text)
    elif abs(excess(0.5, 0.1)) > 1:
        advice = "A transformed response, or another likelihood, may suit the data better."
        finding = Finding("caution", "Its errors have an unexpected shape.", f"{text} {advice}")
    else:
        finding = Finding("good", "Its intervals hold what they promise.", text)
    return finding, chart(
        partial(draw.coverage, levels, np.array([found.coverage(p) for p in levels]), size),
        "Leave-one-out calibration",
        "An honest model stays near the grey band. Below it, intervals are too narrow.",
    )


def _chances(found: Predictions) -> tuple[Finding, Chart]:
    groups = np.array_split(np.argsort(found.mean), np.clip(len(found.y) // 30, 1, 10))
    predicted, actual, error = np.empty((3, len(groups)))
    for k, rows in enumerate(groups):
        share, chance = found.weights[rows] / found.weights[rows].sum(), found.mean[rows]
        predicted[k], actual[k] = share @ chance, share @ found.y[rows]
        error[k] = np.sqrt(share**2 @ (chance * (1 - chance)))
    gaps = np.abs(actual - predicted)
    text = (
        f"In {count(len(groups), 'group')} of rows with similar predictions, the predicted chance "
        f"is off by {100 * gaps.mean():.0f} percentage points on average."
    )
    if np.any(gaps > np.maximum(3 * error, 0.05)):
        finding = Finding("caution", "Its probabilities are off for some rows.", text)
    else:
        finding = Finding("good", "Its probabilities match what happens.", text)
    return finding, chart(
        partial(draw.reliability, predicted, actual, error),
        "Leave-one-out calibration",
        "Each dot is a group of rows. For an honest model, nearly every bar crosses the line.",
    )

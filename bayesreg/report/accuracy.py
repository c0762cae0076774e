"""The sections on how well the model predicts, and on whether its uncertainty is honest."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from sklearn.metrics import roc_auc_score

from bayesreg.data.rows import Rows
from bayesreg.data.splits import is_structured, unit_totals
from bayesreg.evaluation.loo import LeaveOneOut, leave_one_out
from bayesreg.model.estimates import Mode
from bayesreg.report import accuracy_charts as draw
from bayesreg.report.baseline import Deviance
from bayesreg.report.charts import chart
from bayesreg.report.page import Block, Chart, Charts, Finding, Section, Table
from bayesreg.report.words import PROB, is_binary, outcome
from bayesreg.results.prediction import Predictor
from bayesreg.results.prediction.blocks import linear_predictor, thin
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats, Mask
from bayesreg.support.text import count, number, percent

MOST_ROWS, MOST_FLOATS = 5000, 2 * 10**6
"""The checks use a sample of at most this many rows, and of no more values than this."""
REPLICATES, FOLDS = 200, 5
_REFITTED_FLOATS = 10**6
"""Larger data are not fitted again for the sake of a report."""


@dataclass(frozen=True)
class Predictions:
    """Predictions of the rows at hand, with each row left out unless the fit is a mode."""

    rows: Rows
    mean: Floats
    pit: Floats | None = None

    @classmethod
    def of(cls, rows: Rows, loo: LeaveOneOut) -> Self:
        """Keep the rows that could be left out."""
        known = np.isfinite(loo.prediction)
        return cls(rows.take(known), loo.prediction[known], loo.pit[known])

    @property
    def y(self) -> Floats:
        """The response."""
        return self.rows.y

    @property
    def weights(self) -> Floats:
        """The weight of each row."""
        return self.rows.w

    def average(self, values: Floats | Mask) -> float:
        """Average over the observations."""
        return float(np.average(values, weights=self.weights))

    def coverage(self, prob: float) -> float:
        """Return the share of observations inside their central interval."""
        assert self.pit is not None
        return self.average(np.abs(self.pit - 0.5) <= prob / 2)


def accuracy_sections(whole: Fit) -> list[Section]:
    """Judge the predictions by leave-one-out, or for a mode on the rows that it was fitted to."""
    # Groups and given folds are scored by new fits, which need all the rows.
    refits = is_structured(whole.data.rows) and not isinstance(whole.estimate, Mode)
    title, fit = "How well does it predict?", whole if refits else sampled(whole)
    rows, total = fit.data.rows, whole.data.source.shape[0]
    scope = (
        f"The fit used all {total:,} rows. The checks here use a random sample of {len(rows.y):,}."
        * fit.data.is_subsampled
    )
    if isinstance(fit.estimate, Mode):
        found = Predictions(rows, Predictor.of(fit).mean(rows.x, rows.offset))
        finding, table = _accuracy(
            fit, found, "On the rows that it was fitted to, which flatters it,"
        )
        left_out = (
            "A MAP fit has no draws, so leave-one-out validation, calibration and the predictive "
            "check are left out. Fit by sampling to get them."
        )
        charts = Charts([_agreement(fit, found)])
        return [Section(title, [finding, table, charts, left_out, scope], finding)]
    check = predictive_check(sampled(fit))
    try:
        folds = None if rows.folds is not None else fit.settings.folds or FOLDS
        loo = leave_one_out(fit, refit=refits or rows.x.size <= _REFITTED_FLOATS, folds=folds)
    except ValueError as refusal:
        finding = Finding("caution", "The predictions were not validated.", str(refusal))
        return [Section(title, [finding, Charts([check]), scope], finding)]
    found = Predictions.of(rows, loo)
    accuracy, table = _accuracy(fit, found, "On rows that it had not seen,")
    if loo.warning and loo.unreliable.mean() > 0.01:
        accuracy = replace(
            accuracy, tone="caution", text=f"{accuracy.text} This may be optimistic."
        )
    how = "Each row is predicted from all the others (leave-one-out)"
    if loo.held_out:
        how = f"Each row is predicted by a fit that left it out. Those fits hold out {loo.held_out}"
    method = f"{how}, so the model cannot win by memorising. {scope}"
    score = (
        f"For comparing models: the expected log predictive density is {number(loo.elpd)}, with a "
        f"standard error of {number(loo.se)}. {' '.join(loo.notes)}"
    )
    charts = Charts([_agreement(fit, found), check])
    return [
        Section(title, [accuracy, method, table, charts, score], accuracy),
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


def _accuracy(fit: Fit, found: Predictions, where: str) -> tuple[Finding, Table]:
    """Compare the predictions with those of the intercept and offset alone."""
    deviance = Deviance.of(fit, found.rows)
    means = found.mean, deviance.baseline()
    own, null = map(deviance.at, means)
    share = 1 - own / null if null > 0 else 0.0
    shown = "over 99%" if share >= 0.99 else f"{share:.0%}" if share >= 0.01 else "none"
    measure = "variation" if fit.specification.likelihood.quadratic else "deviance"
    explains = f"explains {shown} of the {measure} in {outcome(fit)}"
    has_offset = found.rows.offset is not None
    explains += " that the offset leaves" * has_offset
    squares = [found.average((found.y - mean) ** 2) for mean in means]
    caption = f"The baseline has no predictors: only an intercept{' and the offset' * has_offset}."
    measures = {}
    if measure == "deviance":
        measures["Mean deviance"] = [number(own), number(null)]
        caption += " Deviance is how far the predictions miss, in this model's own terms."
    if is_binary(fit):
        right = [f"{found.average((mean > 0.5) == found.y):.0%}" for mean in means]
        areas = [number(_area_under_curve(found, mean)) for mean in means]
        measures |= {"Cases right": right, "AUC": areas, "Brier score": list(map(number, squares))}
        rival = "the offset alone" if has_offset else "always guessing the commoner class"
        lead = f"It gets {right[0]} of cases right."
        text = (
            f"{where} the likelier class is right in {right[0]} of cases, and {rival} gets "
            f"{right[1]}. It {explains}, with an AUC of {areas[0]} and a Brier score of "
            f"{number(squares[0])}."
        )
        caption += (
            " AUC is how often a row where it happened gets a higher chance than one where it did "
            "not: 0.5 is guessing. The Brier score is the mean squared error of the chances."
        )
    else:
        errors = measures["Root mean square error"] = [number(s**0.5) for s in squares]
        rival = "the offset alone" if has_offset else "always guessing the average"
        lead = f"It {explains}."
        text = (
            f"{where} a prediction is typically off by {errors[0]} (root mean square), against "
            f"{errors[1]} for {rival}."
        )
    cells = [[name, *values] for name, values in measures.items()]
    table = Table(["Measure", "This fit", "Baseline"], cells, caption)
    if not share >= 0.01:
        rival = "the offset alone" if has_offset else "the average"
        return Finding("caution", f"It predicts no better than {rival} does.", text), table
    return Finding("neutral", lead, text), table


def _area_under_curve(found: Predictions, chance: Floats) -> float:
    if not np.ptp(found.y):
        return np.nan
    return float(roc_auc_score(found.y, chance, sample_weight=found.weights))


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
        partial(draw.predictive_check, rows.y, simulated, rows.w, likelihood.discrete),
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
    # A row is inside or outside as a whole, so a heavy one adds no precision.
    size = found.weights.sum() ** 2 / np.sum(unit_totals(found.weights, found.rows)[0] ** 2)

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

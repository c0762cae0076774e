"""`bayesreg fit`."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesreg.cli import terminal
from bayesreg.cli.options import ColumnOptions, FileOptions, FitOptions, ModelOptions, SplitOptions
from bayesreg.cli.overwriting import check_replaceable
from bayesreg.cli.sources import check_outputs, open_source
from bayesreg.cli.training import (
    build_likelihood,
    build_prior,
    penalty_factor,
    read_training,
    reads_labels,
)
from bayesreg.estimators import BayesianClassifier, BayesianRegressor
from bayesreg.model.estimates import Mode
from bayesreg.report import words
from bayesreg.report.effects import Effects
from bayesreg.results.prediction.predictor import check_interval
from bayesreg.results.record import Fit
from bayesreg.results.summary import summarise
from bayesreg.support.text import number, percent

ROWS = 40
"""The most coefficients that are printed as a table."""


@dataclass(frozen=True)
class Outputs:
    """What to do once the model is fitted."""

    select: bool
    save: Path | None
    save_data: bool
    report: Path | None
    prob: float
    as_json: bool


def run(
    data: Path,
    file: FileOptions,
    scheduler: str | None,
    columns: ColumnOptions,
    model: ModelOptions,
    fitting: FitOptions,
    splits: SplitOptions,
    outputs: Outputs,
) -> None:
    """Check the request, fit, write the files and print the result."""
    check_outputs([outputs.save, outputs.report], [data])
    check_replaceable(save=outputs.save, report=outputs.report)
    check_interval(outputs.prob)
    if outputs.save_data and not outputs.save:
        raise ValueError("--save-data needs --save, to name the file.")
    if outputs.select and fitting.method == "map":
        raise ValueError("--select needs draws, so it cannot go with --method map.")
    estimator = _estimator(model, fitting).set_params(weight_kind=columns.weight_kind)
    with open_source(data, file, scheduler) as source:
        estimator.set_params(penalty_factor=penalty_factor(source, model))
        labels = reads_labels(model)
        training = read_training(source, columns, file, splits, labels=labels)
        estimator.set_params(folds=splits.count or training.folds)
        with terminal.holding_warnings() as told:
            vectors = training.y, training.weights, training.offset, training.groups
            estimator.fit(training.X, *vectors)
            told += print_misfits([estimator.result_], outputs.as_json)
    estimator.result_ = estimator.result_.with_dropped(training.dropped)
    try:
        if outputs.select:
            estimator.select()
    finally:
        # A selection that is refused or interrupted must not cost the fit.
        if outputs.save:
            estimator.save(outputs.save, data=outputs.save_data)
            rows = "with" if outputs.save_data else "without"
            terminal.note(f"Saved the fit to {outputs.save}, {rows} its training rows")
    if outputs.report:
        estimator.report(outputs.report)
        terminal.note(f"Wrote the report to {outputs.report}")
    if outputs.as_json:
        terminal.print_json(_document(estimator, outputs.prob))
        return
    print_fit(estimator.result_, outputs.prob)
    if selection := estimator.selection_:
        for line in ("", selection.verdict, *selection.notes):
            terminal.say(line)


def print_misfits(fits: Collection[Fit], as_json: bool) -> list[str]:
    """Lead the output with the fits' model warnings, and return every message that this covers."""
    for warning in words.model_warnings(*fits):
        if as_json:
            terminal.warn(warning.text)
        else:
            terminal.say(f"{warning.lead} {warning.text}")
            terminal.say()
    return [message for fit in fits for message in fit.misfits]


def _estimator(model: ModelOptions, fitting: FitOptions) -> Any:
    likelihood = build_likelihood(model)
    return (BayesianClassifier if reads_labels(model) else BayesianRegressor)(
        build_prior(model),
        likelihood=likelihood,
        method=fitting.method,
        engine=fitting.engine,
        sigma=model.sigma,
        fit_intercept=model.intercept,
        standardize=model.standardize,
        draws=model.draws,
        chains=fitting.chains,
        n_jobs=model.jobs,
        random_state=model.seed,
    )


def print_fit(fit: Fit, prob: float) -> None:
    """Print the largest effects, the other parameters, and whether the computation worked."""
    effects, finding = Effects.of(fit, ROWS, prob, discreet=False), words.convergence(fit)
    header = ["Predictor", "Mode"]
    rows = [[effects.names[j], number(effects.point[j])] for j in effects.shown]
    if not effects.is_mode:
        header[1:] = ["Mean", "SD", f"{percent(prob)} interval", "P(> 0)"]
        for row, (_, found) in zip(
            rows, effects.summary.iloc[effects.shown].iterrows(), strict=True
        ):
            row += [number(found["sd"]), words.span(found["lower"], found["upper"])]
            row.append(f"{found['p_positive']:.2f}")
    terminal.say(words.describe(fit))
    terminal.say()
    terminal.table(header, rows)
    terminal.say("Effects are per unit, in order of the effect of one standard deviation.")
    if effects.level_note:
        terminal.say(effects.level_note)
    if effects.omission:
        terminal.say(f"{effects.omission} --json lists them all.")
    terminal.say()
    parameters = words.parameter_table(fit, prob)
    terminal.table(parameters.header, [list(map(str, row)) for row in parameters.rows])
    terminal.say()
    if rates := _acceptance_rates(fit):
        moves = "; ".join(f"{move} ({rate:.0%})" for move, rate in rates.items())
        terminal.say(f"Acceptance rates: {moves}.")
    # The fit's own warning has given the cause of a failure already.
    evidence = "See the warning." if finding.tone == "bad" else finding.text
    terminal.say(f"{finding.lead} {evidence} The seed was {fit.settings.seed}.")


def _acceptance_rates(fit: Fit) -> dict[str, float] | None:
    return None if isinstance(fit.estimate, Mode) else fit.estimate.acceptance


def row_facts(fit: Fit) -> dict[str, Any]:
    """Return, for JSON, which rows a fit used and how it read their weights."""
    return {
        "rows": fit.data.source.shape[0],
        "weight_kind": fit.data.weight_kind if fit.is_weighted else None,
        "observations": fit.outline.observations,
        "dropped_rows": sum(rows for _, rows in fit.dropped),
        "dropped": [{"reason": reason, "rows": rows} for reason, rows in fit.dropped],
    }


def _document(estimator: Any, prob: float) -> dict[str, Any]:
    fit, selection = estimator.result_, estimator.selection_
    finding = words.convergence(fit)
    return {
        "warnings": fit.misfits,
        "target": fit.data.response,
        "classes": fit.data.classes or None,
        "prior": fit.specification.prior.name,
        "likelihood": fit.specification.likelihood.name,
        "method": fit.settings.method,
        "seed": fit.settings.seed,
        **row_facts(fit),
        "groups": fit.data.n_groups or None,
        "folds": fit.data.n_splits or fit.settings.folds,
        "converged": finding.tone != "bad",
        "diagnosis": f"{finding.lead} {finding.text}",
        "acceptance_rates": _acceptance_rates(fit),
        "prob": prob,
        "parameters": words.parameters(fit, prob),
        "coefficients": summarise(fit, prob).reset_index().to_dict("records"),
        "selection": selection
        and {
            "selected": selection.selected,
            "suggested_size": selection.suggested_size,
            "verdict": selection.verdict,
            "notes": selection.notes,
            "sizes": selection.table.reset_index().to_dict("records"),
        },
    }

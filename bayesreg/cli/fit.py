"""`bayesreg fit`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesreg.cli import terminal
from bayesreg.cli.options import ColumnOptions, FileOptions, FitOptions, ModelOptions
from bayesreg.cli.sources import check_outputs, open_source
from bayesreg.cli.training import build_likelihood, build_prior, penalty_factor, read_training
from bayesreg.estimators import BayesianClassifier, BayesianRegressor
from bayesreg.fitted import Fit
from bayesreg.prediction.predictor import check_interval
from bayesreg.report import words
from bayesreg.report.effects import Effects
from bayesreg.summary import summarise
from bayesreg.text import number, percent

ROWS = 40
"""The most coefficients that are printed as a table."""


@dataclass(frozen=True)
class Outputs:
    """What to do once the model is fitted."""

    select: bool
    save: Path | None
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
    outputs: Outputs,
) -> None:
    """Check the request, fit, write the files and print the result."""
    check_outputs([outputs.save, outputs.report], [data])
    check_interval(outputs.prob)
    if outputs.select and fitting.method == "map":
        raise ValueError("--select needs draws, so it cannot go with --method map.")
    estimator = _estimator(model, fitting)
    with open_source(data, file, scheduler) as source:
        estimator.set_params(penalty_factor=penalty_factor(source, model))
        training = read_training(source, columns, file, labels=model.likelihood == "logistic")
        estimator.fit(training.X, training.y, training.weights, training.offset)
    try:
        if outputs.select:
            estimator.select()
    finally:
        # A selection that is refused or interrupted must not cost the fit.
        if outputs.save:
            estimator.save(outputs.save)
            terminal.note(f"Saved the fit to {outputs.save}")
    if outputs.report:
        estimator.report(outputs.report)
        terminal.note(f"Wrote the report to {outputs.report}")
    if outputs.as_json:
        terminal.print_json(_document(estimator, outputs.prob) | {"dropped_rows": training.dropped})
        return
    print_fit(estimator.result_, outputs.prob)
    if selection := estimator.selection_:
        for line in ("", selection.verdict, *selection.notes):
            terminal.say(line)


def _estimator(model: ModelOptions, fitting: FitOptions) -> Any:
    likelihood = build_likelihood(model)
    return (BayesianClassifier if likelihood == "logistic" else BayesianRegressor)(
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
    effects, finding = Effects.of(fit, ROWS, prob), words.convergence(fit)
    header = ["Predictor", "Mode"]
    rows = [[fit.names[j], number(effects.point[j])] for j in effects.shown]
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
    if effects.omission:
        terminal.say(f"{effects.omission} --json lists them all.")
    terminal.say()
    parameters = words.parameter_table(fit, prob)
    terminal.table(parameters.header, [list(map(str, row)) for row in parameters.rows])
    terminal.say()
    terminal.say(f"{finding.lead} {finding.text} The seed was {fit.settings.seed}.")


def _document(estimator: Any, prob: float) -> dict[str, Any]:
    fit, selection = estimator.result_, estimator.selection_
    finding = words.convergence(fit)
    return {
        "target": fit.data.response,
        "classes": fit.data.classes or None,
        "prior": fit.specification.prior.name,
        "likelihood": fit.specification.likelihood.name,
        "method": fit.settings.method,
        "seed": fit.settings.seed,
        "rows": fit.data.source.shape[0],
        "converged": finding.tone != "bad",
        "diagnosis": f"{finding.lead} {finding.text}",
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

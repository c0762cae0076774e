"""`bayesreg check`."""

from dataclasses import replace
from pathlib import Path

from bayesreg.cli import terminal
from bayesreg.cli.fit import print_misfits, row_facts
from bayesreg.cli.options import ColumnOptions, FileOptions, ModelOptions, SplitOptions
from bayesreg.cli.overwriting import check_replaceable
from bayesreg.cli.sources import check_outputs, open_source
from bayesreg.cli.training import (
    build_likelihood,
    build_prior,
    penalty_factor,
    read_training,
    reads_labels,
)
from bayesreg.equivalence import Equivalence, check_equivalence
from bayesreg.report.words import model_warnings, weighting


def run(
    data: Path,
    file: FileOptions,
    columns: ColumnOptions,
    model: ModelOptions,
    report: Path | None,
    as_json: bool,
) -> bool:
    """Run the comparison, show it, and say whether it passed."""
    check_outputs([report], [data])
    check_replaceable(report=report)
    if data.is_dir():
        raise ValueError(f"{data} is a folder. The comparison needs one file that fits in memory.")
    prior, likelihood = build_prior(replace(model, lam=None)), build_likelihood(model)
    with open_source(data, file) as source:
        labels = reads_labels(model)
        training = read_training(source, columns, file, SplitOptions(), labels=labels)
        factors = penalty_factor(source, model)
    with terminal.holding_warnings() as told:
        result = check_equivalence(
            training.X,
            training.y,
            model.lam,
            prior=prior if model.prior else None,
            likelihood=likelihood,
            sigma=model.sigma,
            fit_intercept=model.intercept,
            standardize=model.standardize,
            penalty_factor=factors,
            sample_weight=training.weights,
            weight_kind=columns.weight_kind,
            offset=training.offset,
            draws=model.draws,
            n_jobs=model.jobs,
            random_state=model.seed or 0,
        )
        told += print_misfits(result.fits.values(), as_json)
        told += [] if as_json else result.notes
    first = next(iter(result.fits.values()))
    if report:
        result.report(report)
        terminal.note(f"Wrote the report to {report}")
    if as_json:
        document = {"warnings": [each.text for each in model_warnings(*result.fits.values())]}
        document |= {name: getattr(result, name) for name in ("passed", "verdict", "notes", "seed")}
        facts = row_facts(first.with_dropped(training.dropped))
        terminal.print_json(document | {"checks": result.table.to_dict("records")} | facts)
    else:
        print_comparison(result)
        if first.is_weighted:
            terminal.say()
            terminal.say(weighting(first))
    return result.passed


def print_comparison(result: Equivalence) -> None:
    """Print the verdict, the table and the notes."""
    for line in str(result).split("\n"):
        terminal.say(line)

"""The commands and their help. Each imports its work only when it runs, so that help is instant."""

import functools
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import bayesreg
from bayesreg.cli import terminal
from bayesreg.cli.options import (
    ColumnOptions,
    Data,
    DropMissing,
    FileOptions,
    FitOptions,
    Json,
    ModelOptions,
    Offset,
    Prob,
    Report,
    Scheduler,
    Seed,
    SplitOptions,
    with_groups,
)

CHECK_FAILED, BAD_INPUT = 1, 2


def _examples(*lines: str) -> str:
    return "\n\n".join(["Examples:", *(f"bayesreg {line}" for line in lines)])


app = typer.Typer(
    help="Ridge, lasso and horseshoe regression with honest uncertainty.",
    epilog=_examples(
        "demo",
        "fit houses.csv --target price --save fit.nc --report fit.html",
        "predict fit.nc new.csv --output prices.csv",
        "check houses.csv --target price --lam 5",
    ),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _command(*examples: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a command whose warnings and refusals reach the user as plain messages."""

    def register(command: Callable[..., None]) -> Callable[..., None]:
        run = with_groups(command)

        @functools.wraps(run)
        def guarded(**values: Any) -> None:
            with warnings.catch_warnings():
                warn_once = functools.cache(terminal.warn)
                warnings.showwarning = lambda text, *_, **__: warn_once(str(text))
                try:
                    run(**values)
                except BrokenPipeError:
                    # The reader has stopped, as `head` does. Typer ends quietly on this.
                    raise
                except (ValueError, OSError, MemoryError) as error:
                    terminal.note(f"Error: {_in_options(str(error))}")
                    raise typer.Exit(BAD_INPUT) from error

        return app.command(epilog=_examples(*examples), no_args_is_help=len(examples) > 1)(guarded)

    return register


def _in_options(message: str) -> str:
    """Spell a remedy that the library words for Python as the option that does the same."""
    return re.sub(r"""weight_kind=(["'])(\w+)\1""", r"--weight-kind \2", message)


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"bayesreg {bayesreg.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@_command("demo --output results")
def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the reports go.")
    ] = Path("bayesreg-demo"),
    seed: Seed = 0,
) -> None:
    """Fit ridge and the lasso to the diabetes data, check them, and write reports."""
    from bayesreg.cli.demo import run

    if not run(output, seed):
        raise typer.Exit(CHECK_FAILED)


@_command(
    "fit houses.csv --target price --select --save fit.nc --report fit.html",
    "fit patients.xlsx --target sick --likelihood logistic --drop id --drop-missing",
    "fit sales.csv --target units --likelihood poisson --offset log_days --json",
    "fit visits.csv --target score --groups patient --method map",
    "fit parquet-folder/ --target y --scheduler tcp://127.0.0.1:8786",
)
def fit(
    data: Data,
    columns: ColumnOptions,
    model: ModelOptions,
    fitting: FitOptions,
    splits: SplitOptions,
    file: FileOptions,
    scheduler: Scheduler = None,
    select: Annotated[
        bool, typer.Option("--select", help="Find a small set of predictors that does as well.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the fit, for `predict`.")
    ] = None,
    save_data: Annotated[
        bool, typer.Option("--save-data", help="Keep the training rows in the saved fit.")
    ] = False,
    report: Report = None,
    prob: Prob = 0.9,
    as_json: Json = False,
) -> None:
    """Fit a model to a table, and print its coefficients."""
    from bayesreg.cli.fit import Outputs, run

    outputs = Outputs(select, save, save_data, report, prob, as_json)
    run(data, file, scheduler, columns, model, fitting, splits, outputs)


@_command(
    "predict fit.nc new.csv",
    "predict fit.nc new.xlsx --copy id --prob 0.95 --output predictions.csv",
)
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `fit --save`.")],
    data: Data,
    file: FileOptions,
    scheduler: Scheduler = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to the terminal."),
    ] = None,
    prob: Prob = 0.9,
    kind: Annotated[
        str,
        typer.Option(metavar="NAME", help="Intervals for a new 'observation', or for the 'mean'."),
    ] = "observation",
    selected: Annotated[
        bool, typer.Option("--selected", help="Use the small model from `fit --select`.")
    ] = False,
    copy: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Carry these columns, such as an ID, to the output."),
    ] = None,
    offset: Offset = None,
    drop_missing: DropMissing = False,
) -> None:
    """Predict from a saved fit, and write CSV with intervals."""
    from bayesreg.cli.predict import Request, run

    request = Request(prob, kind, selected, copy or [], offset, drop_missing)
    run(model, data, file, scheduler, request, output)


@_command(
    "check houses.csv --target price --lam 5",
    "check houses.csv --target price --report check.html",
)
def check(
    data: Data,
    columns: ColumnOptions,
    model: ModelOptions,
    file: FileOptions,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Check on your data that the Bayesian fits agree with classical ridge and lasso."""
    from bayesreg.cli.check import run

    if not run(data, file, columns, model, report, as_json):
        raise typer.Exit(CHECK_FAILED)


def main() -> None:
    """Run the command line."""
    app(prog_name="bayesreg")

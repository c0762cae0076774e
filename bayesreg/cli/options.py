"""The groups of options that the commands share. This file loads no numerical library."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
"""What stands for a missing value, besides an empty cell. "None" is often a real level."""


def _likelihood_names() -> list[str]:
    """List the likelihoods by their files, since importing them would make the help slow."""
    files = (Path(__file__).parent.parent / "likelihoods").glob("[a-z]*.py")
    return sorted(file.stem for file in files if file.stem != "base")


def _in_panel(panel: str) -> Callable[..., Any]:
    return functools.partial(typer.Option, rich_help_panel=panel, show_default=False)


_file, _column, _model = map(_in_panel, ("Reading the file", "Columns", "Model"))

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A CSV, TSV, Parquet, xlsx or Stata file, or a folder of Parquet files.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write an HTML report.")]
Prob = Annotated[float, typer.Option(metavar="P", help="The probability that intervals cover.")]
Seed = Annotated[int | None, _model(min=0, metavar="N", help="Makes the run repeatable.")]
Offset = Annotated[
    str | None, _column(metavar="COLUMN", help="Added to the linear predictor, as log exposure is.")
]
DropMissing = Annotated[
    bool, _column("--drop-missing", help="Leave out rows with a missing value, and count them.")
]
Scheduler = Annotated[
    str | None, _file(metavar="ADDRESS", help="The Dask cluster that reads a Parquet folder.")
]


@dataclass
class FileOptions:
    """How to read a file, where the file itself does not say."""

    separator: Annotated[
        str | None, _file("--sep", metavar="CHAR", help="The separator, such as ';', tab or space.")
    ] = None
    decimal: Annotated[str | None, _file(metavar="CHAR", help="The decimal mark: . or ,")] = None
    thousands: Annotated[
        str | None, _file(metavar="CHAR", help="The mark between thousands, as in 1,234.")
    ] = None
    encoding: Annotated[
        str, _file(metavar="NAME", help="Such as cp1252 or utf-16. The default is utf-8.")
    ] = "utf-8"
    header_row: Annotated[
        int | None, _file(min=1, metavar="N", help="The row of the names, counting from 1.")
    ] = None
    skip_footer: Annotated[
        int, _file(min=0, metavar="N", help="Leave out this many rows at the end.")
    ] = 0
    row_names: Annotated[
        bool, _file("--row-names", help="The first cell of each row is its name, as R writes.")
    ] = False
    multiline: Annotated[
        bool, _file("--multiline", help="Accept a quoted cell whose lines look like rows.")
    ] = False
    keep_totals: Annotated[
        bool, _file("--keep-totals", help="Accept a row that looks like a total of others.")
    ] = False
    sheet: Annotated[str | None, _file(metavar="NAME", help="The workbook's sheet.")] = None
    na: Annotated[
        list[str] | None,
        _file(metavar="TEXT", help="Another text that marks a missing value."),
    ] = None
    default_na: Annotated[bool, _file(help=f"Read {', '.join(MISSING)} as missing (default).")] = (
        True
    )

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        if self.separator == "space":
            self.separator = " "
        separator = self.separator
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise ValueError(f"--sep must be one ASCII character or 'tab', not {separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.thousands not in (None, *",. '’_"):
            raise ValueError(
                f"--thousands must be one of , . ' or a space, not {self.thousands!r}."
            )
        if self.thousands == "." and self.decimal is None:
            self.decimal = ","
        if self.thousands == ",":
            self.decimal = self.decimal or "."
        if self.thousands is not None and self.thousands == self.decimal:
            raise ValueError("--thousands and --decimal must differ.")

    @property
    def missing(self) -> list[str]:
        """Every text that stands for a missing value."""
        return ["", *(self.na or []), *(MISSING if self.default_na else [])]


@dataclass
class ColumnOptions:
    """What each column is for."""

    target: Annotated[str, _column(metavar="COLUMN", help="The response.")]
    keep: Annotated[
        list[str] | None, _column(metavar="COLUMNS", help="Use only these predictors: a,b,c.")
    ] = None
    drop: Annotated[
        list[str] | None, _column(metavar="COLUMNS", help="Leave out these columns.")
    ] = None
    categorical: Annotated[
        list[str] | None,
        _column(metavar="COLUMNS", help="Treat these as categories, whatever they look like."),
    ] = None
    numeric: Annotated[
        list[str] | None,
        _column(metavar="COLUMNS", help="Treat these as numbers, although they look like codes."),
    ] = None
    weights: Annotated[str | None, _column(metavar="COLUMN", help="How much each row counts.")] = (
        None
    )
    weight_kind: Annotated[
        str,
        _column(
            metavar="NAME",
            help="frequency (2 is a repeated row), relative (each row is one observation), or "
            "auto (default), which reads fractions as relative.",
        ),
    ] = "auto"
    offset: Offset = None
    drop_missing: DropMissing = False

    def __post_init__(self) -> None:
        if self.weight_kind != "auto" and self.weights is None:
            raise ValueError("--weight-kind needs --weights, to name the column of weights.")


@dataclass
class ModelOptions:
    """The model to fit, and how."""

    prior: Annotated[
        str | None,
        _model(
            metavar="NAME",
            help="lasso, ridge, elastic_net, adaptive_lasso, horseshoe or flat. By default, fit "
            "uses the lasso and check uses both the lasso and ridge.",
        ),
    ] = None
    likelihood: Annotated[
        str,
        _model(
            metavar="NAME",
            help=f"One of {', '.join(_likelihood_names())}. The default is gaussian.",
        ),
    ] = "gaussian"
    lam: Annotated[
        float | None, _model(metavar="X", help="The penalty. By default the data choose it.")
    ] = None
    l1_ratio: Annotated[
        float | None, _model(metavar="X", help="The elastic net's mix, from 0 to 1.")
    ] = None
    sigma: Annotated[float | None, _model(metavar="X", help="Fix the noise scale.")] = None
    intercept: Annotated[bool, _model(help="Fit an intercept (default).")] = True
    standardize: Annotated[
        bool, _model(help="Put the prior on columns of unit variance (default).")
    ] = True
    unpenalised: Annotated[
        list[str] | None, _model(metavar="COLUMNS", help="Spare these columns from shrinkage.")
    ] = None
    seed: Seed = None
    draws: Annotated[
        int | None, _model(min=1, metavar="N", help="Per chain. By default, as many as needed.")
    ] = None
    jobs: Annotated[int | None, _model(metavar="N", help="Threads. The default is all.")] = None


@dataclass
class FitOptions:
    """The options of a fit that a comparison has no use for."""

    method: Annotated[
        str, _model(metavar="NAME", help="sample (default), or map for the mode alone.")
    ] = "sample"
    engine: Annotated[str, _model(metavar="NAME", help="auto (default), native or pymc.")] = "auto"
    chains: Annotated[int, _model(min=1, metavar="N", help="The default is 4.")] = 4


@dataclass
class SplitOptions:
    """What cross-validation holds out."""

    groups: Annotated[
        str | None,
        _column(
            metavar="COLUMN",
            help="Hold out whole groups, such as subjects. The column is a predictor only if "
            "--keep, --categorical or --numeric names it.",
        ),
    ] = None
    folds: Annotated[
        str | None,
        _column(metavar="N|COLUMN", help="The number of folds, or the column of each row's fold."),
    ] = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 2:
            raise ValueError(f"--folds must be at least 2, not {self.folds}.")

    @property
    def count(self) -> int | None:
        """The number of folds, if --folds is one."""
        return int(self.folds) if self.folds and self.folds.removeprefix("-").isdecimal() else None

    @property
    def columns(self) -> dict[str, str | None]:
        """The column that each option names, if any."""
        return {"groups": self.groups, "folds": self.folds if self.count is None else None}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of a command's dataclass arguments as options of the command."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [p for name in own for p in (fields[name].values() if name in groups else [own[name]])]

    @functools.wraps(command)
    def regroup(**values: Any) -> None:
        built = {
            name: group(**{field: values.pop(field) for field in fields[name]})
            for name, group in groups.items()
        }
        command(**built, **values)

    keywords = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in flat]
    vars(regroup)["__signature__"] = inspect.Signature(keywords)
    regroup.__annotations__ = {p.name: p.annotation for p in flat}
    return regroup

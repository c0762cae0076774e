"""`bayesreg predict`."""

import csv
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from bayesreg.cli import missing, terminal
from bayesreg.cli.columns import Notation, as_text
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import Sheet, folded
from bayesreg.cli.sources import Source, check_outputs, open_source
from bayesreg.cli.totals import refuse_labelled_total, refuse_sum
from bayesreg.data.categories import level_name
from bayesreg.data.tables import Encoder
from bayesreg.estimators import load
from bayesreg.results.prediction.predictor import check_interval
from bayesreg.support.files import replacing
from bayesreg.support.progress import Progress
from bayesreg.support.text import count

BATCH = 8
"""How many partitions of a folder are predicted at once."""
BLOCK_ROWS = 2**16
"""How many rows are turned into text at once."""


@dataclass(frozen=True)
class Request:
    """What the user wants to know about each row."""

    prob: float
    kind: str
    selected: bool
    copy: list[str]
    offset: str | None
    drop_missing: bool


@dataclass(frozen=True)
class Job:
    """Everything that is needed to predict a part of the data, on any worker.

    Attributes
    ----------
    columns : dict
        The data's column for each of the model's inputs.
    """

    model: Any
    encoder: Encoder
    classes: tuple[Any, ...]
    has_draws: bool
    notation: Notation
    request: Request
    columns: dict[str, str]

    @property
    def needed(self) -> list[str]:
        """The data's columns that enter the prediction."""
        return [*self.columns.values(), *filter(None, [self.request.offset])]

    @property
    def results(self) -> list[str]:
        """The names of the columns that are computed."""
        return [
            "prediction",
            *["probability"] * bool(self.classes),
            *["lower", "upper"] * self.has_draws,
        ]

    def predict(self, sheet: Sheet, file: FileOptions | None = None) -> tuple[pd.DataFrame, int]:
        """Return the output's rows, indexed by position in the sheet, and the sheet's length.

        A sheet that is a whole `file` is checked for totals.
        """
        levels = {self.columns[name]: c.levels for name, c in self.encoder.categories.items()}
        if file:
            refuse_labelled_total(sheet, file, {x for known in levels.values() for x in known})
        table = self.notation.table(sheet, self.needed, levels)
        if file:
            refuse_sum(table, sheet, file)
        for name, known in levels.items():
            table[name] = _respelt(table[name], as_text(sheet, name).to_pandas(), known)
        if not self.request.drop_missing:
            missing.refuse_missing(table, sheet)
        table = table.dropna()
        copies = [
            as_text(sheet, name).to_pandas().fillna("")[table.index] for name in self.request.copy
        ]
        values = self._values(table) if len(table) else [[]] * len(self.results)
        return pd.DataFrame(dict(enumerate([*copies, *values])), table.index), len(sheet.rows)

    def _values(self, table: pd.DataFrame) -> list[Any]:
        request, model = self.request, self.model
        offset = table[request.offset].to_numpy() if request.offset else None
        table = table[list(self.columns.values())].set_axis(list(self.columns), axis=1)
        if self.classes:
            chance = model.predict_proba(table, offset=offset)[:, 1]
            labels = np.array([level_name(label) for label in self.classes], dtype=object)
            values = [labels[(chance > 0.5).astype(int)], chance]
        else:
            values = [model.predict(table, offset=offset)]
        if self.has_draws:
            # A new observation of two classes is one or the other, which makes no useful interval.
            kind = "mean" if self.classes else request.kind
            values += list(model.predict_interval(table, request.prob, kind, offset=offset).T)
        return values


def _respelt(column: pd.Series, spelt: pd.Series, levels: tuple[str, ...]) -> pd.Series:
    """Match text to levels, although a file may write True as TRUE and 3 as 3.0."""

    def key(text: str) -> object:
        try:
            return float(text)
        except ValueError:
            return folded(text)

    known, by_key = set(levels), {key(level): level for level in levels}
    if len(by_key) < len(known):
        by_key = {}
    # A level that the fit knows is no missing value, even if it is spelt NA.
    column = column.mask(spelt.isin(known), spelt)
    strangers = [text for text in column.dropna().unique() if text not in known]
    return column.replace({text: by_key[key(text)] for text in strangers if key(text) in by_key})


def run(
    saved: Path,
    data: Path,
    file: FileOptions,
    scheduler: str | None,
    request: Request,
    output: Path | None,
) -> None:
    """Predict every row of the data, and write the results in the same order."""
    check_outputs([output], [saved, data])
    check_interval(request.prob, request.kind)
    if output is not None and output.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
        raise ValueError(f"Predictions are written as CSV, so {output} should end in .csv.")
    estimator = load(saved)
    _check_request(estimator, request)
    for message in estimator.result_.misfits:
        terminal.warn(message)
    with open_source(data, file, scheduler) as source, _opened(output) as stream:
        job = _job(estimator, source, file, request)
        written, total = _write(stream, job, _parts(job, source, file))
    counts = {missing.FOR_FOOTER: file.skip_footer, missing.FOR_MISSING: total - written}
    missing.report_dropped(counts, total + file.skip_footer)
    if not job.has_draws:
        terminal.note("A MAP fit has no intervals. Fit with --method sample to get them.")
    if output is not None:
        terminal.note(f"Wrote {count(written, 'prediction')} to {output}")


def _check_request(estimator: Any, request: Request) -> None:
    if request.selected and estimator.selection_ is None:
        raise ValueError("--selected needs a fit that was saved with --select.")
    if estimator.result_.data.rows.offset is not None and request.offset is None:
        raise ValueError("The model was fitted with an offset. Name its column with --offset.")


def _job(estimator: Any, source: Source, file: FileOptions, request: Request) -> Job:
    fit = estimator.result_
    model = estimator.selection_.model if request.selected else estimator
    encoder = model.encoder if request.selected else fit.data.encoder
    columns = source.match(encoder.inputs, "The model needs")
    offset = source.match([request.offset], "--offset is") if request.offset else []
    return Job(
        model,
        encoder,
        fit.data.classes,
        fit.settings.method == "sample",
        Notation.of(source.sheet, columns + offset, file),
        replace(request, copy=source.find(request.copy, "--copy"), offset=next(iter(offset), None)),
        dict(zip(encoder.inputs, columns, strict=True)),
    )


def _parts(job: Job, source: Source, file: FileOptions) -> Iterator[tuple[pd.DataFrame, int]]:
    if not source.parts:
        yield job.predict(source.sheet, file)
        return
    import dask

    partitions = [dask.delayed(part.read)(job.needed + job.request.copy) for part in source.parts]
    shared = dask.delayed(job, traverse=False)
    with Progress("Predicting") as progress:
        for start in range(0, len(partitions), BATCH):
            yield from dask.compute(*map(shared.predict, partitions[start : start + BATCH]))
            progress.update(start + BATCH, len(partitions))


@contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    if output is None:
        yield sys.stdout
        return
    with (
        replacing(output) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as stream,
    ):
        yield stream


def _write(stream: TextIO, job: Job, parts: Iterable[tuple[pd.DataFrame, int]]) -> tuple[int, int]:
    """Write the CSV, and return the numbers of rows written and read."""
    own = ["row", *job.results]
    copied = [f"{name}_input" if name in own else name for name in job.request.copy]
    header = [list(map(terminal.spreadsheet_text, [own[0], *copied, *own[1:]]))]
    writer, written, total = csv.writer(stream, lineterminator="\n"), 0, 0
    for frame, length in parts:
        # Held back until now, so that a refusal leaves nothing on standard output.
        writer.writerows(header)
        for start in range(0, len(frame), BLOCK_ROWS):
            block = frame.iloc[start : start + BLOCK_ROWS]
            columns = [
                values.tolist() if values.dtype == float else map(terminal.spreadsheet_text, values)
                for _, values in block.items()
            ]
            writer.writerows(zip((block.index + total + 1).tolist(), *columns, strict=True))
        header, written, total = [], written + len(frame), total + length
    return written, total

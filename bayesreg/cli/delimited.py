"""Reading CSV, TSV and other delimited text."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from bayesreg.arrays import Indices
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import HEAD_ROWS, TEXT, Sheet, find_filled, find_header

SEPARATORS = ",;\t|"


def read_delimited(path: Path, options: FileOptions) -> Sheet:
    """Read the cells of a text file."""
    content = _as_utf8(path, options.encoding)
    separator = options.separator or max(SEPARATORS, key=lambda s: _regularity(_head(content, s)))
    head = _head(content, separator, HEAD_ROWS + (options.header_row or 0))
    header = find_header(head, options)
    if header > len(head):
        return Sheet.of(pd.DataFrame())
    names = head[header - 1]
    width = _usual_width(head[header:]) or len(names)
    if len(names) < width and any(any(row[len(names) :]) for row in head[header:]):
        raise ValueError(
            f"The header in row {header} has {len(names)} name(s), but the rows below it have "
            f"{width} cells when split at {separator!r}. Name every column, or pass --header-row "
            "or --sep."
        )
    if any(name.strip() for name in names[width:]):
        raise ValueError(
            f"The header in row {header} has {len(names)} names, but the rows below it have only "
            f"{width} cell(s) when split at {separator!r}. Fill them out, or pass --sep."
        )
    cells, rows = _parse(content, separator, width, header, options.skip_footer)
    return Sheet(cells.rename_columns([*names, *[""] * width][:width]), rows, separator)


def _as_utf8(path: Path, encoding: str) -> bytes:
    try:
        text = path.read_bytes().decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a known text encoding.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ValueError(
            f"{path} is not {encoding} text. Give its encoding, such as --encoding cp1252 for "
            "Excel's CSV on Windows, or --encoding utf-16 for its Unicode text."
        )
    return text.removeprefix("\ufeff").encode()


def _head(content: bytes, separator: str, rows: int = HEAD_ROWS) -> list[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    records: list[list[str]] = []
    try:
        records.extend(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), rows))
    except csv.Error:
        # A wide file makes one overlong cell under the wrong separator.
        return records
    return records


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _regularity(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Score a separator by how many rows it splits into the same number of cells."""
    width = _usual_width(rows)
    return sum(len(row) == width > 1 for row in rows), width


def _parse(
    content: bytes, separator: str, width: int, header: int, footer: int
) -> tuple[pa.Table, Indices]:
    """Return the cells below the header as text, and their rows in the file."""
    irregular = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        irregular[row.number] = row
        return "skip"

    keys = [str(j) for j in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=2**26, column_names=keys),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, TEXT)),
    )
    rows = np.delete(np.arange(len(cells) + len(irregular) + 1), [0, *irregular])
    cells, rows = cells[np.searchsorted(rows, header + 1) :], rows[rows > header]
    faults = [n for n, row in irregular.items() if n > header and row.text.strip(separator + " \t")]
    if not faults and not footer:
        return cells, rows
    body = np.union1d(rows[find_filled(cells).any(axis=1)], faults)[: -footer or None]
    if faults and faults[0] in body:
        fault = irregular[faults[0]]
        raise ValueError(
            f"Row {fault.number:,} has {fault.actual_columns} cell(s) where the others have "
            f"{width}: {fault.text[:60]!r}. Mend it, or pass --sep, --header-row, or --skip-footer "
            "for notes below the table."
        )
    kept = rows <= body.max(initial=0)
    return cells.filter(kept), rows[kept]

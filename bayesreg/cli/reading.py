"""From a CSV, TSV, xlsx or Parquet file to named columns. `columns.py` gives them their types."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from bayesreg.arrays import Indices, Mask
from bayesreg.cli.options import FileOptions
from bayesreg.errors import listing
from bayesreg.memory import require_memory

SEPARATORS = ",;\t|"
HEAD_ROWS = 100
"""The rows that are looked at to find the separator and the header."""
TEXT = pa.large_string()
_OTHER_FORMATS = (".xls", ".ods", ".numbers", ".json", ".nc", ".rds", ".dta", ".zip", ".gz")
_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")
"""What pandas, R and Dask call an index that has no name."""
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|average|mean", re.IGNORECASE)


@dataclass
class Sheet:
    """A file's table. It stays in Arrow, where thousands of columns cost little.

    Attributes
    ----------
    cells : Table
        Text without padding, or Parquet's typed values.
    rows : ndarray of int
        The number of each row in the file, as a spreadsheet would show it.
    separator : str or None
        The separator, if the file is text.
    notes : list of str
        What was left out, for the user to see.
    """

    cells: pa.Table
    rows: Indices
    separator: str | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """Wrap a data frame."""
        cells = pa.Table.from_pandas(frame, preserve_index=False)
        return cls(cells, np.arange(1, len(frame) + 1))


def folded(text: str) -> str:
    """Return what is left of a name once case, spacing and the form of accents are set aside."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def read_sheet(path: Path, options: FileOptions) -> Sheet:
    """Read the table in a file, whose format is given by its extension."""
    # The bytes, their text and the cells are all in memory at once, and then the numbers.
    require_memory(
        path.stat().st_size / 2, f"Reading {path}", "Save it as a folder of Parquet files."
    )
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        sheet = _read_parquet(path)
    elif suffix in (".xlsx", ".xlsm"):
        sheet = _tidy(_read_workbook(path, options), options)
    elif suffix in _OTHER_FORMATS:
        raise ValueError(f"{path} is a {suffix} file. Give a CSV, TSV, Parquet or xlsx file.")
    else:
        sheet = _tidy(_read_text(path, options), options)
    if not len(sheet.rows):
        raise ValueError(f"{path} has no rows of data.")
    return name_columns(sheet)


def _read_parquet(path: Path) -> Sheet:
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            cells = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from error
    return Sheet(cells, np.arange(1, len(cells) + 1))


def _read_workbook(path: Path, options: FileOptions) -> Sheet:
    try:
        # openpyxl warns about styles and extensions, which hold no data.
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(path, "openpyxl") as book:
            name = _choose_sheet(book, options.sheet)
            grid = book.parse(name, header=None, dtype=object, na_filter=False)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise ValueError(f"{path} is not a readable xlsx workbook: {error}") from error

    def as_text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if math.isnan(cell) else repr(cell).replace(".", options.decimal or ".")
        return str(cell)

    records = [[as_text(cell) for cell in row] for row in grid.to_numpy()]
    header = _find_header(records[:HEAD_ROWS], options)
    if header >= len(records):
        return Sheet.of(pd.DataFrame())
    columns = [pa.array(column, TEXT) for column in zip(*records[header:], strict=True)]
    return Sheet(pa.table(columns, records[header - 1]), np.arange(header, len(records)) + 1)


def _choose_sheet(book: pd.ExcelFile, wanted: str | None) -> str:
    names = [str(name) for name in book.sheet_names]
    if wanted is not None:
        if wanted not in names:
            raise ValueError(f"There is no sheet {wanted!r}. --sheet can be {listing(names, 20)}.")
        return wanted
    heads = {name: book.parse(name, header=None, nrows=HEAD_ROWS).notna() for name in names}
    shapes = {name: [head.any(axis=k).sum() for k in (0, 1)] for name, head in heads.items()}
    # A sheet of notes has a single column, and gives way to one with a table.
    tables = [name for name in names if min(shapes[name]) > 1]
    filled = tables or [name for name in names if min(shapes[name])]
    if len(filled) > 1:
        raise ValueError(f"The workbook has the sheets {listing(filled, 20)}. Choose with --sheet.")
    return (filled or names)[0]


def _read_text(path: Path, options: FileOptions) -> Sheet:
    content = _as_utf8(path, options.encoding)
    separator = options.separator or max(SEPARATORS, key=lambda s: _regularity(_head(content, s)))
    head = _head(content, separator, HEAD_ROWS + (options.header_row or 0))
    header = _find_header(head, options)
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


def _find_header(rows: Sequence[Sequence[str]], options: FileOptions) -> int:
    """Return the header's row, counting from 1: the first that is no title, comment or blank."""
    if options.header_row is not None:
        return options.header_row
    filled = [[bool(cell.strip()) for cell in row] for row in rows]
    widest = max(map(sum, filled), default=0)
    for number, (row, cells) in enumerate(zip(rows, filled, strict=True), 1):
        is_comment = any(cells) and row[0].startswith("#") and 2 * sum(cells) <= widest
        # A lone name can still be a header, over one column and perhaps an unnamed index.
        is_title = sum(cells) == 1 and (widest > 2 or (widest == 2 and cells[0]))
        if any(cells) and not is_title and not is_comment:
            return number
    return len(rows) + 1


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
    body = np.union1d(rows[_filled(cells).any(axis=1)], faults)[: -footer or None]
    if faults and faults[0] in body:
        fault = irregular[faults[0]]
        raise ValueError(
            f"Row {fault.number:,} has {fault.actual_columns} cell(s) where the others have "
            f"{width}: {fault.text[:60]!r}. Mend it, or pass --sep, --header-row, or --skip-footer "
            "for notes below the table."
        )
    kept = rows <= body.max(initial=0)
    return cells.filter(kept), rows[kept]


def _filled(cells: pa.Table) -> Mask:
    """Say which cells of a table of text are not blank."""
    lengths = [
        pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0 for column in cells.columns
    ]
    return np.array(lengths).T


def _tidy(sheet: Sheet, options: FileOptions) -> Sheet:
    """Remove blank rows and unnamed blank columns, and refuse a row of totals."""
    if not len(sheet.rows):
        return sheet
    filled, names = _filled(sheet.cells), sheet.cells.column_names
    columns = [j for j, name in enumerate(names) if name.strip() or filled[:, j].any()]
    kept = np.flatnonzero(filled.any(axis=1))
    if sheet.separator is None:
        kept = kept[: -options.skip_footer or None]
    if len(columns) == 1 and len(kept):
        # In a table of one column a blank row is a missing value, and must keep its place.
        kept = np.arange(kept[-1] + 1)
    cells = sheet.cells.select(columns)
    tidy = replace(
        sheet, cells=cells.take(kept) if len(kept) < len(cells) else cells, rows=sheet.rows[kept]
    )
    for column in tidy.cells.columns[: 2 * (len(kept) > 2)]:
        last = column[-1].as_py()
        if _TOTAL.fullmatch(last.strip()) and pc.index(column, last).as_py() == len(kept) - 1:
            raise ValueError(
                f"The last row ({tidy.rows[-1]:,}) is labelled {last!r}, so it looks like a "
                f"summary of the others. Leave it out with --skip-footer {options.skip_footer + 1}."
            )
    return tidy


def name_columns(sheet: Sheet) -> Sheet:
    """Strip the names, leave out an unnamed index, and refuse names that are absent or repeated."""
    names = [name.strip() for name in sheet.cells.column_names]
    if "" in names[1:]:
        raise ValueError(
            f"Column {names.index('', 1) + 1} has values but no name. Name it, or pass "
            "--header-row if the names are in another row."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"More than one column is called {listing(repeated)}. Rename them, or pass "
            "--header-row if the names are in another row."
        )
    named = [j for j, name in enumerate(names) if not _INDEX.fullmatch(name)]
    notes = ["Ignored an unnamed column, as an index."] * (len(named) < len(names))
    return replace(sheet, cells=sheet.cells.rename_columns(names).select(named), notes=notes)

"""Reading a file according to its extension."""

import math
import warnings
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from bayesreg.cli.delimited import read_delimited
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import HEAD_ROWS, TEXT, Sheet, find_header, name_columns, tidy
from bayesreg.errors import listing
from bayesreg.memory import require_memory

_OTHER_FORMATS = (".xls", ".ods", ".numbers", ".json", ".nc", ".rds", ".dta", ".zip", ".gz")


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
        sheet = tidy(_read_workbook(path, options), options)
    elif suffix in _OTHER_FORMATS:
        raise ValueError(f"{path} is a {suffix} file. Give a CSV, TSV, Parquet or xlsx file.")
    else:
        sheet = tidy(read_delimited(path, options), options)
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
    header = find_header(records[:HEAD_ROWS], options)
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

"""Reading a file according to its extension."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from bayesreg.cli.delimited import DECOMPRESSORS, read_delimited
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import TEXT, Sheet, name_columns
from bayesreg.support.memory import require_memory

PARQUET = (".parquet", ".parq", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".json", ".nc", ".rds", ".rda", ".rdata", ".sav"),
    *(".sas7bdat", ".feather", ".arrow", ".pkl", ".npy", ".tar", ".tgz", ".7z", ".rar"),
)


def read_sheet(path: Path, options: FileOptions) -> Sheet:
    """Read the table in a file, whose format is given by its extension."""
    # The cells are in memory twice, by row and by column, and then so are the numbers.
    require_memory(
        path.stat().st_size / 2, f"Reading {path}", "Save it as a folder of Parquet files."
    )
    is_packed = path.suffix.lower() in DECOMPRESSORS
    suffix = (path.with_suffix("") if is_packed else path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise ValueError(
            f"{path} is a {suffix} file. Give a CSV, TSV, Parquet, xlsx or Stata file."
        )
    if is_packed and suffix in (*PARQUET, *_WORKBOOKS, ".dta"):
        raise ValueError(f"Only text can be read while it is compressed. Unpack {path} first.")
    if suffix in PARQUET:
        with open_parquet(path) as file:
            sheet = typed_sheet(file.read(), options.skip_footer)
    elif suffix == ".dta":
        sheet = typed_sheet(_read_stata(path), options.skip_footer)
    elif suffix in _WORKBOOKS:
        from bayesreg.cli.workbook import read_workbook

        sheet = read_workbook(path, options)
    else:
        sheet = read_delimited(path, options)
    if not len(sheet.rows):
        raise ValueError(f"{path} has no rows of data.")
    return name_columns(sheet)


@contextmanager
def open_parquet(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    """Open a Parquet file, and name it in any error from reading it."""
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from error


def typed_sheet(cells: pa.Table, footer: int = 0) -> Sheet:
    """Wrap a table whose columns have types already, less some rows at its end."""
    stored = (cells.schema.pandas_metadata or {}).get("index_columns", [])
    # A RangeIndex is described by a dict, and has no column.
    index = tuple(name.strip() for name in stored if isinstance(name, str))
    for j, kind in enumerate(cells.schema.types):
        if pa.types.is_string_view(kind) or pa.types.is_string(kind):
            cells = cells.set_column(j, cells.field(j).name, cells[j].cast(TEXT))
    rows = np.arange(1, len(cells) - footer + 1)
    return Sheet(cells[: len(rows)], rows, index=index)


def _read_stata(path: Path) -> pa.Table:
    try:
        frame = pd.read_stata(path)
    except (ValueError, struct.error) as error:
        raise ValueError(f"{path} is not a readable Stata file: {error}") from error
    # Stata may label only some values, such as 99 for "refused". As text, such a column is checked.
    labelled = dict.fromkeys(frame.select_dtypes("category"), "string")
    return pa.Table.from_pandas(frame.astype(labelled), preserve_index=False)

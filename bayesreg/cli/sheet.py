"""A file's cells under their names, whatever its format. `columns.py` gives them types."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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

HEAD_ROWS = 100
"""The rows that are looked at to find the separator and the header."""
TEXT = pa.large_string()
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
    scope : str
        What a message adds to a row's number, if the rows are only a part of the data.
    """

    cells: pa.Table
    rows: Indices
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    scope: str = ""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        """Wrap a partition of a folder."""
        cells = pa.Table.from_pandas(frame, preserve_index=False)
        return cls(cells, np.arange(1, len(frame) + 1), scope=" of one partition")


def folded(text: str) -> str:
    """Return what is left of a name once case, spacing and the form of accents are set aside."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def find_header(rows: Sequence[Sequence[str]], options: FileOptions) -> int:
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


def find_filled(cells: pa.Table) -> Mask:
    """Say which cells of a table of text are not blank."""
    lengths = [
        pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0 for column in cells.columns
    ]
    return np.array(lengths).T


def tidy(sheet: Sheet, options: FileOptions) -> Sheet:
    """Remove blank rows and unnamed blank columns, and refuse a row of totals."""
    if not len(sheet.rows):
        return sheet
    filled, names = find_filled(sheet.cells), sheet.cells.column_names
    columns = [j for j, name in enumerate(names) if name.strip() or filled[:, j].any()]
    kept = np.flatnonzero(filled.any(axis=1))
    if sheet.separator is None:
        kept = kept[: -options.skip_footer or None]
    if len(columns) == 1 and len(kept):
        # In a table of one column a blank row is a missing value, and must keep its place.
        kept = np.arange(kept[-1] + 1)
    cells = sheet.cells.select(columns)
    table = replace(
        sheet, cells=cells.take(kept) if len(kept) < len(cells) else cells, rows=sheet.rows[kept]
    )
    for column in table.cells.columns[: 2 * (len(kept) > 2)]:
        last = column[-1].as_py()
        if _TOTAL.fullmatch(last.strip()) and pc.index(column, last).as_py() == len(kept) - 1:
            raise ValueError(
                f"The last row ({table.rows[-1]:,}) is labelled {last!r}, so it looks like a "
                f"summary of the others. Leave it out with --skip-footer {options.skip_footer + 1}."
            )
    return table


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

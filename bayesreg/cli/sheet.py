"""A file's cells under their names, whatever its format. `columns.py` gives them types."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field, replace

import pyarrow as pa

from bayesreg.errors import listing
from bayesreg.support.arrays import Indices

TEXT = pa.large_string()
UNCALCULATED = "\0="
"""What stands in a workbook's cell whose formula has no result."""
RECALCULATE = "Open the workbook in Excel or LibreOffice, recalculate all of it, and save it."
_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__")
"""What pandas, R and Dask call an index that has no name."""


@dataclass
class Sheet:
    """A file's table. It stays in Arrow, where thousands of columns cost little.

    Attributes
    ----------
    cells : Table
        Text, or the typed values of a format that has types.
    rows : ndarray of int
        The number of each row in the file, as a spreadsheet would show it.
    separator : str or None
        The separator, if the file is text.
    notes : list of str
        What was left out or filled in, for the user to see.
    scope : str
        What a message adds to a row's number, if the rows are only a part of the data.
    index : tuple of str
        The columns that pandas saved as an index.
    """

    cells: pa.Table
    rows: Indices
    separator: str | None = None
    notes: list[str] = field(default_factory=list)
    scope: str = ""
    index: tuple[str, ...] = ()

    def place(self, position: int) -> str:
        """Say where a row is, for a message."""
        return f"row {self.rows[position]:,}{self.scope}"


def folded(text: str) -> str:
    """Return what is left of a name once case, spacing and the form of accents are set aside."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def quoted(text: str) -> str:
    """Quote an option's value, so that it can be pasted into a shell."""
    return "'" + text.replace("'", r"'\''").replace("\n", " ") + "'"


def name_columns(sheet: Sheet) -> Sheet:
    """Strip the names, leave out an unnamed index, and refuse names that are absent or repeated."""
    names = [name.strip() for name in sheet.cells.column_names]
    if UNCALCULATED in names:
        raise ValueError(f"A column's name is a formula with no stored result. {RECALCULATE}")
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
    notes = sheet.notes + ["Ignored an unnamed column, as an index."] * (len(named) < len(names))
    return replace(sheet, cells=sheet.cells.rename_columns(names).select(named), notes=notes)

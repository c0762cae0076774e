"""A folder of Parquet files, as parts that any worker can read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.dataset
from dask.utils import natural_sort_key

from bayesreg.cli import terminal
from bayesreg.cli.reading import PARQUET, open_parquet, typed_sheet
from bayesreg.cli.sheet import TEXT, Sheet, name_columns
from bayesreg.errors import listing

SAMPLE_ROWS = 10_000
"""The rows of a folder from which the kind of each column is judged."""
PART_BYTES = 2**28
"""A larger file is read in several parts."""
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Part:
    """Some row groups of one file.

    Attributes
    ----------
    rows : range
        The numbers of their rows in the file.
    stored : tuple of str
        The file's columns.
    keys : dict
        The other columns, whose values are in the names of folders such as ``year=2020``.
    """

    path: Path
    groups: list[int]
    rows: range
    stored: tuple[str, ...]
    keys: dict[str, str | None]

    def read(self, names: Sequence[str] | None = None) -> Sheet:
        """Read the named columns, or all."""
        wanted = [name for name in self.stored if names is None or name.strip() in names]
        with open_parquet(self.path) as file:
            cells = file.read_row_groups(self.groups, wanted)
        for name, value in self.keys.items():
            cells = cells.append_column(name, pa.repeat(pa.scalar(value, TEXT), len(self.rows)))
        rows = np.arange(self.rows.start, self.rows.stop)
        return name_columns(replace(typed_sheet(cells), rows=rows, scope=f" of {self.path}"))


def find_parts(folder: Path) -> list[Part]:
    """List the parts that have rows. Names that begin with _ or . are skipped."""
    root = folder.resolve()
    # Given a schema, PyArrow lists the files without opening one.
    listed = pyarrow.dataset.dataset(root, pa.schema([]), "parquet").files
    files = [Path(file) for file in sorted(listed, key=natural_sort_key)]
    others = {file: file.name for file in files if file.suffix.lower() not in PARQUET}
    if len(others) == len(files):
        raise ValueError(f"{folder} is a folder with no Parquet files in it.")
    if others:
        terminal.note(f"Ignored {listing(others.values())}, for not ending in .parquet.")
    parts = [part for file in files if file not in others for part in _split(file, root)]
    if not parts:
        raise ValueError(f"{folder} has no rows of data.")
    return parts


def _split(path: Path, root: Path) -> Iterator[Part]:
    with open_parquet(path) as file:
        stored = tuple(file.schema_arrow.names)
        groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
    pairs = (name.split("=", 1) for name in path.relative_to(root).parent.parts if "=" in name)
    values = {unquote(key): None if text == _NO_VALUE else unquote(text) for key, text in pairs}
    keys = {key: value for key, value in values.items() if key not in stored}
    starts = np.cumsum([1, *(group.num_rows for group in groups)])
    sizes = np.cumsum([group.total_byte_size for group in groups])
    for _, members in groupby(range(len(groups)), lambda k: sizes[k] // PART_BYTES):
        chosen = list(members)
        if rows := range(starts[chosen[0]], starts[chosen[-1] + 1]):
            yield Part(path, chosen, rows, stored, keys)


def first_rows(parts: list[Part]) -> Sheet:
    """Return the sample of a folder, and refuse one whose files have different columns."""
    first, tables, room = parts[0].read(), [], SAMPLE_ROWS
    for part in parts:
        different = {*part.stored, *part.keys} ^ {*parts[0].stored, *parts[0].keys}
        # pandas stores an unnamed index in some files and not in others.
        if different := {name for name in different if not name.startswith("__")}:
            raise ValueError(
                f"Only one of {parts[0].path} and {part.path} has {listing(sorted(different))}. "
                "Every file in the folder needs the same columns."
            )
        if room > 0:
            tables.append((first if part is parts[0] else part.read()).cells[:room])
            room -= len(part.rows)
    try:
        cells = pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The folder's files disagree on a column's type: {error}") from error
    return replace(first, cells=cells, rows=np.arange(1, len(cells) + 1), scope=" of the folder")


def key_rows(parts: list[Part]) -> Sheet:
    """Return a few rows of every part's keys, of which the first rows would show only one value."""
    lengths = np.array([len(part.rows) for part in parts])
    # Enough repeats that a key is not taken for an ID.
    owners = np.repeat(np.arange(len(parts)), np.minimum(lengths, 10))
    keys = {
        name: pa.array([parts[k].keys.get(name) for k in owners], TEXT) for name in parts[0].keys
    }
    return Sheet(pa.table(keys), (np.cumsum(lengths) - lengths + 1)[owners], scope=" of the folder")

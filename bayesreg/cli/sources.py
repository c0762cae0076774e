"""A file, or a folder of Parquet files, as a table with the columns and types that a job needs."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bayesreg.cli import terminal
from bayesreg.cli.options import FileOptions
from bayesreg.cli.reading import read_sheet
from bayesreg.cli.sheet import Sheet, folded, name_columns
from bayesreg.errors import listing
from bayesreg.files import check_writable
from bayesreg.text import count

SAMPLE_ROWS = 10_000
"""The rows of a folder from which the kind of each column is judged."""


@dataclass(frozen=True)
class Source:
    """Opened data.

    Attributes
    ----------
    sheet : Sheet
        All of a file, or the first rows of a folder.
    lazy : Dask DataFrame or None
        All of a folder.
    """

    sheet: Sheet
    lazy: Any = None

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return self.sheet.cells.column_names

    def find(self, wanted: Iterable[str] | None, option: str) -> list[str]:
        """Return the columns that an option names, one at a time or with commas between."""
        known = set(map(folded, self.names))
        names = [
            name
            for item in wanted or []
            for name in ([item] if folded(item) in known else item.split(","))
        ]
        return list(dict.fromkeys(self.match(names, f"{option} names")))

    def match(self, names: Sequence[str], subject: str) -> list[str]:
        """Return the column that each name means. Case counts only where it tells two apart."""
        spellings = defaultdict(list)
        for column in self.names:
            spellings[folded(column)].append(column)
        options = [spellings.get(folded(name), []) for name in names]
        found = [
            [name] if name in alike else alike for name, alike in zip(names, options, strict=True)
        ]
        if absent := [name for name, alike in zip(names, found, strict=True) if len(alike) != 1]:
            close = difflib.get_close_matches(folded(absent[0]), spellings, n=1)
            hint = "If those are not the names, pass --header-row or --sep."
            raise ValueError(
                f"{subject} {listing(absent)}, but the data's columns are "
                f"{listing(self.names, 12)}. "
                + (f"Did you mean {spellings[close[0]][0]!r}?" if close else hint)
            )
        columns = [alike[0] for alike in found]
        if len(set(columns)) < len(set(names)):
            raise ValueError(f"{subject} {listing(names)}, and some of those are one column here.")
        return columns


@contextmanager
def open_source(path: Path, options: FileOptions, scheduler: str | None = None) -> Iterator[Source]:
    """Open a file, or a folder through Dask, which stays connected until the block ends."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder {path}.")
    if not path.is_dir():
        if scheduler is not None:
            raise ValueError(f"--scheduler is for a folder of Parquet files, and {path} is a file.")
        sheet = read_sheet(path, options)
        for note in sheet.notes:
            terminal.note(note)
        yield Source(sheet)
        return
    try:
        import dask.dataframe as dd
        from dask.distributed import Client
    except ImportError as error:
        raise ValueError("A folder needs Dask: pip install 'bayesreg[dask]'.") from error
    if not any(file.suffix in (".parquet", ".parq", ".pq") for file in path.rglob("*")):
        raise ValueError(f"{path} is a folder with no Parquet files in it.")
    with nullcontext() if scheduler is None else Client(scheduler, timeout=10):
        lazy = dd.read_parquet(path.resolve(), index=False)
        yield Source(
            name_columns(Sheet.of(_first_rows(lazy, path))), lazy.rename(columns=str.strip)
        )


def _first_rows(lazy: Any, path: Path) -> pd.DataFrame:
    for partition in lazy.partitions:
        rows = partition.map_partitions(pd.DataFrame.head, SAMPLE_ROWS).compute()
        if len(rows):
            return rows
    raise ValueError(f"{path} has no rows of data.")


def refuse_missing(table: pd.DataFrame, sheet: Sheet) -> None:
    """Name the columns of `table` with missing values, quoting what the file says."""
    gaps = table.isna()
    counts = gaps.sum().loc[lambda counts: counts > 0].sort_values(ascending=False)
    if counts.empty:
        return
    where = ", ".join(f"{name!r} ({amount:,})" for name, amount in counts.head(5).items())
    worst = counts.index[0]
    position = int(gaps[worst].argmax())
    row, cell = sheet.rows[position], sheet.cells[worst][position].as_py()
    is_word = isinstance(cell, str) and bool(cell.strip())
    may_be_level = is_word and table[worst].dtype != float
    raise ValueError(
        f"Values are missing in {count(gaps.any(axis=1).sum(), 'row')}{sheet.scope}: {where}"
        f"{f' and {len(counts) - 5:,} more columns' * (len(counts) > 5)}. For instance, row "
        f"{row:,} has {repr(cell) if is_word else 'nothing'} in {worst!r}. Pass --drop-missing to "
        f"leave those rows out{f', or --no-default-na if {cell!r} is a real level' * may_be_level}."
    )


def report_dropped(dropped: int, total: int) -> None:
    """Tell the user how many rows --drop-missing left out."""
    terminal.note(f"Dropped {dropped:,} of {count(total, 'row')} for missing values.")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, outputs that cannot be written or would destroy data."""
    targets = [check_writable(path) for path in outputs if path is not None]
    if len(set(targets)) < len(targets):
        raise ValueError("Two outputs are the same file. Give each its own name.")
    for source in filter(Path.exists, inputs):
        for target in targets:
            if target.exists() and target.samefile(source):
                raise ValueError(
                    f"{target} is an input, and would be overwritten. Rename the output."
                )
            if source.resolve() in target.parents:
                raise ValueError(
                    f"{target} is inside the input folder {source}. Write it elsewhere."
                )

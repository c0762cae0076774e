"""A file, or a folder of Parquet files, as a table with the columns and types that a job needs."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bayesreg.cli import terminal
from bayesreg.cli.layout import could_be_header, separator_remedy
from bayesreg.cli.options import FileOptions
from bayesreg.cli.reading import read_sheet
from bayesreg.cli.sheet import Sheet, folded
from bayesreg.errors import listing
from bayesreg.support.files import check_writable

if TYPE_CHECKING:
    from bayesreg.cli.folder import Part


@dataclass(frozen=True)
class Source:
    """Opened data.

    Attributes
    ----------
    sheet : Sheet
        All of a file, or the first rows of a folder.
    parts : sequence of Part
        All of a folder.
    keys : Sheet or None
        A sample of the columns that a folder is partitioned on.
    """

    sheet: Sheet
    parts: Sequence["Part"] = ()
    keys: Sheet | None = None

    def sample(self, name: str) -> Sheet:
        """Return the rows from which to judge what a column holds."""
        return self.keys if self.keys and name in self.keys.cells.column_names else self.sheet

    @property
    def names(self) -> list[str]:
        """The columns' names."""
        return self.sheet.cells.column_names

    def find(self, wanted: Iterable[str] | None, option: str) -> list[str]:
        """Return the columns that an option names, one at a time or with commas between."""
        if not wanted:
            return []
        known = set(map(folded, self.names))
        names = [
            name
            for item in wanted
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
            raise ValueError(
                f"{subject} {listing(absent)}, but the data's columns are "
                f"{listing(self.names, 12)}. {self._hint(folded(absent[0]), spellings)}".strip()
            )
        columns = [alike[0] for alike in found]
        if len(set(columns)) < len(set(names)):
            raise ValueError(f"{subject} {listing(names)}, and some of those are one column here.")
        return columns

    def _hint(self, name: str, spellings: dict[str, list[str]]) -> str:
        """Say what is likeliest to bring a column to light."""
        for position, row in enumerate(self.sheet.cells[:10].to_pylist()):
            cells = [folded(str(cell)) for cell in row.values()]
            if name in cells and could_be_header(cells):
                return f"If the names are lower, pass --header-row {self.sheet.rows[position]}."
        if (
            self.sheet.separator
            and len(self.names) == 1
            and (remedy := separator_remedy(self.names[0]))
        ):
            return remedy
        if close := difflib.get_close_matches(name, spellings, n=1):
            return f"Did you mean {spellings[close[0]][0]!r}?"
        return "If those are not the names, pass --header-row or --sep." * bool(
            self.sheet.separator
        )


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
    if options.skip_footer:
        raise ValueError(f"--skip-footer is for a file, and {path} is a folder.")
    try:
        from dask.distributed import Client
    except ImportError as error:
        raise ValueError("A folder needs Dask: pip install 'bayesreg[dask]'.") from error
    from bayesreg.cli.folder import find_parts, first_rows, key_rows

    parts = find_parts(path)
    with nullcontext() if scheduler is None else Client(scheduler, timeout=10):
        yield Source(first_rows(parts), parts, key_rows(parts))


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

"""Reading CSV, TSV and other delimited text, which may be compressed."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from bayesreg.cli.layout import HEAD_ROWS, Record, tabulate, usual_width
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import Sheet
from bayesreg.errors import listing

SEPARATORS = ",;\t|"
# Under the wrong separator, a wide file's whole line is one cell.
csv.field_size_limit(2**26)


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
        if len(names) != 1:
            raise ValueError(f"{path} holds {listing(names) or 'nothing'}. Give one file.")
        return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _open_zip,
}


def read_delimited(path: Path, options: FileOptions) -> Sheet:
    """Read the cells of a text file."""
    lines = _lines(path, options.encoding)
    head = list(islice(lines, HEAD_ROWS))
    separator = options.separator or max(SEPARATORS, key=lambda s: _regularity(head, s))
    return tabulate(_records(chain(head, lines), separator, options.multiline), options, separator)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    opener = DECOMPRESSORS.get(path.suffix.lower(), lambda path: path.open("rb"))
    try:
        with opener(path) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            for line in chain([text.readline().removeprefix("\ufeff")], text):
                if "\0" in line:
                    raise UnicodeDecodeError(encoding, b"\0", 0, 1, "null character")
                yield line
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a known text encoding.") from None
    except UnicodeError as error:
        # Python 3.12 attaches no bytes to its complaint that UTF-16 lacks a byte-order mark.
        has_nulls = b"\0" in getattr(error, "object", b"\0")
        likely = ("utf-16", "utf-16-le") if has_nulls else ("cp1252", "utf-8")
        offers = " or ".join(f"--encoding {name}" for name in likely if name != encoding)
        raise ValueError(
            f"{path} is not {encoding} text. Give its encoding, such as {offers}"
            f"{', or remove its null bytes' * has_nulls}."
        ) from None
    # A zip file that is encrypted, or packed by a rare method, raises RuntimeError.
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.error) as error:
        raise ValueError(f"{path} cannot be read: {error}") from error


def _split(lines: Iterable[str], separator: str, **dialect: Any) -> Iterator[Record]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)


def _regularity(lines: list[str], separator: str) -> tuple[int, int]:
    """Score a separator by how many rows it splits into the same number of cells."""
    rows = list(_split(lines, separator))
    width = usual_width(rows)
    return sum(len(row) == width > 1 for row in rows), width


def _records(lines: Iterable[str], separator: str, multiline: bool) -> Iterator[Record]:
    """Yield the rows, and refuse a quote that takes in the rows below it."""
    span: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            span.append(line)
            yield line

    first = 1
    try:
        for record in _split(remembered(), separator):
            if len(span) > 1:
                # Within one line a misplaced quote loses no row, so only here is the reader strict.
                list(_split(span, separator, strict=True))
                unquoted = _split(span, separator, quoting=csv.QUOTE_NONE)
                if not multiline and all(len(row) == len(record) for row in unquoted if row):
                    raise ValueError(
                        f"Quotes join lines {first:,} to {first + len(span) - 1:,} into one row, "
                        "but each looks like a row of its own. Remove the quotes, or pass "
                        "--multiline if a cell really spans those lines."
                    )
            yield record
            first += len(span)
            span.clear()
    except csv.Error as error:
        raise ValueError(
            f"Line {first:,} opens a quote that is not closed properly, and would take in the rows "
            f"below: {span[0].strip()[:60]!r}. Remove the quote, or close it."
        ) from error

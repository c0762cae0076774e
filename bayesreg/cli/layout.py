"""Finding the table among the rows of a text file or a worksheet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched, chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import TEXT, Sheet, quoted
from bayesreg.support.arrays import Indices, Mask
from bayesreg.support.text import count

type Record = Sequence[str]

HEAD_ROWS = 100
"""The rows that are looked at to find the separator and the header."""
_BATCH_CELLS = 2**14
"""How many cells exist as Python strings at once. More would be slower, and not only larger."""
_NUMERAL = re.compile(r"[\s+−-]*[.,]?\d[\d.,\s]*")


def tabulate(records: Iterator[Record], options: FileOptions, separator: str | None) -> Sheet:
    """Return the rows below the header, less blank rows, the footer and unnamed blank columns."""
    head = list(islice(records, HEAD_ROWS + (options.header_row or 0)))
    header = options.header_row or _find_header(head)
    if header >= len(head):
        return Sheet(pa.table({}), np.arange(0))
    batches = batched(chain(head[header:], records), 1 + _BATCH_CELLS // max(1, *map(len, head)))
    body = pa.concat_arrays([pa.array(batch, pa.large_list(TEXT)) for batch in batches])
    cells, bounds = body.flatten(), body.offsets.to_numpy()
    filled = _is_filled(cells)
    rows = np.flatnonzero(np.diff(np.searchsorted(np.flatnonzero(filled), bounds)))
    rows = rows[: -options.skip_footer or None]
    if not len(rows):
        return Sheet(pa.table({}), rows)
    widths = np.diff(bounds)[rows]
    width = _commonest(widths[:HEAD_ROWS].tolist())
    if len(ragged := np.flatnonzero(widths != width)):
        row = rows[ragged[0]]
        text = (separator or "").join(body[row].as_py())[:60]
        unsplit = separator_remedy(next(filter(any, head), [""])[0]) if width == 1 else ""
        raise ValueError(
            f"Row {header + row + 1:,} has {widths[ragged[0]]} cell(s) where the others have "
            f"{width}: {text!r}. {unsplit or _ragged_remedy(ragged, len(rows), options)}"
        )
    used = [filled[bounds[rows] + j].any() for j in range(width)]
    names = _names(head, header, used, options)
    columns = [j for j, name in enumerate(names) if name.strip() or used[j]]
    starts, blank = pa.array(bounds[rows]), int(rows[-1] - rows[0]) + 1 - len(rows)
    if len(columns) == 1:
        # In a table of one column a blank row is a missing value, and must keep its place.
        known, rows, blank = rows, np.arange(rows[-1] + 1), 0
        starts = pa.array(bounds[rows], mask=~np.isin(rows, known))
    arrays = [cells.take(pc.add(starts, j)) for j in columns]
    notes = [f"Ignored {count(blank, 'blank row')} within the table."] * (blank > 0)
    return Sheet(pa.table(arrays, [names[j] for j in columns]), header + rows + 1, separator, notes)


def usual_width(records: Sequence[Record]) -> int:
    """Return the number of cells that most rows have."""
    return _commonest([len(record) for record in records if any(record)])


def could_be_header(record: Record) -> bool:
    """Say whether a row is worth offering as the header, which holds no numbers."""
    return not any(map(_NUMERAL.fullmatch, record))


def separator_remedy(line: str) -> str:
    """Offer the likeliest separator of a header that was not split, if it has any."""
    marks = Counter(re.findall(r"[^\w\"'.\x80-\U0010ffff]", line))
    mark = max(marks, key=marks.__getitem__, default="")
    separator = {" ": "space", "\t": "tab"}.get(mark, quoted(mark))
    return mark and f"If the header is several names, pass --sep {separator}."


def _commonest(widths: list[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _is_filled(cells: pa.Array) -> Mask:
    return (pc.binary_length(cells).to_numpy() > 0) & ~np.asarray(pc.utf8_is_space(cells))


def _find_header(rows: Sequence[Record]) -> int:
    """Return the header's row, counting from 1: the first that is no title, comment or blank."""
    filled = [[bool(cell.strip()) for cell in row] for row in rows]
    widest = max(map(sum, filled), default=0)
    for number, (row, cells) in enumerate(zip(rows, filled, strict=True), 1):
        is_comment = any(cells) and row[0].startswith("#") and 2 * sum(cells) <= widest
        # A lone name can still be a header, over one column and perhaps an unnamed index.
        is_title = sum(cells) == 1 and (widest > 2 or (widest == 2 and cells[0]))
        if any(cells) and not is_title and not is_comment:
            return number
    return len(rows) + 1


def _names(head: Sequence[Record], header: int, used: list[bool], options: FileOptions) -> Record:
    """Return a name for each column, or refuse a header that does not match the rows."""
    names, width = list(head[header - 1]), len(used)
    if options.row_names:
        names = ["", *names[len(names) >= width :]]
    if not any(used[len(names) :]) and not any(name.strip() for name in names[width:]):
        return [*names, *[""] * width][:width]
    remedies = ["Give each column one name, or pass --sep if the separator is another."]
    if len(names) == width - 1 and not options.row_names:
        remedies.insert(0, "If each row begins with its own name, as R writes, pass --row-names.")
    below = next(k for k in range(header, len(head) + 1) if k == len(head) or any(head[k]))
    if below < len(head) and could_be_header(head[below]):
        remedies.insert(0, f"If that row is a title, pass --header-row {below + 1}.")
    raise ValueError(
        f"The header in row {header} has {len(names)} name(s), but the rows below it have {width} "
        f"cell(s). {' '.join(remedies)}"
    )


def _ragged_remedy(ragged: Indices, total: int, options: FileOptions) -> str:
    mend = "If it is a row of data, mend it: a cell that holds the separator needs quotes."
    if ragged[0] + len(ragged) == total:
        footer = options.skip_footer + len(ragged)
        return f"If the table ends above it, pass --skip-footer {footer}. {mend}"
    if ragged[0] == 0:
        return f"If the table begins below it, give the names' row with --header-row. {mend}"
    return mend

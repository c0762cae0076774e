"""Refusing a row that sums up the others, which would dominate a fit."""

from collections.abc import Container

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import TEXT, Sheet
from bayesreg.support.arrays import Floats

_TOTAL = r"(?i)^\s*(grand |sub-?)?totals?:?\s*$"
_SUMMARY = r"(?i)^\s*(sum|average|mean):?\s*$"
"""These are also ordinary levels, so they count only in the last row."""
FALSE_ALARMS = 1e-4
"""How often a file's rows may add up by chance. A smaller share would miss more short tables."""
_LEAST_TERMS = 3
"""A sum of fewer numbers is too common in designed experiments to mean anything."""
_ENOUGH_COLUMNS = 200
_FOOTER_ROWS = 3
"""A total is offered as a footer only this near the end. Higher up, data would go with it."""


def refuse_labelled_total(sheet: Sheet, options: FileOptions, levels: Container[str] = ()) -> None:
    """Refuse the only row with a label such as Total, unless that is among the known `levels`."""
    if options.keep_totals or len(sheet.rows) < 3:
        return
    found = []
    for column in sheet.cells.columns:
        text = column.cast(TEXT) if _has_text_levels(column.type) else column
        # Numerals sort before letters, so most columns need no search. Padding sorts before both.
        if text.type != TEXT or (pc.max(pc.ascii_ltrim_whitespace(text)).as_py() or "") < "A":
            continue
        for pattern, rows in ((_TOTAL, text), (_SUMMARY, text[-1:])):
            for label in rows.filter(pc.match_substring_regex(rows, pattern)).unique().to_pylist():
                if pc.sum(pc.equal(text, label)).as_py() == 1 and label.strip() not in levels:
                    found.append((pc.index(text, label).as_py(), label))
    if found:
        position, label = min(found)
        raise _refusal(sheet, position, f"is labelled {label.strip()!r}", options)


def _has_text_levels(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and kind.value_type in (pa.string(), TEXT)


def refuse_sum(table: pd.DataFrame, sheet: Sheet, options: FileOptions) -> None:
    """Refuse a row in which most numbers are the sum of those above them, or of those below."""
    if options.keep_totals:
        return
    floats = np.flatnonzero(table.dtypes == np.dtype(float))
    numbers = table.iloc[:, floats[:: 1 + len(floats) // _ENOUGH_COLUMNS]].to_numpy(float)
    present = np.isfinite(numbers).sum(axis=1)
    for order in (slice(None), slice(None, None, -1)):
        votes, log_chance = np.zeros((2, len(table)))
        for column in numbers.T:
            rows, chances = _running_totals(column[order])
            votes[order][rows] += 1
            log_chance[order][rows] += np.log(chances)
        is_total = (2 * votes > present) & (log_chance < np.log(FALSE_ALARMS / len(table)))
        if is_total.any():
            fault = f"holds the sums of the rows {'below' if order.step else 'above'} it"
            raise _refusal(sheet, int(is_total.argmax()), fault, options)


def _running_totals(column: Floats) -> tuple[np.ndarray, Floats]:
    """Find the values that equal the sum of all before them, and the chance of so good a match."""
    values = np.where(np.isfinite(column), column, 0.0)
    sizes, terms = np.abs(values), np.cumsum(values != 0) - 1
    with np.errstate(over="ignore", invalid="ignore"):
        error = np.abs(np.cumsum(values) - 2 * values)
        rows = np.flatnonzero((error < 0.1 * sizes) & (terms >= _LEAST_TERMS))
    if not len(rows):
        return rows, np.empty(0)
    # A total of unrounded values differs from that of the rounded ones by a random walk.
    step = np.maximum(_last_digit(values[rows]), 1e-6 * sizes[rows])
    chances = (error[rows] + step) / sizes[rows]
    chances /= np.where(sizes[rows] >= np.maximum.accumulate(sizes)[rows], terms[rows], 1)
    close = error[rows] <= step * np.sqrt(terms[rows])
    return rows[close], np.minimum(chances[close], 1.0)


def _last_digit(values: Floats) -> Floats:
    """Return the place of each value's last decimal, which is 1 for a whole number."""
    steps = np.zeros(len(values))
    for decimals in range(8, -1, -1):
        steps[np.round(values, decimals) == values] = 10.0**-decimals
    return steps


def _refusal(sheet: Sheet, position: int, fault: str, options: FileOptions) -> ValueError:
    last = len(sheet.rows) - position
    remedy = "Delete it"
    if last <= _FOOTER_ROWS:
        rows = "it" if last == 1 else f"the last {last} rows"
        remedy = f"Leave {rows} out with --skip-footer {options.skip_footer + last}"
    return ValueError(
        f"{sheet.place(position).capitalize()} {fault}, so it looks like a summary of other rows. "
        f"{remedy}, or pass --keep-totals if it is data."
    )

"""Refusing missing values with the remedy that loses least, and counting the rows left out."""

from collections.abc import Container
from typing import Any

import pandas as pd

from bayesreg.cli import terminal
from bayesreg.cli.options import MISSING
from bayesreg.cli.sheet import Sheet, quoted
from bayesreg.support.text import count

type Dropped = tuple[tuple[str, int], ...]
"""Each reason for leaving rows out, with the number of rows."""

FOR_MISSING, FOR_FOOTER = "missing values", "--skip-footer"


def refuse_missing(table: pd.DataFrame, sheet: Sheet, droppable: Container[str] = ()) -> None:
    """Name the columns of `table` with missing values, quoting what the file says."""
    missing = table.isna()
    counts = missing.sum().loc[lambda counts: counts > 0].sort_values(ascending=False)
    if counts.empty:
        return
    where = ", ".join(f"{name!r} ({amount:,})" for name, amount in counts.head(5).items())
    worst, incomplete = counts.index[0], missing.any(axis=1)
    position = int(missing[worst].argmax())
    cell = sheet.cells[worst][position].as_py()
    word = cell.strip() if isinstance(cell, str) else ""
    remedies = [_drop_option(counts, len(table), droppable)]
    if not incomplete.all() or sheet.scope:
        remedies.append("--drop-missing to leave those rows out")
    if word in MISSING and table[worst].dtype != float:
        remedies.append(f"--no-default-na if {word!r} is a real level")
    advice = ", or ".join(filter(None, remedies))
    raise ValueError(
        f"Values are missing in {count(incomplete.sum(), 'row')}{sheet.scope}: {where}"
        f"{f' and {len(counts) - 5:,} more columns' * (len(counts) > 5)}. For instance, row "
        f"{sheet.rows[position]:,} has {repr(word) if word else 'nothing'} in {worst!r}. "
        + (f"Pass {advice}." if advice else "No row is complete, so fill them in.")
    )


def drop_missing(table: Any, droppable: Container[str]) -> tuple[Any, int]:
    """Return the complete rows of a pandas or Dask frame, and the number of the others."""
    missing = table.isnull()
    counts = missing.assign(**{"": missing.any(axis=1), " ": True}).sum()
    counts = counts if isinstance(counts, pd.Series) else counts.compute()
    # No column has either name, since names are stripped and an unnamed column is left out.
    total, incomplete = int(counts.pop(" ")), int(counts.pop(""))
    option = _drop_option(counts, total, droppable)
    if incomplete == total:
        advice = f"Pass {option}" if option else f"The emptiest column is {counts.idxmax()!r}"
        raise ValueError(f"Every row has a missing value. {advice}.")
    if option:
        terminal.note(f"To keep more rows, pass {option}.")
    return table.dropna(), incomplete


def _drop_option(counts: pd.Series, rows: int, droppable: Container[str]) -> str:
    empty = [name for name, missing in counts.items() if 2 * missing >= rows and name in droppable]
    options = " ".join(f"--drop {quoted(name)}" for name in empty)
    return options and f"{options} to leave out what is mostly empty"


def report_dropped(counts: dict[str, int], total: int) -> Dropped:
    """Tell the user how many rows were left out for each reason, and return those that apply."""
    dropped = tuple((reason, rows) for reason, rows in counts.items() if rows)
    for reason, rows in dropped:
        terminal.note(f"Dropped {rows:,} of {count(total, 'row')} for {reason}.")
    return dropped

"""Reading a column as numbers or as levels, and refusing where it is not clear which it holds."""

import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.arrays import Floats
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import TEXT, Sheet, folded
from bayesreg.data.categories import Survey
from bayesreg.errors import listing

type Column = pa.ChunkedArray

_NUMBER = r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
_TRUTH = pa.array(["false", "true"], TEXT)


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and missing values."""

    missing: pa.Array
    decimal: str = "."
    thousands: str | None = None

    @classmethod
    def of(cls, sheet: Sheet, names: Sequence[str], options: FileOptions) -> Self:
        """Return what the options say, with the decimal mark that the named columns prove."""
        decimal = options.decimal
        if decimal is None and sheet.separator not in (None, ",") and names:
            decimal = _evident_decimal(sheet.cells.select(names)[:10_000], sheet.separator)
        return cls(pa.array(options.missing, TEXT), decimal or ".", options.thousands)

    def text(self, sheet: Sheet, name: str) -> Column:
        """Return a column as text, with nulls for its missing values."""
        text = as_text(sheet, name)
        # A file that has a type for categories has its own way to say that one is missing.
        if pa.types.is_dictionary(sheet.cells[name].type):
            return text
        return pc.if_else(pc.is_in(text, self.missing), pa.scalar(None, TEXT), text)

    def levels(self, sheet: Sheet, name: str) -> pd.Series:
        """Return `text` in pandas."""
        return self.text(sheet, name).to_pandas().astype("string")

    def numbers(self, sheet: Sheet, name: str, advice: str = "") -> Floats:
        """Return a column as floats, or name its first value that is not a number."""
        if (clean := self._clean_numbers(sheet.cells[name])) is not None:
            return clean
        text = self.text(sheet, name)
        values = self._parse(text)
        strays = np.flatnonzero(np.isnan(values) & text.is_valid().to_numpy())
        if len(strays):
            stray, others = text[strays[0]].as_py()[:40], len(strays) - 1
            raise ValueError(
                f"Column {name!r} should hold numbers, but row {sheet.rows[strays[0]]:,}"
                f"{sheet.scope} has {stray!r}{f' (and {others:,} more)' * (others > 0)}. "
                f"{_remedy(stray)}{advice}"
            )
        return values

    def _clean_numbers(self, column: Column) -> Floats | None:
        """Return a column that needs no interpreting, as nearly every one does, or else None."""
        kind = column.type
        is_plain_text = kind == TEXT and self.decimal == "." and not self._has_numeric_marker
        if is_plain_text or pa.types.is_floating(kind) or pa.types.is_integer(kind):
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.float64(), safe=False).to_numpy()
        return None

    @cached_property
    def _has_numeric_marker(self) -> bool:
        return any(re.fullmatch(_NUMBER, marker) for marker in self.missing.to_pylist())

    def table(self, sheet: Sheet, names: Sequence[str], categories: Container[str]) -> pd.DataFrame:
        """Return the named columns as floats, except for the categories, which are text."""
        read = {True: self.levels, False: self.numbers}
        return pd.DataFrame({name: read[name in categories](sheet, name) for name in names})

    def _parse(self, text: Column) -> Floats:
        """Return the numbers that a text column holds, with NaN for anything else."""
        truth = pc.index_in(pc.utf8_lower(text), _TRUTH)
        if truth.null_count == text.null_count:
            return truth.cast(pa.float64()).to_numpy()
        text = pc.replace_substring(text, "−", "-")
        if self.thousands is not None:
            mark = "[ \xa0\u202f]" if self.thousands == " " else f"[{self.thousands}]"
            grouped = _matches(text, rf"[+-]?\d{{1,3}}({mark}\d{{3}})+([{self.decimal}]\d*)?")
            text = pc.if_else(grouped, pc.replace_substring_regex(text, mark, ""), text)
        if self.decimal == ",":
            text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
        numerals = pc.if_else(_matches(text, _NUMBER), text, pa.scalar(None, TEXT))
        return numerals.cast(pa.float64()).to_numpy()

    def is_category(self, sheet: Sheet, name: str) -> bool:
        """Say whether a column is a category or numbers. Refuse dates, IDs and spoilt numbers."""
        column = sheet.cells[name]
        if pa.types.is_dictionary(column.type):
            return True
        if self._clean_numbers(column) is not None:
            return False
        text = self.text(sheet, name).drop_null()
        if not pa.types.is_temporal(column.type) and not np.isnan(self._parse(text)).any():
            return False
        survey = Survey.of(text.to_pandas().rename(name))
        kind, fault = survey.disguise() or (None, _inconsistency(survey.counts))
        if pa.types.is_temporal(column.type):
            kind, fault = "date", "holds dates or times"
        if fault and kind != "number":
            raise ValueError(
                f"Column {name!r} {fault}. Leave it out with --drop {name!r}, or pass "
                f"--categorical {name!r} if each value really is a category of its own."
            )
        if kind == "number":
            self.numbers(sheet, name, f" If it is no number, pass --categorical {name!r}.")
        return True


def as_text(sheet: Sheet, name: str) -> Column:
    """Return a column as the file spells it, without padding."""
    column = sheet.cells[name]
    try:
        text = column.cast(TEXT)
    except pa.ArrowException as error:
        raise ValueError(
            f"Column {name!r} holds lists, records or raw bytes. Leave it out with --drop."
        ) from error
    return pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")


def _matches(text: Column, pattern: str) -> Column:
    return pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False)


def _inconsistency(levels: Iterable[str]) -> str:
    """Point out two levels that are likely to be one, typed in two ways."""
    seen: dict[str, str] = {}
    for level in levels:
        if (first := seen.setdefault(folded(level), level)) != level:
            return f"has levels that differ only in case or spacing, {listing([first, level])}"
    return ""


def _evident_decimal(cells: pa.Table, separator: str) -> str | None:
    """Return the decimal mark of the numbers whose mark cannot be one between thousands."""
    chunks = [chunk for column in cells.columns for chunk in column.chunks]
    text = pc.utf8_trim_whitespace(pa.concat_arrays(chunks))
    marked = {m: text.filter(_matches(text, rf"[+−-]?\d*[{m}]\d+([eE][+-]?\d+)?")) for m in ".,"}
    either = r"[+−-]?[1-9]\d{0,2}[.,]\d{3}"
    proofs = {mark: _matches(numbers, either).false_count for mark, numbers in marked.items()}
    if any(proofs.values()):
        return max(proofs, key=proofs.__getitem__)
    # Semicolons come from countries where 1.234 is a thousand and more.
    if separator == ";" and len(marked["."]):
        raise ValueError(
            f"The number {marked['.'][0].as_py()!r} can be read in two ways. Pass --decimal . if "
            "the point is a decimal point, or --thousands . if it marks thousands."
        )
    return None


def _remedy(stray: str) -> str:
    if re.fullmatch(r"[+−-]?[\d.,'’\s]*\d", stray):
        return "Say what its marks mean with --thousands and --decimal."
    if re.search(r"\d", stray) and not stray.startswith("#"):
        return "Write it as a plain number, without units, words or symbols."
    return (
        f"If that marks a missing value, pass --na {stray!r}. If the row is a heading or a note, "
        "see --header-row and --skip-footer."
    )

"""Reading a column as numbers or as levels, and refusing where it is not clear which it holds."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.cli.layout import could_be_header
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import RECALCULATE, TEXT, UNCALCULATED, Sheet, folded, quoted
from bayesreg.data.categories import Survey
from bayesreg.errors import listing
from bayesreg.support.arrays import Floats, Indices

type Column = pa.ChunkedArray

_NUMBER = r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
_MARKS = [
    (",", "."),
    (None, ","),
    (".", ","),
    *((mark, point) for mark in " '’_" for point in ".,"),
]
"""The marks between thousands and the decimal marks that a message may offer, likeliest first."""
_TRUTH = pa.array(["false", "true"], TEXT)


@dataclass(frozen=True)
class Notation:
    """How a file writes numbers and missing values, and how many rows of footer it has."""

    missing: pa.Array
    decimal: str = "."
    thousands: str | None = None
    footer: int = 0

    @classmethod
    def of(cls, sheet: Sheet, names: Sequence[str], options: FileOptions) -> Self:
        """Return what the options say, with the decimal mark that the named columns prove."""
        decimal = options.decimal
        if decimal is None and sheet.separator not in (None, ",") and names:
            decimal = _evident_decimal(sheet.cells.select(names)[:10_000], sheet.separator)
        missing = pa.array(options.missing, TEXT)
        return cls(missing, decimal or ".", options.thousands, options.skip_footer)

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
                f"Column {name!r} should hold numbers, but {sheet.place(strays[0])} has {stray!r}"
                f"{f' (and {others:,} more)' * (others > 0)}. "
                f"{self._remedy(text, strays, sheet)}{advice}"
            )
        is_numeral = ~pc.is_in(pc.utf8_lower(text), _TRUTH).to_numpy()
        return np.where(np.isin(values, self._numeric_markers) & is_numeral, np.nan, values)

    def _remedy(self, text: Column, strays: Indices, sheet: Sheet) -> str:
        """Say how to make numbers of a column, with options that have been tried on it."""
        working = [
            f"--thousands {quoted(mark)} --decimal '{point}'" if mark else f"--decimal '{point}'"
            for mark, point in _MARKS
            if np.isnan(replace(self, thousands=mark, decimal=point)._parse(text)).sum()
            == text.null_count
        ]
        if working:
            return f"Say what its marks mean: pass {', or '.join(working[:2])}."
        row = sheet.cells.slice(strays[0], 1).to_pylist()[0]
        heading, last = "", len(text) - strays[0]
        if len(strays) < len(text) and could_be_header([str(cell) for cell in row.values()]):
            heading = "If that row is a heading or a note, delete it. "
            if last == len(strays) and not sheet.scope:
                heading = f"If the table ends above it, pass --skip-footer {self.footer + last}. "
        words = text.take(strays).unique().to_pylist()
        if len(words) > 3 or (re.search(r"\d", words[0]) and not words[0].startswith("#")):
            return f"{heading}Write each value as a plain number, without units, words or symbols."
        markers = " ".join(f"--na {quoted(word)}" for word in words)
        return f"{heading}If the value marks a missing one, pass {markers}."

    def _clean_numbers(self, column: Column) -> Floats | None:
        """Return a column that needs no interpreting, as nearly every one does, or else None."""
        kind = column.type
        is_plain_text = kind == TEXT and self.decimal == "."
        if is_plain_text or pa.types.is_floating(kind) or pa.types.is_integer(kind):
            with suppress(pa.ArrowInvalid):
                values = column.cast(pa.float64(), safe=False).to_numpy()
                return np.where(np.isin(values, self._numeric_markers), np.nan, values)
        return None

    @cached_property
    def _numeric_markers(self) -> Floats:
        """The markers of missing values that are numbers, as -999 is. They also match -999.0."""
        values = self._parse(pa.chunked_array([self.missing]))
        return values[~np.isnan(values)]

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
        """Say whether a column is a category or numbers. Refuse dates, codes and spoilt numbers."""
        column = sheet.cells[name]
        if pa.types.is_dictionary(column.type):
            return True
        if (values := self._clean_numbers(column)) is not None:
            _refuse_codes(sheet, name, values)
            return False
        drop, insist = f"--drop {quoted(name)}", f"--categorical {quoted(name)}"
        text = self.text(sheet, name).drop_null()
        parsed = self._parse(text)
        if not pa.types.is_temporal(column.type) and not np.isnan(parsed).any():
            _refuse_codes(sheet, name, parsed)
            return False
        survey = Survey.of(text.to_pandas().rename(name))
        kind, fault = survey.disguise() or (None, _inconsistency(survey.counts))
        if pa.types.is_temporal(column.type):
            kind, fault = "date", "holds dates or times"
        if fault and kind != "number":
            raise ValueError(
                f"Column {name!r} {fault}. {'Leave' if kind else 'Spell them alike, or leave'} it "
                f"out with {drop}, or pass {insist} if each value really is a category of its own."
            )
        if kind == "number":
            options = (drop, insist) if _hardly_repeats(text) else (insist, drop)
            self.numbers(sheet, name, f" If it is no number, pass {', or '.join(options)}.")
        return True


def as_text(sheet: Sheet, name: str) -> Column:
    """Return a column as the file spells it, without padding."""
    column = sheet.cells[name]
    try:
        text = column.cast(TEXT)
    except pa.ArrowException as error:
        raise ValueError(
            f"Column {name!r} holds lists, records or raw bytes. Leave it out with --drop "
            f"{quoted(name)}."
        ) from error
    if (position := pc.index(text, UNCALCULATED).as_py()) >= 0:
        raise ValueError(
            f"Column {name!r} has a formula with no stored result, in {sheet.place(position)}. "
            + RECALCULATE
        )
    text = pc.utf8_trim_whitespace(text)
    if pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        return text
    # Before version 26, PyArrow's own NFC takes accents apart and does not put them together.
    distinct = text.unique().drop_null()
    composed = [unicodedata.normalize("NFC", value) for value in distinct.to_pylist()]
    return pa.chunked_array([composed], TEXT).take(pc.index_in(text, distinct))


def _refuse_codes(sheet: Sheet, name: str, values: Floats) -> None:
    """Refuse whole numbers with leading zeros, such as postcodes, which have no slope."""
    if sheet.cells[name].type != TEXT or not (values == np.floor(values)).any():
        return
    text = pc.ascii_trim_whitespace(sheet.cells[name])
    digits = text.filter(pc.ascii_is_decimal(text))
    codes = digits.filter(pc.and_(pc.starts_with(digits, "0"), pc.not_equal(digits, "0")))
    if not len(codes):
        return
    remedies = [f"--categorical {quoted(name)} for categories", f"--drop {quoted(name)} for an ID"]
    first, second = reversed(remedies) if _hardly_repeats(digits) else remedies
    raise ValueError(
        f"Column {name!r} has leading zeros, as in {codes[0].as_py()!r}, so it looks like codes. "
        f"Pass {first}, or {second}, or --numeric {quoted(name)} for amounts."
    )


def _hardly_repeats(text: Column) -> bool:
    return 2 * len(text.unique()) > len(text)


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

"""Categorical columns: which levels they have, whether to believe them, and how to code them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from bayesreg.data.frames import DATE_REMEDY
from bayesreg.data.matrices import Entries
from bayesreg.errors import listing
from bayesreg.support.arrays import Indices

MOST_TEXT_LEVELS = 100
"""A text column with more distinct values is taken as categories only if its dtype says so."""
_FEW_LEVELS = 10
_SURVEYED_LEVELS = 1000
"""Enough of a text column's values to tell what is wrong with it."""

_AMOUNT = r"[-+−(<>≤≥~$€£¥\s]*[.,]?\d[\d.,'’_\s]*([eE][-+]?\d+)?[-+)%*$€£¥\s]*"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_NUMBER = re.compile(_AMOUNT)
_MEASUREMENT = re.compile(_AMOUNT + r"([^\W\d]|[°/]){0,7}[23]?\s*")
_DATE = re.compile(
    r"\s*([a-z]+,?\s)?("
    r"\d{1,4}(?P<mark>[-/.])\d{1,2}(?P=mark)\d{2,4}([\sT].*)?"
    r"|(19|20)\d\d[-/\s]?[-/QW]\d\d?|\d\d?/(19|20)\d\d"
    r"|\d\d?:\d\d([:.]\d+)*\s*([ap]m)?"
    rf"|(\d+\w{{0,2}}[-/\s]?)?{_MONTH}[-/\s,]*\d.*|\d+[-/\s]{_MONTH}"
    r")\s*",
    re.IGNORECASE,
)

_REMEDIES = {
    "date": DATE_REMEDY,
    "number": "Correct or drop such entries, and convert it with pd.to_numeric.",
    "id": "Drop it.",
}

type Coding = Literal["indicator", "centred", "term", "contrast", "each"]


class NewLevels(NamedTuple):
    """The levels of a column that the fit never saw, and each row's place among them, or −1."""

    labels: tuple[str, ...]
    codes: Indices


@dataclass(frozen=True)
class Category:
    """A categorical column's levels, and the model's columns that stand for it.

    Each coding gives the same predictions whatever the order of the levels.

    Attributes
    ----------
    levels : tuple of str
    coding : str
        For two levels, "indicator" is one column of 0 and 1, and "centred" is −½ and ½, for a
        model with no intercept to absorb the choice of a baseline. For more, "term" is a column
        of 0 and 1 for each level, and "contrast" is sum-to-zero contrasts. "each" has the columns
        of "term", but they are standardised and pooled with the numeric ones.
    """

    levels: tuple[str, ...]
    coding: Coding

    @property
    def _skips_first(self) -> bool:
        return self.coding in ("indicator", "centred")

    def names(self, column: str) -> list[str]:
        """Return the names of the model's columns."""
        if self.coding == "contrast":
            return [f"{column}[{level} - mean]" for level in self.levels[:-1]]
        return [f"{column}[{level}]" for level in self.levels[self._skips_first :]]

    def encode(self, column: Any, start: int, *, is_open: bool) -> tuple[Entries, NewLevels]:
        """Return a pandas column's entries in the model's columns from `start`, and its new levels.

        A missing value is NaN in the first column. A new level is refused unless the category
        `is_open`. It then has no entry in a term, and is midway between two levels.
        """
        codes, labels = _factorise(column)
        position = {level: k for k, level in enumerate(self.levels)}
        new = tuple(dict.fromkeys(label for label in labels if label not in position))
        if new:
            self._check_new(str(column.name), new, is_open)
        count = len(self.levels)
        position |= {label: count + k for k, label in enumerate(new)}
        codes = np.array([*(position[label] for label in labels), -1])[codes]
        rows, columns, values = self._entries(codes)
        return Entries(rows, start + columns, values), NewLevels(new, np.maximum(codes - count, -1))

    def _entries(self, codes: Indices) -> Entries:
        count = len(self.levels)
        if count <= 2:
            values = np.where(codes >= count, 1 / count, codes == count - 1)
            values = np.where(codes < 0, np.nan, values - 0.5 * (self.coding == "centred"))
            rows = np.flatnonzero(values)
            return Entries(rows, np.zeros_like(rows), values[rows])
        width = count - (self.coding == "contrast")
        rows = np.flatnonzero(codes < width)
        own = Entries(rows, np.maximum(codes[rows], 0), np.where(codes[rows] < 0, np.nan, 1.0))
        if width == count:
            return own
        last = np.flatnonzero(codes == width)
        minus = (
            last.repeat(width),
            np.tile(np.arange(width), len(last)),
            -np.ones(len(last) * width),
        )
        return Entries._make(map(np.concatenate, zip(own, minus, strict=True)))

    def _check_new(self, name: str, new: tuple[str, ...], is_open: bool) -> None:
        known = {_folded(level): level for level in self.levels}
        if misspelt := [label for label in new if _folded(label) in known]:
            raise ValueError(
                f"{never_seen(name, misspelt)}. It knows "
                f"{listing(known[_folded(label)] for label in misspelt)}, and the difference is "
                "only in case or spaces. Correct the spelling."
            )
        if not is_open:
            raise ValueError(
                f"{never_seen(name, new)}. It knows {listing(self.levels)}. Only a penalised "
                "category has a prior to predict a new level from. Drop those rows, or fit again "
                "with a penalty on the category."
            )


@dataclass(frozen=True)
class Survey:
    """What a column of labels holds. Adding two gives the survey of both sets of rows.

    Attributes
    ----------
    counts : Counter
        The number of rows at each level. For text, the list stops at a bound.
    declared : bool
        Whether the column has a categorical dtype.
    order : tuple of str
        The levels of an ordered categorical dtype.
    """

    counts: Counter[str]
    declared: bool = False
    order: tuple[str, ...] = ()

    @classmethod
    def of(cls, column: Any) -> "Survey":
        """Survey a pandas column."""
        declared = column.dtype.name == "category" or "dictionary" in column.dtype.name
        codes, labels = _factorise(column, None if declared else _SURVEYED_LEVELS)
        counts: Counter[str] = Counter()
        for label, count in zip(labels, np.bincount(codes + 1)[1:].tolist(), strict=False):
            counts[label] += count
        ordered = getattr(column.dtype, "ordered", False)
        return cls(
            counts, declared, tuple(map(level_name, column.dtype.categories)) if ordered else ()
        )

    def __add__(self, other: "Survey") -> "Survey":
        counts, declared = self.counts + other.counts, self.declared or other.declared
        if not declared:
            counts = Counter(dict(counts.most_common(_SURVEYED_LEVELS)))
        return Survey(counts, declared, tuple(dict.fromkeys(self.order + other.order)))

    def category(self, name: str, *, penalised: bool, fit_intercept: bool) -> Category:
        """Choose the coding of the levels that occur, or refuse text that is no category."""
        if disguise := self.disguise():
            kind, fault = disguise
            raise ValueError(
                f"Column {name!r} {fault}. {_REMEDIES[kind]} If its values really are categories, "
                "say so by giving it a categorical dtype, as with .astype('category')."
            )
        rank = {level: k for k, level in enumerate(self.order)}
        levels = tuple(sorted(self.counts, key=lambda level: (rank.get(level, 0), _natural(level))))
        if len(levels) == 2:
            return Category(levels, "indicator" if fit_intercept else "centred")
        # A column with no values at all still needs a place to show them as missing.
        if len(levels) < 2:
            return Category(levels or ("",), "each")
        return Category(levels, "term" if penalised else "contrast")

    def disguise(self) -> tuple[str, str] | None:
        """Say whether the text is really a "date", "number" or "id", and describe it."""
        levels, rows = list(self.counts), self.counts.total()
        # Two values make one column, which is the same model whatever they stand for.
        if self.declared or len(levels) <= 2:
            return None
        if dates := self._dominant(_DATE):
            return "date", f"holds dates or times as text, such as {listing(dates[:3])}"
        many = len(levels) > _FEW_LEVELS
        numbers = self._dominant(_MEASUREMENT if many else _NUMBER)
        # Measurements share a few units. The letters of IDs such as 1231-FGBF keep changing.
        endings = {"".join(filter(str.isalpha, level)) for level in numbers}
        if numbers and len(endings) <= max(_FEW_LEVELS / 2, len(numbers) / 4):
            strays = [level for level in levels if not _is_plain_number(level)]
            because = f", because of {listing(strays, 3)}" if strays else ""
            return "number", f"looks numeric ({listing(numbers[:3])}) but is text{because}"
        hardly_repeats = 2 * len(levels) >= rows if many else len(levels) == rows > _FEW_LEVELS / 2
        if hardly_repeats or len(levels) > MOST_TEXT_LEVELS:
            count = f"{len(levels):,}{' or more' * (len(levels) >= _SURVEYED_LEVELS)}"
            examples = listing(levels[:3])
            return "id", f"looks like an ID or free text, with {count} values such as {examples}"
        return None

    def _dominant(self, pattern: re.Pattern[str]) -> list[str]:
        """Return the levels that match, if they make up most of the levels or of the rows."""
        found = [level for level in self.counts if len(level) < 64 and pattern.fullmatch(level)]
        rows = sum(self.counts[level] for level in found)
        most = 2 * len(found) >= len(self.counts) or 2 * rows >= self.counts.total()
        return found if most or len(found) > _FEW_LEVELS else []


def never_seen(name: str, labels: Sequence[str]) -> str:
    """Start a sentence about a column's new levels."""
    levels = f"level{'s' * (len(labels) > 1)} {listing(labels)}"
    return f"Column {name!r} has the {levels}, which the fit never saw"


def _folded(label: str) -> str:
    return "".join(label.split()).casefold()


def _factorise(column: Any, most: int | None = None) -> tuple[Indices, list[str]]:
    """Return each row's position among the labels that occur, which is −1 if it is missing."""
    try:
        codes, values = column.factorize()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {str(column.name)!r} holds lists or other nested values. Each cell must be "
            "one number or one label."
        ) from error
    return codes, [level_name(value) for value in values[:most].tolist()]


def level_name(value: Any) -> str:
    """Name a level, so that a code is the same level whether it arrives as 3, 3.0 or '3'."""
    whole = isinstance(value, Real) and not isinstance(value, int) and float(value).is_integer()
    return str(int(value) if whole else value)


def _is_plain_number(label: str) -> bool:
    return re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", label) is not None


def _natural(label: str) -> tuple[float, str]:
    return float(label) if _is_plain_number(label) else np.inf, label

"""Printing in which users' text stays text: no markup, no escape codes and no formulas."""

import json
import math
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from bayesreg.support.text import visible

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print one line, spelling out any character that the terminal cannot show."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(visible(text).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def note(text: str) -> None:
    """Print to standard error, apart from results that another program may be reading."""
    for line in text.split("\n"):
        say(line, sys.stderr)


def warn(text: str) -> None:
    """Print a warning to standard error."""
    note(f"Warning: {text}")


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Delay a block's warnings, and drop any that is part of a text added to the yielded list."""
    told: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            yield told
    finally:
        for held in caught:
            if not any(str(held.message) in text for text in told):
                warnings.showwarning(held.message, held.category, held.filename, held.lineno)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], left: Sequence[int] = (0,)) -> None:
    """Print aligned columns. Those in `left` are text, and the others are numbers."""
    from rich.cells import cell_len

    lines = [[visible(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            c + g if j in left else g + c for j, (c, g) in enumerate(zip(line, gaps, strict=True))
        ]
        say("  ".join(cells).rstrip())


def print_json(document: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_strict(document), indent=2, allow_nan=False))


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if hasattr(value, "tolist"):
        return _strict(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)


def spreadsheet_text(value: object) -> str:
    """Return a CSV cell that a spreadsheet shows, and does not run as a formula."""
    text = visible(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

"""What a page is made of, and how it becomes HTML. The templates escape all text."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import jinja2
from markupsafe import Markup

from bayesreg.support.files import PathLike, write_file
from bayesreg.support.text import visible

type Tone = Literal["good", "caution", "bad", "neutral"]


@dataclass(frozen=True)
class Finding:
    """A conclusion: a few words, and the sentences that support them."""

    tone: Tone
    lead: str
    text: str = ""


@dataclass(frozen=True)
class Bar:
    """A point and its interval in a table's cell, in percentages of the cell's width."""

    zero: float
    point: float
    low: float
    high: float
    tone: str


@dataclass(frozen=True)
class Stacked:
    """A cell with a smaller second line."""

    main: str
    detail: str


type Cell = str | Bar | Stacked | Finding


@dataclass(frozen=True)
class Table:
    """Rows under a header. The columns in `left` are text, and the others are numbers."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    left: Sequence[int] = (0,)


@dataclass(frozen=True)
class Chart:
    """A figure as inline SVG."""

    svg: Markup
    title: str
    caption: str = ""


@dataclass(frozen=True)
class Charts:
    """Figures side by side, where the screen has room."""

    charts: Sequence[Chart]


@dataclass(frozen=True)
class Equations:
    """Lines of mathematics, each with what it says."""

    lines: Sequence[tuple[str, str]]


type Block = str | Table | Charts | Equations | Finding


@dataclass(frozen=True)
class Section:
    """A part of the page, and the finding that it adds to the verdict."""

    title: str
    blocks: Sequence[Block]
    finding: Finding | None = None


@dataclass(frozen=True)
class Page:
    """A whole report. Its `warnings` come before the findings of its sections."""

    title: str
    subtitle: str
    verdict: Finding
    sections: Sequence[Section]
    warnings: Sequence[Finding] = ()


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayesreg.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else visible(value),
    )
    environment.filters["kind"] = lambda value: type(value).__name__
    return environment


def render(template: str, **values: Any) -> str:
    """Fill in one of the templates."""
    return _templates().get_template(template).render(values)


def is_report(path: Path) -> bool:
    """Say whether a file begins as a page from `write_page` does."""
    with path.open("rb") as file:
        start = file.read(2**16)
    return start.lstrip().startswith(b"<!DOCTYPE html>") and b'<body class="bayesreg">' in start


def write_page(page: Page, path: PathLike) -> None:
    """Write a page, replacing the file only once it is complete."""
    write_file(path, render("page.html", page=page).encode())

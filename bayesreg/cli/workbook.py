"""Reading a sheet of an Excel workbook."""

import re
import warnings
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from typing import Any

import openpyxl

from bayesreg.cli.layout import tabulate
from bayesreg.cli.options import FileOptions
from bayesreg.cli.sheet import UNCALCULATED, Sheet
from bayesreg.errors import listing

type Grid = list[list[str]]


def read_workbook(path: Path, options: FileOptions) -> Sheet:
    """Read the cells of a worksheet as text."""
    try:
        # openpyxl warns about styles and extensions, which hold no data.
        with warnings.catch_warnings(action="ignore"):
            page = _choose_sheet(openpyxl.load_workbook(path).worksheets, options.sheet)
            grid = _grid(page, options)
            _fill_results(grid, page, path, options)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError) as error:
        raise ValueError(f"{path} is not a readable xlsx workbook: {error}") from error
    merged = _fill_merged(grid, page)
    sheet = tabulate(iter(grid), options, None)
    if merged:
        sheet.notes.append(f"Repeated the merged cells {listing(merged, 3)} in each of their rows.")
    return sheet


def _choose_sheet(pages: list[Any], wanted: str | None) -> Any:
    by_name = {page.title: page for page in pages}
    if wanted is not None:
        if wanted not in by_name:
            raise ValueError(
                f"There is no sheet {wanted!r}. --sheet can be {listing(by_name, 20)}."
            )
        return by_name[wanted]
    sizes = {}
    for name, page in by_name.items():
        cells = _filled_cells(page)
        sizes[name] = min(len({cell.row for cell in cells}), len({cell.column for cell in cells}))
    # A sheet of notes has a single column, and gives way to one with a table.
    filled = [name for name in sizes if sizes[name] > 1] or [name for name in sizes if sizes[name]]
    if len(filled) > 1:
        raise ValueError(f"The workbook has the sheets {listing(filled, 20)}. Choose with --sheet.")
    return by_name[filled[0]] if filled else pages[0]


def _filled_cells(page: Any) -> list[Any]:
    # `iter_rows` would create every cell up to the last that has a style, which may be millions.
    return [cell for cell in page._cells.values() if cell.value is not None]


def _grid(page: Any, options: FileOptions) -> Grid:
    cells = _filled_cells(page)
    width = max((cell.column for cell in cells), default=0)
    grid = [[""] * width for _ in range(max((cell.row for cell in cells), default=0))]
    for cell in cells:
        grid[cell.row - 1][cell.column - 1] = _as_text(cell, options)
    return grid


def _as_text(cell: Any, options: FileOptions) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", options.decimal or ".")
    # Excel stores a postcode as a number, with its leading zeros in the format.
    if isinstance(value, int) and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))
    return str(value)


def _fill_results(grid: Grid, page: Any, path: Path, options: FileOptions) -> None:
    """Replace each formula by its stored result, or by a mark that it has none."""
    formulas = {(c.row, c.column) for c in _filled_cells(page) if c.data_type == "f"}
    if not formulas:
        return
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        rows = book[page.title].iter_rows(max_row=len(grid), max_col=len(grid[0]))
        results = {
            (i, j): UNCALCULATED if (c.value, c.data_type) == (None, "n") else _as_text(c, options)
            for i, row in enumerate(rows, 1)
            for j, c in enumerate(row, 1)
            if (i, j) in formulas
        }
    # XlsxWriter stores 0 for every result, and asks the next program to calculate them. openpyxl
    # reports that request whether or not it is in the file.
    with zipfile.ZipFile(path) as archive:
        pending = re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml"))
    unknown = {column for _, column in results} if pending else set()
    unknown -= {column for (_, column), text in results.items() if text.strip("0")}
    for (row, column), text in results.items():
        grid[row - 1][column - 1] = UNCALCULATED if column in unknown else text


def _fill_merged(grid: Grid, page: Any) -> list[str]:
    """Copy each merged cell's value down its rows, and return the ranges that this changed."""
    changed = {}
    for area in sorted(page.merged_cells.ranges, key=lambda area: area.bounds):
        if page.cell(area.min_row, area.min_col).value is None:
            continue
        top, *others = grid[area.min_row - 1 : area.max_row]
        # A row with nothing of its own is only there to make the row above it taller.
        for row in filter(any, others):
            row[area.min_col - 1] = changed[area.coord] = top[area.min_col - 1]
    return list(changed)

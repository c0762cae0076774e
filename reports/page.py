"""What a study writes: checks, figures and tables, as Markdown and as JSON."""

import json
import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from bayesreg.plots.style import COLOURS
from bayesreg.support.progress import Progress

PACKAGES = ["bayesreg", "numpy", "scipy", "numba", "scikit-learn", "pymc", "matplotlib"]


class Check(NamedTuple):
    """One part of a claim, what was measured, and whether that bears it out."""

    statement: str
    measured: str
    passed: bool


@dataclass
class Page:
    """A study's results, in the order in which they are shown."""

    name: str
    title: str
    claim: str
    quick: bool
    checks: list[Check] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    blocks: list[str] = field(default_factory=list)

    @property
    def failures(self) -> list[Check]:
        """The checks that came out false."""
        return [check for check in self.checks if not check.passed]

    @property
    def verdict(self) -> str:
        """The outcome in a few words."""
        if self.failures:
            return f"**does not hold**: {len(self.failures)} of {len(self.checks)} checks fail"
        return f"holds: all {len(self.checks)} checks pass"

    def check(self, statement: str, passed: Any, measured: str) -> None:
        """Record a part of the claim."""
        self.checks.append(Check(statement, measured, bool(np.all(passed))))

    def at_most(self, statement: str, values: Any, limit: float) -> None:
        """Record that no value exceeds `limit` in size. A NaN fails."""
        largest = np.max(np.abs(np.asarray(values, dtype=float)))
        self.check(statement, largest <= limit, f"{largest:.3g} (limit {limit:.3g})")

    def text(self, paragraph: str) -> None:
        """Add a paragraph."""
        self.blocks.append(paragraph)

    def table(self, name: str, caption: str, table: pd.DataFrame, style: str = ".4g") -> None:
        """Add a table. The JSON file has its numbers unrounded."""
        self.tables[name] = table
        cells = table.reset_index().map(lambda x: format(x, style) if isinstance(x, float) else x)
        cells = cells.rename(columns={"index": ""}).replace("nan", "")
        self.blocks += [caption, markdown_table(cells.columns, cells.to_numpy())]

    def figure(
        self, name: str, caption: str, *grid: int, size: tuple[float, float], **options: Any
    ) -> Any:
        """Add a figure, and return its axes to draw on."""
        figure = self.figures[name] = Figure(size, dpi=100, layout="constrained")
        self.blocks += [f"![{name}]({self.name}-{name}.png)", caption]
        axes = figure.subplots(*grid, **options)
        for ax in figure.axes:
            ax.set_prop_cycle(color=COLOURS)
            ax.spines[["top", "right"]].set_visible(False)
        return axes

    def map[T](self, function: Callable[..., T], jobs: Iterable[Iterable[Any]]) -> list[T]:
        """Call a function with each job's arguments, under a progress bar.

        The full form uses a process for each core. Every job seeds itself, so the results do not
        depend on their number.
        """
        calls, results = [delayed(function)(*job) for job in jobs], []
        with Progress(self.title) as progress:
            for result in Parallel(1 if self.quick else -1, return_as="generator")(calls):
                results.append(result)
                progress.update(len(results), len(calls))
        return results

    def write(self, folder: Path) -> None:
        """Write the page, its figures and its numbers."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, figure in self.figures.items():
            _save(figure, folder / f"{self.name}-{name}.png")
        versions = {"python": platform.python_version()} | {p: version(p) for p in PACKAGES}
        command = f"python -m reports.reproduce {self.name}{' --quick' * self.quick}"
        rows = [(*check[:2], "yes" if check.passed else "**no**") for check in self.checks]
        blocks = [
            f"# {self.title}",
            f"**Claim.** {self.claim}",
            f"**Verdict.** The claim {self.verdict}.",
            markdown_table(["Check", "Measured", "Holds"], rows),
            *self.blocks,
            f"Made by `{command}` with {', '.join(map(' '.join, versions.items()))}. "
            f"The numbers are in [{self.name}.json]({self.name}.json).",
        ]
        (folder / f"{self.name}.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
        numbers = {
            "title": self.title,
            "claim": self.claim,
            "verdict": self.verdict,
            "quick": self.quick,
            "versions": versions,
            "checks": [check._asdict() for check in self.checks],
            "tables": {
                name: json.loads(table.reset_index().to_json(orient="records", double_precision=15))
                for name, table in self.tables.items()
            },
        }
        text = json.dumps(numbers, indent=1, ensure_ascii=False)
        (folder / f"{self.name}.json").write_text(text + "\n", encoding="utf-8")


def markdown_table(header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> str:
    """Return a table in GitHub's Markdown."""
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    escaped = [[str(cell).replace("|", r"\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def _save(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which is a third of the size."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)

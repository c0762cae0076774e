"""The docs run as written: each page's Python blocks in order, and the tutorial's commands."""

import re
import shlex
import sys
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

from bayesreg.cli.app import app
from bayesreg.likelihoods import LIKELIHOODS
from bayesreg.priors import PRIORS

ROOT = Path(__file__).parent.parent
TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(page, language):
    """Return each block's code, after enough blank lines for a traceback to point into the page."""
    text = page.read_text(encoding="utf-8")
    fences = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, fence.start(1)) + fence[1] for fence in fences]


PAGES = [p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if blocks(p, "python")]


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Run a page in a folder of its own, and forget any prior or likelihood that it defines."""
    monkeypatch.chdir(tmp_path)
    registered = [(registry, dict(registry)) for registry in (PRIORS, LIKELIHOODS)]

    def run_page(page):
        module = ModuleType("documentation")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        for code in blocks(page, "python"):
            exec(compile(code, page, "exec"), vars(module))
        return module

    yield run_page
    pyplot.close("all")
    for registry, entries in registered:
        registry.clear()
        registry.update(entries)


@pytest.mark.parametrize("page", [p for p in PAGES if p != TUTORIAL], ids=lambda page: page.name)
def test_the_python_blocks_run(run_page, page):
    run_page(page)


def test_the_tutorial_does_the_same_job_in_python_and_in_the_shell(run_page):
    python = run_page(TUTORIAL)
    assert {"CAtBat", "CHits", "CHmRun", "CRuns", "CRBI", "CWalks"} & set(python.selection.selected)
    for output in ("fit.nc", "fit.html"):
        Path(output).unlink()
    commands = "".join(blocks(TUTORIAL, "sh")).replace("\\\n", "").splitlines()
    for program, *arguments in map(shlex.split, filter(None, commands)):
        assert program == "bayesreg"
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert "Which predictors are enough?" in Path("fit.html").read_text(encoding="utf-8")
    predicted = pd.read_csv("salaries.csv")
    assert predicted["Player"].tolist() == python.unknown.index.tolist()
    assert predicted["prediction"].to_numpy() == pytest.approx(python.salaries, abs=10)

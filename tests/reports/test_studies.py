import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bayesreg.likelihoods import LIKELIHOODS
from bayesreg.priors import PRIORS
from reports import reproduce
from reports.page import Check, Page
from reports.studies import calibration, coverage, prostate

SCRIPT = Path(reproduce.__file__)


@pytest.mark.parametrize("name", reproduce.STUDIES)
def test_the_quick_form_bears_its_claim_out(name, tmp_path):
    page = reproduce.run_study(name, quick=True)
    assert page.checks
    assert page.failures == []
    page.write(tmp_path)
    images = re.findall(r"!\[.*\]\((.*)\)", (tmp_path / f"{name}.md").read_text(encoding="utf-8"))
    assert images
    assert all((tmp_path / image).stat().st_size < 150_000 for image in images)


def test_every_study_and_every_pair_is_listed():
    scripts = {path.stem for path in (SCRIPT.parent / "studies").glob("[a-z]*.py")}
    assert scripts == set(reproduce.STUDIES)

    def built_in(registry):
        return {name for name, kind in registry.items() if kind.__module__.startswith("bayesreg.")}

    assert built_in(PRIORS) == {*calibration.PRIORS, "flat"} == set(coverage.PRIORS)
    # The study's simulator is written apart from the package, so it may lack a newer likelihood.
    assert built_in(LIKELIHOODS) >= set(calibration.LIKELIHOODS)


def test_a_wrong_penalty_fails_the_verdict_and_the_command(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(prostate, "LASSO_LAM", 1.02 * prostate.LASSO_LAM)
    assert reproduce.main(["prostate", "--quick", "--out", str(tmp_path)]) == 1
    assert "FAILED: The lasso column" in capsys.readouterr().out
    assert "**does not hold**" in (tmp_path / "README.md").read_text(encoding="utf-8")
    numbers = json.loads((tmp_path / "results" / "prostate.json").read_text(encoding="utf-8"))
    assert [check["passed"] for check in numbers["checks"]] == [True, True, True, False, True]
    assert numbers["versions"]["numpy"] == np.__version__


@pytest.mark.parametrize(
    ("committed", "found", "status"),
    [
        ([True, False], [True, False], 0),
        ([True, False], [False, True], 1),
        ([True, False], [True, True], 1),
        ([True, True], [True, False], 1),
        (None, [True, True], 0),
        (None, [True, False], 1),
    ],
)
def test_the_command_fails_when_a_verdict_is_not_the_committed_one(
    monkeypatch, tmp_path, committed, found, status
):
    def page(verdicts):
        checks = [Check(f"Part {k}", "0.5", passed) for k, passed in enumerate(verdicts)]
        return Page("coverage", "Title", "Claim.", quick=False, checks=checks)

    # A Git hook's variables would point these commands at the real repository.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    if committed:
        page(committed).write(tmp_path / "results")
    git = [
        "git",
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for command in ("init", "add .", "commit --allow-empty --no-verify -m Results"):
        subprocess.run([*git, *command.split()], cwd=tmp_path, capture_output=True, check=True)
    monkeypatch.setattr(reproduce, "HERE", tmp_path)
    monkeypatch.setattr(reproduce, "run_study", lambda *_: page(found))
    assert [reproduce.main(["coverage"]) for _ in range(2)] == [status, status]
    index = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert [f"“Part {k}” measured 0.5" not in index for k in range(2)] == found


def test_a_nan_fails_a_check():
    page = Page("name", "Title", "Claim.", quick=True)
    page.at_most("Small", pd.Series([0.0, np.nan]), 1.0)
    assert page.failures


def test_the_rank_test_tells_uniform_ranks_from_skewed_ones():
    uniform = pd.DataFrame({"a": np.tile(np.arange(calibration.DRAWS + 1), 20)})
    assert calibration.least_p_value(uniform) > 0.9
    assert calibration.least_p_value(uniform.clip(upper=calibration.DRAWS - 3)) < 1e-20


def test_it_runs_as_a_file_and_names_an_unknown_study(tmp_path):
    command = [sys.executable, SCRIPT, "prostrate"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "there is no study 'prostrate'" in result.stderr

"""Rebuild the studies from fixed seeds. The exit code is 1 if a verdict has changed."""

import argparse
import importlib
import json
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
if not __package__:
    # Run as a file, Python puts this folder on the path, and the imports need its parent.
    sys.path[0] = str(HERE.parent)

from reports.page import Page, markdown_table  # noqa: E402

STUDIES = [
    "identities",
    "collinearity",
    "toy_income",
    "prostate",
    "geometry",
    "bayesian_lasso",
    "which_prior",
    "adaptive_lasso",
    "calibration",
    "coverage",
    "awkward_data",
]


def run_study(name: str, quick: bool = False) -> Page:
    """Run a study, and return its page unwritten."""
    study = importlib.import_module(f"reports.studies.{name}")
    title, claim = (" ".join(part.split()) for part in str(study.__doc__).split("\n\n"))
    page = Page(name, title.removesuffix("."), claim, quick)
    study.run(page)
    return page


def committed_failures(name: str) -> list[str]:
    """Return the checks that fail in a study's committed results. A new study has none.

    They come from Git, because a run overwrites the files, and a second would then always agree.
    """
    command = ["git", "show", f"HEAD:./results/{name}.json"]
    shown = subprocess.run(command, cwd=HERE, capture_output=True, check=False)
    checks = [] if shown.returncode else json.loads(shown.stdout)["checks"]
    return [check["statement"] for check in checks if not check["passed"]]


def differences(page: Page) -> list[str]:
    """Say where a study departs from its committed verdict. A quick form must pass every check."""
    expected = [] if page.quick else committed_failures(page.name)
    failed = {check.statement: check.measured for check in page.failures}
    return [
        *(f"FAILED: {check}: {failed[check]}" for check in failed if check not in expected),
        *(f"NO LONGER FAILS: {check}" for check in expected if check not in failed),
    ]


def write_index(folder: Path) -> None:
    """List every study that has results in the folder, whichever run wrote them."""
    rows = []
    for name in STUDIES:
        if (path := folder / "results" / f"{name}.json").exists():
            found = json.loads(path.read_text(encoding="utf-8"))
            verdict = found["verdict"] + " (quick form)" * found["quick"]
            for check in found["checks"]:
                if not check["passed"]:
                    verdict += f". “{check['statement']}” measured {check['measured']}"
            rows.append([f"[{found['title']}](results/{name}.md)", verdict, found["claim"]])
    blocks = [
        "# Studies",
        "Each study is a script in `studies/` that states a claim and computes a verdict.\n"
        "`make reports` rebuilds them all from fixed seeds. `python -m reports.reproduce NAME`\n"
        "rebuilds one, and `--quick` runs the small forms that the tests check.",
        "The command fails if the checks that fail are not those that fail in the last commit.\n"
        "To accept a new verdict, commit the results.",
        markdown_table(["Study", "Verdict", "Claim"], rows),
    ]
    (folder / "README.md").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def main(arguments: list[str] | None = None) -> int:
    """Run the studies that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m reports.reproduce", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(STUDIES)}")
    parser.add_argument("--quick", action="store_true", help="run the small forms")
    parser.add_argument("--out", type=Path, help="default: reports/, or build/reports/ if quick")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in STUDIES]:
        parser.error(f"there is no study {unknown[0]!r}. Choose from {', '.join(STUDIES)}.")
    folder = options.out or (HERE.parent / "build" / "reports" if options.quick else HERE)
    names, changed = options.names or STUDIES, False
    for number, name in enumerate(names, start=1):
        print(f"[{number}/{len(names)}] {name}", flush=True)
        start = time.monotonic()
        page = run_study(name, options.quick)
        page.write(folder / "results")
        write_index(folder)
        print(f"  The claim {page.verdict.replace('**', '')} ({time.monotonic() - start:.0f} s).")
        for difference in differences(page):
            print(f"  {difference}")
            changed = True
    print("A verdict has changed." if changed else "No verdict has changed.")
    print(f"The index is {folder / 'README.md'}")
    return int(changed)


if __name__ == "__main__":
    sys.exit(main())

"""Rebuild the studies from fixed seeds. The exit code is 1 if any claim fails."""

import argparse
import importlib
import json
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
]


def run_study(name: str, quick: bool = False) -> Page:
    """Run a study, and return its page unwritten."""
    study = importlib.import_module(f"reports.studies.{name}")
    title, claim = (" ".join(part.split()) for part in str(study.__doc__).split("\n\n"))
    page = Page(name, title.removesuffix("."), claim, quick)
    study.run(page)
    return page


def write_index(folder: Path) -> None:
    """List every study that has results in the folder, whichever run wrote them."""
    rows = []
    for name in STUDIES:
        if (path := folder / "results" / f"{name}.json").exists():
            found = json.loads(path.read_text(encoding="utf-8"))
            verdict = found["verdict"] + " (quick form)" * found["quick"]
            rows.append([f"[{found['title']}](results/{name}.md)", found["claim"], verdict])
    blocks = [
        "# Studies",
        "Each study is a script in `studies/` that states a claim and computes a verdict.\n"
        "`make reports` rebuilds them all from fixed seeds. `python -m reports.reproduce NAME`\n"
        "rebuilds one, and `--quick` runs the small forms that the tests check.",
        markdown_table(["Study", "Claim", "Verdict"], rows),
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
    names, failed = options.names or STUDIES, False
    for number, name in enumerate(names, start=1):
        print(f"[{number}/{len(names)}] {name}", flush=True)
        start = time.monotonic()
        page = run_study(name, options.quick)
        page.write(folder / "results")
        write_index(folder)
        print(f"  The claim {page.verdict.replace('**', '')} ({time.monotonic() - start:.0f} s).")
        for check in page.failures:
            print(f"  FAILED: {check.statement}: {check.measured}")
        failed |= bool(page.failures)
    print(f"The index is {folder / 'README.md'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

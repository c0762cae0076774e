"""Run bayesreg beside each installed peer, and print the ratios."""

import argparse
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from benchmarks import features, paths, sampling, waiting

SUITES = [*sampling.SUITES, "start-up", "convergence", "nuts", "paths", "features"]


def _show(rows: Iterable[dict[str, object]]) -> pd.DataFrame:
    """Print each row as it arrives, since a suite takes minutes, and then the whole table."""

    def cell(value: object) -> str:
        return f"{float(f'{value:.3g}'):,g}" if isinstance(value, float) else str(value)

    found = []
    for row in rows:
        print("  " + ", ".join(f"{name} {cell(value)}" for name, value in row.items()), flush=True)
        found.append(row)
    table = pd.DataFrame(found)
    print("\n" + table.map(cell).to_string(index=False))
    return table


def main() -> None:
    """Run the suites named on the command line."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, help="the folder of real data sets")
    parser.add_argument("--only", help="run the workloads whose names contain this")
    parser.add_argument("--seeds", type=int, default=3, help="the runs to take a median of")
    parser.add_argument("--seconds", type=float, default=1.5, help="the shortest timed run")
    parser.add_argument("--patience", type=float, default=90, help="seconds to wait for a peer")
    parser.add_argument("--comparison", action="store_true", help="add it to the features")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"no such suite: {', '.join(unknown)}")
    for suite in options.suites or SUITES:
        print(f"\n{suite}")
        if suite in sampling.SUITES:
            limits = options.seeds, options.seconds, options.patience
            table = _show(sampling.run(suite, options.data, options.only, *limits))
            if len(table):
                print("Geometric means,", sampling.geometric_means(table))
        elif suite == "start-up":
            _show(waiting.start_up())
        elif suite == "convergence":
            _show(waiting.convergence(options.data, options.only))
        elif suite == "nuts":
            _show(waiting.nuts_by_rows())
        elif suite == "features":
            _show(features.run(options.only, options.comparison))
        else:
            paths.show(options.data, options.only)


if __name__ == "__main__":
    main()

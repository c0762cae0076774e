"""Variable selection against LassoCV in simulations, and its time beside kulprit's on Hitters.

    python -m benchmarks.selection accuracy
    python -m benchmarks.selection speed --kulprit PYTHON

PYTHON is the interpreter of an environment that has kulprit, which brings its own PyMC and Bambi.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.linear_model import LassoCV

import bayesreg as br
from bayesreg.support.progress import Progress
from reports import datasets


@dataclass(frozen=True)
class Scenario:
    """Columns with correlation ρ^|i − j|, a few of which have effects, and unit noise."""

    n: int
    p: int
    correlation: float
    effects: tuple[float, ...]

    def trial(self, seed: int, priors: Sequence[str]) -> pd.DataFrame:
        """Simulate once, and return each method's false and missed variables and test error."""
        rng = np.random.default_rng(seed)
        covariance = linalg.toeplitz(self.correlation ** np.arange(self.p))
        X = rng.multivariate_normal(np.zeros(self.p), covariance, self.n, method="cholesky")
        truth, count = np.zeros(self.p), len(self.effects)
        truth[rng.choice(self.p, count, replace=False)] = rng.choice([-1, 1], count) * self.effects
        y = X @ truth + rng.standard_normal(self.n)

        lasso = LassoCV(max_iter=20_000).fit(X, y)
        estimates = {"LassoCV": (lasso.coef_, lasso.intercept_)}
        for prior in priors:
            small = br.BayesianRegressor(prior, random_state=seed).fit(X, y).select().model
            beta = small.summary()["mean"].reindex([f"x{j}" for j in range(self.p)], fill_value=0)
            estimates[prior] = beta.to_numpy(), small.intercept_
        scores = {
            method: {
                "false": np.sum((beta != 0) & (truth == 0)),
                "missed": np.sum((beta == 0) & (truth != 0)),
                # The mean squared error on endless test data.
                "error": 1 + (beta - truth) @ covariance @ (beta - truth) + intercept**2,
            }
            for method, (beta, intercept) in estimates.items()
        }
        table = pd.DataFrame(scores).T.rename_axis("method")
        return table.assign(excess=table.error - table.error["LassoCV"])


SCENARIOS = {
    "100 × 50, ρ = 0.7": Scenario(100, 50, 0.7, (1.0, 1.0, 0.7, 0.7, 0.5)),
    "200 × 100, ρ = 0.5": Scenario(200, 100, 0.5, tuple(np.linspace(0.05, 1, 10))),
    "80 × 200, ρ = 0.8": Scenario(80, 200, 0.8, (1.5, 1.0, 1.0, 0.7, 0.5)),
    "500 × 40, ρ = 0.9": Scenario(500, 40, 0.9, (1.0, 0.8, 0.6, 0.5, 0.4, 0.3)),
}


def accuracy(scenario: Scenario, replicates: int, priors: Sequence[str]) -> pd.DataFrame:
    """Return each method's means over seeded trials, and the standard error of `excess`."""
    trials = []
    with Progress("Simulating") as progress:
        for seed in range(replicates):
            trials.append(scenario.trial(seed, priors))
            progress.update(seed + 1, replicates)
    methods = pd.concat(trials).groupby("method", sort=False)
    return methods.mean().assign(excess_se=methods.excess.sem())


def speed(kulprit: str | None, repeats: int, sizes: int) -> None:
    """Print the median time to rank Hitters' predictors. Neither side's first fit is counted."""
    X, y = datasets.hitters()
    table = pd.get_dummies(X, drop_first=True, dtype=float).assign(Salary=np.log(y))
    table = (table - table.mean()) / table.std()
    fit = br.BayesianRegressor("horseshoe", random_state=0)
    fit.fit(table.drop(columns="Salary"), table.Salary)
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        selection = fit.select(max_size=sizes)
        times.append(time.perf_counter() - start)
    ours = statistics.median(times[1:])
    print(f"bayesreg  {ours:8.2f} s  with the search cross-validated: {selection.ranking[:5]}")
    if kulprit is None:
        print("kulprit   not run")
        return
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "hitters.csv"), index=False)
        peer = Path(__file__).with_name("selection_kulprit.py")
        command = [kulprit, "-P", str(peer), str(path), str(repeats), str(sizes)]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    seconds, *ranking = output.splitlines()[-1].split()
    print(f"kulprit   {float(seconds):8.2f} s  with one search: {tuple(ranking[:5])}")
    print(f"ratio     {float(seconds) / ours:8.1f}")


def main() -> None:
    """Run the part that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["accuracy", "speed"])
    parser.add_argument("--replicates", type=int, default=20, help="trials of each scenario")
    parser.add_argument("--kulprit", metavar="PYTHON", help="an interpreter that has kulprit")
    parser.add_argument("--repeats", type=int, default=3, help="timings of each side")
    parser.add_argument("--sizes", type=int, default=19, help="predictors to rank")
    options = parser.parse_args()
    if options.part == "speed":
        speed(options.kulprit, options.repeats, options.sizes)
        return
    for name, scenario in SCENARIOS.items():
        table = accuracy(scenario, options.replicates, ["horseshoe", "lasso"])
        print(name, table.round(3), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()

"""What a user waits for: default fits in a fresh process, on all cores."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import samplers, workloads

ROOT = Path(__file__).parent.parent
LOAD = "from sklearn.datasets import load_diabetes; X, y = load_diabetes(return_X_y=True)\n"
OURS = LOAD + "import bayesreg as br; br.BayesianRegressor().fit(X, y)"
PLAIN_PYMC = (
    LOAD + "import pymc as pm; from models.lasso import build\n"
    "pm.sample(model=build(X / X.std(axis=0), y), chains=4, progressbar=False)"
)
CONVERGED = [
    *(
        (data, prior, "gaussian")
        for data in ("ar5000x500", "eyedata", "riboflavin")
        for prior in ("lasso", "horseshoe")
    ),
    ("spam", "horseshoe", "logistic"),
    ("binary100x2000", "horseshoe", "logistic"),
]


def _script_seconds(script: str, caches: str) -> float:
    environment = {k: v for k, v in os.environ.items() if k not in samplers.ONE_THREAD}
    environment |= {"NUMBA_CACHE_DIR": caches, "PYTENSOR_FLAGS": f"base_compiledir={caches}"}
    start = time.perf_counter()
    command = [sys.executable, "-c", script]
    subprocess.run(command, check=True, capture_output=True, cwd=ROOT, env=environment)
    return time.perf_counter() - start


def start_up() -> Iterator[dict[str, object]]:
    """Time a default diabetes lasso as a whole script, with cold caches and then warm ones."""
    times = {}
    for name, script in (("bayesreg", OURS), ("plain PyMC", PLAIN_PYMC)):
        with tempfile.TemporaryDirectory() as caches:
            cold, *warm = (_script_seconds(script, caches) for _ in range(4))
        times[name] = {"cold": cold, "warm": sorted(warm)[1]}
    for caches in ("cold", "warm"):
        row = {name: seconds[caches] for name, seconds in times.items()}
        yield {"caches": caches, **row, "ratio": row["plain PyMC"] / row["bayesreg"]}


def nuts_by_rows() -> Iterator[dict[str, object]]:
    """Time a draw of `engine="pymc"` as rows are added, from the gap between two runs' lengths."""
    for n in (1000, 30_000, 1_000_000):
        data, seconds, steps = workloads.autoregressive(n, 20), [], []
        for draws in (10, 200, 3200):
            options = {"engine": "pymc", "draws": draws, "chains": 1, "check_convergence": False}
            start = time.perf_counter()
            fit = samplers.estimator("lasso", "gaussian", random_state=0, **options).fit(*data)
            seconds.append(time.perf_counter() - start)
            steps.append(fit.result_.estimate.stats["n_steps"].mean())
        yield {"rows": n, "ms a draw": (seconds[2] - seconds[1]) / 3, "gradients a draw": steps[2]}


def convergence(folder: Path | None, only: str | None) -> Iterator[dict[str, object]]:
    """Time default fits to convergence, the check included, on one core and on two."""
    for data, prior, likelihood in CONVERGED:
        label = f"{data} {prior}"
        if (only is None or only in label) and (loaded := workloads.load(data, folder)):
            row: dict[str, object] = {"workload": label}
            samplers.estimator(prior, likelihood, draws=10, check_convergence=False).fit(*loaded)
            seconds = []
            for cores in (1, 2):
                start = time.perf_counter()
                fit = samplers.estimator(prior, likelihood, n_jobs=cores, random_state=0).fit(
                    *loaded
                )
                seconds.append(time.perf_counter() - start)
            converged = not fit.result_.estimate.diagnostics.failing.any()
            row |= {
                "one core": seconds[0],
                "two cores": seconds[1],
                "ratio": seconds[0] / seconds[1],
            }
            yield row | {"converged": converged}

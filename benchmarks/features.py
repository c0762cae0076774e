"""The seconds that each step takes a user, from Python and from the shell, as the data grow."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import bayesreg as br

SHAPES = (300, 12), (50_000, 40), (500_000, 40), (80, 400), (80, 4000)


def _table(n: int, p: int) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate columns that share three factors, and a response that depends on six of them."""
    rng = np.random.default_rng(n + p)
    x = rng.standard_normal((n, p)) + rng.standard_normal((n, 3)) @ rng.normal(0, 0.4, (3, p))
    y = x[:, :6] @ [2, -1.5, 1, 1, -0.5, 0.3] + rng.standard_normal(n)
    return pd.DataFrame(x).add_prefix("c"), pd.Series(y, name="y")


def _steps(X: pd.DataFrame, y: pd.Series, folder: Path) -> dict[str, Callable[[], object]]:
    fit, saved = br.BayesianRegressor(random_state=0), folder / "fit.nc"
    return {
        "fit": lambda: fit.fit(X, y),
        "MAP": lambda: br.BayesianRegressor(method="map", random_state=0).fit(X, y),
        "path": lambda: br.path(X, y),
        "summary": lambda: fit.summary(),
        "predict": lambda: fit.predict(X),
        "intervals": lambda: fit.predict_interval(X),
        "loo": lambda: fit.loo(),
        "report": lambda: fit.report(folder / "fit.html"),
        "save": lambda: fit.save(saved),
        "load": lambda: br.load(saved),
        "select": lambda: fit.select(),
    }


def _commands(X: pd.DataFrame, y: pd.Series, folder: Path) -> dict[str, Callable[[], object]]:
    data, model = folder / "data.csv", folder / "shell.nc"
    X.assign(y=y).round(5).to_csv(data, index=False)

    def command(*words: object) -> Callable[[], object]:
        line = [sys.executable, "-m", "bayesreg", *map(str, words)]
        return lambda: subprocess.run(line, check=True, capture_output=True)

    return {
        "shell fit": command("fit", data, "--target", "y", "--save", model),
        "shell predict": command("predict", model, data),
    }


def run(only: str | None, compare: bool) -> Iterator[dict[str, object]]:
    """Yield a row of times for each shape whose label contains `only`.

    With `compare`, tall shapes also run the comparison layer, which takes far the longest.
    """
    with tempfile.TemporaryDirectory() as name:
        # These runs load the libraries and the compiled code.
        for shape in ((100, 8), (20, 40)):
            for step in _steps(*_table(*shape), Path(name)).values():
                step()
    for n, p in SHAPES:
        if (only or "") in f"{n}x{p}":
            with tempfile.TemporaryDirectory() as name:
                X, y = _table(n, p)
                steps = _steps(X, y, Path(name)) | _commands(X, y, Path(name))
                if n > p and compare:
                    steps["comparison"] = lambda X=X, y=y: br.check_equivalence(X, y)  # type: ignore[misc]
                yield {"data": f"{n}x{p}"} | {label: _seconds(run) for label, run in steps.items()}


def _seconds(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start

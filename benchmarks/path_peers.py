"""The lasso paths of scikit-learn and glmnet, and the duality gap that every solver is held to."""

import functools
import json
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from bayesreg.support.arrays import Floats, Matrix

GAP = 1e-6
"""The largest duality gap, as a share of the null deviance, which is ‖y − ȳ‖² for a Gaussian."""


class Answer(NamedTuple):
    """A path, and the median time that it took."""

    seconds: float
    coef: Floats
    intercept: Floats


def timed(work: Callable[[], Any], seconds: float) -> tuple[float, Any]:
    """Repeat some work for at least this long, and return its median time and its result."""
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


@dataclass(frozen=True)
class Lasso:
    """The problem of minimising deviance + λ‖β‖₁, with a free intercept, at each of `lams`."""

    x: Matrix
    y: Floats
    likelihood: str
    lams: Floats

    def gap(self, coef: Floats, intercept: Floats) -> float:
        """Return the largest duality gap along a path, as a share of the null deviance."""
        if len(coef) < len(self.lams):
            return np.inf
        gaps = [self._gap(*point) for point in zip(self.lams, coef, intercept, strict=True)]
        return max(gaps) / (2 * (self._dual(self.y.mean()) - self._dual(self.y)))

    def _gap(self, lam: float, beta: Floats, intercept: float) -> float:
        eta = self.x @ beta + intercept
        if self.likelihood == "gaussian":
            cumulant, mean, variance = eta**2 / 2, eta, np.ones(len(eta))
        elif self.likelihood == "logistic":
            cumulant, mean = np.logaddexp(0, eta), special.expit(eta)
            variance = mean * (1 - mean)
        else:
            cumulant = mean = variance = np.exp(eta)
        # A dual point must sum to zero, and correlate with no column by more than λ/2.
        residual = self.y - mean
        residual -= variance * residual.sum() / variance.sum()
        residual /= max(1.0, 2 * np.abs(self.x.T @ residual).max() / lam)
        primal = np.sum(cumulant - self.y * eta) + lam / 2 * np.abs(beta).sum()
        return float(2 * (primal - self._dual(self.y - residual)))

    def _dual(self, mean: Any) -> float:
        """Return minus the conjugate of the cumulant function, summed over the rows."""
        mean = np.broadcast_to(mean, self.y.shape)
        if self.likelihood == "gaussian":
            return float(-mean @ mean / 2)
        rest = special.entr(1 - mean) if self.likelihood == "logistic" else mean
        return float(np.sum(special.entr(mean) + rest))

    def loosest(
        self, solve: Callable[[float], Answer], tolerances: Iterable[float]
    ) -> float | None:
        """Return the first tolerance at which a solver meets the gap, or None."""
        return next((tol for tol in tolerances if self.gap(*solve(tol)[1:]) <= GAP), None)


def scikit_learn(task: Lasso, tol: float, seconds: float = 0.0, folds: int = 0) -> Answer:
    """Run `lasso_path` on centred data in the order that it likes, or time `LassoCV`."""
    x, n = np.asfortranarray(task.x), len(task.y)
    options = {"alphas": task.lams / (2 * n), "tol": tol, "max_iter": 10**6}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if folds:
            search = linear_model.LassoCV(cv=folds, **options)
            return Answer(timed(lambda: search.fit(x, task.y), seconds)[0], *np.empty((2, 0)))
        took, found = timed(lambda: linear_model.lasso_path(x, task.y, **options), seconds)
    return Answer(took, found[1].T, np.zeros(len(task.lams)))


@functools.cache
def has_glmnet() -> bool:
    """Say whether Rscript is on the PATH, with glmnet and jsonlite."""
    command = ["Rscript", "-e", "library(glmnet); library(jsonlite)"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def glmnet(
    task: Lasso, tol: float, seconds: float = 0.0, folds: int = 0, method: str = "naive"
) -> Answer:
    """Run `glmnet` or `cv.glmnet`, timed inside R."""
    x = task.x
    arrays = {"y": task.y, "lambda": task.lams / (2 * len(task.y))}
    arrays |= (
        {"x": x.data, "rows": x.indices, "starts": x.indptr} if sparse.issparse(x) else {"x": x.T}
    )
    options = {
        "sparse": sparse.issparse(x),
        "shape": x.shape,
        "family": task.likelihood.replace("logistic", "binomial"),
        "type": method,
        "thresh": tol,
        "seconds": seconds,
        "folds": folds,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.asarray(values, dtype=float).tofile(Path(folder, name))
        Path(folder, "task.json").write_text(json.dumps(options))
        subprocess.run(["Rscript", Path(__file__).with_name("paths.R"), folder], check=True)
        answer = np.fromfile(Path(folder, "answer"))
    table = answer[1:].reshape(-1, x.shape[1] + 1)
    return Answer(float(answer[0]), table[:, 1:], table[:, 0])

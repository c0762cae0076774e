"""Paths and cross-validated modes, beside scikit-learn and glmnet on one core.

bayesreg runs with its default tolerance. Each peer gets the loosest that meets the duality gap, and
glmnet its faster algorithm.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

import bayesreg as br
from bayesreg.data.splits import FOLDS
from bayesreg.support.arrays import Floats, Matrix
from benchmarks import path_peers as peers
from benchmarks import workloads
from benchmarks.path_peers import GAP, Lasso, timed

GAUSSIAN = "diabetes64", "eyedata", "riboflavin", "ar5000x500", "ar200000x100", "ar500x20000"
LASSOS = {
    **dict.fromkeys([*GAUSSIAN, "sparse100000x10000"], "gaussian"),
    **dict.fromkeys(["saheart", "spam", "binary100x2000", "binary5000x500"], "logistic"),
    **dict.fromkeys(["biochemists", "counts100x2000", "counts5000x500"], "poisson"),
}
"""The likelihood of each workload."""


@dataclass(frozen=True)
class Row:
    """One comparison.

    Attributes
    ----------
    task : str
        "path", "lasso CV" or "ridge CV".
    seconds : dict
        The median time of each solver that ran, and on tall data of the bare Gram product.
    gaps : dict
        Each solver's largest duality gap on the whole data's path, over the null deviance.
    notes : dict
        A peer's settings, or why it has no time.
    """

    task: str
    workload: str
    seconds: dict[str, float]
    gaps: dict[str, float]
    notes: dict[str, str]

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours, or None if no peer ran or we missed the gap."""
        others = [self.seconds[name] for name in ("scikit-learn", "glmnet") if name in self.seconds]
        fair = others and self.gaps.get("bayesreg", 0.0) <= GAP
        return min(others) / self.seconds["bayesreg"] if fair else None

    def __str__(self) -> str:
        lines = [
            f"{self.task}, {self.workload}: " + (f"{self.ratio:.2f}×" if self.ratio else "no ratio")
        ]
        for name in self.seconds | self.notes:
            time = f"{1e3 * self.seconds[name]:10.1f} ms" if name in self.seconds else " " * 13
            gap = f"gap {self.gaps[name]:.0e}" if name in self.gaps else ""
            lines.append(f"  {name:13}{time}  {gap:11}{self.notes.get(name, '')}".rstrip())
        return "\n".join(lines)


def rows(data_folder: Path | None, only: str | None, seconds: float) -> Iterator[Row]:
    """Compare on each workload at hand whose name contains `only`, timing each for `seconds`."""
    with threadpool_limits(1):
        for name, likelihood in LASSOS.items():
            if (only or "") in name and (data := load(name, data_folder)) is not None:
                yield from compare(name, *data, likelihood, seconds)


def load(name: str, folder: Path | None) -> tuple[Matrix, Floats] | None:
    """Return a workload, making here those that only paths use."""
    rng = np.random.default_rng(0)
    if name.startswith("sparse"):
        options = {"density": 1e-3, "format": "csc", "data_sampler": rng.standard_normal}
        x = sparse.random_array((100_000, 10_000), rng=rng, **options)
        return x, x[:, :100] @ np.linspace(0.2, 2, 100) + rng.standard_normal(100_000)
    if name == "binary5000x500":
        x, eta = workloads.autoregressive(5000, 500, noise=0.0)
        return x, 1.0 * (rng.random(5000) < special.expit(eta))
    if name.startswith("counts"):
        x, eta = workloads.autoregressive(*map(int, name[6:].split("x")), noise=0.0)
        return x, 1.0 * rng.poisson(np.exp(eta / 2))
    return workloads.load(name, folder)


def compare(name: str, x: Matrix, y: Floats, likelihood: str, seconds: float) -> Iterator[Row]:
    """Yield the comparisons of one problem. A dense Gaussian design must be centred."""
    y = y - y.mean() if likelihood == "gaussian" else y
    ours = partial(br.path, x, y, standardize=False, likelihood=likelihood)
    task = Lasso(x, y, likelihood, ours().lams)
    took, found = timed(ours, seconds)
    row = Row(
        "path", name, {"bayesreg": took}, {"bayesreg": task.gap(found.coef, found.intercept)}, {}
    )
    settings = _time_peers(task, row, seconds)
    if likelihood != "gaussian" or sparse.issparse(x):
        yield row
        return
    if len(x) > x.shape[1]:
        row.seconds["Gram product"] = timed(lambda: x.T @ x, seconds)[0]
    yield row

    times = {peer: solve(seconds, FOLDS).seconds for peer, solve in settings.items()}
    yield Row(
        "lasso CV", name, {"bayesreg": _time_map("lasso", x, y, seconds), **times}, {}, row.notes
    )

    # RidgeCV gets 40 of our 100 penalties, and its own three, which may be faster but choose worse.
    lams = br.path(x, y, "ridge", standardize=False, n_lams=40).lams
    times = {
        "bayesreg": _time_map("ridge", x, y, seconds),
        "scikit-learn": timed(lambda: RidgeCV(lams).fit(x, y), seconds)[0],
        "3 penalties": timed(lambda: RidgeCV().fit(x, y), seconds)[0],
    }
    yield Row("ridge CV", name, times, {}, {"3 penalties": "RidgeCV with its defaults"})


def _time_map(prior: str, x: Floats, y: Floats, seconds: float) -> float:
    model = br.BayesianRegressor(prior, method="map", standardize=False, random_state=0)
    model.fit(x, y)
    return timed(lambda: model.fit(x, y), seconds)[0]


def _time_peers(task: Lasso, row: Row, seconds: float) -> dict[str, partial[peers.Answer]]:
    """Add each peer's best time to the row, and return the peers with their best settings."""
    dense_gaussian = task.likelihood == "gaussian" and not sparse.issparse(task.x)
    # scikit-learn has no Poisson lasso, no sparse path with an intercept, and no fast logistic one.
    trials = [
        ("scikit-learn", peers.scikit_learn, {}, 10 ** -np.arange(5, 10, 0.5))
    ] * dense_gaussian
    methods = ["naive", "covariance"][: 1 + (dense_gaussian and task.x.shape[1] <= 5000)]
    for method in methods if peers.has_glmnet() else []:
        trials.append(("glmnet", peers.glmnet, {"method": method}, 10.0 ** -np.arange(7, 21)))
    row.notes.update({"scikit-learn": "not run", "glmnet": "not run"})
    best = {}
    for peer, solve, options, tolerances in trials:
        tol = task.loosest(partial(solve, task, **options), tolerances)
        if tol is None:
            row.notes[peer] = row.notes[peer].replace("not run", "never met the gap")
            continue
        solver = partial(solve, task, tol, **options)
        answer = solver(seconds)
        if answer.seconds < row.seconds.get(peer, np.inf):
            best[peer], row.seconds[peer] = solver, answer.seconds
            row.gaps[peer] = task.gap(answer.coef, answer.intercept)
            row.notes[peer] = " ".join([f"tolerance {tol:.0e}", *options.values()])
    return best


def show(data_folder: Path | None, only: str | None) -> None:
    """Print each comparison, and the geometric mean of each task's Gaussian ratios."""
    ratios: dict[str, list[float]] = {}
    for row in rows(data_folder, only, 1.0):
        print(row, flush=True)
        if row.ratio and row.workload in GAUSSIAN:
            ratios.setdefault(row.task, []).append(row.ratio)
    for task, found in ratios.items():
        print(f"{task}: {np.exp(np.log(found).mean()):.2f}× in geometric mean of {len(found)}")

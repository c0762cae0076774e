"""Coverage.

Under every default prior, 90% predictive intervals hold about 90% of held-out real responses, also
with more columns than rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import bayesreg as br
from bayesreg.plots.style import COLOURS, GUIDE
from reports import datasets
from reports.page import Page
from reports.simulation import SHORT_RUN

PRIORS = ["ridge", "lasso", "elastic_net", "adaptive_lasso", "horseshoe", "flat"]
TARGET, TOLERANCE = 0.9, 0.05


class Task(NamedTuple):
    """Data, and the training rows of each fit. All the other rows are held out."""

    name: str
    X: pd.DataFrame
    y: pd.Series
    training: list[np.ndarray]


def cross_validated(name: str, X: pd.DataFrame, y: pd.Series) -> Task:
    """Hold out each fifth of the rows in turn."""
    fold = np.random.default_rng(0).permutation(len(y)) % 5
    return Task(name, X, y, [fold != k for k in range(5)])


def starved(name: str, X: pd.DataFrame, y: pd.Series, rows: int, fits: int) -> Task:
    """Train on a few disjoint small samples."""
    block = np.random.default_rng(0).permutation(len(y)) // rows
    return Task(name, X, y, [block == k for k in range(fits)])


def hitters() -> Task:
    """Return the task of the log salaries."""
    X, y = datasets.hitters()
    return cross_validated("Hitters", X, np.log(y))


def tasks(quick: bool) -> Iterator[Task]:
    """Yield the data sets. Salaries and prices are on the log scale."""
    yield cross_validated("diabetes", *datasets.diabetes())
    yield starved("diabetes with products", *datasets.diabetes_wide(None), 50, 4 if quick else 8)
    if not quick:
        yield cross_validated("prostate", *datasets.prostate()[:2])
        yield hitters()
        X, y = datasets.ames()
        # Coded beforehand, because 200 rows miss some of the levels.
        yield starved("Ames", pd.get_dummies(X, dtype=float), np.log(y), 200, 4)


def held_out(
    task: Task, prior: str, quick: bool, likelihood: str = "gaussian"
) -> dict[str, object]:
    """Return the coverage and the mean width of the intervals."""
    options = SHORT_RUN if quick or task.X.shape[1] > 100 else {"n_jobs": 1}
    inside, widths = [], []
    for seed, rows in enumerate(task.training):
        model = br.BayesianRegressor(prior, likelihood=likelihood, random_state=seed, **options)
        low, high = model.fit(task.X[rows], task.y[rows]).predict_interval(task.X[~rows], TARGET).T
        inside += list(task.y[~rows].between(low, high))
        widths += list((high - low) / task.y.std())
    return {
        "data": f"{task.name}, {task.training[0].sum()} × {task.X.shape[1]}",
        "prior": prior,
        "coverage": np.mean(inside),
        "width": np.mean(widths),
    }


def hitters_residuals() -> str:
    """Say how far from normal the residuals are, with no prior involved."""
    _, X, y, _ = hitters()
    residual = y - br.BayesianRegressor("flat", method="map").fit(X, y).predict(X)
    share = np.mean(np.abs(residual) < stats.norm.ppf((1 + TARGET) / 2) * residual.std())
    return (
        f"The Hitters residuals are not normal: {share:.1%} of the least-squares residuals lie "
        f"where a normal of their variance would put {TARGET:.0%}."
    )


def hitters_under_student_t(page: Page, gaussian: pd.DataFrame) -> None:
    """See whether heavy tails account for the excess coverage. The verdict does not use this."""
    task = hitters()
    student = pd.DataFrame(page.map(held_out, [(task, p, False, "student_t") for p in PRIORS]))
    found = {"gaussian": gaussian.loc[student["data"][0]], "student_t": student.set_index("prior")}
    coverage = pd.DataFrame({name: table["coverage"] for name, table in found.items()}).T
    excess = (coverage - TARGET).mean(axis=1)
    explains = excess["student_t"] < excess["gaussian"] / 2
    error = np.sqrt(TARGET * (1 - TARGET) / len(task.y))
    page.table(
        "hitters",
        f"{hitters_residuals()} A Student-t likelihood {'removes' if explains else 'leaves'} most "
        f"of the excess: over the priors, coverage averages {TARGET + excess['student_t']:.1%} "
        f"with it and {TARGET + excess['gaussian']:.1%} without. On {len(task.y)} rows, each "
        f"figure has a standard error of about {error:.1%}.",
        coverage.rename_axis("likelihood"),
        ".3f",
    )


def run(page: Page) -> None:
    """Measure coverage for each prior on each data set."""
    jobs = [
        (task, prior, page.quick)
        for task in tasks(page.quick)
        for prior in PRIORS
        if prior != "flat" or task.training[0].sum() > task.X.shape[1]
    ]
    table = pd.DataFrame(page.map(held_out, jobs)).set_index(["data", "prior"])
    for name, found in table["coverage"].groupby("data", sort=False):
        statement = f"{name}: coverage is {TARGET:.0%} ± {TOLERANCE:.0%} under each prior"
        page.check(
            statement, abs(found - TARGET) <= TOLERANCE, f"{found.min():.1%} to {found.max():.1%}"
        )
    page.text(
        "The tall data sets are cross-validated in five folds. The wide ones are fitted on several "
        "disjoint samples, and each fit predicts all the other rows. Sizes are those of a fit. "
        "To save time, the Ames fits stop at 800 draws and do not wait for convergence. "
        "The verdict is for the Gaussian likelihood, so residuals of another shape move every "
        "prior's coverage together. The flat prior's intervals are the classical ones."
    )
    coverage, width = (table[name].unstack(sort=False) for name in table)
    ax = page.figure("held-out", "The band is the tolerance of the verdict.", size=(8, 4))
    rows = np.arange(len(coverage))
    for k, (prior, marker) in enumerate(zip(PRIORS, "osD^vx", strict=True)):
        ax.plot(100 * coverage[prior], rows + (k - 2.5) / 10, marker, color=COLOURS[k], label=prior)
    ax.axvspan(100 * (TARGET - TOLERANCE), 100 * (TARGET + TOLERANCE), color="0.93", zorder=0)
    ax.axvline(100 * TARGET, **GUIDE)
    ax.set_yticks(rows, coverage.index)
    ax.set(xlabel="Held-out responses inside the 90% interval (%)", ylim=(len(rows) - 0.5, -0.5))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    page.table("coverage", "The share of held-out responses covered.", coverage, ".3f")
    page.table("width", "The mean width, in standard deviations of y.", width, ".2f")
    if not page.quick:
        hitters_under_student_t(page, table)

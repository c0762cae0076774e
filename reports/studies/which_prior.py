"""Which prior when.

In a correlated group the lasso picks one member, unstably, while ridge and the elastic net share.
With p > n the lasso keeps at most n columns. Ridge predicts dense, correlated signals better, and
the lasso and the horseshoe sparse ones.
"""

import itertools

import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg.plots.style import COLOURS, GUIDE, line_style
from reports.page import Page
from reports.simulation import SHORT_RUN, Floats, correlated_design

CONVEX = ["lasso", "elastic_net", "ridge"]
METHODS = {
    "ridge": ("ridge", "sample"),
    "elastic net": ("elastic_net", "sample"),
    "lasso, mean": ("lasso", "sample"),
    "lasso, mode": ("lasso", "map"),
    "adaptive lasso": ("adaptive_lasso", "sample"),
    "horseshoe": ("horseshoe", "sample"),
}
ROWS, COLUMNS, CORRELATION = 60, 100, 0.7
SIGNALS = {"dense": COLUMNS, "sparse": 4}


def group_shares(prior: str, seed: int) -> Floats:
    """Return each member's share of the fit, when four near-copies have the same effect."""
    rng = np.random.default_rng([0, seed])
    x = rng.standard_normal((50, 10))
    x[:, :4] = rng.standard_normal((50, 1)) + 0.03 * x[:, :4]
    y = x[:, :4].mean(axis=1) + rng.standard_normal(50)
    sizes = np.abs(br.BayesianRegressor(prior, method="map", random_state=0).fit(x, y).coef_[:4])
    return sizes / sizes.sum()


def correlated_group(page: Page) -> None:
    """See how each penalty, chosen by cross-validation, divides a group's effect."""
    jobs = itertools.product(CONVEX, range(20 if page.quick else 100))
    shares = dict(zip(CONVEX, np.reshape(page.map(group_shares, jobs), (3, -1, 4)), strict=True))
    top = {prior: np.median(found.max(axis=1)) for prior, found in shares.items()}
    statement = "The lasso's top member of four typically has over 90% of the group's effect"
    page.check(statement, top["lasso"] > 0.9, f"median {top['lasso']:.0%}")
    wins = np.bincount(shares["lasso"].argmax(axis=1)).max() / len(shares["lasso"])
    page.check("No member is top in most data sets", wins <= 0.5, f"at most {wins:.0%}")
    for prior in CONVEX[1:]:
        page.check(f"Under {prior} it has under 35%", top[prior] < 0.35, f"median {top[prior]:.0%}")
    caption = "Four columns with correlation 0.999 and equal effects. Each band is one of them."
    axes = page.figure("group", caption, 1, 3, size=(9.5, 2.8), sharey=True)
    for ax, (prior, found) in zip(axes, shares.items(), strict=True):
        for share, end in zip(found[:20].T, found[:20].cumsum(axis=1).T, strict=True):
            ax.bar(range(1, 21), share, bottom=end - share, edgecolor="white")
        ax.set(title=prior, xlabel="Simulated data set", xticks=[1, 10, 20])
    axes[0].set_ylabel("Share of the group's effect")


def saturation(page: Page) -> None:
    """Count the columns kept along a wide path, when all of them matter."""
    rng = np.random.default_rng(1)
    x = correlated_design(rng, 30, COLUMNS, CORRELATION)
    y = x.sum(axis=1) + rng.standard_normal(30)
    ax = page.figure(
        "saturation", f"30 rows, and {COLUMNS} columns that all matter.", size=(6, 3.3)
    )
    most = {}
    for index, prior in enumerate(CONVEX[:2]):
        path = br.path(x, y, prior, np.geomspace(1000, 0.01, 60))
        kept = np.count_nonzero(path.coef, axis=1)
        ax.semilogx(path.lams, kept, label=prior, **line_style(index))
        most[prior] = kept.max()
    ax.axhline(30, label="number of rows", **GUIDE)
    ax.set(xlabel="Penalty λ", ylabel="Non-zero coefficients")
    ax.legend()
    statement = "With 30 rows the lasso keeps at most 30 columns, and the elastic net more"
    measured = f"{most['lasso']} and {most['elastic_net']}"
    page.check(statement, most["lasso"] <= 30 < most["elastic_net"], measured)


def prediction_errors(signal: str, seed: int) -> dict[str, float]:
    """Return each method's squared error in the mean of new rows. The signal's variance is 4σ²."""
    rng = np.random.default_rng([2, seed])
    x, new = np.split(correlated_design(rng, ROWS + 2000, COLUMNS, CORRELATION), [ROWS])
    beta = np.zeros(COLUMNS)
    beta[rng.choice(COLUMNS, SIGNALS[signal], replace=False)] = rng.choice([-1, 1], SIGNALS[signal])
    beta *= 2 / np.std(new @ beta)
    y = x @ beta + rng.standard_normal(ROWS)
    errors = {}
    for name, (prior, method) in METHODS.items():
        fit = br.BayesianRegressor(prior, method=method, random_state=seed, **SHORT_RUN).fit(x, y)
        errors[name] = np.mean((fit.predict(new) - new @ beta) ** 2)
    return errors


def prediction(page: Page) -> None:
    """Compare the methods on the same data sets."""
    jobs = list(itertools.product(SIGNALS, range(10 if page.quick else 60)))
    errors = pd.DataFrame(page.map(prediction_errors, jobs), [signal for signal, _ in jobs])
    contests = [("dense", "ridge", rival) for rival in ("lasso, mode", "horseshoe")]
    contests += [
        ("sparse", rival, "ridge") for rival in ("lasso, mode", "lasso, mean", "horseshoe")
    ]
    for signal, winner, loser in contests:
        gain = errors.loc[signal, loser] - errors.loc[signal, winner]
        statement = f"On a {signal} signal, “{winner}” beats “{loser}” by over 2 standard errors"
        page.check(statement, gain.mean() > 2 * gain.sem(), f"{gain.mean():.2f} ± {gain.sem():.2f}")
    caption = (
        f"{ROWS} rows and {COLUMNS} columns, with neighbours correlated at {CORRELATION}. Means of "
        f"{len(jobs) // 2} data sets, ± 2 standard errors. All are posterior means under default "
        "priors, except the lasso's mode, whose λ is cross-validated."
    )
    axes = page.figure("prediction", caption, 1, 2, size=(9.5, 3.2), sharex=True, sharey=True)
    for ax, (signal, count) in zip(axes, SIGNALS.items(), strict=True):
        found = errors.loc[signal].iloc[:, ::-1]
        ax.barh(found.columns, found.mean(), xerr=2 * found.sem(), color=COLOURS[5])
        ax.set(title=f"{count} of {COLUMNS} columns matter", xlabel="Excess squared error / σ²")
    page.table("errors", "Excess squared error / σ².", errors.groupby(level=0).mean().T, ".2f")


def run(page: Page) -> None:
    """Test the three claims in turn."""
    correlated_group(page)
    saturation(page)
    prediction(page)

"""Adaptive lasso.

The lasso biases large coefficients. Zou's (2006) adaptive lasso, which is `Laplace` with penalty
factors from a pilot fit, approaches the oracle's support and error as n grows.
"""

import itertools

import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg.plots.style import GUIDE, line_style
from reports.page import Page
from reports.simulation import SHORT_RUN, correlated_design

TRUTH, SIGMA = np.array([3, 1.5, 0, 0, 2, 0, 0, 0]), 3.0
SUPPORT = TRUTH != 0


def measure(n: int, seed: int) -> pd.DataFrame:
    """Fit one data set by each method. The oracle is least squares on the true support."""
    rng = np.random.default_rng([n, seed])
    x = correlated_design(rng, n, len(TRUTH), 0.5)
    y = x @ TRUTH + SIGMA * rng.standard_normal(n)

    def model(
        prior: str | br.Prior, method: str = "map", **options: object
    ) -> br.BayesianRegressor:
        return br.BayesianRegressor(prior, method=method, random_state=seed, **options)

    pilot, oracle = model("flat").fit(x, y), np.zeros(len(TRUTH))
    oracle[SUPPORT] = model("flat").fit(x[:, SUPPORT], y).coef_
    # The oracle property needs a λ that grows without bound, but more slowly than √n.
    zou = br.Laplace(2 * pilot.sigma_**2 * np.log(n))
    # This λ gives AdaptiveLaplace about the same threshold, √log n standard errors.
    matched = 1.5 * pilot.sigma_ * np.sqrt(n * np.log(n))
    models = {
        "lasso": model("lasso"),
        "Zou's adaptive lasso": model(zou, penalty_factor=1 / abs(pilot.coef_), standardize=False),
        "AdaptiveLaplace, mode": model(br.AdaptiveLaplace(matched)),
        "AdaptiveLaplace, mean": model("adaptive_lasso", "sample", **SHORT_RUN),
    }
    beta = pd.DataFrame({name: each.fit(x, y).coef_ for name, each in models.items()}).T
    return pd.DataFrame(
        {
            "bias": (beta - oracle).loc[:, SUPPORT].mean(axis=1) * np.sqrt(n) / SIGMA,
            "support": ((beta != 0) == SUPPORT).all(axis=1),
            "error": ((beta - TRUTH) ** 2).sum(axis=1),
            "oracle": np.sum((oracle - TRUTH) ** 2),
        }
    )


def run(page: Page) -> None:
    """Follow each method as n grows."""
    sizes, replicates = ([50, 3200], 30) if page.quick else ([50, 200, 800, 3200, 12800], 150)
    jobs = list(itertools.product(sizes, range(replicates)))
    found = pd.concat(page.map(measure, jobs), keys=jobs, names=["n", "seed", "method"])
    groups = found.astype(float).groupby(["method", "n"], sort=False)
    table = groups.mean()
    table["error"] /= table.pop("oracle")
    lasso, zou = table.loc["lasso"], table.loc["Zou's adaptive lasso"]
    scores = lasso["bias"] / groups.sem().loc["lasso", "bias"]
    statement = "At every n the lasso biases the large coefficients down, by over 3 standard errors"
    page.check(statement, scores < -3, f"at least {-scores.max():.1f}")
    (_, first), (_, last) = zou.iloc[[0, -1]].iterrows()
    page.check(
        "Zou's share of exact supports rises to over 85%",
        last["support"] > max(0.85, first["support"]),
        f"{first['support']:.0%} to {last['support']:.0%}",
    )
    page.check(
        "Its squared error falls to within 20% of the oracle's",
        last["error"] < min(1.2, first["error"]),
        f"{first['error']:.2f} to {last['error']:.2f} times",
    )
    support, error = lasso.iloc[-1][["support", "error"]]
    measured = f"{support:.0%}, and {error:.2f} times"
    page.check("The lasso reaches neither", support < 0.85 and error > 1.2, measured)

    caption = (
        f"β = (3, 1.5, 0, 0, 2, 0, 0, 0), σ = 3, and {replicates} data sets at each n. Grey is the "
        "oracle. The lasso cross-validates λ. Zou's λ is 2σ² log n, with σ from the pilot, and "
        "the mode of `AdaptiveLaplace` has 1.5σ√(n log n). Its posterior mean learns λ, and has no "
        "zeros."
    )
    labels = [
        "Bias of the large coefficients × √n / σ",
        "Share of exact supports",
        "Squared error / the oracle's",
    ]
    axes = page.figure("oracle", caption, 1, 3, size=(10, 3.8))
    for ax, column, label, ideal in zip(axes, table, labels, [0, 1, 1], strict=True):
        for index, (method, values) in enumerate(table[column].unstack(sort=False).iterrows()):
            ax.semilogx(values, marker="osD^"[index], ms=4, label=method, **line_style(index))
        ax.axhline(ideal, **GUIDE)
        ax.set(xlabel="Rows n", ylabel=label)
    handles = axes[0].get_legend_handles_labels()
    page.figures["oracle"].legend(*handles, loc="outside upper center", ncols=4, frameon=False)
    page.table("means", "The numbers of the three panels.", table.sort_index(), ".2f")

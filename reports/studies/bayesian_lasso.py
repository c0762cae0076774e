"""Bayesian lasso.

The fits reproduce Park & Casella's (2008) analysis of the diabetes data: the marginal-likelihood λ
of 0.237, the posterior of λ, and the coefficients' intervals.
"""

import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg.plots.style import COLOURS, GUIDE
from bayesreg.results.record import Fit
from reports import datasets
from reports.page import Page

DRAWS = 125_000
LEVELS = {"2.5%": 0.025, "median": 0.5, "97.5%": 0.975}
BEST_LAMBDA, LAMBDA_QUANTILES, RELATIVE_SIZE = 0.237, [0.139, 0.279, 0.486], 0.59
# Read off the paper's Figure 2, so these carry its Monte Carlo error as well.
FIGURE_2 = np.transpose(
    [
        [-111.8, -334.2, 393.4, 180.4, -579.2, -274.5, -381.4, -129.3, 332.3, -51.1],
        [-3.9, -214.7, 522.4, 307.6, -173.3, -1.6, -152.2, 90.5, 523.3, 62.6],
        [104.0, -94.2, 654.1, 437.0, 128.7, 341.7, 69.8, 349.8, 732.7, 188.9],
    ]
)


def sample(tau: float | br.GammaPrecision, draws: int) -> Fit:
    """Fit the paper's model, whose λ is 1/τ on columns of unit length."""
    model = br.BayesianRegressor(
        br.Laplace(tau=tau), standardize=False, draws=draws, random_state=0
    )
    return model.fit(*datasets.diabetes()).result_


def likeliest_lambda(draws: int) -> float:
    """Maximise the marginal likelihood by EM. Its slope in λ is p/λ − E[Σ|β|/σ | y]."""
    rate = 1.0
    for count in [1000] * 8 + [draws] * 2:
        found = sample(1 / rate, count).draws("EM")
        rate = 1 / np.mean(np.abs(found.beta) / found.sigma[:, None])
    return rate


def run(page: Page) -> None:
    """Compare each number with the paper's."""
    X, y = datasets.diabetes()
    best = likeliest_lambda(10_000 if page.quick else DRAWS)
    page.at_most(f"Marginal likelihood gives λ = {best:.4f}, near 0.237", best - BEST_LAMBDA, 0.002)

    learned = sample(br.GammaPrecision(1.0, 1.78), DRAWS)
    rates = 1 / learned.posterior("λ").scalars["tau"].ravel()
    quantiles = np.quantile(rates, list(LEVELS.values()))
    statement = "Under λ² ~ Gamma(1, rate 1.78), λ's median and 95% interval are the paper's"
    page.at_most(statement, quantiles - LAMBDA_QUANTILES, 0.005)

    beta = sample(1 / BEST_LAMBDA, DRAWS).draws("intervals").beta
    intervals = pd.DataFrame(np.quantile(beta, list(LEVELS.values()), axis=0).T, X.columns, LEVELS)
    gaps = (intervals - FIGURE_2).div(beta.std(axis=0), axis=0)
    page.at_most("The intervals are those of its Figure 2, in posterior deviations", gaps, 0.1)
    least = br.BayesianRegressor("flat", method="map").fit(X, y).coef_
    size = intervals["median"].abs().sum() / np.abs(least).sum()
    page.at_most("The medians' Σ|β| is 0.59 of least squares'", size - RELATIVE_SIZE, 0.005)

    caption = "Left: medians and 95% intervals at λ = 0.237. Right: the posterior of λ."
    left, right = page.figure("posterior", caption, 1, 2, size=(9.5, 4.4), width_ratios=[3, 2])
    rows = np.arange(10)
    for shift, marker, label, found in [
        (-0.15, "o", "ours", intervals),
        (0.15, "s", "paper", FIGURE_2),
    ]:
        low, middle, high = np.transpose(np.asarray(found))
        left.errorbar(
            middle, rows + shift, None, [middle - low, high - middle], marker, ms=4, label=label
        )
    left.plot(least, rows, "kx", label="least squares")
    left.axvline(0, **GUIDE)
    left.set_yticks(rows, X.columns)
    left.set(xlabel="Coefficient of a unit-length column", ylim=(9.6, -0.6))
    left.legend(loc="upper left")
    right.hist(rates, np.linspace(0, 0.7, 57), density=True, alpha=0.5, label="ours")
    lines = {"transform": right.get_xaxis_transform(), "color": COLOURS[1], "linestyle": "--"}
    right.vlines(LAMBDA_QUANTILES, 0, 0.82, label="paper's median and 95% interval", **lines)
    right.set(xlabel="Park & Casella's λ = 1/τ", ylabel="Posterior density", ylim=(0, 5.9))
    right.legend(loc="upper right")
    table = pd.DataFrame([quantiles, LAMBDA_QUANTILES], ["ours", "paper"], LEVELS)
    page.table("lambda", "The posterior of λ.", table, ".4f")
    page.table("intervals", "The coefficients at λ = 0.237.", intervals, ".1f")

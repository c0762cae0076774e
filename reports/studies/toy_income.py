"""Toy income.

The flat prior reproduces R's regression of income on two nearly collinear predictors. Three
classical routes give the same ridge, and the condition number falls as λ grows.
"""

import itertools

import numpy as np
import pandas as pd

import bayesreg as br
from reports import datasets
from reports.page import Page

PUBLISHED = pd.DataFrame(
    {
        "coefficient": [5164.91258, 81.57009, 0.46221],
        "standard error": [1797.73137, 3.26427, 0.08139],
    },
    index=["intercept", "weekend_expend", "taxes"],
)
SIGMA, R_SQUARED, CONDITION = 2627, 0.9978, 13.5
EIGENVALUES_WITH_ONES = [424553523992.9211, 3430995.078305, 2.134585]
CENTRED_SINGULAR_VALUES = [219214.1817, 804.3857]


def check_regression(page: Page, X: pd.DataFrame, y: pd.Series) -> None:
    """Compare the fit, and the spread of its draws, with the published table."""
    mode = br.BayesianRegressor("flat", method="map").fit(X, y)
    with_ones = X.assign(intercept=1.0)[PUBLISHED.index]
    raw = br.collinearity(with_ones, standardize=False, fit_intercept=False)
    errors = np.sqrt(raw.variance(0, mode.sigma_)["least_squares"])
    found = pd.DataFrame({"coefficient": [mode.intercept_, *mode.coef_], "standard error": errors})
    page.at_most("Coefficients and standard errors match to 5 decimals", found - PUBLISHED, 5e-6)
    fit = round(mode.sigma_), round(mode.score(X, y), 4)
    page.check("So do σ and R², as printed", fit == (SIGMA, R_SQUARED), f"{fit[0]} and {fit[1]}")

    draws = br.BayesianRegressor("flat", draws=50_000, random_state=0).fit(X, y).result_.draws("")
    # The posterior is t with 97 degrees of freedom, and a standard error is its scale.
    found["posterior scale"] = np.c_[draws.intercept, draws.beta].std(axis=0) * np.sqrt(95 / 97)
    gaps = (found["posterior scale"] / errors - 1) * np.sqrt(2 * len(draws.beta))
    page.at_most("The posterior's scales are the standard errors, in Monte Carlo errors", gaps, 3.5)
    page.table("regression", "The regression.", PUBLISHED.add_prefix("R's ").join(found), ".5f")

    centred = br.collinearity(X, standardize=False).singular_values
    ratios = np.r_[
        raw.singular_values**2 / EIGENVALUES_WITH_ONES, centred / CENTRED_SINGULAR_VALUES
    ]
    page.at_most("The spectra match, with a column of ones and centred", ratios - 1, 1e-6)


def check_ridge(page: Page, X: pd.DataFrame, y: pd.Series) -> None:
    """Compute ridge in three classical ways, and follow the condition number."""
    spectrum, lams = br.collinearity(X), np.geomspace(1e3, 1e-2, 21)
    z, centred = ((X - X.mean()) / spectrum.scale).to_numpy(), (y - y.mean()).to_numpy()
    directions, d = spectrum.directions.to_numpy(), spectrum.singular_values.to_numpy()
    gaps, conditions = [], []
    for lam, ours in zip(lams, br.path(X, y, "ridge", lams).coef, strict=True):
        appended = np.vstack([z, np.sqrt(lam) * np.eye(2)])
        routes = [
            np.linalg.solve(z.T @ z + lam * np.eye(2), z.T @ centred),
            directions @ ((z @ directions).T @ centred / (d**2 + lam)),
            np.linalg.lstsq(appended, np.r_[centred, 0, 0])[0],
        ]
        gaps.append(np.divide(routes, ours * spectrum.scale.to_numpy()) - 1)
        conditions.append(spectrum.condition_at(lam))
    page.at_most("Normal equations, SVD and appended rows give our ridge", gaps, 1e-10)
    page.at_most("The condition number is 13.5", spectrum.condition_number - CONDITION, 0.05)
    measured = f"{conditions[-1]:.1f} down to {conditions[0]:.2f}"
    page.check("It falls as λ grows", np.diff(conditions) > 0, measured)

    caption = (
        "The standardised predictors. Centring a design that includes the column of ones would "
        "give a zero singular value, but that infinite condition number is an artefact."
    )
    left, right = page.figure("spectrum", caption, 1, 2, size=(9.5, 3.5))
    left.semilogx(lams, conditions)
    left.set(xlabel="Penalty λ", ylabel="Condition number with √λ·I appended", ylim=(0, None))
    spectrum.plot_variance(10.0, right).set(title="At λ = 10", ylim=(-1, 2.5))


def run(page: Page) -> None:
    """Draw the data, then check the regression and ridge."""
    X, y = datasets.toy_income()
    table = X.join(y) / 1000
    grid = page.figure("pairs", "The data, in thousands.", 3, 3, size=(6.5, 6), sharex="col")
    for (i, down), (j, across) in itertools.product(enumerate(table), repeat=2):
        ax = grid[i, j]
        if i == j:
            ax.hist(table[down], 12, color="0.6")
            ax.set_yticks([])
        else:
            ax.plot(table[across], table[down], ".", ms=4)
            ax.text(
                0.05, 0.88, f"r = {table[across].corr(table[down]):.3f}", transform=ax.transAxes
            )
        ax.set(xlabel=across if i == 2 else "", ylabel=down if j == 0 else "")
    check_regression(page, X, y)
    check_ridge(page, X, y)

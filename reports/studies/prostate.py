"""Prostate.

The fits reproduce Table 3.3 of The Elements of Statistical Learning with its test errors, and the
lasso path is that of least angle regression.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import lars_path

import bayesreg as br
from reports import datasets
from reports.page import Page

# The intercept, the eight slopes, the test error and its standard error.
TABLE_3_3 = {
    "least squares": [2.465, .680, .263, -.141, .210, .305, -.288, -.021, .267, .521, .179],
    "best subset":   [2.477, .740, .316,     0,    0,    0,     0,     0,    0, .492, .143],
    "ridge":         [2.452, .420, .238, -.046, .162, .227,     0,  .040, .133, .492, .165],
    "lasso":         [2.468, .533, .169,     0, .002, .094,     0,     0,    0, .479, .164],
}  # fmt: skip
RIDGE_LAM, LASSO_LAM = 24.17643, 2 * 67 * 0.209045


def book_fits(X: pd.DataFrame, y: pd.Series) -> dict[str, list[float]]:
    """Return the intercept and slopes of each method, by the recipes that match the book."""

    def mode(prior: str | br.Prior, columns: int = 8) -> list[float]:
        fit = br.BayesianRegressor(prior, method="map").fit(X.iloc[:, :columns], y)
        return [fit.intercept_, *fit.coef_, *[0.0] * (8 - columns)]

    ridge = br.BayesianRegressor(br.Normal(RIDGE_LAM), standardize=False, fit_intercept=False)
    return {
        "least squares": mode("flat"),
        "best subset": mode("flat", columns=2),
        "ridge": [y.mean(), *ridge.set_params(random_state=0).fit(X, y - y.mean()).coef_],
        "lasso": mode(br.Laplace(LASSO_LAM)),
    }


def run(page: Page) -> None:
    """Rebuild the table, and draw the paths."""
    X, y, train = datasets.prostate()
    X = (X - X.mean()) / X.std()
    table = pd.DataFrame(book_fits(X[train], y[train]), ["intercept", *X])
    losses = (X[~train].assign(intercept=1.0) @ table).sub(y[~train], axis=0) ** 2
    table.loc["test error"], table.loc["standard error"] = losses.mean(), losses.sem()
    for method, published in TABLE_3_3.items():
        page.at_most(f"The {method} column matches to 3 decimals", table[method] - published, 5e-4)
    caption = (
        "Table 3.3 of Hastie, Tibshirani & Friedman, on the data of Stamey et al. (1989). Columns "
        "are standardised on all 97 rows, and fitted on the book's 67. Ridge has 5 degrees of "
        "freedom, and centres y but not the training columns. The lasso standardises them again, "
        "and its λ was found by matching the table. The best subset is the book's choice, refitted."
    )
    page.table("table_3_3", caption, table, ".3f")

    X, y = X[train], y[train]
    scale = X.std(ddof=0).to_numpy()
    z = (X - X.mean()).to_numpy() / scale
    alphas, _, knots = lars_path(z, (y - y.mean()).to_numpy(), method="lasso")
    exact = br.path(X, y, "lasso", 2 * len(y) * alphas, tol=0)
    statement = f"The lasso path equals `lars_path` at its {len(alphas)} knots"
    page.at_most(statement, exact.coef * scale - knots.T, 1e-8)

    caption = "The training rows. The circles on the lasso path are the knots of `lars_path`."
    (ridge, lasso), (bayes, curve) = page.figure("paths", caption, 2, 2, size=(11, 7.4))
    br.path(X, y, "ridge").plot(ridge, against="df").set_title("Ridge")
    exact.plot(lasso, against="t").set_title("Lasso")
    lasso.plot(np.abs(knots).sum(axis=0), knots.T / scale, "ko", ms=3, mfc="none", mew=0.6)
    sampled = br.path(X, y, "lasso", posterior=True, n_lams=5 if page.quick else 40)
    sampled.plot(bayes, most=3).set_title("Bayesian lasso")
    br.path(X, y, "lasso").plot_cv(curve).set_title("Choosing the lasso's λ")

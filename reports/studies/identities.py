"""The two identities.

At any λ, the Normal posterior mean is ridge and the Laplace posterior mode is the lasso. The
Laplace posterior mean is not sparse, and `pm.find_MAP` does not find the lasso.
"""

import itertools

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LassoLars, Ridge

import bayesreg as br
from bayesreg.numerics.diagnostics import diagnose
from bayesreg.plots.style import COLOURS, GUIDE
from reports import datasets
from reports.page import Page
from reports.simulation import Floats

DATA = {
    "prostate": datasets.prostate,
    "diabetes": datasets.diabetes,
    "wide diabetes": datasets.diabetes_wide,
}
SHARES = [0.01, 0.03, 0.1, 0.3, 0.9]
"""Penalties, as shares of the least λ that makes the lasso zero."""
SHOWN = ("prostate", 0.3)


def estimates(name: str, share: float, through_pymc: bool) -> pd.DataFrame:
    """Estimate the coefficients of standardised data in every way."""
    X, y = ((part - part.mean()) / part.std(ddof=0) for part in DATA[name]()[:2])
    lam = share * 2 * np.abs(X.T @ y).max()

    def fit(prior: br.Prior, **options: object) -> br.BayesianRegressor:
        return br.BayesianRegressor(prior, random_state=0, n_jobs=1, **options).fit(X, y)

    ridge, lasso = Ridge(lam).fit(X, y).coef_, LassoLars(lam / (2 * len(y))).fit(X, y).coef_
    normal, mode = fit(br.Normal(lam)), fit(br.Laplace(lam), method="map")
    found = {"ridge": ridge, "normal mean": normal.coef_, "draws z": z_scores(normal, ridge)}
    found |= {"lasso": lasso, "mode": mode.coef_, "mean": fit(br.Laplace(lam)).coef_}
    if through_pymc:
        import pymc as pm

        found["NUTS z"] = z_scores(fit(br.Normal(lam), engine="pymc"), ridge)
        found["PyMC mode"] = fit(br.Laplace(lam), method="map", engine="pymc").coef_
        options = {"jitter": False, "return_inferencedata": True, "progressbar": False}
        point = pm.find_MAP(model=mode.to_pymc(X, y), **options)
        found["find_MAP"] = point.posterior["beta"].values.ravel()
    return pd.DataFrame(found, X.columns).assign(lam=lam)


def z_scores(model: br.BayesianRegressor, expected: Floats) -> Floats:
    """Return the errors of the draws' means, in Monte Carlo standard errors."""
    draws = model.result_.estimate.beta
    return (draws.mean((0, 1)) - expected) / draws.std((0, 1)) * np.sqrt(diagnose(draws).ess_bulk)


def run(page: Page) -> None:
    """Compare both engines with scikit-learn's ridge and its least-angle lasso."""
    cases = list(itertools.product(DATA, SHARES[1::2] if page.quick else SHARES))
    in_pymc = [SHOWN] if page.quick else [case for case in cases if case[1] == SHOWN[1]]
    results = page.map(estimates, [(*case, case in in_pymc) for case in cases])
    found = pd.concat(results, keys=cases, names=["data", "share", "predictor"])
    pymc = found.dropna()

    scores = np.r_[found["draws z"], pymc["NUTS z"]]
    modes = np.r_[found["mode"], pymc["PyMC mode"]]
    lasso, missed = np.r_[found["lasso"], pymc["lasso"]], pymc["find_MAP"] - pymc["lasso"]
    page.at_most("The exact Normal mean is ridge", found["normal mean"] - found["ridge"], 1e-8)
    statement = "So is the mean of native and of NUTS draws, in Monte Carlo standard errors"
    page.at_most(statement, scores, stats.norm.isf(0.005 / len(scores)))
    page.at_most("The Laplace mode of both engines is the lasso", modes - lasso, 1e-8)
    # Least angle regression leaves rounding error where it drops a column.
    zeros = np.abs(lasso) < 1e-12
    page.check("It has the same zeros", (modes == 0) == zeros, f"{np.sum(modes == 0)} zeros")
    statement = "The Laplace mean has no zeros"
    page.check(statement, found["mean"] != 0, f"{np.sum(found['mean'] == 0)} zeros")
    measured = f"off by up to {missed.abs().max():.2g}, {np.sum(pymc['find_MAP'] == 0)} zeros"
    page.check("`pm.find_MAP` misses the lasso by over 1e-4", missed.abs().max() > 1e-4, measured)

    caption = (
        "Left: every coefficient of every case. Right: the prostate data at one λ, where the mode "
        "has exact zeros and the mean has none. X and y are standardised."
    )
    left, right = page.figure("coefficients", caption, 1, 2, size=(9.5, 4.2))
    left.axline((0, 0), slope=1, **GUIDE)
    left.plot(found["lasso"], found["mean"], "^", ms=4, color=COLOURS[2], label="Laplace mean")
    left.plot(found["ridge"], found["normal mean"], "s", ms=4, label="Normal mean")
    left.plot(found["lasso"], found["mode"], "o", ms=3, label="Laplace mode")
    left.set(xlabel="scikit-learn's ridge or lasso", ylabel="Bayesian estimate")
    shown = results[cases.index(SHOWN)][::-1]
    right.axvline(0, **GUIDE)
    right.plot(shown["lasso"], shown.index, "ko", ms=11, mfc="none", label="lasso")
    right.plot(shown["PyMC mode"], shown.index, "o", color=COLOURS[1], label="Laplace mode")
    right.plot(shown["mean"], shown.index, "^", color=COLOURS[2], label="Laplace mean")
    right.plot(shown["find_MAP"], shown.index, "x", color=COLOURS[0], label="pm.find_MAP")
    right.set_xlabel(f"Coefficient at λ = {shown['lam'].iloc[0]:.3g}")
    left.legend()
    right.legend()

    gaps = found[["mode", "PyMC mode", "find_MAP", "mean"]].sub(found["lasso"], axis=0).abs()
    table = gaps.assign(λ=found["lam"]).groupby(["data", "λ"], sort=False).max()
    page.table(
        "gaps", "The largest distance of each Laplace estimate from the lasso.", table, ".3g"
    )

"""Geometry.

The diamond's corners give exact zeros, and the disc gives none. The penalty λ and the constraint's
size t correspond one to one.
"""

import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg.plots.style import line_style
from reports import datasets
from reports.page import Page
from reports.simulation import Floats, correlated_design

NORMS = {"ridge": 2, "lasso": 1}


def best_on_boundary(z: Floats, y: Floats, t: float, norm: int) -> Floats:
    """Search the edge of Σ|β|^norm ≤ t by brute force. The corners are among the points."""
    angle = np.linspace(0, 2 * np.pi, 40_001)
    rays = np.round([np.cos(angle), np.sin(angle)], 12)
    points = rays * (t / np.sum(np.abs(rays) ** norm, axis=0)) ** (1 / norm)
    excess = np.sum(points * (z.T @ z @ points - 2 * (z.T @ y)[:, None]), axis=0)
    return points[:, excess.argmin()]


def constrained(prior: str, seed: int) -> dict[str, float]:
    """Solve a random problem of two columns at half the length of least squares, both ways."""
    rng, norm = np.random.default_rng(seed), NORMS[prior]
    x = correlated_design(rng, 30, 2, 0.5)
    z, y = (x - x.mean(axis=0)) / x.std(axis=0), x @ rng.normal(size=2) + rng.normal(size=30)
    t = br.size_for_lam(z, y, 0.0, prior) / 2**norm
    beta = br.path(z, y, prior, [br.lam_for_size(z, y, t, prior)], tol=0).coef[0]
    searched = best_on_boundary(z, y, t, norm)
    gap = np.linalg.norm(beta - searched) / np.linalg.norm(beta)
    return {"gap": gap, "zero": not beta.all(), "corner": not searched.all()}


def draw_pictures(page: Page, X: pd.DataFrame, y: pd.Series) -> None:
    """Draw the two regions with their posteriors, and the priors behind them."""
    caption = (
        "Two predictors of the prostate data. The contours touch the disc at no special point, and "
        "the diamond at a corner. Only the mode has that zero: the draws and their mean do not."
    )
    axes = page.figure("regions", caption, 1, 2, size=(10, 4.5), sharey=True)
    for ax, prior in zip(axes, [br.Normal(lam=60.0), br.Laplace(lam=45.0)], strict=True):
        fit = br.BayesianRegressor(prior, random_state=0).fit(X, y)
        br.plots.geometry(fit, ax=ax)
        ax.set_title(f"{type(prior).__name__} prior: {prior.name}, λ = {prior.lam:g}")
        ax.set(xlim=(-0.7, 1.25), ylim=(-0.7, 0.8))
        ax.get_legend().remove()
    legend = {"loc": "outside lower center", "ncols": 6, "frameon": False}
    page.figures["regions"].legend(*ax.get_legend_handles_labels(), **legend)
    caption = "Each prior at σ = τ = 1, its tails, and what the data make of the Laplace prior."
    linear, tails, update = page.figure(
        "priors", caption, 1, 3, size=(11, 3.6), width_ratios=[4, 3, 3]
    )
    br.plots.prior_densities(ax=linear)
    br.plots.prior_densities(ax=tails, limit=10, log=True)
    tails.get_legend().remove()
    br.plots.prior_posterior(fit, X.columns[1], update)


def run(page: Page) -> None:
    """Compare the penalised form with a search of the constraint's edge."""
    seeds = range(20 if page.quick else 200)
    disc, diamond = (pd.DataFrame(page.map(constrained, [(p, s) for s in seeds])) for p in NORMS)
    statement = "The mode at t's λ is the best point on the region's edge, relative to its length"
    page.at_most(statement, [disc["gap"], diamond["gap"]], 2e-4)
    zeros, agree = diamond["zero"].sum(), diamond["zero"].equals(diamond["corner"])
    statement = "The lasso has a zero exactly when that point is a corner"
    page.check(statement, zeros and agree, f"in {zeros} of {len(seeds)} random problems")
    page.check("Ridge never has one", ~disc["zero"], f"in {disc['zero'].sum()} of {len(seeds)}")

    X, y, _ = datasets.prostate()
    draw_pictures(page, X[["lcavol", "lcp"]], y)
    caption = "All eight predictors. Past the λ that empties the lasso, every λ gives t = 0."
    ax, sizes = page.figure("sizes", caption, size=(6, 3.4)), {}
    lams = pd.Index(np.geomspace(150, 0.1, 6 if page.quick else 30), name="λ")
    for index, prior in enumerate(NORMS):
        sizes[prior] = t = br.path(X, y, prior, lams, tol=0).size
        back = np.array([br.lam_for_size(X, y, size, prior) for size in t])
        page.check(f"For {prior}, t falls strictly as λ grows", np.diff(t) > 0, f"{len(t)} values")
        page.at_most(f"For {prior}, λ comes back from t", back / lams - 1, 1e-6)
        ax.semilogx(lams, t, label=f"{prior}, t = {['Σβ²', 'Σ|β|'][index]}", **line_style(index))
    ax.set(xlabel="Penalty λ", ylabel="Size of the constraint, t")
    ax.legend()
    page.table("sizes", "Some of the sizes.", pd.DataFrame(sizes, lams).iloc[::5])

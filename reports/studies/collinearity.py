"""Collinearity.

With x₁ ≈ 5x₂, small noise in y swings least squares, whose variance is σ²(XᵀX)⁻¹, and barely moves
ridge. Ridge adds λ to each eigenvalue, shrinks the weakest direction most, and trades bias for
variance.
"""

import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg.plots.style import COLOURS, line_style
from reports.page import Page
from reports.simulation import Floats

TRUTH, SIGMA, LAM = np.array([0.3, 1.0]), 0.5, 1.0
LAMS = np.geomspace(1e-4, 100, 49)


def fit(prior: str | br.Prior, X: pd.DataFrame, y: Floats) -> Floats:
    """Return the slopes at the mode."""
    return br.BayesianRegressor(prior, method="map").fit(X, y).coef_


def draw_planes(page: Page, X: pd.DataFrame, slopes: dict[str, Floats]) -> None:
    """Draw the planes of several data sets, and the line that the data lie on."""
    caption = (
        "The planes fitted to six draws of the noise. The data (black, without their noise) pin "
        "down only a line, and least squares pivots about it."
    )
    axes = page.figure("planes", caption, 1, 2, size=(9.5, 4.6), subplot_kw={"projection": "3d"})
    along, across = np.meshgrid([-2.2, 2.2], [-1.0, 1.0])
    x1, x2 = 5 * along, along + across
    for ax, (name, found) in zip(axes, slopes.items(), strict=True):
        ax.computed_zorder = False
        for (first, second), colour in zip(found[:6], COLOURS, strict=False):
            ax.plot_surface(
                x1, x2, first * x1 + second * x2, color=(colour, 0.2), ec=colour, shade=False
            )
        ax.plot(X["x₁"], X["x₂"], X @ TRUTH, "k.")
        ax.set(title=name, xlabel="x₁", ylabel="x₂", zlabel="y", zlim=(-12, 12))
        ax.view_init(elev=22, azim=12)
        ax.set_box_aspect(None, zoom=1.0)
        ax.locator_params(nbins=4)


def run(page: Page) -> None:
    """Fit the same design to many draws of the noise."""
    rng, replicates = np.random.default_rng(0), 150 if page.quick else 2000
    line = np.linspace(-2, 2, 30)
    X = pd.DataFrame({"x₁": 5 * line + 0.1 * rng.standard_normal(30), "x₂": line})
    responses = X.to_numpy() @ TRUTH + SIGMA * rng.standard_normal((replicates, 30))
    least = np.array([fit("flat", X, y) for y in responses])
    ridge = np.array([fit(br.Normal(LAM), X, y) for y in responses])
    spectrum = br.collinearity(X)

    swing = least.std(axis=0) / ridge.std(axis=0)
    page.check("Least squares swings over 10 times as far", swing > 10, f"{swing.min():.0f} times")
    theory = spectrum.variance(LAM, SIGMA)
    formula = SIGMA**2 * np.diag(np.linalg.inv((X - X.mean()).T @ (X - X.mean())))
    page.at_most("`collinearity` gives σ²(XᵀX)⁻¹", theory["least_squares"] / formula - 1, 1e-8)
    seen = pd.DataFrame(np.var([least, ridge], axis=1, ddof=1).T, X.columns, theory.columns)
    errors = (seen / theory - 1) / np.sqrt(2 / (replicates - 1))
    page.at_most("Both simulated variances match it, in standard errors", errors, 3.5)

    z = X / X.std(ddof=0)
    eigenvalues = np.linalg.eigvalsh(29 * z.cov() + LAM * np.eye(2))[::-1]
    page.at_most("Ridge adds λ to each d²", eigenvalues - spectrum.singular_values**2 - LAM, 1e-8)
    rotate = spectrum.directions.T * spectrum.scale
    kept = (rotate @ ridge[0]) / (rotate @ least[0])
    page.at_most("Each direction keeps d²/(d² + λ)", kept - spectrum.shrinkage(LAM), 1e-8)
    page.check("The weakest keeps least", kept[2] < kept[1], f"{kept[2]:.3f} against {kept[1]:.3f}")

    # Ridge is linear in y, so its mean is its fit to a response without noise.
    bias = (br.path(X, X @ TRUTH, "ridge", LAMS).to_frame() - TRUTH) ** 2 @ spectrum.scale**2
    variance = [spectrum.variance(lam, SIGMA)["ridge"] @ spectrum.scale**2 for lam in LAMS]
    risk = pd.DataFrame({"bias²": bias, "variance": variance})
    risk["mean squared error"] = total = bias + variance
    page.check(
        "As λ grows variance falls and bias rises, and the error is least in between",
        [*(np.diff(variance) < 0), *(np.diff(bias) > 0), total.min() < total.iloc[[0, -1]].min()],
        f"error {total.min():.3g} at λ = {total.idxmin():.2g}, and {total.iloc[0]:.3g} near 0",
    )

    draw_planes(page, X, {"Least squares": least, f"Ridge, λ = {LAM:g}": ridge})
    caption = f"{replicates:,} draws of the noise, with σ = {SIGMA}. The cross is the truth."
    left, right = page.figure("trade", caption, 1, 2, size=(9.5, 3.8))
    left.plot(*least[:300].T, ".", ms=3, label="least squares")
    left.plot(*ridge[:300].T, "s", ms=3, label=f"ridge, λ = {LAM:g}")
    left.plot(*TRUTH, "k+", ms=12)
    left.set(xlabel="Coefficient of x₁", ylabel="Coefficient of x₂")
    for index, name in enumerate(risk):
        right.loglog(risk[name], label=name, **line_style(index))
    right.set(xlabel="Penalty λ", ylabel="Sum over standardised coefficients")
    left.legend()
    right.legend()
    table = pd.concat([theory.add_suffix(", formula"), seen.add_suffix(", simulated")], axis=1)
    page.table(
        "variances", f"Variances. The condition number is {spectrum.condition_number:.0f}.", table
    )

"""Figures of a design's spectrum."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesreg.plots.style import COLOURS, GUIDE, axes, plain

MOST_ROWS = 20


def plot_spectrum(
    singular_values: pd.Series, shrinkage: pd.Series | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the singular values, and each one times the share of its direction that ridge keeps."""
    ax = axes(ax)
    size = 5 if len(singular_values) <= 50 else 0
    ax.plot(singular_values, "o-", color=COLOURS[0], markersize=size, label="d")
    if shrinkage is not None:
        label = f"d × d²/(d² + λ), {shrinkage.sum():.3g} degrees of freedom"
        ax.plot(singular_values * shrinkage, "s--", color=COLOURS[1], markersize=size, label=label)
        ax.legend(frameon=False)
    ax.set(xlabel="Principal direction", ylabel="Singular value", yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_inflation(inflation: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the columns `least_squares` and `ridge`, for the predictors that are inflated most."""
    ax = axes(ax)
    worst = inflation.nlargest(MOST_ROWS, ["least_squares", "ridge"])[::-1]
    rows, infinite = np.arange(len(worst)), np.isinf(worst["least_squares"].to_numpy())
    ax.plot(worst["least_squares"], rows, "o", color=COLOURS[0], label="least squares")
    ax.plot(worst["ridge"], rows, "s", color=COLOURS[1], label="ridge")
    if infinite.any():
        edge: dict[str, Any] = {
            "transform": ax.get_yaxis_transform(),
            "clip_on": False,
            "color": COLOURS[0],
        }
        ax.plot(np.ones(infinite.sum()), rows[infinite], ">", label="infinite", **edge)
    ax.axvline(1.0, **GUIDE)
    ax.set_yticks(rows, [plain(name) for name in worst.index])
    ax.set(xlabel="Variance, relative to an uncorrelated column's", xscale="log")
    ax.legend()
    return ax

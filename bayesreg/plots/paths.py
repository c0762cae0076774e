"""Coefficient paths and cross-validation curves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesreg.plots.style import COLOURS, GUIDE, axes, line_style, plain
from bayesreg.support.arrays import Floats

AXIS_LABELS = {
    "lam": "Penalty λ",
    "df": "Effective degrees of freedom",
    "t": "Size of the constraint, t",
}
_BAND: dict[str, Any] = {"alpha": 0.15, "linewidth": 0}
_LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small"}


def coefficients(
    x: Floats,
    curves: list[Floats],
    named: dict[int, str],
    ax: Axes | None,
    *,
    against: str,
    standardized: bool,
    prob: float | None,
) -> Axes:
    """Draw paths in grey, and the named ones in colour.

    `curves` holds the mode, followed by the posterior mean and the band's ends if `prob` is given.
    """
    ax, mode = axes(ax, figsize=(7.6, 4.4)), curves[0]
    ax.axhline(0, **GUIDE)
    others = np.setdiff1d(np.flatnonzero(mode.any(axis=0)), list(named))
    segments = [np.column_stack([x, mode[:, j]]) for j in others]
    ax.add_collection(LineCollection(segments, colors="#C4C4C4", linewidths=0.7, zorder=1))
    handles: list[Line2D | Patch] = []
    for rank, (j, name) in enumerate(named.items()):
        style = line_style(rank)
        if prob is not None:
            # Dashes now tell the mean from the mode, which leaves colour to tell the features.
            style["linestyle"] = "-"
            ax.plot(x, curves[1][:, j], color=style["color"], linestyle="--", linewidth=1.2)
            ax.fill_between(x, curves[2][:, j], curves[3][:, j], color=style["color"], **_BAND)
        handles += ax.plot(x, mode[:, j], label=plain(name), **style)
    if prob is not None:
        handles += [
            Line2D([], [], color="#555555", label="mode"),
            Line2D([], [], color="#555555", linestyle="--", label="posterior mean"),
            Patch(color="#555555", label=f"{100 * prob:g}% interval", **_BAND),
        ]
    if against == "lam":
        _log_axis(ax, x)
    ax.autoscale_view()
    unit = " per standard deviation" if standardized else ""
    ax.set(xlabel=AXIS_LABELS[against], ylabel=f"Coefficient{unit}")
    if handles:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), **_LEGEND)
    return ax


def validation(
    lams: Floats,
    error: Floats,
    standard_error: Floats,
    measure: str,
    choices: tuple[float, float],
    ax: Axes | None,
) -> Axes:
    """Draw a cross-validation curve, with the minimum and one-standard-error choices."""
    ax, order = axes(ax), np.argsort(lams)
    lams, error, spread = lams[order], error[order], standard_error[order]
    ax.plot(lams, error, color=COLOURS[0])
    band = {"color": COLOURS[0], "label": "± one standard error", **_BAND}
    ax.fill_between(lams, error - spread, error + spread, **band)
    for k, name in enumerate(("minimum", "within one standard error")):
        ax.axvline(choices[k], label=f"{name}, λ = {choices[k]:.4g}", **line_style(k + 1))
    _log_axis(ax, lams)
    ax.set(xlabel=AXIS_LABELS["lam"], ylabel=f"Cross-validated {measure}")
    ax.legend(**_LEGEND | {"frameon": True, "edgecolor": "none"})
    return ax


def _log_axis(ax: Axes, lams: Floats) -> None:
    if lams.all():
        ax.set_xscale("log")
    elif lams.any():
        ax.set_xscale("symlog", linthresh=lams[lams > 0].min())

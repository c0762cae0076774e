"""What each size of a selection costs in predictive loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayesreg.plots.style import COLOURS, GUIDE, axes, plain
from bayesreg.support.arrays import Floats

NAMED_SIZES = 25
"""With more sizes than this, the predictors' names would overlap."""
_LONGEST_NAME = 22


def plot_selection(
    ranking: Sequence[str], excess: Floats, error: Floats, suggested: int, ax: Axes | None = None
) -> Axes:
    """Draw each size's loss above the full model's, with bars of one standard error."""
    ax = axes(ax)
    # Far past the suggested size the curve is flat, and would squeeze the part that matters.
    sizes = np.arange(min(len(excess), max(NAMED_SIZES, 2 * suggested) + 1))
    ax.axhline(0.0, **GUIDE, linestyle="--", label="Full model")
    style: dict[str, Any] = {"color": COLOURS[0], "marker": "o", "markersize": 4}
    ax.errorbar(
        sizes, excess[sizes], error[sizes], **style, label="Small model, ± 1 standard error"
    )
    ring: dict[str, Any] = {
        "color": COLOURS[1],
        "markersize": 12,
        "fillstyle": "none",
        "markeredgewidth": 2,
    }
    ax.plot(suggested, excess[suggested], "o", **ring, label=f"Suggested size: {suggested}")
    if sizes[-1] <= NAMED_SIZES:
        names = [f"{plain(_shorten(ranking[k - 1]))}  {k}" if k else "0" for k in sizes.tolist()]
        ax.set_xticks(sizes, names, rotation=60, ha="right", rotation_mode="anchor")
        ax.set_xlabel("Predictor added, and the model's size")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("Number of predictors")
    ax.set_ylabel("Held-out log loss above the full model")
    ax.legend(frameon=False, loc="upper right")
    return ax


def _shorten(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"

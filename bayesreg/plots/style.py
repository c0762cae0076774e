"""What all figures share: colours, axes, and labels that stay plain text."""

from typing import Any

from matplotlib.axes import Axes

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe & Ito's palette, which survives colour blindness, with grey for its faint yellow."""
DASHES = ("-", "--", "-.", ":")
GUIDE: dict[str, Any] = {"color": "#888888", "linewidth": 0.8, "zorder": 0}
"""The style of a reference line."""


def plain(text: object) -> str:
    """Return a user's name in a form that matplotlib shows as it is."""
    escaped = str(text).replace("$", r"\$")
    # A legend leaves out any label that starts with an underscore.
    return f" {escaped}" if escaped.startswith("_") else escaped


def line_style(index: int) -> dict[str, Any]:
    """Return a colour and a dash pattern, so that lines differ in print as well."""
    dashes = DASHES[(index + index // len(COLOURS)) % len(DASHES)]
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": dashes}


def axes(ax: Axes | None = None, **figure_options: Any) -> Axes:
    """Return the caller's axes untouched, or those of a new pyplot figure."""
    if ax is None:
        # Not imported earlier: callers who bring their own figure need no global state.
        from matplotlib import pyplot

        options = {"figsize": (6.4, 4.2), "layout": "constrained", **figure_options}
        ax = pyplot.figure(**options).add_subplot()
        ax.set_prop_cycle(color=COLOURS)
        ax.spines[["top", "right"]].set_visible(False)
    return ax

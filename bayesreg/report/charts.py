"""Figures as inline SVG, made without pyplot and leaving matplotlib's settings as they were."""

import io
import re
import threading
import warnings
from collections.abc import Callable

from cycler import cycler
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from bayesreg.plots.style import COLOURS
from bayesreg.report.page import Chart

_STYLE = {
    # Real text lets the browser supply a font for any script, and lets the reader search it.
    "svg.fonttype": "none",
    "svg.hashsalt": "bayesreg",
    "font.size": 9.5,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a94a0",
    "axes.formatter.limits": (-4, 7),
    "legend.frameon": False,
    "xtick.color": "#55606e",
    "ytick.color": "#55606e",
}
_SETTINGS_LOCK = threading.Lock()
"""matplotlib's settings are global, so two reports must not change and restore them at once."""


def chart(
    draw: Callable[[Figure], object], title: str, caption: str = "", height: float = 3.0
) -> Chart:
    """Return what `draw` puts on a new figure, which is narrow enough to read on a phone."""
    buffer = io.StringIO()
    with _SETTINGS_LOCK, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(4.4, height), layout="constrained")
        draw(figure)
        figure.savefig(
            buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    document = buffer.getvalue()
    # Each figure numbers its groups from 1, and the ids of one page must differ.
    svg = re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :])
    return Chart(Markup(svg), title, caption)

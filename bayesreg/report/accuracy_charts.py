"""The figures about predictions. They take plain arrays, and hold none of the user's text."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bayesreg.plots.style import COLOURS, GUIDE
from bayesreg.results.prediction.blocks import spaced
from bayesreg.support.arrays import Floats

DOTS, BINS = 1000, 24


def observed_against_predicted(y: Floats, mean: Floats, figure: Figure) -> None:
    """Draw a dot for each row, or for a spread of them."""
    ax, rows = figure.add_subplot(), spaced(len(y), min(len(y), DOTS))
    ax.plot(mean[rows], y[rows], "o", markersize=3.5, markeredgewidth=0, alpha=0.5)
    ax.axline((np.median(mean),) * 2, slope=1, **GUIDE)
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.locator_params(nbins=5)


def chances_by_class(y: Floats, chance: Floats, weights: Floats, figure: Figure) -> None:
    """Draw the predicted chances of the rows where the event did and did not happen."""
    ax = figure.add_subplot()
    for value, label in ((1, "It happened"), (0, "It did not")):
        counts, edges = np.histogram(chance, 20, (0, 1), weights=weights * (y == value))
        ax.stairs(counts, edges, fill=True, alpha=0.55, label=label)
    ax.set(xlabel="Predicted chance", ylabel="Rows")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend()


def predictive_check(
    y: Floats, simulated: Floats, weights: Floats, whole: bool, figure: Figure
) -> None:
    """Draw the histogram of y over a band of simulated ones, which are in columns."""
    tails = np.quantile(simulated, [0.005, 0.995], method="nearest")
    low, high = min(y.min(), tails[0]), max(y.max(), tails[1])
    if whole:
        step = np.ceil((high - low + 1) / BINS)
        edges = low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
    else:
        edges = np.linspace(low, high, BINS + 1)
    counts = [np.histogram(values, edges, weights=weights)[0] for values in (y, *simulated.T)]
    lower, upper = np.quantile(counts[1:], [0.05, 0.95], axis=0)
    ax = figure.add_subplot()
    ax.stairs(upper, edges, baseline=lower, fill=True, alpha=0.35, label="Invented by the model")
    ax.stairs(counts[0], edges, baseline=None, color="black", linewidth=1.3, label="Real data")
    ax.set(xlabel="Response", ylabel="Rows", ylim=(0, 1.3 * max(upper.max(), counts[0].max())))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=whole))
    ax.legend(loc="upper right", ncols=2, fontsize="small")


def coverage(promised: Floats, achieved: Floats, size: float, figure: Figure) -> None:
    """Draw the coverage of intervals, with the band that chance allows for `size` rows."""
    ax = _unit_square(figure, "Promised share inside the interval", "Actual share")
    reach = 2 * np.sqrt(promised * (1 - promised) / size)
    ax.fill_between(promised, promised - reach, promised + reach, color="#88888840", linewidth=0)
    ax.plot(promised, achieved, color=COLOURS[0], linewidth=2)


def reliability(predicted: Floats, actual: Floats, error: Floats, figure: Figure) -> None:
    """Draw how often the event happened against its predicted chance."""
    ax = _unit_square(figure, "Predicted chance", "How often it happened")
    ax.errorbar(predicted, actual, 2 * error, fmt="o", markersize=4)


def _unit_square(figure: Figure, xlabel: str, ylabel: str) -> Axes:
    ax = figure.add_subplot(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.axline((0, 0), slope=1, **GUIDE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax

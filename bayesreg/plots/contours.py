"""The classic picture: ellipses of equal fit that touch a disc or a diamond."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.integrate import cumulative_trapezoid

from bayesreg.data.matrices import to_dense
from bayesreg.data.rows import Rows
from bayesreg.data.squares import SumOfSquares, reduce_squares
from bayesreg.engines.dispatch import find_mode
from bayesreg.model import Model
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.plots.lookup import as_fit, penalised_column
from bayesreg.plots.style import COLOURS, GUIDE, axes, plain
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats

MOST_DRAWS = 1500
_MARKERS: dict[str, dict[str, Any]] = {
    "least squares": {"marker": "+", "color": "black", "markersize": 10},
    "mode": {"marker": "o", "color": COLOURS[1], "markeredgecolor": "white", "markersize": 12},
    "posterior mean": {"marker": "D", "color": "black", "markersize": 4.5},
}


@dataclass(frozen=True)
class Geometry:
    """What `geometry` drew. Coefficients are on the scale that the penalty sees.

    Attributes
    ----------
    points : DataFrame
        The rows `least squares`, `mode` and, for a sampled fit, `posterior mean`.
    boundary : DataFrame
        The closed curve on which the penalty equals the mode's.
    rss : DataFrame
        The residual sum of squares, with the first coefficient across and the second down.
    draws : DataFrame or None
        The posterior draws that are shown.
    """

    points: pd.DataFrame
    boundary: pd.DataFrame
    rss: pd.DataFrame
    draws: pd.DataFrame | None
    ax: Axes


def geometry(
    estimator: Any,
    first: str | int = 0,
    second: str | int = 1,
    ax: Axes | None = None,
    *,
    draws: bool = True,
) -> Geometry:
    """Draw the residual sum of squares of two coefficients, touching the penalty's region.

    Any other coefficients are held at the mode, so the contact is exact. A learned λ is fixed at
    its posterior median.

    Parameters
    ----------
    estimator : fitted estimator
        A Gaussian model whose prior has a mode.
    first, second : str or int
        The names or positions of two penalised predictors.
    ax : matplotlib axes, optional
    draws : bool, default True
        Lay a sampled fit's draws and their mean over the picture.

    Returns
    -------
    Geometry
    """
    fit = as_fit(estimator)
    pair = [penalised_column(fit, first), penalised_column(fit, second)]
    if pair[0] == pair[1]:
        raise ValueError(f"The picture needs two different predictors, not {first!r} twice.")
    model, mode = _mode_of(fit)
    problem = model.problem
    positions, scale = problem.kept[pair], problem.scale[pair]
    names, solution = [fit.names[j] for j in positions], mode.beta[positions] * scale
    squares = _squares_about(model, mode, pair)
    step = np.linalg.lstsq(squares.root, squares.target)[0]
    points = {"least squares": solution + step, "mode": solution}
    cloud = None
    if draws and isinstance(fit.estimate, Posterior):
        points["posterior mean"] = fit.point[0][positions] * scale
        pooled = fit.estimate.beta[..., positions].reshape(-1, 2) * scale
        cloud = pd.DataFrame(pooled[:: -(-len(pooled) // MOST_DRAWS)], columns=names)

    boundary = pd.DataFrame(_boundary(model, mode.sigma, pair, solution), columns=names)
    table = pd.DataFrame(points, index=names).T
    shown = [boundary, *([] if cloud is None else [cloud.quantile([0.005, 0.995])])]
    # The contour that touches is shown whole, unless collinearity makes it very long.
    spread = np.diag(np.linalg.pinv(squares.root.T @ squares.root))
    reach = np.minimum(np.linalg.norm(squares.root @ step) * np.sqrt(spread), 2 * max(abs(step)))
    shown.append(pd.DataFrame(solution + step + [reach, -reach], columns=names))
    rss = _rss_grid(squares, solution, pd.concat(shown))
    found = Geometry(table, boundary, rss, cloud, axes(ax, figsize=(5.4, 5.4)))
    _draw(found, squares.rss(step), squares.rss(np.zeros(2)), problem.standardize)
    return found


def _mode_of(fit: Fit) -> tuple[Model, Mode]:
    model = fit.model
    if not model.likelihood.quadratic:
        raise ValueError(
            "The contours are those of the residual sum of squares, so they need a Gaussian "
            f"likelihood, not {model.likelihood.name!r}."
        )
    if model.prior.no_mode:
        raise ValueError(
            f"The {model.prior.name} prior has no mode for the contours to touch, because "
            f"{model.prior.no_mode}. prior_posterior shows what it does to a coefficient."
        )
    if isinstance(fit.estimate, Mode):
        return model, fit.estimate
    if model.hyperprior is not None and fit.lam:
        model = fit.at_own_lam(model)
    return model, find_mode(model, replace(fit.settings, engine="native", max_iter=None))


def _squares_about(model: Model, mode: Mode, pair: list[int]) -> SumOfSquares:
    """Return the RSS as a function of the two coefficients' steps away from the mode."""
    problem = model.problem
    if isinstance(rows := problem.source, Rows):
        columns, roots = rows.x[:, problem.kept[pair]], np.sqrt(rows.w)
        columns = to_dense(columns) - problem.centre[pair]
        residual = rows.target - rows.x @ mode.beta - mode.intercept
        return SumOfSquares(roots[:, None] * columns / problem.scale[pair], roots * residual)
    whole, beta = reduce_squares(problem), problem.to_working(mode.beta, mode.intercept)[0]
    return SumOfSquares(whole.root[:, pair], whole.target - whole.root @ beta, whole.rest)


def _boundary(model: Model, sigma: float, pair: list[int], solution: Floats) -> Floats:
    """Trace the curve of equal penalty, by integrating the slopes that the optimiser is given."""
    if not solution.any():
        return np.zeros((1, 2))
    sizes = np.abs(solution).max() * np.append(0.0, np.geomspace(1e-6, 1e6, 6000))
    penalties = []
    for factor in model.problem.factor[pair]:
        context = replace(model.context, factor=np.full(len(sizes), factor))
        l1, l2 = model.prior.penalty_weights(sizes, sigma, model.tau_at(sigma), context)
        penalties.append(cumulative_trapezoid(l1 + 2 * l2 * sizes, sizes, initial=0.0))
    spent = np.array(list(map(np.interp, np.abs(solution), [sizes] * 2, penalties)))
    # Each angle splits the total between the two coefficients. One of them is the solution's.
    contact = np.arctan2(*(np.sign(solution) * np.sqrt(spent))[::-1]) % (2 * np.pi)
    angle, budget = np.sort([*np.linspace(0, 2 * np.pi, 401), contact]), spent.sum()
    return np.column_stack(
        [
            np.sign(share) * np.interp(budget * share**2, penalty, sizes)
            for share, penalty in zip((np.cos(angle), np.sin(angle)), penalties, strict=True)
        ]
    )


def _rss_grid(squares: SumOfSquares, solution: Floats, shown: pd.DataFrame) -> pd.DataFrame:
    """Evaluate the RSS on a square that holds everything shown."""
    middle, width = (shown.max() + shown.min()) / 2, (shown.max() - shown.min()).max() or 1.0
    across, down = (
        pd.Index(middle[name] + width * np.linspace(-0.6, 0.6, 201), name=name) for name in shown
    )
    steps = np.stack(np.meshgrid(across, down), axis=-1) - solution
    slope = steps @ (squares.root.T @ squares.root) - 2 * squares.target @ squares.root
    return pd.DataFrame(squares.rss(np.zeros(2)) + np.sum(slope * steps, axis=-1), down, across)


def _draw(found: Geometry, least: float, touching: float, standardised: bool) -> None:
    ax, rss = found.ax, found.rss
    label = "constraint"
    ax.fill(*found.boundary.to_numpy().T, facecolor=(COLOURS[5], 0.35), ec=COLOURS[0], label=label)
    if found.draws is not None:
        dots: dict[str, Any] = {
            "s": 5,
            "color": COLOURS[2],
            "alpha": 0.3,
            "linewidths": 0,
            "zorder": 1.5,
        }
        ax.scatter(*found.draws.to_numpy().T, label="posterior draws", **dots)
    if touching > least * (1 + 1e-12):
        levels = least + (touching - least) * np.array([1 / 3, 2 / 3, 1, 4 / 3]) ** 2
        widths = [0.6, 0.6, 1.6, 0.6]
        ax.contour(rss.columns, rss.index, rss, levels, colors=COLOURS[1], linewidths=widths)
        ax.plot([], [], color=COLOURS[1], label="equal RSS")
    for name, point in found.points.iterrows():
        ax.plot(*point, linestyle="none", label=name, zorder=3, **_MARKERS[name])
    ax.axhline(0.0, **GUIDE)
    ax.axvline(0.0, **GUIDE)
    kind = "Standardised coefficient" if standardised else "Coefficient"
    across, down = (f"{kind} of {plain(name)}" for name in found.points)
    limits = {"xlim": rss.columns[[0, -1]], "ylim": rss.index[[0, -1]]}
    ax.set(xlabel=across, ylabel=down, aspect="equal", **limits)
    ax.legend(fontsize="small", framealpha=0.85, ncols=2)

"""How nearly the predictors depend on each other, and what ridge does about it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from bayesreg.data.frames import is_dask
from bayesreg.data.intake import read_dataset
from bayesreg.data.problem import Problem
from bayesreg.data.squares import reduce_squares
from bayesreg.engines.propriety import RANK_TOLERANCE
from bayesreg.errors import check_positive, listing
from bayesreg.support.arrays import Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NEAR_INDEX = 10.0
"""From this condition index on, a principal direction counts as a near-dependence."""
_ROUNDING = 1e-6
"""A smaller part in an exact dependence is put down to rounding."""


class Dependence(NamedTuple):
    """Columns that combine to nearly zero, most involved first. An exact one has index ∞."""

    condition_index: float
    columns: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Collinearity:
    """The spectrum of a design. Constant columns are named, and take no other part.

    Attributes
    ----------
    singular_values : Series
        The non-zero singular values d of the columns as the penalty sees them, largest first.
    directions : DataFrame
        The principal directions, with a row for each predictor and a column for each d.
    condition_number : float
        The largest over the smallest singular value of the standardised predictors. It is
        infinite if they are linearly dependent.
    vif : Series
        Variance inflation, 1 / (1 − R²) of each column on the others.
    dependences : list of Dependence
        The exact and the near dependences, worst first. With more columns than rows, any large
        set is dependent, and only proportional columns are listed as exact.
    constant : tuple of str
        The columns that do not vary.
    scale : Series
        What each column was divided by.
    unit_variance : Series
        The diagonal of (XᵀX)⁻¹, infinite for a coefficient that the data do not identify.
    weight_unit : float
        The mean of relative weights, and otherwise 1. The variances are for weights divided by it.
    """

    singular_values: pd.Series
    directions: pd.DataFrame
    condition_number: float
    vif: pd.Series
    dependences: list[Dependence]
    constant: tuple[str, ...]
    scale: pd.Series
    unit_variance: pd.Series
    weight_unit: float = 1.0

    @property
    def rank(self) -> int:
        """The number of linearly independent columns."""
        return len(self.singular_values)

    def shrinkage(self, lam: float) -> pd.Series:
        """Return d² / (d² + λ), the share of least squares that ridge keeps in each direction."""
        check_positive("The penalty lam", lam, allow_zero=True)
        squares = self.singular_values**2
        return (squares / (squares + lam)).rename("shrinkage")

    def df(self, lam: float) -> float:
        """Return ridge's effective degrees of freedom, not counting the intercept."""
        return float(self.shrinkage(lam).sum())

    def condition_at(self, lam: float) -> float:
        """Return the condition number of the columns with √λ · I appended."""
        check_positive("The penalty lam", lam, allow_zero=True)
        squares = self.singular_values.to_numpy() ** 2
        least = lam + (squares[-1] if self.rank == len(self.vif) else 0.0)
        return float(np.sqrt((squares[0] + lam) / least)) if least else np.inf

    def variance(self, lam: float, sigma: float = 1.0) -> pd.DataFrame:
        """Return the sampling variances of least squares and of ridge, in the units of X."""
        check_positive("sigma", sigma)
        ridge = self.directions**2 @ (self.shrinkage(lam) / self.singular_values) ** 2
        columns = {
            "least_squares": self.unit_variance,
            "ridge": ridge * self.weight_unit / self.scale**2,
        }
        return sigma**2 * pd.DataFrame(columns)

    def plot(self, lam: float | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the singular values, and what is left of each under the penalty `lam`."""
        from bayesreg.plots.spectrum import plot_spectrum

        return plot_spectrum(self.singular_values, None if lam is None else self.shrinkage(lam), ax)

    def plot_variance(self, lam: float, ax: "Axes | None" = None) -> "Axes":
        """Draw the variance inflation of the worst columns, under least squares and ridge."""
        from bayesreg.plots.spectrum import plot_inflation

        # A column that is orthogonal to the rest has one over its sum of squares as its variance.
        squares = self.directions**2 @ self.singular_values**2 * self.scale**2 / self.weight_unit
        return plot_inflation(self.variance(lam).mul(squares, axis=0), ax)

    def __repr__(self) -> str:
        lines = [
            f"{len(self.vif):,} columns of rank {self.rank:,}, "
            f"with condition number {self.condition_number:.4g}",
            f"Largest variance inflation: {self.vif.max():.4g} ({self.vif.idxmax()!r})",
        ]
        for index, columns in self.dependences[:5]:
            kind = "Exact dependence" if np.isinf(index) else f"Near-dependence (index {index:.3g})"
            lines.append(f"{kind}: {listing(columns)}")
        if len(self.dependences) > 5:
            lines.append(f"and {len(self.dependences) - 5:,} weaker dependences")
        if self.constant:
            lines.append(f"Constant: {listing(self.constant)}")
        return "\n".join(lines)


def collinearity(
    X: Any,
    sample_weight: Any = None,
    *,
    weight_kind: str = "auto",
    standardize: bool = True,
    fit_intercept: bool = True,
) -> Collinearity:
    """Measure how nearly the predictors depend on each other.

    Parameters
    ----------
    X : array, table, sparse matrix or Dask collection of shape (n, p)
        The predictors. A category becomes sum-to-zero contrasts.
    sample_weight : array_like of shape (n,), optional
        Row weights. The singular values and λ refer to them as given.
    weight_kind : {"auto", "frequency", "relative"}, default "auto"
        As in the estimators. It decides how many observations the variances are for.
    standardize, fit_intercept : bool, default True
        As in the estimators, so that λ means the same here and there. The condition number, the
        variance inflation and the dependences are always those of standardised columns.

    Returns
    -------
    Collinearity
    """
    data = read_dataset(
        X,
        _stand_in_response(X),
        sample_weight,
        weight_kind=weight_kind,
        size_matters=False,
        penalises=False,
        fit_intercept=fit_intercept,
        scan=False,
    )
    options: dict[str, Any] = {
        "fit_intercept": fit_intercept,
        "standardize": standardize,
        "products": True,
    }
    problem = Problem.build(data.source, data.encoder.names, data.factor, **options)
    return collinearity_of(problem, weight_unit=data.weight_unit)


def collinearity_of(
    problem: Problem, groups: Indices | None = None, weight_unit: float = 1.0
) -> Collinearity:
    """Measure the collinearity of a fit's problem.

    With the encoder's `groups`, a category that has a column for every level becomes contrasts,
    since its columns are dependent by construction.
    """
    if not problem.p:
        raise ValueError("Every column of X is constant, so there is no collinearity to measure.")
    root, scale, names = reduce_squares(problem).root, problem.scale, pd.Index(problem.kept_names)
    if groups is not None:
        root, scale, names = _as_contrasts(problem, root, groups[problem.kept])
    lengths = np.sqrt(np.einsum("ij,ij->j", root, root))
    root /= lengths
    _, values, right = linalg.svd(root, full_matrices=False, overwrite_a=True, check_finite=False)
    # The stored values of a column far from zero have lost the digits that would show a dependence.
    remoteness = np.max(np.abs(problem.centre / problem.scale) / np.sqrt(problem.variances))
    real = values > RANK_TOLERANCE * values[0] + 1e-15 * remoteness
    real[0] = True
    values, right = values[real], right[real]

    identified = np.einsum("kj,kj->j", right, right) > 1 - _ROUNDING**2
    vif = np.where(identified, np.einsum("kj,kj,k->j", right, right, values**-2.0), np.inf)
    saturated = problem.p > problem.source.shape[0] - problem.fit_intercept
    exact = _proportional(values, right) if saturated else _exact_dependences(right)
    found = [(np.inf, columns) for columns in exact] + _near_dependences(values, right)
    singular_values, directions = _principal_directions(values, right, lengths)
    labels = pd.RangeIndex(1, len(values) + 1, name="direction")
    return Collinearity(
        singular_values=pd.Series(
            singular_values * weight_unit**0.5, labels, name="singular_value"
        ),
        directions=pd.DataFrame(directions.T, names, labels, copy=False),
        condition_number=float(values[0] / values[-1]) if len(values) == len(names) else np.inf,
        vif=pd.Series(vif, names, name="vif"),
        dependences=[Dependence(float(index), tuple(names[j])) for index, j in found],
        constant=tuple(np.delete(problem.names, problem.kept).tolist()),
        scale=pd.Series(scale, names),
        unit_variance=pd.Series(vif / (lengths * scale) ** 2, names),
        weight_unit=weight_unit,
    )


def _stand_in_response(X: Any) -> Any:
    """Return a y for the reduction, which wants one. It plays no part in the result."""
    if not is_dask(X):
        # One that the columns fit exactly would send the reduction on a second pass.
        return np.random.default_rng(0).random(np.shape(X)[:1])
    if hasattr(X, "columns"):
        return X.map_partitions(lambda part: pd.Series(0.0, part.index), meta=(None, float))
    return np.zeros_like(X[:, 0])


def _as_contrasts(
    problem: Problem, root: Floats, groups: Indices
) -> tuple[Floats, Floats, pd.Index]:
    """Subtract the last level's column from the others, wherever all levels sum to a constant."""
    scale, keep = problem.scale.copy(), np.ones(problem.p, dtype=bool)
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members = np.flatnonzero(groups == group)
        levels = root[:, members] * scale[members]
        if linalg.norm(levels.sum(axis=1)) < _ROUNDING * linalg.norm(levels):
            contrasts = levels[:, :-1] - levels[:, -1:]
            if problem.standardize:
                scale[members[:-1]] = linalg.norm(contrasts, axis=0) / np.sqrt(problem.n)
            root[:, members[:-1]], keep[members[-1]] = contrasts / scale[members[:-1]], False
    return root[:, keep], scale[keep], pd.Index(problem.kept_names)[keep]


def _principal_directions(values: Floats, right: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """Give unit columns their lengths back. Each direction's largest entry is made positive."""
    if np.ptp(lengths) < 1e-12 * lengths.max():
        values = values * lengths.mean()
    else:
        _, values, right = linalg.svd(values[:, None] * right * lengths, full_matrices=False)
    right *= np.sign(right[np.arange(len(right)), np.abs(right).argmax(axis=1)])[:, None]
    return values, right


def _near_dependences(values: Floats, right: Floats) -> list[tuple[float, Indices]]:
    """List the weak directions. A column takes part if its term outweighs their whole sum."""
    found = []
    for k in np.flatnonzero(values[0] >= NEAR_INDEX * values)[::-1]:
        weights = np.abs(right[k])
        columns = np.flatnonzero(weights > values[k])
        if len(columns) > 1:
            found.append((values[0] / values[k], columns[np.argsort(-weights[columns])]))
    return found


def _exact_dependences(right: Floats) -> list[Indices]:
    """List each redundant column together with the columns of a basis that make it up."""
    rank, p = right.shape
    if rank == p:
        return []
    triangle, order = linalg.qr(right, mode="r", pivoting=True)
    recipes = linalg.solve_triangular(triangle[:, :rank], triangle[:, rank:]).T
    return [
        np.sort([*order[:rank][np.abs(recipe) > _ROUNDING], column])
        for recipe, column in zip(recipes, order[rank:], strict=True)
    ]


def _proportional(values: Floats, right: Floats) -> list[Indices]:
    """List the sets of columns that are equal up to sign and scale, by sorting one projection."""
    keys = np.abs((np.random.default_rng(0).standard_normal(len(values)) * values) @ right)
    order = np.argsort(keys)
    runs = np.split(order, np.flatnonzero(np.diff(keys[order]) > 1e-11) + 1)
    found = []
    for run in (np.sort(run) for run in runs if len(run) > 1):
        cosines = (values**2 * right[:, run[0]]) @ right[:, run]
        found.append(run[np.abs(cosines) > 1 - 1e-10])
    return [columns for columns in found if len(columns) > 1]

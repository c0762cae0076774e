"""A fit as the tree of labelled arrays that ArviZ works on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesreg.data.rows import Rows
from bayesreg.data.weights import as_observations
from bayesreg.model.estimates import Mode
from bayesreg.results.prediction.blocks import map_blocks
from bayesreg.results.prediction.noise import draw_rows
from bayesreg.results.provenance import provenance
from bayesreg.results.record import Draws, Fit
from bayesreg.support.arrays import Floats, Indices
from bayesreg.support.memory import require_memory

_LARGEST_COUNT = 2.0**62
"""Simulated counts stop here, so that a wild draw cannot wrap around to a negative integer."""
_SAMPLE = ("chain", "draw")


def to_idata(fit: Fit, observations: bool = True) -> xr.DataTree:
    """Return the fit as an ArviZ tree.

    `posterior` has `beta`, each scalar that was learned, and any `category_tau`. `sample_stats` has
    NUTS's statistics.

    With `observations` there are also `observed_data`, `log_likelihood` and
    `posterior_predictive`, each with one variable, `y`. The last two take no memory until they are
    read, and then only for the part that is read. Counts and classes are integers. A fit that was
    saved without its rows has none of the three.

    A MAP fit has no draws. Its tree has a `mode` group in their place.
    """
    groups, estimate = {}, fit.estimate
    features = {"feature": list(fit.names)}
    if isinstance(estimate, Mode):
        groups["mode"] = xr.Dataset(
            {"beta": ("feature", estimate.beta), "intercept": estimate.intercept}, features
        )
    else:
        sample = dict(zip(_SAMPLE, map(np.arange, estimate.beta.shape), strict=False))
        categories = {"category": list(estimate.categories)} if estimate.categories else {}
        groups["posterior"] = xr.Dataset(estimate.arrays, sample | features | categories)
        if stats := {name: (_SAMPLE, values) for name, values in estimate.stats.items()}:
            groups["sample_stats"] = xr.Dataset(stats, sample)
    if observations and fit.has_rows:
        groups |= _observation_groups(fit)
    attrs = provenance(fit)
    for group in groups.values():
        group.attrs |= attrs
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def _observation_groups(fit: Fit) -> dict[str, xr.Dataset]:
    rows, notes = fit.data.rows, []
    # ArviZ knows no weights, so it is given each row as often as the row counts.
    source, weights = as_observations(rows)
    repeatable = (weights == 1).all()
    coords = {"observation": np.arange(len(source))}
    y = fit.observed[source]
    groups = {"observed_data": xr.Dataset({"y": ("observation", y)}, coords)}
    if not repeatable:
        given = rows.w * fit.data.weight_unit
        groups["constant_data"] = xr.Dataset({"weight": ("observation", given)}, coords)
        notes.append("ArviZ cannot use these weights, so there is no log_likelihood. Call loo().")
    if fit.data.is_subsampled:
        notes.append(f"A sample of {len(rows.y):,} of the {fit.data.source.shape[0]:,} rows.")
    if not isinstance(fit.estimate, Mode):
        chains, length = fit.estimate.beta.shape[:2]
        sample = {"chain": np.arange(chains), "draw": np.arange(length)}
        makers = {"posterior_predictive": (_replicate, y.dtype)}
        makers |= {"log_likelihood": (_log_likelihood, np.dtype(float))} if repeatable else {}
        for name, (make, dtype) in makers.items():
            lazy = indexing.LazilyIndexedArray(
                _Pointwise(fit, source, make, (chains, length, len(source)), dtype)
            )
            variable = xr.Variable((*_SAMPLE, "observation"), lazy)
            groups[name] = xr.Dataset({"y": variable}, sample | coords)
    for group in groups.values():
        group.attrs |= {"note": " ".join(notes)} if notes else {}
    return groups


def _log_likelihood(fit: Fit, draws: Draws, eta: Floats, y: Floats, positions: Indices) -> Floats:
    return fit.specification.likelihood.log_density(y[:, None], eta, draws.sigma, draws.shape)


def _replicate(fit: Fit, draws: Draws, eta: Floats, y: Floats, positions: Indices) -> Floats:
    streams = positions.astype(np.uint64)
    return draw_rows(fit.specification.likelihood, eta, draws, fit.settings.seed, streams)


@dataclass
class _Pointwise(BackendArray):
    """An array of shape (chain, draw, observation) that is computed when it is indexed."""

    fit: Fit
    source: Indices
    make: Callable[..., Floats]
    shape: tuple[int, int, int]
    dtype: np.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.OUTER, self._compute
        )

    def _compute(self, key: tuple[Any, ...]) -> Floats:
        chains, steps, positions = (np.arange(n)[k] for n, k in zip(self.shape, key, strict=True))
        wanted, flat = np.add.outer(chains * self.shape[1], steps), np.ravel(positions)
        require_memory(
            2 * np.size(wanted) * len(flat),
            f"An array of {np.size(wanted):,} draws × {len(flat):,} observations",
            "Take a part of it with isel(), or call loo(), which works in blocks.",
        )
        rows: Rows = self.fit.data.rows.take(self.source[flat])
        draws = self.fit.draws("A pointwise array")

        def block(eta: Floats, part: slice) -> Floats:
            return self.make(self.fit, draws, eta, rows.y[part], flat[part])[:, np.ravel(wanted)]

        values = map_blocks(block, rows.x, rows.offset, draws)
        if self.dtype.kind == "i":
            values = np.minimum(values, _LARGEST_COUNT, out=values).astype(self.dtype)
        return values.T.reshape(np.shape(wanted) + np.shape(positions))

"""Dask arrays and frames: reducing them to a summary, and predicting on them lazily.

Only this module imports Dask, and it is loaded only when Dask data have been passed.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.callbacks import Callback

from bayesreg.data.categories import Survey
from bayesreg.data.frames import category_columns, is_dask, is_frame
from bayesreg.data.reduced import Reduced, Statistics, root_from_moments
from bayesreg.data.rows import Moments, Rows, stack_triangles
from bayesreg.data.splits import NEVER_TESTED, deal
from bayesreg.data.splitters import check_groups_whole, fold_numbers, group_codes, is_per_row
from bayesreg.data.tables import Encoder, survey_columns
from bayesreg.data.vectors import (
    Aligned,
    align,
    check_any_rows,
    read_identifiers,
    read_response,
    response_name,
)
from bayesreg.data.weights import WeightSummary
from bayesreg.support.arrays import Floats, Indices
from bayesreg.support.memory import require_memory
from bayesreg.support.progress import Progress
from bayesreg.support.threads import serial_blas

_FAN_IN = 8
_OFFSET_COLUMN = "__bayesreg_offset__"

type Partition = tuple[Any, ...]
"""The delayed pieces of X, y, the weights and the offset that hold the same rows."""


class _Assignment(NamedTuple):
    """The group and the fold of each label: of a group if there are any, and else of a fold."""

    labels: pd.Index
    groups: Indices | None
    folds: Indices


def reduce_partitions(
    X: Any,
    y: Any,
    sample_weight: Any,
    offset: Any,
    groups: Any,
    folds: Any,
    *,
    learn: Callable[..., Encoder],
    seed: int,
    count: int,
) -> tuple[Reduced, Rows, Encoder, WeightSummary]:
    """Return a summary of Dask data, a sample, the encoder and a summary of the weights.

    The rows are summarised by the numbers in `folds`, or else in `count` folds. Well-conditioned
    numeric data are read once. Finding the levels of categories takes a pass before that one, as
    does finding groups and folds. A nearly singular design takes one after it, for a QR
    decomposition.
    """
    if folds is not None and not is_per_row(folds):
        raise ValueError(
            "A splitter, or a list of splits, needs the rows in memory. For Dask data, give folds "
            "as a number, or as a column with a fold number for each row."
        )
    X = _whole_rows(X)
    vectors = {"y": y, "sample_weight": sample_weight, "offset": offset}
    vectors |= {"groups": groups, "folds": folds}
    pieces = _partitions(X, [_conform(v, X, subject) for subject, v in vectors.items()])
    partitions = [each[:4] for each in pieces]
    encoder, assignment = _learn_encoder(X, partitions, learn), None
    if groups is not None or folds is not None:
        assignment = _assign(_tree("Finding groups", _tally, _add_tallies, pieces), count, seed)
        count = int(assignment.folds.max()) + 1
    p = len(encoder.names)
    require_memory(3 * count * p * p, f"The Gram matrix of {p:,} columns", "Use fewer columns.")

    step = partial(_summarise, encoder, response_name(y), seed, count, assignment)
    numbered = [(position, *each) for position, each in enumerate(pieces)]
    found = _tree("Summarising the rows", step, Statistics.merge, numbered)
    for subject, missing in found.missing.items():
        missing.refuse(subject)
    check_any_rows(found.n_rows, weighted=sample_weight is not None)

    parts = tuple(found.moments[k] for k in sorted(found.moments))
    total = reduce(Moments.merge, parts)
    if not np.isfinite(total.scatter).all():
        raise ValueError("Some values are too large to square. Rescale the data.")
    root = root_from_moments(total)
    if root is None:
        factorise = partial(_triangle, encoder, total.origin)
        root = _tree("Factorising the design", factorise, stack_triangles, partitions)
    n_groups = len(assignment.labels) if assignment and groups is not None else 0
    source = Reduced(found.n_rows, total, root, parts if count > 1 else (), n_groups)
    return source, found.sample.rows, encoder, found.weights


def _assign(tally: pd.DataFrame, count: int, seed: int) -> _Assignment:
    """Check the labels that `_tally` counted, and deal the groups as they would be in memory."""
    check_any_rows(len(tally), weighted=True)
    labels = {name: tally[name].to_numpy() for name in tally.columns[:-1]}
    groups = group_codes(labels["groups"]) if "groups" in labels else None
    if "folds" in labels:
        folds = fold_numbers(labels["folds"])
        check_groups_whole(groups, folds)
        if NEVER_TESTED in folds:
            raise ValueError("Every row of Dask data must be in a fold, so -1 is no fold number.")
    else:
        assert groups is not None
        sizes = np.bincount(groups, tally["rows"].to_numpy())
        folds = deal(sizes, count, np.random.default_rng(seed))[groups]
    return _Assignment(pd.Index(next(iter(labels.values()))), groups, folds)


def predict_partitions(
    function: Callable[..., np.ndarray], fit: Any, X: Any, offset: Any, **options: Any
) -> Any:
    """Apply `function(fit, X, offset=, **options)` lazily, to each partition.

    An array gives an array. A frame gives a Series or a frame, with the same index.
    """
    X = _whole_rows(X)
    offset = _conform(offset, X, "offset")
    # Trying no rows shows the result's form, and finds a wrong column or option at once.
    example = function(fit, _header(X), offset=None if offset is None else 0.0, **options)
    predict = dask.delayed(partial(function, fit, **options), traverse=False)
    if isinstance(X, da.Array):
        return da.blockwise(
            _predict_block,
            "ik"[: example.ndim],
            *(predict, None, X, "ij", offset, "i" if is_dask(offset) else None),
            new_axes=dict(zip("k", example.shape[1:], strict=False)),
            concatenate=True,
            align_arrays=False,
            meta=example,
        )
    if is_dask(offset):
        X, offset = X.assign(**{_OFFSET_COLUMN: offset}), None
    meta = _labelled(example, X._meta.index)
    return X.map_partitions(_predict_frame, predict, offset, meta=meta, enforce_metadata=False)


def _whole_rows(X: Any) -> Any:
    """Return X with each partition holding all the columns."""
    if getattr(X, "ndim", None) != 2:
        raise ValueError("A Dask X must be a 2D array or a DataFrame.")
    if isinstance(X, da.Array) and np.isnan(X.shape[1]):
        raise ValueError("The number of columns of X is unknown. Call X.compute_chunk_sizes().")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _header(X: Any) -> Any:
    """Return a table in memory with the columns of X and no rows."""
    return np.empty((0, X.shape[1]), X.dtype) if isinstance(X, da.Array) else X._meta


def _conform(values: Any, X: Any, subject: str) -> Any:
    """Return a vector split into the same partitions as X. None and scalars stay as they are."""
    if values is None or np.isscalar(values):
        return values
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]):
        if not is_dask(values):
            values = da.from_array(np.asarray(values), chunks=-1, name=False)
        if isinstance(values, da.Array) and not np.isnan(values.shape[0]):
            if len(values) != len(X):
                raise ValueError(
                    f"X has {len(X):,} rows but {subject} has {len(values):,}. Their lengths must "
                    "be equal."
                )
            return values.rechunk((X.chunks[0], *values.shape[1:]))
    if not is_dask(values) or values.npartitions != X.npartitions:
        raise ValueError(
            f"{subject} must be a Dask collection with the same partitions as X, which has "
            f"{X.npartitions:,}. Take both from one frame: frame[columns] and frame['name']."
        )
    return values


def _partitions(X: Any, vectors: list[Any]) -> list[Partition]:
    def pieces(values: Any) -> list[Any]:
        if not is_dask(values):
            return [values] * X.npartitions
        # Optimised one by one, X and y would each read the files again, and might be split anew.
        delayed = values.to_delayed(optimize_graph=False)
        return delayed if isinstance(delayed, list) else delayed.ravel().tolist()

    return list(zip(*map(pieces, [X, *vectors]), strict=True))


def _learn_encoder(X: Any, partitions: list[Partition], learn: Callable[..., Encoder]) -> Encoder:
    header = _header(X)
    # An empty column of objects does not show whether they are numbers or labels.
    if category_columns(header) or (is_frame(header) and (header.dtypes == "object").any()):
        return learn(header, surveys=_tree("Finding levels", _survey, _add_surveys, partitions))
    return learn(header)


def _tree(
    description: str,
    step: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    partitions: list[Partition],
) -> Any:
    """Map and reduce. The tree's shape is fixed, so the result does not depend on the scheduler."""
    mapper = dask.delayed(step, name=f"bayesreg-{dask.utils.funcname(step).strip('_')}")
    level = [mapper(*pieces) for pieces in partitions]
    merger = dask.delayed(partial(reduce, merge), name="bayesreg-merge")
    while len(level) > 1:
        level = [merger(level[k : k + _FAN_IN]) for k in range(0, len(level), _FAN_IN)]

    def report(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
        left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
        progress.update(len(state["finished"]), len(state["finished"]) + left)

    # A cluster does not call back. It has its dashboard.
    with Progress(description) as progress, Callback(posttask=report), serial_blas:
        return level[0].compute()


# What follows runs on the workers.


def _rows(encoder: Encoder, *pieces: Any) -> Rows:
    return _encoded(encoder, align(*pieces))


def _encoded(encoder: Encoder, aligned: Aligned) -> Rows:
    table, y, weights, offset, _ = aligned
    return Rows(encoder.encode(table), read_response(y), weights, offset)


def _labels(aligned: Aligned, groups: Any, folds: Any) -> dict[str, np.ndarray]:
    n = len(aligned.y) + len(aligned.weightless)
    return {
        subject: read_identifiers(values, subject, n, aligned.weightless)
        for subject, values in {"groups": groups, "folds": folds}.items()
        if values is not None
    }


def _tally(*pieces: Any) -> pd.DataFrame:
    """Return each combination of a group and a fold, with its number of rows."""
    labels = pd.DataFrame(_labels(align(*pieces[:4]), *pieces[4:]))
    return labels.value_counts(sort=False).reset_index(name="rows")


def _add_tallies(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    if first.empty or second.empty:
        return second if first.empty else first
    keys = list(first.columns[:-1])
    return pd.concat([first, second]).groupby(keys, sort=False, as_index=False).sum()


def _survey(*pieces: Any) -> dict[str, Survey]:
    return survey_columns(align(*pieces).table)


def _add_surveys(first: dict[str, Survey], second: dict[str, Survey]) -> dict[str, Survey]:
    return {
        name: reduce(operator.add, (part[name] for part in (first, second) if name in part))
        for name in first | second
    }


def _summarise(
    encoder: Encoder,
    response: str,
    seed: int,
    count: int,
    assignment: _Assignment | None,
    position: int,
    *pieces: Any,
) -> Statistics:
    aligned = align(*pieces[:4])
    rows = _encoded(encoder, aligned)
    if assignment is not None:
        labels, groups, folds = assignment
        places = labels.get_indexer(next(iter(_labels(aligned, *pieces[4:]).values())))
        rows = replace(rows, groups=None if groups is None else groups[places], folds=folds[places])
    return Statistics.of(rows, encoder, response, np.random.default_rng([seed, position]), count)


def _triangle(encoder: Encoder, origin: Floats, *pieces: Any) -> Floats:
    rows = _rows(encoder, *pieces)
    return rows.triangle(origin) if rows.shape[0] else np.zeros((1, len(origin) + 1))


def _predict_block(predict: Callable[..., np.ndarray], x: Any, offset: Any) -> np.ndarray:
    return predict(x, offset=offset)


def _predict_frame(frame: Any, predict: Callable[..., np.ndarray], offset: Any) -> Any:
    offset = frame.get(_OFFSET_COLUMN, offset)
    table = frame.drop(columns=_OFFSET_COLUMN, errors="ignore")
    return _labelled(predict(table, offset=offset), frame.index)


def _labelled(values: np.ndarray, index: Any) -> Any:
    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index)

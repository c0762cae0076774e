"""Dask arrays and frames: reducing them to a summary, and predicting on them lazily.

Only this module imports Dask, and it is loaded only when Dask data have been passed.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.callbacks import Callback

from bayesreg.data.categories import Survey
from bayesreg.data.frames import category_columns, is_dask, is_frame
from bayesreg.data.reduced import Digest, Reduced, root_from_moments
from bayesreg.data.rows import Moments, Rows, stack_triangles
from bayesreg.data.tables import Encoder, survey_columns
from bayesreg.data.vectors import align, check_any_rows, read_response, response_name
from bayesreg.data.weights import WeightSummary
from bayesreg.support.arrays import Floats
from bayesreg.support.memory import require_memory
from bayesreg.support.progress import Progress
from bayesreg.support.threads import serial_blas

_FAN_IN = 8
_OFFSET_COLUMN = "__bayesreg_offset__"

type Partition = tuple[Any, ...]
"""The delayed pieces of X, y, the weights and the offset that hold the same rows."""


def reduce_partitions(
    X: Any,
    y: Any,
    sample_weight: Any,
    offset: Any,
    learn: Callable[..., Encoder],
    seed: int,
    folds: int,
) -> tuple[Reduced, Rows, Encoder, WeightSummary]:
    """Return a summary of Dask data, a sample, the encoder and a summary of the weights.

    Well-conditioned numeric data are read once. Finding the levels of categories takes a pass
    before that one, and a nearly singular design takes one after it, for a QR decomposition.
    """
    X = _whole_rows(X)
    vectors = {"y": y, "sample_weight": sample_weight, "offset": offset}
    partitions = _partitions(X, [_conform(v, X, subject) for subject, v in vectors.items()])
    encoder = _learn_encoder(X, partitions, learn)
    p = len(encoder.names)
    require_memory(
        3 * max(folds, 1) * p * p, f"The Gram matrix of {p:,} columns", "Use fewer columns."
    )

    step = partial(_digest, encoder, response_name(y), seed, folds)
    numbered = [(position, *pieces) for position, pieces in enumerate(partitions)]
    digest = _tree("Summarising the rows", step, partial(Digest.merge, folds=folds), numbered)
    for subject, gaps in digest.gaps.items():
        gaps.refuse(subject)
    check_any_rows(digest.n_rows, weighted=sample_weight is not None)

    total = reduce(Moments.merge, digest.moments)
    if not np.isfinite(total.scatter).all():
        raise ValueError("Some values are too large to square. Rescale the data.")
    root = root_from_moments(total)
    if root is None:
        factorise = partial(_triangle, encoder, total.origin)
        root = _tree("Factorising the design", factorise, stack_triangles, partitions)
    source = Reduced(digest.n_rows, total, root, digest.moments if folds > 1 else ())
    return source, digest.sample.rows, encoder, digest.weights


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
    table, y, weights, offset = align(*pieces)
    return Rows(encoder.encode(table), read_response(y), weights, offset)


def _survey(*pieces: Any) -> dict[str, Survey]:
    return survey_columns(align(*pieces).table)


def _add_surveys(first: dict[str, Survey], second: dict[str, Survey]) -> dict[str, Survey]:
    return {
        name: reduce(operator.add, (part[name] for part in (first, second) if name in part))
        for name in first | second
    }


def _digest(
    encoder: Encoder, response: str, seed: int, folds: int, position: int, *pieces: Any
) -> Digest:
    rng = np.random.default_rng([seed, position])
    return Digest.of(_rows(encoder, *pieces), encoder, response, rng, folds)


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
    import pandas as pd

    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index)

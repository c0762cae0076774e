"""Reading the user's `groups` and `folds` into the arrays of `Rows`."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.data.splits import NEVER_TESTED, TEST, TRAIN, UNUSED
from bayesreg.data.vectors import read_identifiers
from bayesreg.errors import check_count, listing
from bayesreg.support.arrays import Indices
from bayesreg.support.memory import require_memory

_FORMS = "a whole number of at least 2, a scikit-learn splitter, or a fold number for each row"


def fold_count(folds: Any) -> int | None:
    """Return `folds` if it is a number, and None if it is absent or gives the splits themselves."""
    if isinstance(folds, Integral):
        check_count("folds", folds, 2)
        return int(folds)
    if isinstance(folds, Iterator):
        raise ValueError("folds is a generator, which can be read only once. Pass list(folds).")
    if isinstance(folds, type):
        raise ValueError(f"folds is a class. Pass an instance, such as {folds.__name__}().")
    is_splits = isinstance(folds, Iterable) or hasattr(folds, "split") or hasattr(folds, "shape")
    if folds is not None and (np.isscalar(folds) or not is_splits):
        raise ValueError(f"folds must be {_FORMS}, not {folds!r}.")
    return None


def gives_splits(folds: Any) -> bool:
    """Say whether `folds` fixes which rows go together."""
    return folds is not None and fold_count(folds) is None


def is_per_row(folds: Any) -> bool:
    """Say whether a `folds` that gives splits does so by a number for each row."""
    if isinstance(folds, list | tuple):
        return not (len(folds) and isinstance(folds[0], list | tuple) and len(folds[0]) == 2)
    return not hasattr(type(folds), "split")


def group_codes(labels: np.ndarray) -> Indices:
    """Return each row's group as a number, in the order of the labels."""
    codes, found = _factorise(labels, "groups")
    if len(found) < 2:
        raise ValueError(
            f"groups has only one group, {listing(found)}, so holding it out would leave nothing "
            "to fit. Give at least two, or leave groups out."
        )
    return codes


def fold_numbers(labels: np.ndarray) -> Indices:
    """Return each row's fold as a number from 0, keeping `NEVER_TESTED`."""
    codes, found = _factorise(labels, "folds")
    for label in found:
        if isinstance(label, float | int) and not (label >= -1 and float(label).is_integer()):
            raise ValueError(
                f"A fold number must be a whole number of 0 or more, or -1 for a row that is "
                f"never tested, not {label!r}."
            )
    if len(found) < 2:
        raise ValueError("folds puts every row in one fold, which leaves nothing to train on.")
    return codes - (found[0] == NEVER_TESTED)


def _factorise(labels: np.ndarray, subject: str) -> tuple[Indices, list[Any]]:
    import pandas as pd

    try:
        codes, found = pd.factorize(labels, sort=True)
    except TypeError as error:
        raise ValueError(f"The labels in {subject} must be text or numbers: {error}.") from error
    return codes.astype(np.intp), found.tolist()


def with_folds(rows: Rows, folds: Any, weightless: Indices, table: Any = None) -> Rows:
    """Return the rows with the splits that `folds` gives, or with none if it is a number.

    Parameters
    ----------
    weightless : ndarray of int
        The positions, among the rows as the user gave them, of those dropped for zero weight.
        Fold numbers and lists of positions still count them. A splitter does not see them.
    table : optional
        What a splitter is shown as X, in place of the encoded columns.
    """
    if not gives_splits(folds):
        return replace(rows, folds=None)
    folds, n = getattr(folds, "test_fold", folds), len(rows.y) + len(weightless)
    if is_per_row(folds):
        given = fold_numbers(read_identifiers(folds, "folds", n, weightless))
    elif isinstance(folds, list | tuple):
        given = _compact(np.delete(_roles(folds, n), weightless, axis=0))
    else:
        given = _compact(_run_splitter(folds, rows, rows.x if table is None else table))
    check_groups_whole(rows.groups, given)
    return replace(rows, folds=given)


def _run_splitter(splitter: Any, rows: Rows, table: Any) -> np.ndarray:
    name = type(splitter).__name__
    with warnings.catch_warnings():
        # Whether it keeps the groups whole is checked afterwards.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        try:
            return _roles(splitter.split(table, rows.y, rows.groups), len(rows.y))
        except ValueError as error:
            remedy = " Pass groups= to fit." * (rows.groups is None and "groups" in str(error))
            raise ValueError(f"{name} could not split the rows. {error}{remedy}") from error


def _roles(pairs: Iterable[Any], n: int) -> np.ndarray:
    """Return each row's role in each (train, test) pair of positions."""
    columns: list[np.ndarray] = []
    for train, test in pairs:
        if len(columns).bit_count() == 1:
            require_memory(n * len(columns) / 2, "Keeping the splits", "Use fewer folds.")
        roles, tested = np.full(n, UNUSED, dtype=np.int8), _positions(test, n)
        roles[_positions(train, n)] = TRAIN
        if roles[tested].any():
            raise ValueError("A split in folds has the same row in its training and test sets.")
        roles[tested] = TEST
        columns.append(roles)
    if not columns:
        raise ValueError("folds gave no splits.")
    return np.column_stack(columns)


def _positions(part: Any, n: int) -> np.ndarray:
    found = np.asarray(part)
    if found.dtype == bool and found.shape == (n,):
        found = np.flatnonzero(found)
    if found.ndim != 1 or not len(found):
        raise ValueError("Each split in folds needs a list of training rows and one of test rows.")
    if found.dtype.kind not in "iu" or found.min() < 0 or found.max() >= n:
        raise ValueError(f"A split in folds must list rows by position, from 0 to {n - 1:,}.")
    return found


def _compact(roles: np.ndarray) -> np.ndarray:
    """Return fold numbers in place of roles, if they say the same."""
    tested = roles == TEST
    if (roles == UNUSED).any() or tested.sum(axis=1).max() > 1:
        return roles
    return np.where(tested.any(axis=1), tested.argmax(axis=1), NEVER_TESTED)


def check_groups_whole(groups: Indices | None, folds: np.ndarray) -> None:
    """Refuse splits that train on one part of a group and test on another."""
    if groups is None:
        return
    cut = np.zeros(groups.max() + 1, dtype=bool)
    if folds.ndim == 1:
        usual = np.empty(len(cut), dtype=folds.dtype)
        usual[groups] = folds
        cut[groups[folds != usual[groups]]] = True
    else:
        for roles in folds.T:
            cut[np.intersect1d(groups[roles == TRAIN], groups[roles == TEST])] = True
    if cut.any():
        raise ValueError(
            f"folds cuts through {cut.sum():,} of the {len(cut):,} groups, so a model would be "
            "tested on groups that it was trained on. Give a number of folds, a splitter such as "
            "GroupKFold, or one fold number for all the rows of a group. Or leave groups out."
        )


def as_option(folds: np.ndarray, weightless: Indices) -> Any:
    """Return a `folds` option that gives these splits again, on the rows as they were given."""
    places = weightless - np.arange(len(weightless))
    if folds.ndim == 1:
        return np.insert(folds, places, NEVER_TESTED)
    columns = np.insert(folds, places, UNUSED, axis=0).T
    return [(np.flatnonzero(roles == TRAIN), np.flatnonzero(roles == TEST)) for roles in columns]

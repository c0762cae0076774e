"""Warnings, and the checks that turn a bad option into a clear error."""

import math
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path


class ConvergenceWarning(UserWarning):
    """A sampler or an optimiser stopped before it reached its stated accuracy."""


class ModelWarning(UserWarning):
    """The computation is right, and the model does not suit the data."""


def warn(message: str, category: type[Warning]) -> None:
    """Issue a warning that points at the user's own line."""
    warnings.warn(message, category, skip_file_prefixes=(str(Path(__file__).parent),))


def check_positive(name: str, value: object, *, allow_zero: bool = False) -> None:
    """Refuse an option that is neither None nor a finite positive number."""
    if value is None:
        return
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < math.inf or (allow_zero and number == 0):
            return
    bound = "non-negative" if allow_zero else "positive"
    raise ValueError(f"{name} must be a finite {bound} number, not {value!r}.")


def check_count(name: str, value: object, minimum: int) -> None:
    """Refuse an option that is not a whole number of at least `minimum`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    allowed = list(choices)
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def listing(names: Iterable[object], limit: int = 5) -> str:
    """Quote the first few names for a message, and count the rest."""
    items = list(names)
    shown = ", ".join(repr(str(name)) for name in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"

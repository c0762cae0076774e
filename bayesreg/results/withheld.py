"""What stands in the place of the training rows, in a fit that was saved without them."""

from dataclasses import dataclass, fields
from typing import Any

from bayesreg.data.rows import Rows
from bayesreg.results.outline import Outline
from bayesreg.support.arrays import Floats

HOW_TO_KEEP = "To keep them, save the original fit with save(path, data=True), or with --save-data."

_OF_ROWS = {
    name for name in (*vars(Rows), *(field.name for field in fields(Rows))) if name[0] != "_"
}


@dataclass(frozen=True)
class Withheld:
    """The facts about the rows that a fit still needs. Asking it for the rows is an error.

    Attributes
    ----------
    shape, relative, n_groups
        As for `Rows`.
    weights, offset : ndarray or None
        Empty if the rows had them, and otherwise None.
    outline, is_penalised, hyperpriors
        What `Fit` gave under these names while it had the rows.
    context : dict
        The fields of the prior's `Context`, which a new level's prior needs.
    closed_form : dict or None
        The fields of the fit's `Classical`, if it has one.
    """

    shape: tuple[int, int]
    relative: bool
    weights: Floats | None
    offset: Floats | None
    outline: Outline
    is_penalised: bool
    hyperpriors: dict[str, tuple[str, dict[str, Any]]]
    context: dict[str, Any]
    closed_form: dict[str, Any] | None
    n_groups: int = 0

    def __getattr__(self, name: str) -> Any:
        if name in _OF_ROWS:
            raise no_rows("This")
        raise AttributeError(name)


def no_rows(purpose: str) -> ValueError:
    """Return the refusal of something that needs the rows."""
    return ValueError(
        f"{purpose} needs the training rows, and this fit was saved without them. {HOW_TO_KEEP}"
    )

"""Saving a fit as one netCDF file, and loading it without running any code from it."""

from typing import TYPE_CHECKING

from bayesreg.files import PathLike, replacing
from bayesreg.fitted import Fit
from bayesreg.storage.container import read_state, write_state
from bayesreg.storage.records import coordinates, fit_from_state, fit_to_state

if TYPE_CHECKING:
    from bayesreg.selection import Selection

__all__ = ["load", "save"]


def save(fit: Fit, path: PathLike, selection: "Selection | None" = None) -> None:
    """Write a fit, with its training rows, to a file that ArviZ can open.

    Parameters
    ----------
    fit : Fit
    path : str or path
        An existing file is replaced only once the new one is complete.
    selection : Selection, optional
        A selection of this fit's variables, to keep with it.
    """
    state = {
        "fit": fit_to_state(fit),
        "selection": None if selection is None else selection.to_state(),
    }
    with replacing(path) as temporary:
        write_state(temporary, state, coordinates(fit))


def load(path: PathLike) -> "tuple[Fit, Selection | None]":
    """Read what `save` wrote.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    fit : Fit
    selection : Selection or None

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or needs a newer bayesreg.
    """
    state = read_state(path)
    try:
        fit = fit_from_state(state["fit"])
        if state["selection"] is None:
            return fit, None
        from bayesreg.selection import Selection

        return fit, Selection.from_state(state["selection"])
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} is damaged: it does not describe a fit ({error!r}).") from error

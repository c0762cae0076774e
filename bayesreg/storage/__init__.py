"""Saving a fit as one netCDF file, and loading it without running any code from it."""

from typing import TYPE_CHECKING

from bayesreg.files import PathLike, check_writable, write_file
from bayesreg.fitted import Fit
from bayesreg.provenance import provenance
from bayesreg.storage.container import encode_state, is_saved_fit, read_state
from bayesreg.storage.migration import fit_from_format_1
from bayesreg.storage.records import coordinates, fit_from_state, fit_to_state
from bayesreg.storage.withholding import without_rows

if TYPE_CHECKING:
    from bayesreg.selection import Selection

__all__ = ["is_saved_fit", "load", "save"]


def save(
    fit: Fit, path: PathLike, selection: "Selection | None" = None, *, data: bool = False
) -> None:
    """Write a fit to a file that ArviZ can open.

    Parameters
    ----------
    fit : Fit
    path : str or path
        An existing file is replaced only once the new one is complete.
    selection : Selection, optional
        A selection of this fit's variables, to keep with it.
    data : bool, default False
        Whether to keep the training rows.
    """
    check_writable(path)
    fit = fit.require_rows("Saving with data=True") if data else without_rows(fit)
    state = {
        "fit": fit_to_state(fit),
        "selection": None if selection is None else selection.to_state(),
    }
    write_file(path, encode_state(state, coordinates(fit), provenance(fit)))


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
    state, version = read_state(path)
    try:
        fit = (fit_from_format_1 if version == 1 else fit_from_state)(state["fit"])
        if state["selection"] is None:
            return fit, None
        from bayesreg.selection import Selection

        return fit, Selection.from_state(state["selection"])
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} is damaged: it does not describe a fit ({error!r}).") from error

"""Saving a fit as one netCDF file, and loading it without running any code from it."""

from collections.abc import Callable

from bayesreg.results.provenance import provenance
from bayesreg.results.record import Fit
from bayesreg.results.storage.container import encode_state, is_saved_fit, read_state
from bayesreg.results.storage.migration import fit_from_format_1
from bayesreg.results.storage.records import State, coordinates, fit_from_state, fit_to_state
from bayesreg.results.storage.withholding import without_rows
from bayesreg.support.files import PathLike, check_writable, write_file

__all__ = ["is_saved_fit", "load", "save"]


def save(fit: Fit, path: PathLike, selection: State | None = None, *, data: bool = False) -> None:
    """Write a fit to a file that ArviZ can open.

    Parameters
    ----------
    fit : Fit
    path : str or path
        An existing file is replaced only once the new one is complete.
    selection : dict, optional
        The state of a selection of this fit's variables, to keep with it.
    data : bool, default False
        Whether to keep the training rows.
    """
    check_writable(path)
    fit = fit.require_rows("Saving with data=True") if data else without_rows(fit)
    state = {
        "fit": fit_to_state(fit),
        "selection": selection,
    }
    write_file(path, encode_state(state, coordinates(fit), provenance(fit)))


def load[T](path: PathLike, restore: Callable[[State], T]) -> tuple[Fit, T | None]:
    """Read what `save` wrote.

    Parameters
    ----------
    path : str or path
    restore : callable
        Makes a selection from its state.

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
        return fit, None if state["selection"] is None else restore(state["selection"])
    except (KeyError, TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{path} is damaged: it does not describe a fit ({error!r}).") from error

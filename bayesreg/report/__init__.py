"""Self-contained HTML reports, written for a reader who is no statistician.

The sections import matplotlib and ArviZ, so they load only when a full report is asked for.
"""

from typing import TYPE_CHECKING

from bayesreg.report.discretion import concealed
from bayesreg.report.effects import Effects
from bayesreg.report.page import render, write_page
from bayesreg.report.words import convergence, describe, model_warnings, parameter_table
from bayesreg.results.record import Fit
from bayesreg.support.files import PathLike, check_writable

if TYPE_CHECKING:
    from bayesreg.evaluation.selection import Selection

__all__ = ["fit_html", "write_fit_report"]

NOTEBOOK_ROWS = 12


def write_fit_report(fit: Fit, path: PathLike, selection: "Selection | None" = None) -> None:
    """Write a fit's report as one HTML file.

    Parameters
    ----------
    fit : Fit
    path : str or path
        An existing file is replaced only once the new one is complete.
    selection : Selection, optional
        A selection of this fit's variables, which gets a section of its own.
    """
    from bayesreg.report.fit_page import fit_page

    check_writable(path)
    write_page(fit_page(fit, selection), path)


def fit_html(fit: Fit) -> str:
    """Return a short HTML fragment that shows a fit in a notebook."""
    blocks = [
        *model_warnings(fit),
        describe(fit),
        convergence(fit),
        Effects.of(fit, NOTEBOOK_ROWS).table(),
        parameter_table(fit),
    ]
    return render("notebook.html", blocks=concealed(blocks, [fit]))

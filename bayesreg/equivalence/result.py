"""The outcome of a comparison, and how it is shown."""

import html
import math
import os
import textwrap
from dataclasses import dataclass

import pandas as pd

from bayesreg.equivalence.verdicts import FAIL, INCONCLUSIVE, INFO, PASS
from bayesreg.results.record import Fit
from bayesreg.support.files import check_writable
from bayesreg.support.text import count, visible

_WIDTH = 100


@dataclass(frozen=True, repr=False, eq=False)
class Equivalence:
    """What `check_equivalence` found. Print it to read it.

    Attributes
    ----------
    table : DataFrame
        A row for each check, with its `difference`, `tolerance`, `unit` and `verdict`, which is
        "pass", "FAIL", "inconclusive" or "info".
    notes : tuple of str
        What limits the evidence, and the choices that were made for you.
    fits : dict
        Every fit that was compared, under a label such as "Laplace posterior (NUTS)".
    seed : int
        The `random_state` that repeats this comparison.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    fits: dict[str, Fit]
    seed: int

    @property
    def passed(self) -> bool:
        """Whether every check passed. An inconclusive one has not."""
        return bool(self.table["verdict"].isin([PASS, INFO]).all())

    @property
    def verdict(self) -> str:
        """The outcome in plain words."""
        verdicts = self.table["verdict"]
        total = count((verdicts != INFO).sum(), "check")
        if failed := (verdicts == FAIL).sum():
            return (
                f"Failed {failed} of {total}: answers that should agree do not. Chance fails a "
                "sampled check in under 1% of runs, so a failure that returns with another "
                "random_state is real."
            )
        if unsure := (verdicts == INCONCLUSIVE).sum():
            return (
                f"Inconclusive: nothing disagrees, but the draws were too few to decide {unsure} "
                f"of {total}. Ask for more draws, unless a note below gives another cause."
            )
        return (
            f"Passed all {total}: on these data, the Bayesian fits agree with each other and with "
            "the classical estimates."
        )

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the comparison as one self-contained HTML file.

        Parameters
        ----------
        path : str or path
        """
        from bayesreg.equivalence.page import equivalence_page
        from bayesreg.report.page import write_page

        check_writable(path)
        write_page(equivalence_page(self), path)

    def _cells(self) -> pd.DataFrame:
        numbers = self.table[["difference", "tolerance"]]
        return self.table.assign(**numbers.map(lambda x: "" if math.isnan(x) else f"{x:.3g}"))

    def __repr__(self) -> str:
        rows = [list(self.table.columns), *self._cells().to_numpy().tolist()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        layout = "  ".join(f"{{:{side}{w}}}" for side, w in zip("<>><<", widths, strict=True))
        table = "\n".join(layout.format(*row).rstrip() for row in rows)
        notes = [textwrap.fill(f"Note: {visible(note)}", _WIDTH) for note in self.notes]
        return "\n\n".join([textwrap.fill(self.verdict, _WIDTH), table, *notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(visible(note))}</p>" for note in self.notes)
        table = self._cells().to_html(index=False, border=0)
        return f"<p><strong>{html.escape(self.verdict)}</strong></p>{table}{notes}"

"""Finding missing and infinite values, and saying where they are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesreg.data.matrices import nonfinite_entries
from bayesreg.data.rows import Rows
from bayesreg.errors import listing
from bayesreg.support.arrays import Matrix

_NAMES_SHOWN = 8


@dataclass(frozen=True)
class MissingValues:
    """Where a table is not finite. Adding two gives the missing values of both sets of rows.

    Attributes
    ----------
    rows : int
        The number of rows with any such value.
    missing, infinite : Counter
        The number of such values in each column that has any.
    hint : str
        A likely cause, to end the message with.
    """

    rows: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    infinite: Counter[str] = field(default_factory=Counter)
    hint: str = ""

    def __add__(self, other: "MissingValues") -> "MissingValues":
        return MissingValues(
            self.rows + other.rows,
            self.missing + other.missing,
            self.infinite + other.infinite,
            self.hint or other.hint,
        )

    def refuse(self, subject: str) -> None:
        """Raise a ValueError if there are any missing values in the argument called `subject`."""
        if not self.rows:
            return
        kinds = {"missing values (NaN)": self.missing, "infinite values (inf)": self.infinite}
        found = " and ".join(kind for kind, columns in kinds.items() if columns)
        counts = self.missing + self.infinite
        places = ", ".join(
            f"{listing([name])} ({count:,})" for name, count in counts.most_common(_NAMES_SHOWN)
        )
        if len(counts) > _NAMES_SHOWN:
            places += f" and {len(counts) - _NAMES_SHOWN:,} more"
        where = (
            "" if list(counts) == [subject] else f", in column{'s' * (len(counts) > 1)} {places}"
        )
        raise ValueError(
            f"{subject} has {found} in {self.rows:,} row{'s' * (self.rows > 1)}{where}. "
            f"Drop those rows, or fill the values in. {self.hint}".strip()
        )


def find_missing(x: Matrix, names: Sequence[str]) -> MissingValues:
    """Find the missing values of a matrix, in one pass and with no copy when it has none.

    Columns that share a name are the levels of one category, and count once.
    """
    rows, columns, values = nonfinite_entries(x)
    if not len(rows):
        return MissingValues()

    def tally(found: np.ndarray) -> Counter[str]:
        return Counter(
            {names[j]: int(count) for j, count in enumerate(np.bincount(found)) if count}
        )

    missing = np.isnan(values)
    return MissingValues(len(np.unique(rows)), tally(columns[missing]), tally(columns[~missing]))


def missing_in_vectors(rows: Rows, response: str) -> dict[str, MissingValues]:
    """Find those of the response, the weights and the offset, by the argument's name."""
    vectors = {"y": rows.y, "sample_weight": rows.weights, "offset": rows.offset}
    return {
        subject: find_missing(vector[:, None], [response if subject == "y" else subject])
        for subject, vector in vectors.items()
        if vector is not None
    }


def check_finite(x: Matrix, names: Sequence[str], subject: str = "X") -> None:
    """Refuse NaN and infinity, naming the columns and counting the rows."""
    find_missing(x, names).refuse(subject)

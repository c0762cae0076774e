"""The result of a selection."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesreg.errors import listing
from bayesreg.evaluation.selection.submodel import Submodel
from bayesreg.support.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NEGLIGIBLE_LOSS = 2.0
"""A total log loss this small never justifies another predictor. Near the full model the standard
error shrinks with the difference itself, so by it alone the suggested size would be erratic."""
_ARRAYS = ("excess_loss", "se", "agreement")


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """A ranking of the predictors, what each size costs, and a small model.

    A size counts input columns, so a category is one. The intercept and `fixed` are not counted.
    Arrays have an entry for each size, starting from 0.

    Attributes
    ----------
    ranking : tuple of str
        The predictors, in the order that the search added them.
    fixed : tuple of str
        The unpenalised predictors, which every size includes.
    suggested_size : int
        The smallest size that predicts about as well as the full model, and as any better size.
    model : Submodel
        The fit projected on `fixed` and `selected`.
    observations : float
        How many held-out observations the losses are means of.
    reference_loss : float
        The full model's cross-validated log loss: minus the mean log density of an observation.
    excess_loss, se : ndarray
        How much higher each size's loss is, and the standard error of that difference.
    agreement : ndarray
        The share of the folds whose own search had, by that size, added that size's predictor.
    notes : tuple of str
        Anything else that a reader should know.
    """

    ranking: tuple[str, ...]
    fixed: tuple[str, ...]
    suggested_size: int
    model: Submodel
    observations: float
    reference_loss: float
    excess_loss: Floats
    se: Floats
    agreement: Floats
    notes: tuple[str, ...]

    @property
    def size(self) -> int:
        """The size of `model`, which is the suggested one unless another was asked for."""
        return len(self.model.predictors) - len(self.fixed)

    @property
    def selected(self) -> tuple[str, ...]:
        """The predictors of `model`: any that are fixed, and then the best of the ranking."""
        return self.fixed + self.ranking[: self.size]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each size: the predictor `added`, `loss`, `excess_loss`, `se`, `agreement`."""
        columns = {"added": ["", *self.ranking], "loss": self.reference_loss + self.excess_loss}
        columns |= {name: getattr(self, name) for name in _ARRAYS}
        return pd.DataFrame(columns).rename_axis("size")

    @property
    def verdict(self) -> str:
        """The outcome in a sentence."""
        count, excess, error = len(self.selected), self.excess_loss[self.size], self.se[self.size]
        chosen = f"{count:,} predictor{'s' * (count != 1)}"
        chosen += f" ({listing(self.selected, limit=10)})" if count else ""
        quality = "about as well as" if excess > -2 * error else "better than"
        quality = quality if is_enough(excess, error, self.observations) else "less well than"
        return (
            f"A model with {chosen} predicts {quality} the full model: its log loss differs by "
            f"{excess:+.3g} an observation, with a standard error of {error:.2g}."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss against the size, and return the axes."""
        from bayesreg.plots.selection import plot_selection

        return plot_selection(self.ranking, self.excess_loss, self.se, self.suggested_size, ax)

    def __repr__(self) -> str:
        text = [textwrap.fill(sentence, 100) for sentence in (self.verdict, *self.notes)]
        rows = self.table.iloc[: max(self.size + 6, 11)]
        return "\n".join([*text, "", rows.to_string(float_format="{:.4f}".format, na_rep="")])

    def to_state(self) -> dict[str, Any]:
        """Return the selection as a flat dict of arrays and JSON values."""
        own = {k: list(v) if isinstance(v, tuple) else v for k, v in vars(self).items()}
        del own["model"]
        return {f"model_{k}": v for k, v in self.model.to_state().items()} | own

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Invert `to_state`."""
        model = {k.removeprefix("model_"): v for k, v in state.items() if k.startswith("model_")}
        return cls(
            ranking=tuple(state["ranking"]),
            fixed=tuple(state["fixed"]),
            suggested_size=int(state["suggested_size"]),
            model=Submodel.from_state(model),
            observations=float(state["observations"]),
            reference_loss=float(state["reference_loss"]),
            notes=tuple(state["notes"]),
            **{name: np.asarray(state[name], dtype=float) for name in _ARRAYS},
        )


def is_enough(excess: Any, error: Any, observations: float) -> Any:
    """Say whether a size's excess loss is within its standard error, or too small to matter."""
    return excess <= np.maximum(error, NEGLIGIBLE_LOSS / observations)

"""The small model that a selection ends with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesreg.data.tables import Encoder
from bayesreg.data.vectors import read_new_offset
from bayesreg.likelihoods import LIKELIHOODS
from bayesreg.results.contrasts import Contrasts
from bayesreg.results.prediction.new_levels import LevelPrior, level_prior, open_categories
from bayesreg.results.prediction.predictor import Predictor, check_interval
from bayesreg.results.record import Draws, Fit
from bayesreg.results.summary import describe_draws
from bayesreg.support.arrays import Floats, Matrix


@dataclass(frozen=True, eq=False, repr=False)
class Submodel:
    """A fit's posterior, projected on a few of its predictors.

    Its methods are those of the estimators. They take the whole table, or only the columns in
    `predictors`. The intervals of a new observation include what the dropped columns explained.

    Attributes
    ----------
    likelihood : str
        The likelihood's name. Its shape, fixed or not, is among the `draws`.
    classes : tuple
        A classifier's two labels.
    level_priors : dict
        For each category that may have new levels, the full fit's prior of one, if it is drawn.
    """

    encoder: Encoder
    likelihood: str
    draws: Draws
    classes: tuple[Any, ...]
    needs_offset: bool
    level_priors: Mapping[str, LevelPrior | None] = field(default_factory=dict)
    likelihood_options: dict[str, Any] = field(default_factory=dict)

    def with_priors_of(self, fit: Fit) -> Self:
        """Return the model that predicts new levels from the priors of the fit that it projects."""
        priors: dict[str, LevelPrior | None] = {}
        for name in open_categories(fit):
            if name in self.encoder.categories:
                prior = level_prior(fit, name)
                priors[name] = prior and prior.thinned(len(self.draws.sigma))
        return replace(self, level_priors=priors)

    @property
    def predictors(self) -> tuple[str, ...]:
        """The input columns that it uses, in the table's order."""
        return self.encoder.inputs

    @property
    def coef_(self) -> Floats:
        """The mean of each coefficient, in the order of the encoder's names."""
        return self.draws.beta.mean(axis=0)

    @property
    def intercept_(self) -> float:
        """The mean of the intercept."""
        return float(self.draws.intercept.mean())

    def summary(
        self, prob: float = 0.9, *, reference: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """Return each effect's mean and interval, with levels shown as in the fit's summary.

        An effect also carries those of the dropped columns that its own stands in for.
        """
        check_interval(prob)
        contrasts = Contrasts.of(self.encoder, reference)
        draws = contrasts.apply(self.draws.beta)
        columns = {"mean": draws.mean(axis=0)} | describe_draws(draws, prob)
        return pd.DataFrame(columns, index=pd.Index(contrasts.names, name="predictor"))

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """Return each row's expected response, or for a classifier its more probable label."""
        mean = Predictor.mean(*self._read(X, offset))
        return np.array(self.classes)[(mean > 0.5).astype(int)] if self.classes else mean

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Return the probability of each of `classes`, in an array of shape (n, 2)."""
        if not self.classes:
            raise ValueError("Only a classifier has class probabilities. Use predict.")
        second = Predictor.mean(*self._read(X, offset))
        return np.column_stack([1 - second, second])

    def predict_interval(
        self, X: Any, prob: float = 0.9, kind: str = "observation", offset: Any = None
    ) -> Floats:
        """Return each row's interval for a new observation, or with ``kind="mean"`` its mean."""
        check_interval(prob, kind)
        return Predictor.interval(*self._read(X, offset), prob, kind)

    def predict_draws(
        self, X: Any, offset: Any = None, draws: int | None = None, random_state: Any = 0
    ) -> Floats:
        """Return draws of a new observation for each row, in an array of shape (draws, n)."""
        return Predictor.simulate(*self._read(X, offset), draws, random_state)

    def _read(self, X: Any, offset: Any) -> tuple[Predictor, Matrix, Floats | None]:
        point, priors = (self.coef_, self.intercept_), self.level_priors
        likelihood = LIKELIHOODS[self.likelihood](**self.likelihood_options)
        predictor = Predictor(likelihood, point, self.draws)
        predictor, x = predictor.read(self.encoder, X, priors, priors.get)
        return predictor, x, read_new_offset(offset, X, x.shape[0], required=self.needs_offset)

    def __repr__(self) -> str:
        return f"Submodel(predictors={self.predictors!r})"

    def to_state(self) -> dict[str, Any]:
        """Return the model as a flat dict of arrays and JSON values."""
        priors = self.level_priors.items()
        return self.draws._asdict() | {
            "encoder": self.encoder.to_state(),
            "likelihood": self.likelihood,
            "likelihood_options": self.likelihood_options,
            "classes": list(self.classes),
            "needs_offset": self.needs_offset,
            "level_factors": [[name, prior and prior.log_factor] for name, prior in priors],
            "level_scales": np.array([prior.scales for _, prior in priors if prior]),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """Invert `to_state`."""
        scales = iter(state.get("level_scales", ()))
        priors = {
            name: None if log_factor is None else LevelPrior(next(scales), log_factor)
            for name, log_factor in state.get("level_factors", ())
        }
        return cls(
            Encoder.from_state(state["encoder"]),
            state["likelihood"],
            Draws(*(np.asarray(state[name], dtype=float) for name in Draws._fields)),
            tuple(state["classes"]),
            state["needs_offset"],
            priors,
            dict(state.get("likelihood_options", {})),
        )

"""Prediction from draws, for a fitted model or a projection of one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from bayesreg.data.tables import Encoder
from bayesreg.engines.settings import as_seed
from bayesreg.errors import check_choice, check_count
from bayesreg.likelihoods import Likelihood
from bayesreg.model.estimates import Mode
from bayesreg.results.prediction.blocks import linear_predictor, map_blocks, pick, spaced, thin
from bayesreg.results.prediction.new_levels import LevelPrior, NewEffects
from bayesreg.results.prediction.noise import Streams, draw_rows, row_streams
from bayesreg.results.prediction.quantiles import mixture_of
from bayesreg.results.record import Draws, Fit
from bayesreg.support.arrays import Floats, Matrix
from bayesreg.support.memory import require_memory

AVERAGED_DRAWS = 1000
"""The most draws behind a mean or a mixture. Both are smooth averages, so more would add little."""
RANKED_DRAWS = 4000
"""The most draws behind an interval for the mean, whose ends are order statistics."""


@dataclass(frozen=True)
class Predictor:
    """A likelihood and draws of its parameters. Its methods take encoded rows.

    Attributes
    ----------
    point : tuple
        The mean of (β, intercept), or the mode.
    draws : Draws or None
        None for a mode, which has only `mean`.
    scalars : tuple
        A mode's σ and shape.
    new : NewEffects
        The levels that the fit never saw. Rows have a column for each, after the model's own.
    """

    likelihood: Likelihood
    point: tuple[Floats, float]
    draws: Draws | None
    threads: int = 1
    scalars: tuple[float, float] = (1.0, 1.0)
    new: NewEffects = field(default_factory=lambda: NewEffects({}, {}))

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """Return the predictor of a fit."""
        draws = None if isinstance(fit.estimate, Mode) else fit.draws("Prediction")
        scalars = fit.sigma, fit.estimate.shape if isinstance(fit.estimate, Mode) else 1.0
        return cls(fit.specification.likelihood, fit.point, draws, fit.settings.threads, scalars)

    def read(
        self,
        encoder: Encoder,
        X: Any,
        open_categories: Collection[str],
        prior_of: Callable[[str], LevelPrior | None],
    ) -> tuple[Self, Matrix]:
        """Encode new rows, and return them after the predictor that knows their new levels."""
        x, levels = encoder.transform_new(X, open_categories)
        new = NewEffects.of(levels, prior_of)
        return replace(self, new=new), new.extend(x)

    def mean(self, x: Matrix, offset: Floats | None) -> Floats:
        """Return the expected response of each row."""
        if self.draws is None or self.likelihood.additive:
            beta = np.append(self.point[0], np.zeros(len(self.new.log_factors)))
            return _finite(self._expected(linear_predictor(x, offset, beta, self.point[1])))

        def average(eta: Floats, rows: slice) -> Floats:
            return self._expected(eta, draws) @ np.full(eta.shape[1], 1 / eta.shape[1])

        # Under a log link, the mean over a new level's prior and its uncertain τ may be infinite.
        draws = self._thinned(AVERAGED_DRAWS, hold_scale=self.likelihood.link_name == "log")
        return _finite(map_blocks(average, x, offset, draws, self.threads))

    def interval(self, x: Matrix, offset: Floats | None, prob: float, kind: str) -> Floats:
        """Return the equal-tailed interval of each row's new observation, or of its mean."""
        levels = np.array([1 - prob, 1 + prob]) / 2
        if kind == "mean":
            draws = self._thinned(RANKED_DRAWS)
            if not self.likelihood.mean_is_inverse_link:

                def ranked(eta: Floats, rows: slice) -> Floats:
                    return _quantiles(self._expected(eta, draws), levels)

                return _finite(map_blocks(ranked, x, offset, draws, self.threads))
            ends = map_blocks(
                lambda eta, _: _quantiles(eta, levels), x, offset, draws, self.threads
            )
            return _finite(self._expected(ends))
        if self.likelihood.binary:
            return (1 - self.mean(x, offset)[:, None] < levels).astype(float)
        mixture = mixture_of(self.likelihood, self._thinned(AVERAGED_DRAWS), levels)
        return _finite(
            map_blocks(
                lambda eta, _: mixture.quantiles(eta), x, offset, mixture.draws, self.threads
            )
        )

    def simulate(
        self, x: Matrix, offset: Floats | None, count: int | None, random_state: Any
    ) -> Floats:
        """Return `count` draws of each row's new observation, in an array of shape (count, n)."""
        assert self.draws is not None
        total = len(self.draws.sigma)
        count = total if count is None else count
        check_count("draws", count, 1)
        require_memory(
            count * (2 * x.shape[0] + x.shape[1]),
            f"Making {count:,} draws for {x.shape[0]:,} rows",
            "Ask for fewer draws or rows, or use predict_interval.",
        )
        draws, seed = pick(self.draws, spaced(total, count)), as_seed(random_state)
        streams = self._streams(x, offset)
        draws = self._with_new(draws, seed)

        def observe(eta: Floats, rows: slice) -> Floats:
            _finite(self._expected(eta.max(axis=1)))
            return draw_rows(self.likelihood, eta, draws, seed, streams[rows])

        return _finite(map_blocks(observe, x, offset, draws)).T

    def _streams(self, x: Matrix, offset: Floats | None) -> Streams:
        if not self.new.levels:
            return row_streams(x, offset)
        # A new column's place depends on the other rows, so its level is hashed by one draw.
        p, marks = len(self.point[0]), self.new.draw(np.zeros(1, np.intp))[0]
        return row_streams(x[:, :p], linear_predictor(x[:, p:], offset, marks, 0.0))

    def _thinned(self, limit: int, *, hold_scale: bool = False) -> Draws:
        assert self.draws is not None
        return self._with_new(thin(self.draws, limit, self.point), hold_scale=hold_scale)

    def _with_new(self, draws: Draws, seed: int = 0, *, hold_scale: bool = False) -> Draws:
        """Give evenly spaced draws a coefficient for each new level."""
        if self.draws is None or not self.new.levels:
            return draws
        positions = spaced(len(self.draws.sigma), len(draws.sigma))
        if hold_scale:
            effects = np.tile(self.new.log_factors, (len(positions), 1))
        else:
            effects = self.new.draw(positions, seed)
        return draws._replace(beta=np.hstack([draws.beta, effects]))

    def _expected(self, eta: Floats, draws: Draws | None = None) -> Floats:
        scalars = self.scalars if draws is None else (draws.sigma, draws.shape)
        with np.errstate(over="ignore"):
            return self.likelihood.predictive_mean(eta, *scalars)


def check_interval(prob: object, kind: object = "mean") -> None:
    """Refuse options that describe no interval."""
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise ValueError(f"prob must be between 0 and 1, such as 0.9, not {prob!r}.")
    check_choice("kind", kind, ["observation", "mean"])


def _quantiles(values: Floats, levels: Floats) -> Floats:
    """Return NumPy's default quantiles of each row, several times faster. Reorders `values`."""
    ends = np.empty((len(values), len(levels)))
    for j, level in enumerate(levels):
        # Only a partition at a single position runs in SIMD.
        below, share = divmod(level * (values.shape[1] - 1), 1)
        above = min(int(below) + 1, values.shape[1] - 1)
        values.partition(above, axis=1)
        low = values[:, : int(below) + 1].max(axis=1)
        ends[:, j] = low + share * (values[:, above] - low)
    return ends


def _finite(result: Floats) -> Floats:
    if not np.isfinite(result).all():
        rows = np.flatnonzero(~np.isfinite(result).reshape(len(result), -1).all(axis=1))
        raise ValueError(
            f"The prediction for {len(rows):,} row(s) is too large for a floating-point number. "
            "Check the units of their predictors, and that an exposure is given as its logarithm."
        )
    return result

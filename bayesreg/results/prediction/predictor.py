"""Prediction from draws, for a fitted model or a projection of one."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from bayesreg.data.tables import Encoder
from bayesreg.data.vectors import read_new_offset
from bayesreg.engines.settings import as_seed
from bayesreg.errors import check_choice, check_count
from bayesreg.likelihoods import Likelihood
from bayesreg.model.estimates import Mode
from bayesreg.results.prediction.blocks import linear_predictor, map_blocks, pick, spaced, thin
from bayesreg.results.prediction.noise import draw_rows, row_streams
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
    """

    likelihood: Likelihood
    point: tuple[Floats, float]
    draws: Draws | None
    threads: int = 1

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """Return the predictor of a fit."""
        draws = None if isinstance(fit.estimate, Mode) else fit.draws("Prediction")
        return cls(fit.specification.likelihood, fit.point, draws, fit.settings.threads)

    def mean(self, x: Matrix, offset: Floats | None) -> Floats:
        """Return the expected response of each row."""
        if self.draws is None or self.likelihood.has_noise:
            return _finite(self._expected(linear_predictor(x, offset, *self.point)))

        def average(eta: Floats, rows: slice) -> Floats:
            return self._expected(eta) @ np.full(eta.shape[1], 1 / eta.shape[1])

        return _finite(map_blocks(average, x, offset, self._thinned(AVERAGED_DRAWS), self.threads))

    def interval(self, x: Matrix, offset: Floats | None, prob: float, kind: str) -> Floats:
        """Return the equal-tailed interval of each row's new observation, or of its mean."""
        levels = np.array([1 - prob, 1 + prob]) / 2
        if kind == "mean":
            draws = self._thinned(RANKED_DRAWS)
            ends = map_blocks(
                lambda eta, _: _quantiles(eta, levels), x, offset, draws, self.threads
            )
            return _finite(self._expected(ends))
        if self.likelihood.support == (0.0, 1.0):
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
        streams = row_streams(x, offset)

        def observe(eta: Floats, rows: slice) -> Floats:
            _finite(self._expected(eta.max(axis=1)))
            return draw_rows(self.likelihood, eta, draws, seed, streams[rows])

        return _finite(map_blocks(observe, x, offset, draws)).T

    def _thinned(self, limit: int) -> Draws:
        assert self.draws is not None
        return thin(self.draws, limit, self.point)

    def _expected(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.likelihood.mean(eta)


def read_rows(
    encoder: Encoder, X: Any, offset: Any, *, needs_offset: bool
) -> tuple[Matrix, Floats | None]:
    """Encode new rows, and check their offset."""
    x = encoder.transform(X)
    return x, read_new_offset(offset, X, x.shape[0], required=needs_offset)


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

"""The model with only an intercept and the offset, which the predictors have to beat."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize

from bayesreg.data.rows import Rows
from bayesreg.engines.modes.response import saturated_eta
from bayesreg.likelihoods import Likelihood
from bayesreg.model.estimates import Mode
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats

_STARTS = np.linspace(0, 1, 21)
"""Quantiles to try as the intercept, since the Student-t deviance can have several minima."""


@dataclass(frozen=True)
class Deviance:
    """A likelihood's deviance on some rows, with σ and the shape held at the fit's values."""

    likelihood: Likelihood
    rows: Rows
    sigma: float
    shape: float

    @classmethod
    def of(cls, fit: Fit, rows: Rows) -> Self:
        """Return the deviance of a fit's likelihood on these rows."""
        estimate = fit.estimate
        shape = estimate.shape if isinstance(estimate, Mode) else fit.draws("The deviance").shape
        # A perfect fit has σ = 0, and any other value gives it the same deviance of 0.
        return cls(fit.specification.likelihood, rows, fit.sigma or 1.0, float(np.median(shape)))

    def at(self, mean: Floats) -> float:
        """Return the mean deviance of these expected responses."""
        return 2 * (self._log_density(self._eta(self.rows.y)) - self._log_density(self._eta(mean)))

    def baseline(self) -> Floats:
        """Return the expected responses of the best intercept, added to the offset."""
        rows, likelihood = self.rows, self.likelihood
        if likelihood.quadratic:
            return rows.shift + np.average(rows.target, weights=rows.w)

        def loss(intercept: float) -> float:
            return -self._log_density(intercept + rows.shift)

        starts = np.unique(np.quantile(self._eta(rows.y) - rows.shift, _STARTS))
        best = int(np.argmin([loss(start) for start in starts]))
        low, high = starts[max(best - 1, 0)], starts[min(best + 1, len(starts) - 1)]
        # Searching in shares of the bracket makes the tolerance independent of y's units.
        share = optimize.fminbound(lambda t: loss(low + t * (high - low)), 0, 1, xtol=1e-12)
        return likelihood.mean(low + share * (high - low) + rows.shift)

    def _eta(self, mean: Floats) -> Floats:
        return saturated_eta(self.likelihood, mean)

    def _log_density(self, eta: Floats) -> float:
        with np.errstate(over="ignore"):
            values = self.likelihood.log_density(self.rows.y, eta, self.sigma, self.shape)
        return float(np.average(values, weights=self.rows.w))

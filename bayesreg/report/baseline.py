"""The model with only an intercept and the offset, which the predictors have to beat."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayesreg.data.rows import Rows
from bayesreg.likelihoods import Likelihood
from bayesreg.model.estimates import Mode
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats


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
        likelihood, rows = self.likelihood, self.rows
        sigma = 1.0 if likelihood.sigma_factors_out else self.sigma
        eta = likelihood.eta_for_mean(mean, sigma, self.shape)
        deviances = likelihood.deviance(rows.y, eta, sigma, self.shape)
        return float(np.average(deviances, weights=rows.w))

    def baseline(self) -> Floats:
        """Return the expected responses of the best intercept, added to the offset."""
        eta = self.likelihood.null_intercept(self.rows, self.sigma, self.shape) + self.rows.shift
        return self.likelihood.predictive_mean(eta, self.sigma, self.shape)

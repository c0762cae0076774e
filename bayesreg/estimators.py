"""The scikit-learn estimators. They only coordinate."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from bayesreg import fitting
from bayesreg.data.intake import read_dataset
from bayesreg.fitted import Fit
from bayesreg.likelihoods import as_likelihood
from bayesreg.model import Specification
from bayesreg.priors import as_prior
from bayesreg.settings import Settings, as_seed


class _BayesianModel(BaseEstimator):
    def __init__(
        self,
        prior: Any = "lasso",
        *,
        likelihood: Any = "gaussian",
        method: str = "sample",
        engine: str = "auto",
        sigma: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        draws: int | None = None,
        tune: int | None = None,
        chains: int = 4,
        max_iter: int | None = None,
        check_convergence: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        vars(self).update({k: v for k, v in locals().items() if k not in ("self", "__class__")})

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        labels = isinstance(self, ClassifierMixin)
        prior = as_prior(self.prior)
        likelihood = as_likelihood("logistic" if labels else self.likelihood)
        specification = Specification(
            prior, likelihood, self.sigma, self.fit_intercept, self.standardize
        )
        settings = Settings(
            as_seed(self.random_state),
            self.method,
            self.engine,
            self.draws,
            self.tune,
            self.chains,
            self.check_convergence,
            self.n_jobs,
            self.max_iter,
        )
        data = read_dataset(
            X,
            y,
            sample_weight,
            offset,
            penalty_factor=self.penalty_factor,
            penalises=prior.penalises,
            labels=labels,
        )
        return self._adopt(fitting.fit(specification, settings, data))

    def _adopt(self, fit: Fit) -> Self:
        self.result_ = fit
        self.coef_, self.intercept_ = fit.point
        self.sigma_, self.lam_ = fit.sigma, fit.lam
        return self


class BayesianRegressor(RegressorMixin, _BayesianModel):
    """Provisional."""


class BayesianClassifier(ClassifierMixin, _BayesianModel):
    """Provisional."""

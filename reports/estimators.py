"""The estimator for a model, whatever its response."""

from typing import Any

import bayesreg as br


def estimator(prior: Any, likelihood: str, **options: Any) -> Any:
    """Return a classifier or a regressor."""
    if likelihood == "logistic":
        return br.BayesianClassifier(prior, **options)
    return br.BayesianRegressor(prior, likelihood=likelihood, **options)

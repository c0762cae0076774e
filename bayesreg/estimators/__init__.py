"""The scikit-learn estimators."""

from bayesreg.estimators.classifier import BayesianClassifier
from bayesreg.estimators.loading import load
from bayesreg.estimators.regressor import BayesianRegressor

__all__ = ["BayesianClassifier", "BayesianRegressor", "load"]

"""The estimator of a response with labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from bayesreg.estimators.base import BayesianModel
from bayesreg.likelihoods import Likelihood
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats


@dataclass(eq=False, repr=False, kw_only=True)
class BayesianClassifier(ClassifierMixin, BayesianModel):
    """Logistic regression with a shrinkage prior, for a response with any two labels.

    The log-odds of ``classes_[1]`` are ``intercept + X @ beta + offset``. A penalty `lam` is the λ
    in deviance + λ · penalty(β), so scikit-learn's C is 1/λ for ridge and 2/λ for the lasso.
    Perfectly separated classes give finite coefficients under the default priors.

    The parameters and attributes are those of `BayesianRegressor`, except that `likelihood` is
    always "logistic" and there is no `sigma` to fix.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    """

    likelihood: str | Likelihood = "logistic"

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Return the probability of each class, averaged over the posterior.

        The arguments are those of `BayesianRegressor.predict`.

        Returns
        -------
        ndarray of shape (n, 2)
            The columns are in the order of `classes_`.
        """
        return self._predict(_probabilities, X, offset)

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """Return the log-odds of `predict_proba`, which are positive for ``classes_[1]``."""
        return self._predict(_log_odds, X, offset)

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """Return the more probable label of each row. The arguments are as for `predict_proba`."""
        return self._predict(_labels, X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the accuracy of `predict`."""
        from sklearn.metrics import accuracy_score

        return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _probabilities(fit: Fit, X: Any, offset: Any) -> Floats:
    from bayesreg.results.prediction import predict_mean

    positive = predict_mean(fit, X, offset)
    return np.column_stack([1 - positive, positive])


def _log_odds(fit: Fit, X: Any, offset: Any) -> Floats:
    # Rounding can make a probability exactly 0 or 1, and scorers refuse infinite scores.
    limits = np.finfo(float)
    return special.logit(_probabilities(fit, X, offset)[:, 1].clip(limits.tiny, 1 - limits.epsneg))


def _labels(fit: Fit, X: Any, offset: Any) -> np.ndarray:
    return np.array(fit.data.classes)[_probabilities(fit, X, offset).argmax(axis=1)]

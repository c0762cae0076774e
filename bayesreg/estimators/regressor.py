"""The estimator of a numeric response."""

from typing import Any

from sklearn.base import RegressorMixin

from bayesreg.estimators.base import BayesianModel
from bayesreg.support.arrays import Floats


class BayesianRegressor(RegressorMixin, BayesianModel):
    """Linear regression with a shrinkage prior, by sampling or by the posterior mode.

    The linear predictor is ``intercept + X @ beta + offset``. A penalty `lam` is always the λ in
    RSS + λ · penalty(β), with the deviance in place of RSS for counts. The intercept is never
    penalised.

    Parameters
    ----------
    prior : str or Prior, default "lasso"
        "ridge", "lasso", "elastic_net", "adaptive_lasso", "horseshoe" or "flat", or an object such
        as ``Laplace(lam=5.0)``. A penalty that is not fixed is learned from the data.
    likelihood : str or Likelihood, default "gaussian"
        "gaussian", "student_t", "poisson", "negative_binomial" or "gamma", or an object such as
        ``StudentT(nu=4)``.
    method : {"sample", "map"}, default "sample"
        Draw from the posterior, or find its mode. The mode is the classical penalised estimate,
        with `lam` chosen by cross-validation unless it is fixed.
    engine : {"auto", "native", "pymc"}, default "auto"
        "native", which "auto" picks, is compiled for these models. "pymc" runs NUTS on the PyMC
        model, or finds the mode of that model's own density.
    sigma : float, optional
        The noise scale, if it is known. Otherwise it has the prior 1/σ.
    fit_intercept : bool, default True
    standardize : bool, default True
        Put the prior on columns of unit variance. Results are in the data's units either way.
    penalty_factor : array_like or dict, optional
        A multiplier of the penalty for each column of X, or a dict of some by column name. 0 leaves
        a column unpenalised. A category's factor applies to all its levels.
    weight_kind : {"auto", "frequency", "relative"}, default "auto"
        How to read `sample_weight`. A frequency of 2 is a repeated row. Relative weights are
        divided by their mean, and each row stays one observation. `lam` refers to the weights as
        given. "auto" takes fractions as relative and whole numbers as frequencies. It refuses
        whole numbers with no 1 and a mean of 10 or more, which may be survey weights, except in a
        MAP fit whose `lam` is fixed or whose prior is flat.
    folds : int, splitter or array_like, optional
        How the choice of `lam`, `loo`, `select` and the report split the rows: a number of folds,
        a scikit-learn splitter, a list of (train, test) positions, or a fold number for each row,
        where -1 is never tested. No split may cut through one of `fit`'s groups.
    draws : int, optional
        The draws to keep from each chain. By default sampling goes on until R-hat ≤ 1.01 and the
        bulk and tail effective sample sizes are at least 400, for every parameter.
    tune : int, optional
        The warm-up iterations of each chain. By default the engine chooses.
    chains : int, default 4
    max_iter : int, optional
        A cap on the iterations of each chain, or of the optimiser. Reaching it unconverged gives a
        `ConvergenceWarning`. By default the engine chooses.
    check_convergence : bool, default True
        Whether to test the draws and warn.
    n_jobs : int, optional
        The number of threads. The default is every core. It does not change the result.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    coef_ : ndarray
        The posterior mean of each coefficient, or the mode. A category may have several.
    coef_names_ : ndarray of str
        The name of each entry of `coef_`.
    intercept_ : float
    sigma_ : float
        The posterior median of σ. For a MAP fit, √(RSS / (n − df − 1)), or the cross-validated
        error if the fit is saturated. It is 1 for a likelihood with no noise scale.
    sigma_mode_ : float
        For a MAP fit only, the joint mode of σ. On wide data it is far below the real error.
    lam_ : float or None
        The fixed penalty, its posterior median, or the one chosen by cross-validation. The
        horseshoe has none.
    weight_kind_ : {"frequency", "relative"}
        How the weights were read. With no weights, every row has a frequency of 1.
    idata_ : xarray.DataTree
        The draws, for ArviZ. A MAP fit has none.
    selection_ : Selection or None
        The result of the last `select` on this fit.
    n_iter_ : int
        The iterations of each chain that the kept draws span, or those of the optimiser.
    acceptance_rates_ : dict
        For a sampled fit, the share of its proposals that each move of the native chains accepted.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X was a data frame.
    result_ : Fit
        The whole fit as plain data, with the seed, and the training rows unless it was saved
        without them.

    Examples
    --------
    >>> X, y = [[-1.0], [0.0], [1.0]], [0.0, 1.0, 5.0]
    >>> model = BayesianRegressor("ridge", standardize=False).set_params(prior__lam=2.0)
    >>> model.fit(X, y).coef_.round(6)
    array([1.25])
    """

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """Return the posterior mean of the expected response, or its value at the mode.

        Parameters
        ----------
        X : table of shape (n, p)
            A frame's columns are matched by name, and extra ones are ignored. Dask input gives a
            lazy Dask result.
        offset : array_like of shape (n,) or float, optional
            Required if the fit had one. Pass 0 to predict without it.

        Returns
        -------
        ndarray of shape (n,)
        """
        from bayesreg.results.prediction import predict_mean

        return self._predict(predict_mean, X, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the R² of `predict`."""
        from sklearn.metrics import r2_score

        return r2_score(y, self.predict(X, offset), sample_weight=sample_weight)

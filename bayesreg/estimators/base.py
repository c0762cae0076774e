"""What every estimator does: hold the options, and pass the work on."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bayesreg import fitting
from bayesreg.data.frames import is_dask
from bayesreg.data.intake import Dataset, irreducible, read_dataset
from bayesreg.data.splitters import fold_count
from bayesreg.engines.settings import Settings, as_seed
from bayesreg.errors import check_choice
from bayesreg.likelihoods import LIKELIHOODS, Likelihood, as_likelihood
from bayesreg.model import Specification
from bayesreg.model.estimates import Mode
from bayesreg.priors import Prior, as_prior
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bayesreg.evaluation.selection import Selection

SETTINGS = [field.name for field in fields(Settings) if field.name not in ("seed", "folds")]


@dataclass(eq=False, repr=False)
class BayesianModel(BaseEstimator):
    """What the regressor and the classifier share. The regressor describes the options."""

    prior: str | Prior = "lasso"
    _: KW_ONLY
    likelihood: str | Likelihood = "gaussian"
    method: str = "sample"
    engine: str = "auto"
    sigma: float | None = None
    fit_intercept: bool = True
    standardize: bool = True
    penalty_factor: Any = None
    weight_kind: str = "auto"
    folds: Any = None
    draws: int | None = None
    tune: int | None = None
    chains: int = 4
    max_iter: int | None = None
    check_convergence: bool = True
    n_jobs: int | None = None
    random_state: Any = None

    # As a group splitter does. Groups that are routed to one would otherwise be refused here.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Fit the model. If this fails or is interrupted, any earlier fit stays whole.

        Parameters
        ----------
        X : table of shape (n, p)
            An array, a SciPy sparse matrix, a pandas or polars frame, or a Dask array or frame.
            A frame's columns may be numeric, boolean, text or categorical.
        y : array_like of shape (n,)
        sample_weight : array_like of shape (n,), optional
            Frequencies or relative weights, as `weight_kind` says. A weight of 0 drops its row.
        offset : array_like of shape (n,), optional
            A known part of the linear predictor, such as the log of an exposure. Every
            prediction then needs an offset too.
        groups : array_like of shape (n,), optional
            A label for each row, such as its subject. The choice of `lam`, `loo`, `select` and the
            report then hold out whole groups. It adds no term to the model.

        Returns
        -------
        self
        """
        specification = self._specification()
        options = {name: getattr(self, name) for name in SETTINGS}
        settings = Settings(as_seed(self.random_state), folds=fold_count(self.folds), **options)
        vectors = y, sample_weight, offset, groups
        data = self._read(specification, settings, X, *vectors, folds=self.folds)
        dropped = [("a weight of 0", _weightless_rows(sample_weight, data))]
        fit = fitting.fit(specification, settings, data).with_dropped(dropped)
        return self._adopt(replace(fit, weight_option=self.weight_kind))

    def _specification(self) -> Specification:
        for name in ("fit_intercept", "standardize", "check_convergence"):
            _check_flag(name, getattr(self, name))
        prior, likelihood = as_prior(self.prior), as_likelihood(self.likelihood)
        if is_classifier(self):
            of_labels = [name for name, kind in LIKELIHOODS.items() if kind.reads_labels]
            check_choice("A classifier's likelihood", likelihood.name, of_labels)
        flags = bool(self.fit_intercept), bool(self.standardize)
        return Specification(prior, likelihood, self.sigma, *flags)

    def _read(
        self,
        specification: Specification,
        settings: Settings,
        X: Any,
        *vectors: Any,
        folds: Any = None,
    ) -> Dataset:
        if is_dask(X) and not specification.likelihood.quadratic:
            raise irreducible(specification.likelihood.name)
        prior = specification.prior
        return read_dataset(
            X,
            *vectors,
            weight_kind=self.weight_kind,
            size_matters=settings.method != "map" or (prior.penalises and prior.lam is None),
            penalty_factor=self.penalty_factor,
            penalises=prior.penalises,
            fit_intercept=specification.fit_intercept,
            labels=is_classifier(self),
            scan=False,
            seed=settings.seed,
            folds=folds,
            tunes=settings.method == "map",
        )

    def _adopt(self, fit: Fit, selection: "Selection | None" = None) -> Self:
        """Replace everything that an earlier fit left, once nothing more can fail."""
        (coef, intercept), estimate, encoder = fit.point, fit.estimate, fit.data.encoder
        state = {
            "result_": fit,
            "coef_": coef.copy(),
            "intercept_": float(intercept),
            "sigma_": fit.sigma,
            "lam_": fit.lam,
            "weight_kind_": fit.data.weight_kind,
            "selection_": selection,
            "coef_names_": np.array(encoder.names, dtype=object),
            "n_features_in_": len(encoder.inputs),
        }
        if isinstance(estimate, Mode):
            state |= {"sigma_mode_": estimate.sigma, "n_iter_": estimate.iterations}
        else:
            state["n_iter_"] = estimate.beta.shape[1] * estimate.thin
            state["acceptance_rates_"] = dict(estimate.acceptance)
        if encoder.named:
            state["feature_names_in_"] = np.array(encoder.inputs, dtype=object)
        if fit.data.classes:
            state["classes_"] = np.array(fit.data.classes)
        stale = {name for name in vars(self) if name.endswith("_")} | {"_idata"}
        self.__dict__ = {k: v for k, v in vars(self).items() if k not in stale} | state
        return self

    def _result(self) -> Fit:
        check_is_fitted(self)
        return vars(self)["result_"]

    def _predict(self, function: Callable[..., Any], X: Any, offset: Any, **options: Any) -> Any:
        if not is_dask(X):
            return function(self._result(), X, offset=offset, **options)
        from bayesreg.data.distributed import predict_partitions

        return predict_partitions(function, self._result(), X, offset, **options)

    @property
    def idata_(self) -> "xr.DataTree":
        """The draws and the data as an ArviZ DataTree, built on first use."""
        from bayesreg.results.inference_data import to_idata

        fit = self._result()
        if isinstance(fit.estimate, Mode):
            # An AttributeError, so that `hasattr` and tab completion work on a MAP fit.
            raise AttributeError("A MAP fit has no draws, so no idata_. Fit with method='sample'.")
        if "_idata" not in vars(self):
            self._idata = to_idata(fit)
        return self._idata

    def predict_interval(
        self, X: Any, prob: float = 0.9, kind: str = "observation", offset: Any = None
    ) -> Floats:
        """Return an equal-tailed posterior interval for each row. A MAP fit has none.

        Parameters
        ----------
        X : table of shape (n, p)
        prob : float, default 0.9
            The probability inside the interval.
        kind : {"observation", "mean"}
            Whether it is for a new observation, noise included, or for the expected response.
            A classifier's expected response is the probability of ``classes_[1]``.
        offset : array_like of shape (n,) or float, optional
            Required if the fit had one.

        Returns
        -------
        ndarray of shape (n, 2)
        """
        from bayesreg.results.prediction import predict_interval

        return self._predict(predict_interval, X, offset, prob=prob, kind=kind)

    def predict_draws(
        self, X: Any, offset: Any = None, draws: int | None = None, random_state: Any = 0
    ) -> Floats:
        """Draw new observations from the posterior predictive distribution.

        Parameters
        ----------
        X : table of shape (n, p)
            In memory, as the result is.
        offset : array_like of shape (n,) or float, optional
            Required if the fit had one.
        draws : int, optional
            How many for each row. The default is one for each posterior draw.
        random_state : int, default 0

        Returns
        -------
        ndarray of shape (draws, n)
            For a classifier, 1 stands for ``classes_[1]``.
        """
        from bayesreg.results.prediction import predict_draws

        return predict_draws(self._result(), X, offset, draws, random_state)

    def summary(
        self, prob: float = 0.9, *, reference: dict[str, Any] | None = None
    ) -> "pd.DataFrame":
        """Return a table with a row for each predictor, and for each level of a category.

        Parameters
        ----------
        prob : float, default 0.9
            The probability inside each interval.
        reference : dict, optional
            For some categories, the level to compare the others with, as in
            ``{"district": "north"}``. By default each of three or more levels is a difference from
            the unweighted mean of the levels.

        Returns
        -------
        DataFrame
        """
        from bayesreg.results.summary import summarise

        return summarise(self._result(), prob, reference)

    def loo(self, **options: Any) -> Any:
        """Estimate the fit's accuracy on new data by leaving out rows, or its groups.

        The options and the result are those of `bayesreg.evaluation.loo.leave_one_out`.
        """
        from bayesreg.evaluation.loo import leave_one_out

        return leave_one_out(self._result().require_rows("Leave-one-out"), **options)

    def select(self, **options: Any) -> "Selection":
        """Find a small set of predictors that predicts about as well as the whole fit.

        The options are those of `bayesreg.evaluation.selection.select`. The result is also kept as
        `selection_`, and goes into `report` and `save`.
        """
        from bayesreg.evaluation.selection import select

        self.selection_ = select(self._result().require_rows("Selection"), **options)
        return self.selection_

    def report(self, path: str | PathLike[str]) -> None:
        """Write the fit, its diagnostics and any selection as one self-contained HTML file."""
        from bayesreg.report import write_fit_report

        write_fit_report(self._result(), path, self.selection_)

    def save(self, path: str | PathLike[str], data: bool = False) -> None:
        """Write the fit and any selection to one netCDF file, which `bayesreg.load` reads.

        Parameters
        ----------
        path : str or path
            If the write fails, it raises `OSError` and leaves any old file whole.
        data : bool, default False
            Keep the training rows, which `loo`, `select`, `bayesreg.compare`, the plots and the
            report's checks need. Without them the file still names every column and level.
        """
        from bayesreg.results import storage

        _check_flag("data", data)
        fit, selection = self._result(), self.selection_
        storage.save(fit, path, None if selection is None else selection.to_state(), data=data)

    def to_pymc(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Any:
        """Return the model of these data as a `pymc.Model`, to inspect or extend.

        The arguments are those of `fit`, less `groups`, and the estimator need not be fitted. If it
        has chosen a penalty by cross-validation, the model has that penalty.
        """
        from bayesreg.engines.pymc.build import build_model

        specification, fit = self._specification(), vars(self).get("result_")
        prior = specification.prior
        if fit and fit.chose_lam and fit.specification.prior == prior and self.method == "map":
            specification = replace(specification, prior=prior.with_lam(fit.lam))
        data = self._read(specification, Settings(0), X, y, sample_weight, offset)
        return build_model(specification.bind(data))

    def set_params(self, **params: Any) -> Self:
        """Set options. Nested ones such as ``prior__lam`` work on a prior given as a string too."""
        for name, from_string in (("prior", as_prior), ("likelihood", as_likelihood)):
            if any(key.startswith(f"{name}__") for key in params):
                given = params.get(name, getattr(self, name))
                params[name] = from_string(given) if isinstance(given, str) else clone(given)
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_idata"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _repr_html_(self) -> str | None:
        return self._repr_mimebundle_().get("text/html")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if "result_" not in vars(self):
            return super()._repr_mimebundle_(**options)
        from bayesreg.report import fit_html

        return {"text/plain": repr(self), "text/html": fit_html(self._result())}


def _check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")


def _weightless_rows(weights: Any, data: Dataset) -> int:
    """Count the rows that were given, and that a weight of zero kept out of `data`."""
    if weights is None or np.isscalar(weights):
        return 0
    given = (weights if hasattr(weights, "shape") else np.asarray(weights)).shape[0]
    if isinstance(given, Integral):
        return int(given) - data.source.shape[0]
    # Dask does not know how long a frame is, so this column alone is read again.
    return int(np.sum((weights == 0).sum().compute()))

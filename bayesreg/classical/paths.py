"""Coefficients as the penalty varies."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.data.frames import is_dask
from bayesreg.data.intake import Dataset, irreducible, read_dataset
from bayesreg.data.splitters import fold_count
from bayesreg.data.weights import refuse_doubtful
from bayesreg.engines import dispatch
from bayesreg.engines.collapse import refuse_collapse
from bayesreg.engines.modes.convex import penalty_size
from bayesreg.engines.modes.freedom import degrees_of_freedom
from bayesreg.engines.modes.joint import is_direct
from bayesreg.engines.modes.path import TOLERANCE, PathSolver, SolutionPath
from bayesreg.engines.propriety import check_model
from bayesreg.engines.settings import Settings, as_seed
from bayesreg.engines.tuning.curve import CrossValidation, Validator
from bayesreg.engines.tuning.search import USUAL_COUNT, search_lam
from bayesreg.errors import check_choice, check_count, check_positive
from bayesreg.likelihoods import Likelihood, as_likelihood
from bayesreg.model import Model, Specification
from bayesreg.priors import Prior, as_prior
from bayesreg.support.arrays import Floats
from bayesreg.support.memory import require_memory
from bayesreg.support.progress import Progress
from bayesreg.support.threads import blas_for

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Band:
    """The posterior mean of each coefficient, and its central interval, at each penalty.

    Attributes
    ----------
    mean, lower, upper : ndarray of shape (lams, features)
    prob : float
        The probability of the interval.
    """

    mean: Floats
    lower: Floats
    upper: Floats
    prob: float


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """The posterior mode at each of several penalties, as `path` returns it.

    `df` and `cv` are computed when first used, from the data that `path` was given. Do not change
    those arrays before then.

    Attributes
    ----------
    lams : ndarray of shape (lams,)
    coef : ndarray of shape (lams, features)
        In the user's units.
    intercept : ndarray of shape (lams,)
    names : tuple of str
        The name of each feature.
    posterior : Band or None
        The posterior mean and interval, if they were asked for.
    """

    lams: Floats
    coef: Floats
    intercept: Floats
    names: tuple[str, ...]
    posterior: Band | None
    _model: Model
    _settings: Settings
    _: KW_ONLY
    _penalties: Floats
    _nuisance: tuple[Floats, Floats]
    _searches: bool
    _weights_in_doubt: bool

    def __repr__(self) -> str:
        return (
            f"<{self._model.prior.name} path of {len(self.names):,} coefficients at "
            f"{len(self.lams):,} penalties from {self.lams.max():.4g} to {self.lams.min():.4g}>"
        )

    @cached_property
    def size(self) -> Floats:
        """The constraint's size t: Σ|β| for the lasso, Σβ² for ridge, on the penalised scale."""
        return penalty_size(self._model, self._trace().beta)

    @cached_property
    def df(self) -> Floats:
        """The effective degrees of freedom, without the intercept."""
        return degrees_of_freedom(self._model, self._penalties, self._trace())

    @cached_property
    def cv(self) -> CrossValidation:
        """The cross-validation curve, with the choices `lam_min` and `lam_1se`.

        Unless `lams` or `lam_ratio` was given, it goes on beyond the path's own penalties for as
        long as the error may fall, as a MAP fit's search does. Those follow the path's in `lams`.
        """
        model, lams = self._model, self._penalties
        if self._weights_in_doubt:
            raise refuse_doubtful(model.problem.source.shape[0], model.problem.n)
        settings = self._settings
        validator = Validator(model, settings.seed, settings.folds, settings.max_iter)
        with blas_for(model.problem.source.shape):
            if self._searches:
                curve = search_lam(validator, lams)
                return replace(curve, lams=curve.lams * model.weight_unit)
            order = np.argsort(-lams)
            curve = validator.curve(lams[order])
        back = np.argsort(order)
        error, spread = curve.error[back], curve.standard_error[back]
        return replace(curve, lams=self.lams, error=error, standard_error=spread)

    def to_frame(self) -> "pd.DataFrame":
        """Return the coefficients, with a row for each penalty and a column for each feature."""
        import pandas as pd

        return pd.DataFrame(self.coef, pd.Index(self.lams, name="lam"), list(self.names))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        against: str = "lam",
        standardized: bool = False,
        most: int = 8,
    ) -> "Axes":
        """Draw the coefficients, with the posterior mean and band if there are any.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. By default a new figure is made.
        against : {"lam", "df", "t"}
            The horizontal axis: the penalty, the degrees of freedom, or the constraint's size.
        standardized : bool
            Whether to multiply each coefficient by its predictor's standard deviation.
        most : int
            How many features to name and colour. They are those with the largest effects.

        Returns
        -------
        Axes
        """
        from bayesreg.plots import paths

        check_choice("against", against, paths.AXIS_LABELS)
        check_count("most", most, 0)
        spreads = np.sqrt(self._model.problem.moments.variance[:-1])
        order = np.argsort(-self.lams)
        x = getattr(self, {"lam": "lams", "df": "df", "t": "size"}[against])[order]
        band = self.posterior
        curves = [self.coef, *([] if band is None else [band.mean, band.lower, band.upper])]
        curves = [curve[order] * (spreads if standardized else 1.0) for curve in curves]
        named = np.argsort(-np.abs(self.coef).mean(axis=0) * spreads, kind="stable")[:most]
        return paths.coefficients(
            x,
            curves,
            {int(j): self.names[j] for j in named},
            ax,
            against=against,
            standardized=standardized,
            prob=band.prob if band else None,
        )

    def plot_cv(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the cross-validation curve and its two choices, on `ax` or on a new figure."""
        from bayesreg.plots import paths

        cv = self.cv
        choices = cv.lam_min, cv.lam_1se
        return paths.validation(cv.lams, cv.error, cv.standard_error, cv.measure, choices, ax)

    def _trace(self) -> SolutionPath:
        working = self._model.problem.to_working(self.coef, self.intercept)
        return SolutionPath.of(*working, *self._nuisance)


def path(
    X: Any,
    y: Any,
    prior: str | Prior = "lasso",
    lams: ArrayLike | None = None,
    standardize: bool = True,
    *,
    likelihood: str | Likelihood = "gaussian",
    sample_weight: Any = None,
    weight_kind: str = "auto",
    offset: Any = None,
    penalty_factor: Any = None,
    fit_intercept: bool = True,
    sigma: float | None = None,
    n_lams: int | None = None,
    lam_ratio: float | None = None,
    groups: Any = None,
    folds: Any = None,
    posterior: bool = False,
    prob: float = 0.9,
    draws: int | None = None,
    tol: float = TOLERANCE,
    max_iter: int | None = None,
    random_state: Any = 0,
) -> Path:
    """Minimise RSS + λ · penalty(β) at each of many penalties.

    For logistic and count models the deviance stands in for the RSS.

    Parameters
    ----------
    X, y : array_like, DataFrame, sparse matrix or Dask collection
        The predictors and the response, as for `BayesianRegressor.fit`.
    prior : str or Prior, default "lasso"
        Any prior that has a penalty and a mode. Its own `lam` or `tau` is not used.
    lams : array_like, optional
        The penalties, in any order. By default they fall evenly on a log scale, from the one at
        which the first coefficient enters. They refer to the weights as given.
    sample_weight, weight_kind, offset
        As for `BayesianRegressor` and its `fit`.
    standardize, likelihood, penalty_factor, fit_intercept, sigma
        As for `BayesianRegressor`. With ``likelihood="logistic"``, y holds any two labels, and
        the coefficients are for the one that sorts last.
    n_lams : int, optional
        The number of default penalties: 100, or 25 with `posterior`.
    lam_ratio : float, optional
        The smallest default penalty over the largest. For the lasso it is 1e-3, or 1e-2 if there
        are no more rows than columns.
    groups : array_like, optional
        A label for each row. `Path.cv` holds out whole groups.
    folds : int, splitter or array_like, optional
        The folds of `Path.cv`, as for `BayesianRegressor`. By default there are 10, except that
        Gaussian ridge without groups leaves out one row at a time, exactly.
    posterior : bool, default False
        Whether to sample the posterior at each penalty as well.
    prob : float, default 0.9
        The probability of the posterior band.
    draws : int, optional
        The draws in each of four chains at each penalty. By default, enough to converge.
    tol : float, default 1e-7
        The largest duality gap, as a share of the null deviance. Zero asks for all the digits.
    max_iter : int, optional
        The most iterations at each penalty. The default is 1,000.
    random_state : int, Generator or None, default 0
        The seed of the folds and of the draws.

    Returns
    -------
    Path

    Examples
    --------
    >>> import bayesreg as br
    >>> br.path([[-1], [0], [1]], [0, 1, 5], lams=[10, 8, 2], standardize=False).coef.round(9).T
    array([[0. , 0.5, 2. ]])
    """
    settings = Settings(
        as_seed(random_state), draws=draws, max_iter=max_iter, folds=fold_count(folds)
    )
    _check_options(n_lams, lam_ratio, prob, tol)
    given = None if lams is None else read_lams(lams)
    model, data = penalised_model(
        X,
        y,
        prior,
        standardize=standardize,
        likelihood=likelihood,
        sample_weight=sample_weight,
        weight_kind=weight_kind,
        offset=offset,
        penalty_factor=penalty_factor,
        fit_intercept=fit_intercept,
        sigma=sigma,
        groups=groups,
        folds=folds,
        seed=settings.seed,
        size_matters=given is None or posterior,
    )
    count = (n_lams or (25 if posterior else USUAL_COUNT)) if given is None else len(given)
    names, unit = model.problem.names, model.weight_unit
    require_memory(3 * count * len(names), f"A path of {count:,} penalties", "Ask for fewer.")
    with blas_for(model.problem.source.shape):
        tracer = PathSolver(model, tol, max_iter)
        penalties = tracer.grid(count, lam_ratio) if given is None else given / unit
        trace = follow(tracer, penalties)
        del tracer  # Its copy of X goes before the sampler makes another.
        band = _sample_band(model, penalties, settings, prob) if posterior else None
    return Path(
        penalties * unit if given is None else given,
        *model.problem.to_user(trace.beta, trace.intercept),
        names,
        band,
        model,
        settings,
        _penalties=penalties,
        _nuisance=(trace.sigma, trace.shape),
        _searches=given is None and lam_ratio is None,
        _weights_in_doubt=data.weights_in_doubt,
    )


def penalised_model(
    X: Any,
    y: Any,
    prior: str | Prior,
    *,
    standardize: bool = True,
    likelihood: str | Likelihood = "gaussian",
    sample_weight: Any = None,
    weight_kind: str = "auto",
    offset: Any = None,
    penalty_factor: Any = None,
    fit_intercept: bool = True,
    sigma: float | None = None,
    groups: Any = None,
    folds: Any = None,
    seed: int | None = None,
    size_matters: bool = False,
) -> tuple[Model, Dataset]:
    """Return a checked model whose mode depends on λ, and its data.

    `seed` is that of the folds, if λ may be cross-validated.
    """
    prior, likelihood = as_prior(prior), as_likelihood(likelihood)
    specification = Specification(prior, likelihood, sigma, fit_intercept, standardize)
    if not prior.penalises:
        raise ValueError(f"The {prior.name} prior has no penalty to vary. Use 'ridge' or 'lasso'.")
    if is_dask(X) and not likelihood.quadratic:
        raise irreducible(likelihood.name)
    data = read_dataset(
        X,
        y,
        sample_weight,
        offset,
        groups,
        weight_kind=weight_kind,
        size_matters=size_matters,
        penalty_factor=penalty_factor,
        fit_intercept=fit_intercept,
        labels=likelihood.reads_labels,
        scan=False,
        folds=folds,
        seed=seed or 0,
        tunes=seed is not None,
    )
    with blas_for(data.source.shape):
        model = specification.bind(data)
        check_model(model, "map")
    return model.with_lam(1.0), data


def read_lams(lams: ArrayLike) -> Floats:
    """Return a private vector of penalties, or refuse them."""
    values = np.array(lams, dtype=float, ndmin=1)
    if values.ndim != 1 or not len(values):
        raise ValueError(
            f"lams must be a list of one or more numbers, not of shape {values.shape}."
        )
    for extreme in values.min(), values.max():
        check_positive("Each penalty lam", float(extreme), allow_zero=True)
    return values


def follow(tracer: PathSolver, lams: Floats) -> SolutionPath:
    """Return the modes at penalties in any order, and warn of any that was not reached."""
    if not lams.all():
        _check_unpenalised(tracer.model)
    order = np.argsort(-lams, kind="stable")
    with Progress("Following the path") as progress:
        trace = tracer.follow(lams[order], lambda done: progress.update(done, len(lams)))
    if trace.collapsed.any():
        raise refuse_collapse(tracer.model)
    if missed := np.count_nonzero(~trace.converged):
        first = lams[order][~trace.converged][0] * tracer.model.weight_unit
        dispatch.warn_unconverged(
            f"The optimiser stopped short of the mode at {missed} of {len(lams)} penalties, from "
            f"lam={first:.4g} down. Raise max_iter, or use larger lams."
        )
    in_order = (np.diff(order) > 0).all()
    return trace if in_order else SolutionPath._make(part[np.argsort(order)] for part in trace)


def _check_options(n_lams: int | None, lam_ratio: float | None, prob: float, tol: float) -> None:
    if n_lams is not None:
        check_count("n_lams", n_lams, 1)
    for name, share in (("lam_ratio", lam_ratio), ("prob", prob), ("tol", tol)):
        check_positive(name, share, allow_zero=name == "tol")
        if share is not None and share >= 1:
            raise ValueError(f"{name} must be less than 1, not {share!r}.")


def _check_unpenalised(model: Model) -> None:
    if not is_direct(model):
        raise ValueError("This model needs positive lams. For no penalty, fit prior='flat'.")
    free = replace(model.problem, factor=np.zeros(model.problem.p))
    try:
        check_model(replace(model, problem=free), "map")
    except ValueError as error:
        raise ValueError(f"lam=0 has no unique solution, so use positive lams. {error}") from None


def _sample_band(model: Model, lams: Floats, settings: Settings, prob: float) -> Band:
    if not lams.all():
        raise ValueError("A posterior path needs positive lams. For no penalty, fit prior='flat'.")
    check_model(model, "sample")
    summaries, troubles = np.empty((3, len(lams), len(model.problem.names))), []
    with Progress("Sampling along the path") as progress:
        for k, lam in enumerate(lams):
            drawn = dispatch.sample(model.with_lam(lam), settings)
            summaries[0, k] = drawn.mean[0]
            summaries[1:, k] = np.quantile(
                drawn.beta, [0.5 - prob / 2, 0.5 + prob / 2], axis=(0, 1)
            )
            if trouble := dispatch.sampling_trouble(drawn, model.problem.names, settings):
                troubles.append(f"At lam={lam * model.weight_unit:.4g}: {trouble}")
            progress.update(k + 1, len(lams))
    if troubles:
        dispatch.warn_unconverged(f"{len(troubles)} of {len(lams)} fits fell short. {troubles[0]}")
    return Band(summaries[0], summaries[1], summaries[2], prob)

"""`check_equivalence`: from the user's options to the finished table."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data.frames import is_dask
from bayesreg.data.intake import Dataset, read_dataset
from bayesreg.engines.propriety import check_model
from bayesreg.engines.settings import Settings, as_seed
from bayesreg.equivalence.classical import Classical
from bayesreg.equivalence.result import Equivalence
from bayesreg.equivalence.sampled import threshold
from bayesreg.equivalence.trial import Trial
from bayesreg.errors import check_count
from bayesreg.likelihoods import Likelihood, as_likelihood
from bayesreg.model import Specification
from bayesreg.priors import Prior, as_prior


def check_equivalence(
    X: Any,
    y: Any,
    lam: float | None = None,
    *,
    prior: str | Prior | None = None,
    likelihood: str | Likelihood = "gaussian",
    sigma: float | None = None,
    fit_intercept: bool = True,
    standardize: bool = True,
    penalty_factor: Any = None,
    sample_weight: Any = None,
    weight_kind: str = "auto",
    offset: Any = None,
    draws: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> Equivalence:
    """Check on your data that the posterior mean is ridge, and the posterior mode is the lasso.

    Each prior is sampled and maximised by both engines. The results are compared with each other,
    with closed forms and with scikit-learn. A correct model fails less than 1% of the time.

    Parameters
    ----------
    X : table of shape (n, p)
    y : array_like of shape (n,)
    lam : float, optional
        λ in RSS + λ · penalty(β). By default each prior gets one that shrinks visibly, and a note
        gives it.
    prior : {"ridge", "lasso", "elastic_net", "flat"} or Prior, optional
        One convex prior to check. The default is both ridge and the lasso.
    likelihood : str or Likelihood, default "gaussian"
        A convex one, whose best coefficients do not depend on σ.
    sigma, fit_intercept, standardize, penalty_factor, sample_weight, weight_kind, offset, n_jobs
        As for `BayesianRegressor` and its `fit`.
    draws : int, optional
        For each of four chains. By default, enough for a Monte Carlo error of at most 0.05
        posterior standard deviations, up to 20,000.
    random_state : int, Generator or None, default 0

    Returns
    -------
    Equivalence
        With `passed`, `verdict`, `table`, `notes` and `report(path)`.
    """
    family = as_likelihood(likelihood)
    priors = [
        _with_lam(as_prior(p), lam) for p in (["ridge", "lasso"] if prior is None else [prior])
    ]
    _refuse_unsuitable(X, priors, family)
    if draws is not None:
        check_count("draws", draws, 100)
    settings = Settings(as_seed(random_state), draws=draws, n_jobs=n_jobs)
    data = read_dataset(
        X,
        y,
        sample_weight,
        offset,
        weight_kind=weight_kind,
        penalty_factor=penalty_factor,
        penalises=priors[0].penalises,
        fit_intercept=fit_intercept,
        labels=family.reads_labels,
    )
    asked = [Specification(each, family, sigma, fit_intercept, standardize) for each in priors]
    specifications = [_resolve(specification, data) for specification in asked]
    notes = [
        f"No lam was given, so the {type(s.prior).__name__} prior has lam={s.prior.lam:g}, which "
        "shrinks these data visibly."
        for s, original in zip(specifications, asked, strict=True)
        if s.prior != original.prior
    ]
    trials = [Trial(specification, settings, data) for specification in specifications]
    tolerance = threshold(sum(len(gap.z) for trial in trials for gap in trial.gaps.values()))
    table = pd.DataFrame([check for trial in trials for check in trial.checks(tolerance)])
    notes += [note for trial in trials for note in trial.notes(tolerance)]
    fits = {label: fit for trial in trials for label, fit in trial.fits.items()}
    return Equivalence(table, tuple(notes), fits, settings.seed)


def _with_lam(prior: Prior, lam: float | None) -> Prior:
    if prior.tau is not None:
        raise ValueError("The classical estimates are defined by lam, so give lam in place of tau.")
    if lam is None or prior.no_mode:
        return prior
    if not prior.penalises:
        raise ValueError(f"The {prior.name} prior has no penalty, so leave lam out.")
    if prior.lam not in (None, lam):
        raise ValueError(f"lam is {lam!r} but the prior's lam is {prior.lam!r}. Give only one.")
    return as_prior(prior.set_params(lam=lam))


def _refuse_unsuitable(X: Any, priors: list[Prior], likelihood: Likelihood) -> None:
    if is_dask(X):
        raise ValueError("The comparison needs the rows in memory. Pass a sample of the Dask data.")
    parts: list[Prior | Likelihood] = [*priors, likelihood]
    for part in parts:
        if not part.convex:
            raise ValueError(
                f"{part.name!r} is not convex, so it has no single classical estimate to compare "
                "with. To check it, fit it with engine='native' and with engine='pymc'."
            )
    if not likelihood.sigma_factors_out:
        raise ValueError(
            f"The {likelihood.name} likelihood's mode depends on σ, so there is no classical fit "
            "to compare with. To check it, fit it with engine='native' and with engine='pymc'."
        )


def _resolve(specification: Specification, data: Dataset) -> Specification:
    """Return the specification with λ fixed, once it is known that its posterior is proper."""
    prior = specification.prior
    unset = prior.penalises and prior.lam is None
    model = replace(specification, prior=prior.with_lam(1.0) if unset else prior).bind(data)
    check_model(model, "sample")
    if not model.problem.p:
        raise ValueError("Every column of X is constant, so there is nothing to compare.")
    if not (unset and model.is_penalised):
        return specification
    lam = _telling_lam(Classical.of(model, data.factor))
    return replace(specification, prior=prior.with_lam(float(f"{lam:.2g}")))


def _telling_lam(problem: Classical) -> float:
    """Return a λ that shrinks a good deal and leaves a good deal, given the problem at lam=1."""
    rows, likelihood, penalised = problem.rows, problem.likelihood, ~problem.free
    shape = likelihood.fixed_shape or 1.0
    eta = rows.shift + (likelihood.null_intercept(rows, 1.0, shape) if problem.fit_intercept else 0)
    first, second = problem.derivatives(eta, shape)
    z, l1, l2 = problem.z[:, penalised], problem.l1[penalised], problem.l2[penalised]
    candidates = []
    if l1.all():
        # A fifth of the λ at which every coefficient is zero.
        candidates.append(0.2 * np.max(2 * np.abs(first @ z) / l1))
    if l2.all():
        # Half the typical eigenvalue, which takes a third off a typical direction.
        candidates.append(0.5 * np.median(second @ z**2 / l2) * max(1, z.shape[1] / len(z)))
    return min((lam for lam in candidates if lam > 0), default=1.0)

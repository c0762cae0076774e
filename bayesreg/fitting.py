"""One fit from start to finish: checks, engine, warnings and record."""

from dataclasses import replace

import numpy as np

from bayesreg.data.intake import Dataset
from bayesreg.engines.dispatch import find_mode, sample, sampling_trouble, warn_unconverged
from bayesreg.engines.peak import fit_demand
from bayesreg.engines.propriety import check_model
from bayesreg.engines.settings import Settings
from bayesreg.errors import ModelWarning, warn
from bayesreg.evaluation.misfit import find_misfits
from bayesreg.model import Model, Specification
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.results.record import Fit
from bayesreg.support.memory import require_memory
from bayesreg.support.threads import blas_for


def fit(specification: Specification, settings: Settings, data: Dataset) -> Fit:
    """Fit a model to checked data."""
    with blas_for(data.source.shape):
        return _fit(specification, settings, data)


def _fit(specification: Specification, settings: Settings, data: Dataset) -> Fit:
    model = specification.bind(data)
    require_memory(*fit_demand(model, settings, data.rows))
    check_model(model, settings.method)
    estimate: Posterior | Mode
    scale_is_given = model.hyperprior is None
    if settings.method == "sample":
        estimate = sample(model, settings)
        if trouble := sampling_trouble(estimate, model.problem.names, settings):
            warn_unconverged(trouble)
        sigma = float(np.median(estimate.scalars.get("sigma", model.sigma or 1.0)))
        lams = estimate.scalars.get("lam")
        lam = _fixed_lam(model, sigma) if lams is None else float(np.median(lams))
    else:
        from bayesreg.engines import tuning

        if model.hyperprior is not None:
            model = model.with_lam(tuning.choose_lam(model, settings))
        estimate = find_mode(model, settings)
        sigma = model.sigma or tuning.residual_scale(model, estimate, settings)
        lam = _fixed_lam(model, estimate.sigma)
    misfits = find_misfits(model, estimate, data.rows, scale_is_given)
    for message in misfits:
        warn(message, ModelWarning)
    # Copied only now that the engine's working copy is gone, so that the two never coexist.
    rows = data.rows.copy()
    data = replace(data, rows=rows, source=rows if data.source is data.rows else data.source)
    return Fit(specification, settings, data, estimate, sigma, lam, misfits)


def _fixed_lam(model: Model, sigma: float) -> float | None:
    if model.prior.lam is not None:
        return float(model.prior.lam * model.weight_unit)
    if not model.is_penalised:
        return None if model.prior.no_mode else 0.0
    lam = model.prior.lam_from(model.tau_at(sigma), sigma, model.context)
    return None if lam is None else float(lam * model.weight_unit)

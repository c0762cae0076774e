"""Reading the fit in a file of an older format."""

from dataclasses import replace

from sklearn.base import clone

from bayesreg.model.estimates import Mode
from bayesreg.priors import AdaptiveLaplace, Horseshoe, Prior
from bayesreg.priors.hyperpriors import HalfNormal
from bayesreg.results.record import Fit
from bayesreg.results.storage.records import State, fit_from_state


def fit_from_format_1(state: State) -> Fit:
    """Fill in what format 1 left unsaid. Its files always hold their rows."""
    state |= {"misfits": (), "dropped": (), "weight_option": "frequency"}
    state["data"]["withheld"] = None
    fit = fit_from_state(state)
    return replace(fit, specification=replace(fit.specification, prior=_prior_of_format_1(fit)))


def _prior_of_format_1(fit: Fit) -> Prior:
    """Write out the defaults that logistic and count models had, so that refits keep them."""
    prior, likelihood = clone(fit.specification.prior), fit.specification.likelihood
    if likelihood.has_sigma or not fit.is_penalised:
        return prior
    if isinstance(prior, AdaptiveLaplace):
        prior.tail = 3.0
    if isinstance(prior, Horseshoe):
        prior.slab_scale = prior.slab_scale or 2.5
    if isinstance(fit.estimate, Mode) or prior.lam is not None or prior.tau is not None:
        return prior
    pseudo_sigma = 2.0 if likelihood.name == "logistic" else 1.0
    continuous = replace(fit.model.context, has_sigma=True, pseudo_sigma=pseudo_sigma)
    if isinstance(prior, Horseshoe):
        return prior.set_params(tau=prior.default_hyperprior(continuous), expected_nonzero=None)
    return prior.set_params(tau=HalfNormal(5 * prior.even_tau(continuous)))

"""Checks of whether a model suits its data. Each needs practical size as well as significance."""

from bayesreg.misfit.dispersion import overdispersion
from bayesreg.misfit.sandwich import understated_errors
from bayesreg.misfit.suppression import suppressed_signal
from bayesreg.misfit.unpenalised import Benchmark
from bayesreg.model import Model
from bayesreg.posterior import Mode, Posterior

__all__ = ["find_misfits"]


def find_misfits(model: Model, estimate: Posterior | Mode, scale_is_given: bool) -> tuple[str, ...]:
    """Return a message for each way in which the model fails the data, with cause and remedy.

    If the user fixed λ or τ, the `scale_is_given`, and shrinking too much is what they asked for.
    """
    benchmark = Benchmark(model, estimate)
    found = [overdispersion(benchmark, scale_is_given)]
    if model.is_penalised and not scale_is_given:
        found.append(suppressed_signal(benchmark))
    if isinstance(estimate, Posterior):
        found.append(understated_errors(model, estimate))
    return tuple(filter(None, found))

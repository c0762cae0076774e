"""Checks of whether a model suits its data. Each needs practical size as well as significance."""

from bayesreg.data.rows import Rows
from bayesreg.evaluation.misfit.dispersion import overdispersion
from bayesreg.evaluation.misfit.events import separated_classes, too_few_events
from bayesreg.evaluation.misfit.leverage import captured_by_leverage
from bayesreg.evaluation.misfit.sandwich import understated_errors
from bayesreg.evaluation.misfit.suppression import suppressed_signal
from bayesreg.evaluation.misfit.unpenalised import Benchmark
from bayesreg.model import Model
from bayesreg.model.estimates import Mode, Posterior

__all__ = ["find_misfits"]

LEAST_DRAWS = 50
"""With fewer, a poor fit may be the doing of the draws, and says nothing of the model."""


def find_misfits(
    model: Model, estimate: Posterior | Mode, rows: Rows, scale_is_given: bool
) -> tuple[str, ...]:
    """Return a message for each way in which the model fails the data, with cause and remedy.

    `rows` are the model's, or a sample of them. If the user fixed λ or τ, the `scale_is_given`, and
    shrinking too much is what they asked for.
    """
    if isinstance(estimate, Posterior) and estimate.beta[..., :1].size < LEAST_DRAWS:
        return ()
    benchmark = Benchmark(model, estimate)
    found = [overdispersion(benchmark, scale_is_given), too_few_events(model)]
    if not (model.is_penalised and scale_is_given) and (rival := benchmark.affordable):
        if model.is_penalised:
            found.append(suppressed_signal(rival, model.prior.name))
        found.append(captured_by_leverage(rival))
    if isinstance(estimate, Posterior):
        found.append(understated_errors(model.with_rows(rows), estimate))
    elif not scale_is_given:
        found.append(separated_classes(model, estimate))
    return tuple(filter(None, found))

"""Projection-predictive variable selection (Piironen, Paasiniemi & Vehtari, 2020)."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.data.splits import Splits, describe, is_structured
from bayesreg.errors import check_count
from bayesreg.evaluation.holdout import choose_splits
from bayesreg.evaluation.selection.result import NEGLIGIBLE_LOSS, Selection, is_enough
from bayesreg.evaluation.selection.search import Search, fixed_columns
from bayesreg.evaluation.selection.submodel import Submodel
from bayesreg.evaluation.selection.validation import Validation, can_refit, validate
from bayesreg.priors import Horseshoe
from bayesreg.results.prediction.blocks import thin
from bayesreg.results.record import Draws, Fit
from bayesreg.support.threads import serial_blas

__all__ = ["Selection", "Submodel", "select"]

LEAST_RANKED = 20
MOST_RANKED = 100
"""Between these sizes, the ranking stops once the small model has reproduced the reference."""
_REPRODUCED = 0.5
"""The loss of log density, over all the training rows, at which it has."""
_MANY_ROWS = 2000


def select(
    fit: Fit, *, size: int | None = None, max_size: int | None = None, folds: Any = None
) -> Selection:
    """Find a few predictors that predict about as well as the whole fit.

    A forward search ranks the predictors by how closely they reproduce the fit's predictions.
    The fit and the search are then repeated on folds of the data, to judge each size on rows that
    neither has seen. A category's levels go together, and unpenalised columns always stay.

    Parameters
    ----------
    size : int, optional
        The size of the small model. By default it is the suggested one.
    max_size : int, optional
        How many predictors to rank. By default the search goes on until it reproduces the fit,
        but ranks at least 20 and at most 100, or half the number of rows.
    folds : int, splitter or array_like, optional
        As for the estimators. The default is the fit's, or else 10, or 5 for more than 2,000 rows.
        Groups are held out whole, and the standard errors count them.

    Returns
    -------
    Selection
    """
    reference, n = fit.draws("Selection"), len(fit.data.rows.y)
    splits = choose_splits(fit, folds, 10 if n <= _MANY_ROWS else 5)
    splits = replace(splits, seed=fit.settings.seed, support=fit.specification.likelihood.support)
    for name, value in (("size", size), ("max_size", max_size)):
        if value is not None:
            check_count(name, value, 0)
    # A link's projection is an optimisation for each draw, over all the rows.
    count = 1000 if fit.model.likelihood.additive else 400 if n <= _MANY_ROWS else 200
    reference = thin(reference, count, fit.point)
    with serial_blas:
        ranking = _rank(fit, reference, size or 0, max_size)
        found = validate(fit, len(ranking), splits)
        model = _project(fit, reference, ranking[: found.suggested_size if size is None else size])
    inputs, problem = fit.data.encoder.inputs, fit.model.problem
    fixed = np.unique(fit.data.encoder.groups[problem.kept[fixed_columns(fit.model)]])
    agreement = [
        np.mean([label in other[: k + 1] for other in found.rankings])
        for k, label in enumerate(ranking)
    ]
    return Selection(
        ranking=tuple(inputs[label] for label in ranking),
        fixed=tuple(inputs[label] for label in fixed),
        suggested_size=found.suggested_size,
        model=model,
        observations=float(found.observations),
        reference_loss=float(found.reference),
        excess_loss=found.excess,
        se=found.error,
        agreement=np.array([np.nan, *agreement]),
        notes=_notes(fit, found, splits),
    )


def _rank(fit: Fit, reference: Draws, size: int, max_size: int | None) -> list[int]:
    """Return the inputs in the order that a search on all the data adds them."""
    search = Search(fit.model, reference, fit.data.encoder.groups)
    ranking: list[int] = []
    available = len(search.candidates)
    if size > min(available, available if max_size is None else max_size):
        raise ValueError(
            f"size is {size:,}, but only {min(available, max_size or available):,} predictors "
            "can be ranked."
        )
    most = min(MOST_RANKED, max(int(fit.model.problem.n) // 2, 1))
    most = max(most, size) if max_size is None else max_size
    least = max(LEAST_RANKED, size) if max_size is None else max_size
    while len(ranking) < min(most, available):
        if len(ranking) >= least and search.projection.divergence() < _REPRODUCED:
            break
        ranking.append(search.advance())
    return ranking


def _project(fit: Fit, reference: Draws, chosen: list[int]) -> Submodel:
    groups, search = fit.data.encoder.groups, Search(fit.model, reference, fit.data.encoder.groups)
    for label in chosen:
        search.add(label)
    draws = search.projection.draws()
    columns = fit.model.problem.kept[search.projection.basis.columns]
    inputs = np.unique(groups[columns])
    # The subset's encoder has its columns in the table's order, with any constant levels too.
    encoded = np.flatnonzero(np.isin(groups, inputs))
    beta = np.zeros((len(draws.beta), len(encoded)))
    beta[:, np.searchsorted(encoded, columns)] = draws.beta
    return Submodel(
        fit.data.encoder.subset(inputs),
        fit.specification.likelihood.name,
        draws._replace(beta=beta),
        fit.data.classes,
        fit.data.rows.offset is not None,
        likelihood_options=fit.specification.likelihood.get_params(),
    ).with_priors_of(fit)


def _notes(fit: Fit, found: Validation, splits: Splits) -> tuple[str, ...]:
    notes = []
    if not is_enough(found.excess, found.error, found.observations).any():
        notes.append(
            f"No size up to {len(found.excess) - 1:,} came within a standard error of the full "
            "model, so the one with the least loss is suggested. Raise max_size to search further."
        )
    beaten = found.excess < -np.maximum(found.error, NEGLIGIBLE_LOSS / found.observations)
    if beaten.any() and not isinstance(fit.specification.prior, Horseshoe):
        notes.append(
            "Some small models predict better than the full one, which suggests that only a few "
            "predictors matter. A small model inherits the fit's shrinkage, so selecting from a "
            "fit with prior='horseshoe' is likely to give a better one."
        )
    untested = 0.0
    if is_structured(splits.rows):
        notes.append(f"Cross-validation held out {describe(fit.data.n_groups, splits.size)}.")
    if splits.rows.folds is not None:
        untested = splits.rows.counts @ (Splits(splits.rows).coverage == 0)
    if fit.data.is_subsampled:
        caveat = ", and are not cross-validated, because the rest are not at hand to fit again"
        notes.append(
            f"The search used all {fit.data.source.shape[0]:,} rows. The losses are from the "
            f"sample of {len(fit.data.rows.y):,} that the fit kept{caveat * (not can_refit(fit))}."
        )
    skipped = fit.data.rows.counts.sum() - untested - found.observations
    if skipped > 1e-9 * found.observations:
        notes.append(
            f"{skipped:,.6g} observation(s) were never held out, because an unpenalised "
            "parameter is undetermined without them, or no noise is left to estimate σ from."
        )
    return tuple(notes)

"""Fitting a model again without some of its data, and scoring what was left out.

What is left out is a weight for each row, since a row of frequency 3 is three observations.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from bayesreg.data.reduced import Reduced
from bayesreg.data.rows import Moments, Rows
from bayesreg.data.splits import Splits, is_structured
from bayesreg.data.splitters import fold_count, with_folds
from bayesreg.data.squares import reduce_squares
from bayesreg.engines import dispatch
from bayesreg.engines.propriety import check_model
from bayesreg.engines.settings import Settings
from bayesreg.likelihoods import Likelihood
from bayesreg.model import Model
from bayesreg.numerics.diagnostics import diagnose
from bayesreg.numerics.jit import compiled
from bayesreg.numerics.special import exp
from bayesreg.results.prediction.blocks import linear_predictor, map_blocks
from bayesreg.results.record import Draws, Fit, pool
from bayesreg.support.arrays import Floats, Indices, Mask

_PROBES = 16
"""The number of held-out rows whose predictions are watched."""
_SETTLED, _UNSETTLED = 1.03, 1.1
"""Their mean R-hat above which a run is lengthened, and above which the longest is reported."""
_LONGEST_CHAIN = 4000
_NO_NOISE = 1e-12
"""A smaller share of a sum of squares is as little as the floor in the prior of σ."""


def choose_splits(fit: Fit, folds: Any, default: int) -> Splits:
    """Return the splits that `folds` asks for, or the fit's own, or else `default` folds."""
    data, count = fit.data, fold_count(folds)
    if folds is None:
        return Splits(data.rows, fit.settings.folds or default)
    if isinstance(data.source, Reduced) and (count is None or is_structured(data.rows)):
        raise ValueError(
            "Dask data are split when they are fitted. Give folds to the estimator, and fit again."
        )
    return Splits(with_folds(data.rows, folds, data.weightless), count or default)


def cross_fits(fit: Fit, splits: Splits, draws: int) -> Iterator[tuple[Model, Draws, Floats]]:
    """Yield the model of each split's training rows, its draws, and the weights to test it on."""
    for number, (model, test) in enumerate(_training_models(fit.model, splits)):
        yield model, _sample(fit, model, test, number, draws), test


def _training_models(model: Model, splits: Splits) -> Iterator[tuple[Model, Floats]]:
    rows, source = splits.rows, model.problem.source
    if isinstance(source, Reduced):
        for k in np.unique(np.asarray(rows.folds)):
            moments = reduce(Moments.merge, source.folds[:k] + source.folds[k + 1 :])
            rest = model.with_problem(replace(model.problem, source=source.part(moments)))
            if _is_proper(model, rest):
                yield rest, rows.w * (rows.folds == k)
        return
    for train, test in splits:
        if not ((train == 0) & (test == 0)).any():
            if (held := removable(model, test)).any():
                yield without(model, held), held
        # Such a split may be in order of time, so none of its test rows may stay to train on.
        elif _is_proper(model, rest := without(model, rows.w - train)):
            yield rest, test


def nothing_held_out(rows: Rows) -> ValueError:
    """Return the error for a model that needs every row, or every group."""
    if rows.groups is None:
        return ValueError("No row can be held out: without it, the posterior is improper.")
    return ValueError(
        "No group can be held out: without it, the posterior is improper. If the group is also an "
        "unpenalised predictor, a new group cannot be predicted, so penalise it or drop it."
    )


def without(model: Model, held: Floats) -> Model:
    """Return the model, under the same prior, with these weights taken from its rows."""
    rows = model.problem.rows
    left = rows.w - held
    kept: Mask = left > 1e-12 * rows.w
    if rows.relative and left.sum() > kept.sum():
        # Weights with a mean above 1 would act as repeats, which drive σ to zero on wide data.
        left *= kept.sum() / left.sum()
    return model.with_rows(replace(rows, weights=None if rows.weights is None else left).take(kept))


def removable(model: Model, held: Floats) -> Floats:
    """Return as much of `held` as can go while the posterior stays proper.

    For example, the only row of an unpenalised category's level must stay. A group goes or stays
    whole.
    """
    gone, groups = np.zeros_like(held), model.problem.rows.groups
    units = np.arange(len(held)) if groups is None else groups
    pending: list[Indices] = [np.unique(units[held > 0])]
    while pending:
        some = pending.pop()
        trial = np.where(np.isin(units, some), held, gone)
        if _is_proper(model, without(model, trial)):
            gone = trial
        elif len(some) > 1:
            pending += np.array_split(some, 2)
    return gone


def _is_proper(model: Model, rest: Model) -> bool:
    if not rest.problem.source.shape[0]:
        return False
    try:
        check_model(rest, "sample")
    except ValueError:
        return False
    return leaves_noise(model, rest)


def leaves_noise(model: Model, rest: Model) -> bool:
    """Say whether `rest`, which has some of a model's rows, keeps any of its evidence about σ.

    If y is constant or fitted exactly without some rows, only σ's floor keeps the posterior proper,
    and their scores would measure that floor.
    """
    if model.sigma is not None:
        return True
    problem = rest.problem
    if problem.moments.variance[-1] < _NO_NOISE * model.problem.moments.variance[-1]:
        return not (problem.fit_intercept or problem.moments.mean[-1] == 0)
    if not problem.is_overdetermined:
        return True
    left = reduce_squares(problem).rest
    # The whole model's RSS is no more than its total sum of squares, which costs nothing.
    if left > _NO_NOISE * model.problem.n * model.problem.response_scale**2:
        return True
    return left >= _NO_NOISE * reduce_squares(model.problem).rest


def refit(fit: Fit, held: Floats, number: int, draws: int) -> tuple[Model, Draws]:
    """Return the model without `held`, and at least `draws` draws with a seed for `number`."""
    model = without(fit.model, held)
    return model, _sample(fit, model, held, number, draws)


def _sample(fit: Fit, model: Model, held: Floats, number: int, draws: int) -> Draws:
    """Sample the model of some of a fit's rows.

    A first fit waits for its slowest coefficient. This one waits only for its predictions of the
    held-out rows, which mix far faster. It uses the native engine, whose posterior is the same.
    """
    tested = np.flatnonzero(held)
    # Neighbouring rows may all be of one group.
    probes = fit.data.rows.x[tested[:: max(len(tested) // _PROBES, 1)][:_PROBES]]
    seed = int(np.random.SeedSequence([fit.settings.seed, number]).generate_state(1)[0])
    settings = Settings(seed, draws=draws // 2, chains=2, n_jobs=fit.settings.n_jobs)
    while True:
        posterior = dispatch.sample(model, settings)
        pooled, length = pool(posterior, model), posterior.beta.shape[1]
        if posterior.sampler == "exact" or not fit.settings.check_convergence:
            return pooled
        eta = linear_predictor(probes, None, pooled.beta, pooled.intercept)
        r_hat = np.nan_to_num(diagnose(eta.T.reshape(2, length, -1)).r_hat).mean()
        if r_hat <= _SETTLED or length >= _LONGEST_CHAIN:
            break
        settings = replace(settings, draws=min(4 * length, _LONGEST_CHAIN), tune=2 * length)
        del posterior, pooled
    if r_hat > _UNSETTLED:
        dispatch.warn_unconverged(
            f"The chains of a cross-validation fit disagree about the held-out rows (mean R-hat "
            f"{r_hat:.2f}), so its scores are rough. Fix lam or sigma, or try another prior."
        )
    return pooled


def log_predictive(likelihood: Likelihood, rows: Rows, draws: Draws) -> Floats:
    """Return the log of each row's density, averaged over the draws."""

    def average(eta: Floats, part: slice) -> Floats:
        return log_mean_exp(log_densities(likelihood, rows.y[part], eta, draws))

    return map_blocks(average, rows.x, rows.offset, draws)


def log_densities(likelihood: Likelihood, y: Floats, eta: Floats, draws: Draws) -> Floats:
    """Return the log density of each y under each draw, given η of shape (row, draw)."""
    with np.errstate(over="ignore"):
        return likelihood.log_density(y[:, None], eta, draws.sigma, compact(draws.shape))


def compact(values: Floats) -> Floats:
    """Return a constant array as one value, so that what depends on it is computed once."""
    return values if np.ptp(values) else values[:1]


def log_mean_exp(values: Floats) -> Floats:
    """Return the log of the mean of each row's exponentials."""
    return normalise(np.array(values, order="C"))


def normalise(values: Floats) -> Floats:
    """Do as `log_mean_exp`, and replace each row by its exponentials over their sum."""
    return _normalise(values, np.nan_to_num(values.max(axis=1)))


@compiled
def _normalise(values: Floats, peaks: Floats) -> Floats:
    result = np.empty(len(values))
    for i in range(len(values)):
        row, peak, total = values[i], peaks[i], 0.0
        for s in range(len(row)):
            row[s] = exp(row[s] - peak)
            total += row[s]
        for s in range(len(row)):
            row[s] /= total
        result[i] = peak + np.log(total / len(row))
    return result

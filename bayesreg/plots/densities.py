"""Prior densities, side by side or against a posterior.

Every prior is a scale mixture of normals, so its density is the average of normal densities over
draws of the variances. That needs nothing but the prior's own sampling kernel.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import ndtr

from bayesreg.errors import check_positive
from bayesreg.plots.lookup import as_fit, penalised_column
from bayesreg.plots.style import COLOURS, GUIDE, axes, line_style, plain
from bayesreg.priors import PRIORS, Context, Prior, as_prior
from bayesreg.priors.hyperpriors import Hyperprior, log_hyperprior
from bayesreg.results.scales import term_tau
from bayesreg.support.arrays import Floats

_TAUS, _DRAWS_PER_TAU = 200, 100


def prior_densities(
    priors: Iterable[str | Prior] | Mapping[str, str | Prior] | None = None,
    ax: Axes | None = None,
    *,
    limit: float = 4.0,
    log: bool = False,
) -> pd.DataFrame:
    """Draw the density of one coefficient under each prior, at σ = 1.

    Parameters
    ----------
    priors : list or dict of str or Prior, optional
        The priors, or labels and priors. By default, all the proper ones. A prior that is given
        neither `lam` nor `tau` is drawn at τ = 1.
    ax : matplotlib axes, optional
    limit : float, default 4
        The largest coefficient shown.
    log : bool, default False
        Use a logarithmic density axis, which shows the tails.

    Returns
    -------
    DataFrame
        A column for each prior: its mean density over the narrow bin about each coefficient.
    """
    check_positive("limit", limit)
    edges, context = np.linspace(-limit, limit, 202), Context(1.0, np.ones(1), np.ones(1))
    table = _binned(edges)
    for label, prior in _labelled(priors).items():
        if not prior.penalises:
            raise ValueError(f"The {prior.name} prior is improper, so it has no density to draw.")
        tau = prior.tau_from(prior.lam, 1.0, context) if prior.lam else prior.tau or 1.0
        table[label] = _mixture_density(edges, _draw_scales(prior, context, tau))
    ax = axes(ax)
    for index, label in enumerate(table):
        ax.plot(table[label], label=plain(label), **line_style(index))
    ax.set(xlabel="Coefficient, in units of σ", ylabel="Prior density", xlim=(-limit, limit))
    if log:
        ax.set(yscale="log", ylim=(1e-4 * table.max().max(), 1.5 * table.max().max()))
    else:
        ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize="small", loc="upper right")
    return table


def prior_posterior(estimator: Any, predictor: str | int, ax: Axes | None = None) -> pd.DataFrame:
    """Draw a coefficient's posterior over its prior, in the predictor's own units.

    The prior is a multiple of σ, and is shown at σ's posterior median. Where τ is learned, the
    prior is shown both before and after learning it.

    Parameters
    ----------
    estimator : fitted estimator
        A fit with ``method="sample"``.
    predictor : str or int
        The name or position of a penalised predictor.
    ax : matplotlib axes, optional

    Returns
    -------
    DataFrame
        The columns `posterior`, `prior` and perhaps `prior at the learned τ`: mean densities over
        the bin about each coefficient.
    """
    fit = as_fit(estimator)
    posterior, model = fit.posterior("Plotting a posterior"), fit.model
    problem, column = model.problem, penalised_column(fit, predictor)
    draws = posterior.beta[..., problem.kept[column]].ravel()
    low, high = np.quantile(draws, [0.001, 0.999])
    low, high = min(low, 0.0), max(high, 0.0)
    edges = np.linspace(low - (high - low) / 4, high + (high - low) / 4, 81)
    table = _binned(edges)
    table["posterior"] = np.histogram(draws, edges)[0] / (len(draws) * np.diff(edges))

    place = np.count_nonzero(problem.penalised[:column])
    term = next(term for term in model.terms if place in term.columns)
    taus = {"prior": term.hyperprior or model.tau_at(fit.sigma)}
    if term.hyperprior is not None:
        learned = term_tau(posterior, term.category)
        taus["prior at the learned τ"] = np.quantile(learned, _even_shares())
    context = replace(model.context, factor=problem.factor[[column]])
    for label, tau in taus.items():
        scales = _draw_scales(model.prior, context, tau) * fit.sigma / problem.scale[column]
        table[label] = _mixture_density(edges, scales)

    ax = axes(ax)
    ax.stairs(table["posterior"], edges, fill=True, color=COLOURS[0], alpha=0.5, label="posterior")
    for index, label in enumerate(taus, start=1):
        ax.plot(table[label], label=label, **line_style(index))
    ax.axvline(0.0, **GUIDE)
    ax.set(xlabel=f"Coefficient of {plain(problem.kept_names[column])}", ylabel="Density")
    ax.legend(frameon=False)
    return table


def _labelled(priors: Any) -> dict[str, Prior]:
    if priors is None:
        priors = [name for name, kind in PRIORS.items() if kind.penalises]
    elif isinstance(priors, str | Prior):
        priors = [priors]
    if not isinstance(priors, Mapping):
        priors = {str(prior): prior for prior in priors}
    if not priors:
        raise ValueError("Give at least one prior to draw.")
    return {str(label): as_prior(prior) for label, prior in priors.items()}


def _binned(edges: Floats) -> pd.DataFrame:
    return pd.DataFrame(index=pd.Index((edges[:-1] + edges[1:]) / 2, name="coefficient"))


def _even_shares() -> Floats:
    return (np.arange(_TAUS) + 0.5) / _TAUS


def _quantiles(hyperprior: Hyperprior) -> Floats:
    """Return evenly spaced quantiles, by summing the density on a grid of log τ."""
    log_tau = np.log(hyperprior.typical) + np.linspace(-20, 20, 20_001)
    log_density = log_hyperprior(hyperprior.log_density, log_tau)
    mass = np.cumsum(np.exp(log_density - log_density.max()))
    return np.exp(np.interp(_even_shares(), mass / mass[-1], log_tau))


def _draw_scales(prior: Prior, context: Context, tau: Any) -> Floats:
    """Draw the standard deviation of β/σ for the context's one column, mixing over τ."""
    context = replace(
        context, factor=np.repeat(context.factor, _DRAWS_PER_TAU), variances=np.ones(_DRAWS_PER_TAU)
    )
    taus = _quantiles(tau) if isinstance(tau, Hyperprior) else np.broadcast_to(tau, _TAUS)
    kernels, rng = prior.kernels(context), np.random.default_rng(0)
    parameters = np.asarray(kernels.parameters, dtype=float)
    variances = np.empty((_TAUS, _DRAWS_PER_TAU))
    for value, row in zip(taus, variances, strict=True):
        kernels.draw(rng, float(value), parameters, row)
    return (np.sqrt(variances) * prior.column_scales(context)).ravel()


def _mixture_density(edges: Floats, scales: Floats) -> Floats:
    """Average over bins, which keeps the height of a spike at zero finite."""
    return np.diff([ndtr(edge / scales).mean() for edge in edges]) / np.diff(edges)

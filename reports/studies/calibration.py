"""Calibration.

The native samplers draw from the stated posterior, for every prior and likelihood. When the
parameters come from the prior and the data from the model, the truth's rank among the draws is
uniform.
"""

import itertools
import warnings
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

import bayesreg as br
from bayesreg.plots.style import line_style
from reports import simulation
from reports.estimators import estimator
from reports.page import Page
from reports.simulation import CONTINUOUS, LIKELIHOODS, PRIORS, SHAPES, Floats

DESIGNS = {"tall": (24, 4), "wide": (8, 16)}
QUANTITIES = ["first β", "Σ|β|", "τ", "log-likelihood", "intercept", "σ", "ν or φ", "slab"]
REPLICATES, DRAWS, THIN, TUNE = 500, 29, 20, 200
SLOW_THIN = 80
"""With Student-t noise on the wide design, σ and τ mix slowly, and ranks need independent draws."""
UNCHECKED = {"check_convergence": False, "n_jobs": 1}
LARGEST_COUNT = 1000
FALSE_ALARMS = 0.01
DECILES = np.arange(1, 10) / 10


class Case(NamedTuple):
    """A model and a design. With a `widening`, the fit's prior of τ is wrong by that factor."""

    design: str
    prior: str
    likelihood: str
    widening: float = 1.0


def simulate(rng: np.random.Generator, case: Case, x: Floats) -> tuple[Floats, dict[str, Any]]:
    """Draw parameters and data. Rejecting on y alone leaves each posterior as it is."""
    while True:
        beta, scales = simulation.draw_coefficients(rng, case.prior, case.likelihood, *x.shape)
        shape = simulation.draw_shape(rng, case.likelihood)
        y = simulation.draw_response(rng, case.likelihood, x @ beta, shape)
        if case.likelihood in CONTINUOUS or y.min() < y.max() <= LARGEST_COUNT:
            return y, {"beta": beta, "nu": shape, "phi": shape} | scales


def replicate(rng: np.random.Generator, case: Case) -> dict[str, int]:
    """Return how many of the draws lie below the truth, for each quantity."""
    x = stats.zscore(simulation.correlated_design(rng, *DESIGNS[case.design], 0.6))
    y, truth = simulate(rng, case, x)
    prior: Any = case.prior
    scale = simulation.default_scale(prior, case.likelihood, *x.shape)
    if case.widening != 1:
        prior = br.Normal(tau=br.HalfCauchy(case.widening * scale))
    elif prior == "horseshoe" and case.likelihood not in CONTINUOUS:
        # The default scale depends on y, which does not exist yet when τ is drawn.
        prior = br.Horseshoe(tau=br.HalfStudentT(simulation.tail_df(case.likelihood), scale))
    thin = SLOW_THIN if (case.design, case.likelihood) == ("wide", "student_t") else THIN
    options = {"draws": DRAWS * thin, "tune": TUNE, "chains": 1, "random_state": rng} | UNCHECKED
    model = estimator(
        prior, case.likelihood, fit_intercept=case.likelihood in CONTINUOUS, **options
    )
    # The model is true here, so the rare warning that it does not suit the data is a false alarm.
    with warnings.catch_warnings(action="ignore", category=br.ModelWarning):
        posterior = model.fit(x, y).result_.estimate
    truth |= {"intercept": 0.0, "sigma": 1.0}
    values = {
        name: np.concatenate([[truth[name]], draws[0, ::thin]])
        for name, draws in {"beta": posterior.beta, **posterior.scalars}.items()
        if name in truth
    }
    beta, shape = values["beta"], values.get(SHAPES.get(case.likelihood, ""))
    eta = x @ beta.T + values.get("intercept", 0.0)
    fit = simulation.log_likelihood(case.likelihood, y[:, None], eta, values.get("sigma"), shape)
    series = [beta[:, 0], np.abs(beta).sum(axis=1), values["tau"], fit.sum(axis=0)]
    series += [values.get("intercept"), values.get("sigma"), shape, values.get("slab")]
    return {
        name: int(np.sum(found[1:] < found[0]))
        for name, found in zip(QUANTITIES, series, strict=True)
        if found is not None
    }


def ranks_of(case: Case, replicates: int) -> pd.DataFrame:
    """Return the ranks, with a row for each replicate and a column for each quantity."""
    rng = np.random.default_rng(zlib.crc32(repr(tuple(case)).encode()))
    return pd.DataFrame([replicate(stream, case) for stream in rng.spawn(replicates)])


def counts_below(ranks: pd.DataFrame) -> Floats:
    """Count each quantity's ranks below each decile. Under calibration they are binomial."""
    return (ranks.to_numpy()[..., None] + 0.5 < DECILES * (DRAWS + 1)).sum(axis=0)


def least_p_value(ranks: pd.DataFrame) -> float:
    """Return the smallest two-sided p-value of any quantity at any decile."""
    counts, null = counts_below(ranks), stats.binom(len(ranks), DECILES)
    return float(2 * np.minimum(null.cdf(counts), null.sf(counts - 1)).min())


def plot_ranks(page: Page, design: str, ranks: dict[Case, pd.DataFrame], level: float) -> None:
    """Draw a panel for each pair on one design."""
    caption = (
        f"The {design} design, {' × '.join(map(str, DESIGNS[design]))}: the ranks' distribution "
        "function less the uniform one. All lines of all panels should stay in the grey band."
    )
    grid = page.figure(design, caption, 5, 5, size=(10, 8), sharex=True, sharey=True)
    shares, legend = np.r_[0, DECILES, 1], {}
    for case, found in ranks.items():
        if case.design == design:
            ax = grid[PRIORS.index(case.prior), LIKELIHOODS.index(case.likelihood)]
            band = np.array(stats.binom.interval(1 - level, len(found), shares)) / len(found)
            ax.fill_between(shares, *(band - shares), color="0.9")
            for name, counts in zip(found, counts_below(found), strict=True):
                excess = np.r_[0, counts / len(found), 1] - shares
                (legend[name],) = ax.plot(
                    shares, excess, lw=1, **line_style(QUANTITIES.index(name))
                )
    for index, (prior, likelihood) in enumerate(zip(PRIORS, LIKELIHOODS, strict=True)):
        grid[0, index].set_title(likelihood, fontsize="medium")
        grid[index, 0].set_ylabel(prior)
        grid[-1, index].set_xlabel("Rank, as a share")
    figure = page.figures[design]
    figure.supylabel("Excess share of ranks below", fontsize="medium")
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=8, frameon=False)


def flat_errors(likelihood: str, draws: int) -> pd.Series:
    """Compare each parameter's mean and variance with quadrature, in Monte Carlo errors."""
    rng = np.random.default_rng(LIKELIHOODS.index(likelihood))
    x = rng.normal(size=30)
    y = simulation.draw_response(rng, likelihood, 1 + 0.5 * x, shape=2.0)
    model = estimator("flat", likelihood, draws=draws, random_state=0, **UNCHECKED)
    posterior = model.fit(x[:, None], y).result_.estimate
    sampled = {"slope": posterior.beta[..., 0]} | {
        name: found if name == "intercept" else np.log(found)
        for name, found in posterior.scalars.items()
    }
    axes = [found.mean() + found.std() * np.linspace(-8, 8, 28) for found in sampled.values()]
    grid = dict(zip(sampled, np.meshgrid(*axes, indexing="ij", sparse=True), strict=True))
    sigma, shape = (np.exp(grid.get(name, 0.0)) for name in ("sigma", SHAPES.get(likelihood, "")))
    log_density = sum(
        simulation.log_likelihood(
            likelihood, b, grid["intercept"] + a * grid["slope"], sigma, shape
        )
        for a, b in zip(x, y, strict=True)
    ) + (simulation.log_shape_prior(likelihood, shape) if likelihood in SHAPES else 0.0)
    mass = np.exp(log_density - log_density.max())
    errors = {}
    for name, found in sampled.items():
        mean = np.sum(mass * grid[name]) / mass.sum()
        variance = np.sum(mass * (grid[name] - mean) ** 2) / mass.sum()
        for moment, gaps in (("mean", found - mean), ("variance", (found - mean) ** 2 - variance)):
            batches = gaps.reshape(40, -1).mean(axis=1)
            errors[likelihood, name, moment] = batches.mean() / stats.sem(batches)
    return pd.Series(errors).rename_axis(["likelihood", "parameter", "moment"])


def run(page: Page) -> None:
    """Test the ranks of every pair, a wrong model as a control, and the flat prior."""
    cases = [Case(*case) for case in itertools.product(DESIGNS, PRIORS, LIKELIHOODS)]
    if page.quick:
        # Each prior and each likelihood once on each design.
        cases = cases[:25:6] + cases[29:46:4]
    replicates = 60 if page.quick else REPLICATES
    ranks = dict(zip(cases, page.map(ranks_of, [(c, replicates) for c in cases]), strict=True))
    tests = len(DECILES) * sum(found.shape[1] for found in ranks.values())
    level = FALSE_ALARMS / tests
    page.text(
        f"Each of {len(cases)} cases has {replicates} replicates under the default hyperpriors "
        "(for the horseshoe on classes and counts, without the factor that depends on y), "
        "simulated by code that shares nothing with the samplers. A replicate keeps "
        f"{DRAWS} draws of one chain: one in {THIN}, or one in {SLOW_THIN} for wide Student-t "
        "data. Continuous responses are simulated with "
        "intercept 0 and σ = 1 and fitted with both unknown, which invariance makes exact. The "
        "others have no intercept, and are simulated again if y is constant or above "
        f"{LARGEST_COUNT:,}. The count of ranks below each decile is binomial. By Bonferroni's "
        f"bound, correct samplers fail any of these {tests:,} tests at most {FALSE_ALARMS:.0%} of "
        "the time."
    )
    least = pd.Series({case[:3]: least_p_value(found) for case, found in ranks.items()})
    for design in DESIGNS:
        found = least[design]
        measured = f"least p {found.min():.2g}, for {' with '.join(found.idxmin())}"
        statement = f"Ranks are uniform on the {design} design (p > {level:.2g})"
        page.check(statement, found > level, measured)
        plot_ranks(page, design, ranks, level)
    table = least.rename_axis(["design", "prior", None]).unstack(sort=False)
    page.table("p_values", "The smallest p-value of each case, before correction.", table, ".2g")

    control = least_p_value(ranks_of(Case("wide", "ridge", "gaussian", widening=2.0), 500))
    page.check("A prior of τ twice too wide is caught", control < level, f"least p {control:.2g}")

    errors = pd.concat([flat_errors(name, 2500 if page.quick else 25_000) for name in LIKELIHOODS])
    limit = stats.t.isf(FALSE_ALARMS / 2 / len(errors), 39)
    page.at_most("The flat prior's moments match quadrature, in standard errors", errors, limit)
    caption = (
        "The flat prior cannot be drawn from. On 30 rows with an intercept and a slope, these are "
        "its draws' gaps from quadrature, in standard errors, with σ, ν and φ on the log scale."
    )
    page.table("flat", caption, errors.unstack(sort=False), ".2f")

"""The section on whether the computation worked, with ArviZ's statistics."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.figure import Figure
from scipy.stats import rankdata

from bayesreg.model.estimates import Mode, Posterior
from bayesreg.numerics.diagnostics import MAX_R_HAT, MIN_ESS
from bayesreg.plots.style import COLOURS, GUIDE
from bayesreg.report.charts import chart
from bayesreg.report.page import Block, Chart, Charts, Section, Table
from bayesreg.report.words import convergence, parameter_name, spoken
from bayesreg.results.prediction.blocks import spaced
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats
from bayesreg.support.text import count, number

TRACE_POINTS, TRACE_CHAINS, RANK_BINS = 300, 8, 20
_LINEAR = ("intercept", "sigma")
"""Any other scalar of the prior may have no posterior mean, so it is judged on the log scale."""
_SAMPLERS = {"exact": "exact sampling", "gibbs": "Gibbs sampling", "nuts": "NUTS in PyMC"}


def sampling_section(fit: Fit) -> Section:
    """Show the diagnostics of the parameters that did worst."""
    title, finding = "Did the computation work?", convergence(fit)
    if isinstance(fit.estimate, Mode):
        return Section(
            title, [finding, "A MAP fit has no draws, and so no more to check."], finding
        )
    return Section(title, [finding, *sampling_blocks(fit, fit.estimate, 8, 4)], finding)


def sampling_blocks(
    fit: Fit, posterior: Posterior, rows: int, plots: int, extra: Sequence[Chart] = ()
) -> list[Block]:
    """Tabulate the worst `rows` parameters, draw the worst `plots`, and add `extra` charts."""
    chains, length, _ = posterior.beta.shape
    blocks: list[Block] = [
        f"The answer is a simulation: {count(chains, 'run')} (chains) of {count(length, 'draw')}, "
        f"made by {_SAMPLERS[posterior.sampler]}. The runs should agree with each other."
    ]
    worst = _worst(fit, posterior, rows)
    if length < 8 or not worst:
        return [*blocks, "There are too few different draws to diagnose."]
    table = Table(
        ["Parameter", "R-hat", "Bulk ESS", "Tail ESS", "MCSE"],
        [[name, *_statistics(draws)] for name, draws in worst],
        f"The {len(worst)} that did worst, of {len(posterior.diagnostics.r_hat):,} parameters"
        f"{', leaving out rare levels' * bool(fit.outline.rare.any())}. "
        f"R-hat compares the runs, and should be at most {MAX_R_HAT}. The effective sample size "
        f"(ESS) is how many independent draws they are worth, and should be {MIN_ESS} or more. "
        "The Monte Carlo standard error (MCSE) is how much the mean would move in another run.",
    )
    traces = [
        chart(partial(_draw_chains, draws), name, height=1.7) for name, draws in worst[:plots]
    ]
    energy = [_energy_chart(posterior)] if "energy" in posterior.stats else []
    blocks += [
        table,
        "Each colour below is one run. Its trace should be a steady band with no drift, and its "
        "ranks among all the draws should be spread evenly.",
        Charts([*traces, *energy, *extra]),
    ]
    return [*blocks, _acceptance_table(posterior)] if posterior.acceptance else blocks


def _acceptance_table(posterior: Posterior) -> Table:
    return Table(
        ["Move", "Accepted"],
        [[spoken(move), f"{share:.0%}"] for move, share in posterior.acceptance.items()],
        "The share of each move's proposals that were accepted after warm-up. A low share costs "
        "time, and does not make the answer wrong.",
    )


def _worst(fit: Fit, posterior: Posterior, limit: int) -> list[tuple[str, Floats]]:
    """Return the name and the draws of the parameters that are furthest from converging."""
    found, scalars = posterior.diagnostics, list(posterior.labelled.items())
    rare = np.pad(fit.outline.rare, (0, len(scalars)))
    varying = np.flatnonzero(~np.isnan(found.r_hat) & ~rare)
    linear = (*_LINEAR, fit.specification.likelihood.shape_name)
    worst = []
    for j in varying[np.argsort(-found.shortfall[varying])[:limit]]:
        if j < len(fit.names):
            worst.append((fit.names[j], posterior.beta[..., j]))
            continue
        name, draws = scalars[j - len(fit.names)]
        label = parameter_name(name, fit)
        is_logged = name not in linear and draws.min() > 0
        worst.append((f"{label} (log)", np.log(draws)) if is_logged else (label, draws))
    return worst


def _statistics(draws: Floats) -> list[str]:
    # ArviZ takes draws that differ by less than 1e-15 to be constant, whatever their units.
    scale = draws.std()
    standard = (draws - draws.mean()) / scale
    return [
        f"{array_stats.rhat(standard):.3f}" if len(draws) > 1 else "–",
        f"{array_stats.ess(standard, method='bulk'):,.0f}",
        f"{array_stats.ess(standard, method='tail', prob=(0.05, 0.95)):,.0f}",
        number(float(array_stats.mcse(standard, method="mean") * scale), 2),
    ]


def _draw_chains(draws: Floats, figure: Figure) -> None:
    trace, rank = figure.subplots(1, 2, width_ratios=(3, 2))
    steps = spaced(draws.shape[1], min(TRACE_POINTS, draws.shape[1]))
    ranks = (rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
    for k, colour in enumerate(COLOURS[: min(len(draws), TRACE_CHAINS)]):
        trace.plot(steps, draws[k, steps], color=colour, linewidth=0.5, alpha=0.75)
        density, edges = np.histogram(ranks[k], RANK_BINS, (0, 1), density=True)
        rank.stairs(k + 0.6 * density, edges, baseline=k, fill=True, color=colour, alpha=0.75)
        rank.axhline(k + 0.6, **GUIDE | {"zorder": 2, "linestyle": "--"})
    trace.set(xlabel="Trace, by draw")
    rank.set(xlabel="Ranks", xticks=[], yticks=[])
    rank.spines["left"].set_visible(False)


def _energy_chart(posterior: Posterior) -> Chart:
    energy = posterior.stats["energy"]
    divergences = int(np.sum(posterior.stats.get("diverging", 0)))

    def draw(figure: Figure) -> None:
        ax = figure.add_subplot()
        series = {"Energy": energy - energy.mean(), "Change in energy": np.diff(energy)}
        for label, values in series.items():
            ax.hist(values.ravel(), 40, density=True, histtype="stepfilled", alpha=0.5, label=label)
        ax.set(xlabel="Energy, centred", ylabel="Density", yticks=[])
        ax.legend()

    caption = (
        f"NUTS had {count(divergences, 'divergence')}, and should have none. The two shapes should "
        f"be alike: their least agreement (BFMI) is {array_stats.bfmi(energy).min():.2f}, "
        "and under 0.3 is poor."
    )
    return chart(draw, "Energy and divergences", caption)

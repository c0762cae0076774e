"""Awkward data.

Under default options, no fit is wrong in silence. On raw polynomials, near-duplicate columns, mixed
units, leverage points and the like, each prior, likelihood and method agrees with quadrature and
predicts about as well as the best classical fit. Where it predicts worse, that is the model's true
posterior, and a warning says so.
"""

import itertools
import warnings
import zlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg.numerics.diagnostics import diagnose
from bayesreg.plots.style import GUIDE
from reports import awkward, simulation
from reports.awkward import DESIGNS, Data
from reports.estimators import estimator
from reports.page import Page
from reports.quadrature import Reference
from reports.simulation import CONTINUOUS, LIKELIHOODS

FITS = [
    (prior, method)
    for prior in [*simulation.PRIORS, "flat"]
    for method in ("sample", "map")
    if (prior, method) != ("horseshoe", "map")
]
SEEDS = 2
WORST_RATIO = 1.5
SEARCH_SLACK = 0.01
LEAST_ODDS = 0.2
"""With less mass, a shrunken region could not make a posterior mean predict poorly."""
STANDARD_ERRORS, ALLOWANCE = 4.5, 0.05
"""A mean may be off by this many Monte Carlo errors, and this many deviations for the grid."""
OUTCOMES = [
    "right",
    "refused",
    "poor model, warned",
    "poor model, silent",
    "missed, warned",
    "missed, silent",
]


class Case(NamedTuple):
    """One data set. If `padded`, it has columns of noise, and is too large for quadrature."""

    design: str
    likelihood: str
    padded: bool
    seed: int


def reference_for(data: Data, standardize: bool) -> Reference:
    """Set up the quadrature, to climb from no effects and from the truth."""
    z = (data.x - data.x.mean(axis=0)) / (data.x.std(axis=0) if standardize else 1.0)
    design = np.column_stack([np.ones(len(z)), z])
    # The first rows may have been mistyped.
    truth = np.linalg.lstsq(design[3:], data.eta[3:])[0]
    null = np.append(np.median(data.eta), np.zeros(z.shape[1]))
    starts = [null, truth] if data.likelihood == "student_t" else [truth]
    if data.likelihood not in CONTINUOUS and np.abs(design @ truth - data.eta).max() > 1:
        starts = [null]
    return Reference(z, data.y, data.likelihood, np.array(starts))


def gap_from_quadrature(
    rng: np.random.Generator, fit: Any, reference: Reference, scale: Any
) -> float:
    """Return the largest error of a posterior mean, as a share of what is allowed."""
    draws = fit.result_.estimate.beta * scale
    expected = reference.moments(rng, fit.prior)
    error = np.hypot(expected.error, expected.sd / np.sqrt(diagnose(draws).ess_bulk))
    allowed = STANDARD_ERRORS * error + ALLOWANCE * expected.sd
    return float(np.max(np.abs(fit.coef_ * scale - expected.mean) / allowed))


def search_gap(fit: Any, data: Data) -> float:
    """Return the chosen penalty's excess over the best of a wide grid, as a share of null loss."""
    lams = np.sort(np.append(np.logspace(-12, 8, 41), fit.lam_))[::-1]
    names = "likelihood", "standardize", "random_state"
    options = {name: getattr(fit, name) for name in names}
    with warnings.catch_warnings(action="ignore"):
        error = br.path(data.x, data.y, fit.prior, lams, **options).cv.error
    return float((error[lams == fit.lam_][0] - np.nanmin(error)) / error[0])


def judge(case: Case) -> pd.DataFrame:
    """Make every fit to one data set, and say how each came out."""
    rng = np.random.default_rng(zlib.crc32(repr(tuple(case)).encode()))
    data, standardize = awkward.generate(rng, *case[:3]), case.design != "mixed units"
    classical, reference = awkward.classical_loss(data), reference_for(data, standardize)
    scale, rows = data.x.std(axis=0) if standardize else 1.0, []
    for prior, method in FITS:
        row: dict[str, Any] = case._asdict() | {"prior": prior, "method": method}
        rows.append(row)
        fit = estimator(prior, case.likelihood, method=method, standardize=standardize)
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                fit.set_params(random_state=case.seed, n_jobs=1).fit(data.x, data.y)
            except ValueError as error:
                # Only an improper posterior may be refused.
                if "separate the responses" not in str(error):
                    raise
                row["outcome"] = "refused"
                continue
        kinds = {warning.category for warning in caught}
        logistic = case.likelihood == "logistic"
        mean = fit.predict_proba(data.new_x)[:, 1] if logistic else fit.predict(data.new_x)
        row["ratio"] = data.loss(mean) / classical
        row["model warning"] = br.ModelWarning in kinds
        poor, missed = not row["ratio"] <= WORST_RATIO, br.ConvergenceWarning in kinds
        if method == "sample" and not case.padded:
            row["gap"] = gap_from_quadrature(rng, fit, reference, scale)
            missed |= not row["gap"] <= 1
        elif poor and prior != "flat":
            if method == "map":
                missed |= not search_gap(fit, data) <= SEARCH_SLACK
            else:
                missed |= reference.log_odds_of_shrinking(rng, prior) < np.log(LEAST_ODDS)
        if missed:
            row["outcome"] = f"missed, {'warned' if br.ConvergenceWarning in kinds else 'silent'}"
        else:
            warned = "warned" if row["model warning"] else "silent"
            row["outcome"] = f"poor model, {warned}" if poor else "right"
    return pd.DataFrame(rows)


def plot_ratios(page: Page, fits: pd.DataFrame) -> None:
    """Draw each fit's loss over the best classical one's."""
    caption = "Each fit's held-out loss over the best classical fit's. The line marks a poor fit."
    ax = page.figure("ratios", caption, size=(7, 4))
    rows = (
        fits["design"].map(list(DESIGNS).index)
        + np.linspace(-0.3, 0.3, len(fits))[np.random.default_rng(0).permutation(len(fits))]
    )
    for warned, label, marker in ((False, "no warning", "."), (True, "ModelWarning", "x")):
        shown = fits["model warning"].eq(warned)
        ax.plot(fits["ratio"][shown], rows[shown], marker, markersize=4, alpha=0.6, label=label)
    ax.axvline(WORST_RATIO, **GUIDE)
    ax.set(xscale="log", xlabel="Ratio of held-out losses")
    ax.xaxis.set(major_formatter="{x:g}", minor_formatter="")
    ax.set_yticks(range(len(DESIGNS)), DESIGNS)
    ax.invert_yaxis()
    ax.legend(frameon=False)


def run(page: Page) -> None:
    """Cross the designs with every prior, likelihood and method."""
    cases = [Case(*c) for c in itertools.product(DESIGNS, LIKELIHOODS, (False, True), range(SEEDS))]
    if page.quick:
        # Each design once, and each likelihood and size at least once.
        turns = zip(
            DESIGNS,
            itertools.cycle(LIKELIHOODS[1:] + LIKELIHOODS[:1]),
            itertools.cycle((True, False)),
        )
        cases = [Case(*turn, seed=0) for turn in turns]
    fits = pd.concat(page.map(judge, [(case,) for case in cases]), ignore_index=True)
    page.text(
        f"There are {len(fits):,} fits to {len(cases)} data sets of {awkward.ROWS} rows. Half "
        f"have two columns, and half have {awkward.EXTRA_COLUMNS} more of pure noise. Only "
        "the mixed units are fitted with `standardize=False`."
    )
    page.text(
        "A sampled fit of two columns is compared with quadrature, in code that is apart from "
        f"the package. Its means may differ by {STANDARD_ERRORS} Monte Carlo errors, plus "
        f"{ALLOWANCE} posterior standard deviations for the grid. A fit is **poor** if its loss on "
        f"{awkward.TEST_ROWS:,} new rows is over {WORST_RATIO} times that of the best of "
        "scikit-learn's unpenalised, cross-validated and robust fits. That is the model's doing if "
        "the fit matches quadrature; if the prior is flat; if an independent estimate gives the "
        f"shrunken region at least {LEAST_ODDS} times the mass about maximum likelihood; or, for a "
        f"mode, if its cross-validated error is within {SEARCH_SLACK:.0%} of the null loss of the "
        "best penalty from 10⁻¹² to 10⁸. Any other poor fit, any disagreement with quadrature and "
        "any `ConvergenceWarning` count as **missed**. A flat prior on separated responses has no "
        "posterior, and is **refused**."
    )
    counts = pd.crosstab(fits["design"], fits["outcome"]).reindex(
        list(DESIGNS), columns=OUTCOMES, fill_value=0
    )
    totals = counts.sum()
    for statement, outcomes in (
        ("The computation misses nothing", ["missed, warned", "missed, silent"]),
        ("Every poor fit has a ModelWarning", ["poor model, silent"]),
    ):
        wrong = totals[outcomes].sum()
        page.check(statement, wrong == 0, f"{wrong} exceptions in {len(fits):,} fits")
    page.table("outcomes", "How the fits came out.", counts.rename_axis(columns=None))
    if len(odd := fits[~fits["outcome"].isin(["right", "refused"])]):
        listed = odd.set_index(["design", "likelihood", "padded", "seed", "prior", "method"])
        page.table("poor", "The fits that were not right.", listed[["ratio", "outcome"]], ".2f")
    plot_ratios(page, fits)

"""The sections that say what the model is, and how to make it again."""

import platform
from collections.abc import Iterable
from importlib import metadata

import numpy as np

import bayesreg
from bayesreg.report.discretion import input_labels
from bayesreg.report.effects import Effects
from bayesreg.report.page import Equations, Section, Table
from bayesreg.report.words import is_binary, join, outcome, parameter_table, spoken
from bayesreg.results.record import Fit
from bayesreg.support.text import number

EQUATION_TERMS = 4
_PRIORS = {
    "ridge": "It expects many small effects, and pulls all of them towards zero.",
    "lasso": "It expects most effects to be small, and pulls the weak ones close to zero.",
    "elastic_net": "It pulls weak effects close to zero, and lets similar predictors share credit.",
    "adaptive_lasso": "It pulls weak effects close to zero, and leaves strong ones nearly alone.",
    "horseshoe": "It expects a few real effects, leaves those alone, and pulls the rest to zero.",
    "flat": "It assumes nothing about the effects, so none is pulled towards zero.",
}


def model_section(effects: Effects) -> Section:
    """State the model in words and as an equation."""
    fit = effects.fit
    prior, likelihood = fit.specification.prior, fit.specification.likelihood
    response = f"1 if {outcome(fit)}" if is_binary(fit) else outcome(fit)
    lines = [
        (
            "Response",
            f"{likelihood.formula}, where y is {response}",
        ),
        ("Total", _equation(effects)),
        ("Prior", prior.formula),
    ]
    for scale, (name, values) in fit.hyperpriors.items():
        arguments = ", ".join(f"{spoken(key)} = {_parameter(v)}" for key, v in values.items())
        lines.append(("Strength", f"{'τ' if scale == 'tau' else scale} ~ {name}({arguments})"))
    sigma = fit.specification.sigma if likelihood.has_sigma else 1.0
    lines.append(("Noise", "p(σ) ∝ 1/σ" if sigma is None else f"σ = {sigma:g}"))
    return Section(
        "The model",
        [
            "The model multiplies each predictor by its effect and adds up the results. "
            + likelihood.explanation.format(outcome(fit)),
            f"The prior is what the model assumes before it sees the data. Here it is the "
            f"{spoken(prior.name)} prior. {_PRIORS.get(prior.name, '')} "
            + " ".join(_details(effects)),
            Equations(lines),
            parameter_table(fit, categories=False),
        ],
    )


def _parameter(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _details(effects: Effects) -> Iterable[str]:
    fit = effects.fit
    if fit.is_penalised:
        if "tau" in fit.hyperpriors:
            yield "The data decided how hard it pulls."
        elif fit.chose_lam:
            yield "Cross-validation decided how hard it pulls."
        else:
            yield "How hard it pulls was fixed in advance."
        if fit.specification.standardize:
            yield "It applies to standardised predictors, so their units do not matter."
        if len(spared := fit.data.encoder.groups[fit.data.factor == 0]):
            labels = list(input_labels(fit).values())
            yield f"It does not apply to {join(labels[j] for j in np.unique(spared))}."


def _equation(effects: Effects) -> str:
    fit, point = effects.fit, effects.point
    largest = [j for j in effects.order if point[j]]
    intercept = float(effects.contrasts.intercept(*fit.point))
    terms = [number(intercept)] * bool(fit.specification.fit_intercept or intercept) + [
        f"{'+' if point[j] > 0 else '−'} {number(abs(point[j]))} × {effects.names[j]}"
        for j in largest[:EQUATION_TERMS]
    ]
    if more := np.count_nonzero(point) - len(largest[:EQUATION_TERMS]):
        terms.append(f"+ … ({more:,} more)")
    if fit.data.rows.offset is not None:
        terms.append("+ offset")
    return f"η = {' '.join(terms).removeprefix('+ ') or 0}"


def provenance_section(seed: int, fits: Iterable[Fit], facts: dict[str, str]) -> Section:
    """List the seed, other facts, and the versions of the software."""
    libraries = ["numpy", "scipy", "numba", "scikit-learn", "pandas", "arviz", "matplotlib"]
    if any(fit.settings.engine == "pymc" for fit in fits):
        libraries += ["pymc", "nutpie"]
    versions = {"bayesreg": bayesreg.__version__, "Python": platform.python_version()}
    versions |= {name: metadata.version(name) for name in libraries}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    rows = [["Seed", str(seed)], *map(list, facts.items()), ["Report made with", listed]]
    return Section("Seed and versions", [Table(["Item", "Value"], rows, left=(0, 1))])

"""One prior's four fits, and the rows of the table that come from them."""

import math
from dataclasses import replace

import numpy as np

from bayesreg import fitting
from bayesreg.data.intake import Dataset
from bayesreg.engines import dispatch, modes
from bayesreg.engines.settings import Settings
from bayesreg.equivalence import sampled
from bayesreg.equivalence.classical import Classical, Point
from bayesreg.equivalence.modes import ModeChecks
from bayesreg.equivalence.references import least_squares
from bayesreg.equivalence.verdicts import INCONCLUSIVE, Check, inform
from bayesreg.model import Model, Specification
from bayesreg.model.estimates import Mode
from bayesreg.priors import Normal
from bayesreg.results.record import Fit
from bayesreg.support.arrays import Floats

MAX_DRAWS = 20_000
"""For each chain. A check that is still imprecise then is inconclusive."""


class Trial:
    """The evidence on one prior whose λ is fixed. Constructing it runs the fits."""

    def __init__(self, specification: Specification, settings: Settings, data: Dataset) -> None:
        self._specification, self._data = specification, data
        self._model = specification.bind(data)
        self._problem = Classical.of(self._model, data.factor)
        self._name = type(specification.prior).__name__
        self.fits: dict[str, Fit] = {}
        self._draws: dict[str, Floats] = {}
        self._exact_mean: Point | None = None
        self._modes = self._compare_modes(settings)
        self.gaps = self._compare_draws(settings)

    def _compare_modes(self, settings: Settings) -> ModeChecks:
        modes = []
        for engine in ("PyMC", "native"):
            options = replace(settings, method="map", engine=engine.lower())
            fit = fitting.fit(self._specification, options, self._data)
            self.fits[f"{self._name} MAP ({engine})"] = fit
            assert isinstance(fit.estimate, Mode)
            modes.append(fit.estimate)
        checks, model = ModeChecks(self._name, self._problem, modes[0], modes[1]), self._model
        if model.likelihood.quadratic and not model.is_penalised:
            self._exact_mean = least_squares(self._problem)
        if model.likelihood.quadratic and model.is_penalised and model.prior.normal:
            self._exact_mean = checks.against_ridge()
        else:
            checks.against_solvers()
        return checks

    def _compare_draws(self, settings: Settings) -> dict[str, sampled.Gap]:
        """Sample with both engines, for longer and longer until the gaps are precise."""
        stale, lengths = ["NUTS", "native"], dict.fromkeys(["NUTS", "native"], settings.draws)
        while stale:
            for sampler in stale:
                self._sample(sampler, replace(settings, draws=lengths[sampler]))
            gaps = self._gaps()
            excess = (max(gap.error.max() for gap in gaps.values()) / sampled.MAX_ERROR) ** 2
            stale = [] if settings.draws or not excess > 1 else self._noisiest()
            for sampler in stale:
                longer = self._draws[sampler].shape[2] * max(2, 2 * excess)
                lengths[sampler] = min(MAX_DRAWS, math.ceil(longer))
        return gaps

    def _sample(self, sampler: str, settings: Settings) -> None:
        # The gaps' standard errors assume that the engines' draws are independent.
        engine, seed = (
            ("pymc", settings.seed) if sampler == "NUTS" else ("native", settings.seed + 1)
        )
        settings = replace(settings, engine=engine, seed=seed)
        fit = fitting.fit(self._specification, settings, self._data)
        self.fits[f"{self._name} posterior ({sampler})"] = fit
        self._draws[sampler] = sampled.parameters(fit.posterior("The comparison"))

    def _noisiest(self) -> list[str]:
        """Return the sampler that most needs more draws, unless it may have no more."""
        fits = {s: self.fits[f"{self._name} posterior ({s})"] for s in self._draws}
        found = {s: fit.posterior("The comparison").diagnostics for s, fit in fits.items()}
        worst = min(found, key=lambda s: np.nanmin([found[s].ess_bulk, found[s].ess_tail]))
        return [worst] if self._draws[worst].shape[2] < MAX_DRAWS else []

    def _gaps(self) -> dict[str, sampled.Gap]:
        gaps, name, nuts, native = {}, self._name, self._draws["NUTS"], self._draws["native"]
        if self._exact_mean is not None:
            value = self._joined(self._exact_mean)
            target = "ridge" if self._model.is_penalised else "least squares"
            for sampler, draws in self._draws.items():
                label = f"{name} posterior mean ({sampler}) vs {target}"
                gaps[label] = sampled.against_value(draws[: len(value)], value)
        gaps[f"{name} posterior, native vs NUTS: means"] = sampled.in_mean(native, nuts)
        gaps[f"{name} posterior, native vs NUTS: spreads"] = sampled.in_spread(native, nuts)
        return gaps

    def _joined(self, point: Point) -> Floats:
        return np.append(point.beta, point.intercept) if self._problem.fit_intercept else point.beta

    def checks(self, tolerance: float) -> list[Check]:
        """Return the rows, given the tolerance of the sampled ones."""
        rows = [sampled.judge_gap(label, gap, tolerance) for label, gap in self.gaps.items()]
        if any(getattr(fit.estimate, "misses_modes", False) for fit in self.fits.values()):
            # Two samplers that stay in the same mode agree, and are both wrong.
            rows = [row._replace(verdict=INCONCLUSIVE) for row in rows]
        rows += self._modes.checks
        if self._exact_mean is None:
            mean = self._draws["native"].mean(axis=(1, 2))[: len(self._problem.kept)]
            label = f"{self._name} posterior mean vs its mode"
            rows.append(inform(label, self._shift(mean)[0], "posterior sd"))
        return rows

    def _shift(self, beta: Floats) -> tuple[float, float]:
        """Return how far `beta` is from the mode, in posterior sds and in standard errors."""
        kept = self._problem.kept
        draws, shift = (
            self._draws["NUTS"][: len(kept)][kept],
            (beta - self._modes.native.beta)[kept],
        )
        units = draws.std(axis=(1, 2)), sampled.standard_error(draws)
        return float(np.abs(shift / units[0]).max()), float(np.abs(shift / units[1]).max())

    def notes(self, tolerance: float) -> list[str]:
        """Return what limits this evidence."""
        notes = list(self._modes.notes)
        for label, fit in self.fits.items():
            if not isinstance(fit.estimate, Mode) and (
                trouble := dispatch.sampling_trouble(fit.estimate, fit.names, fit.settings)
            ):
                notes.append(f"{label}: {trouble}")
        if not self._model.is_penalised:
            return notes
        deviations, errors = self._shift(_unpenalised(self._model, self._problem))
        # A true gap of twice the tolerance is all but sure to be seen.
        if errors < 2 * tolerance:
            quadratic = self._model.likelihood.quadratic
            notes.append(
                f"The penalty is too weak to tell {self._model.prior.name.replace('_', ' ')} from "
                f"{'least squares' if quadratic else 'maximum likelihood'} by sampling: it moves "
                f"no coefficient by more than {deviations:.2g} posterior standard deviations. Use "
                "a larger lam, or leave it out, for a check with more power."
            )
        return notes


def _unpenalised(model: Model, problem: Classical) -> Floats:
    """Return β with no penalty, or with so little as only to keep separable data finite."""
    if model.likelihood.quadratic:
        return least_squares(problem).beta
    faint = Normal(1e-3 * min(1.0, model.prior.lam or 1.0) * model.context.variances.min())
    return modes.find_mode(replace(model, prior=faint), Settings(seed=0)).beta

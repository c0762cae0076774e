"""The highest of the modes that are reached from several starts."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayesreg.engines.modes.convex import Convex, spread
from bayesreg.engines.modes.joint import Ascent, Peak, tangent_penalty
from bayesreg.engines.restarts import LEVEL, PILOT_STEPS, Restart, restarts
from bayesreg.model import Model
from bayesreg.support.arrays import Floats


class _Pilot(NamedTuple):
    """An almost unpenalised fit."""

    beta: Floats
    sigma: float


class MultiStart:
    """The search for one model's highest mode, at any penalty."""

    def __init__(self, convex: Convex) -> None:
        self._convex, self.ascent = convex, Ascent(convex)

    def best(self, model: Model, lam: float) -> Peak:
        """Return the highest mode that is found for a model whose penalty amounts to `lam`."""
        convex, starts = self._convex, self._starts
        best = self.ascent.climb(model, convex.solve(lam))
        for weights, pilot in starts:
            l1, l2 = tangent_penalty(model, *pilot) if pilot else (lam * convex.l1, lam * convex.l2)
            with convex.weighted(weights):
                found = convex.solve_once(l1, l2, convex.family, convex.goal)
            # Under a convex likelihood, modes differ in which coefficients they keep.
            if model.likelihood.convex and (np.sign(found.beta) == np.sign(best.beta)).all():
                continue
            peak = self.ascent.climb(model, found)
            best = peak if peak.height > best.height + LEVEL else best
        return best

    @cached_property
    def _starts(self) -> list[tuple[Floats | None, _Pilot | None]]:
        return [(start.weights, self._pilot(start)) for start in restarts(self._convex.model)]

    def _pilot(self, start: Restart) -> _Pilot | None:
        if start.ridge is None:
            return None
        convex, model = self._convex, self._convex.model
        l2 = start.ridge * spread(model, model.context.factor)
        short = convex.goal._replace(max_iter=PILOT_STEPS)
        with convex.weighted(start.weights):
            beta = convex.solve_once(0 * l2, l2, convex.family, short).beta[0]
            deviance = -2 * convex.family.sigma**2 * convex.solver.log_likelihood(convex.family)
        misfit = max(deviance, 0.0) + l2 @ beta**2
        powers = model.problem.n + len(model.context.factor) + 1
        return _Pilot(beta, model.sigma or math.sqrt(misfit / powers) or self.ascent.family.sigma)

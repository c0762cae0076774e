"""The fit that the checks compare with: least squares, or maximum likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesreg.data.problem import Problem
from bayesreg.engines import surrogate
from bayesreg.engines.propriety import has_many_levels
from bayesreg.model import Model
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.priors import Normal
from bayesreg.support.arrays import Floats

SPARE_ROWS = 10
"""With fewer rows than this beyond the columns, an unpenalised fit shows nothing."""
STEPS = 25


@dataclass(frozen=True)
class Benchmark:
    """A fit, and the unpenalised one if the rows allow it. That is found only on demand."""

    model: Model
    estimate: Posterior | Mode

    @property
    def exists(self) -> bool:
        """Whether the design is tall enough for an unpenalised fit."""
        problem = self.model.problem
        return problem.is_tall and 0 < problem.p < problem.source.shape[0] - SPARE_ROWS

    @cached_property
    def fitted(self) -> Mode:
        """The fit's own point estimate."""
        return self.model.centre(self.estimate)

    def predictors(self, count: int) -> Iterator[Floats]:
        """Yield η at up to `count` evenly spaced draws, or once at a mode."""
        estimate = self.estimate
        if isinstance(estimate, Mode):
            yield surrogate.predictor(self.model, estimate)
            return
        beta = estimate.beta.reshape(-1, estimate.beta.shape[2])
        intercepts = np.broadcast_to(estimate.scalars.get("intercept", 0), estimate.beta.shape[:2])
        for k in np.linspace(0, len(beta) - 1, min(count, len(beta))).astype(int):
            point = replace(self.fitted, beta=beta[k], intercept=intercepts.flat[k])
            yield surrogate.predictor(self.model, point)

    @cached_property
    def affordable(self) -> "Benchmark | None":
        """The same benchmark, or with many levels one that holds their fitted effects as an offset.

        It is None if there are no other columns.
        """
        problem, fitted = self.model.problem, self.fitted
        if not has_many_levels(problem):
            return self
        others, rows = problem.kept[problem.category == 0], problem.rows
        if not len(others):
            return None
        effects = fitted.beta.copy()
        effects[others] = 0.0
        rest = Problem.build(
            replace(rows, x=rows.x[:, others], offset=rows.shift + rows.x @ effects),
            tuple(problem.names[j] for j in others),
            np.ones(len(others)),
            fit_intercept=problem.fit_intercept,
            standardize=problem.standardize,
        )
        if not self.model.likelihood.additive:
            rest = replace(rest, response_scale=problem.response_scale)
        # The checks use no prior, and the fit's own may not suit so few columns.
        model = replace(self.model, problem=rest, prior=Normal())
        return Benchmark(model, replace(fitted, beta=fitted.beta[others]))

    @cached_property
    def unpenalised(self) -> Mode:
        """The unpenalised estimate, or one far along the way if the responses are separable."""
        return surrogate.climb(self.model, self.fitted, surrogate.NO_PENALTY, STEPS)

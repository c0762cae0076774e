"""The fit that the checks compare with: least squares, or maximum likelihood."""

from dataclasses import dataclass
from functools import cached_property

from bayesreg.engines import surrogate
from bayesreg.model import Model
from bayesreg.model.estimates import Mode, Posterior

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

    @cached_property
    def unpenalised(self) -> Mode:
        """The unpenalised estimate, or one far along the way if the responses are separable."""
        return surrogate.climb(self.model, self.fitted, surrogate.NO_PENALTY, STEPS)

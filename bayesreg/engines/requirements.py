"""What an algorithm needs of a model, and the choice of one whose needs are met."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bayesreg.model import Model


class Requirement(NamedTuple):
    """Something that an algorithm needs, in words that can follow "needs", and its test."""

    description: str
    is_met: Callable[[Model], bool]


QUADRATIC = Requirement("a likelihood that is a sum of squares", lambda m: m.likelihood.quadratic)


class Algorithm[T](NamedTuple):
    """A sampler, move or solver, with what it requires."""

    name: str
    requires: tuple[Requirement, ...]
    implementation: T

    def unmet(self, model: Model) -> list[str]:
        """Return what the model lacks. If that is nothing, the algorithm serves it."""
        return [need.description for need in self.requires if not need.is_met(model)]


def choose[T](algorithms: Sequence[Algorithm[T]], model: Model) -> Algorithm[T]:
    """Return the first algorithm that serves the model, or refuse by what the last one needs.

    So list the fast paths first, and the general one last.
    """
    for algorithm in algorithms:
        if not (unmet := algorithm.unmet(model)):
            return algorithm
    raise ValueError(
        f"The {model.prior.name} prior with the {model.likelihood.name} likelihood is not served: "
        f"{algorithm.name} needs {' and '.join(unmet)}."
    )


def provided(part: str, method: str) -> Requirement:
    """Require that the "prior" or the "likelihood" gives a method that its base lacks."""

    def is_met(model: Model) -> bool:
        kinds = type(getattr(model, part)).__mro__
        base = next(kind for kind in kinds if kind.__name__ == part.title())
        given = any(method in vars(kind) for kind in kinds[: kinds.index(base)])
        return given or (part == "prior" and not model.is_penalised)

    return Requirement(f"the {part}'s `{method}`", is_met)

"""Places to start a chain."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesreg.engines import surrogate
from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.support.arrays import Floats


class Start(NamedTuple):
    """Values of the likelihood's parameters, and a τ to go with them."""

    point: Mode
    tau: float

    @classmethod
    def matching(cls, model: Model, point: Mode) -> Self:
        """Give a point the τ of its coefficients' own size, if τ is learned."""
        tau, problem = model.tau_at(point.sigma), model.problem
        if model.hyperprior is None:
            return cls(point, tau)
        beta = problem.to_working(point.beta, 0.0)[0][problem.penalised]
        size = math.sqrt(np.mean((beta / surrogate.spreads(model)) ** 2)) / point.sigma
        return cls(point, size or tau)


class Typical(NamedTuple):
    """The middle of a mode that has been explored.

    Attributes
    ----------
    scalars : dict
        The values of "sigma", "shape" and "slab", and each term's "tau".
    widths : ndarray
        The standard deviation of each penalised working coefficient, given its latent variance.
    """

    point: Mode
    scalars: dict[str, Floats]
    widths: Floats

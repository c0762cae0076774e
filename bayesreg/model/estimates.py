"""What an engine returns: draws or a mode, as plain arrays in the user's units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.numerics.diagnostics import Diagnostics, diagnose
from bayesreg.support.arrays import Floats

MOST_MISSED_MASS = 0.01
DIMENSIONS = {"beta": ("feature",), "category_tau": ("category",)}
"""Those that a parameter has after the chain and the draw."""


@dataclass(frozen=True)
class Posterior:
    """Draws from a posterior.

    Attributes
    ----------
    beta : ndarray of shape (chain, draw, feature)
    scalars : dict of ndarray of shape (chain, draw)
        Those of intercept, sigma, tau, slab, lam and the likelihood's shape that are not fixed. If
        categories learn their own scales, "category_tau" has a last axis for them.
    sampler : str
        "exact" for independent draws, "gibbs" or "nuts".
    stats : dict of ndarray of shape (chain, draw)
        The sampler's statistics under ArviZ's names, such as `diverging` and `energy`.
    thin : int
        The number of iterations for each stored draw.
    exact_mean : tuple or None
        The posterior mean of (β, intercept), where it is known without Monte Carlo error.
    pivot : ndarray or None
        A point (x, y) that the mean fit passes through exactly, which fixes the mean intercept.
    missed_mass : float
        A bound on the share of the posterior in modes that the chains did not move between.
    categories : tuple of str
        The coordinates of "category_tau".
    acceptance : dict
        The share of each move's proposals that the chains accepted after warm-up.
    """

    beta: Floats
    scalars: dict[str, Floats]
    sampler: str
    stats: dict[str, Any] = field(default_factory=dict)
    thin: int = 1
    exact_mean: tuple[Floats, float] | None = None
    pivot: Floats | None = None
    missed_mass: float = 0.0
    categories: tuple[str, ...] = ()
    acceptance: dict[str, float] = field(default_factory=dict)

    @property
    def arrays(self) -> dict[str, tuple[tuple[str, ...], Floats]]:
        """Every parameter by name, with its dimensions and its draws."""
        return {
            name: (("chain", "draw", *DIMENSIONS.get(name, ())), draws)
            for name, draws in {"beta": self.beta, **self.scalars}.items()
        }

    @property
    def labelled(self) -> dict[str, Floats]:
        """The draws of `scalars` one number at a time, under labels such as "tau[district]"."""
        found: dict[str, Floats] = {}
        for name, draws in self.scalars.items():
            if name == "category_tau":
                found |= {f"tau[{label}]": draws[..., k] for k, label in enumerate(self.categories)}
            else:
                found[name] = draws
        return found

    @cached_property
    def mean(self) -> tuple[Floats, float]:
        """The posterior mean of (β, intercept)."""
        if self.exact_mean is not None:
            return self.exact_mean
        beta = np.einsum("cdj->j", self.beta) / np.prod(self.beta.shape[:2])
        if self.pivot is not None:
            return beta, float(self.pivot[-1] - self.pivot[:-1] @ beta)
        return beta, float(np.mean(self.scalars.get("intercept", 0.0)))

    @property
    def misses_modes(self) -> bool:
        """Whether the chains failed to mix between modes that matter."""
        return self.missed_mass > MOST_MISSED_MASS

    @property
    def diagnostics(self) -> Diagnostics:
        """R-hat and ESS of each coefficient, followed by each of `labelled`."""
        return self.diagnose(threads=1)

    def diagnose(self, threads: int) -> Diagnostics:
        """Return `diagnostics`, computing them on this many threads the first time."""
        if "_diagnostics" not in vars(self):
            vars(self)["_diagnostics"] = diagnose(
                self.beta, *self.scalars.values(), threads=threads
            )
        return vars(self)["_diagnostics"]


@dataclass(frozen=True)
class Mode:
    """The joint mode of a posterior, with no Jacobian term.

    Attributes
    ----------
    beta : ndarray of shape (feature,)
    intercept : float
    sigma, shape : float
        The joint mode of σ and of the likelihood's shape, or their fixed values.
    converged : bool
        Whether the optimiser met its tolerance.
    iterations : int
        How many iterations it took.
    """

    beta: Floats
    intercept: float
    sigma: float
    shape: float = 1.0
    converged: bool = True
    iterations: int = 1

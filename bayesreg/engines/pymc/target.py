"""The density that NUTS samples: the PyMC model's own, in whitened coordinates."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from scipy import optimize

from bayesreg.data.squares import reduce_squares
from bayesreg.engines import modes
from bayesreg.engines.pymc.build import Written, write
from bayesreg.engines.pymc.linker import graph_lock, link, stabilise
from bayesreg.engines.pymc.whitening import by_factoring, by_spectrum, whiten
from bayesreg.engines.settings import Settings
from bayesreg.engines.starts import Typical
from bayesreg.engines.surrogate import linearise, spreads
from bayesreg.likelihoods import Gaussian
from bayesreg.model import Model
from bayesreg.priors import Normal
from bayesreg.support.arrays import Floats, Tensor

SCATTER_IN_MODE = 0.1
"""How far chains start from the middle of a mode, so that they begin inside it."""


@dataclass(frozen=True)
class Target:
    """A log density of one unconstrained vector.

    Attributes
    ----------
    centre, scatter : ndarray, float
        A point to scatter the chains around, and how far.
    places : list
        The index of each variable in the vector.
    scalars : tuple of str
        The names of what `expand` returns after [theta, theta_free, alpha].
    has_local_scales : bool
        Whether each coefficient has a prior scale of its own.
    """

    centre: Floats
    scatter: float
    places: list[int | slice]
    scalars: tuple[str, ...]
    has_local_scales: bool
    _density: Callable[..., tuple[Any, ...]]
    _values: Callable[..., tuple[Any, ...]]

    @classmethod
    def of(cls, model: Model, mode: Typical | None = None) -> Self:
        """Whiten the PyMC model of `model`, about one mode if it may have several."""
        quadratic, sigma = (
            (linearise(model, mode.point), mode.point.sigma) if mode else _pilot(model)
        )
        with graph_lock:
            written = write(model, summarise=True)
            start = _reach(written, written.start(sigma), mode) if mode else written.start(sigma)
            z = {name: value.type(f"{name}_z") for name, value in written.coefficients.items()}
            local = any(value.ndim for value in start)
            values, log_jacobian = _whitened(quadratic, written, z, start, local, mode)
            substitutes = {written.coefficients[name]: value for name, value in values.items()}
            density = graph_replace(written.pymc.logp(), substitutes, strict=False) + log_jacobian
            density = stabilise(density)
            start = {value: np.zeros(value.type.shape) for value in z.values()} | start
            inputs = list(start)
            scalars = written.pymc.replace_rvs_by_values(list(written.scalars.values()))
            return cls(
                np.hstack(list(start.values())),
                SCATTER_IN_MODE if mode else 1.0,
                _places([np.shape(point) for point in start.values()]),
                tuple(written.scalars),
                local,
                link(inputs, [density, *pt.grad(density, inputs)], simplify=True),
                link(inputs, [*values.values(), *scalars]),
            )

    def log_density(self, point: Floats) -> tuple[float, Floats]:
        """Return the log density, up to a constant, and its gradient."""
        value, *parts = self._density(*[point[place] for place in self.places])
        gradient = np.empty(len(point))
        for place, part in zip(self.places, parts, strict=True):
            gradient[place] = part
        return float(value), gradient

    def expand(self, point: Floats) -> Floats:
        """Return theta, theta_free, alpha and the scalars, joined."""
        return np.hstack(self._values(*[point[place] for place in self.places]))


def _pilot(model: Model) -> tuple[Model, float]:
    """Return a least-squares stand-in for the likelihood, and a σ to start from."""
    if model.likelihood.quadratic:
        return model, model.problem.response_scale
    ridge = Normal(tau=replace(model, prior=Normal()).tau_at(1.0))
    pilot = modes.find_mode(replace(model, prior=ridge), Settings(seed=0, n_jobs=1))
    return linearise(model, pilot), pilot.sigma


def _reach(written: Written, start: dict[Tensor, Floats], mode: Typical) -> dict[Tensor, Floats]:
    """Solve for the unconstrained values at which the scalars and any local scales are a mode's."""
    wanted: list[tuple[Tensor, Any]] = [
        (tensor, mode.scalars[name]) for name, tensor in written.scalars.items()
    ]
    if any(value.ndim for value in start):
        wanted.append((written.scale, mode.widths))
    if not wanted:
        return start
    found = written.pymc.replace_rvs_by_values([tensor for tensor, _ in wanted])
    gap = sum(
        pt.sum((pt.log(x) - np.log(np.squeeze(y))) ** 2)
        for x, (_, y) in zip(found, wanted, strict=True)
    )
    function = link(list(start), [gap, *pt.grad(gap, list(start))])
    places = _places([np.shape(point) for point in start.values()])

    def objective(point: Floats) -> tuple[float, Floats]:
        value, *parts = function(*[point[place] for place in places])
        return float(value), np.hstack(parts)

    best = optimize.minimize(
        objective, np.hstack(list(start.values())), jac=True, method="L-BFGS-B"
    )
    return {value: best.x[place] for value, place in zip(start, places, strict=True)}


def _whitened(
    model: Model,
    written: Written,
    z: dict[str, Tensor],
    start: dict[Tensor, Floats],
    local: bool,
    mode: Typical | None,
) -> tuple[dict[str, Tensor], Tensor]:
    in_values = written.pymc.replace_rvs_by_values
    [sigma] = in_values([pt.as_tensor(written.scalars.get("sigma", np.float64(model.sigma or 1)))])
    if written.scale is None:
        return whiten(model, z, sigma, None, by_factoring)
    [scale] = in_values([written.scale * np.float64(math.sqrt(model.prior.unit_variance))])
    if local or len(model.terms) > 1:
        return whiten(model, z, sigma, scale, by_factoring)
    sharp = not (model.prior.normal or model.prior.no_mode)
    if sharp and mode:
        usual = mode.point.sigma * mode.scalars["tau"] * spreads(model)
        scale = scale * np.maximum(mode.widths / usual, 1.0)
    elif sharp and model.hyperprior is None and model.problem.is_tall:
        scale = scale * _widening(model)
    [profile] = link(list(start), [scale / sigma])(*start.values())
    return whiten(model, z, sigma, scale, functools.partial(by_spectrum, profile=profile))


def _widening(model: Model) -> Floats:
    """Return how much wider than its own variance a sharp prior acts at each coefficient's mode.

    A normal of the same variance would shrink a large coefficient far too much. The whitened
    coefficient would then sit far from zero, and swing with every change of σ.
    """
    problem = model.problem
    rough = replace(model, likelihood=Gaussian(), sigma=model.sigma or problem.response_scale)
    pilot = modes.find_mode(rough, Settings(seed=0, n_jobs=1))
    theta = problem.to_working(pilot.beta, 0.0)[0]
    noise = math.sqrt(reduce_squares(problem).rss(theta) / problem.n)
    sigma = model.sigma or max(noise, 1e-6 * problem.response_scale)
    spread = sigma * model.tau_at(sigma) * spreads(model)
    return np.sqrt(1 + np.abs(theta[problem.penalised]) / (math.sqrt(2) * spread))


def _places(shapes: list[tuple[int, ...]]) -> list[int | slice]:
    ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
    return [slice(end - s[0], end) if s else end - 1 for s, end in zip(shapes, ends, strict=True)]

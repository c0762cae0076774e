"""The joint mode of the PyMC model's log density, with exact zeros.

`pm.find_MAP` stalls at the kinks of a Laplace prior. Here the kinks are measured, from the jump
of the density's gradient at zero, and handed to an optimiser that treats them exactly. Nothing is
taken from the priors' penalties or from the native solvers.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from scipy import linalg

from bayesreg.data.problem import Problem
from bayesreg.data.squares import reduce_squares
from bayesreg.engines.collapse import fits_only_a_few, refuse_collapse, sigma_has_vanished
from bayesreg.engines.pymc.build import Written, assemble, write
from bayesreg.engines.pymc.linker import graph_lock, link, stabilise
from bayesreg.engines.pymc.newton import Minimum, Smooth, minimise
from bayesreg.engines.requirements import Algorithm, choose, provided
from bayesreg.engines.restarts import HAS_CONVEX_START, LEVEL, PILOT_STEPS, restarts
from bayesreg.engines.settings import Settings
from bayesreg.engines.surrogate import null_fit
from bayesreg.likelihoods import Gaussian
from bayesreg.model import Model
from bayesreg.model.estimates import Mode
from bayesreg.priors import Laplace, Normal
from bayesreg.support.arrays import Floats, Tensor
from bayesreg.support.threads import serial_blas

MAX_STEPS = 10_000
"""The default cap on Newton steps in the coefficients."""
_GAP = 1e-100
_LEAST_SIGMA = 1e-13
"""As a share of sd(y). Where y can be fitted exactly, the density may rise all the way to 0."""


def find_mode(model: Model, settings: Settings) -> Mode:
    """Return the joint mode, with no Jacobian, of a checked model whose τ is not learned.

    Where the density is not log-concave, it is the highest of the modes from several starts.
    """
    return choose(SOLVERS, model).implementation(model, settings.max_iter or MAX_STEPS)


def _highest_mode(model: Model, budget: int) -> Mode:
    with serial_blas:
        density = _Density(model)
        best: tuple[float, Mode] | None = None
        for start in _starts(model, density, budget):
            found = _ascend(density, start, budget)
            mode = _as_mode(model, density, found)
            height = -math.inf if _has_collapsed(model, mode) else density.height(found.x)
            if best is None or height > best[0] + LEVEL:
                best = height, mode
    assert best is not None
    if _has_collapsed(model, best[1]):
        raise refuse_collapse(model)
    return best[1]


_REQUIRES = (
    provided("prior", "pymc_density"),
    provided("likelihood", "pymc_distribution"),
    HAS_CONVEX_START,
)
SOLVERS = [Algorithm("the PyMC optimiser", _REQUIRES, _highest_mode)]


def _starts(model: Model, density: "_Density", budget: int) -> Iterator[Minimum]:
    """Yield the solutions of convex models, which the climbs start from."""
    origin, convex = Minimum(density.origin(), 0, False), _convex(model)
    if convex is None:
        yield origin
        return
    yield _ascend(_Density(convex), origin, budget)
    for weights, ridge in restarts(model):
        other = convex if ridge is None else replace(convex, prior=Normal(ridge))
        if weights is not None:
            other = other.with_rows(replace(model.problem.rows, weights=weights))
        pilot = _Density(other, model.problem)
        found = _ascend(pilot, origin, budget if ridge is None else min(budget, PILOT_STEPS))
        # The first tangent is taken at the unpenalised fit's own σ, before the prior inflates it.
        density.reset(pilot.scalars()["sigma"])
        yield found if ridge is None else found._replace(steps=0)


def _as_mode(model: Model, density: "_Density", found: Minimum) -> Mode:
    beta, intercept = assemble(model, density.coefficients(found.x))
    details = density.scalars() | {"converged": found.converged, "iterations": found.steps}
    return model.mode(beta, float(intercept), **details)


def _has_collapsed(model: Model, mode: Mode) -> bool:
    if not sigma_has_vanished(model, mode.sigma):
        return False
    rows = model.problem.rows
    residuals = rows.target - rows.x @ mode.beta - mode.intercept
    return fits_only_a_few(residuals, mode.beta, mode.sigma)


def _convex(model: Model) -> Model | None:
    """Return the convex model to start from, or None if this one is convex."""
    prior, likelihood = model.prior, model.likelihood
    if prior.convex and likelihood.convex:
        return None
    if not prior.convex and model.is_penalised:
        sigma = model.sigma or model.problem.response_scale
        prior = Laplace(prior.lam or prior.lam_from(model.tau_at(sigma), sigma, model.context))
    return replace(model, prior=prior, likelihood=likelihood if likelihood.convex else Gaussian())


def _ascend(density: "_Density", start: Minimum, budget: int) -> Minimum:
    """Maximise over the scalars and over the coefficients in turn, until neither moves."""
    x, steps = start.x, start.steps
    # Before the first step the residuals say nothing of σ.
    settled = bool(steps) and density.settle_scalars(x)
    previous = math.inf
    while steps < budget:
        found = minimise(*density.in_coefficients(x), x, budget - steps)
        moved = np.abs(found.x - x)[density.slopes].max(initial=0.0)
        moved /= np.abs(found.x[density.slopes]).max(initial=0.0) + density.scalars()["sigma"]
        x, steps = found.x, steps + found.steps
        # Once the moves stop shrinking, they are rounding.
        if found.converged and settled and (moved < 1e-13 or previous <= moved < 1e-9):
            return Minimum(x, steps, True)
        settled, previous = density.settle_scalars(x), moved
    return Minimum(x, steps, False)


class _Density:
    """Minus the log density, of the rescaled coefficients x and the unconstrained scalars h.

    It holds the current h. Densities that are given the same `basis` share the meaning of x.
    """

    def __init__(self, model: Model, basis: Problem | None = None) -> None:
        self._model, problem = model, model.problem
        self._basis = basis or problem
        self.slopes, self._penalised = slice(problem.p), slice(len(model.context.factor))
        self._size = problem.p + problem.fit_intercept
        with graph_lock:
            written = write(model, summarise=True)
            start = written.start(problem.response_scale)
            self._link(written, list(start))
        self._names = list(written.scalars)
        self._first = self._h = np.array(list(start.values()), dtype=float)

    def _link(self, written: Written, unconstrained: list[Tensor]) -> None:
        """Turn the model's graphs into functions of x and h."""
        x, h = (pt.vector(shape=(k,), dtype="float64") for k in (self._size, len(unconstrained)))
        coefficients = self._rescaled(x)
        values = {written.coefficients[name]: value for name, value in coefficients.items()}
        values |= {value: h[i] for i, value in enumerate(unconstrained)}
        scalars = written.pymc.replace_rvs_by_values(list(written.scalars.values()))
        prior, rest, *scalars = graph_replace([*_split(written), *scalars], values, strict=False)
        prior, rest = stabilise([-prior, -rest])
        # A prior that is not convex is replaced by its tangent, which the weights of |x| carry.
        smooth = rest + prior if self._model.prior.convex else rest
        direction, gradient = x.type(), _gradient(smooth, x)
        self._smooth = link([x, h], [smooth, gradient])
        self._curve = link([x, h, direction], [_gradient(pt.sum(gradient * direction), x)])
        self._prior_slope = link([x, h], [_gradient(prior, x)])
        self._whole = link([x, h], [prior + rest, _gradient(prior + rest, h)])
        self._scalars = link([h], scalars)
        self._coefficients = link([x], list(coefficients.values()))

    def _rescaled(self, x: Tensor) -> dict[str, Tensor]:
        """Give the penalised columns unit variance, and make the others orthonormal as well."""
        problem, values = self._basis, {}
        if self._model.is_penalised:
            values["theta"] = x[self._penalised] / np.sqrt(self._model.context.variances)
        if not problem.penalised.all():
            root = reduce_squares(problem).root[:, ~problem.penalised] / math.sqrt(problem.n)
            triangle = linalg.qr(root, mode="economic")[1]
            inverse = linalg.solve_triangular(triangle, np.eye(len(triangle)))
            values["theta_free"] = pt.dot(inverse, x[self._penalised.stop : problem.p])
        if problem.fit_intercept:
            values["alpha"] = x[problem.p]
        return values

    def origin(self) -> Floats:
        """Return zero slopes, and the best intercept for them."""
        model, x = self._model, np.zeros(self._size)
        sigma = model.sigma or model.problem.response_scale or 1.0
        x[model.problem.p :] = null_fit(model, sigma, model.likelihood.typical_shape).intercept
        return x

    def reset(self, sigma: float) -> None:
        """Put h back at its typical value, but for σ."""
        self._h = self._first.copy()
        if "sigma" in self._names and sigma > 0:
            self._h[self._names.index("sigma")] = math.log(sigma)

    def height(self, x: Floats) -> float:
        """Return the log density at `x` and the current h."""
        return -float(self._whole(x, self._h)[0])

    def coefficients(self, x: Floats) -> Floats:
        """Return [theta, theta_free, alpha]."""
        return np.hstack([np.empty(0), *self._coefficients(x)])

    def scalars(self) -> dict[str, float]:
        """Return σ and the shape."""
        model = self._model
        fixed = {"sigma": model.sigma or 1.0, "shape": model.likelihood.fixed_shape or 1.0}
        return fixed | dict(zip(self._names, map(float, self._scalars(self._h)), strict=True))

    def in_coefficients(self, x: Floats) -> tuple[Smooth, Floats]:
        """Split the density at the current h into a smooth part and the weights of |x|."""
        h, convex = self._h, self._model.prior.convex
        size = np.zeros(len(x)) if convex else np.abs(x)

        def half_jump(gap: float) -> Floats:
            return (self._prior_slope(size + gap, h)[0] - self._prior_slope(-size - gap, h)[0]) / 2

        # Extrapolated to a gap of zero, so that a smooth prior's weights are exactly zero.
        weights = np.maximum(2 * half_jump(_GAP) - half_jump(2 * _GAP), 0.0)
        inside = weights * convex

        def evaluate(x: Floats) -> tuple[float, Floats]:
            value, gradient = self._smooth(x, h)
            return float(value) - inside @ np.abs(x), gradient - inside * np.sign(x)

        return Smooth(evaluate, lambda x, direction: self._curve(x, h, direction)[0]), weights

    def settle_scalars(self, x: Floats) -> bool:
        """Move h to its best value at `x`, and say whether it got there."""
        if not len(self._h):
            return True

        def evaluate(h: Floats) -> tuple[float, Floats]:
            value, gradient = self._whole(x, h)
            return float(value), gradient

        def curve(h: Floats, direction: Floats) -> Floats:
            return (evaluate(h + 1e-4 * direction)[1] - evaluate(h - 1e-4 * direction)[1]) / 2e-4

        # At a bound of its range a shape's gradient vanishes, and could not bring it back.
        start = np.maximum(self._h, self._first - 8)
        found = minimise(Smooth(evaluate, curve), np.zeros(len(start)), start, 80, longest=1.0)
        self._h = found.x
        collapsed = self.scalars()["sigma"] < _LEAST_SIGMA * self._model.problem.response_scale
        return found.converged or collapsed


def _split(written: Written) -> list[Tensor]:
    """Return the log prior of the penalised coefficients, and the rest of the log density."""
    terms = [*written.pymc.basic_RVs, *written.pymc.potentials]
    prior = [term for term in terms if term.name == "theta"]
    rest = [term for term in terms if term.name != "theta"]
    return [written.pymc.logp(part, jacobian=False) for part in (prior, rest)]


def _gradient(cost: Tensor, variable: Tensor) -> Tensor:
    return pt.grad(cost, variable, disconnected_inputs="ignore")

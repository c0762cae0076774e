"""Quantiles of a new observation, whose distribution function is F(y) = mean of Gₛ(y) over draws.

G is the likelihood's own distribution function, and in general F is inverted by bisection. That
takes over a millisecond a row. So where G is a function of t = (y − η) / scale, it is tabulated
once, and compiled code looks it up. F is then inverted by Newton's method on the probit scale,
where it is nearly straight.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from bayesreg.likelihoods import Likelihood
from bayesreg.numerics.jit import compiled
from bayesreg.numerics.roots import thresholds
from bayesreg.results.prediction.blocks import pick
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Indices, Mask

SHAPE_BINS = 16
"""Draws of a learned shape are grouped into this many bins, with a table for each."""
_LAST_STEP = 5e-3
"""A Newton step this small, in standard deviations, leaves an error of about its square."""
_MAX_STEPS = 200
_NEWTON_STEPS = 8
"""A mixture that takes more steps than this is too lumpy for Newton's method, and is bisected."""
_NODES = np.concatenate([np.arange(1.0, 16), np.outer(2.0 ** np.arange(42), range(16, 32)).ravel()])
"""The counts that have a table: all up to 32, and then 16 for each doubling."""
_LARGEST_COUNT = 1e307
_PRECISION = 1e-5
"""Of a bisection, in about one predictive standard deviation. The draws' own error is larger."""


class Mixture:
    """The predictive distribution of rows that share these draws of σ and the shape.

    Attributes
    ----------
    draws : Draws
        The draws, in the order that the columns of η must have.
    """

    def __init__(self, likelihood: Likelihood, draws: Draws, levels: Floats) -> None:
        self.likelihood, self.draws, self.levels = likelihood, draws, levels

    def quantiles(self, eta: Floats) -> Floats:
        """Return the quantiles of each row, given η of shape (row, draw)."""
        with np.errstate(all="ignore"):
            return np.column_stack([self._bisect(eta, level) for level in self.levels])

    def _bisect(self, eta: Floats, level: float) -> Floats:
        likelihood, draws, (low, high) = self.likelihood, self.draws, self.likelihood.support

        def falls_short(y: Floats, rows: Indices) -> Mask:
            at = np.floor(y) if likelihood.discrete else y
            values = likelihood.cdf(
                at.clip(low, high)[:, None], eta[rows], draws.sigma, draws.shape
            )
            return (y < low) | ((values.mean(axis=1) < level) & (y < high))

        # An end of the support may hold a probability of its own, and must then be exact.
        found, rows = np.full(len(eta), float(low)), np.arange(len(eta))
        if math.isfinite(low):
            rows = rows[falls_short(found, rows)]
        centre, spread = _moments(eta[rows])
        start = likelihood.mean(centre)
        step = np.abs(likelihood.mean(centre + spread + draws.sigma.mean()) - start)
        step = np.fmax(step, 1e-9 * np.abs(start) + 1e-300)
        ends = thresholds(lambda y, which: falls_short(y, rows[which]), start, step, _PRECISION)
        found[rows] = np.minimum(np.floor(ends) if likelihood.discrete else ends, high)
        return found


class _Tabulated(Mixture, ABC):
    """A mixture that looks G up.

    Attributes
    ----------
    tables : ndarray of shape (node, bin, cell)
        G on the grid. A continuous response has one node.
    precisions : ndarray of shape (node, draw)
        1 / scale.
    shapes : ndarray
        For each bin, the typical value of the parameter that G's form depends on.
    """

    tables: Floats
    precisions: Floats

    def __init__(self, likelihood: Likelihood, draws: Draws, levels: Floats, form: Floats) -> None:
        order = np.argsort(form, kind="stable")
        super().__init__(likelihood, pick(draws, order), levels)
        count = len(form)
        bins = min(SHAPE_BINS, count) if np.ptp(form) else 1
        self.edges = np.arange(bins + 1) * count // bins
        # Tails and variances are close to linear in the reciprocal of the shape.
        self.shapes = np.diff(self.edges) / np.add.reduceat(1 / form[order], self.edges[:-1])
        # The grid is even in t / (1 + |t|), so that it reaches both infinities.
        even = np.linspace(-1, 1, 4097 if bins == 1 else 1025)[1:-1]
        self.grid = even / (1 - np.abs(even))

    def quantiles(self, eta: Floats) -> Floats:
        centre, spread = _moments(eta)
        with np.errstate(all="ignore"):
            return np.column_stack([self._solve(eta, centre, spread, p) for p in self.levels])

    @abstractmethod
    def _solve(self, eta: Floats, centre: Floats, spread: Floats, level: float) -> Floats:
        """Return one quantile of each row, given the mean and standard deviation of its η."""

    def _average(self, eta: Floats, rows: Indices, at: Floats, nodes: Indices) -> Floats:
        return _look_up(eta, rows, at, nodes, self.precisions, self.tables, self.edges)

    def _table(self, values: Floats) -> Floats:
        """Add the limits to G on the grid, and a spare cell for t = ∞ to land in."""
        return np.pad(values, [(0, 0), (1, 2)], constant_values=(0.0, 1.0))


class _Additive(_Tabulated):
    """y = η + σ · noise."""

    def __init__(self, likelihood: Likelihood, draws: Draws, levels: Floats) -> None:
        super().__init__(likelihood, draws, levels, self._form(draws))
        values = self._noise_cdf(self.shapes[:, None])
        self.tables, self.precisions = self._table(values)[None], 1 / self.draws.sigma[None]
        # The quantiles of the noise alone are the same for every row, and make a close start.
        self.noise = {
            p: np.interp(p, values.mean(0), self.grid) * draws.sigma.mean() for p in levels
        }

    def _form(self, draws: Draws) -> Floats:
        return draws.shape

    def _noise_cdf(self, shapes: Floats) -> Floats:
        return self.likelihood.cdf(self.grid, np.zeros_like(shapes), 1.0, shapes)

    def _solve(self, eta: Floats, centre: Floats, spread: Floats, level: float) -> Floats:
        z = special.ndtri(level)
        y = centre + np.sign(z) * np.hypot(self.noise[level], z * spread)
        reach = spread + self.draws.sigma.mean()
        low, high = np.full((2, len(y)), [[-np.inf], [np.inf]])
        rows = np.flatnonzero(np.isfinite(y))
        for attempt in range(_MAX_STEPS):
            at = y[rows]
            value, slope = self._average(eta, rows, at, np.zeros_like(rows))
            low[rows], high[rows] = _narrow(low[rows], high[rows], at, value < level)
            step, gap = _newton(value, slope, z)
            close = _is_close(step / reach[rows], gap)
            step = _bounded(step, reach[rows] * 2.0**attempt, level - value)
            inside = (low[rows] < at + step) & (at + step < high[rows])
            inside &= (attempt <= _NEWTON_STEPS) | np.isinf(high[rows] - low[rows])
            stuck = (at + step == at) | (high[rows] - low[rows] < 1e-9 * reach[rows])
            y[rows] = np.where(inside | close | stuck, at + step, (low[rows] + high[rows]) / 2)
            y[rows[stuck]] = at[stuck]
            rows = rows[~(close | stuck)]
            if not len(rows):
                break
        return y


class _Multiplicative(_Additive):
    """log y = η + σ · noise, where the form of the noise may vary slowly with σ."""

    def quantiles(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(super().quantiles(eta))

    def _form(self, draws: Draws) -> Floats:
        return 1 / draws.sigma

    def _noise_cdf(self, shapes: Floats) -> Floats:
        sigma = 1 / shapes
        y = np.exp(np.clip(sigma * self.grid, -700, 700))
        with np.errstate(over="ignore"):
            return self.likelihood.cdf(y, np.zeros_like(sigma), sigma, self.draws.shape[0])


class _Counts(_Tabulated):
    """Counts with a log link. P(Y < m) is a function of log m − η whose form varies slowly in m."""

    def __init__(self, likelihood: Likelihood, draws: Draws, levels: Floats) -> None:
        super().__init__(likelihood, draws, levels, draws.shape)
        # Each node's table is made when a row first needs it. Until then its pages take no memory.
        self.tables = np.empty((len(_NODES), len(self.shapes), len(self.grid) + 3))
        self.precisions = np.empty((len(_NODES), len(draws.shape)))
        self.made = np.zeros(len(_NODES), dtype=bool)
        self.dispersion = np.mean(1 / draws.shape) if likelihood.shape_name else 0.0

    def _solve(self, eta: Floats, centre: Floats, spread: Floats, level: float) -> Floats:
        """Find the least m with P(Y < m) ≥ level, which is one more than the quantile."""
        z, variance = special.ndtri(level), spread**2 + self.dispersion
        reach = np.sqrt(variance + np.exp(-centre))
        start = np.exp(centre + z * variance / reach) + z / reach + 0.5
        m = np.fmin(np.maximum(np.ceil(start), 1), _LARGEST_COUNT)
        low, high = np.full((2, len(m)), [[0.0], [np.inf]])
        rows = np.arange(len(m))
        for attempt in range(_MAX_STEPS):
            at = m[rows]
            value, slope = self._below(eta, rows, at)
            below, above = low[rows], high[rows] = _narrow(low[rows], high[rows], at, value < level)
            step, gap = _newton(value, slope, z)
            guess = np.ceil(at * np.exp(_bounded(step, 2.0**attempt, level - value)))
            wild = (guess < below) | (guess > above) | (attempt > _NEWTON_STEPS)
            guess = np.where(wild & (above < np.inf), np.sqrt(below + 1) * np.sqrt(above), guess)
            # Past 2⁵³ the next whole number is not a float, so huge counts move in larger units.
            unit = np.ceil(1e-10 * at)
            close = _is_close(step / reach[rows], gap) & ~wild
            pinned = (above - below < 2 * unit) | (below >= _LARGEST_COUNT)
            top = np.minimum(above - unit * ~close, _LARGEST_COUNT)
            m[rows] = np.where(pinned, above, np.clip(np.ceil(guess), below + unit, top))
            rows = rows[~(close | pinned)]
            if not len(rows):
                break
        return m - 1

    def _below(self, eta: Floats, rows: Indices, m: Floats) -> Floats:
        """Return P(Y < m) and its slope in log m, by interpolating between two nodes."""
        share, lower = np.modf(np.interp(m, _NODES, np.arange(len(_NODES))))
        between = np.flatnonzero(share)
        both = np.concatenate([np.arange(len(m)), between])
        nodes = np.concatenate([lower, lower[between] + 1]).astype(np.intp)
        for node in np.unique(nodes[~self.made[nodes]]):
            self._make(node)
        found = self._average(eta, rows[both], np.log(m[both]), nodes)
        result = found[:, : len(m)]
        result[:, between] += share[between] * (found[:, len(m) :] - result[:, between])
        return result

    def _make(self, node: int) -> None:
        m, shapes = _NODES[node], self.shapes[:, None]
        # The height of the density of log Y at its centre tells how narrow it is.
        height = m * np.exp(self.likelihood.log_density(m - 1, math.log(m), 1.0, shapes))
        precision = np.broadcast_to(height * math.sqrt(2 * math.pi), shapes.shape)
        values = self.likelihood.cdf(m - 1, math.log(m) - self.grid / precision, 1.0, shapes)
        self.tables[node] = self._table(values)
        self.precisions[node] = np.repeat(precision, np.diff(self.edges))
        self.made[node] = True


def mixture_of(likelihood: Likelihood, draws: Draws, levels: Floats) -> Mixture:
    """Return the mixture whose quantiles at `levels` are wanted."""
    counts = likelihood.discrete and likelihood.link_name == "log" and not likelihood.has_sigma
    if likelihood.additive:
        return _Additive(likelihood, draws, levels)
    if likelihood.multiplicative and not np.ptp(draws.shape):
        return _Multiplicative(likelihood, draws, levels)
    if counts and likelihood.exponential_family:
        return _Counts(likelihood, draws, levels)
    return Mixture(likelihood, draws, levels)


def _narrow(low: Floats, high: Floats, at: Floats, short: Mask) -> tuple[Floats, Floats]:
    """Move one end of each bracket to the point just tried."""
    return np.where(short, at, low), np.where(short, high, at)


def _newton(value: Floats, slope: Floats, target: float) -> tuple[Floats, Floats]:
    """Return Newton's step towards Φ⁻¹(F) = target, and the gap that it should close."""
    z = special.ndtri(value)
    return (target - z) * np.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * slope), target - z


def _bounded(step: Floats, limit: Floats | float, direction: Floats) -> Floats:
    """Replace a step that is too long, or undefined where F is flat, by the limit."""
    return np.where(np.abs(step) < limit, step, np.copysign(limit, direction))


def _is_close(relative_step: Floats, gap: Floats) -> Mask:
    return (np.abs(gap) < _LAST_STEP) & (np.abs(relative_step) < _LAST_STEP)


@compiled
def _moments(eta: Floats) -> tuple[Floats, Floats]:
    """Return the mean and standard deviation of each row."""
    centre, spread = np.empty(len(eta)), np.empty(len(eta))
    for i in range(len(eta)):
        row, total, squares = eta[i], 0.0, 0.0
        for s in range(len(row)):
            total += row[s]
        mean = total / len(row)
        for s in range(len(row)):
            squares += (row[s] - mean) ** 2
        centre[i], spread[i] = mean, math.sqrt(squares / len(row))
    return centre, spread


@compiled
def _look_up(
    eta: Floats,
    rows: Indices,
    at: Floats,
    nodes: Indices,
    precisions: Floats,
    tables: Floats,
    edges: Indices,
) -> Floats:
    """Return the mean over draws of G((at − η) · precision) for these rows, and its slope."""
    count, half = eta.shape[1], (tables.shape[2] - 2) / 2
    result, position, stretch = np.empty((2, len(rows))), np.empty(count), np.empty(count)
    for i in range(len(rows)):
        row, y, precision, table = eta[rows[i]], at[i], precisions[nodes[i]], tables[nodes[i]]
        # The arithmetic has a loop of its own, which runs in SIMD. The look-ups cannot.
        for s in range(count):
            t = (y - row[s]) * precision[s]
            shrink = 1.0 / (1.0 + abs(t))
            place = half + half * t * shrink
            position[s] = place if 0.0 <= place <= 2 * half else (2 * half if t > 0.0 else 0.0)
            stretch[s] = half * precision[s] * shrink * shrink
        value = slope = 0.0
        for b in range(len(table)):
            values = table[b]
            for s in range(np.uint64(edges[b]), np.uint64(edges[b + 1])):
                cell = np.uint32(position[s])
                rise = values[cell + np.uint32(1)] - values[cell]
                value += values[cell] + rise * (position[s] - cell)
                slope += rise * stretch[s]
        result[0, i], result[1, i] = value / count, slope / count
    return result

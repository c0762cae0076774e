"""Quantiles of a new observation, whose distribution function is F(y) = mean of Gₛ(y) over draws.

G is the likelihood's own distribution function. Calling it for every row and draw would take a
millisecond a row, so it is tabulated once as a function of t = (y − η) / scale, and compiled code
looks it up. F is then inverted by Newton's method on the probit scale, where it is nearly straight.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from bayesreg.arrays import Floats, Indices
from bayesreg.fitted import Draws
from bayesreg.likelihoods import Likelihood
from bayesreg.numerics.jit import compiled
from bayesreg.prediction.blocks import pick

SHAPE_BINS = 16
"""Draws of a learned shape are grouped into this many bins, with a table for each."""
_LAST_STEP = 3e-3
"""A Newton step this small, in standard deviations, leaves an error of about its square."""
_MAX_STEPS = 200
_NODE_BITS = 5
"""Counts with this many significant bits have their own table. The rest are interpolated."""
_LAST_NODE = 2.0**46
_LARGEST_COUNT = 1e307


class Mixture(ABC):
    """The predictive distribution of rows that share these draws of σ and the shape.

    Attributes
    ----------
    draws : Draws
        The draws, in the order that the columns of η must have.
    """

    def __init__(self, likelihood: Likelihood, draws: Draws, levels: Floats) -> None:
        self.likelihood, self.levels = likelihood, levels
        self.draws = pick(draws, np.argsort(draws.shape, kind="stable"))
        count = len(draws.shape)
        bins = min(SHAPE_BINS, count) if np.ptp(draws.shape) else 1
        self.edges = np.arange(bins + 1) * count // bins
        # Tails and variances are close to linear in the reciprocal of the shape.
        self.shapes = np.diff(self.edges) / np.add.reduceat(1 / self.draws.shape, self.edges[:-1])
        # The grid is even in t / (1 + |t|), so that it reaches both infinities.
        even = np.linspace(-1, 1, 4097 if bins == 1 else 1025)[1:-1]
        self.grid = even / (1 - np.abs(even))

    def quantiles(self, eta: Floats) -> Floats:
        """Return the quantiles of each row, given η of shape (row, draw)."""
        centre, spread = _moments(eta)
        with np.errstate(all="ignore"):
            return np.column_stack([self._solve(eta, centre, spread, p) for p in self.levels])

    @abstractmethod
    def _solve(self, eta: Floats, centre: Floats, spread: Floats, level: float) -> Floats:
        """Return one quantile of each row, given the mean and standard deviation of its η."""

    def _table(self, values: Floats) -> Floats:
        """Add the limits to G on the grid, and a spare cell for t = ∞ to land in."""
        return np.pad(values, [(0, 0), (1, 2)], constant_values=(0.0, 1.0))


class _Continuous(Mixture):
    """y = η + σ · noise."""

    def __init__(self, likelihood: Likelihood, draws: Draws, levels: Floats) -> None:
        super().__init__(likelihood, draws, levels)
        shapes = self.shapes[:, None]
        values = likelihood.cdf(self.grid, np.zeros_like(shapes), 1.0, shapes)
        self.table, self.precision = self._table(values), 1 / self.draws.sigma
        # The quantiles of the noise alone are the same for every row, and make a close start.
        self.noise = {
            p: np.interp(p, values.mean(0), self.grid) * draws.sigma.mean() for p in levels
        }

    def _solve(self, eta: Floats, centre: Floats, spread: Floats, level: float) -> Floats:
        z = special.ndtri(level)
        y = centre + np.sign(z) * np.hypot(self.noise[level], z * spread)
        reach = spread + self.draws.sigma.mean()
        low, high = np.full((2, len(y)), [[-np.inf], [np.inf]])
        rows = np.flatnonzero(np.isfinite(y))
        for attempt in range(_MAX_STEPS):
            at = y[rows]
            value, slope = _average(eta, rows, at, self.precision, self.edges, self.table)
            low[rows], high[rows] = _narrow(low[rows], high[rows], at, value < level)
            step, gap = _newton(value, slope, z)
            limit = reach[rows] * 2.0**attempt
            step = np.where(np.abs(step) < limit, step, np.copysign(limit, level - value))
            close = (np.abs(gap) < _LAST_STEP) & (np.abs(step) < _LAST_STEP * reach[rows])
            inside = (low[rows] < at + step) & (at + step < high[rows])
            stuck = (at + step == at) | (high[rows] - low[rows] < 1e-9 * reach[rows])
            y[rows] = np.where(inside | close | stuck, at + step, (low[rows] + high[rows]) / 2)
            y[rows[stuck]] = at[stuck]
            rows = rows[~(close | stuck)]
            if not len(rows):
                break
        return y


class _Counts(Mixture):
    """Counts with a log link. P(Y < m) is a function of log m − η whose form varies slowly in m."""

    def __init__(self, likelihood: Likelihood, draws: Draws, levels: Floats) -> None:
        super().__init__(likelihood, draws, levels)
        self._nodes: dict[float, tuple[Floats, Floats]] = {}

    def _solve(self, eta: Floats, centre: Floats, spread: Floats, level: float) -> Floats:
        """Find the least m with P(Y < m) ≥ level, which is one more than the quantile."""
        z = special.ndtri(level)
        m = np.exp(centre + z * spread)
        m = np.clip(np.ceil(m + z * np.sqrt(m) + 0.5), 1, None)
        m = np.fmin(m, _LARGEST_COUNT)
        low, high = np.full((2, len(m)), [[0.0], [np.inf]])
        rows = np.arange(len(m))
        for attempt in range(_MAX_STEPS):
            at = m[rows]
            value, slope = self._below(eta, rows, at)
            below, above = low[rows], high[rows] = _narrow(low[rows], high[rows], at, value < level)
            step, limit = _newton(value, slope, z)[0], 2.0**attempt
            step = np.where(np.abs(step) < limit, step, np.copysign(limit, level - value))
            guess = at * np.exp(step)
            wild = (guess < below) | (guess > above) | (attempt > 8)
            guess = np.where(wild & (above < np.inf), np.sqrt(below + 1) * np.sqrt(above), guess)
            unit = np.ceil(1e-10 * at)
            m[rows] = np.clip(np.ceil(guess), below + unit, np.fmin(above - unit, _LARGEST_COUNT))
            rows = rows[(above - below >= 2 * unit) & (below < _LARGEST_COUNT)]
            if not len(rows):
                break
        return high - 1

    def _below(self, eta: Floats, rows: Indices, m: Floats) -> Floats:
        """Return P(Y < m) and its slope in log m, by interpolating between two nodes."""
        capped = np.minimum(m, _LAST_NODE)
        spacing = np.ldexp(1.0, np.maximum(np.frexp(capped)[1] - _NODE_BITS, 0))
        share = capped % spacing / spacing
        lower, result = capped - share * spacing, np.zeros((2, len(m)))
        for nodes, weights in ((lower, 1 - share), (lower + spacing, share)):
            for node in np.unique(nodes[weights > 0]):
                own = np.flatnonzero((nodes == node) & (weights > 0))
                precision, table = self._node(node)
                found = _average(eta, rows[own], np.log(m[own]), precision, self.edges, table)
                result[:, own] += weights[own] * found
        return result

    def _node(self, m: float) -> tuple[Floats, Floats]:
        """Return each draw's 1 / scale, and the table of P(Y < m)."""
        if m not in self._nodes:
            shapes = self.shapes[:, None]
            # The height of the density of log Y at its centre tells how narrow it is.
            height = m * np.exp(self.likelihood.log_density(m - 1, math.log(m), 1.0, shapes))
            precision = np.broadcast_to(height * math.sqrt(2 * math.pi), shapes.shape)
            values = self.likelihood.cdf(m - 1, math.log(m) - self.grid / precision, 1.0, shapes)
            self._nodes[m] = np.repeat(precision, np.diff(self.edges)), self._table(values)
        return self._nodes[m]


def mixture_of(likelihood: Likelihood, draws: Draws, levels: Floats) -> Mixture:
    """Return the mixture whose quantiles at `levels` are wanted."""
    return (_Continuous if likelihood.has_noise else _Counts)(likelihood, draws, levels)


def _narrow(low: Floats, high: Floats, at: Floats, short: Floats) -> tuple[Floats, Floats]:
    """Move one end of each bracket to the point just tried."""
    return np.where(short, at, low), np.where(short, high, at)


def _newton(value: Floats, slope: Floats, target: float) -> tuple[Floats, Floats]:
    """Return Newton's step towards Φ⁻¹(F) = target, and the gap that it should close."""
    z = special.ndtri(value)
    return (target - z) * np.exp(-0.5 * z * z) / (math.sqrt(2 * math.pi) * slope), target - z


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
def _average(
    eta: Floats, rows: Indices, at: Floats, precision: Floats, edges: Indices, table: Floats
) -> Floats:
    """Return the mean over draws of G((at − η) · precision) for these rows, and its slope."""
    count, half = eta.shape[1], (table.shape[1] - 2) / 2
    result, position, stretch = np.empty((2, len(rows))), np.empty(count), np.empty(count)
    for i in range(len(rows)):
        row, y = eta[rows[i]], at[i]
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

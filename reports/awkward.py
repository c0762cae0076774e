"""Awkward but ordinary data, and what the classical fits make of them."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import special
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV

from reports import simulation
from reports.simulation import CONTINUOUS, Floats

ROWS, TEST_ROWS, EXTRA_COLUMNS = 200, 4000, 12
SHAPE = 4.0
"""The true ν or φ."""


class Signal(NamedTuple):
    """Two columns, and the true linear predictor."""

    x: Floats
    eta: Floats


def _polynomial(rng: Generator, n: int, likelihood: str) -> Signal:
    year = rng.integers(2010, 2021, n).astype(float)
    strength = rng.uniform(0.04, 0.16 if likelihood != "logistic" else 0.4)
    return Signal(np.column_stack([year, year**2]), strength * ((year - 2015) ** 2 - 10))


def _near_duplicates(rng: Generator, n: int, likelihood: str) -> Signal:
    common, difference = rng.normal(size=(2, n))
    gap, strength = 10 ** rng.uniform(-4, -1.5), rng.uniform(0.4, 2)
    return Signal(np.column_stack([common, common + gap * difference]), strength * difference)


def _mixed_units(rng: Generator, n: int, likelihood: str) -> Signal:
    z = rng.normal(size=(n, 2))
    return Signal(z * [10 ** rng.uniform(2, 5), 1], z @ [0.7, rng.uniform(0.4, 1.5)])


def _leverage(rng: Generator, n: int, likelihood: str) -> Signal:
    z = rng.normal(size=(n, 2))
    x = [170, 70] + 10 * z
    x[: rng.integers(1, 4), 0] *= 10
    return Signal(x, z @ [2.0 if likelihood in CONTINUOUS else 0.8, 0.5])


def _one_huge_effect(rng: Generator, n: int, likelihood: str) -> Signal:
    z = rng.normal(size=(n, 2))
    huge = 1000 if likelihood in CONTINUOUS else 8 if likelihood == "logistic" else 2.5
    return Signal(z, z @ [huge, 0.5])


def _rare_events(rng: Generator, n: int, likelihood: str) -> Signal:
    x = np.column_stack([np.arange(n) % 25 == 0, rng.normal(size=n)])
    return Signal(x, x @ [2.5, 0.7] - 4)


def _skewed(rng: Generator, n: int, likelihood: str) -> Signal:
    # Capped, since an extrapolation to one new row would otherwise decide every comparison.
    x = np.minimum(rng.lognormal(0, 1.5, (n, 2)), 20)
    return Signal(x, x @ [0.2, -0.1])


def _almost_no_noise(rng: Generator, n: int, likelihood: str) -> Signal:
    z = rng.normal(size=(n, 2))
    if likelihood in ("poisson", "negative_binomial"):
        return Signal(z, 10 + z @ [1, 0.5])
    return Signal(z, z @ [1, 0.5] * (30 if likelihood == "logistic" else 1e4))


DESIGNS: dict[str, Callable[[Generator, int, str], Signal]] = {
    "raw polynomial": _polynomial,
    "near-duplicates": _near_duplicates,
    "mixed units": _mixed_units,
    "leverage points": _leverage,
    "one huge effect": _one_huge_effect,
    "rare events": _rare_events,
    "skewed columns": _skewed,
    "almost no noise": _almost_no_noise,
}


class Data(NamedTuple):
    """Training rows, and clean new ones."""

    x: Floats
    y: Floats
    new_x: Floats
    new_y: Floats
    likelihood: str
    eta: Floats

    def loss(self, mean: Floats) -> float:
        """Return the mean squared error or deviance of predictions for the new rows."""
        y = self.new_y
        if self.likelihood in CONTINUOUS:
            return float(np.mean((y - mean) ** 2))
        if self.likelihood == "logistic":
            return float(-2 * np.log(np.where(y, mean, 1 - mean).clip(1e-15)).mean())
        mean = mean.clip(1e-15)
        if self.likelihood == "poisson":
            return float(2 * np.mean(special.xlogy(y, y / mean) - y + mean))
        excess = (y + SHAPE) * np.log((y + SHAPE) / (mean + SHAPE))
        return float(2 * np.mean(special.xlogy(y, y / mean) - excess))


def generate(rng: Generator, design: str, likelihood: str, padded: bool) -> Data:
    """Draw a data set. If `padded`, it also has columns of noise."""
    x, eta = DESIGNS[design](rng, ROWS + TEST_ROWS, likelihood)
    x = np.column_stack([x, rng.normal(size=(len(x), EXTRA_COLUMNS * padded))])
    eta = eta + (likelihood in ("poisson", "negative_binomial"))
    y = simulation.draw_response(rng, likelihood, eta, SHAPE).astype(float)
    return Data(x[:ROWS], y[:ROWS], x[ROWS:], y[ROWS:], likelihood, eta[:ROWS])


def classical_loss(data: Data) -> float:
    """Return the least loss of scikit-learn's unpenalised, cross-validated and robust fits."""
    centre, scale = data.x.mean(axis=0), data.x.std(axis=0)
    z, new_z = (data.x - centre) / scale, (data.new_x - centre) / scale
    # An unpenalised fit is the same in any basis, and converges best in an orthonormal one.
    whitening = np.linalg.inv(np.linalg.qr(z, mode="r")) * np.sqrt(len(z))
    unpenalised, penalised = _classical_models(data.likelihood)
    losses = []
    with warnings.catch_warnings(action="ignore"):
        for models, basis in ((unpenalised, whitening), (penalised, np.eye(len(scale)))):
            for model in models:
                model.fit(z @ basis, data.y)
                logistic = data.likelihood == "logistic"
                predict = (
                    (lambda x, m=model: m.predict_proba(x)[:, 1]) if logistic else model.predict
                )
                losses.append(data.loss(predict(new_z @ basis)))
    return float(np.nanmin(losses))


def _classical_models(likelihood: str) -> tuple[list, list]:
    penalties = np.logspace(-4, 2, 7)
    if likelihood == "logistic":
        search = GridSearchCV(
            linear_model.LogisticRegression(), {"C": 1 / penalties}, cv=3, scoring="neg_log_loss"
        )
        return [linear_model.LogisticRegression(C=np.inf)], [search]
    if likelihood not in CONTINUOUS:
        counts = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky")
        return [counts], [GridSearchCV(counts, {"alpha": penalties}, cv=3)]
    robust = [linear_model.HuberRegressor(alpha=0), linear_model.RANSACRegressor(random_state=0)]
    plain = [linear_model.LinearRegression(), *robust * (likelihood == "student_t")]
    return plain, [linear_model.RidgeCV(penalties), linear_model.LassoCV()]

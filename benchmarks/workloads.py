"""The data that the benchmarks run on: simulated here, or read from a folder of CSV files."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, special
from sklearn.datasets import load_diabetes

from bayesreg.support.arrays import Floats

type Data = tuple[Floats, Floats]

FILES = {
    "diabetes64": ("diabetes_lars_x2.csv", "y"),
    "eyedata": ("eyedata.csv", "y"),
    "riboflavin": ("riboflavin.csv", "y"),
    "saheart": ("saheart.csv", "chd"),
    "spam": ("spam.csv", "spam"),
    "biochemists": ("biochemists.csv", "art"),
}
"""The file and the response of each real data set that must come from the data folder."""


def autoregressive(n: int, p: int, correlation: float = 0.5, noise: float = 1.0) -> Data:
    """Simulate correlated neighbours, and ten non-zero coefficients from 0.05 to 1."""
    rng = np.random.default_rng([n, p])
    shocks = rng.standard_normal((n, p))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    x = signal.lfilter([1.0], [1.0, -correlation], shocks, axis=1)
    signals = np.linspace(0, p - 1, 10).astype(int)
    return x, x[:, signals] @ np.linspace(0.05, 1, 10) + noise * rng.standard_normal(n)


def _wide_binary() -> Data:
    x, eta = autoregressive(100, 2000, noise=0.0)
    return x, (np.random.default_rng(0).random(100) < special.expit(2 * eta)).astype(float)


def _duplicated_binary() -> Data:
    rng = np.random.default_rng(0)
    x = np.tile(rng.random((400, 60)) < 0.2, 2).astype(float)
    return x, x[:, :5].sum(axis=1) + rng.standard_normal(400)


def _dense_signal() -> Data:
    x, y = autoregressive(1000, 200)
    return x, y + x @ np.random.default_rng(0).standard_normal(200)


SIMULATED: dict[str, Callable[[], Data]] = {
    "diabetes": lambda: load_diabetes(return_X_y=True),
    "ar5000x500": lambda: autoregressive(5000, 500),
    "ar200000x100": lambda: autoregressive(200_000, 100),
    "ar500x20000": lambda: autoregressive(500, 20_000),
    "binary100x2000": _wide_binary,
    "spectra": lambda: autoregressive(150, 300, correlation=0.998),
    "duplicates": _duplicated_binary,
    "dense": _dense_signal,
    "square": lambda: autoregressive(210, 200),
    "noiseless": lambda: autoregressive(300, 100, noise=1e-4),
}


def load(name: str, folder: Path | None) -> Data | None:
    """Return standardised predictors and the response, or None if the file is not at hand."""
    if name in SIMULATED:
        x, y = SIMULATED[name]()
    else:
        file, response = FILES[name]
        if folder is None or not (folder / file).exists():
            return None
        table = pd.read_csv(folder / file)
        y = table.pop(response).to_numpy(float)
        x = pd.get_dummies(table, drop_first=True).to_numpy(float)
    return np.ascontiguousarray((x - x.mean(axis=0)) / x.std(axis=0)), y

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesreg.numerics import special


@pytest.mark.parametrize(
    ("ours", "reference", "points"),
    [
        (special.exp, np.exp, np.linspace(-707, 708.9, 20_001)),
        (special.log, np.log, np.append(np.geomspace(1e-300, 1e300, 20_000), 1 + 1e-12)),
        (special.log1p, np.log1p, np.geomspace(1e-300, 1e300, 20_000)),
    ],
)
def test_matches_the_c_library(ours, reference, points):
    assert_allclose([ours(x) for x in points], reference(points), rtol=2e-13)


def test_limits_are_kept():
    assert [special.exp(x) for x in (-np.inf, -800.0, 800.0, np.inf)] == [0, 0, np.inf, np.inf]
    assert special.log(np.inf) == np.inf
    assert np.isnan([special.exp(np.nan), special.log(np.nan), special.log1p(np.nan)]).all()


@pytest.mark.parametrize("scale", [0.1, 1e30])
def test_sum_of_logs_survives_overflow_of_the_product(scale):
    values = np.random.default_rng(0).normal(size=100)
    assert_allclose(special.sum_log1p(values, scale), np.log1p(scale * np.abs(values)).sum())

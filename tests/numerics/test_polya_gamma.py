import numpy as np
import pytest
from scipy import stats

from bayesreg.numerics.polya_gamma import fill_polya_gamma


@pytest.mark.parametrize(("count", "tilt"), [(1, 0.0), (1, 1.5), (1, -3.3), (3, 8.0), (1, 400.0)])
def test_draws_have_the_defining_laplace_transform(count, tilt):
    draws = np.zeros(200_000)
    fill_polya_gamma(np.random.default_rng(0), draws + count, np.full(len(draws), tilt), draws)
    for t in (0.5, 5.0, 50.0):
        expected = (np.cosh(tilt / 2) / np.cosh(np.sqrt(tilt**2 / 4 + t / 2))) ** count
        values = np.exp(-t * draws)
        assert abs(values.mean() - expected) < 4.5 * stats.sem(values)

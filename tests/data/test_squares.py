import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from bayesreg.data.problem import Problem
from bayesreg.data.rows import Rows
from bayesreg.data.squares import augmented_gram, reduce_squares


def problem_of(x, y, weights=None, **options):
    names = tuple(map(str, range(x.shape[1])))
    return Problem.build(Rows(x, y, weights), names, np.ones(len(names)), **options)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(30, 5), (5000, 30), (9, 8), (8, 8), (6, 20)])
def test_every_form_gives_the_weighted_residual_sum_of_squares(shape, layout, fit_intercept):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) * (rng.random(shape) < 0.6)
    x[:, 0], x[:, 1], x[:, 2] = 0.1, x[:, 3], x[:, 2] + 100
    y, weights = rng.normal(5, size=len(x)), rng.uniform(0.5, 2, len(x))
    problem = problem_of(layout(x), y, weights, fit_intercept=fit_intercept)
    assert (0 in problem.kept) != fit_intercept

    beta = rng.normal(size=problem.p)
    residual = y - x[:, problem.kept] @ (beta / problem.scale)
    residual -= fit_intercept * np.average(residual, weights=weights)
    expected, augmented = weights @ residual**2, np.append(beta, -1)
    assert_allclose(reduce_squares(problem).rss(beta), expected)
    assert_allclose(augmented @ augmented_gram(problem) @ augmented, expected)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_moments_survive_a_mean_that_dwarfs_the_spread(layout):
    rng = np.random.default_rng(0)
    x, y = 1e9 + rng.normal(size=(400, 3)), rng.normal(size=400)
    expected = np.cov(np.column_stack([x - 1e9, y]).T, ddof=0) * 400
    rows = Rows(layout(x), y)
    merged = rows.take(slice(7)).moments(True).merge(rows.take(slice(7, None)).moments(True))
    assert_allclose(rows.moments(True).scatter, expected, rtol=1e-10)
    assert_allclose(merged.scatter, expected, rtol=1e-10)


def test_a_nearly_perfect_fit_keeps_its_residual():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(5000, 30)), 1e-9 * rng.normal(size=5000)
    expected = np.linalg.lstsq(np.column_stack([np.ones(5000), x]), noise)[1][0]
    assert_allclose(reduce_squares(problem_of(x, x.sum(axis=1) + noise)).rest, expected, rtol=1e-5)

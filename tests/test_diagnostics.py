import arviz as az
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from bayesreg.numerics.diagnostics import diagnose


def autoregressive(correlation, shape):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=shape), axis=1)


@pytest.mark.parametrize(
    "draws",
    [
        autoregressive(0.0, (4, 500)),
        autoregressive(0.9, (4, 501)),
        autoregressive(0.999, (2, 200)),
        autoregressive(-0.6, (3, 400)),
        autoregressive(0.3, (4, 500)) * np.array([[1], [1], [1], [3]]),
        autoregressive(0.5, (4, 500)).round(),
        np.exp(8 * autoregressive(0.5, (4, 500))),
    ],
    ids=["independent", "odd length", "stuck", "antithetic", "one wider", "ties", "heavy tail"],
)
def test_numbers_are_those_of_arviz(draws):
    found = diagnose(draws)
    assert_allclose(found.r_hat, az.rhat(draws), rtol=1e-6)
    assert_allclose(found.ess_bulk, az.ess(draws), rtol=1e-6)
    assert_allclose(found.ess_tail, az.ess(draws, method="tail", prob=(0.05, 0.95)), rtol=1e-6)


def test_faults_that_arviz_passes_over_are_caught():
    draws = np.random.default_rng(0).normal(size=(4, 1000, 4))
    draws[2, 5, 1] = np.nan
    draws[..., 2] = np.arange(4)[:, None]
    draws[..., 3] = 0.0
    assert diagnose(draws).failing.tolist() == [False, True, True, False]
    assert diagnose(np.linspace(0, 1, 1000)[None]).failing.all()
    assert diagnose(draws[:, :3, 0]).failing.all()


def test_threads_and_batches_do_not_change_the_numbers():
    draws = np.random.default_rng(0).normal(size=(4, 1000, 150))
    assert_allclose(diagnose(draws, threads=2).ess_tail[-1], diagnose(draws[..., -1]).ess_tail[0])

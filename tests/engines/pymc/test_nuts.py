"""NUTS: its change of variables, its stopping rule, and its behaviour towards the user."""

import _thread
import itertools

import numpy as np
import pytensor.tensor as pt
import pytest

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.data.squares import SumOfSquares
from bayesreg.engines.pymc import nuts, whitening
from bayesreg.engines.pymc.linker import link
from bayesreg.engines.pymc.target import Target
from bayesreg.equivalence import sampled
from bayesreg.model import Specification
from bayesreg.support import progress

T = np.array([[-1.0], [0.0], [1.0]]), np.array([0.0, 1.0, 5.0])


def collinear(n, p):
    rng = np.random.default_rng(5)
    x = rng.standard_normal((n, p)) + 10 * rng.standard_normal((n, 1))
    return x, 3 * (x[:, 0] - x[:, 1]) + rng.standard_normal(n)


def sample(prior, x, y, **options):
    quick = {"draws": 200, "tune": 200, "chains": 2, "check_convergence": False, "random_state": 0}
    return br.BayesianRegressor(prior, engine="pymc", **quick | options).fit(x, y).result_.estimate


@pytest.mark.parametrize("shape", [(4, 4), (3, 6)])
@pytest.mark.parametrize("method", ["spectrum", "factoring", "one by one"])
def test_whitening_states_its_own_jacobian(method, shape, monkeypatch):
    rng, p = np.random.default_rng(0), shape[1]
    squares = SumOfSquares(rng.standard_normal(shape), rng.standard_normal(shape[0]))
    noise, ratio = pt.vector(shape=(p,)), rng.uniform(0.2, 3, p)
    monkeypatch.setattr(whitening, "FACTORING_BUDGET", 0 if method == "one by one" else 1e6)
    if method == "spectrum":
        outputs = whitening.by_spectrum(squares, noise, pt.as_tensor(ratio), profile=ratio / 3)
    else:
        outputs = whitening.by_factoring(squares, noise, pt.as_tensor(ratio))
    function = link([noise], outputs)
    mean, log_determinant = function(np.zeros(p))
    root = np.column_stack([function(unit)[0] - mean for unit in np.eye(p)])

    constant = np.log(ratio / 3).sum() if method == "spectrum" else 0.0
    assert log_determinant + constant == pytest.approx(np.linalg.slogdet(root)[1])
    if method != "one by one":
        covariance = np.linalg.inv(squares.root.T @ squares.root + np.diag(ratio**-2))
        np.testing.assert_allclose(root @ root.T, covariance, atol=1e-12)
        np.testing.assert_allclose(mean, covariance @ squares.root.T @ squares.target)


@pytest.mark.parametrize(
    ("prior", "n", "p", "unit"),
    [
        ("lasso", 500, 8, 1e9),
        ("ridge", 15, 60, 1e-9),
        ("lasso", 15, 60, 1),
        ("horseshoe", 12, 20, 1),
    ],
)
def test_ordinary_data_do_not_diverge(prior, n, p, unit):
    x, y = collinear(n, p)
    posterior = sample(prior, x, unit * (y + 50))
    assert not posterior.stats["diverging"].any()
    assert not posterior.stats["reached_max_treedepth"].any()


def test_a_gradient_reads_no_array_that_grows_with_the_rows():
    def numbers_held(n):
        model = Specification(br.Laplace(), br.Gaussian()).bind(read_dataset(*collinear(n, 4)))
        constants = Target.of(model)._density.__wrapped__.__globals__.values()
        return sum(value.size for value in constants if isinstance(value, np.ndarray))

    assert 0 < numbers_held(100_000) == numbers_held(50)


def test_three_points_have_a_zero_mode_and_a_positive_mean():
    posterior = sample(br.Laplace(12), *T, standardize=False, sigma=2.0, draws=1000)
    slope = np.linspace(-10, 10, 20_001)
    density = np.exp(-(2 * slope**2 - 10 * slope + 12 * np.abs(slope)) / 8)
    mean = slope @ density / density.sum()
    assert mean > 0
    assert abs(sampled.against_value(sampled.parameters(posterior)[:1], np.array([mean])).z[0]) < 4


def test_the_default_samples_until_it_has_converged(monkeypatch):
    monkeypatch.setattr(nuts, "FIRST_DRAWS", 60)
    posterior = sample("ridge", *collinear(40, 2), draws=None, check_convergence=True)
    assert posterior.beta.shape[1] > 60
    assert not posterior.diagnostics.failing.any()
    assert posterior.stats["energy"].shape == posterior.beta.shape[:2]


def test_max_iter_caps_the_run_and_warns():
    with pytest.warns(br.ConvergenceWarning, match="cap"):
        posterior = sample(
            "flat", *collinear(40, 2), draws=None, check_convergence=True, max_iter=30
        )
    assert posterior.beta.shape[1] == 30


def test_a_seed_fixes_the_draws_whatever_the_threads(monkeypatch):
    monkeypatch.setattr(nuts, "THREADED_SIZE", 0)
    options = {"draws": 20, "tune": 50}
    one, two = (sample("lasso", *collinear(30, 3), n_jobs=k, **options) for k in (1, 2))
    other = sample("lasso", *collinear(30, 3), random_state=1, **options)
    np.testing.assert_array_equal(one.beta, two.beta)
    assert not np.array_equal(one.beta, other.beta)


@pytest.mark.parametrize("bar", [False, True])
def test_divergences_warn_with_or_without_a_bar(bar, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0 if bar else np.inf)
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(bar)))
    # Aiming to accept so little makes the steps far too long.
    monkeypatch.setattr(nuts, "ACCEPTANCES", (0.02,))
    with pytest.warns(br.ConvergenceWarning, match="diverged"):
        sample("lasso", *collinear(10, 3), draws=500)


def test_ctrl_c_raises_and_stops_the_chains(monkeypatch, ctrl_c_raises):
    calls, log_density = itertools.count(), Target.log_density

    def interrupting(self, point):
        if next(calls) == 300:
            _thread.interrupt_main()
        return log_density(self, point)

    monkeypatch.setattr(Target, "log_density", interrupting)
    with pytest.raises(KeyboardInterrupt):
        sample("flat", *collinear(30, 2), draws=50_000)
    assert next(calls) < 50_000


def test_no_tuning_is_refused_before_nutpie_panics():
    with pytest.raises(ValueError, match="tune cannot be 0"):
        br.BayesianRegressor(engine="pymc", tune=0).fit(*collinear(30, 2))

import functools
import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats

from bayesreg.results.prediction import predict_draws, predict_interval, predict_mean
from tests.simulation import LIKELIHOODS, estimator, simulate

NEW = np.random.default_rng(9).standard_normal((12, 4))


@functools.cache
def fitted(likelihood):
    return estimator(likelihood, draws=1000).fit(*simulate(likelihood)).result_


def eta_draws(fit):
    draws = fit.draws("The test")
    return draws.intercept + NEW @ draws.beta.T


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_means_and_their_intervals_are_those_of_all_the_draws(likelihood):
    fit = fitted(likelihood)
    means = fit.specification.likelihood.mean(eta_draws(fit))
    error = means.std(axis=1) / np.sqrt(means.shape[1])
    assert (np.abs(predict_mean(fit, NEW) - means.mean(axis=1)) < 4 * error).all()
    ends = predict_interval(fit, NEW, 0.8, "mean")
    assert np.allclose((means < ends[:, :1]).mean(axis=1), 0.1, atol=0.01)
    assert np.allclose((means < ends[:, 1:]).mean(axis=1), 0.9, atol=0.01)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_intervals_match_a_large_simulation(likelihood):
    fit, count = fitted(likelihood), 100_000
    low, high = predict_interval(fit, NEW, 0.8).T
    new = predict_draws(fit, NEW, draws=count)
    # The simulation's error, and that of thinning the draws.
    slack = 4 * np.sqrt(0.09 / count) + 0.002
    assert ((new < low).mean(axis=0) <= 0.1 + slack).all()
    assert ((new <= low).mean(axis=0) >= 0.1 - slack).all()
    assert ((new < high).mean(axis=0) <= 0.9 + slack).all()
    assert ((new <= high).mean(axis=0) >= 0.9 - slack).all()


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize(
    "predict",
    [
        predict_mean,
        predict_interval,
        functools.partial(predict_interval, kind="mean"),
        lambda fit, X: predict_draws(fit, X, draws=50).T,
    ],
)
def test_a_row_does_not_depend_on_the_others_or_on_sparsity(likelihood, predict):
    fit, X = fitted(likelihood), np.where(NEW > -1, NEW, 0.0)
    batch = predict(fit, X)
    assert np.array_equal(batch, predict(fit, X))
    assert np.allclose(predict(fit, X[[7]]), batch[[7]], rtol=1e-9)
    assert np.allclose(predict(fit, sparse.csr_array(X[::-1])), batch[::-1], rtol=1e-9)


def test_repeated_rows_are_separate_observations():
    fit = fitted("gaussian")
    new = predict_draws(fit, NEW[[0, 0]])
    shared = eta_draws(fit)[0].var() / new.var()
    assert np.corrcoef(new.T)[0, 1] == pytest.approx(shared, abs=4 / np.sqrt(len(new)))
    assert not np.array_equal(new, predict_draws(fit, NEW[[0, 0]], random_state=1))


@pytest.mark.parametrize("sigma", [None, 2.0])
@pytest.mark.parametrize("intercept", [True, False])
def test_flat_intervals_are_the_classical_ones(sigma, intercept):
    X, y = simulate(n=15)
    weights, offset = np.arange(15) % 3 + 1.0, np.linspace(0, 4, 15)
    fit = estimator(prior="flat", sigma=sigma, fit_intercept=intercept)
    fit.fit(X + 5, y + offset, weights, offset)
    A, new = (np.column_stack([np.ones(len(x)), x + 5])[:, 1 - intercept :] for x in (X, NEW))
    inverse = np.linalg.inv(A.T @ (weights[:, None] * A))
    beta, dof = inverse @ A.T @ (weights * y), weights.sum() - A.shape[1]
    noise = (
        stats.norm(0, sigma)
        if sigma
        else stats.t(dof, 0, np.sqrt(weights @ (y - A @ beta) ** 2 / dof))
    )
    for kind, extra in (("mean", 0), ("observation", 1)):
        widths = np.sqrt(extra + np.sum(new @ inverse * new, axis=1))
        expected = (new @ beta + 3)[:, None] + np.outer(widths, noise.interval(0.95))
        assert np.allclose(
            fit.predict_interval(NEW + 5, 0.95, kind, offset=3), expected, rtol=1e-10
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("likelihood", ["logistic", "poisson", "negative_binomial"])
def test_extreme_offsets_do_not_overflow(likelihood):
    fit, offset = fitted(likelihood), np.array([-1e6, -700, -50, 50, 690])
    for result in (
        predict_mean(fit, NEW[:5], offset),
        predict_interval(fit, NEW[:5], offset=offset),
        predict_interval(fit, NEW[:5], kind="mean", offset=offset),
        predict_draws(fit, NEW[:5], offset, draws=20).T,
    ):
        assert np.isfinite(result).all()
        assert (result[:3] < 1e-15).all()
        assert (result[3:] >= 1 - 1e-12).all()


@pytest.mark.parametrize("predict", [predict_mean, predict_interval, predict_draws])
def test_a_count_beyond_floating_point_is_an_error(predict):
    with pytest.raises(ValueError, match="logarithm"):
        predict(fitted("poisson"), NEW, offset=5000.0)


def test_a_mode_predicts_but_has_no_intervals():
    X, y = simulate("poisson")
    fit = estimator("poisson", method="map").set_params(prior__lam=1.0).fit(X, y)
    assert np.allclose(fit.predict(NEW), np.exp(fit.intercept_ + NEW @ fit.coef_))
    for method in (fit.predict_interval, fit.predict_draws):
        with pytest.raises(ValueError, match="method='sample'"):
            method(NEW)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"prob": 90}, "between 0 and 1"), ({"prob": 0}, "between"), ({"kind": "new"}, "kind")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        predict_interval(fitted("gaussian"), NEW, **options)


def test_memory_does_not_grow_with_draws_times_rows():
    fit, X = fitted("gaussian"), np.random.default_rng(0).standard_normal((20_000, 4))
    predict_interval(fit, NEW)
    tracemalloc.start()
    predict_interval(fit, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6

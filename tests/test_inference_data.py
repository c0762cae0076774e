import tracemalloc
from dataclasses import replace

import arviz as az
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy import stats

from bayesreg.results.inference_data import to_idata
from tests.simulation import estimator, simulate
from tests.weighting import relative_fit

X, Y = simulate(n=30)


@pytest.fixture(scope="module")
def fit():
    return estimator(draws=100).fit(X, Y + 2, offset=2.0)


def test_the_log_likelihood_is_the_density_under_each_draw(fit):
    posterior = fit.idata_.posterior
    assert set(posterior.data_vars) == {"beta", "intercept", "sigma", "tau", "lam"}
    assert posterior.beta.dims == ("chain", "draw", "feature")
    eta = posterior.intercept.values[..., None] + posterior.beta.values @ X.T
    expected = stats.norm.logpdf(Y, eta, posterior.sigma.values[..., None])
    assert np.allclose(fit.idata_.log_likelihood.y, expected)
    noise = (fit.idata_.posterior_predictive.y.values - 2 - eta) / posterior.sigma.values[..., None]
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.001


@pytest.mark.parametrize("group", ["log_likelihood", "posterior_predictive"])
@pytest.mark.parametrize("key", [(1, 5, 7), (slice(1, 3), [9, 2], slice(None, None, -4))])
def test_a_part_of_a_lazy_array_is_a_part_of_the_whole(fit, group, key):
    lazy = to_idata(fit.result_)[group].y
    assert np.allclose(lazy[key].values, lazy.compute()[key].values)


@pytest.mark.parametrize("plot", [az.plot_trace, az.plot_rank, az.plot_ppc_dist, az.plot_loo_pit])
def test_arviz_draws_it(fit, plot):
    figure = plot(fit.idata_, backend="matplotlib").viz["figure"].item()
    assert any(ax.lines for ax in figure.axes)
    pyplot.close(figure)


def test_it_survives_netcdf_with_its_provenance_and_statistics(fit, tmp_path):
    stats = {"diverging": np.eye(4, 100, dtype=bool)}
    result = replace(fit.result_, estimate=replace(fit.result_.estimate, stats=stats))
    to_idata(result).to_netcdf(tmp_path / "tree.nc")
    tree = xr.load_datatree(tmp_path / "tree.nc")
    assert tree.attrs["seed"] == 0
    assert np.__version__ in tree.attrs["versions"]
    assert tree.sample_stats.diverging.sum() == 4
    assert np.allclose(az.rhat(tree).beta, fit.summary().r_hat)


def test_whole_weights_are_repeats_and_others_are_not_misread():
    fit = estimator().fit(X, Y, np.arange(30) % 3)
    assert az.loo(fit.idata_).elpd == pytest.approx(fit.loo().elpd, abs=0.1)
    tree = estimator(weight_kind="frequency").fit(X, Y, np.full(30, 1.5)).idata_
    assert "log_likelihood" not in tree
    assert "loo()" in tree.observed_data.attrs["note"]


def test_relative_weights_are_not_repeats():
    weights = 1.0 + np.arange(30) % 3
    tree = to_idata(relative_fit(X, Y, weights))
    assert np.array_equal(tree.observed_data.y, Y)
    assert np.allclose(tree.constant_data.weight, weights)
    assert "log_likelihood" not in tree


@pytest.mark.parametrize("likelihood", ["poisson", "negative_binomial"])
def test_counts_are_integers_which_a_rootogram_needs(likelihood):
    x, y = simulate(likelihood, n=30)
    tree = estimator(likelihood).fit(x, y).idata_
    assert np.array_equal(tree.observed_data.y, y)
    assert tree.posterior_predictive.y.values.dtype == tree.observed_data.y.dtype == np.int64
    assert tree.log_likelihood.y.values.dtype == float
    figure = az.plot_ppc_rootogram(tree, backend="matplotlib").viz["figure"].item()
    assert any(ax.collections for ax in figure.axes)
    pyplot.close(figure)


def test_many_rows_cost_nothing_until_they_are_read():
    result = estimator().fit(*simulate(n=50_000)).result_
    tracemalloc.start()
    tree = to_idata(result)
    assert "log_likelihood" in repr(tree)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6

from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
from scipy import special

import bayesreg as br
from bayesreg.engines import dispatch
from bayesreg.evaluation import holdout
from tests.simulation import estimator, simulate


def test_log_mean_exp_is_scipy_s_at_any_scale():
    values = np.array([[-2000.0, -2001.0], [800.0, -np.inf], [-np.inf, -np.inf], [0.1, 0.3]])
    assert np.allclose(holdout.log_mean_exp(values), special.logsumexp(values, axis=1) - np.log(2))


def test_only_what_keeps_the_posterior_proper_stays():
    X, y = simulate()
    X[:, 3] = np.isin(np.arange(60), [2, 5])
    model = estimator(prior="flat").fit(X, y).result_.model
    gone = holdout.removable(model, (np.arange(60) < 10).astype(float))
    assert gone.sum() == 9
    assert gone[[2, 5]].sum() == 1


def test_a_refit_whose_chains_disagree_warns(monkeypatch):
    fit = estimator(prior="lasso").fit(*simulate()).result_
    fit = replace(fit, settings=replace(fit.settings, check_convergence=True))
    sample = dispatch.sample

    def stuck(model, settings):
        posterior = sample(model, settings)
        posterior.scalars["intercept"][0] += 5
        return posterior

    monkeypatch.setattr(dispatch, "sample", stuck)
    with pytest.warns(br.ConvergenceWarning, match="disagree"):
        holdout.refit(fit, (np.arange(60) < 5).astype(float), 0, 200)


@pytest.mark.parametrize("prior", ["flat", "lasso"])
def test_a_fit_that_kept_a_sample_works_on_it_and_says_so(prior):
    X, y = simulate(n=30_000)
    fit = estimator(prior=prior).fit(da.from_array(X, (10_000, 4)), da.from_array(y, 10_000))
    assert fit.result_.data.is_subsampled
    found, selection = fit.loo(), fit.select()
    assert found.elpd == pytest.approx(-1.4189 * found.n_data_points, abs=4 * found.se)
    assert selection.selected == ("x0", "x1")
    for note in (found.notes[0], selection.notes[-1], fit.idata_.observed_data.attrs["note"]):
        assert "30,000" in note
    low, high = fit.predict_interval(X[:3]).T
    assert np.allclose(high - low, 2 * 1.645, rtol=0.02)

import arviz as az
import numpy as np
import pytest
from scipy import stats

import bayesreg as br
from bayesreg.results.summary import summarise
from tests.simulation import estimator, simulate
from tests.weighting import relative_fit


def test_it_agrees_with_arviz():
    fit = estimator(prior="lasso").fit(*simulate())
    table = fit.summary(0.8)
    theirs = az.summary(fit.idata_, var_names="beta", ci_prob=0.8, round_to="none")
    theirs = theirs.rename(columns={"eti80_lb": "lower", "eti80_ub": "upper"})
    assert list(table.index) == ["x0", "x1", "x2", "x3"]
    for column in ("mean", "sd", "lower", "upper", "ess_bulk", "r_hat"):
        assert np.allclose(table[column], theirs[column], rtol=1e-3)
    assert np.allclose(table.mcse_mean, theirs.mcse_mean, rtol=0.2)
    assert np.allclose(table.p_positive, (fit.idata_.posterior.beta > 0).mean(["chain", "draw"]))


def test_a_flat_fit_has_the_classical_table():
    X, y = simulate(n=9, beta=[1.0])
    row, line = (
        estimator(prior="flat").fit(X, y).summary(0.95).iloc[0],
        stats.linregress(X[:, 0], y),
    )
    t = stats.t(7, line.slope, line.stderr)
    expected = [line.slope, t.std(), line.stderr, *t.interval(0.95), t.sf(0), 0.0]
    columns = ["mean", "sd", "se", "lower", "upper", "p_positive", "mcse_mean"]
    assert row[columns].tolist() == pytest.approx(expected, rel=1e-10)


def test_it_says_whether_it_shows_the_mean_or_the_mode():
    X, y, options = [[-1.0], [0.0], [1.0]], [0.0, 1.0, 5.0], {"standardize": False}
    mode = estimator(prior=br.Laplace(lam=12.0), method="map", **options).fit(X, y).summary()
    mean = estimator(prior=br.Laplace(lam=12.0), **options).fit(X, y).summary()
    assert mode.to_dict("list") == {"mode": [0.0]}
    assert "mode" not in mean
    assert mean["mean"].iloc[0] > 0
    assert (mode.attrs["estimate"], mean.attrs["estimate"]) == ("posterior mode", "posterior mean")


def test_it_states_how_the_weights_were_read():
    (X, y), weights = simulate(), 1.0 + np.arange(60) % 3
    repeated = estimator().fit(X, y, weights).summary()
    relative = summarise(relative_fit(X, y, weights))
    assert "frequency weights, n = 120 " in str(repeated)
    assert "relative weights, n = 60 " in str(relative)
    assert (repeated.attrs["weight_kind"], repeated.attrs["observations"]) == ("frequency", 120)
    assert "weights" not in str(estimator().fit(X, y).summary())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prior", ["lasso", "ridge"])
def test_a_constant_column_is_exactly_zero_with_no_diagnostics(prior):
    X, y = simulate()
    X[:, 2] = 7.0
    row = estimator(prior=prior).fit(X, y).summary().loc["x2"]
    assert (row[["mean", "sd", "lower", "upper", "mcse_mean"]] == 0).all()
    assert row[["r_hat", "ess_bulk", "ess_tail"]].isna().all()

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import GammaRegressor

import bayesreg as br
from bayesreg.equivalence.classical import Classical
from bayesreg.equivalence.references import scikit_learn
from tests.simulation import estimator

BETA = np.array([0.8, -0.5, 0.0])


def costs(n, shape=3.0, seed=0, unit=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, unit * rng.gamma(shape, np.exp(1 + X @ BETA) / shape)


@pytest.mark.parametrize("shape", [0.3, 4.0, 5e3])
def test_the_distribution_is_scipys(shape):
    eta = np.linspace(-3, 4, 15)
    expected = stats.gamma(shape, scale=np.exp(eta) / shape)
    arguments = expected.rvs(random_state=0), eta, shape**-0.5, 1.0
    assert br.Gamma().log_density(*arguments) == pytest.approx(expected.logpdf(arguments[0]))
    assert br.Gamma().cdf(*arguments) == pytest.approx(expected.cdf(arguments[0]))


@pytest.mark.parametrize(
    ("engine", "sigma", "unit"),
    [("native", None, 1.0), ("native", 0.1, 1e9), ("native", 3.0, 1e-9), ("pymc", None, 1e6)],
)
def test_the_mode_is_scikit_learns_whatever_the_shape(engine, sigma, unit):
    (X, y), weights, lam = costs(120, unit=unit), 1 + np.arange(120) % 3, 40.0
    theirs = GammaRegressor(alpha=lam / weights.sum(), solver="newton-cholesky", tol=1e-12)
    theirs.fit(X, y, weights)
    options = {"method": "map", "engine": engine, "sigma": sigma, "standardize": False}
    fit = estimator("gamma", br.Normal(lam), **options).fit(X, y, weights)
    assert fit.coef_ == pytest.approx(theirs.coef_, abs=1e-8)
    assert fit.predict(X) == pytest.approx(theirs.predict(X), rel=1e-7, abs=0)


@pytest.mark.parametrize(("shape", "unit"), [(0.5, 1e8), (20.0, 1e-8)])
def test_intervals_are_calibrated(shape, unit):
    shares = []
    for seed in range(80):
        X, y = costs(130, shape, seed, unit)
        fit = estimator("gamma", chains=1, draws=300, tune=100).fit(X[:80], y[:80])
        table, ends = fit.summary(0.8), fit.predict_interval(X[80:], 0.8)
        covered = (table["lower"] < BETA) & (table["upper"] > BETA)
        is_wider = np.mean(fit.result_.draws("").sigma > shape**-0.5)
        shares.append([covered.mean(), *(y[80:, None] < ends).mean(axis=0), is_wider])
    assert (np.abs(np.mean(shares, axis=0) - [0.8, 0.1, 0.9, 0.5]) < 4 * stats.sem(shares)).all()


def test_dropping_a_predictor_widens_it():
    X, y = costs(3000)
    small = estimator("gamma", draws=25).fit(X, y).select(size=1, folds=2).model
    shape = stats.gamma.fit(y / small.predict(X), floc=0)[0]
    assert small.draws.sigma.mean() == pytest.approx(shape**-0.5, rel=0.03)


def test_responses_that_it_cannot_fit_are_refused():
    X, y = costs(30)
    with pytest.raises(ValueError, match="zero or negative in 1 row"):
        estimator("gamma").fit(X, np.append(y[1:], 0))
    with pytest.raises(ValueError, match="y is constant"):
        estimator("gamma").fit(X, np.full(30, 3.3))
    with pytest.raises(ValueError, match="fit y exactly"):
        estimator("gamma", "flat").fit(X, np.exp(X @ BETA))


def test_the_lasso_with_an_offset_is_scikit_learns():
    X, y = costs(100)
    fit = estimator("gamma", br.Laplace(20.0), method="map").fit(X, y, offset=0.3 * X[:, 1] ** 2)
    point, _ = scikit_learn(Classical.of(fit.result_.model, np.ones(3)))
    assert fit.coef_ == pytest.approx(point.beta, abs=1e-6)
    assert fit.coef_[2] == 0

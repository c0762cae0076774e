import arviz as az
import numpy as np
import pytest
from scipy import sparse, stats

import bayesreg as br
from bayesreg.engines import dispatch
from bayesreg.engines.settings import Settings
from bayesreg.evaluation import loo
from bayesreg.evaluation.holdout import log_densities, without
from bayesreg.evaluation.loo import importance
from bayesreg.evaluation.loo.closed_form import exact_scores
from bayesreg.results.record import pool
from tests.simulation import LIKELIHOODS, estimator, simulate


def brute_force(fit, row, draws=5000):
    """Return a row's log density, its error, and draws of its η and CDF, from a fit without it."""
    rows, likelihood = fit.data.rows, fit.model.likelihood
    model = without(fit.model, np.minimum(rows.w, 1) * (np.arange(len(rows.y)) == row))
    found = pool(dispatch.sample(model, Settings(row, draws=draws, n_jobs=1)), model)
    eta = found.intercept + found.beta @ rows.x[row] + rows.shift[row]
    density = np.exp(log_densities(likelihood, rows.y[[row]], eta[None], found))
    batches = density.reshape(40, -1).mean(axis=1)
    cdf = likelihood.cdf(rows.y[row], eta, found.sigma, found.shape)
    return np.log(density.mean()), stats.sem(batches) / density.mean(), eta, cdf


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_it_is_arviz_loo(likelihood):
    fit = estimator(likelihood).fit(*simulate(likelihood))
    ours = fit.loo(refit=False)
    efficiency = importance._efficiency(fit.result_, fit.result_.draws("The test"))
    theirs = az.loo(fit.idata_, pointwise=True, reff=efficiency)
    same = (theirs.pareto_k <= theirs.good_k).values
    assert np.allclose(ours.pareto_k, theirs.pareto_k)
    assert np.allclose(ours.elpd_i[same], theirs.elpd_i[same])
    if same.all():
        assert (ours.elpd, ours.se, ours.p) == pytest.approx((theirs.elpd, theirs.se, theirs.p))


def test_the_closed_form_is_the_classical_deleted_residual():
    X, y = simulate(n=12)
    fit = estimator(prior="flat").fit(X, y).result_
    A = np.column_stack([np.ones(12), X])
    for row, scores in enumerate(exact_scores(fit.model, fit.data.rows)):
        rest = np.arange(12) != row
        beta, rss = np.linalg.lstsq(A[rest], y[rest])[:2]
        leverage = A[row] @ np.linalg.solve(A[rest].T @ A[rest], A[row])
        t = stats.t(6, A[row] @ beta, np.sqrt(rss[0] / 6 * (1 + leverage)))
        assert scores[:3] == pytest.approx([t.logpdf(y[row]), t.mean(), t.cdf(y[row])])


@pytest.mark.parametrize(
    ("p", "options", "weights"),
    [
        (4, {}, None),
        (30, {}, None),
        (30, {"sigma": 0.7, "fit_intercept": False}, np.resize([1, 2.5, 0.4], 14)),
        (4, {"penalty_factor": [0, 1, 2, 1]}, np.resize([1, 2.5, 0.4], 14)),
        (30, {"prior": br.Normal(lam=3.0), "penalty_factor": [0] + [1] * 29}, None),
    ],
)
def test_the_closed_form_matches_refitting(p, options, weights):
    X, y = simulate(n=14, beta=np.resize([1.0, 0, 0, 0.5], p))
    offset = np.linspace(-1, 1, 14)
    fit = estimator(weight_kind="frequency", **options).fit(X, y + offset, weights, offset).result_
    for row, scores in enumerate(exact_scores(fit.model, fit.data.rows.take(slice(3)))):
        elpd, error, eta, cdf = brute_force(fit, row)
        assert scores[0] == pytest.approx(elpd, abs=4 * error)
        assert scores[1] == pytest.approx(eta.mean(), abs=4 * stats.sem(eta))
        assert scores[2] == pytest.approx(cdf.mean(), abs=4 * stats.sem(cdf))


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_an_influential_row_is_refitted(likelihood):
    X, y = simulate(likelihood, n=40)
    X[0, 2], y[0] = 25.0, 9.0
    fit = estimator(likelihood, "lasso", draws=1000).fit(X, y)
    plain, found = fit.loo(refit=False), fit.loo()
    assert plain.warning
    assert plain.pareto_k[0] > 0.7
    assert not found.warning
    assert "new fit" in str(found)
    elpd, error = brute_force(fit.result_, 0)[:2]
    # The refit has a tenth of the draws.
    assert found.elpd_i[0] == pytest.approx(elpd, abs=4 * error * np.sqrt(11))
    refitted = (found.elpd_i != plain.elpd_i).values
    assert np.array_equal(refitted, plain.unreliable)


def test_leverage_is_the_diagonal_of_the_hat_matrix():
    X, y = simulate(n=12)
    X[0, 2] = 25.0
    fit = estimator(prior="flat", sigma=1.0, draws=1000).fit(X, y)
    A = np.column_stack([np.ones(12), X])
    hat = np.diag(A @ np.linalg.pinv(A))
    draws = fit.result_.draws("The test")
    eta = X @ draws.beta.T + draws.intercept
    found = importance._leverage(eta, 0.5 * (y[:, None] - eta) ** 2)
    assert found == pytest.approx(hat, rel=4 * np.sqrt(2 / eta.shape[1]))
    result = fit.loo()
    assert result.leverage.values == pytest.approx(found)
    assert result.leverage[0] > 0.85
    assert result.unreliable[0]
    assert np.allclose(result.pareto_k, az.loo(fit.idata_, pointwise=True, reff=1.0).pareto_k)


def test_wide_data_are_cross_validated_in_the_same_groups():
    X, y = simulate(n=30, beta=np.r_[3.0, 2.0, np.zeros(78)])
    fits = {prior: estimator(prior=prior).fit(X, y) for prior in ("ridge", "lasso")}
    alone = fits["lasso"].loo()
    assert "10 groups" in alone.notes[0]
    assert alone.elpd < fits["lasso"].loo(refit=False).elpd
    assert "exact formula" in fits["ridge"].loo().notes[0]
    table = br.compare(fits)
    assert table.elpd["lasso"] == pytest.approx(alone.elpd)
    assert sum("10 groups" in note for note in table.attrs["notes"]) == 2


def test_weights_are_repeated_rows():
    X, y = simulate(n=40)
    weights = np.arange(40) % 4
    weighted = estimator(draws=1000).fit(X, y, weights).loo()
    repeated = estimator(draws=1000).fit(X.repeat(weights, 0), y.repeat(weights)).loo()
    assert weighted.n_data_points == repeated.n_data_points == 60
    # The Monte Carlo error of the total is about √(p / draws).
    assert (weighted.elpd, weighted.se, weighted.p) == pytest.approx(
        (repeated.elpd, repeated.se, repeated.p), abs=0.2
    )


def test_many_rows_are_close_to_exact_and_calibrated():
    X, y = simulate(n=6000)
    X[5] *= 60
    fit = estimator(draws=1000).fit(sparse.csr_array(X), y)
    found, exact = fit.loo(), exact_scores(fit.result_.model, fit.result_.data.rows)
    assert "without smoothing" in found.notes[0]
    assert np.isfinite(found.pareto_k).sum() == 1000
    assert np.isfinite(found.pareto_k[5])
    assert found.elpd == pytest.approx(exact[:, 0].sum(), abs=4 * np.sqrt(6 / 200))
    assert np.abs(found.pit - exact[:, 2]).mean() < 0.005
    assert np.abs(found.prediction - exact[:, 1]).mean() < 0.005


@pytest.mark.parametrize("likelihood", ["logistic", "negative_binomial"])
def test_randomised_pit_is_uniform(likelihood):
    found = estimator(likelihood).fit(*simulate(likelihood, n=300)).loo()
    assert stats.kstest(found.pit, "uniform").pvalue > 0.001


def test_a_constant_log_likelihood_is_no_trouble():
    X, y = simulate("logistic")
    X[0] = 0.0
    found = estimator("logistic", fit_intercept=False).fit(X, y).loo()
    assert found.elpd_i[0] == pytest.approx(np.log(0.5))
    assert np.isfinite(found.elpd)


@pytest.mark.parametrize("prior", ["ridge", "lasso"])
def test_a_row_that_nothing_else_predicts_is_set_aside(prior):
    X, y = simulate()
    X[:, 3] = np.arange(60) == 7
    found = estimator(prior=prior, draws=1000, penalty_factor=[1, 1, 1, 0]).fit(X, y).loo()
    assert np.flatnonzero(np.isnan(found.elpd_i.values)).tolist() == [7]
    assert found.elpd == pytest.approx(np.nansum(found.elpd_i))
    assert "not in the totals" in found.notes[-1]


@pytest.mark.parametrize("prior", ["flat", "ridge", "lasso"])
@pytest.mark.parametrize("slope", [0.0, 2.0])
def test_a_row_that_holds_all_the_noise_is_set_aside(prior, slope):
    X = simulate()[0]
    found = estimator(prior=prior).fit(X, slope * X[:, 0] + (np.arange(60) == 7)).loo()
    assert np.flatnonzero(np.isnan(found.elpd_i.values)).tolist() == [7]
    assert 0 < found.elpd < 120
    assert "no noise is left" in found.notes[-1]


def test_refusals():
    X, y = simulate()
    with pytest.raises(ValueError, match="method='sample'"):
        estimator(method="map").fit(X, y).loo()
    with pytest.raises(ValueError, match="at least 100 draws"):
        estimator(draws=5).fit(X, y).loo()
    with pytest.raises(ValueError, match="folds"):
        loo.leave_one_out(estimator().fit(X, y).result_, folds=1)

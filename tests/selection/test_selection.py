import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from bayesreg.evaluation.selection import Selection
from bayesreg.evaluation.selection.search import Search
from bayesreg.priors import Normal
from bayesreg.results.prediction.blocks import thin
from reports import datasets
from tests.simulation import LIKELIHOODS, estimator, simulate

SPARSE = (0.0, 1.2, 0.0, 0.0, -0.9, 0.0)


def search_of(fit, count=5):
    result = fit.result_
    reference = thin(result.draws("The test"), count, result.point)
    return Search(result.model, reference, result.data.encoder.groups), reference


def table_with_levels(levels="abcd"):
    rng = np.random.default_rng(4)
    X = pd.DataFrame(rng.standard_normal((150, 3)), columns=["u", "v", "w"])
    codes = rng.integers(4, size=150)
    X.insert(1, "kind", np.array(list(levels))[codes])
    X["idle"] = rng.choice(["p", "q", "r"], 150)
    return X, np.array([2.0, -2.0, 0.0, 0.5])[codes] + X.w + rng.standard_normal(150)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic", "poisson"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_draw_is_projected_as_scikit_learn_would_fit_it(likelihood, intercept, form):
    X, y = simulate(likelihood, beta=SPARSE)
    X, weights, chosen = 3 * X + 1, np.arange(60) % 3 + 0.5, [4, 0]
    search, reference = search_of(
        estimator(likelihood, fit_intercept=intercept).fit(form(X), y, weights)
    )
    for label in chosen:
        search.add(label)
    found, small = search.projection.draws(), X[:, chosen]
    for s in range(5):
        mean = search.projection.model.likelihood.mean(
            reference.intercept[s] + X @ reference.beta[s]
        )
        options = {"fit_intercept": intercept, "tol": 1e-12, "solver": "newton-cholesky"}
        if likelihood == "gaussian":
            peer = LinearRegression(fit_intercept=intercept).fit(small, mean, weights)
            missed = np.average((mean - peer.predict(small)) ** 2, weights=weights)
            assert found.sigma[s] ** 2 == pytest.approx(reference.sigma[s] ** 2 + missed)
        elif likelihood == "poisson":
            peer = PoissonRegressor(alpha=0, **options).fit(small, mean, weights)
        else:
            both = np.r_[weights * (1 - mean), weights * mean]
            peer = LogisticRegression(alpha=0, **options)
            peer.fit(np.vstack([small, small]), np.repeat([0, 1], 60), both)
        assert np.allclose(found.beta[s], peer.coef_, atol=1e-3)
        assert np.allclose(found.intercept[s], peer.intercept_, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_search_is_greedy_least_squares_on_a_wide_correlated_design(form):
    X, y = simulate(n=25, beta=np.resize(SPARSE, 40))
    X = np.cumsum(X, axis=1)
    fit = estimator().fit(form(X), y)
    search, mean, chosen = search_of(fit)[0], fit.predict(X), []

    def quality(j):
        return LinearRegression().fit(X[:, [*chosen, j]], mean).score(X[:, [*chosen, j]], mean)

    for _ in range(5):
        chosen.append(max(set(range(40)) - set(chosen), key=quality))
        assert search.advance() == chosen[-1]


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_it_finds_the_signal_and_the_small_model_is_calibrated(likelihood):
    offset = np.linspace(-1, 1, 3250)[np.random.default_rng(0).permutation(3250)]
    X, y = simulate(likelihood, n=3250, beta=SPARSE, offset=offset)
    fit = estimator(likelihood, "lasso").fit(X[:250], y[:250], offset=offset[:250])
    selection = fit.select(folds=4)
    assert set(selection.ranking[:2]) == {"x1", "x4"}
    assert 2 <= selection.suggested_size <= 3
    assert selection.excess_loss[1] > 2 * selection.se[1]
    low, high = selection.model.predict_interval(X[250:], 0.8, offset=offset[250:]).T
    assert ((low <= y[250:]) & (y[250:] <= high)).mean() > 0.75
    assert ((low < y[250:]) & (y[250:] < high)).mean() < 0.85


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_the_full_size_is_the_fit_itself(likelihood):
    X, y = simulate(likelihood)
    fit = estimator(likelihood, draws=100).fit(X, y)
    small = fit.select(size=4, folds=2).model
    assert np.allclose(small.coef_, fit.coef_, atol=1e-3)
    assert np.allclose(small.predict_interval(X), fit.predict_interval(X), rtol=0.02, atol=1e-3)


def test_dropping_a_predictor_widens_a_negative_binomial():
    X, y = simulate("negative_binomial", n=2000, beta=(0.6, 0.5))
    small = estimator("negative_binomial", draws=50).fit(X, y).select(size=1, folds=2).model
    # The dropped term is log-normal, so 1 + 1/φ grows by the factor exp(0.5²).
    assert 1 / small.draws.shape.mean() == pytest.approx(1.25 * np.exp(0.25) - 1, rel=0.2)


def test_noise_selects_nothing_because_the_search_is_cross_validated():
    X, y = simulate(n=50, beta=np.zeros(300))
    selection = estimator().fit(X, y).select()
    assert selection.selected == ()
    assert (selection.excess_loss > -3 * selection.se - 0.01).all()
    assert np.allclose(selection.model.predict(X), y.mean(), atol=0.02)
    assert selection.model.predict_interval(X).shape == (50, 2)


def test_levels_go_together_whatever_their_order():
    (X, y), (renamed, _) = table_with_levels(), table_with_levels("dcab")
    # A fixed τ has an exact mean, which a category's own scale would not.
    model = estimator(prior=Normal(tau=1.0))
    selection = model.fit(X, y).select()
    assert selection.selected == ("kind", "w")
    assert len(selection.model.summary()) == 5
    other = model.fit(renamed, y).select().model
    assert np.allclose(selection.model.predict(X[["w", "kind"]]), other.predict(renamed))


def test_unpenalised_columns_always_stay_but_a_flat_prior_fixes_none():
    X, y = table_with_levels()
    X.loc[0, "idle"] = "lone"
    selection = estimator(penalty_factor={"idle": 0, "u": 0}).fit(X, y).select()
    assert selection.selected == ("u", "idle", "kind", "w")
    assert "idle" not in selection.ranking
    assert "never held out" in selection.notes[0]
    assert estimator(prior="flat").fit(X, y).select().ranking[:2] == ("kind", "w")


def test_constant_and_duplicated_columns_add_nothing():
    X, y = simulate(n=100, beta=(1.5, 0.0))
    selection = estimator().fit(np.column_stack([X, X[:, 0], np.ones(100)]), y).select()
    assert selection.suggested_size == 1
    assert selection.ranking[1] == "x1"
    assert len(selection.ranking) == 3
    assert np.isfinite(selection.excess_loss).all()


def test_a_weighted_row_is_many_observations():
    cells = np.array([[a, b, y] for a in (0, 1) for b in (0, 1) for y in (0, 1)], dtype=float)
    counts = np.where(cells[:, 0] == cells[:, 2], 400, 100)
    model = estimator("logistic", weight_kind="frequency")
    selection = model.fit(cells[:, :2], cells[:, 2], counts).select()
    assert selection.selected == ("x0",)
    assert selection.reference_loss == pytest.approx(
        -0.8 * np.log(0.8) - 0.2 * np.log(0.2), abs=0.01
    )


def test_hitters_keeps_a_career_total():
    X, y = datasets.hitters()
    selection = estimator(prior="horseshoe").fit(X, y).select()
    assert {"CAtBat", "CHits", "CHmRun", "CRuns", "CRBI", "CWalks"} & set(selection.selected)
    assert selection.suggested_size <= 8


def test_it_round_trips_through_plain_state_and_plots():
    X, y = table_with_levels()
    X = X.rename(columns={"w": "$a_$"})
    selection = estimator("logistic").fit(X, np.where(y > 0, "yes", "no")).select(folds=3)
    state = {
        name: value if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        for name, value in selection.to_state().items()
    }
    copy = Selection.from_state(state)
    assert repr(copy) == repr(selection)
    assert np.array_equal(copy.model.predict_proba(X), selection.model.predict_proba(X))
    assert set(copy.model.predict(X)) == {"yes", "no"}
    ax = copy.plot(Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert np.array_equal(ax.containers[0].lines[0].get_ydata(), selection.excess_loss)


def test_too_short_a_search_says_so():
    selection = estimator().fit(*simulate(n=200)).select(max_size=1)
    assert "Raise max_size" in selection.notes[0]
    assert "less well" in selection.verdict


def test_refusals():
    X, y = simulate()
    with pytest.raises(ValueError, match="method='sample'"):
        estimator(method="map").fit(X, y).select()
    with pytest.raises(ValueError, match="only 4 predictors"):
        estimator().fit(X, y).select(size=5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_column_that_is_constant_in_a_fold_keeps_the_reference_s_coefficient(form):
    X, y = simulate(n=20, beta=np.resize(SPARSE, 30))
    X[1:, :2] = [0.0, 0.3]
    result = estimator().fit(form(X), y).result_
    reference = thin(result.draws("The test"), 5, result.point)
    search = Search(result.model.take(np.arange(1, 20)), reference, result.data.encoder.groups)
    for label in (0, 1, 4):
        search.add(label)
    beta = search.projection.draws().beta
    assert np.allclose(beta[:, :2], reference.beta[:, :2])
    assert not np.allclose(beta[:, 2], reference.beta[:, 4])

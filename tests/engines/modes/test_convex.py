"""Modes of the convex models."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model

import bayesreg as br
from bayesreg.classical.paths import penalised_model
from reports import datasets
from tests.optimality import fit_map, problem, score, violation

T = np.array([[-1.0], [0.0], [1.0]]), np.array([0.0, 1.0, 5.0])
PRIORS = {
    "lasso": (br.Laplace, 1.0, 0.0),
    "ridge": (br.Normal, 0.0, 1.0),
    "elastic_net": (br.ElasticNet, 0.5, 0.25),
}


@pytest.mark.parametrize(("lam", "slope"), [(2, 2.0), (8, 0.5), (10, 0.0), (12, 0.0)])
def test_the_laplace_mode_is_the_lasso(lam, slope):
    assert_allclose(fit_map(br.Laplace(lam), *T, standardize=False).coef_, [slope], rtol=1e-14)


def test_the_normal_mode_is_ridge():
    assert_allclose(fit_map(br.Normal(2), *T, standardize=False).coef_, [1.25], rtol=1e-14)


@pytest.mark.parametrize("layout", ["tall", "wide", "sparse tall", "sparse wide"])
@pytest.mark.parametrize("likelihood", ["gaussian", "logistic", "poisson"])
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("intercept", [True, False])
def test_modes_meet_their_optimality_conditions(layout, likelihood, prior, intercept):
    n, p = (80, 12) if "tall" in layout else (30, 90)
    x, y = problem(n, p, likelihood, density=0.4 if "sparse" in layout else 1.0)
    rng = np.random.default_rng(1)
    weights, offset, factor = rng.uniform(0.5, 3, n), rng.normal(0, 0.3, n), rng.uniform(0.5, 2, p)
    factor[5], (make, l1, l2) = 0.0, PRIORS[prior]
    given = sparse.csr_array(x) if "sparse" in layout else x
    options = {"standardize": False, "fit_intercept": intercept, "penalty_factor": factor}
    fit = fit_map(make(1.5), given, y, likelihood, weights, offset, **options)
    beta = fit.coef_.ravel()
    scores = weights * score(likelihood, y, x @ beta + fit.intercept_ + offset)
    assert violation(x, scores, beta, 1.5 * l1 * factor, 1.5 * l2 * factor, intercept) < 1e-11


@pytest.mark.parametrize("shape", [(100, 20), (25, 60)])
@pytest.mark.parametrize("ratio", [1.0, 0.3])
def test_values_and_zeros_match_scikit_learn(shape, ratio):
    x, y = problem(*shape)
    peer = linear_model.ElasticNet(10 / (2 * len(y)), l1_ratio=ratio, tol=1e-15, max_iter=10**5)
    fit = fit_map(br.ElasticNet(10, l1_ratio=ratio), x, y, standardize=False)
    assert_allclose(fit.coef_, peer.fit(x, y).coef_, atol=1e-10)
    assert_array_equal(fit.coef_ == 0, peer.coef_ == 0)
    assert 0 < np.count_nonzero(fit.coef_) < shape[1]


@pytest.mark.parametrize("shape", [(60, 8), (20, 50)])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-12, 1e12), (1e12, 1e-12), (1e-12, 1e-12)])
def test_units_change_nothing_but_units(shape, x_unit, y_unit):
    x, y = problem(*shape)
    plain = fit_map(br.Laplace(4.0), x, y, standardize=False).coef_
    scaled = fit_map(br.Laplace(4 * x_unit * y_unit), x * x_unit, y * y_unit, standardize=False)
    assert_allclose(scaled.coef_ * x_unit / y_unit, plain, rtol=1e-10)


@pytest.mark.parametrize("shape", [(60, 9), (20, 51)])
def test_columns_of_wildly_different_scales(shape):
    x, y = problem(*shape)
    units = 10.0 ** np.resize([-12, 0, 12], shape[1])
    plain = fit_map(br.Laplace(2.0), x, y, standardize=False).coef_
    mixed = fit_map(br.Laplace(2.0), x * units, y, standardize=False, penalty_factor=units)
    assert_allclose(mixed.coef_ * units, plain, rtol=1e-9)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
@pytest.mark.parametrize("shape", [(60, 8), (20, 30)])
def test_duplicates_share_one_coefficient(likelihood, shape):
    x, y = problem(*shape, likelihood)
    single = fit_map(br.Laplace(1.0), x, y, likelihood).coef_.ravel()
    tripled = fit_map(br.Laplace(1.0), np.hstack([x, x, -x]), y, likelihood).coef_.reshape(3, -1)
    assert_allclose([1, 1, -1] @ tripled, single, atol=1e-10)
    assert_allclose(np.abs(tripled).sum(), np.abs(single).sum())


@pytest.mark.parametrize("density", [1.0, 0.3])
def test_a_tiny_penalty_on_wide_data_keeps_at_most_n(density):
    x, y = problem(25, 200, density=density, correlation=0.99)
    given = x if density == 1 else sparse.csc_array(x)
    found = br.path(given, y, lams=[1e-5], standardize=False, tol=0)
    beta = found.coef[0]
    assert np.count_nonzero(beta) == 24
    assert violation(x, y - x @ beta - found.intercept, beta, 1e-5, 0.0) < 1e-6


@pytest.mark.parametrize(
    ("prior", "likelihood", "l1", "l2"),
    [
        (br.ElasticNet(2.0, l1_ratio=0.002), "gaussian", 0.004, 0.998),
        (br.Normal(2.0), "logistic", 0.0, 2.0),
    ],
)
def test_more_non_zeros_than_the_working_set_holds(prior, likelihood, l1, l2):
    x, y = problem(20, 1800, likelihood)
    fit = fit_map(prior, x, y, likelihood, standardize=False)
    beta = fit.coef_.ravel()
    assert np.count_nonzero(beta) > 1000
    assert violation(x, score(likelihood, y, x @ beta + fit.intercept_), beta, l1, l2) < 1e-9


def test_a_sketched_scan_misses_no_column():
    x, y = problem(70, 2500)
    x[0, ::7] *= 300
    found = br.path(x, y, standardize=False, n_lams=30, lam_ratio=1e-4)
    for lam, beta, intercept in zip(found.lams, found.coef, found.intercept, strict=True):
        assert violation(x, y - x @ beta - intercept, beta, lam, 0.0) < 1e-9


def test_a_sparse_design_stays_sparse():
    rng = np.random.default_rng(0)
    x = sparse.random_array((6000, 3000), density=0.002, rng=rng, format="csc")
    y = x[:, :20].sum(axis=1) + rng.normal(size=6000)
    fit_map(br.Laplace(1.0), x[:50, :100], y[:50])
    tracemalloc.start()
    fit = fit_map(br.Laplace(2.0), x, y, standardize=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.1 * 8 * 6000 * 3000
    peer = linear_model.Lasso(2.0 / 12000, tol=1e-14, max_iter=10**4).fit(x, y)
    assert_allclose(fit.coef_, peer.coef_, atol=1e-9)


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic"])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(60, 20), (30, 60)])
def test_too_few_iterations_are_reported(likelihood, kind, shape):
    x, y = problem(*shape, likelihood, correlation=0.9)
    with pytest.warns(br.ConvergenceWarning, match="max_iter"):
        fit_map(br.Laplace(0.3), kind(x), y, likelihood, max_iter=1)


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_weights_are_frequencies(likelihood):
    x, y = problem(40, 6, likelihood)
    weights = np.resize([0, 1, 2, 1], 40)
    repeated = fit_map(br.ElasticNet(3.0), x.repeat(weights, 0), y.repeat(weights), likelihood)
    weighted = fit_map(br.ElasticNet(3.0), x, y, likelihood, weights)
    assert_allclose(weighted.coef_, repeated.coef_, rtol=1e-11)
    assert_allclose(weighted.sigma_, repeated.sigma_, rtol=1e-11)


@pytest.mark.parametrize("prior", [br.Laplace, br.ElasticNet, br.AdaptiveLaplace])
def test_a_free_column_survives_a_huge_penalty(prior):
    x, y = problem(50, 2)
    fit = fit_map(prior(1e9), x, y, penalty_factor=[0, 1])
    assert_allclose(fit.coef_, [np.polyfit(x[:, 0], y, 1)[0], 0.0], rtol=1e-12)
    assert_allclose(fit.predict(x).mean(), y.mean())


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
class TestExtremes:
    def test_huge_counts_only_rescale_the_penalty(self, kind):
        x, y = problem(60, 5, "poisson")
        plain = fit_map(br.Laplace(3.0), x, y, "poisson")
        huge = fit_map(br.Laplace(3e15), kind(x), 1e15 * y, "poisson")
        assert_allclose(huge.coef_, plain.coef_, rtol=1e-9)
        assert_allclose(huge.intercept_, plain.intercept_ + np.log(1e15))

    def test_counts_over_many_orders_of_magnitude(self, kind):
        x = problem(60, 4)[0]
        y = np.round(np.exp(12 + x @ [6.0, -4.0, 0.0, 0.0]))
        fit = fit_map(br.Laplace(1.0), kind(x), y, "poisson")
        assert_allclose(fit.coef_, [6, -4, 0, 0], atol=1e-5)

    @pytest.mark.parametrize("likelihood", ["poisson", "logistic", "negative_binomial"])
    @pytest.mark.parametrize("shift", [-900.0, 900.0])
    def test_the_intercept_absorbs_an_extreme_offset(self, kind, likelihood, shift):
        x, y = problem(60, 5, likelihood)
        plain = fit_map(br.Laplace(2.0), x, y, likelihood)
        moved = fit_map(br.Laplace(2.0), kind(x), y, likelihood, offset=np.full(60, shift))
        assert_allclose(moved.coef_, plain.coef_, atol=1e-8)
        assert_allclose(moved.intercept_ + shift, plain.intercept_, atol=1e-8)

    @pytest.mark.parametrize("likelihood", ["poisson", "logistic"])
    @pytest.mark.parametrize("size", [30.0, 250.0])
    @pytest.mark.parametrize("intercept", [True, False])
    def test_a_free_column_undoes_an_extreme_offset(self, kind, likelihood, size, intercept):
        x, y = problem(60, 4, likelihood)
        options = {"penalty_factor": [0, 1, 1, 1], "fit_intercept": intercept}
        plain = fit_map(br.Laplace(2.0), x, y, likelihood, **options)
        moved = fit_map(br.Laplace(2.0), kind(x), y, likelihood, offset=size * x[:, 0], **options)
        assert_allclose(moved.coef_ + np.array([size, 0, 0, 0]), plain.coef_, atol=1e-8)

    def test_columns_whose_squares_underflow_are_refused(self, kind):
        x = -2.26e-159 * np.array([[1, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1]])
        with pytest.raises(ValueError, match="too small to square"):
            penalised_model(kind(x), [0, 0, 1, 1], "elastic_net", likelihood="poisson")

    def test_an_offset_past_the_range_of_floats_is_named(self, kind):
        x, y = problem(20, 2, "poisson")
        with pytest.raises(ValueError, match="logarithm of an exposure"):
            fit_map(br.Laplace(1.0), kind(x), y, "poisson", offset=y + 800, fit_intercept=False)

    @pytest.mark.parametrize("prior", ["lasso", "ridge"])
    def test_separable_classes_have_a_finite_mode(self, kind, prior):
        x = problem(40, 3)[0]
        y, (make, l1, l2) = 1.0 * (x[:, 0] > 0.5), PRIORS[prior]
        fit = fit_map(make(1e-6), kind(x), y, "logistic", standardize=False)
        beta = fit.coef_.ravel()
        scores = score("logistic", y, x @ beta + fit.intercept_)
        assert violation(x, scores, beta, 1e-6 * l1, 1e-6 * l2) < 1e-7


@pytest.mark.parametrize(
    ("likelihood", "peer"),
    [
        (
            "logistic",
            linear_model.LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-13),
        ),
        ("poisson", linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-13)),
    ],
)
def test_the_flat_mode_is_maximum_likelihood(likelihood, peer):
    x, y = problem(150, 5, likelihood)
    assert_allclose(fit_map("flat", x, y, likelihood).coef_.ravel(), peer.fit(x, y).coef_.ravel())


def test_wampler1_is_fitted_to_within_a_digit_of_qr():
    powers = np.vander(np.arange(21.0), 6, increasing=True)
    y = powers.sum(axis=1)
    q, r = np.linalg.qr(powers)
    by_qr = np.abs(np.linalg.solve(r, q.T @ y) - 1).max()
    fit = fit_map("flat", powers[:, 1:], y)
    assert np.abs(np.append(fit.coef_, fit.intercept_) - 1).max() < 10 * by_qr


def test_table_3_3_of_the_elements_of_statistical_learning():
    table, y, train = datasets.prostate()
    x, y = ((table - table.mean()) / table.std()).to_numpy(), y.to_numpy()
    centre = y[train].mean()
    squares = fit_map("flat", x[train], y[train])
    lasso = fit_map(br.Laplace(2 * 67 * 0.209045), x[train], y[train])
    options = {"standardize": False, "fit_intercept": False}
    ridge = fit_map(br.Normal(24.17643), x[train], y[train] - centre, **options)
    published = [
        (squares, 0, [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267], 0.521),
        (ridge, centre, [2.452, 0.420, 0.238, -0.046, 0.162, 0.227, 0.0, 0.040, 0.133], 0.492),
        (lasso, 0, [2.468, 0.533, 0.169, 0.0, 0.002, 0.094, 0.0, 0.0, 0.0], 0.479),
    ]
    for fit, level, column, test_error in published:
        assert_allclose([fit.intercept_ + level, *fit.coef_], column, atol=5e-4)
        residuals = y[~train] - level - fit.predict(x[~train])
        assert_allclose(np.mean(residuals**2), test_error, atol=5e-4)

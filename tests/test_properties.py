"""What must hold for any data: invariances, optimality, round trips and finite answers."""

import pickle
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import bayesreg as br
from bayesreg.priors import PRIORS

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
QUICK = {"draws": 40, "tune": 40, "chains": 2, "check_convergence": False, "n_jobs": 1}
MEANS = {"gaussian": lambda eta: eta, "logistic": special.expit, "poisson": np.exp}

scales = st.integers(-12, 12).map(lambda power: 10.0**power)
lams = st.sampled_from([0.1, 1.0, 7.0, 100.0])
convex_priors = st.one_of(*(st.builds(p, lam=lams) for p in (br.Normal, br.Laplace, br.ElasticNet)))


class Case(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    likelihood: str
    rng: np.random.Generator


@st.composite
def cases(draw, likelihoods=tuple(MEANS)):
    """Tall or wide data with correlated columns, in general position."""
    n, p = draw(st.integers(8, 30)), draw(st.integers(1, 40))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = rng.normal(size=(n, p)) + draw(st.sampled_from([0, 1, 3])) * rng.normal(size=(n, 1))
    signal = np.tanh(x[:, 0]) + rng.normal(size=n)
    responses = {
        "gaussian": signal,
        "logistic": 1.0 * (signal > np.median(signal)),
        "poisson": np.ceil(np.exp(signal) - np.exp(signal.min())),
    }
    likelihood = draw(st.sampled_from(likelihoods))
    return Case(x, responses[likelihood], likelihood, rng)


def estimator(prior, likelihood, **options):
    kind = br.BayesianClassifier if likelihood == "logistic" else br.BayesianRegressor
    return kind(prior, likelihood=likelihood, random_state=0, **QUICK | options)


def assert_close(actual, expected, tolerance=1e-6):
    assert_allclose(actual, expected, rtol=0, atol=tolerance * (1 + np.abs(expected).max()))


@seeded
@given(cases(), convex_priors, st.data())
def test_shifting_and_rescaling_columns_only_rescales_the_mode(case, prior, data):
    p = case.x.shape[1]
    scale = data.draw(arrays.arrays(float, p, elements=scales)) * case.rng.choice([-1, 1], p)
    shift = data.draw(st.sampled_from([0, 1, 1e3])) * case.rng.normal(size=p)
    plain = estimator(prior, case.likelihood, method="map").fit(case.x, case.y)
    moved = estimator(prior, case.likelihood, method="map").fit((case.x + shift) * scale, case.y)
    assert_close(moved.coef_ * scale, plain.coef_)
    assert_close(moved.intercept_ + (moved.coef_ * scale) @ shift, plain.intercept_)


@seeded
@given(cases(["gaussian"]), scales, scales, st.sampled_from([0, 1e3]))
def test_the_exact_posterior_follows_the_units_of_x_and_y(case, x_scale, y_scale, shift):
    plain = estimator("ridge", "gaussian").fit(case.x, case.y)
    x = (case.x + shift) * x_scale
    moved = estimator("ridge", "gaussian").fit(x, (case.y + shift) * y_scale)
    assert_close(moved.predict(x) / y_scale - shift, plain.predict(case.x))
    assert_allclose([moved.sigma_ / y_scale, moved.lam_], [plain.sigma_, plain.lam_], rtol=1e-6)


@settings(seeded, max_examples=15)
@given(cases(), st.sampled_from(["lasso", "elastic_net", "horseshoe"]), scales, scales)
def test_a_sampled_posterior_follows_the_units_of_x_and_y(case, prior, x_scale, y_scale):
    y_scale = y_scale if case.likelihood == "gaussian" else 1.0
    model, x = estimator(prior, case.likelihood, draws=500, tune=None), case.x[:, :4]
    plain = model.fit(x, case.y).summary()
    moved = model.fit(x * x_scale, case.y * y_scale).summary() * (x_scale / y_scale)
    error = np.hypot(plain.mcse_mean, moved.mcse_mean)
    assert (np.abs(moved["mean"] - plain["mean"]) < 4.5 * error).all()


@seeded
@given(cases(["gaussian"]), st.sampled_from(["ridge", "lasso", "elastic_net"]), scales, scales)
def test_a_cross_validated_mode_follows_the_units_of_x_and_y(case, prior, x_scale, y_scale):
    model = estimator(prior, "gaussian", method="map")
    expected = model.fit(case.x, case.y).coef_
    assert_close(model.fit(case.x * x_scale, case.y * y_scale).coef_ * x_scale / y_scale, expected)


@seeded
@given(cases(), convex_priors)
def test_permuting_rows_and_columns_permutes_the_mode(case, prior):
    rows, columns = map(case.rng.permutation, case.x.shape)
    model = estimator(prior, case.likelihood, method="map")
    expected = model.fit(case.x, case.y).coef_[columns]
    assert_close(model.fit(case.x[rows][:, columns], case.y[rows]).coef_, expected)


@seeded
@given(cases(["gaussian"]))
def test_permuting_rows_and_columns_permutes_the_exact_posterior(case):
    rows, columns = map(case.rng.permutation, case.x.shape)
    model = estimator("ridge", "gaussian")
    expected = model.fit(case.x, case.y).coef_[columns]
    assert_close(model.fit(case.x[rows][:, columns], case.y[rows]).coef_, expected, 1e-9)


@settings(seeded, max_examples=100)
@given(cases(), convex_priors, st.booleans(), st.booleans(), st.booleans())
def test_every_mode_meets_its_optimality_conditions(case, prior, intercept, standardize, as_sparse):
    (n, p), rng = case.x.shape, case.rng
    x = case.x * (rng.random((n, p)) < 0.8) * rng.choice([0.1, 1, 10], p)
    weights, offset, factor = rng.integers(1, 4, n), rng.normal(size=n) / 2, rng.uniform(0.5, 2, p)
    model = estimator(prior, case.likelihood, method="map", penalty_factor=factor)
    model.set_params(fit_intercept=intercept, standardize=standardize)
    model.fit(sparse.csr_array(x) if as_sparse else x, case.y, weights, offset)

    def spread(values):
        return np.sqrt(np.diag(np.atleast_2d(np.cov(values.T, fweights=weights, ddof=0))))

    scale = spread(x) if standardize else np.ones(p)
    mix = spread(case.y - offset) if standardize and case.likelihood == "gaussian" else 1.0
    l1, l2 = {"ridge": (0, 1), "lasso": (1, 0), "elastic_net": (0.5 * mix, 0.25)}[prior.name]
    score = weights * (case.y - MEANS[case.likelihood](model.intercept_ + x @ model.coef_ + offset))
    beta = model.coef_ * scale
    pull = 2 * (score @ x) / scale - 2 * prior.lam * l2 * factor * beta
    bound = prior.lam * l1 * factor
    violation = np.where(beta == 0, np.abs(pull) - bound, np.abs(pull - bound * np.sign(beta)))
    assert violation.max() < 1e-6 * n
    assert abs(score.sum()) < 1e-6 * n if intercept else model.intercept_ == 0


@settings(seeded, max_examples=12)
@given(
    cases(),
    st.sampled_from(["ridge", "lasso", "horseshoe"]),
    st.booleans(),
    st.lists(st.text(max_size=6), min_size=5, max_size=5, unique=True),
)
def test_saving_and_pickling_change_nothing(tmp_path_factory, case, prior, as_mode, names):
    method = "map" if as_mode and prior != "horseshoe" else "sample"
    kind = pd.Categorical(np.resize(np.array(names[2:], object), len(case.y)))
    table = pd.DataFrame({names[0]: case.x[:, 0], names[1]: kind})
    fit = estimator(prior, case.likelihood, method=method).fit(table, case.y)
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    fit.save(path)
    for restored in (br.load(path), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(restored.predict(table), fit.predict(table))
        pd.testing.assert_frame_equal(restored.summary(), fit.summary(), check_exact=True)
        if method == "sample":
            assert_array_equal(restored.predict_interval(table), fit.predict_interval(table))


@st.composite
def awkward_data(draw):
    """Tiny tables of any numeric type, full of ties, zeros and extreme values."""
    n, p = draw(st.sampled_from([6, 4, 8, 3, 2, 1])), draw(st.integers(1, 5))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))

    def values(shape):
        dtype = np.dtype(draw(st.sampled_from([np.float64, np.float32, np.int64, np.uint8, bool])))
        finite = arrays.from_dtype(dtype, allow_nan=False, allow_infinity=False)
        pool = [*range(draw(st.sampled_from([3, 2, 6, 1]))), *draw(st.lists(finite, max_size=3))]
        return rng.choice(np.array(pool, dtype), shape)

    return values((n, p)), values(n)


LINE = np.arange(6.0)


@settings(seeded, max_examples=300)
@given(
    awkward_data(),
    st.sampled_from(sorted(PRIORS)),
    st.sampled_from(
        ["gaussian", "gaussian", "student_t", "logistic", "poisson", "negative_binomial"]
    ),
    st.sampled_from(["sample", "map"]),
    st.booleans(),
    st.booleans(),
)
@example((np.ones((1, 2)), np.ones(1)), "lasso", "gaussian", "sample", False, True)
@example((np.ones((6, 2)), LINE), "lasso", "gaussian", "sample", True, True)
@example((np.ones((6, 2)), LINE), "lasso", "gaussian", "map", True, True)
@example((np.zeros((6, 1)), LINE), "horseshoe", "poisson", "sample", False, True)
@example((LINE[:, None], 2 * LINE), "lasso", "gaussian", "sample", True, True)
@example((LINE[:, None], 2 * LINE), "lasso", "student_t", "map", True, True)
def test_any_finite_input_gives_a_finite_result_or_a_clear_error(
    data, prior, likelihood, method, intercept, standardize
):
    x, y = data
    y = y > np.sort(y)[(len(y) - 1) // 2] if likelihood == "logistic" else y
    before = x.copy(), y.copy()
    model = estimator(prior, likelihood, method=method)
    model.set_params(fit_intercept=intercept, standardize=standardize)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", br.ConvergenceWarning)
            model.fit(x, y)
        assert np.isfinite([*model.coef_, model.intercept_, model.sigma_]).all()
        assert np.isfinite(model.predict(x)).all()
        assert method == "map" or np.isfinite(model.predict_interval(x)).all()
    except ValueError as error:
        assert_is_our_own(error)
    assert_array_equal(x, before[0])
    assert_array_equal(y, before[1])


def assert_is_our_own(error):
    """A library's complaint about an intermediate array is no use to a user."""
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    ours = trace.tb_frame.f_globals["__name__"].startswith("bayesreg.")
    if not (ours and str(error).endswith(".")):
        raise error


@seeded
@given(cases(), st.sampled_from(["ridge", "lasso"]), st.sampled_from(["sample", "map"]), st.data())
def test_the_callers_arrays_are_never_changed_and_may_be_read_only(case, prior, method, data):
    layout = data.draw(st.sampled_from([np.ascontiguousarray, np.asfortranarray, sparse.csc_array]))
    x, (n, p) = layout(case.x), case.x.shape
    weights, offset, factor = np.ones(n), case.rng.normal(size=n), case.rng.uniform(1, 2, p)
    held = [x.data, x.indices, x.indptr] if sparse.issparse(x) else [x]
    held += [case.y, weights, offset, factor]
    copies, writeable = [array.copy() for array in held], data.draw(st.booleans())
    for array in held:
        array.flags.writeable = writeable
    model = estimator(prior, case.likelihood, method=method, penalty_factor=factor)
    model.set_params(prior__lam=3.0).fit(x, case.y, weights, offset)
    assert np.isfinite(model.predict(x, offset)).all()
    for array, copy in zip(held, copies, strict=True):
        assert_array_equal(array, copy)

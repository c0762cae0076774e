import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.linear_model import LinearRegression

import bayesreg as br
from bayesreg.classical.collinearity import collinearity_of
from bayesreg.data.rows import Rows
from reports import datasets


def standardised(X):
    x = np.asarray(X, dtype=float)
    return (x - x.mean(axis=0)) / x.std(axis=0)


def noise(n, p):
    return np.random.default_rng([n, p]).standard_normal((n, p))


@pytest.fixture(scope="module")
def X():
    return datasets.diabetes()[0] * np.geomspace(1e-3, 1e3, 10) + 1.0


def test_spectrum_is_the_svd_of_the_standardised_columns(X):
    found, z = br.collinearity(X), standardised(X)
    np.testing.assert_allclose(found.singular_values, np.linalg.svd(z, compute_uv=False))
    scaled = found.directions * found.singular_values
    np.testing.assert_allclose(scaled @ scaled.T, z.T @ z, atol=1e-8)
    assert found.condition_number == pytest.approx(np.linalg.cond(z))
    assert list(found.directions.index) == list(X.columns)


def test_vif_comes_from_regressing_each_column_on_the_others(X):
    z = pd.DataFrame(standardised(X), columns=X.columns)
    for name, vif in br.collinearity(X).vif.items():
        others = z.drop(columns=name)
        r2 = LinearRegression().fit(others, z[name]).score(others, z[name])
        assert vif == pytest.approx(1 / (1 - r2))


def test_the_cholesterol_measures_make_up_the_near_dependence(X):
    (dependence,) = br.collinearity(X).dependences
    assert dependence.columns[:4] == ("tc", "ldl", "hdl", "ltg")
    assert not {"age", "sex", "bmi", "map", "glu"} & set(dependence.columns)


def test_a_small_but_needed_term_is_part_of_a_near_dependence():
    x = noise(200, 5)
    x[:, 4] = x[:, 0] + 0.01 * x[:, 1] + 1e-4 * x[:, 4]
    (dependence,) = br.collinearity(x).dependences
    assert set(dependence.columns) == {"x0", "x1", "x4"}


@pytest.mark.parametrize("standardize", [True, False])
def test_ridge_quantities_match_the_matrix_formulas(standardize):
    x = noise(40, 4) @ noise(4, 4) * [1, 10, 0.1, 3]
    found, lam = br.collinearity(x, standardize=standardize), 7.0
    centred = x - x.mean(axis=0)
    gram = centred.T @ centred
    smoother = np.linalg.solve(gram + lam * np.diag(x.var(axis=0) ** standardize), centred.T)
    assert found.df(lam) == pytest.approx(np.trace(smoother @ centred))
    variance = found.variance(lam, sigma=2.0)
    np.testing.assert_allclose(variance["ridge"], 4 * np.diag(smoother @ smoother.T))
    np.testing.assert_allclose(variance["least_squares"], 4 * np.diag(np.linalg.inv(gram)))
    augmented = np.vstack([centred / x.std(axis=0) ** standardize, np.sqrt(lam) * np.eye(4)])
    assert found.condition_at(lam) == pytest.approx(np.linalg.cond(augmented))
    assert found.condition_number == pytest.approx(np.linalg.cond(standardised(x)))


def test_duplicated_and_constant_columns_are_named():
    X = pd.DataFrame(noise(50, 4), columns=list("abcd"))
    found = br.collinearity(X.assign(one=1.0, copy=3 - 2 * X["a"], total=X["b"] + X["c"]))
    assert (found.constant, found.rank, found.condition_number) == (("one",), 4, np.inf)
    assert sorted(found.dependences) == [(np.inf, ("a", "copy")), (np.inf, ("b", "c", "total"))]
    assert list(found.vif.index[np.isfinite(found.vif)]) == ["d"]
    assert found.vif["d"] == pytest.approx(br.collinearity(X).vif["d"])
    assert np.isfinite(found.variance(1.0)["ridge"]).all()
    assert "Exact dependence: 'a', 'copy'" in repr(found)


def test_a_wide_design_lists_only_proportional_columns():
    x = noise(20, 500)
    x[:, 7] = -3 * x[:, 400]
    found = br.collinearity(x)
    assert found.rank == 19
    assert found.dependences == [(np.inf, ("x7", "x400"))]
    assert np.isinf(found.vif).all()
    expected = np.linalg.svd(standardised(x), compute_uv=False)[:19]
    np.testing.assert_allclose(found.singular_values, expected)
    assert found.df(0) == 19


def test_a_category_is_no_dependence_by_itself():
    X = pd.DataFrame({"x": noise(60, 1)[:, 0], "kind": np.tile(list("abc"), 20)})
    contrasts = np.tile([[1, 0], [0, 1], [-1, -1]], (20, 1))
    expected = np.linalg.svd(standardised(np.c_[X["x"], contrasts]), compute_uv=False)
    fit = (
        br.BayesianRegressor("ridge", draws=10, check_convergence=False)
        .fit(X, noise(60, 2)[:, 0])
        .result_
    )
    for found in (br.collinearity(X), collinearity_of(fit.model.problem, fit.data.encoder.groups)):
        np.testing.assert_allclose(found.singular_values, expected)
        assert not found.dependences


def test_weights_are_frequencies_and_sparse_input_is_the_same():
    x, weights = np.maximum(noise(30, 3), 0), np.arange(30) % 4
    expected = br.collinearity(np.repeat(x, weights, axis=0)).singular_values
    for given in (x, sparse.csr_array(x)):
        np.testing.assert_allclose(br.collinearity(given, weights).singular_values, expected)


def test_many_rows_are_read_once(monkeypatch):
    passes, blocks = [], Rows._blocks
    monkeypatch.setattr(Rows, "_blocks", lambda *given: passes.append(1) or blocks(*given))
    x = noise(50_000, 8)
    assert br.collinearity(x).condition_number == pytest.approx(np.linalg.cond(standardised(x)))
    assert len(passes) == 1


def test_dask_input_is_the_same(X):
    import dask.array
    import dask.dataframe

    for lazy in (dask.dataframe.from_pandas(X, 3), dask.array.from_array(X.to_numpy(), (150, 10))):
        np.testing.assert_allclose(br.collinearity(lazy).vif, br.collinearity(X).vif)


def test_bad_input_is_named(X):
    with pytest.raises(ValueError, match="Every column of X is constant"):
        br.collinearity(np.ones((5, 2)))
    with pytest.raises(ValueError, match="bmi"):
        br.collinearity(X.assign(bmi=np.nan))
    with pytest.raises(ValueError, match=r"2D|two-dim"):
        br.collinearity(np.arange(5.0))
    with pytest.raises(ValueError, match="lam must be"):
        br.collinearity(X).df(-1)


def test_plots_draw_the_numbers_on_the_callers_axes(X):
    found = br.collinearity(X.rename(columns={"tc": "$a_$"}))
    left, right = Figure().subplots(1, 2)
    assert found.plot(50.0, ax=left) is left
    np.testing.assert_allclose(left.lines[0].get_ydata(), found.singular_values)
    found.plot_variance(50.0, ax=right)
    np.testing.assert_allclose(right.lines[0].get_xdata(), np.sort(found.vif))
    left.figure.draw_without_rendering()

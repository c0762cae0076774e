import pickle

import arviz as az
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import bayesreg as br
from bayesreg import plots
from tests.simulation import estimator

RNG = np.random.default_rng(0)
N = 53
X, OFFSET = RNG.normal(size=(N, 3)), RNG.normal(size=N) / 4
WEIGHTS, Y = RNG.uniform(1, 2, N), X[:, 0] + RNG.normal(size=N)
COUNTS = RNG.poisson(np.exp(Y / 2))
PLANTED = np.concatenate([X.ravel(), Y, Y - OFFSET, OFFSET, WEIGHTS, WEIGHTS / WEIGHTS.mean()])


def contents(path):
    """Return a file's arrays, and how many of the rows' values are in its bytes or its text."""
    arrays = []
    with h5py.File(path) as file:
        file.visititems(lambda _, x: arrays.append(x[()]) if isinstance(x, h5py.Dataset) else None)
    raw = path.read_bytes()
    found = sum(v.tobytes() in raw or repr(abs(float(v)))[:12].encode() in raw for v in PLANTED)
    return arrays, found


CASES = {
    "lasso": (estimator(prior="lasso"), X, Y),
    "closed form": (estimator(prior="flat"), X, Y),
    "mode": (estimator(prior="lasso", method="map"), X, Y),
    "sparse": (estimator(), sparse.csr_array(X), Y),
    "dask": (estimator(), da.from_array(X, 20), da.from_array(Y, 20)),
    "dask folds": (estimator(method="map"), da.from_array(X, 20), da.from_array(Y, 20)),
    "counts": (estimator("poisson"), X, COUNTS),
    "classes": (estimator("logistic"), X, Y > 0),
}


@pytest.mark.parametrize(("model", "x", "y"), CASES.values(), ids=CASES)
def test_no_value_of_any_row_is_in_the_file(model, x, y, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesreg.data.reduced.SAMPLE_ROWS", N - 3)
    model.fit(x, y, WEIGHTS, OFFSET)
    if model.method == "sample":
        model.loo(refit=False), model.select(folds=2), model.idata_
    model.save(tmp_path / "fit.nc")
    arrays, found = contents(tmp_path / "fit.nc")
    assert found == 0
    assert not [array.shape for array in arrays if {N, N - 3} & set(array.shape)]
    # The search does find the rows where they are.
    model.save(tmp_path / "fit.nc", data=True)
    assert contents(tmp_path / "fit.nc")[1] >= X.size


@pytest.fixture(scope="module")
def fit():
    model = estimator().fit(pd.DataFrame(X, columns=["a", "b", "c"]), Y, offset=OFFSET)
    model.select(folds=2)
    return model


@pytest.fixture
def loaded(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return br.load(tmp_path / "fit.nc")


@pytest.mark.parametrize(
    "action",
    [
        lambda model: model.loo(),
        lambda model: model.select(),
        lambda model: br.compare({"a": model, "b": model}),
        lambda model: model.save("again.nc", data=True),
        lambda model: plots.prior_posterior(model, "a"),
        lambda model: model.result_.model,
        lambda model: model.result_.data.source.moments(products=False),
    ],
)
def test_whatever_needs_the_rows_names_the_option(loaded, action, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"needs the training rows.*data=True.*--save-data"):
        action(loaded)


def test_a_fit_without_rows_still_serves(fit, loaded, tmp_path):
    for model in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert_array_equal(*(m.predict_draws(X, OFFSET) for m in (model, fit)))
        assert_array_equal(*(m.selection_.model.predict(X, OFFSET) for m in (model, fit)))
    with pytest.raises(ValueError, match="fitted with an offset"):
        loaded.predict(X)
    assert loaded.idata_.posterior["beta"].equals(fit.idata_.posterior["beta"])
    assert set(loaded.idata_.children) == {"posterior"}
    assert "data=True" in loaded.idata_.attrs["note"]
    with az.from_netcdf(tmp_path / "fit.nc") as tree:
        assert len(az.summary(tree, var_names="beta")) == 3
    assert loaded.fit(X, Y).loo().n_data_points == N


def test_its_report_says_what_is_left_out_and_gives_no_pass(loaded, tmp_path):
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    expected = "checked only in part", "data=True", "Which predictors are enough?", "+ offset"
    assert all(text in page for text in expected)
    assert "How well does it predict?" not in page


def test_a_mode_without_rows_keeps_its_chosen_penalty_for_pymc(tmp_path):
    estimator(method="map").fit(X, Y).save(tmp_path / "fit.nc")
    assert "tau" not in br.load(tmp_path / "fit.nc").to_pymc(X, Y).named_vars


def test_only_true_keeps_the_rows(fit, tmp_path):
    with pytest.raises(ValueError, match="data must be True or False"):
        fit.save(tmp_path / "fit.nc", data="no")

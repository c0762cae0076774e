"""One use of each dependency. `make test-lowest` runs these with the oldest that are allowed."""

import subprocess
import sys

import arviz as az
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from numpy.testing import assert_allclose

import bayesreg as br

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.normal(size=200), "town": RNG.choice(["north", "south"], 200)})
Y = (2 * X["a"] + (X["town"] == "south") + RNG.normal(size=200)).rename("y")


@pytest.fixture(scope="module")
def fit():
    return br.BayesianRegressor("lasso", random_state=0).fit(X, Y)


def test_a_fit_and_its_leave_one_out_agree_with_arviz(fit):
    assert_allclose(fit.coef_, [2, 1], atol=0.3)
    assert fit.loo().elpd == pytest.approx(az.loo(fit.idata_).elpd, abs=0.5)


def test_a_report_and_a_saved_file(fit, tmp_path):
    fit.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "town[south]" in page
    assert "could not be computed" not in page
    fit.save(tmp_path / "fit.nc")
    assert_allclose(br.load(tmp_path / "fit.nc").predict(X), fit.predict(X))


def test_the_pymc_engine(fit):
    nuts = br.BayesianRegressor("lasso", engine="pymc", random_state=0).fit(X, Y)
    assert_allclose(nuts.coef_, fit.coef_, atol=0.03)


def test_dask_on_a_cluster(fit):
    lazy = dd.from_pandas(X.assign(y=Y), npartitions=3)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with Client(n_workers=1, processes=False, **local):
        found = br.BayesianRegressor("lasso", random_state=0).fit(lazy[list(X)], lazy["y"])
        assert_allclose(found.predict(lazy).compute(), fit.predict(X), atol=0.05)


def test_the_command_line(tmp_path):
    def run(command):
        arguments = [sys.executable, "-m", "bayesreg", *command.split()]
        result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    X.assign(y=Y).to_csv(tmp_path / "data.csv", index=False)
    assert "--target" in run("fit --help")
    assert "town[south]" in run("fit data.csv --target y --prior ridge --save fit.nc")
    assert len(run("predict fit.nc data.csv").splitlines()) == 201

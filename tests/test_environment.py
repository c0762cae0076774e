"""Fits beside other threads, in a read-only install, and under Ctrl-C."""

import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_info

import bayesreg as br
from bayesreg import fitting

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 30))
Y = X[:, 0] + rng.normal(size=200)
QUICK = {"draws": 200, "check_convergence": False, "random_state": 0}


def blas_threads():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}


def test_a_fit_leaves_no_random_streams_behind():
    def streams():
        gc.collect()
        return sum(type(each) is np.random.SeedSequence for each in gc.get_objects())

    model = br.BayesianRegressor(**QUICK).fit(X, Y)
    before = streams()
    model.fit(X, Y)
    assert streams() <= before


def test_a_small_fit_holds_blas_at_one_thread(monkeypatch):
    seen, find_mode = [], fitting.find_mode
    monkeypatch.setattr(
        fitting, "find_mode", lambda *a: (seen.append(threadpool_info()), find_mode(*a))[1]
    )
    br.BayesianRegressor("ridge", method="map").fit(X, Y)
    assert {pool["num_threads"] for pool in seen[0] if pool["user_api"] == "blas"} == {1}


def test_fits_from_several_threads_equal_the_same_fits_one_by_one():
    jobs = [
        (br.BayesianRegressor("lasso", **QUICK), Y),
        (br.BayesianRegressor("horseshoe", **QUICK), Y),
        (br.BayesianRegressor("ridge", **QUICK), Y),
        (br.BayesianRegressor("lasso", method="map", **QUICK), Y),
        (br.BayesianClassifier("lasso", **QUICK), Y > 0),
    ]

    def run(job):
        return clone(job[0]).fit(X, job[1]).coef_

    expected, limits = list(map(run, jobs)), blas_threads()
    with ThreadPoolExecutor(5) as pool:
        assert_array_equal(list(pool.map(run, 2 * jobs)), 2 * expected)
    assert blas_threads() == limits


@pytest.mark.parametrize(
    ("options", "y"),
    [
        ({"n_jobs": 1}, Y),
        ({"n_jobs": 2}, Y),
        ({"likelihood": "poisson"}, np.round(np.exp(Y / 2))),
    ],
)
def test_ctrl_c_stops_a_long_fit_and_leaves_nothing_running(options, y, ctrl_c_raises):
    model = br.BayesianRegressor(**QUICK | options).fit(X, y)
    expected, limits, threads = model.coef_, blas_threads(), set(threading.enumerate())
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    start = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.set_params(tune=10**7).fit(X, y)
    finally:
        timer.cancel()
        timer.join()
    assert time.process_time() - start < 4
    assert set(threading.enumerate()) <= threads
    assert blas_threads() == limits
    assert model.coef_ is expected
    assert_array_equal(model.set_params(tune=None).fit(X, y).coef_, expected)


def test_a_read_only_install_fits(tmp_path):
    package = tmp_path / "bayesreg"
    shutil.copytree(Path(br.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Permissions do not bind root. A file in the place of each cache folder stops anyone.
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    home = tmp_path / "home"
    home.touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
    before = sorted(tmp_path.rglob("*"))
    script = """
import bayesreg as br
fit = br.BayesianRegressor(br.Laplace(lam=2.0), method="map", standardize=False)
print(br.__file__, fit.fit([[-1], [0], [1]], [0, 1, 5]).coef_[0].round(9), sep="\\n")
"""
    result = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=environment | {"HOME": str(home)},
        capture_output=True,
        text=True,
    )
    assert result.stdout.splitlines() == [str(package / "__init__.py"), "2.0"], result.stderr
    assert sorted(tmp_path.rglob("*")) == before

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import bayesreg as br
from bayesreg.engines.peak import fit_demand
from bayesreg.support import memory

GB = 10**9


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((50, 4000), {"prior": "ridge", "draws": 1000}),
        ((50, 4000), {"draws": 200}),
        ((50, 4000), {"draws": 200, "penalty_factor": {"x0": 0}}),
        ((50, 4000), {"draws": 200, "likelihood": "logistic"}),
        ((50, 4000), {"draws": 20, "tune": None}),
        ((100, 5000), {"likelihood": "student_t"}),
        ((100_000, 20), {}),
        ((50_000, 10), {"likelihood": "logistic"}),
        ((800, 400), {"likelihood": "logistic"}),
        ((600, 900), {"prior": "ridge"}),
        ((300, 10_000), {"prior": br.Normal(lam=1.0), "method": "map"}),
        ((200, 10_000), {"method": "map"}),
    ],
    ids=str,
)
def test_the_estimate_is_near_the_measured_peak(shape, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, 0] + rng.normal(size=len(X))
    y = 1.0 * (y > 0) if options.get("likelihood") == "logistic" else y
    quick = {"draws": 8, "tune": 8, "check_convergence": False, "n_jobs": 1, "random_state": 0}
    model = br.BayesianRegressor(**quick | options).fit(X, y)
    # The first fit has done any compiling, which would count too.
    tracemalloc.start()
    fit = model.fit(X, y).result_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    unfitted = fit.specification.bind(fit.data)
    assert 0.7 < 8 * fit_demand(unfitted, fit.settings, fit.data.rows).floats / peak < 1.25


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces these limits.")
@pytest.mark.parametrize(("limit", "used", "flag"), [("AS", "vms", "-v"), ("DATA", "data", "-d")])
def test_a_ulimit_refuses_a_doomed_fit_at_once_and_the_remedy_fits(limit, used, flag):
    script = f"""
import resource, time, numpy as np, psutil, bayesreg as br
X = np.random.default_rng(0).normal(size=(100, 50_000))
model = br.BayesianRegressor("ridge", n_jobs=1)
model.fit(X[:, :200], X[:, 0])
cap = psutil.Process().memory_info().{used} + 10**9
resource.setrlimit(resource.RLIMIT_{limit}, (cap, cap))
start = time.thread_time()
try:
    model.fit(X, X[:, 0])
except MemoryError as error:
    print(time.thread_time() - start < 1, error)
print(model.set_params(draws=100).fit(X, X[:, 0]).coef_.argmax())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    refusal, largest = result.stdout.splitlines()
    assert refusal.startswith("True A fit to 100 rows and 50,000 columns, with 4,000 draws, needs")
    assert f"ulimit {flag}" in refusal
    assert "fewer draws" in refusal
    assert largest == "0"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has cgroups.")
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/job",
            {
                "pod/job/memory.max": "max",
                "pod/memory.max": GB,
                "pod/memory.stat": f"anon {GB // 2}\nfile {GB // 2}",
            },
        ),
        (
            "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n0::/",
            {"memory/memory.limit_in_bytes": GB, "memory/memory.stat": f"total_rss {GB // 2}"},
        ),
    ],
    ids=["v2, set on a parent", "v1, seen from inside"],
)
def test_a_container_s_limit_counts_less_what_is_in_use(monkeypatch, tmp_path, membership, files):
    for name, content in {"self": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    memory.require_memory(0.49 * GB / 8, "This", "Do less.")
    with pytest.raises(MemoryError, match=r"0.51 GB, and 0.50 GB is left of the container's limit"):
        memory.require_memory(0.51 * GB / 8, "This", "Do less.")

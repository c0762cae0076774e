"""The path benchmark's own duality gap, and its comparisons at a small size."""

import numpy as np
import pytest

import bayesreg as br
from benchmarks import path_peers, paths
from tests.optimality import problem


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic", "poisson"])
def test_the_gap_tells_a_solution_from_a_near_miss(likelihood):
    x, y = problem(60, 8, likelihood)
    found = br.path(x, y, standardize=False, likelihood=likelihood, n_lams=10, tol=0)
    task = path_peers.Lasso(x, y, likelihood, found.lams)
    assert abs(task.gap(found.coef, found.intercept)) < 1e-12
    assert task.gap(1.01 * found.coef, found.intercept) > path_peers.GAP


def test_a_missing_peer_is_shown_as_not_run(monkeypatch):
    monkeypatch.setattr(path_peers, "has_glmnet", lambda: False)
    x, y = problem(60, 8)
    rows = list(paths.compare("small", x - x.mean(axis=0), y, "gaussian", 0.0))
    assert [row.task for row in rows] == ["path", "lasso CV", "ridge CV"]
    assert rows[0].notes["glmnet"] == "not run"
    assert max(rows[0].gaps.values()) <= path_peers.GAP
    assert np.isfinite([row.ratio for row in rows]).all()

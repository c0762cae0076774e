"""The joint-distribution test notices a term that is dropped from a move's source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayesreg
from tests.engines.mcmc.joint import LIMIT

MUTANTS = [
    ("proposals", "gain += score * score *", "gain += 0 *", "sweep", "laplace"),
    ("proposals", "return math.log(hastings)", "return 0.0", "sweep", "horseshoe"),
    ("scales", " + len(u) * growth * t", "", "rescale", "laplace_lam"),
    ("scales", "sum_log1p(odds, 1.0 / SIGNAL) + ", "", "rescale", "horseshoe"),
    ("scales", "(move.theta - move.sigma) * t -", "-move.sigma * t -", "rescale3", "slab"),
    ("proposals", "max(state.v[j], state.proposals[j])", "state.v[j]",
     "sweep", "slab", "negligible"),
    ("block", "1.0 + OVERRELAXATION, data", "1.0, data", "block", "laplace"),
    ("quadratic", " - math.log(volume)", "", "sweep", "horseshoe", "paired"),
    ("augmented", "np.sqrt(weights)", "np.ones(4)", "augment", "laplace", "wide", "student_t"),
    ("block", "lower[j, j] += 1.0 / v[j]", "pass", "block", "horseshoe"),
    ("collapsed", " + normal(rng)))", "))", "batch", "laplace", "wide"),
    ("add_delete_swap", " * (count + adding)", "", "swap", "horseshoe", "wide"),
    ("add_delete_swap", "math.log(_chance(work, i) / _chance(work, j))", "0",
     "swap", "slab", "wide"),
    ("coordinates", "mismatch + drift + ", "", "sweep", "slab", "tall", "poisson"),
    ("coordinates", "if not gain + rng", "if not rng", "sweep", "slab", "negligible", "poisson"),
    ("hamiltonian", "0.5 * restoring * theta[j]", "0", "hamiltonian", "slab", "tall", "logistic"),
    ("mass", "z / mass.roots[j]", "z",
     "hamiltonian", "laplace", "sparse levels", "logistic"),
    ("jumps", " + np.log(stretch).sum()", "", "jump", "laplace", "tall", "logistic"),
    ("jumps", " + np.log1p(-slab * v)", "", "jump", "learned", "tall", "logistic"),
]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: f"{mutant[0]}-{mutant[3]}")
def test_a_term_dropped_from_the_source_is_caught(mutant, tmp_path):
    module, term, replacement, *case = mutant
    package = Path(bayesreg.__file__).parent
    shutil.copytree(package, tmp_path / "bayesreg", ignore=shutil.ignore_patterns("__pycache__"))
    source = next((tmp_path / "bayesreg" / "engines" / "mcmc").rglob(f"{module}.py"))
    text = source.read_text(encoding="utf-8")
    assert text.count(term) == 1
    source.write_text(text.replace(term, replacement), encoding="utf-8")
    script = f"from tests.engines.mcmc.joint import *; print(abs(z_scores(Case(*{case}))[0]).max())"
    environment = {**os.environ, "PYTHONPATH": str(package.parent)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert float(output) > LIMIT

"""Each step of the sampler leaves the posterior unchanged, and the test notices when not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bayesreg
from tests.engines.gibbs.joint import LIMIT, PRIORS, Case, z_scores

CASES = [
    *(Case("sweep", prior) for prior in ("laplace", "elastic", "adaptive", "horseshoe", "slab")),
    Case("sweep", "laplace", "wide"),
    Case("sweep", "horseshoe", "sparse"),
    Case("sweep", "horseshoe", "paired"),
    Case("sweep", "slab", "paired", "logistic"),
    Case("block", "horseshoe"),
    *(Case("rescale", prior) for prior in PRIORS),
    *(Case(f"rescale{k}", "laplace", "wide") for k in range(3)),
    *(Case(f"rescale{k}", "slab", "wide") for k in range(6)),
    Case("rescale3", "slab", "wide", "logistic"),
    Case("sweep", "horseshoe", "faint"),
    Case("rescale", "horseshoe", "sparse"),
    *(Case("batch", p, "wide") for p in ("laplace", "laplace_lam", "laplace_tau", "elastic_lam")),
    *(Case("exchange", prior, "wide") for prior in ("horseshoe", "horseshoe_tau", "slab")),
    *(
        Case(step, "slab", "tall", likelihood)
        for step in ("sweep", "glide", "rescale")
        for likelihood in ("logistic", "poisson", "negative_binomial", "student_t")
    ),
    Case("rescale", "laplace", "tall", "student_t"),
    Case("glide", "laplace", "wide", "logistic"),
    Case("borrow", "laplace", "wide", "student_t"),
    Case("borrow", "slab", "wide", "student_t"),
    Case("sweep", "slab", "faint", "poisson"),
    Case("sweep", "slab", "sparse", "logistic"),
    Case("plain", "slab", "sparse", "logistic"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_step_keeps_the_joint_distribution(case):
    z, moved = z_scores(case)
    assert moved > 0.5
    assert np.abs(z).max() < LIMIT


def drop_jacobian_of_tau(chain):
    chain.priors = chain.priors._replace(tau=chain.priors.tau._replace(power=0.0))


def drop_jacobian_of_shape(chain):
    chain.priors = chain.priors._replace(shape=chain.priors.shape._replace(power=1.0))


def drop_two_rows(chain):
    chain.data = chain.data._replace(dof=chain.data.dof - 2)


def drop_slab(chain):
    chain.priors.parameters[:] = 0.0


@pytest.mark.parametrize(
    ("case", "corrupt"),
    [
        (Case("rescale", "laplace"), drop_jacobian_of_tau),
        (Case("rescale", "laplace_lam"), drop_two_rows),
        (Case("batch", "laplace", "wide"), drop_jacobian_of_tau),
        (Case("exchange", "horseshoe", "wide"), drop_two_rows),
        (Case("sweep", "slab"), drop_slab),
        (Case("sweep", "slab", "tall", "logistic"), drop_slab),
        (Case("rescale", "slab", "tall", "student_t"), drop_jacobian_of_shape),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_term_dropped_from_the_target_is_caught(case, corrupt):
    assert np.abs(z_scores(case, corrupt=corrupt)[0]).max() > LIMIT


MUTANTS = [
    ("proposals", "pull * pull * (new - old) / (before * after) +", "", "sweep", "laplace"),
    ("proposals", "return math.log(tilt)", "return 0.0", "sweep", "horseshoe"),
    ("scales", " + len(u) * growth * t", "", "rescale", "laplace_lam"),
    ("scales", "sum_log1p(odds, 1.0 / SIGNAL) + ", "", "rescale", "horseshoe"),
    ("scales", "(move[THETA] - move[SIGMA]) * t -", "-move[SIGMA] * t -", "rescale3", "slab"),
    ("proposals", "max(state.v[j], state.scratch[0, j])", "state.v[j]", "sweep", "slab", "faint"),
    ("block", "1.0 + OVERRELAXATION, data", "1.0, data", "block", "laplace"),
    ("quadratic", " - math.log(volume)", "", "sweep", "horseshoe", "paired"),
    ("augmented", "np.sqrt(weights)", "np.ones(4)", "borrow", "laplace", "wide", "student_t"),
    ("block", "lower[j, j] += 1.0 / v[j]", "pass", "block", "horseshoe"),
    ("collapsed", " + normal(rng)))", "))", "batch", "laplace", "wide"),
    ("exchange", " * (count + switching_on)", "", "exchange", "horseshoe", "wide"),
    ("exchange", "math.log(_chance(work, i) / _chance(work, j))", "0", "exchange", "slab", "wide"),
    ("coordinates", "mismatch + drift + ", "", "sweep", "slab", "tall", "poisson"),
    ("coordinates", "if not gain + rng", "if not rng", "sweep", "slab", "faint", "poisson"),
    ("hamiltonian", "0.5 * restoring * theta[j]", "0", "glide", "slab", "tall", "logistic"),
]  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: f"{mutant[0]}-{mutant[3]}")
def test_a_term_dropped_from_the_source_is_caught(mutant, tmp_path):
    module, term, replacement, *case = mutant
    package = Path(bayesreg.__file__).parent
    shutil.copytree(package, tmp_path / "bayesreg", ignore=shutil.ignore_patterns("__pycache__"))
    source = tmp_path / "bayesreg" / "engines" / "gibbs" / f"{module}.py"
    text = source.read_text(encoding="utf-8")
    assert text.count(term) == 1
    source.write_text(text.replace(term, replacement), encoding="utf-8")
    script = (
        f"from tests.engines.gibbs.joint import *; print(abs(z_scores(Case(*{case}))[0]).max())"
    )
    environment = {**os.environ, "PYTHONPATH": str(package.parent)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert float(output) > LIMIT

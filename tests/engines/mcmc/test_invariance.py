"""Each step of the sampler leaves the posterior unchanged, and the test notices when not."""

import numpy as np
import pytest

from tests.engines.mcmc.joint import LIMIT, PRIORS, Case, z_scores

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
    *(Case(f"rescale{k}", "learned", "wide", "logistic") for k in (4, 5)),
    *(Case(step, "learned", "tall", "logistic") for step in ("sweep", "rescale")),
    *(Case("jump", p, d, "logistic") for p in ("laplace", "learned") for d in ("tall", "wide")),
    Case("jump", "adaptive", "tall", "negative_binomial"),
    *(Case(step, p, "levels") for step in ("sweep", "rescale") for p in ("elastic", "horseshoe")),
    Case("batch", "laplace", "wide levels"),
    Case("swap", "horseshoe", "wide levels"),
    *(
        Case(step, "learned", "sparse levels", "logistic")
        for step in ("sweep", "hamiltonian", "rescale")
    ),
    Case("jump", "learned", "levels", "logistic"),
    Case("rescale", "learned_tau", "tall", "logistic"),
    Case("sweep", "horseshoe", "negligible"),
    Case("rescale", "horseshoe", "sparse"),
    *(Case("batch", p, "wide") for p in ("laplace", "laplace_lam", "laplace_tau", "elastic_lam")),
    *(Case("swap", prior, "wide") for prior in ("horseshoe", "horseshoe_tau", "slab")),
    *(
        Case(step, "slab", "tall", likelihood)
        for step in ("sweep", "hamiltonian", "rescale")
        for likelihood in ("logistic", "poisson", "negative_binomial", "student_t")
    ),
    Case("rescale", "laplace", "tall", "student_t"),
    Case("hamiltonian", "laplace", "wide", "logistic"),
    Case("augment", "laplace", "wide", "student_t"),
    Case("augment", "slab", "wide", "student_t"),
    Case("sweep", "slab", "negligible", "poisson"),
    Case("sweep", "slab", "sparse", "logistic"),
    Case("plain", "slab", "sparse", "logistic"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_step_keeps_the_joint_distribution(case):
    z, moved = z_scores(case)
    # A jump's modes are described with no sight of y here, so it is accepted less often.
    assert moved > (0.2 if case.step == "jump" else 0.5)
    assert np.abs(z).max() < LIMIT


def drop_jacobian_of_tau(chain):
    chain.priors.taus["power"][-1] = 0.0


def drop_jacobian_of_shape(chain):
    chain.priors = chain.priors._replace(shape=chain.priors.shape._replace(power=1.0))


def drop_jacobian_of_slab(chain):
    chain.priors = chain.priors._replace(slab_width=chain.priors.slab_width._replace(power=0.0))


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
        (Case("swap", "horseshoe", "wide"), drop_two_rows),
        (Case("sweep", "slab"), drop_slab),
        (Case("sweep", "slab", "tall", "logistic"), drop_slab),
        (Case("rescale", "slab", "tall", "student_t"), drop_jacobian_of_shape),
        (Case("rescale", "learned", "tall", "logistic"), drop_jacobian_of_slab),
        (Case("rescale", "laplace", "levels"), drop_jacobian_of_tau),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_a_term_dropped_from_the_target_is_caught(case, corrupt):
    assert np.abs(z_scores(case, corrupt=corrupt)[0]).max() > LIMIT

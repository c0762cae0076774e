"""The check of relative weights, against the classical sandwich and on true precisions."""

import re

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

from bayesreg.data.intake import read_dataset
from bayesreg.engines import dispatch
from bayesreg.engines.settings import Settings
from bayesreg.evaluation.misfit.sandwich import understated_errors
from bayesreg.likelihoods import as_likelihood
from bayesreg.model import Specification
from bayesreg.priors import as_prior
from tests.simulation import LIKELIHOODS, simulate


def check(x, y, weights, likelihood="gaussian", prior="flat", **options):
    data = read_dataset(x, y, weights, **options)
    model = Specification(as_prior(prior), as_likelihood(likelihood)).bind(data)
    posterior = dispatch.sample(model, Settings(0, draws=500, n_jobs=1))
    return understated_errors(model.with_rows(data.rows), posterior)


def survey(n, spread=1.0, seed=1):
    return np.random.default_rng(seed).lognormal(sigma=spread, size=n)


def ratio(message):
    return float(re.search(r"up to ([\d.]+) times", message)[1])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_ratio_is_that_of_the_classical_sandwich(form):
    (x, y), w = simulate(n=1000), survey(1000)
    design = np.column_stack([x, np.ones(1000)])
    bread = np.linalg.inv(design.T * w @ design)
    residual = y - design @ bread @ design.T @ (w * y)
    sandwich = bread @ (design.T * (w * residual) ** 2 @ design) @ bread
    expected = np.sqrt(np.diag(sandwich) / np.diag(bread) / np.mean(w * residual**2)).max()
    message = check(form(x), y, w)
    assert ratio(message) == pytest.approx(expected, rel=0.12)
    assert "'x0'" in message


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_survey_weights_are_noticed_under_every_likelihood(likelihood):
    assert "too narrow" in check(*simulate(likelihood, 1000), survey(1000), likelihood, "ridge")


def test_a_sample_of_the_rows_stands_for_them_all():
    (x, y), w = simulate(n=40_000), survey(40_000, 0.8)
    found = check(da.from_array(x, (10_000, 4)), y, w)
    assert ratio(found) == pytest.approx(np.exp(0.8**2 / 2), rel=0.2)


@pytest.mark.parametrize(
    ("n", "p", "prior"), [(25, 3, "flat"), (200, 8, "flat"), (30, 60, "ridge")]
)
def test_true_precisions_raise_no_alarm(n, p, prior):
    alarms = 0
    for seed in range(150):
        rng, w = np.random.default_rng([seed, n]), survey(n, 1.5, seed)
        x = rng.normal(size=(n, p))
        alarms += bool(check(x, x[:, 0] + rng.normal(size=n) / np.sqrt(w), w, prior=prior))
    assert alarms <= 1


def test_a_significant_but_small_gap_is_let_pass():
    assert not check(*simulate(n=20_000), survey(20_000, 0.4))


def test_frequencies_are_not_checked():
    assert not check(*simulate(n=1000), survey(1000), weight_kind="frequency")

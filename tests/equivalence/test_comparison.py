"""The comparison passes on correct models, and fails on models that are broken on purpose."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import signal

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.engines import dispatch
from bayesreg.engines.pymc import build
from bayesreg.engines.settings import Settings
from bayesreg.equivalence import sampled
from bayesreg.equivalence.classical import Classical
from bayesreg.equivalence.modes import ModeChecks
from bayesreg.likelihoods import LIKELIHOODS
from bayesreg.model import Specification
from bayesreg.priors import PRIORS


def simulate(n=40, p=4, likelihood="gaussian"):
    rng = np.random.default_rng(2)
    x = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    y = LIKELIHOODS[likelihood]().draw(rng, 1 + x[:, 0] - 0.5 * x[:, 1], 0.5, 4.0)
    return x * np.linspace(1, 9, p) + 3, y


def failures(result):
    return set(result.table.loc[result.table["verdict"] == "FAIL", "check"])


def mode_checks(prior, likelihood, data):
    model = Specification(prior, LIKELIHOODS[likelihood]()).bind(data)
    modes = [dispatch.find_mode(model, Settings(0, "map", engine)) for engine in ("pymc", "native")]
    checks = ModeChecks("", Classical.of(model, data.factor), *modes)
    checks.against_solvers()
    return checks


@pytest.fixture(scope="module")
def default():
    x, y = simulate()
    table = pd.DataFrame(x).add_prefix("x").assign(kind=["a", "b"] * 20, constant=1.0)
    return br.check_equivalence(table, y)


def test_a_table_passes_with_a_telling_lam(default):
    assert default.passed, default
    assert len(default.fits) == 8
    assert default.table["verdict"].value_counts().to_dict() == {"pass": 17, "info": 1}
    assert sum("No lam was given" in note for note in default.notes) == 2
    assert not any("too weak" in note for note in default.notes)


def test_it_reads_well_in_a_terminal_and_a_notebook(default):
    marked = replace(default, notes=("<script>\x1b",))
    assert str(marked).startswith("Passed all 17 checks")
    assert max(map(len, str(marked).splitlines())) <= 100
    assert "\x1b" not in str(marked)
    assert "<table" in marked._repr_html_()
    assert "<script>" not in marked._repr_html_()


def test_wide_weighted_data_with_an_unpenalised_column_pass():
    x, y = simulate(12, 30)
    options = {"sample_weight": np.linspace(0.5, 2, 12), "offset": np.linspace(0, 1, 12)}
    result = br.check_equivalence(x, y, prior="ridge", penalty_factor=np.arange(30) % 29, **options)
    assert result.passed, result


@pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
class TestShortRuns:
    @pytest.mark.parametrize(
        ("prior", "caught"),
        [
            ("ridge", {"Normal posterior mean (NUTS) vs ridge", "Normal MAP (PyMC) vs ridge"}),
            (
                "lasso",
                {
                    "Laplace posterior, native vs NUTS: means",
                    "Laplace MAP, PyMC vs native: values",
                    "Laplace MAP, PyMC vs scikit-learn: values",
                    "Laplace MAP (PyMC): optimality conditions",
                },
            ),
        ],
    )
    def test_a_prior_scale_off_by_two_is_caught(self, prior, caught, monkeypatch):
        density = PRIORS[prior].pymc_density

        def doubled(self, name, sigma, tau, context):
            return density(self, name, sigma, 2 * tau, context)

        monkeypatch.setattr(PRIORS[prior], "pymc_density", doubled)
        result = br.check_equivalence(*simulate(), prior=prior, draws=200)
        assert not result.passed
        assert result.verdict.startswith("Failed")
        assert caught <= failures(result)

    def test_a_penalised_intercept_is_caught(self, monkeypatch):
        observe = build._observe_squares

        def penalising(model, beta, alpha, sigma):
            pm.Potential("mistake", -model.prior.lam * alpha**2 / (2 * sigma**2))
            observe(model, beta, alpha, sigma)

        monkeypatch.setattr(build, "_observe_squares", penalising)
        x, y = simulate()
        result = br.check_equivalence(x - x.mean(axis=0), y, 5.0, prior="ridge", draws=200)
        assert {"Normal MAP (PyMC) vs ridge", "Normal posterior mean (NUTS) vs ridge"} <= failures(
            result
        )

    def test_few_draws_and_a_weak_penalty_are_owned_up_to(self):
        result = br.check_equivalence(*simulate(), 1e-3, prior="ridge", draws=100)
        assert not result.passed
        assert result.verdict.startswith("Inconclusive")
        assert any("too weak to tell ridge from least squares" in note for note in result.notes)

    def test_labels_go_through_a_logistic_comparison(self):
        x, y = simulate(likelihood="logistic")
        labels = np.where(y, "yes", "no")
        result = br.check_equivalence(x, labels, prior="lasso", likelihood="logistic", draws=200)
        assert not failures(result), result


@pytest.mark.parametrize("likelihood", ["gaussian", "logistic", "poisson", "negative_binomial"])
@pytest.mark.parametrize(
    "prior", [br.Normal(6), br.Laplace(6), br.ElasticNet(6, l1_ratio=0.7), br.Flat()], ids=repr
)
def test_convex_modes_match_scikit_learn(prior, likelihood):
    offset = None if likelihood == "logistic" else np.linspace(-0.3, 0.3, 60)
    data = read_dataset(*simulate(60, 5, likelihood), np.linspace(0.5, 2, 60), offset)
    checks = mode_checks(prior, likelihood, data).checks
    assert {check.verdict for check in checks} == {"pass"}, checks
    compared = any("scikit-learn" in check.check for check in checks)
    assert compared == (likelihood != "negative_binomial")


def test_a_lasso_that_is_not_unique_is_compared_by_objective_and_fit():
    x, y = simulate()
    found = mode_checks(br.Laplace(6), "gaussian", read_dataset(np.hstack([x, 2 * x[:, :1]]), y))
    assert {check.verdict for check in found.checks} == {"pass"}, found.checks
    kinds = {check.check.split(": ")[1] for check in found.checks}
    assert kinds == {"objective", "fitted values", "optimality conditions"}


def test_correct_chains_fail_a_table_less_than_once_in_a_hundred():
    rng, tables, size = np.random.default_rng(0), 400, 10
    noise = rng.standard_normal((tables * size, 4, 550))
    draws = signal.lfilter([1.0], [1.0, -0.5], noise)[..., 50:]
    z = sampled.against_value(draws, np.zeros(len(draws))).z
    assert z.std() == pytest.approx(1, abs=4 / np.sqrt(2 * len(z)))
    assert np.mean(np.abs(z).reshape(tables, size).max(axis=1) > sampled.threshold(size)) < 0.01


def test_a_wrong_spread_is_seen_where_the_means_agree():
    first, second = np.random.default_rng(0).standard_normal((2, 1, 4, 1000))
    assert abs(sampled.in_mean(first, 1.2 * second).z[0]) < sampled.threshold(1)
    assert abs(sampled.in_spread(first, 1.2 * second).z[0]) > sampled.threshold(100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": -1.0}, "positive"),
        ({"prior": "horseshoe", "lam": 1.0}, "not convex"),
        ({"likelihood": "student_t"}, "not convex"),
        ({"prior": br.Laplace(tau=1.0)}, "in place of tau"),
        ({"prior": br.Laplace(2.0), "lam": 3.0}, "only one"),
        ({"prior": "flat", "lam": 1.0}, "no penalty"),
    ],
)
def test_what_cannot_be_compared_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        br.check_equivalence(*simulate(), **options)

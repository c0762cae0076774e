"""`to_pymc` against the hand-written models, and the NumPy linker against PyTensor's own."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.engines.pymc.build import build_model, write
from bayesreg.engines.pymc.linker import link
from bayesreg.likelihoods import LIKELIHOODS
from bayesreg.model import Specification
from bayesreg.priors import PRIORS
from models import horseshoe, lasso, ridge, varying_intercept


def data_for(likelihood):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((30, 4))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    return x, LIKELIHOODS[likelihood]().draw(rng, x[:, 0], 1.0, 5.0)


def random_point(model):
    rng = np.random.default_rng(1)
    return {value.name: rng.normal(0, 0.5, value.type.shape) for value in model.value_vars}


def evaluate(model, point, *outputs):
    function = link(model.value_vars, outputs)
    return function(*[point[value.name] for value in model.value_vars])


@pytest.mark.parametrize("likelihood", sorted(LIKELIHOODS))
@pytest.mark.parametrize("plain", [ridge, lasso, horseshoe])
def test_log_density_is_that_of_the_hand_written_model(plain, likelihood):
    x, y = data_for(likelihood)
    try:
        theirs = plain.build(x, y, likelihood)
    except ValueError as error:
        if "no likelihood called" not in str(error):
            raise
        pytest.skip("models/ does not write this likelihood out.")
    point = random_point(theirs)
    [beta] = theirs.replace_rvs_by_values([theirs["beta"]])
    expected, beta = evaluate(theirs, point, theirs.logp(), beta)

    prior = PRIORS[plain.__name__.removeprefix("models.")]()
    ours = build_model(Specification(prior, LIKELIHOODS[likelihood]()).bind(read_dataset(x, y)))
    point |= {"theta": beta, "alpha": point["intercept"]}
    point |= {f"theta_{name}": point.get(name) for name in ("z", "local_log__", "slab_log__")}
    assert evaluate(ours, point, ours.logp())[0] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("rows", [3, 30])
def test_the_summary_has_the_density_of_the_rows(rows, fit_intercept):
    x, y = data_for("gaussian")
    weights, offset = np.linspace(0.5, 2, rows), np.linspace(-1, 1, rows)
    data = read_dataset(3 * x[:rows] + 1, y[:rows], weights, offset, penalty_factor=[1, 0, 2, 1])
    model = Specification(br.Laplace(), br.Gaussian(), fit_intercept=fit_intercept).bind(data)
    full, summary = (write(model, summarise).pymc for summarise in (False, True))
    point = random_point(full)
    [expected], [found] = (evaluate(each, point, each.logp()) for each in (full, summary))
    assert found == pytest.approx(expected, rel=1e-12)


def test_to_pymc_has_coefficients_in_the_users_units():
    x, y = data_for("gaussian")
    x = np.column_stack([x * [1, 10, 100, 0.1] + 5, np.ones(30)])
    model = br.BayesianRegressor(br.Laplace(2.0), method="map").fit(x, y).to_pymc(x, y)
    point = random_point(model)
    outputs = model.replace_rvs_by_values([model["beta"], model["intercept"]])
    beta, intercept = evaluate(model, point, *outputs)

    assert model.named_vars_to_dims["beta"] == ("feature",)
    z = (x[:, :4] - x[:, :4].mean(axis=0)) / x[:, :4].std(axis=0)
    np.testing.assert_allclose(intercept + x @ beta, point["alpha"] + z @ point["theta"])
    assert beta[4] == 0


def test_a_prior_goes_into_a_users_model_in_one_line():
    x, y = data_for("gaussian")
    model = varying_intercept.build(x, y, np.arange(30) % 3)
    point = {value.name: np.full((4,) * value.ndim, 0.3) for value in model.value_vars}
    scale = np.exp(point["sigma_log__"] + point["beta_tau_log__"])
    [found] = evaluate(model, point, model.logp(model["beta"]))
    assert found == pytest.approx(np.sum(-np.abs(point["beta"]) / scale - np.log(2 * scale)))
    assert isinstance(model, pm.Model)


@pytest.mark.parametrize(
    ("prior", "likelihood"), list(zip(sorted(PRIORS), 2 * sorted(LIKELIHOODS), strict=False))
)
def test_the_linker_agrees_with_pytensor(prior, likelihood):
    data = read_dataset(*data_for(likelihood))
    model = build_model(Specification(PRIORS[prior](), LIKELIHOODS[likelihood]()).bind(data))
    density, point = model.logp(), list(random_point(model).values())
    outputs = [density, *pt.grad(density, model.value_vars)]
    expected = pytensor.function(model.value_vars, outputs, mode="FAST_COMPILE")(*point)
    for found, wanted in zip(link(model.value_vars, outputs)(*point), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-10, strict=True)

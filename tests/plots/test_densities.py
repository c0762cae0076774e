import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import integrate, special, stats

import bayesreg as br
from bayesreg.priors import PRIORS
from reports import datasets


def horseshoe(b):
    return np.exp(b**2 / 2) * special.exp1(b**2 / 2) / np.sqrt(2 * np.pi**3)


def elastic(b):
    return np.exp(-abs(b) / 2 - b**2 / 4)


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (br.Normal(lam=4.0), stats.norm(scale=0.5).pdf),
        ("lasso", stats.laplace.pdf),
        (br.Laplace(lam=1.0), stats.laplace(scale=2).pdf),
        ("adaptive_lasso", lambda b: (1 + abs(b) / 3) ** -4 / 2),
        ("elastic_net", lambda b: elastic(b) / (2 * integrate.quad(elastic, 0, np.inf)[0])),
        ("horseshoe", horseshoe),
        (br.Normal(tau=br.HalfCauchy(1.0)), horseshoe),
        (br.Normal(tau=br.GammaPrecision(2.0, 2.0)), stats.t(4).pdf),
    ],
    ids=lambda value: "" if callable(value) else str(value),
)
def test_densities_match_their_closed_forms(prior, density, ax):
    found = br.plots.prior_densities({"prior": prior}, ax)["prior"].loc[0.3:3]
    # A normal density at b is at most 0.25/b, which bounds the error of a mean of 20,000.
    error = 0.125 / found.index / np.sqrt(20_000)
    assert (abs(found - density(found.index.to_numpy())) < 4 * error).all()


def test_every_proper_prior_is_drawn_by_default(ax):
    table = br.plots.prior_densities(ax=ax, log=True)
    assert set(table) == {name for name, prior in PRIORS.items() if prior.penalises}
    assert [line.get_label() for line in ax.lines] == list(table)
    with pytest.raises(ValueError, match="improper"):
        br.plots.prior_densities("flat", ax)


def test_prior_and_posterior_are_in_the_users_units(ax):
    X, y, _ = datasets.prostate()
    X = X[["lcavol", "age"]].rename(columns={"age": "$a_$"})
    model = br.BayesianRegressor(
        br.Normal(lam=30.0), sigma=0.7, penalty_factor=[1, 4], draws=20_000, random_state=0
    )
    table = br.plots.prior_posterior(model.fit(X, y), "$a_$", ax)
    precision = 30.0 * np.diag([1, 4] * X.var(ddof=0))
    prior = stats.norm(scale=0.7 / np.sqrt(precision[1, 1]))
    np.testing.assert_allclose(table["prior"], prior.pdf(table.index), rtol=0.01)
    spread = 0.7 * np.sqrt(np.linalg.inv(96 * X.cov() + precision)[1, 1])
    expected = stats.norm(model.coef_[1], spread).pdf(table.index)
    per_draw = 1 / (80_000 * np.diff(table.index)[0])
    assert (
        abs(table["posterior"] - expected) < 4.5 * np.sqrt(expected * per_draw) + per_draw
    ).all()
    ax.figure.draw_without_rendering()


def test_a_learned_scale_is_shown_before_and_after(ax):
    fit = br.BayesianRegressor("ridge", random_state=0).fit(*datasets.diabetes())
    table = br.plots.prior_posterior(fit, "bmi", ax)
    assert list(table) == ["posterior", "prior", "prior at the learned τ"]
    # The half-Cauchy prior of τ makes a spike at zero, which the data rule out.
    assert table["prior"].max() > 2 * table["prior at the learned τ"].max()


def test_what_cannot_be_drawn_is_named(ax):
    X, y = datasets.diabetes()
    X = X[["bmi", "map"]].assign(one=1.0)
    model = br.BayesianRegressor(br.Normal(lam=1.0), penalty_factor=[0, 1, 1], draws=50)
    with pytest.raises(ValueError, match="Call fit first"):
        br.plots.prior_posterior(model, "bmi", ax)
    model.fit(X, y)
    for predictor, cause in [
        ("bmi", "flat"),
        ("one", "constant"),
        ("x", "no pred"),
        (3, "no pred"),
    ]:
        with pytest.raises(ValueError, match=cause):
            br.plots.prior_posterior(model, predictor, ax)
    with pytest.raises(ValueError, match="method='sample'"):
        br.plots.prior_posterior(model.set_params(method="map").fit(X, y), "map", ax)

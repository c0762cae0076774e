"""Converted penalties give the same fit in scikit-learn, and in glmnet (see reference/glmnet.R)."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as peers

import bayesreg as br
from tests.optimality import problem

GLMNET = json.loads((Path(__file__).parent / "reference" / "glmnet.json").read_text())
TIGHT = {"tol": 1e-13, "max_iter": 10**5}
SAGA = {"solver": "saga", "random_state": 0, **TIGHT}


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize(
    ("prior", "likelihood", "peer"),
    [
        ("lasso", "gaussian", peers.Lasso(**TIGHT)),
        ("ridge", "gaussian", peers.Ridge()),
        ("elastic_net", "gaussian", peers.ElasticNet(**TIGHT)),
        ("lasso", "logistic", peers.LogisticRegression(**SAGA)),
        ("ridge", "logistic", peers.LogisticRegression(**SAGA)),
        ("elastic_net", "logistic", peers.LogisticRegression(**SAGA)),
        ("ridge", "poisson", peers.PoissonRegressor(solver="newton-cholesky", **TIGHT)),
        ("lasso", "poisson", peers.PoissonRegressor(**TIGHT)),
        ("elastic_net", "poisson", peers.PoissonRegressor(**TIGHT)),
    ],
)
def test_scikit_learn_gives_the_same_fit(prior, likelihood, peer):
    x, y = problem(70, 8, likelihood)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    facts = {"n": 70, "prior": prior, "likelihood": likelihood, "y_scale": y.std()}
    theirs = br.convert_penalty(6.0, target="sklearn", **facts)
    ours = br.path(x, y, prior, [6.0], likelihood=likelihood, tol=0)
    assert_allclose(ours.coef[0], peer.set_params(**theirs).fit(x, y).coef_.ravel(), atol=1e-9)
    value = theirs.pop("alpha")
    back = br.convert_penalty(value, source="sklearn", **facts, **theirs)
    assert_allclose([back["lam"], back.get("l1_ratio", 0.5)], [6.0, 0.5])


@pytest.mark.parametrize("fit", GLMNET["fits"], ids=lambda fit: f"{fit['family']}-{fit['alpha']}")
def test_glmnet_gives_the_same_path(fit):
    y, weights, offset = np.array(GLMNET["y"][fit["family"]]), GLMNET["weights"], GLMNET["offset"]
    likelihood = fit["family"].replace("binomial", "logistic")
    prior = {1: br.Laplace(), 0: br.Normal()}.get(fit["alpha"], br.ElasticNet())
    ours = br.convert_penalty(
        fit["lambda"],
        n=sum(weights),
        source="glmnet",
        prior=prior.name,
        likelihood=likelihood,
        l1_ratio=fit["alpha"],
        y_scale=float(np.cov(y - offset, fweights=weights, ddof=0)) ** 0.5,
    )
    lams, data = ours.pop("lam"), {"sample_weight": weights, "offset": offset}
    found = br.path(
        GLMNET["x"], y, prior.set_params(**ours), lams, likelihood=likelihood, tol=0, **data
    )
    assert_allclose(found.coef, fit["coef"], atol=1e-8)
    assert_allclose(found.intercept, fit["intercept"], atol=1e-8)
    assert_array_equal(found.coef == 0, np.equal(fit["coef"], 0))


def test_glmnets_units():
    assert br.convert_penalty(2, n=3, target="glmnet") == pytest.approx(
        {"lambda": 1 / 3, "alpha": 1}
    )
    ridge = br.convert_penalty(2, n=3, target="glmnet", prior="ridge", y_scale=6)
    assert ridge == pytest.approx({"lambda": 4, "alpha": 0})
    with pytest.raises(ValueError, match="y_scale"):
        br.convert_penalty(2, n=3, target="glmnet", prior="ridge")

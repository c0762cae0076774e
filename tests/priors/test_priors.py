import numpy as np
import pytest
from scipy import integrate

import bayesreg as br
from bayesreg.priors import Context


def context(n=100, p=20, **options):
    return Context(n, np.ones(p), np.full(p, 1.0), **options)


@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (br.Normal(), lambda u: np.exp(-(u**2) / 2)),
        (br.Laplace(), lambda u: np.exp(-u)),
        (br.ElasticNet(l1_ratio=0.3), lambda u: np.exp(-0.3 * u - 0.35 * u**2)),
        (br.AdaptiveLaplace(tail=3), lambda u: (1 + u / 3) ** -4),
    ],
)
def test_the_default_scale_gives_the_linear_predictor_the_variance_of_the_noise(prior, density):
    moments = [integrate.quad(lambda u, k=k: u**k * density(u), 0, np.inf)[0] for k in (0, 2)]
    even = (20 * moments[1] / moments[0]) ** -0.5
    continuous, link = (prior.default_hyperprior(context(has_sigma=b)) for b in (True, False))
    assert (type(continuous), type(link)) == (br.HalfCauchy, br.HalfStudentT)
    assert (continuous.scale, link.scale) == pytest.approx((even, 5 * even), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "n", "p", "nonzero"),
    [({}, 100, 8, 4), ({}, 50, 200, 5), ({}, 400, 200, 10), ({"expected_nonzero": 3}, 50, 20, 3)],
)
def test_the_horseshoe_scale_is_piironen_and_vehtaris(options, n, p, nonzero):
    prior, expected = br.Horseshoe(**options), nonzero / (p - nonzero) / np.sqrt(n)
    assert prior.default_hyperprior(context(n, p)).scale == pytest.approx(expected)
    logistic = context(n, p, has_sigma=False, pseudo_sigma=2.0)
    assert prior.default_hyperprior(logistic).scale == pytest.approx(2 * expected)


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (br.Laplace(lam=-1), "lam must be a finite positive"),
        (br.Laplace(lam=0), "prior='flat'"),
        (br.Normal(lam=np.nan), "lam must be a finite positive"),
        (br.Normal(lam=1, tau=1), "not both"),
        (br.ElasticNet(l1_ratio=1.5), "between 0 and 1"),
        (br.Horseshoe(slab_scale=0), "slab_scale"),
        (br.Horseshoe(expected_nonzero=3), "below the number of penalised columns"),
        (br.AdaptiveLaplace(tail=2), "tail must be above 2"),
        ("lassoo", "prior must be one of"),
    ],
)
def test_parameters_that_define_no_prior_are_named(prior, message):
    x = np.random.default_rng(0).normal(size=(20, 4))
    with pytest.raises(ValueError, match=message):
        br.BayesianRegressor(prior).fit(x[:, :3], x[:, 3])

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from scipy.interpolate import RectBivariateSpline
from sklearn.linear_model import LinearRegression

import bayesreg as br
from reports import datasets


@pytest.fixture(scope="module")
def data():
    return datasets.prostate()[:2]


def draw(prior, X, y, first="lcavol", second="svi", **options):
    fit = br.BayesianRegressor(prior, **{"method": "map", **options}).fit(X, y)
    return br.plots.geometry(fit, first, second, Figure().add_subplot())


@pytest.mark.parametrize(
    "prior",
    [
        br.Normal(lam=60.0),
        br.Laplace(lam=30.0),
        br.ElasticNet(lam=30.0),
        br.AdaptiveLaplace(lam=8.0),
    ],
    ids=repr,
)
def test_the_mode_is_the_best_fit_on_the_boundary(prior, data):
    found = draw(prior, *data, penalty_factor=[1, 1, 1, 1, 1.5, 1, 1, 1])
    rss = RectBivariateSpline(found.rss.columns, found.rss.index, found.rss.T)
    best = found.boundary.iloc[rss.ev(*found.boundary.to_numpy().T).argmin()]
    np.testing.assert_allclose(best, found.points.loc["mode"], atol=1e-6)


@pytest.mark.parametrize(("prior", "order"), [(br.Normal(lam=60.0), 2), (br.Laplace(lam=30.0), 1)])
def test_the_region_is_a_disc_or_a_diamond(prior, order, data):
    found = draw(prior, *data)
    size = np.linalg.norm(found.points.loc["mode"], order)
    np.testing.assert_allclose(np.linalg.norm(found.boundary, order, axis=1), size, rtol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_contours_are_the_weighted_rss_about_least_squares(form, data):
    x, y, weights = data[0][["lcavol", "svi"]].to_numpy(), data[1], 1 + np.arange(97) % 3
    model = br.BayesianRegressor(br.Laplace(lam=30.0), method="map", standardize=False)
    found = br.plots.geometry(model.fit(form(x), y, weights), ax=Figure().add_subplot())
    expected = LinearRegression().fit(x, y, weights).coef_
    np.testing.assert_allclose(found.points.loc["least squares"], expected)
    residual = y - x @ [found.rss.columns[3], found.rss.index[150]]
    residual -= np.average(residual, weights=weights)
    assert found.rss.iloc[150, 3] == pytest.approx(weights @ residual**2)


def test_draws_come_with_their_mean_and_the_mode(data):
    X = data[0].rename(columns={"lcp": "$a_$"})
    found = draw(br.Laplace(lam=40.0), X, data[1], second="$a_$", method="sample", random_state=0)
    assert found.points.loc["mode", "$a_$"] == 0 < found.points.loc["posterior mean", "$a_$"]
    error = found.draws.std() / np.sqrt(400)
    assert (abs(found.draws.mean() - found.points.loc["posterior mean"]) < 4 * error).all()
    found.ax.figure.draw_without_rendering()


def test_a_mode_at_the_origin_and_duplicated_columns_can_be_drawn(data):
    X, y = data
    assert not draw(br.Laplace(lam=1e6), X, y).boundary.to_numpy().any()
    twins = draw("ridge", X.assign(svi=X["lcavol"]), y, method="sample", random_state=0)
    assert np.isfinite(twins.rss.to_numpy()).all()
    assert twins.points.loc["mode", "svi"] == pytest.approx(twins.points.loc["mode", "lcavol"])


def test_what_has_no_such_picture_is_refused(data):
    X, y = data
    with pytest.raises(ValueError, match="two different"):
        draw(br.Normal(lam=1.0), X, y, second="lcavol")
    with pytest.raises(ValueError, match="need a Gaussian"):
        draw(br.Normal(lam=1.0), X, y.round().abs(), likelihood="poisson")
    with pytest.raises(ValueError, match="no mode"):
        draw("horseshoe", X, y, method="sample", draws=10, check_convergence=False)

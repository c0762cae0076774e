import arviz as az
import numpy as np
import pytest

import bayesreg as br
from tests.simulation import estimator, simulate

X, Y = simulate(n=100)


def test_the_table_is_arviz_s_with_verdicts():
    fits = {
        "noise": estimator().fit(X[:, 2:], Y),
        "all": estimator().fit(X, Y),
        "true": estimator().fit(X[:, :2], Y),
    }
    table = br.compare(fits)
    theirs = az.compare({name: fit.loo() for name, fit in fits.items()}, round_to="none")
    assert list(table.index) == list(theirs.index)
    for column in ("rank", "elpd", "se", "p", "elpd_diff", "dse"):
        assert np.allclose(table[column].abs(), theirs[column].astype(float).abs())
    best = table.index[0]
    assert list(table.verdict) == [
        "best, but within noise",
        f"within noise of {best}",
        f"worse than {best}",
    ]
    assert br.compare({name: fits[name] for name in ("noise", "true")}).verdict["true"] == "best"


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda y: estimator().fit(X[1:], y[1:]), "100 and 99 rows"),
        (lambda y: estimator().fit(X, y[::-1]), "same order"),
        (lambda y: estimator().fit(X, y, np.full(100, 2.0)), "weights differ"),
        (lambda y: estimator("poisson").fit(X, y), "different units"),
        (lambda y: estimator(method="map").fit(X, y), "'b' needs posterior draws"),
        (lambda y: estimator(), "'b' is not a fitted"),
    ],
)
def test_what_cannot_be_compared_is_refused(other, message):
    y = np.round(np.abs(Y))
    with pytest.raises(ValueError, match=message):
        br.compare({"a": estimator().fit(X, y), "b": other(y)})


def test_one_fit_is_no_comparison():
    with pytest.raises(ValueError, match="at least two"):
        br.compare({"a": estimator().fit(X, Y)})

import numpy as np
import pandas as pd
import pytest

import bayesreg as br
from bayesreg.engines import surrogate
from bayesreg.evaluation.misfit import find_misfits
from tests.simulation import estimator, years


def test_the_other_columns_are_checked_without_decomposing_the_levels(monkeypatch):
    (X, y), rng, widths = years(1500, noise_columns=5), np.random.default_rng(1), []
    level = rng.integers(220, size=len(y))
    table = pd.DataFrame(X).rename(columns=str).assign(level=pd.Categorical(level))
    y = y + rng.normal(0, 0.3, 220)[level]
    fit = estimator(prior=br.Normal(lam=300.0), method="map").fit(table, y).result_

    def linearise(model, point, original=surrogate.linearise):
        widths.append(model.problem.p)
        return original(model, point)

    monkeypatch.setattr(surrogate, "linearise", linearise)
    [message] = find_misfits(fit.model, fit.estimate, fit.data.rows, scale_is_given=False)
    assert "ridge prior suppresses a signal in '0'" in message
    assert set(widths) == {X.shape[1]}


@pytest.mark.parametrize("numeric", [[], ["x"]])
def test_overdispersion_is_told_from_level_effects(numeric):
    rng = np.random.default_rng(0)
    level, x = rng.integers(220, size=2000), rng.normal(size=2000)
    table = pd.DataFrame({"level": pd.Categorical(level), "x": x})[["level", *numeric]]
    mean = np.exp(2 + rng.normal(0, 0.7, 220)[level])
    fit = estimator("poisson", chains=1, draws=100, tune=100)
    assert not fit.fit(table, rng.poisson(mean)).result_.misfits
    with pytest.warns(br.ModelWarning, match="over-dispersed"):
        fit.fit(table, rng.poisson(mean * rng.gamma(2, 0.5, 2000)))

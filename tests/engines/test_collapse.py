import numpy as np
import pytest

import bayesreg as br


@pytest.mark.parametrize("engine", ["native", "pymc"])
def test_neither_engine_reports_the_mode_that_calls_every_row_an_outlier(engine):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 30)), rng.normal(size=12)
    model = br.BayesianRegressor(
        br.Laplace(5.0), likelihood="student_t", method="map", engine=engine
    )
    with pytest.raises(ValueError, match="no useful mode"):
        model.fit(x, y)

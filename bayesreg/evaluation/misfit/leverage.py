"""Rows of high leverage that capture even a heavy-tailed fit.

With enough of them, the posterior prefers a wide σ to calling them all outliers.
"""

import numpy as np

from bayesreg.engines import surrogate
from bayesreg.engines.inliers import is_searchable
from bayesreg.engines.starts.robust import OUTLYING, trimmed_fit
from bayesreg.errors import listing
from bayesreg.evaluation.misfit.unpenalised import Benchmark

LEAST_RATIO = 1.3
"""Of the median residuals. A trimmed fit with enough rows gains less than this by chance."""
STANDARD_ERRORS = 2.0
"""The further allowance, in units of √(parameters / rows), for what a trimmed fit can overfit."""


def captured_by_leverage(benchmark: Benchmark) -> str:
    """Return a warning's message if most rows are fitted far better without a few, or nothing."""
    model = benchmark.model
    if not model.likelihood.expects_outliers or not is_searchable(model.problem):
        return ""
    if (trimmed := trimmed_fit(model, benchmark.fitted)) is None:
        return ""
    y = model.problem.rows.y
    bulk, own = (np.abs(y - surrogate.predictor(model, fit)) for fit in (trimmed, benchmark.fitted))
    culprits = np.flatnonzero(bulk > 2 * own + OUTLYING * trimmed.sigma)
    allowance = LEAST_RATIO + STANDARD_ERRORS * np.sqrt((model.problem.p + 1) / len(y))
    if not len(culprits) or not np.median(own) > allowance * np.median(bulk):
        return ""
    return (
        f"The fit follows {len(culprits):,} row(s) of high leverage ({listing(culprits)}, counting "
        f"from 0), which are too many for the {model.likelihood.name} likelihood to discount. "
        "Without them, most rows are fitted far better. Check their predictors for mistyped "
        "values or mixed units, and correct or drop them."
    )

"""Taking the training rows out of a fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.results.prediction.classical import Classical
from bayesreg.results.record import Fit
from bayesreg.results.withheld import Withheld


def without_rows(fit: Fit) -> Fit:
    """Return a fit that predicts and summarises as this one does, and holds no row of X or y.

    The summary of Dask data goes too, since it is taken about the values of actual rows.
    """
    rows, classical = fit.data.rows, Classical.of(fit)
    withheld: Any = Withheld(
        shape=fit.data.source.shape,
        relative=rows.relative,
        weights=None if rows.weights is None else np.empty(0),
        offset=None if rows.offset is None else np.empty(0),
        outline=fit.outline,
        is_penalised=fit.is_penalised,
        hyperpriors=fit.hyperpriors,
        context=vars(fit.context),
        closed_form=None if classical is None else vars(classical),
        n_groups=fit.data.n_groups,
    )
    data = replace(fit.data, source=withheld, rows=withheld, weightless=np.empty(0, dtype=np.intp))
    return replace(fit, data=data)

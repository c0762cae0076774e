"""Fits with relative weights, built from the definition and not by the code that reads weights."""

from dataclasses import replace

import numpy as np

import bayesreg as br
from bayesreg import fitting
from bayesreg.data.intake import read_dataset
from bayesreg.engines.settings import Settings
from bayesreg.likelihoods import Gaussian
from bayesreg.model import Specification


def relative_fit(X, y, weights, prior=None):
    data, unit = read_dataset(X, y), float(np.mean(weights))
    rows = replace(data.rows, weights=weights / unit, relative=True)
    data = replace(data, source=rows, rows=rows, weight_unit=unit)
    specification = Specification(prior or br.Normal(), Gaussian())
    return fitting.fit(specification, Settings(0, draws=250), data)

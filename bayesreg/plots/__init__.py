"""Figures that show what shrinkage does. Each draws on axes that the caller may pass."""

from bayesreg.plots.contours import Geometry, geometry
from bayesreg.plots.densities import prior_densities, prior_posterior

__all__ = ["Geometry", "geometry", "prior_densities", "prior_posterior"]

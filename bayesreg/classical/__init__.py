"""The classical side of shrinkage: paths, constraints, collinearity and units."""

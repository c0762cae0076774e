"""The PyMC engine: the model as a `pm.Model`, NUTS on its density, and the mode of that density."""

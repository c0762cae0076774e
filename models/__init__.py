"""The default models as plain PyMC: the readable specification of what bayesreg fits."""

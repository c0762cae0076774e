"""How good a fit is: held-out accuracy, selection, and whether the model suits the data."""

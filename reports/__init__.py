"""Studies of what shrinkage does. `python -m reports.reproduce` rebuilds their pages."""

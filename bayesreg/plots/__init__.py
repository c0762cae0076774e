"""Figures that show what shrinkage does. Each draws on axes that the caller may pass."""

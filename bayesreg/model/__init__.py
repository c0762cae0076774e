"""A model of some data, and what an engine returns for it."""

from bayesreg.model.model import Model, Specification

__all__ = ["Model", "Specification"]

"""The comparison layer: evidence, on the user's own data, that the engines fit the stated model."""

from bayesreg.equivalence.check import check_equivalence
from bayesreg.equivalence.result import Equivalence

__all__ = ["Equivalence", "check_equivalence"]

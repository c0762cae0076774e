"""The rows of a comparison's table."""

import math
from typing import NamedTuple

PASS, FAIL, INCONCLUSIVE, INFO = "pass", "FAIL", "inconclusive", "info"


class Check(NamedTuple):
    """A row of the table."""

    check: str
    difference: float
    tolerance: float
    unit: str
    verdict: str


def judge(check: str, difference: float, tolerance: float, unit: str = "relative") -> Check:
    """Return a row that passes if the difference is within the tolerance. NaN fails."""
    verdict = PASS if difference <= tolerance else FAIL
    return Check(check, float(difference), float(tolerance), unit, verdict)


def inform(check: str, difference: float, unit: str) -> Check:
    """Return a row that has no bearing on the verdict."""
    return Check(check, float(difference), math.nan, unit, INFO)

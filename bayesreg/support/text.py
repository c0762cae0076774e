"""Numbers and users' names as text for people to read."""

import math
import re

_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
"""Characters that move the cursor, reverse the text around them, or cannot be encoded."""


def visible(text: object) -> str:
    """Spell out the control characters in a text, so that nothing acts on them."""
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], str(text))


def number(value: float | None, digits: int = 3) -> str:
    """Round to a few significant digits, keeping whole numbers whole and avoiding exponents."""
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def percent(share: float) -> str:
    """Write a probability that the user chose, with no more digits than it has."""
    return f"{100 * share:.6g}%"


def amount(total: float) -> str:
    """Write a total of weights, which has decimals only if it is not whole."""
    return f"{total:,.2f}".removesuffix(".00") if total >= 1 else f"{total:.3g}"


def count(total: float, noun: str) -> str:
    """Put a number before a noun, which is made plural if it needs to be."""
    return f"{total:,.0f} {noun}{'' if total == 1 else 's'}"

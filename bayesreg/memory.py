"""Refusal of requests that cannot fit in memory."""

import psutil


def require_memory(floats: float, purpose: str, remedy: str) -> None:
    """Raise MemoryError at once if this many float64 numbers exceed the machine's memory."""
    needed, installed = 8 * floats, psutil.virtual_memory().total
    if needed > installed:
        raise MemoryError(
            f"{purpose} needs {needed / 1e9:,.1f} GB, and this machine has "
            f"{installed / 1e9:,.1f} GB. {remedy}"
        )

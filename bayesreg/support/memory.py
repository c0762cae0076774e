"""Refusal of requests that cannot fit in the memory that this process may use."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_NEGLIGIBLE_BYTES = 2**25
"""A smaller request is not checked, since reading the limits would slow a quick fit."""
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}
"""For cgroups v2 and v1: the limit's file, and the statistic of what cannot be reclaimed."""


def require_memory(floats: float, purpose: str, remedy: str) -> None:
    """Raise MemoryError at once if there is no room for this many more float64 numbers."""
    if (needed := 8 * floats) < _NEGLIGIBLE_BYTES:
        return
    name, limit, used = min(_limits(), key=lambda found: found[1] - found[2])
    if needed > limit - used:
        raise MemoryError(
            f"{purpose} needs {needed / 1e9:,.2f} GB, and {max(limit - used, 0) / 1e9:,.2f} GB is "
            f"left of {name} of {limit / 1e9:,.2f} GB. {remedy}"
        )


def _limits() -> Iterator[tuple[str, int, int]]:
    """Yield the name, the size and the present use of each limit, in bytes."""
    process = psutil.Process()
    usage = process.memory_info()
    # Other programs are not counted, since the system may page them out.
    yield "this machine's memory", psutil.virtual_memory().total, usage.rss
    if not psutil.LINUX:
        return
    for name, kind, used in (
        ("the ulimit -v", psutil.RLIMIT_AS, usage.vms),
        ("the ulimit -d", psutil.RLIMIT_DATA, usage.data),
    ):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield name, limit, used
    yield from _cgroup_limits()


def _cgroup_limits() -> Iterator[tuple[str, int, int]]:
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        (file, statistic), own = _CGROUP_FILES[controller], PurePosixPath(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = _CGROUPS / controller / group
            # A container sees only some of its ancestors, and a group with no limit says "max".
            with contextlib.suppress(OSError, ValueError):
                limit = int((folder / file).read_text())
                found = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield "the container's limit", limit, int(found.get(statistic, 0))

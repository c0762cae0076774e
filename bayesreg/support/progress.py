"""A progress bar that appears only when work turns out to be long."""

import time
from typing import Any, Self

QUIET_SECONDS = 2.0


class Progress:
    """A bar on standard error, shown in terminals and notebooks after a quiet spell."""

    def __init__(self, description: str) -> None:
        self._description = description
        self._start = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def update(self, done: float, total: float) -> None:
        """Report that `done` of `total` units of work are finished. The total may grow."""
        if self._bar is None:
            if time.monotonic() - self._start < QUIET_SECONDS:
                return
            self._bar = _start_bar(self._description)
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)


def _start_bar(description: str) -> Any:
    from rich import console, progress

    stderr = console.Console(stderr=True)
    visible = stderr.is_terminal or stderr.is_jupyter
    bar = progress.Progress(console=stderr, transient=True, disable=not visible)
    bar.add_task(description)
    bar.start()
    return bar

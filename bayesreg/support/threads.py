"""Threads for compiled work, kept from fighting with those of BLAS."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from threadpoolctl import ThreadpoolController

WORTH_BLAS_THREADS = 1e10
"""The multiplications in a Gram product below which BLAS's threads lose more than they gain.

NumPy and SciPy each have a pool, and one spins while the other works.
"""


class _SerialBlas:
    """Holds BLAS at one thread until the last of any overlapping fits has finished.

    The limit is global to the process. One thread also makes rounding, and so a seeded result,
    independent of the number of cores.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._limit: Any = None

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        # Imported so that SciPy's own copy of BLAS is loaded, and can be found.
        import scipy.linalg  # noqa: F401

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._holders == 0:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._holders += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def blas_for(shape: tuple[int, int]) -> AbstractContextManager[None]:
    """Hold BLAS at one thread, unless a design of this shape is large enough to gain from more."""
    n, p = shape
    return serial_blas if n * p * min(n, p) < WORTH_BLAS_THREADS else nullcontext()


@contextmanager
def parallel_map(
    threads: int,
) -> Iterator[Callable[[Callable[..., Any], Iterable[Any]], list[Any]]]:
    """Give a function like `map` that runs on threads and returns a list.

    Keep each item short: Ctrl-C waits for those that have started, and cancels the rest.
    """
    with serial_blas:
        if threads <= 1:
            yield lambda function, items: list(map(function, items))
            return
        pool = ThreadPoolExecutor(threads)
        try:
            yield lambda function, items: list(pool.map(function, items))
        finally:
            pool.shutdown(cancel_futures=True)

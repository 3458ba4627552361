"""The one thread runner. Work is cut up before it gets here, so results ignore the thread count."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

from fastgof._resources import usable_cores

T = TypeVar("T")
R = TypeVar("R")

CHUNK_ROWS = 1 << 18
MAX_THREADS = 1024


def chunks(rows: int, size: int | None = None) -> list[slice]:
    """Cut `rows` into runs of nearly equal length, none longer than `size`."""
    count = max(1, -(-rows // (size or CHUNK_ROWS)))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def thread_count(threads: int | None) -> int:
    """The number of threads to use: by default, every core that this process may use."""
    if threads is None:
        return usable_cores()
    if not isinstance(threads, Integral) or not 1 <= threads <= MAX_THREADS:
        raise ValueError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {threads!r}")
    return int(threads)


def run(task: Callable[[T], R], items: Iterable[T], threads: int | None) -> list[R]:
    """Return `[task(item) for item in items]`, computed on several threads.

    The calling thread works too, so calls may nest, and Ctrl-C lands after one item.
    """
    waiting = deque(enumerate(items))
    if len(waiting) == 1:
        return [task(waiting[0][1])]
    helpers = min(thread_count(threads), len(waiting)) - 1
    if helpers < 1:
        return [task(item) for _, item in waiting]
    results: list[Any] = [None] * len(waiting)

    def work() -> None:
        try:
            while True:
                try:
                    position, item = waiting.popleft()
                except IndexError:
                    return
                results[position] = task(item)
        finally:
            waiting.clear()

    futures = [_pool(os.getpid()).submit(work) for _ in range(helpers)]
    work()
    for future in futures:
        if not future.cancel():
            future.result()
    return results


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fastgof")

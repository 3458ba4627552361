"""The one thread runner. Work is cut up before it gets here, so results ignore the thread count."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgof._resources import usable_cores

T = TypeVar("T")
R = TypeVar("R")

CHUNK_ROWS = 1 << 18
MAX_THREADS = 1024
_CELLS_AT_ONCE = 1 << 22


def chunks(rows: int, size: int | None = None) -> list[slice]:
    """Cut `rows` into runs of nearly equal length, none longer than `size`."""
    count = max(1, -(-rows // (size or CHUNK_ROWS)))
    return [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]


def chunks_of(rows: slice, size: int) -> list[slice]:
    """As `chunks`, for rows that need not start at 0."""
    parts = chunks(rows.stop - rows.start, size)
    return [slice(rows.start + part.start, rows.start + part.stop) for part in parts]


def span(part: slice) -> NDArray[np.int64]:
    """A chunk as the bounds of a stack of one."""
    return np.array((part.start, part.stop))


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


def add_up(
    sums_of: Callable[[slice], Any], rows: int, threads: int | None, size: int | None = None
) -> Any:
    """The total of an array from each chunk of rows, added in a fixed order and a few at a time."""
    if rows <= (size or CHUNK_ROWS):  # small calls feel each microsecond
        return sums_of(slice(0, rows))
    parts, total = chunks(rows, size), None
    at_once = 4 * thread_count(threads)  # until it shows how large the arrays are
    while parts:
        wave, parts = parts[:at_once], parts[at_once:]
        for sums in run(sums_of, wave, threads):
            with np.errstate(all="ignore"):  # as quiet about infinities as a kernel is
                total = sums if total is None else np.add(total, sums, out=total)
        at_once = max(at_once, _CELLS_AT_ONCE // max(1, sums.size))
    return total


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process: threads do not survive a fork."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fastgof")

"""Hands batches of replicates to threads or an executor, and collects them in order.

A replicate depends only on its index, so batches are free to grow or shrink with the pace.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fastgof._resources import usable_cores
from fastgof._simulation.experiment import Experiment
from fastgof._simulation.tally import Tally

_LOCAL_BATCH_SECONDS = 0.1  # short, so that Ctrl-C is prompt
_REMOTE_BATCH_SECONDS = 1.0  # long, so that sending a batch costs little
_SHORTEST_BATCH_SECONDS = 0.002


@dataclass(frozen=True)
class Workers:
    submit: Callable[..., Any]
    in_flight: int
    batch_seconds: float


@contextmanager
def workers_for(executor: Any, threads: int) -> Iterator[Workers]:
    """The user's executor, which stays open, or else threads of our own."""
    if hasattr(executor, "get_executor"):  # a Dask client
        count = sum(executor.nthreads().values())
        yield Workers(
            executor.get_executor(pure=False).submit, 3 * count + 1, _REMOTE_BATCH_SECONDS
        )
    elif executor is not None:
        count = getattr(executor, "_max_workers", None) or usable_cores()
        yield Workers(executor.submit, 3 * count, _REMOTE_BATCH_SECONDS)
    elif threads == 1:
        yield Workers(_call_now, 1, _LOCAL_BATCH_SECONDS)
    else:
        pool = ThreadPoolExecutor(threads, thread_name_prefix="fastgof")
        try:
            yield Workers(pool.submit, 2 * threads, _LOCAL_BATCH_SECONDS)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, Executor) or hasattr(executor, "submit")):
        raise ValueError(
            f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}"
        )


def run_batches(
    experiments: Sequence[Experiment], done: Sequence[int], replications: int, workers: Workers
) -> Iterator[tuple[int, Tally]]:
    """Yield an experiment's position with the tally of its next replicates, until all are done."""
    pending: deque[tuple[int, Any]] = deque()
    seconds_each = [experiment.guess_seconds() for experiment in experiments]

    def collect() -> tuple[int, Tally]:
        position, future = pending[0]
        tally, seconds = future.result()
        pending.popleft()
        seconds_each[position] = max(seconds / tally.done, 1e-7)
        return position, tally

    try:
        for position, experiment in enumerate(experiments):
            start = done[position]
            while start < replications:
                # Batches shrink toward the end, so that the workers finish together.
                share = (replications - start) * seconds_each[position] / workers.in_flight
                seconds = min(workers.batch_seconds, max(share, _SHORTEST_BATCH_SECONDS))
                stop = min(replications, start + max(1, int(seconds / seconds_each[position])))
                pending.append((position, workers.submit(_run_timed, experiment, start, stop)))
                start = stop
                if len(pending) >= workers.in_flight:
                    yield collect()
        while pending:
            yield collect()
    finally:
        for _, future in pending:
            future.cancel()


@contextmanager
def progress_bar(total: int, done: int, shown: bool | None) -> Iterator[Callable[[int], object]]:
    """Give a function that advances the bar. By default only terminals and notebooks get one."""
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        delay = 0.5
    else:
        delay = 0.0
    if not shown:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    layout = "simulating {percentage:3.0f}%|{bar}| {elapsed} so far, {remaining} to go"
    with tqdm(total=total, initial=done, bar_format=layout, delay=delay, leave=False) as bar:
        yield bar.update


def _run_timed(experiment: Experiment, start: int, stop: int) -> tuple[Tally, float]:
    began = time.perf_counter()
    return experiment.run(start, stop), time.perf_counter() - began


def _call_now(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future

"""Shards on Dask workers. Rows move only between workers; the client sees summaries."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from fastgof._engine.shards import Route, Shard, Shards, join, select

T = TypeVar("T")

_FAN_IN = 8
_LEAST_PART_ROWS = 1 << 16


def active_client() -> Any:
    """The `distributed` client that Dask would compute on, if there is one."""
    try:
        from distributed import get_client

        return get_client()
    except (ImportError, ValueError):
        return None


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    import dask

    return dask.delayed(function, pure=False)(*arguments)


def _shared(function: Callable[..., Any]) -> Any:
    """One copy of a function, and of the arrays that it holds, for all the tasks that call it."""
    import dask

    return dask.delayed([function], traverse=False, pure=False)


def _apply(shared: list[Callable[[Shard], T]], rows: Shard) -> T:
    return shared[0](rows)


def _merge(merge: Callable[[T, T], T], *summaries: T) -> T:
    return functools.reduce(merge, summaries)


def _join(*shards: Shard) -> Shard:
    return join(shards)


def _as_frame(route: Route, rows: Shard) -> Any:
    import pandas as pd

    return pd.DataFrame(rows | {"part": route(rows).astype(np.int64)}, copy=False)


def _as_rows(frame: Any) -> Shard:
    return {name: np.ascontiguousarray(column) for name, column in frame.items()}


class DaskShards(Shards):
    def __init__(self, shards: Sequence[Any]) -> None:
        self.shards = list(shards)

    def _each(self, function: Callable[[Shard], Any]) -> list[Any]:
        shared = _shared(function)
        return [task(_apply, shared, shard) for shard in self.shards]

    def reduce(self, summarise: Callable[[Shard], T], merge: Callable[[T, T], T]) -> T:
        level = self._each(summarise)
        while len(level) > 1:
            firsts = range(0, len(level), _FAN_IN)
            level = [task(_merge, merge, *level[first : first + _FAN_IN]) for first in firsts]
        merged: T = level[0].compute()
        return merged

    def map(self, summarise: Callable[[Shard], T]) -> list[T]:
        import dask

        return list(dask.compute(*self._each(summarise)))

    def transform(self, change: Callable[[Shard], Shard]) -> "DaskShards":
        return DaskShards(self._each(change))

    def part_rows(self, size: int, room: int) -> int:
        """Parts no larger than the shards, so that every worker has its share."""
        return min(room, max(_LEAST_PART_ROWS, size // len(self.shards)))

    def subset(self, positions: range) -> "DaskShards":
        return DaskShards([self.shards[i] for i in positions])

    @contextmanager
    def shuffle(self, route: Route, parts: int) -> Iterator[Shards]:
        import dask.dataframe as dd

        if parts == 1:
            yield DaskShards([task(_join, *self.shards)])
            return
        empty = self.subset(range(1)).map(lambda rows: select(rows, np.empty(0, np.intp)))[0]
        frames = self._each(functools.partial(_as_frame, route))
        routed = dd.from_delayed(frames, meta=_as_frame(route, empty), verify_meta=False)
        moved = routed.set_index("part", divisions=list(range(parts + 1))).to_delayed()
        with DaskShards([task(_as_rows, frame) for frame in moved]).keep() as kept:
            yield kept

    @contextmanager
    def keep(self) -> Iterator["DaskShards"]:
        import dask

        yield DaskShards(dask.persist(*self.shards))

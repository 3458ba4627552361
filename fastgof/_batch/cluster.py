"""Pieces on Dask workers. Rows move only between workers; the client sees summaries."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from fastgof._batch.pieces import Pieces, Route, Rows, join, renumbered, select
from fastgof._batch.plan import Plan
from fastgof._batch.rows import ChunkCounts, checked_chunks
from fastgof._batch.segment_keys import KeyRegistry
from fastgof._data.frames import DaskSource, PandasSource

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


def load(frame: Any, plan: Plan, registry: KeyRegistry) -> "DaskPieces":
    """Check every partition where it is, and leave its rows there."""
    import dask

    partitions = enumerate(DaskSource(frame).partitions(plan.columns))
    check = functools.partial(_check_partition, plan)
    checked = dask.persist(*(_task(check, number, partition) for number, partition in partitions))
    counts = dask.compute(*(_task(_counts, partition) for partition in checked))
    pieces = []
    for partition, found in zip(checked, counts, strict=True):
        if isinstance(found, ValueError):
            raise found
        for position, count in enumerate(found):
            pieces.append(_task(_numbered, partition, position, registry.add(count)))
    return DaskPieces(pieces)


def _check_partition(
    plan: Plan, number: int, frame: Any
) -> list[tuple[Rows, ChunkCounts]] | ValueError:
    """Bad input is returned, not raised, or the worker would log it as a failure of its own."""
    try:
        return list(checked_chunks(PandasSource(frame, f"partition {number}"), plan))
    except ValueError as error:
        return ValueError(str(error))


def _counts(
    partition: list[tuple[Rows, ChunkCounts]] | ValueError,
) -> list[ChunkCounts] | ValueError:
    return partition if isinstance(partition, ValueError) else [count for _, count in partition]


def _numbered(partition: list[tuple[Rows, ChunkCounts]], position: int, numbers: Any) -> Rows:
    return renumbered(numbers, partition[position][0])


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    import dask

    return dask.delayed(function, pure=False)(*arguments)


def _shared(function: Callable[..., Any]) -> Any:
    """One copy of a function, and of the arrays that it holds, for all the tasks that call it."""
    import dask

    return dask.delayed([function], traverse=False, pure=False)


def _apply(shared: list[Callable[[Rows], T]], rows: Rows) -> T:
    return shared[0](rows)


def _merge(merge: Callable[[T, T], T], *summaries: T) -> T:
    return functools.reduce(merge, summaries)


def _join(*pieces: Rows) -> Rows:
    return join(pieces)


def _as_frame(route: Route, rows: Rows) -> Any:
    import pandas as pd

    return pd.DataFrame(rows | {"part": route(rows).astype(np.int64)}, copy=False)


def _as_rows(frame: Any) -> Rows:
    return {name: np.ascontiguousarray(column) for name, column in frame.items()}


class DaskPieces(Pieces):
    def __init__(self, pieces: Sequence[Any]) -> None:
        self.pieces = list(pieces)

    def _each(self, function: Callable[[Rows], Any]) -> list[Any]:
        shared = _shared(function)
        return [_task(_apply, shared, piece) for piece in self.pieces]

    def reduce(self, summarise: Callable[[Rows], T], merge: Callable[[T, T], T]) -> T:
        level = self._each(summarise)
        while len(level) > 1:
            firsts = range(0, len(level), _FAN_IN)
            level = [_task(_merge, merge, *level[first : first + _FAN_IN]) for first in firsts]
        merged: T = level[0].compute()
        return merged

    def transform(self, change: Callable[[Rows], Rows]) -> "DaskPieces":
        return DaskPieces(self._each(change))

    def part_rows(self, size: int, room: int) -> int:
        """Parts no larger than the pieces, so that every worker has its share."""
        return min(room, max(_LEAST_PART_ROWS, size // len(self.pieces)))

    def subset(self, positions: range) -> "DaskPieces":
        return DaskPieces([self.pieces[i] for i in positions])

    @contextmanager
    def shuffle(self, route: Route, parts: int) -> Iterator[Pieces]:
        import dask.dataframe as dd

        if parts == 1:
            yield DaskPieces([_task(_join, *self.pieces)])
            return
        empty = self.subset(range(1)).map(lambda rows: select(rows, np.empty(0, np.intp)))[0]
        frames = self._each(functools.partial(_as_frame, route))
        routed = dd.from_delayed(frames, meta=_as_frame(route, empty), verify_meta=False)
        moved = routed.set_index("part", divisions=list(range(parts + 1))).to_delayed()
        with DaskPieces([_task(_as_rows, frame) for frame in moved]).keep() as kept:
            yield kept

    @contextmanager
    def keep(self) -> Iterator["DaskPieces"]:
        import dask

        yield DaskPieces(dask.persist(*self.pieces))

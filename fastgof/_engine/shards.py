"""Rows in shards, and the three things that passes do with them: reduce, transform and shuffle.

`LocalShards` keeps them in memory and on disk. `cluster.DaskShards` does the same on workers.
"""

import functools
import math
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import IO, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS
from fastgof._kernels.grid import probe_of
from fastgof._kernels.jit import Bytes, Floats
from fastgof._kernels.shuffling import next_places
from fastgof._kernels.threads import chunks, run, thread_count

T = TypeVar("T")

Shard = dict[str, NDArray[Any]]
"""Columns of one length: "y", any of "weights", "units", "each" and "segment", then "p0" and on."""

Numbers = dict[str, NDArray[Any]]  # for some columns of codes, the new number of each code
Route = Callable[[Shard], NDArray[Any]]
Load = Callable[[], Shard]

_EVERY = slice(None)
_LEAST_RUN = 1024  # rows that a shuffle should move at a time
_LEAST_FAN_OUT = 8


def size_of(rows: Shard) -> int:
    return int(rows["y"].size)


def columns_of(rows: Shard) -> tuple[Bytes, Floats, Floats]:
    """Outcomes, weights and the score "p", as the kernels take them."""
    return rows["y"], rows.get("weights", NO_FLOATS), rows["p"]


def as_checked(rows: Shard, threads: int | None) -> CheckedRows:
    y, weights, p = columns_of(rows)
    return CheckedRows.of_rows(y, weights, p, threads)


def select(rows: Shard, which: Any) -> Shard:
    return {name: column[which] for name, column in rows.items()}


def renumbered(numbers: Numbers, rows: Shard) -> Shard:
    return rows | {name: new.take(rows[name]) for name, new in numbers.items() if name in rows}


def join(shards: Sequence[Shard], threads: int | None = 1) -> Shard:
    if len(shards) == 1:
        return shards[0]
    joined = {
        name: np.empty(sum(map(size_of, shards)), column.dtype)
        for name, column in shards[0].items()
    }
    starts = np.cumsum([0, *map(size_of, shards)])

    def copy(i: int) -> None:
        for name, column in joined.items():
            column[starts[i] : starts[i + 1]] = shards[i][name]

    run(copy, range(len(shards)), threads)
    return joined


def arrange(rows: Shard, codes: NDArray[Any], count: int, threads: int | None) -> tuple[Shard, Any]:
    """The rows in order of their codes, and the bounds of each code's run."""
    parts = chunks(codes.size, max(1 << 20, count))
    sizes = sum(np.bincount(codes[part], minlength=count) for part in parts)
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    cursors = bounds[:-1].copy()
    arranged = {name: np.empty_like(column) for name, column in rows.items()}
    for part in parts:
        places = next_places(codes[part].astype(np.int64, copy=False), cursors)
        run(functools.partial(_put, arranged, places, select(rows, part)), rows, threads)
    return arranged, bounds


def _put(target: Shard, places: NDArray[np.int64], rows: Shard, name: str) -> None:
    target[name][places] = rows[name]


def deal(size: int, hands: Any) -> NDArray[np.int64]:
    """Spread rows evenly over `hands` parts. Golden-ratio steps cannot lock on to periodic data."""
    return np.asarray(np.arange(size) * 0.6180339887498949 % 1 * hands).astype(np.int64)


class Shards(ABC):
    """Shards are visited in a fixed order, so no result depends on the number of workers."""

    @abstractmethod
    def reduce(self, summarise: Callable[[Shard], T], merge: Callable[[T, T], T]) -> T:
        """Merge the summaries of all shards. Only the summaries travel."""

    @abstractmethod
    def transform(self, change: Callable[[Shard], Shard]) -> "Shards":
        """The shards as `change` makes them, each time that they are visited."""

    @abstractmethod
    def subset(self, positions: range) -> "Shards":
        """Some of the shards."""

    @abstractmethod
    def shuffle(self, route: Route, parts: int) -> AbstractContextManager["Shards"]:
        """`parts` new shards, each with the rows that `route` sends there."""

    @abstractmethod
    def keep(self) -> AbstractContextManager["Shards"]:
        """These shards worked out once, where that would be dear to repeat."""

    def sized(self, rows: int) -> "Shards":
        """The same rows in shards of about this size, if they can be cut at no cost."""
        return self

    def part_rows(self, size: int, room: int) -> int:
        """How many of `size` rows to put in each part of a shuffle, where `room` would fit."""
        return room

    def total(self, summarise: Callable[[Shard], Any]) -> Any:
        """The sum of an array that each shard gives."""
        return self.reduce(summarise, np.add)

    def map(self, summarise: Callable[[Shard], T]) -> list[T]:
        return self.reduce(lambda rows: [summarise(rows)], list.__iadd__)

    def visit(self, task: Callable[[Shard], T]) -> Iterator[T]:
        """As `map`, but holding only a few results at a time where it can."""
        return iter(self.map(task))

    def probe(self, size: int, rows: int) -> Floats:
        """About `size` of the `rows` scores in column "p", sorted, and all finite."""

        def some(shard: Shard) -> Floats:
            return probe_of(shard["p"], math.ceil(size / rows * size_of(shard)))

        return np.sort(np.concatenate(self.map(some)))


class Store:
    """Holds shards: in memory up to a number of bytes, and from then on in a temporary file."""

    def __init__(self, memory: int = 0) -> None:
        self.room = memory
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, rows: Shard) -> Callable[..., Shard]:
        """Returns a function that fetches the rows, or a slice of them, or only some columns."""
        size = size_of(rows)
        self.room -= sum(column.nbytes for column in rows.values())
        if self.room >= 0:
            return lambda part=_EVERY, names=rows: {name: rows[name][part] for name in names}
        places = {}
        with self._lock:
            # The file has no name, so nothing is left behind even if the process is killed.
            self._file = self._file or tempfile.TemporaryFile(prefix="fastgof-")  # noqa: SIM115
            for name, column in rows.items():
                places[name] = self._file.seek(0, 2), column.dtype
                self._file.write(np.ascontiguousarray(column).data)
        return lambda part=_EVERY, names=places: {
            name: self._fetch(*places[name], *part.indices(size)[:2]) for name in names
        }

    def _fetch(self, offset: int, dtype: np.dtype[Any], start: int, stop: int) -> NDArray[Any]:
        column = np.empty(stop - start, dtype)
        with self._lock:
            self._file.seek(offset + start * dtype.itemsize)  # type: ignore[union-attr]
            self._file.readinto(column)  # type: ignore[union-attr]
        return column

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


class LocalShards(Shards):
    def __init__(self, loads: list[Load], sizes: list[int], room: int, threads: int | None) -> None:
        """`sizes` bounds each shard's rows, and `room` the rows that may be loaded at one time."""
        self.loads, self.sizes, self.room, self.threads = loads, sizes, room, threads

    def reduce(self, summarise: Callable[[Shard], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, self.visit(summarise))

    def visit(self, task: Callable[[Shard], T]) -> Iterator[T]:
        at_once = max(1, min(4 * thread_count(self.threads), self.room // max([1, *self.sizes])))
        for first in range(0, len(self.loads), at_once):
            wave = self.loads[first : first + at_once]
            yield from run(lambda load: task(load()), wave, self.threads)

    def transform(self, change: Callable[[Shard], Shard]) -> "LocalShards":
        def changed(load: Load) -> Load:
            return lambda: change(load())

        return self._like(list(map(changed, self.loads)), self.sizes)

    def subset(self, positions: range) -> "LocalShards":
        return self._like([self.loads[i] for i in positions], [self.sizes[i] for i in positions])

    @contextmanager
    def shuffle(self, route: Route, parts: int) -> Iterator["LocalShards"]:
        if parts == 1:
            yield self._like([lambda: join(self.map(dict), self.threads)], [sum(self.sizes)])
            return
        # With very many parts, each shard would send each a sliver, so they go in several rounds.
        fan_out = max(_LEAST_FAN_OUT, sum(self.sizes) // len(self.sizes) // _LEAST_RUN)
        rounds = math.ceil(math.log(parts, fan_out))
        with closing(Store()) as store:
            routed = self.transform(lambda rows: rows | {"part": route(rows).astype(np.int32)})
            loads, sizes = routed._spread(range(parts), rounds, store)
            yield self._like(loads, sizes)

    def _spread(self, parts: range, rounds: int, store: Store) -> tuple[list[Load], list[int]]:
        """Send rows to their "part", by way of runs of neighbouring parts."""
        width = math.ceil(len(parts) ** (1 - 1 / rounds))
        runs = [parts[first : first + width] for first in range(0, len(parts), width)]

        def by_run(rows: Shard) -> tuple[Shard, Any]:
            moved = {name: rows[name] for name in rows if width > 1 or name != "part"}
            return arrange(moved, (rows["part"] - parts.start) // width, len(runs), 1)

        loads, sizes = [], []
        with closing(Store()) as between:
            stored = [
                ((between if width > 1 else store).put(rows), bounds.tolist())
                for rows, bounds in self.visit(by_run)
            ]
            for at, own in enumerate(runs):
                slices = [(fetch, slice(*bounds[at : at + 2])) for fetch, bounds in stored]
                slivers = self._like(
                    [functools.partial(fetch, part) for fetch, part in slices],
                    [part.stop - part.start for _, part in slices],
                )
                if width == 1:
                    found = slivers.coalesced(math.inf).loads, [sum(slivers.sizes)]
                else:
                    found = slivers.coalesced(self.room // 2)._spread(own, rounds - 1, store)
                loads += found[0]
                sizes += found[1]
        return loads, sizes

    def coalesced(self, rows: float) -> "LocalShards":
        """Small shards joined to their neighbours, up to this many rows."""
        runs: list[list[Load]] = []
        sizes: list[int] = []
        for load, size in zip(self.loads, self.sizes, strict=True):
            if not runs or sizes[-1] + size > rows:
                runs.append([load])
                sizes.append(size)
            elif size:
                runs[-1].append(load)
                sizes[-1] += size
        return self._like([functools.partial(_load_all, loads) for loads in runs], sizes)

    @contextmanager
    def keep(self) -> Iterator["LocalShards"]:
        with closing(Store()) as store:
            yield self._like([store.put(rows) for rows in self.visit(dict)], self.sizes)

    def _like(self, loads: list[Load], sizes: list[int]) -> "LocalShards":
        return LocalShards(loads, sizes, self.room, self.threads)


def _load_all(loads: list[Load]) -> Shard:
    return join([load() for load in loads])


class SlicedShards(LocalShards):
    """One shard in memory, cut up for threads."""

    def __init__(self, rows: Shard, threads: int | None, size: int | None = None) -> None:
        parts, self.whole = chunks(size_of(rows), size), rows
        loads: list[Load] = [functools.partial(select, rows, part) for part in parts]
        super().__init__(loads, [part.stop - part.start for part in parts], size_of(rows), threads)

    def sized(self, rows: int) -> Shards:
        return SlicedShards(self.whole, self.threads, rows)

    def probe(self, size: int, rows: int) -> Floats:
        return probe_of(self.whole["p"], size)

    def visit(self, task: Callable[[Shard], T]) -> Iterator[T]:
        return iter(run(lambda load: task(load()), self.loads, self.threads))

"""Hosmer-Lemeshow groups. A large sample needs no sort: a histogram, then the rows at the cuts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastgof._engine.ordering import Blocks, order
from fastgof._engine.shards import Shard, Shards, as_checked, columns_of, join, size_of
from fastgof._kernels.grid import bucket_count, grid_for
from fastgof._kernels.histogram import (
    CELL,
    add_to_histogram,
    gather,
    likely_buckets,
    open_near_cuts,
    splice,
)
from fastgof._kernels.jit import Bytes, Floats, Ints, OutFloats, OutIntMatrix, OutMatrix
from fastgof._kernels.rules import OutTables, find_cuts
from fastgof._kernels.sort import sort_samples
from fastgof._kernels.stacks import Tables

GATHER_ROWS = 1 << 17
THREADED_ROWS = 1 << 17  # below this, waking a thread costs more than it saves
_HISTOGRAM_ROWS = 1 << 24  # per call, so that Ctrl-C is prompt
_MOST_BUCKETS = 1 << 19
_LEAST_ROOM = 1024
_ROUNDS = 3  # of gathering, after which it is quicker to sort all the rows if they fit


class Groups(NamedTuple):
    """The groups of each sample of a stack, laid end to end."""

    lines: OutMatrix  # sizes, observed and expected events, and the scores at which groups end
    spans: OutIntMatrix  # where each sample's groups start and stop
    variance: OutFloats  # each sample's sum of p(1 - p)
    wanted: Ints  # how many groups it asked for
    allowed: Ints  # the same, unless that was too many

    @classmethod
    def room_for(cls, wanted: Ints, allowed: Ints, most: Ints) -> "Groups":
        """No groups yet, with room for the `most` that each sample can form."""
        spans = np.zeros((most.size, 2), np.int64)
        if most.size > 1:
            spans[1:] = most[:-1].cumsum()[:, None]
        lines = np.empty((4, spans[-1, 0] + most[-1]))
        return cls(lines, spans, np.empty(most.size), wanted, allowed)

    @property
    def tables(self) -> Tables:
        return self.lines, self.spans

    @property
    def out(self) -> OutTables:
        return self.lines, self.spans, self.variance

    def only(self) -> OutMatrix:
        """The lines of a stack of one."""
        return self.lines[:, : self.spans[0, 1]]


def outline_of_groups(
    shards: Shards,
    size: int,
    room: int,
    grouping: tuple[int, int],
    check: Callable[[], object],
    threads: int | None,
) -> tuple[Floats, Floats, Floats]:
    """Blocks that a number of groups and a rule would cut just as they do the scores "p".

    Most stand for a narrow bucket. At most `room` rows are gathered, and `check` is called if any
    score is not strictly between 0 and 1.
    """
    # More buckets cost more to add up; fewer leave more rows to gather.
    buckets = min(int(0.8 * (grouping[0] * size) ** 0.5), room // 8 if room < size else size)
    buckets = min(1 << buckets.bit_length(), _MOST_BUCKETS)
    histogram = _Histogram(shards, size, buckets, max(room, _LEAST_ROOM), threads)
    if histogram.suspect:
        check()
    histogram.opened = likely_buckets(histogram.grid, histogram.cells, *grouping)
    others, mass, hits, hit_mass = np.einsum("bc->c", histogram.cells)  # quicker than `sum`
    if (hits - mass - hit_mass) ** 2 < 0.05 * min(hits, others):
        # The scores may have been fitted. Their slope will tell, which the wide end buckets blur.
        histogram.opened[[0, -1]] = 1
    rounds = 1
    while True:
        blocks = histogram.blocks()
        if not histogram.open_near(find_cuts(blocks[0], blocks[2], *grouping)[1]):
            return blocks
        if (rounds := rounds + 1) == _ROUNDS and size <= room:
            histogram.opened[:] = 1


class _Gathered(NamedTuple):
    parts: list[Shard]
    size: int


class _Histogram:
    """A bucket that is open stands as its exact blocks, and any other as one block.

    Should the open buckets hold too many distinct scores, as tight clusters can make them, the
    fullest gets a histogram of its own.
    """

    def __init__(
        self, shards: Shards, size: int, buckets: int, room: int, threads: int | None
    ) -> None:
        self.shards, self.buckets, self.room, self.threads = shards, buckets, room, threads
        self.size = size
        self.grid = grid = grid_for(shards.probe(min(2048, 128 + size // 512), size), buckets)
        count = bucket_count(grid)

        def fill(rows: Shard) -> tuple[OutMatrix, bool]:
            cells = np.zeros((count, CELL))
            return cells, add_to_histogram(grid, *columns_of(rows), cells)

        parts = 1 << max(1, min(3, (size // (128 * count)).bit_length() - 1))
        rows = min(max(size // parts + 1, THREADED_ROWS), _HISTOGRAM_ROWS)
        self.cells, self.suspect = shards.sized(rows).reduce(fill, _add_histograms)
        self.opened = np.zeros(count, np.uint8)
        self.inner: dict[int, _Histogram] = {}

    def open_near(self, cuts: Floats) -> int:
        added = sum(inner.open_near(cuts) for inner in self.inner.values())
        return added + open_near_cuts(self.grid, self.cells, cuts, self.opened)

    def blocks(self) -> tuple[Floats, Floats, Floats]:
        while (near := self._gather()) is None:
            self._zoom_in()
        exact = _blocks(join(near), self.threads)[:]
        if self.inner:
            found = [exact, *(inner.blocks() for inner in self.inner.values())]
            scores, events, trials = map(np.concatenate, zip(*found, strict=True))
            at = np.argsort(scores, kind="stable")
            exact = scores[at], events[at], trials[at]
        return splice(self.grid, self.cells, self.opened, exact)

    def _wanted(self) -> Bytes:
        wanted = self.opened.copy()
        for bucket in self.inner:
            wanted[bucket] = 0
        return wanted

    def _picker(self, wanted: Bytes) -> Callable[[Shard], Shard]:
        grid = self.grid

        def pick(rows: Shard) -> Shard:
            # Copies, as the kernel returns the heads of buffers that ties leave mostly unused.
            y, weights, p = gather(grid, wanted, *columns_of(rows))
            return {"y": y.copy(), "weights": weights.copy(), "p": p.copy()}

        return pick

    def _gather(self) -> list[Shard] | None:
        """The rows of the open buckets, or None if there are too many distinct ones."""
        room, pick = self.room, self._picker(self._wanted())

        def start(rows: Shard) -> _Gathered | None:
            return _Gathered([near := pick(rows)], size_of(near))

        def merge(first: _Gathered | None, second: _Gathered | None) -> _Gathered | None:
            if first is None or second is None:
                return None
            both, size = first.parts + second.parts, first.size + second.size
            if size > room:
                pooled = _pooled(_blocks(join(both), 1))
                return _Gathered([pooled], size) if (size := size_of(pooled)) <= room // 2 else None
            return _Gathered(both if len(both) < 128 else [join(both)], size)

        rows = min(max(self.size // 16 + 1, GATHER_ROWS), 8 * GATHER_ROWS)
        found = self.shards.sized(rows).reduce(start, merge)
        return None if found is None else found.parts

    def _zoom_in(self) -> None:
        sizes = (self.cells[:, 0] + self.cells[:, 2]) * self._wanted()
        fullest = int(sizes.argmax())
        if sizes[fullest] < sizes.sum() / 64:  # no bucket is to blame: there are just many cuts
            self.room *= 4
            return
        alone = (np.arange(sizes.size) == fullest).astype(np.uint8)
        shards = self.shards.transform(self._picker(alone))
        size = sum(shards.map(size_of))
        self.inner[fullest] = _Histogram(shards, size, self.buckets, self.room, self.threads)


def _add_histograms(
    first: tuple[OutMatrix, bool], second: tuple[OutMatrix, bool]
) -> tuple[OutMatrix, bool]:
    return first[0] + second[0], first[1] or second[1]


def _blocks(rows: Shard, threads: int | None) -> Blocks:
    if size_of(rows) <= GATHER_ROWS:  # as it usually is; the threaded sort need not be compiled
        return Blocks(*sort_samples((*columns_of(rows), np.array((0, size_of(rows)))))[:3])
    return order(as_checked(rows, threads))


def _pooled(blocks: Blocks) -> Shard:
    scores, events, trials = blocks
    return {
        "y": np.repeat(np.array([1, 0], np.uint8), scores.size),
        "weights": np.concatenate([events, trials - events]),
        "p": np.concatenate([scores, scores]),
    }

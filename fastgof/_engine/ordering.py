"""Putting a sample in order of score, on threads."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._kernels.grid import probe_of
from fastgof._kernels.jit import Floats, IntMatrix, Ints
from fastgof._kernels.partition import (
    SLOTS_PER_PART,
    partition_for,
    range_blocks,
    scatter,
)
from fastgof._kernels.placements import place_rows
from fastgof._kernels.sort import sort_samples
from fastgof._kernels.stacks import SortedRows
from fastgof._kernels.threads import chunks, run, span

T = TypeVar("T")

SMALL_ROWS = 1 << 14  # up to here, one range in one thread is quickest
PART_ROWS = 1 << 15
MAX_PARTS = 1 << 10
_CACHED_ROWS = 1 << 16  # a chunk of these is rearranged in cache
LEAST_RUN = 256  # of a part's rows in a chunk, on average


class Blocks(NamedTuple):
    """The distinct scores in ascending order, with the events and trials at each."""

    scores: Floats
    events: Floats
    trials: Floats

    @classmethod
    def joined(cls, runs: Iterable[Any]) -> "Blocks":
        return cls(*map(np.concatenate, zip(*runs, strict=True)))

    def part(self, part: slice) -> tuple[Floats, Floats, Floats]:
        return self.scores[part], self.events[part], self.trials[part]

    def within(self, part: slice) -> SortedRows:
        """A run of the blocks as a stack of one."""
        return *self, span(part)


class Places(NamedTuple):
    """Each row's place in the sorted order, and a block for each place.

    Tied rows share a place, which leaves some blocks empty.
    """

    of_row: Ints
    blocks: Blocks


class Scattered(NamedTuple):
    """A sample's rows, each chunk arranged by range of score."""

    keys: Ints
    loads: Floats
    bounds: IntMatrix  # a line per chunk

    @property
    def ranges(self) -> int:
        return int(self.bounds.shape[1] // 2)

    def rows_before(self) -> Ints:
        """Where each range starts in the sorted order."""
        return np.asarray((self.bounds[:, ::2] - self.bounds[:, :1]).sum(axis=0))

    def tasks(self) -> list[tuple[int, int]]:
        """Runs of ranges: enough to keep threads evenly busy, yet each worth a call."""
        size = 3 * (1 + self.ranges // 200)
        return [(first, min(first + size, self.ranges)) for first in range(0, self.ranges, size)]


def scatter_sample(sample: CheckedRows, loads: Floats) -> Scattered:
    """Arrange the rows by range, each carrying its entry of `loads` unless that is empty."""
    rows = sample.y.size
    count = 1 if rows <= SMALL_ROWS else min(MAX_PARTS, 4 + rows // PART_ROWS)
    partition = partition_for(probe_of(sample.scores, 256 + 32 * count), count)
    parts = chunks(rows, max(min(rows // 4 + 1, _CACHED_ROWS), PART_ROWS, LEAST_RUN * count))
    keys, moved = np.empty(rows, np.int64), np.empty(loads.size)
    bounds = np.empty((len(parts), SLOTS_PER_PART * partition[2].size + 1), np.int64)

    def arrange(chunk: int) -> bool:
        part = parts[chunk]
        y, _, p = sample.part(part)
        bounds[chunk, 0] = part.start
        return scatter(partition, y, loads[part], p, keys[part], moved[part], bounds[chunk])

    if any(run(arrange, range(len(parts)), sample.threads)):
        sample.check_scores()
    return Scattered(keys, moved, bounds)


def order(sample: CheckedRows) -> Blocks:
    """Sort a sample and pool its ties. Refuses missing scores."""
    if sample.y.size <= SMALL_ROWS:
        sample.check_scores()
        return Blocks(*sort_samples(sample.rows_within(span(slice(0, sample.y.size))))[:3])
    scattered = scatter_sample(sample, sample.weights)
    rows_before = scattered.rows_before()
    out = np.empty((3, sample.y.size))

    def fill(ranges: tuple[int, int]) -> slice:
        start = rows_before[ranges[0]]
        scores, events, trials = out[:, start:]
        return slice(start, start + range_blocks(*scattered, ranges, (scores, events, trials)))

    end = 0
    for filled in run(fill, scattered.tasks(), sample.threads):
        size = filled.stop - filled.start
        if filled.start > end:  # ties left a gap
            for line in out:
                line[end : end + size] = line[filled]
        end += size
    return Blocks(*(out[:, :end].copy() if 4 * end < out.shape[1] else out[:, :end]))


def summarise_in_order(sample: CheckedRows, summarise: Callable[[SortedRows], T]) -> list[T]:
    """A summary of each run of ascending blocks, which are never all held at once."""
    scattered = scatter_sample(sample, sample.weights)
    rows_before = scattered.rows_before()

    def of_run(ranges: tuple[int, int]) -> list[T]:
        scores, events, trials = np.empty((3, rows_before[ranges[1]] - rows_before[ranges[0]]))
        count = range_blocks(*scattered, ranges, (scores, events, trials))
        return [summarise(Blocks(scores, events, trials).within(slice(0, count)))] if count else []

    return [found for some in run(of_run, scattered.tasks(), sample.threads) for found in some]


def place(sample: CheckedRows) -> Places:
    """Sort a sample, keeping track of its rows. Refuses missing scores."""
    rows = sample.y.size
    scattered = scatter_sample(sample, np.arange(1.0, rows + 1))
    rows_before = scattered.rows_before()
    out = np.empty(rows, np.int64), np.empty(rows), np.zeros(rows), np.zeros(rows)

    def fill(ranges: tuple[int, int]) -> None:
        place_rows(scattered[:], ranges, rows_before[ranges[0]], sample.weights, out)

    run(fill, scattered.tasks(), sample.threads)
    return Places(out[0], Blocks(*out[1:]))

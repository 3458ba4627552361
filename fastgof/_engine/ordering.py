"""Putting a sample in order of score, on threads."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._kernels.grid import probe_of
from fastgof._kernels.jit import Floats, IntMatrix, Ints, OutFloats, OutIndexes
from fastgof._kernels.partition import (
    SLOTS_PER_PART,
    partition_for,
    range_blocks,
    scatter,
)
from fastgof._kernels.placements import range_wins, unscatter, wins_by_place
from fastgof._kernels.sort import sort_samples
from fastgof._kernels.stacks import SortedRows
from fastgof._kernels.threads import chunks, run, span

T = TypeVar("T")
_BlockWriter = Callable[[tuple[int, int], tuple[OutFloats, OutFloats, OutFloats]], int]

SMALL_ROWS = 1 << 15  # up to here, one range in one thread is quickest
PART_ROWS = 1 << 15
MAX_PARTS = 1 << 10
_CACHED_ROWS = 1 << 16  # a chunk of these is rearranged in cache
LEAST_RUN = 256  # of a part's rows in a chunk, on average
_NO_MOVES = np.empty(0, np.uint32)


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


class Scattered(NamedTuple):
    """A sample's rows, each chunk arranged by range of score."""

    keys: Ints
    weights: Floats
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


def scatter_sample(sample: CheckedRows, moves: OutIndexes = _NO_MOVES) -> Scattered:
    """Arrange the rows by range. `moves`, if given, is told where in its chunk each one went."""
    rows = sample.y.size
    count = 1 if rows <= SMALL_ROWS else min(MAX_PARTS, 4 + rows // PART_ROWS)
    partition = partition_for(probe_of(sample.scores, 256 + 32 * count), count)
    parts = chunks(rows, max(min(rows // 4 + 1, _CACHED_ROWS), PART_ROWS, LEAST_RUN * count))
    keys, moved = np.empty(rows, np.int64), np.empty(sample.weights.size)
    bounds = np.empty((len(parts), SLOTS_PER_PART * partition[2].size + 1), np.int64)

    def arrange(chunk: int) -> bool:
        part = parts[chunk]
        out = keys[part], moved[part], moves[part]
        bounds[chunk, 0] = part.start
        return scatter(partition, *sample.part(part), out, bounds[chunk])

    if any(run(arrange, range(len(parts)), sample.threads)):
        sample.check_scores()
    return Scattered(keys, moved, bounds)


def order(sample: CheckedRows) -> Blocks:
    """Sort a sample and pool its ties. Refuses missing scores."""
    if sample.y.size <= SMALL_ROWS:
        sample.check_scores()
        return Blocks(*sort_samples(sample.rows_within(span(slice(0, sample.y.size))))[:3])
    scattered = scatter_sample(sample)
    return _blocks_from(partial(range_blocks, *scattered), scattered, sample.threads)


def order_with_wins(
    sample: CheckedRows, beyond: tuple[float, float] = (0.0, 0.0)
) -> tuple[Blocks, Floats]:
    """Also how many subjects of the other outcome each row is in order with. Ties count half.

    `beyond` counts the non-events below all these rows, and the events above.
    """
    scattered = scatter_sample(sample, moves := np.empty(sample.y.size, np.uint32))
    wins, totals = scattered.keys.view(np.float64), np.zeros(2 * scattered.ranges)
    blocks = _blocks_from(
        lambda ranges, out: range_wins(scattered[:], ranges, out, wins, totals),
        scattered,
        sample.threads,
    )
    others, hits = totals.reshape(-1, 2).T
    # A range is taken for a block of ties, less the half pairs that those would win inside it.
    elsewhere = wins_by_place(hits.copy(), hits + others, *beyond) - np.c_[hits, others].ravel() / 2

    def restore(bounds: Ints) -> None:
        part = slice(bounds[0], bounds[-1])
        unscatter(wins[part], bounds, elsewhere, moves[part])

    run(restore, scattered.bounds, sample.threads)
    return blocks, wins


def _blocks_from(write: _BlockWriter, scattered: Scattered, threads: int | None) -> Blocks:
    rows_before, out = scattered.rows_before(), np.empty((3, scattered.keys.size))

    def fill(ranges: tuple[int, int]) -> slice:
        start = rows_before[ranges[0]]
        scores, events, trials = out[:, start:]
        return slice(start, start + write(ranges, (scores, events, trials)))

    end = 0
    for filled in run(fill, scattered.tasks(), threads):
        size = filled.stop - filled.start
        if filled.start > end:  # ties left a gap
            for line in out:
                line[end : end + size] = line[filled]
        end += size
    return Blocks(*(out[:, :end].copy() if 4 * end < out.shape[1] else out[:, :end]))


def summarise_in_order(sample: CheckedRows, summarise: Callable[[SortedRows], T]) -> list[T]:
    """A summary of each run of ascending blocks, which are never all held at once."""
    scattered = scatter_sample(sample)
    rows_before = scattered.rows_before()

    def of_run(ranges: tuple[int, int]) -> list[T]:
        scores, events, trials = np.empty((3, rows_before[ranges[1]] - rows_before[ranges[0]]))
        count = range_blocks(*scattered, ranges, (scores, events, trials))
        return [summarise(Blocks(scores, events, trials).within(slice(0, count)))] if count else []

    return [found for some in run(of_run, scattered.tasks(), sample.threads) for found in some]

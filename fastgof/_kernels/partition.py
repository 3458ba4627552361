"""Splitting rows into ranges of scores, each small enough to finish in cache.

Every chunk is rearranged on its own, so chunks can come from threads, files or other machines.
A range's rows are then collected from all the chunks.

The grid's buckets are dealt to parts. A part makes three ranges: below, at and above its pivot,
which is a typical score of the part, or NaN if that seems to have no ties. So a score that fills
much of the data gets a range to itself, where nothing is left to order. Slot 2r holds the
non-events of range r, 2r + 1 its events.
"""

from typing import Any

import numpy as np

from fastgof._kernels.grid import Grid, bucket_of, grid_for
from fastgof._kernels.instructions import BATCH, LINE, prefetch, read_ahead
from fastgof._kernels.jit import (
    Bytes,
    Floats,
    IntMatrix,
    Ints,
    OutFloats,
    OutIndexes,
    OutInts,
    inline,
    kernel,
)
from fastgof._kernels.sort import key_of, pool_ties, sort_keys

Partition = tuple[Grid, OutIndexes, Floats]  # the grid, each bucket's part, each part's pivot

SLOTS_PER_PART = 6
_BUCKETS_PER_PART = 32
_MOST_AHEAD = 512  # the processor finds the rest of a longer run by itself


@kernel
def partition_for(probe: Floats, parts: int) -> Partition:
    """At most `parts` parts with even shares of `probe`, which is sorted, finite and not empty."""
    part_of = np.empty(_BUCKETS_PER_PART * parts, np.uint32)
    grid = grid_for(probe, part_of.size)
    pivots = np.empty(parts)
    share = (probe.size + parts - 1) // parts
    part, first, seen = 0, 0, 0
    for b in range(part_of.size):
        if seen - first >= share and seen < probe.size:
            part, first = part + 1, seen
        while seen < probe.size and bucket_of(grid, probe[seen]) <= b:
            seen += 1
        middle = min((first + seen) // 2, probe.size - 1)
        is_tied = (
            probe[middle] == probe[middle - 1] or probe[middle] == probe[(middle + 1) % probe.size]
        )
        part_of[b], pivots[part] = part, probe[middle] if is_tied else np.nan
    return grid, part_of, pivots[: part + 1]


@kernel
def scatter(
    partition: Partition,
    y: Bytes,
    loads: Floats,
    p: Floats,
    out: tuple[OutInts, OutFloats, OutIndexes],
    bounds: OutInts,
) -> bool:
    """Write a chunk's keys, and loads if any, with slot s at bounds[s] : bounds[s + 1].

    Counting starts from the value in bounds[0]. The last of `out`, unless it is empty, says where
    in the chunk each row went. Returns whether any score is NaN.
    """
    (grid, part_of, pivots), (out_keys, out_loads, moves) = partition, out
    slots, cursors = np.empty(p.size, np.uint32), np.empty(bounds.size, np.uint32)
    for s in range(bounds.size):
        cursors[s] = 0
    missing, has_pivots = 0, False
    for part in range(pivots.size):
        has_pivots |= pivots[part] == pivots[part]
    for start in range(0, p.size, BATCH):
        read_ahead(p, start)
        read_ahead(out_keys, start)  # so that the scattered writes below find it in cache
        if loads.size:
            read_ahead(loads, start)
            read_ahead(out_loads, start)
        scores, batch = p[start : start + BATCH], slots[start : start + BATCH]
        outcomes = y[start : start + BATCH]
        # Short loops with one job each vectorise, or at least let the processor run ahead.
        for i in range(scores.size):
            batch[i] = bucket_of(grid, scores[i])
            missing += scores[i] != scores[i]
        for i in range(scores.size):
            part = part_of[batch[i]]
            slot = SLOTS_PER_PART * part + outcomes[i]
            if has_pivots:
                slot += 2 * (np.int64(scores[i] >= pivots[part]) + (scores[i] > pivots[part]))
            batch[i] = slot
            cursors[np.uint64(slot)] += 1
    total = 0
    for s in range(bounds.size):
        bounds[s] = bounds[0] + total
        total, cursors[s] = total + cursors[s], total
    for i in range(p.size):
        to = cursors[slots[i]]
        cursors[slots[i]] = to + 1
        out_keys[to] = key_of(p[i])
        if loads.size:
            out_loads[to] = loads[i]
        if moves.size:
            moves[i] = to
    return missing > 0


@inline
def is_one_score(score_range: int) -> bool:
    return score_range % 3 == 1


@inline
def slot_size(bounds: IntMatrix, slot: int) -> int:
    """The rows in a slot. `bounds` has a line for each chunk."""
    size = 0
    for chunk in range(bounds.shape[0]):
        size += bounds[chunk, slot + 1] - bounds[chunk, slot]
    return size


@inline
def run_of(values: Any, bounds: IntMatrix, chunk: int, slot: int) -> Any:
    """A slot's keys or loads in one chunk. Those in the next chunk start to load."""
    following = min(chunk + 1, bounds.shape[0] - 1)
    start, stop = bounds[following, slot], bounds[following, slot + 1]
    for at in range(start, min(stop, start + _MOST_AHEAD), LINE):
        prefetch(values, at)
    return values[bounds[chunk, slot] : bounds[chunk, slot + 1]]


@inline
def collect(values: Ints | Floats, bounds: IntMatrix, slot: int, out: OutInts | OutFloats) -> None:
    """Copy a slot's keys or loads out of every chunk."""
    to = np.uint64(0)
    for chunk in range(bounds.shape[0]):
        run = run_of(values, bounds, chunk, slot)
        for i in range(run.size):
            out[to + np.uint64(i)] = run[i]
        to += np.uint64(run.size)


@inline
def hand_back(values: Floats, bounds: IntMatrix, slot: int, out: OutFloats) -> None:
    """The reverse of `collect`."""
    taken = np.uint64(0)
    for chunk in range(bounds.shape[0]):
        run = run_of(out, bounds, chunk, slot)
        for i in range(run.size):
            run[i] = values[taken + np.uint64(i)]
        taken += np.uint64(run.size)


@kernel
def rows_of_range(
    keys: Ints, loads: Floats, bounds: IntMatrix, score_range: int
) -> tuple[OutInts, OutFloats]:
    """A range's keys and their loads, or else 1. Non-events come first, with loads negated."""
    others = slot_size(bounds, 2 * score_range)
    size = others + slot_size(bounds, 2 * score_range + 1)
    own, signed = np.empty(size, np.int64), np.empty(size)
    for event in range(2):
        collect(keys, bounds, 2 * score_range + event, own[event * others :])
        if loads.size:
            collect(loads, bounds, 2 * score_range + event, signed[event * others :])
    for i in range(size):
        signed[i] = (signed[i] if loads.size else 1.0) * (-1.0 if i < others else 1.0)
    return own, signed


@kernel
def range_blocks(
    keys: Ints,
    weights: Floats,
    bounds: IntMatrix,
    ranges: tuple[int, int],
    blocks: tuple[OutFloats, OutFloats, OutFloats],
) -> int:
    """Write the scores, events and trials of the blocks in a run of ranges; return how many."""
    scores, events, trials = blocks
    count = 0
    for score_range in range(ranges[0], ranges[1]):
        ordered, signed = rows_of_range(keys, weights, bounds, score_range)
        if not is_one_score(score_range):
            sort_keys(ordered, signed)
        count += pool_ties(ordered, signed, scores[count:], events[count:], trials[count:])
    return count

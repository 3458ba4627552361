"""Ordering of rows that fit in cache, by distributing integer keys into buckets."""

from typing import Any

import numpy as np

from fastgof._kernels.instructions import bit_length, bits_of, float_of
from fastgof._kernels.jit import (
    Floats,
    Ints,
    OutFloats,
    OutIndexes,
    OutInts,
    inline,
    kernel,
)
from fastgof._kernels.stacks import Rows, SortedRows, sample_of

LAST_KEY = 2**63 - 1  # above the key of every number
_FEW = 24  # this many are quicker to sort by insertion
_MAX_BUCKET_BITS = 17


@inline
def key_of(score: float) -> int:
    """An integer that orders as the score does. Both zeros get the same one."""
    bits = bits_of(score + 0.0)
    return int(bits ^ ((bits >> 63) & LAST_KEY))


@inline
def score_of(key: int) -> float:
    return float(float_of(key ^ ((key >> 63) & LAST_KEY)))


@inline
def key_bucket(key: int, low: int, shift: int) -> np.uint64:
    return np.uint64(key - low) >> np.uint64(shift)


@inline
def count_below(values: Ints | Floats, start: Any, stop: Any, bound: float) -> int:
    """The position of the first value not below `bound` in sorted values[start:stop], or `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[np.uint64(middle)] < bound:
            start = middle + 1
        else:
            stop = middle
    return int(start)


@inline
def new_starts(rows: int) -> OutIndexes:
    """Room for the bucket bounds that `spread` writes."""
    bits = bit_length(rows)
    return np.empty((1 << (bits if bits < _MAX_BUCKET_BITS else _MAX_BUCKET_BITS)) + 2, np.uint32)


@inline
def spread(
    keys: Ints, loads: Floats, out_keys: OutInts, out_loads: OutFloats, starts: OutIndexes
) -> tuple[int, int, int]:
    """Copy keys, and their loads if any, into about one bucket per key, the buckets in order.

    Bucket b ends up at starts[b] : starts[b + 1]. Returns the lowest and highest key and the shift
    for `key_bucket`.
    """
    low = high = keys[0]
    for i in range(keys.size):
        low = keys[i] if keys[i] < low else low
        high = keys[i] if keys[i] > high else high
    bits = bit_length(keys.size)
    shift = bit_length(high - low) - (bits if bits < _MAX_BUCKET_BITS else _MAX_BUCKET_BITS)
    shift = shift if shift > 0 else 0
    buckets = np.int64(key_bucket(high, low, shift)) + 1
    for b in range(buckets + 2):
        starts[b] = 0
    for i in range(keys.size):
        starts[key_bucket(keys[i], low, shift) + np.uint64(2)] += 1
    total = 0
    for b in range(buckets + 2):
        total += starts[b]
        starts[b] = total
    for i in range(keys.size):
        cursor = key_bucket(keys[i], low, shift) + np.uint64(1)
        to = starts[cursor]
        starts[cursor] = to + 1
        out_keys[to] = keys[i]
        if loads.size:
            out_loads[to] = loads[i]
    return low, high, shift


@kernel
def sort_keys(keys: OutInts, loads: OutFloats) -> None:
    """Sort keys in place, stably, each carrying its load.

    Crowded buckets are spread again. Each level uses up at least five of a key's 64 bits, so no
    input takes more than 13 levels.
    """
    n = keys.size
    if n > _FEW:
        spare_keys, spare_loads, starts = np.empty(n, np.int64), np.empty(n), new_starts(n)
        crowded = np.empty(2 * (n // _FEW), np.int64)
        crowded[0], crowded[1], top = 0, n, 2
        while top:
            top -= 2
            first = crowded[top]
            run_keys, run_loads = keys[first : crowded[top + 1]], loads[first : crowded[top + 1]]
            low, high, shift = spread(run_keys, run_loads, spare_keys, spare_loads, starts)
            for i in range(run_keys.size):
                run_keys[i], run_loads[i] = spare_keys[i], spare_loads[i]
            for b in range(np.int64(key_bucket(high, low, shift)) + 1 if shift else 0):
                if starts[b + 1] > starts[b] + _FEW:
                    crowded[top], crowded[top + 1] = first + starts[b], first + starts[b + 1]
                    top += 2
    one = np.uint64(1)
    for i in range(1, n):
        to = np.uint64(i)
        key, load = keys[to], loads[to]
        while to and keys[to - one] > key:
            keys[to], loads[to] = keys[to - one], loads[to - one]
            to -= one
        keys[to], loads[to] = key, load


@inline
def pool_ties(
    keys: Ints, signed: Floats, scores: OutFloats, events: OutFloats, trials: OutFloats
) -> int:
    """Write one block per distinct sorted key and return their number.

    `signed` holds each row's weight, negated for a non-event. Rows of no weight make no block.
    """
    count, previous, hits, total = 0, LAST_KEY, 0.0, 0.0
    for i in range(keys.size):
        if signed[i] != 0:
            new = keys[i] != previous
            previous = keys[i]
            hits = (0.0 if new else hits) + (signed[i] if signed[i] > 0 else 0.0)
            total = (0.0 if new else total) + abs(signed[i])
            count += new
            last = np.uint64(count - 1)
            scores[last], events[last], trials[last] = score_of(previous), hits, total
    return count


@kernel
def sort_samples(rows: Rows) -> SortedRows:
    """Each sample's blocks: its distinct scores, ascending, with the events and trials at each."""
    size, bounds = rows[0].size, np.empty(rows[3].size, np.int64)
    scores, events, trials = np.empty(size), np.empty(size), np.empty(size)
    bounds[0] = end = 0
    for s in range(bounds.size - 1):
        y, weights, p = sample_of(rows, s)
        keys, signed = np.empty(p.size, np.int64), np.empty(p.size)
        for i in range(p.size):
            keys[i] = key_of(p[i])
            signed[i] = (2.0 * y[i] - 1.0) * (weights[i] if weights.size else 1.0)
        sort_keys(keys, signed)
        end += pool_ties(keys, signed, scores[end:], events[end:], trials[end:])
        bounds[s + 1] = end
    return scores[:end], events[:end], trials[:end], bounds

"""Ordering of rows that fit in cache, by distributing integer keys into buckets."""

from typing import Any

import numpy as np

from fastgof._kernels.instructions import WINDOW, bit_length, bits_of, float_of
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
_FEW = 32  # this many are quicker to sort by insertion
_MOST_BUCKETS = 1 << 17
_POINT = 31  # the bits of a scale's fraction

Ruler = tuple[int, int, int, int]  # the lowest and highest key, and a shift and scale to buckets


@inline
def key_of(score: float) -> int:
    """An integer that orders as the score does. Both zeros get the same one."""
    bits = bits_of(score + 0.0)
    return int(bits ^ ((bits >> 63) & LAST_KEY))


@inline
def score_of(key: int) -> float:
    return float(float_of(key ^ ((key >> 63) & LAST_KEY)))


@inline
def ruler_for(keys: Ints) -> Ruler:
    """Even buckets over the range of some keys, about one for each."""
    low = high = keys[0]
    for i in range(keys.size):
        low = keys[i] if keys[i] < low else low
        high = keys[i] if keys[i] > high else high
    shift = max(bit_length(high - low) - _POINT, 0)
    steps = int(np.int64(np.uint64(high - low) >> np.uint64(shift))) + 1
    return low, high, shift, (min(keys.size, _MOST_BUCKETS, steps) << _POINT) // steps


@inline
def key_bucket(ruler: Ruler, key: int) -> np.uint32:
    """Keys beyond the ruler go to its end buckets. Products of 32 bits vectorise anywhere."""
    low, high, shift, scale = ruler
    step = np.uint32(np.uint64(min(max(key, low), high) - low) >> np.uint64(shift))
    return np.uint32(np.uint64(step) * np.uint64(np.uint32(scale)) >> np.uint64(_POINT))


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


@kernel
def spread(
    ruler: Ruler, keys: Ints, loads: Floats, out_keys: OutInts, out_loads: OutFloats
) -> OutIndexes:
    """Copy keys, and their loads if any, into buckets. Returns the bounds of the buckets."""
    buckets, one = np.empty(keys.size, np.uint32), np.uint64(1)
    starts = np.zeros(np.int64(key_bucket(ruler, LAST_KEY)) + 3, np.uint32)
    for i in range(keys.size):
        buckets[i] = key_bucket(ruler, keys[i]) + one
    for i in range(keys.size):
        starts[buckets[i] + one] += 1
    total = 0
    for b in range(starts.size):
        total += starts[b]
        starts[b] = total
    for i in range(keys.size):
        to = starts[buckets[i]]
        starts[buckets[i]] = to + 1
        out_keys[to] = keys[i]
        if loads.size:
            out_loads[to] = loads[i]
    return starts[:-1]


@inline
def _insert_each(keys: OutInts, loads: OutFloats) -> None:
    one = np.uint64(1)
    for i in range(1, keys.size):
        to = np.uint64(i)
        key, load = keys[to], loads[to]
        while to and keys[to - one] > key:
            keys[to], loads[to] = keys[to - one], loads[to - one]
            to -= one
        keys[to], loads[to] = key, load


@kernel
def _settle(padded: Ints, loads: Floats, out_keys: OutInts, out_loads: OutFloats) -> None:
    """Finish a sort in which no two keys that are out of order lie a window apart.

    A key's place follows from its neighbours alone, so there is no branch to guess wrongly.
    """
    places = np.empty(loads.size, np.uint32)
    for i in range(loads.size):
        key, place = padded[i + WINDOW], np.int64(i)
        for step in range(1, WINDOW):
            place += np.int64(padded[i + WINDOW + step] < key)
            place -= np.int64(padded[i + step] > key)
        places[i] = place
    for i in range(loads.size):
        out_keys[places[i]], out_loads[places[i]] = padded[i + WINDOW], loads[i]


@kernel
def sort_keys(keys: OutInts, loads: OutFloats) -> None:
    """Sort keys in place, stably, each carrying its load.

    Buckets that are wider than a window are spread again. Each time uses up some of a key's bits.
    """
    n = keys.size
    if n <= _FEW:
        _insert_each(keys, loads)
        return
    padded, moved = np.empty(n + 2 * WINDOW, np.int64), np.empty(n)
    for i in range(WINDOW):
        padded[i], padded[n + WINDOW + i] = -LAST_KEY - 1, LAST_KEY
    crowds, top = np.empty(2 * (n // WINDOW + 1), np.int64), 2
    crowds[0], crowds[1] = 0, n
    while top:
        top -= 2
        first, stop = int(crowds[top]), int(crowds[top + 1])
        own_keys, own_loads = keys[first:stop], loads[first:stop]
        out_keys, out_loads = padded[WINDOW + first : WINDOW + stop], moved[first:stop]
        ruler = ruler_for(own_keys if stop - first == n else out_keys)
        if stop - first < n:
            if ruler[0] == ruler[1]:
                continue
            for i in range(own_keys.size):
                own_keys[i], own_loads[i] = out_keys[i], out_loads[i]
        starts = spread(ruler, own_keys, own_loads, out_keys, out_loads)
        for b in range(starts.size - 1 if ruler[0] < ruler[1] else 0):
            if starts[b + 1] > starts[b] + WINDOW:
                crowds[top], crowds[top + 1] = first + starts[b], first + starts[b + 1]
                top += 2
    _settle(padded, moved, keys, loads)


@kernel
def pool_ties(
    keys: Ints, signed: Floats, scores: OutFloats, events: OutFloats, trials: OutFloats
) -> int:
    """Write one block per distinct sorted key and return their number.

    `signed` holds each row's weight, negated for a non-event. Rows of no weight make no block.
    """
    is_plain = keys.size > 0 and signed[0] != 0
    for i in range(keys.size - 1):
        is_plain &= (keys[i + 1] != keys[i]) & (signed[i + 1] != 0)
    if is_plain:  # a block for each row, which vectorises
        for i in range(keys.size):
            scores[i], events[i], trials[i] = score_of(keys[i]), max(signed[i], 0.0), abs(signed[i])
        return keys.size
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

"""One pass that counts the pairs of unweighted rows, where their shape spares any ordering.

A lead is the number of concordant pairs, less the number of discordant ones.
"""

import numpy as np

from fastgof._kernels.concordance import doubled_rank
from fastgof._kernels.grid import Grid, bucket_count, bucket_of
from fastgof._kernels.instructions import BATCH, WINDOW, bits_of, read_ahead
from fastgof._kernels.jit import (
    Bytes,
    Floats,
    Indexes,
    Ints,
    OutFloats,
    OutIndexes,
    OutInts,
    inline,
    kernel,
)
from fastgof._kernels.random import GOLDEN
from fastgof._kernels.sort import LAST_KEY, key_of

PLACES = 1 << 14  # in the table of common scores

# A grid, the sorted keys of a few scores, and where each bucket's keys start.
Index = tuple[Grid, Ints, Indexes]


@kernel
def sorted_lead(y: Bytes, p: Floats, start: int, stop: int, sign: float) -> tuple[float, int, int]:
    """The lead, events and rows of the ties that begin in a chunk, if `sign * p` never falls.

    If it does, the lead is NaN.
    """
    while 0 < start < stop and p[start] == p[start - 1]:
        start += 1
    while start < stop < p.size and p[stop] == p[stop - 1]:
        stop += 1
    last = sign * p[start - (start > 0)]
    lead = hits = hits_below = rows_below = falls = 0
    for i in range(stop - start):
        score, event = sign * p[np.uint64(start + i)], int(np.int64(y[np.uint64(start + i)]))
        hits_below, rows_below = (hits, i) if score > last else (hits_below, rows_below)
        lead += event * rows_below - hits_below
        hits, falls, last = hits + event, falls + (not score >= last), score
    return np.nan if falls else float(lead), hits, stop - start


@inline
def _place(score: float) -> np.uint64:
    return np.uint64(bits_of(score + 0.0)) * GOLDEN >> np.uint64(50)


@kernel
def table_of_scores(scores: Floats) -> OutFloats:
    """A hash table with NaN in its empty places. Of scores that collide, the last stays."""
    table = np.empty(PLACES)
    for place in range(PLACES):
        table[place] = np.nan
    for i in range(scores.size):
        table[_place(scores[i])] = scores[i]
    return table


@kernel
def tally(table: Floats, y: Bytes, p: Floats, counts: OutInts) -> OutIndexes:
    """Count the non-events and events at each place in the table. Returns the other rows."""
    rest, count = np.empty(p.size, np.uint32), np.uint64(0)
    cells = np.empty(BATCH, np.uint32)
    for start in range(0, p.size, BATCH):
        read_ahead(p, start)
        scores, outcomes = p[start : start + BATCH], y[start : start + BATCH]
        for i in range(scores.size):
            cells[i] = 2 * np.int64(_place(scores[i])) + outcomes[i]
        for i in range(scores.size):
            is_common = table[cells[i] >> np.uint32(1)] == scores[i]
            counts[cells[i]] += is_common
            rest[count] = start + i
            count += np.uint64(not is_common)
    return rest[: np.int64(count)]


@kernel
def index_of(grid: Grid, scores: Floats) -> tuple[Grid, OutInts, OutIndexes]:
    keys, starts = (
        np.empty(scores.size + WINDOW, np.int64),
        np.empty(bucket_count(grid) + 1, np.uint32),
    )
    for i in range(keys.size):
        keys[i] = key_of(scores[i]) if i < scores.size else LAST_KEY
    seen = 0
    for b in range(starts.size):
        while seen < scores.size and bucket_of(grid, scores[seen]) < b:
            seen += 1
        starts[b] = seen
    return grid, keys, starts


@kernel
def lead_over(index: Index, p: Floats) -> float:
    """The lead that these scores have over the indexed ones; NaN if any is missing."""
    (grid, keys, starts), buckets = index, np.empty(BATCH, np.uint32)
    ranks = missing = 0
    for start in range(0, p.size, BATCH):
        read_ahead(p, start)
        scores = p[start : start + BATCH]
        for i in range(scores.size):
            buckets[i] = bucket_of(grid, scores[i])
            missing += scores[i] != scores[i]
        for i in range(scores.size):
            ranks += doubled_rank(keys, starts, np.uint64(buckets[i]), key_of(scores[i]))
    return np.nan if missing else float(ranks - p.size * (keys.size - WINDOW))

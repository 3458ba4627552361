"""Exact Hosmer-Lemeshow groups without a sort.

Only the rows next to a cut need ordering. One pass fills a histogram; a second gathers the rows
of the few buckets that hold a cut. `splice` then lays those exact blocks among the other buckets,
each standing in as one block, and the grouping rules run on that short list as on any other.
Histograms of chunks add up, and gathered rows join end to end.
"""

import numpy as np

from fastgof._kernels.grid import Grid, bucket_of
from fastgof._kernels.instructions import BATCH, add_pair, bit_length, bits_of, float_of, read_ahead
from fastgof._kernels.jit import Bytes, Floats, Matrix, OutBytes, OutMatrix, inline, kernel
from fastgof._kernels.rules import FIXED, SAS, TIE, WEIGHTED, sas_target

CELL = 4  # per bucket: the non-events and their sum of p, then the same for events
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


@kernel
def add_to_histogram(grid: Grid, y: Bytes, weights: Floats, p: Floats, cells: OutMatrix) -> bool:
    """Add rows to `cells`. Returns whether any score is NaN or not strictly between 0 and 1."""
    places = np.empty(BATCH, np.int64)
    odd = 0
    for start in range(0, p.size, BATCH):
        read_ahead(p, start)
        scores, outcomes = p[start : start + BATCH], y[start : start + BATCH]
        for i in range(scores.size):  # apart from the adding, so that it vectorises
            places[i] = CELL * bucket_of(grid, scores[i]) + 2 * outcomes[i]
            odd += not (scores[i] > 0) & (scores[i] < 1)
        if weights.size:
            counts = weights[start : start + BATCH]
            for i in range(scores.size):
                add_pair(cells, places[i], counts[i], counts[i] * scores[i])
        else:
            for i in range(scores.size):
                add_pair(cells, places[i], 1.0, scores[i])
    return odd > 0


@inline
def _size(cells: Matrix, bucket: int) -> float:
    return float(cells[bucket, 0] + cells[bucket, 2])


@inline
def _open_near(grid: Grid, cells: Matrix, cut: float, opened: OutBytes) -> int:
    added = 0
    for b in range(bucket_of(grid, cut * (1 - 4 * TIE)), bucket_of(grid, cut * (1 + 4 * TIE)) + 1):
        added += not opened[b] and _size(cells, b) > 0
        opened[b] = 1
    return added


@kernel
def open_near_cuts(grid: Grid, cells: Matrix, cuts: Floats, opened: OutBytes) -> int:
    """Open the buckets that could hold a tie of a cut. If none was shut, the cuts are exact."""
    added = 0
    for j in range(cuts.size):
        added += _open_near(grid, cells, cuts[j], opened)
    return added


@kernel
def likely_buckets(grid: Grid, cells: Matrix, groups: int, rule: int) -> OutBytes:
    """Mark the buckets where a rule is expected to cut."""
    opened = np.empty(cells.shape[0], np.uint8)
    n = 0.0
    for b in range(opened.size):
        opened[b] = 0
        n += _size(cells, b)
    if rule == FIXED:
        for j in range(1, groups):
            _open_near(grid, cells, j / groups, opened)
            _open_near(grid, cells, np.float64(np.float32(j / groups)), opened)
        return opened
    step = sas_target(n, groups) if rule == SAS else n / groups
    # The rules' ranks are all this near j * step.
    margin = n * 1e-9 if rule == WEIGHTED else 2.5 + n * 1e-15
    j, through = 1, 0.0
    for b in range(opened.size):
        through += _size(cells, b)
        opened[b] = j < groups and j * step - margin <= through
        while j < groups and j * step + margin <= through:
            j += 1
    return opened


@kernel(reorder=True)
def _count_first(y: Bytes, weights: Floats, p: Floats) -> tuple[float, float]:
    """The non-events and events among the rows that share the first one's score."""
    first, others, hits = p[0], 0.0, 0.0
    for i in range(p.size):
        weight = (weights[i] if weights.size else 1.0) * (p[i] == first)
        others, hits = others + weight * (1 - y[i]), hits + weight * y[i]
    return others, hits


@kernel
def gather(
    grid: Grid, opened: Bytes, y: Bytes, weights: Floats, p: Floats
) -> tuple[Bytes, Floats, Floats]:
    """The outcomes, weights and scores of the rows in open buckets.

    Repeats of a recent row only add to its weight, so a heavily tied score takes little room.
    """
    room = p.size + p.size // BATCH + 1
    out_y, out_weights, out_p = np.empty(room, np.uint8), np.empty(room), np.empty(room)
    recent_bits = bit_length(p.size >> 4) + 1
    recent, home_shift = np.empty(1 << recent_bits, np.uint32), np.uint64(64 - recent_bits)
    for i in range(recent.size):
        recent[i] = 0
    buckets, rows = np.empty(BATCH + 8, np.uint64), np.empty(BATCH, np.uint32)
    count = 0
    for start in range(0, p.size, BATCH):
        read_ahead(p, start)
        scores = p[start : start + BATCH]
        for i in range(scores.size):  # apart from the look-ups, so that it vectorises
            buckets[i] = bucket_of(grid, scores[i])
        for i in range(8):
            buckets[scores.size + i] = 0
        pooled = np.nan
        if opened[buckets[0]]:  # if one score fills the data, it is probably this one
            pooled, totals = scores[0], _count_first(y[start:], weights[start:], scores)
            for outcome in range(2):
                out_y[count], out_weights[count], out_p[count] = outcome, totals[outcome], pooled
                count += 1
        found = np.uint64(0)
        for eight in range((scores.size + 7) >> 3):  # most runs of eight have nothing to gather
            wanted = np.uint8(0)
            for i in range(8):
                wanted |= opened[buckets[np.uint64(8 * eight + i)]]
            for i in range(8 * eight, min(8 * eight + 8, scores.size) if wanted else 0):
                rows[found] = start + i
                found += np.uint64(opened[buckets[np.uint64(i)]] & (scores[np.uint64(i)] != pooled))
        for i in range(found):
            score, outcome = p[rows[i]], y[rows[i]]
            weight = weights[rows[i]] if weights.size else 1.0
            home = np.uint64(2 * bits_of(score) + outcome) * _SCRAMBLE >> home_shift
            entry = recent[home]
            if count and out_p[entry] == score and out_y[entry] == outcome:
                out_weights[entry] += weight
            else:
                out_y[count], out_weights[count], out_p[count] = outcome, weight, score
                recent[home] = count
                count += 1
    return out_y[:count], out_weights[:count], out_p[:count]


@inline
def _within(grid: Grid, bucket: int, mean: float) -> float:
    """The score in a bucket that is nearest its mean, which rounding may have pushed outside."""
    found = bucket_of(grid, mean)
    if found == bucket:
        return mean
    side = 1 if found > bucket else -1
    outside, inside = bits_of(mean), bits_of(0.0 if side > 0 else 1.0)
    while abs(outside - inside) > 1:
        middle = (outside + inside) >> 1
        if side * (bucket_of(grid, float_of(middle)) - bucket) > 0:
            outside = middle
        else:
            inside = middle
    return float(float_of(inside))


@kernel
def splice(
    grid: Grid, cells: Matrix, opened: Bytes, exact: tuple[Floats, Floats, Floats]
) -> tuple[Floats, Floats, Floats]:
    """Ascending blocks: the exact ones of the open buckets, and one for each other bucket."""
    exact_scores, exact_events, exact_trials = exact
    most = opened.size + exact_scores.size
    scores, events, trials = np.empty(most), np.empty(most), np.empty(most)
    count, taken = np.uint64(0), np.uint64(0)
    for b in range(opened.size):
        size = _size(cells, b)
        if opened[b]:
            while (
                taken < np.uint64(exact_scores.size) and bucket_of(grid, exact_scores[taken]) == b
            ):
                scores[count], events[count] = exact_scores[taken], exact_events[taken]
                trials[count] = exact_trials[taken]
                count, taken = count + np.uint64(1), taken + np.uint64(1)
        elif size > 0:
            scores[count] = _within(grid, b, (cells[b, 1] + cells[b, 3]) / size)
            events[count], trials[count] = cells[b, 2], size
            count += np.uint64(1)
    return scores[:count], events[:count], trials[:count]

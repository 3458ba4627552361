"""Exact Hosmer-Lemeshow groups without a sort.

Only the rows next to a cut need ordering. One pass fills a histogram; a second gathers the rows
of the few buckets that hold a cut. `splice` then lays those exact blocks among the other buckets,
each standing in as one block, and the grouping rules run on that short list as on any other.
Histograms of chunks add up, and gathered rows join end to end.
"""

import numpy as np

from fastgof._kernels.grid import Grid, bucket_of
from fastgof._kernels.instructions import (
    BATCH,
    LINE,
    add_pair,
    bit_length,
    bits_of,
    float_of,
    prefetch,
    read_ahead,
)
from fastgof._kernels.jit import (
    Bytes,
    Floats,
    Indexes,
    Matrix,
    OutBytes,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.random import GOLDEN
from fastgof._kernels.rules import FIXED, SAS, TIE, WEIGHTED, sas_target

CELL = 4  # per bucket: the non-events and their sum of p, then the same for events
_LANES, _TURN, _AHEAD = 4, 32, 128
_RUN = 16


@inline
def _cell(grid: Grid, score: float, outcome: int) -> int:
    return CELL * bucket_of(grid, score) + 2 * outcome


@kernel
def add_to_histogram(grid: Grid, y: Bytes, weights: Floats, p: Floats, cells: OutMatrix) -> bool:
    """Add rows to `cells`. Returns whether any score is NaN or not strictly between 0 and 1.

    Distant lanes of rows take turns, or sorted scores would each wait for the same cell.
    """
    places, odd = np.empty(_LANES * _TURN, np.uint32), 0
    length = p.size // places.size * _TURN
    for start in range(0, length, _TURN):  # loops of a fixed length need no set-up
        for lane in range(_LANES):
            for line in range(0, _TURN, LINE):
                prefetch(p, lane * length + start + _AHEAD + line)
            for i in range(_TURN):  # apart from the adding, so that it vectorises
                row = np.uint64(lane * length + start + i)
                places[lane * _TURN + i] = _cell(grid, p[row], y[row])
                odd += not (p[row] > 0) & (p[row] < 1)
        if weights.size:
            for i in range(_TURN):
                for lane in range(_LANES):
                    row, cell = np.uint64(lane * length + start + i), places[lane * _TURN + i]
                    add_pair(cells, np.int64(cell), weights[row], weights[row] * p[row])
        else:
            for i in range(_TURN):
                for lane in range(_LANES):
                    row, cell = np.uint64(lane * length + start + i), places[lane * _TURN + i]
                    add_pair(cells, np.int64(cell), 1.0, p[row])
    for i in range(_LANES * length, p.size):
        weight = weights[i] if weights.size else 1.0
        add_pair(cells, _cell(grid, p[i], y[i]), weight, weight * p[i])
        odd += not (p[i] > 0) & (p[i] < 1)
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
def _count_equal(y: Bytes, weights: Floats, p: Floats, score: float) -> tuple[float, float]:
    """The non-events and events that have one score."""
    others, hits = 0.0, 0.0
    for i in range(p.size):
        weight = (weights[i] if weights.size else 1.0) * (p[i] == score)
        others, hits = others + weight * (1 - y[i]), hits + weight * y[i]
    return others, hits


@inline
def _entry(grid: Grid, score: float, apart: float) -> int:
    return (bucket_of(grid, score) + 1) * (score != apart)


@kernel
def _rows_in(grid: Grid, opened: Bytes, p: Floats, apart: float) -> Indexes:
    """The rows in open buckets, `apart` from those with one score."""
    rows, found = np.empty(p.size + 1, np.uint32), np.uint64(0)
    entries, is_wanted = np.empty(BATCH, np.uint32), np.zeros(opened.size + 1, np.uint8)
    for b in range(opened.size):
        is_wanted[b + 1] = opened[b]
    for start in range(0, p.size - BATCH + 1, BATCH):
        read_ahead(p, start)
        for i in range(BATCH):  # apart from the look-ups, so that it vectorises
            entries[i] = _entry(grid, p[np.uint64(start + i)], apart)
        for run in range(BATCH // _RUN):  # most have nothing to gather
            wanted = np.uint8(0)
            for i in range(_RUN):
                wanted |= is_wanted[entries[_RUN * run + i]]
            if wanted:
                for i in range(_RUN):
                    rows[found] = start + _RUN * run + i
                    found += is_wanted[entries[_RUN * run + i]]
    for row in range(p.size // BATCH * BATCH, p.size):
        rows[found] = row
        found += is_wanted[_entry(grid, p[row], apart)]
    return rows[: np.int64(found)]


@kernel
def gather(
    grid: Grid, opened: Bytes, y: Bytes, weights: Floats, p: Floats
) -> tuple[Bytes, Floats, Floats]:
    """The outcomes, weights and scores of the rows in open buckets.

    Repeats of a recent row only add to its weight, so a heavily tied score takes little room.
    """
    common, step = np.nan, p.size // 8 + 1
    for i in range(step, p.size, step):  # a score that fills much of the data is just counted
        common = p[i] if p[i] == p[i - step] and opened[bucket_of(grid, p[i])] else common
    rows = _rows_in(grid, opened, p, common)
    found, room, count = rows.size, rows.size + 2, 0
    out_y, out_weights, out_p = np.empty(room, np.uint8), np.empty(room), np.empty(room)
    if common == common:
        out_y[0], out_y[1], out_p[0], out_p[1], count = 0, 1, common, common, 2
        out_weights[0], out_weights[1] = _count_equal(y, weights, p, common)
    recent_bits = min(bit_length(found), 12) + 1
    recent, home_shift = np.zeros(1 << recent_bits, np.uint32), np.uint64(64 - recent_bits)
    for i in range(found):  # on its own, so that the reads from memory overlap
        prefetch(y, np.int64(rows[i]))
        prefetch(weights, np.int64(rows[i]) if weights.size else 0)
    for i in range(found):
        score, outcome = p[rows[i]], y[rows[i]]
        weight = weights[rows[i]] if weights.size else 1.0
        home = np.uint64(2 * bits_of(score) + outcome) * GOLDEN >> home_shift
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

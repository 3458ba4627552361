"""Two shortcuts to Hosmer-Lemeshow groups, for the many like samples of a simulation.

Where no cut falls on a tie, a rule's groups end at ranks that depend only on n. So the rule runs
once, and each sample need only be spread into buckets and put in order around those ranks. Other
samples get one round of the histogram's method, and are sorted if that does not settle them.
"""

import math

import numpy as np

from fastgof._kernels.grid import bucket_count, bucket_of, make_grid
from fastgof._kernels.histogram import (
    CELL,
    add_to_histogram,
    gather,
    likely_buckets,
    open_near_cuts,
    splice,
)
from fastgof._kernels.instructions import bit_length, bits_of, float_of
from fastgof._kernels.jit import Bytes, Floats, Ints, OutFloats, OutInts, inline, kernel
from fastgof._kernels.rules import FIXED, TIE, OutTables, R, find_cuts, tabulate
from fastgof._kernels.sort import sort_samples
from fastgof._kernels.stacks import Rows, sample_of

_MOST_ROWS_PER_GROUP = 1000  # beyond this, a histogram is quicker than moving every row
_CROWD = 64  # this many rows around a cut are probably tied


@inline
def _group_ends(n: int, groups: int, rule: int) -> OutInts:
    """The rank at which each group of n distinct scores ends; none if the shortcut is no use."""
    on_a_row = rule == R and math.gcd(n - 1, groups) > 1  # then R's rounding decides
    if rule == FIXED or on_a_row or not groups < n <= _MOST_ROWS_PER_GROUP * groups:
        return np.empty(0, np.int64)
    ranks, ones = np.empty(n), np.empty(n)
    for i in range(n):
        ranks[i], ones[i] = i + 1.0, 1.0
    cuts = find_cuts(ranks, ones, groups, rule)[0]
    ends, count = np.empty(cuts.size + 1, np.int64), 0
    for j in range(ends.size):
        ends[count] = int(cuts[j] * (1 + TIE)) if j < cuts.size else n
        count += ends[count] > (ends[count - 1] if count else 0)
    return ends[:count]


@inline
def _score_range(p: Floats) -> tuple[float, float]:
    low = high = bits_of(p[0])
    for i in range(p.size):
        low, high = min(low, bits_of(p[i])), max(high, bits_of(p[i]))
    return float_of(low), float_of(high)


@inline
def _insertion_sort(signed: OutFloats, start: np.uint64, stop: np.uint64) -> None:
    one = np.uint64(1)
    for i in range(start + one, stop):
        to, moving = np.uint64(i), signed[i]
        while to > start and abs(signed[to - one]) > abs(moving):
            signed[to] = signed[to - one]
            to -= one
        signed[to] = moving


@kernel(reorder=True)
def _tabulate_ranked(signed: Floats, ends: Ints, out: OutTables, s: int) -> None:
    lines, spans, variances = out
    start, variance = 0, 0.0
    for j in range(ends.size):
        observed, expected, at = 0.0, 0.0, spans[s, 0] + j
        for i in range(np.uint64(start), np.uint64(ends[j])):
            observed += 1.0 if signed[i] > 0 else 0.0
            expected += abs(signed[i])
            variance += abs(signed[i]) - signed[i] * signed[i]
        lines[0, at], lines[1, at], lines[2, at] = ends[j] - start, observed, expected
        lines[3, at], start = abs(signed[ends[j] - 1]), ends[j]
    spans[s, 1], variances[s] = spans[s, 0] + ends.size, variance


@kernel
def _order_around(y: Bytes, p: Floats, ends: Ints, signed: OutFloats) -> bool:
    """Write the scores by group, negated for non-events. Fails where ties may matter."""
    low, high = _score_range(p)
    grid = make_grid(0.0, low, high, 1.0, p.size)
    n, count = p.size, bucket_count(grid)
    work = np.empty(n + count + 2, np.uint32)
    buckets, starts = work[:n], work[n:]
    for i in range(n):
        buckets[i] = bucket_of(grid, p[i]) + 1
    for b in range(count + 2):
        starts[b] = 0
    for i in range(n):
        starts[np.uint64(buckets[i]) + np.uint64(1)] += 1
    total = 0
    for b in range(count + 2):
        total += starts[b]
        starts[b] = total
    for i in range(n):  # this leaves bucket b at starts[b] : starts[b + 1]
        to = starts[buckets[i]]
        starts[buckets[i]] = to + 1
        signed[to] = p[i] * (2.0 * y[i] - 1.0)
    # A smaller gap could be a tie, or could let an interpolated cut round onto a row.
    apart = 1 + 4 * TIE + 1e-15 * ends.size
    for j in range(ends.size - 1):
        last, following = np.uint64(ends[j] - 1), np.uint64(ends[j])
        start = np.uint64(starts[np.uint64(bucket_of(grid, abs(signed[last])))])
        stop = np.uint64(starts[np.uint64(bucket_of(grid, abs(signed[following])) + 1)])
        if stop - start > _CROWD:
            return False
        _insertion_sort(signed, start, stop)
        if abs(signed[following]) <= abs(signed[last]) * apart:
            return False
    return True


@kernel
def group_by_rank(rows: Rows, wanted: Ints, rule: int, out: OutTables) -> int:
    """Group unweighted samples of one size, with p > 0. Returns how many it leaves no groups."""
    signed, ends = np.empty(rows[3][1]), np.empty(0, np.int64)
    left = 0
    for s in range(wanted.size):
        y, _, p = sample_of(rows, s)
        if s == 0 or wanted[s] != wanted[s - 1]:
            ends = _group_ends(p.size, wanted[s], rule)
        if ends.size and _order_around(y, p, ends, signed):
            _tabulate_ranked(signed, ends, out, s)
        else:
            left += 1
    return left


@inline
def _sorted(y: Bytes, weights: Floats, p: Floats) -> tuple[Floats, Floats, Floats]:
    bounds = np.empty(2, np.int64)
    bounds[0], bounds[1] = 0, p.size
    return sort_samples((y, weights, p, bounds))[:3]


@kernel
def group_the_rest(rows: Rows, wanted: Ints, rule: int, out: OutTables) -> None:
    """Group each sample that has no groups yet."""
    for s in range(wanted.size):
        if out[1][s, 1] > out[1][s, 0]:
            continue
        (y, weights, p), groups = sample_of(rows, s), wanted[s]
        low, high = _score_range(p)
        margin = (high - low) / 64
        buckets = 1 << bit_length(min(p.size // 4, int(math.sqrt(8.0 * groups * p.size))))
        grid = make_grid(max(low - margin, low / 2), low, high, high + margin, buckets)
        cells = np.zeros((bucket_count(grid), CELL))
        add_to_histogram(grid, y, weights, p, cells)
        opened = likely_buckets(grid, cells, groups, rule)
        near_y, near_weights, near_p = gather(grid, opened, y, weights, p)
        blocks = splice(grid, cells, opened, _sorted(near_y, near_weights, near_p))
        cuts, considered = find_cuts(blocks[0], blocks[2], groups, rule)
        if open_near_cuts(grid, cells, considered, opened):
            blocks = _sorted(y, weights, p)
            cuts = find_cuts(blocks[0], blocks[2], groups, rule)[0]
        tabulate(blocks, cuts, out, s)

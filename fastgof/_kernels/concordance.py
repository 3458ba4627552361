"""The area under the ROC curve: from sorted blocks, or by counting pairs without a full sort."""

import numpy as np

from fastgof._kernels.instructions import BATCH, WINDOW, rank_in_window
from fastgof._kernels.jit import (
    Bytes,
    Floats,
    Indexes,
    IntMatrix,
    Ints,
    OutFloats,
    OutIndexes,
    OutInts,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.partition import collect, is_one_score, run_of, slot_size
from fastgof._kernels.sort import (
    LAST_KEY,
    Ruler,
    count_below,
    key_bucket,
    key_of,
    ruler_for,
    sort_keys,
    spread,
)
from fastgof._kernels.stacks import SortedRows, sample_of


@inline
def doubled_rank(keys: Ints, starts: Indexes, bucket: np.uint64, key: int) -> int:
    """The keys below `key`, plus those not above it. `keys` must end with a spare window."""
    start, stop = np.int64(starts[bucket]), np.int64(starts[bucket + np.uint64(1)])
    if stop <= start + WINDOW:
        return int(2 * start + rank_in_window(keys, start, key))
    if keys[start] == keys[stop - 1]:
        return int(2 * start + (stop - start) * ((key > keys[start]) + (key >= keys[start])))
    return count_below(keys, start, stop, key) + count_below(keys, start, stop, key + 1)


@kernel
def _index_keys(few: Ints) -> tuple[Ruler, OutInts, OutIndexes, bool]:
    """Put keys in buckets so small that one instruction ranks another key within its bucket.

    The last value says whether any bucket is too crowded for that, and so was sorted.
    """
    ruler, keys, no_loads = ruler_for(few), np.empty(few.size + WINDOW, np.int64), np.empty(0)
    starts = spread(ruler, few, no_loads, keys, no_loads)
    for i in range(WINDOW):
        keys[few.size + i] = LAST_KEY
    is_crowded = False
    for b in range(starts.size - 1):
        if starts[b + 1] > starts[b] + WINDOW:
            crowd, is_crowded = keys[starts[b] : starts[b + 1]], True
            for i in range(crowd.size - 1):
                if crowd[i] > crowd[i + 1]:
                    sort_keys(crowd, np.empty(crowd.size))
                    break
    return ruler, keys, starts, is_crowded


@kernel
def _pair_lead(index: tuple[Ruler, Ints, Indexes, bool], many: Ints, buckets: OutIndexes) -> int:
    """Pairs in which a key from `many` is above an indexed one, less those in which it is below."""
    (ruler, keys, starts, is_crowded), ranks = index, 0
    for start in range(0, many.size, buckets.size):
        batch = many[start : start + buckets.size]
        for i in range(batch.size):  # apart from the look-ups, so that it vectorises
            buckets[i] = key_bucket(ruler, batch[i])
        if is_crowded:
            for i in range(batch.size):
                ranks += doubled_rank(keys, starts, np.uint64(buckets[i]), batch[i])
        else:
            for i in range(batch.size):
                first = np.int64(starts[buckets[i]])
                ranks += 2 * first + rank_in_window(keys, first, batch[i])
    return ranks - (keys.size - WINDOW) * many.size


@kernel
def small_auc(y: Bytes, p: Floats) -> float:
    """The AUC of rows that fit in cache and have both outcomes; NaN if any score is."""
    keys = np.empty(p.size, np.int64)
    others, last, missing = np.uint64(0), np.uint64(p.size - 1), 0
    for i in range(p.size):  # non-events fill the keys from the front, and events from the back
        keys[others] = keys[last] = key_of(p[i])
        others, last = others + np.uint64(y[i] == 0), last - np.uint64(y[i])
        missing += p[i] != p[i]
    if missing:
        return np.nan
    low, high = keys[: np.int64(others)], keys[np.int64(others) :]
    few, many, sign = (low, high, 1) if low.size < high.size else (high, low, -1)
    lead = sign * _pair_lead(_index_keys(few), many, np.empty(BATCH, np.uint32))
    return (lead + low.size * high.size) / (2 * low.size * high.size)


@kernel
def range_leads(
    keys: Ints, bounds: IntMatrix, ranges: tuple[int, int], events: OutFloats, trials: OutFloats
) -> float:
    """Concordant less discordant pairs inside each of a run of ranges, summed.

    Also writes each range's events and trials, from which the pairs across ranges follow.
    """
    lead, buckets = 0.0, np.empty(4 * BATCH, np.uint32)
    for score_range in range(ranges[0], ranges[1]):
        slot = 2 * score_range
        others, hits = slot_size(bounds, slot), slot_size(bounds, slot + 1)
        events[score_range], trials[score_range] = hits, hits + others
        if hits and others and not is_one_score(score_range):
            rare = 1 if hits < others else 0
            few = np.empty(hits if rare else others, np.int64)
            collect(keys, bounds, slot + rare, few)
            index = _index_keys(few)
            for chunk in range(bounds.shape[0]):
                many = run_of(keys, bounds, chunk, slot + 1 - rare)
                lead += (1 - 2 * rare) * _pair_lead(index, many, buckets)
    return lead


@kernel
def area(events: Floats, trials: Floats, lead: float) -> float:
    """The AUC of ascending blocks, where `lead` is the net concordance inside them (0 for ties)."""
    doubled_wins, hits, others = lead, 0.0, 0.0
    for b in range(events.size):
        others_here = trials[b] - events[b]
        doubled_wins += events[b] * (2 * others + others_here)
        hits += events[b]
        others += others_here
    share = doubled_wins / (2 * hits * others)
    return 1.0 if share > 1 else share


@kernel
def trace_roc(
    scores: Floats, events: Floats, trials: Floats, curve: OutMatrix
) -> tuple[float, float]:
    """Write lines of thresholds, false and true positive rates. Returns events and non-events."""
    hits, others = 0.0, 0.0
    curve[0, 0], curve[1, 0], curve[2, 0] = np.inf, 0.0, 0.0
    for point in range(1, scores.size + 1):
        b = np.uint64(scores.size - point)
        hits += events[b]
        others += trials[b] - events[b]
        curve[0, point], curve[1, point], curve[2, point] = scores[b], others, hits
    for point in range(scores.size + 1):
        curve[1, point] /= others
        curve[2, point] /= hits
    return hits, others


@kernel
def thin_blocks(blocks: SortedRows, per_event: float, per_other: float) -> OutMatrix:
    """Pool blocks into steps about 1 long on the ROC curve. A block that ends a step stands alone.

    Returns a line for each pool: its lowest score, events and trials.
    """
    scores, events, trials = sample_of(blocks, 0)
    pools, count, start = np.empty((scores.size, 3)), 0, 0
    hits = size = 0.0
    for b in range(scores.size):
        more_hits, more = hits + events[b], size + trials[b]
        if more_hits * per_event + (more - more_hits) * per_other < 1 and b < scores.size - 1:
            hits, size = more_hits, more
            continue
        pools[count, 0], pools[count, 1], pools[count, 2] = scores[start], hits, size
        count += start < b
        pools[count, 0], pools[count, 1], pools[count, 2] = scores[b], events[b], trials[b]
        count, start, hits, size = count + 1, b + 1, 0.0, 0.0
    return pools[:count]


@kernel
def partial_area(events: Floats, trials: Floats, totals: tuple[float, float], fpr: float) -> float:
    """The area up to a false positive rate, given ascending blocks and their events and others."""
    end, hits, others, wins = fpr * totals[1], 0.0, 0.0, 0.0
    for b in range(events.size - 1, -1, -1):
        others_here = trials[b] - events[b]
        if others + others_here > end:
            wins += (end - others) * (hits + events[b] * (end - others) / others_here / 2)
            break
        wins += others_here * (hits + events[b] / 2)
        hits, others = hits + events[b], others + others_here
    return wins / (totals[0] * totals[1])

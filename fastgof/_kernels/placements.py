"""The pairs that each row wins, for DeLong's variances; and resamples of the AUC."""

from typing import NamedTuple

import numpy as np

from fastgof._kernels.concordance import area
from fastgof._kernels.jit import (
    Bytes,
    Floats,
    Indexes,
    IntMatrix,
    Ints,
    OutFloats,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.partition import hand_back, is_one_score, rows_of_range, slot_size
from fastgof._kernels.random import random_bits
from fastgof._kernels.sort import count_below, pool_ties, score_of, sort_keys
from fastgof._kernels.stacks import Field, Rows, SortedRows, sample_of, store

_HALF, _LOW_HALF = np.uint64(32), np.uint64(0xFFFFFFFF)


class Moments(NamedTuple):
    """What a run of ascending blocks gives towards the AUC and its variance."""

    hits: Field
    others: Field
    wins: Field  # pairs in which the event is higher, ties counting half
    hit_squares: Field  # of each event's wins, about their mean
    other_squares: Field  # of each non-event's losses


@kernel
def rank_moments(blocks: SortedRows) -> OutMatrix:
    records = np.empty((5, blocks[3].size - 1))
    for s in range(records.shape[1]):
        _, events, trials = sample_of(blocks, s)
        hits, others, wins = 0.0, 0.0, 0.0
        for b in range(events.size):
            wins += events[b] * (others + (trials[b] - events[b]) / 2)
            hits, others = hits + events[b], others + (trials[b] - events[b])
        won = -wins / hits if hits else 0.0  # by an event here, less the mean
        lost = hits - wins / others if others else 0.0
        hit_squares, other_squares = 0.0, 0.0
        for b in range(events.size):
            others_here = trials[b] - events[b]
            hit_squares += events[b] * (won + others_here / 2) ** 2
            other_squares += others_here * (lost - events[b] / 2) ** 2
            won, lost = won + others_here, lost - events[b]
        store(records, s, Moments(hits, others, wins, hit_squares, other_squares))
    return records


@kernel
def wins_by_place(events: Floats, trials: Floats, others_below: float, hits_above: float) -> Floats:
    """At 2b, the events above place b; at 2b + 1, the non-events below it. Ties count half.

    The last two arguments count the rows of other parts.
    """
    wins = np.empty(2 * events.size)
    for b in range(events.size):
        hits_above += events[b]
    for b in range(events.size):
        others = trials[b] - events[b]
        wins[2 * b], wins[2 * b + 1] = hits_above - events[b] / 2, others_below + others / 2
        hits_above, others_below = hits_above - events[b], others_below + others
    return wins


@kernel
def range_wins(
    scattered: tuple[Ints, Floats, IntMatrix],
    ranges: tuple[int, int],
    blocks: tuple[OutFloats, OutFloats, OutFloats],
    wins: OutFloats,
    totals: OutFloats,
) -> int:
    """As `range_blocks`. It also writes each slot's total, and each row's wins within its range.

    `wins` is laid out as the keys are, and may take their place.
    """
    (keys, weights, bounds), count = scattered, 0
    for score_range in range(ranges[0], ranges[1]):
        ordered, own = rows_of_range(keys, weights, bounds, score_range)
        origins, signed = np.empty(own.size), np.empty(own.size)
        for i in range(own.size):
            origins[i] = i
        if not is_one_score(score_range):
            sort_keys(ordered, origins)
        for i in range(own.size):
            signed[i] = own[np.uint64(origins[i])]
        scores, events, trials = blocks[0][count:], blocks[1][count:], blocks[2][count:]
        made = pool_ties(ordered, signed, scores, events, trials)
        by_place, b = wins_by_place(events[:made], trials[:made], 0.0, 0.0), 0
        for i in range(own.size if made else 0):  # otherwise they weigh nothing, and stay 0
            b = i if made == own.size else b + ((b + 1 < made) & (scores[b] < score_of(ordered[i])))
            own[np.uint64(origins[i])] = by_place[np.uint64(2 * b + (signed[i] > 0))]
        slot, others = 2 * score_range, slot_size(bounds, 2 * score_range)
        hand_back(own, bounds, slot, wins)
        hand_back(own[others:], bounds, slot + 1, wins)
        if made:  # the lowest block's non-events lose to all events but half of its own
            totals[slot + 1] = by_place[0] + events[0] / 2
            totals[slot] = by_place[2 * made - 1] + (trials[made - 1] - events[made - 1]) / 2
        count += made
    return count


@kernel
def unscatter(wins: OutFloats, bounds: Ints, elsewhere: Floats, moves: Indexes) -> None:
    """Add to a chunk's wins those that each slot has in other ranges, and undo its `moves`."""
    whole = np.empty(wins.size)
    for slot in range(elsewhere.size):
        start, stop = bounds[slot] - bounds[0], bounds[slot + 1] - bounds[0]
        for i in range(np.uint64(start), np.uint64(stop)):
            whole[i] = wins[i] + elsewhere[slot]
    for row in range(wins.size):
        wins[row] = whole[moves[row]]


@kernel
def wins_by_row(rows: Rows, blocks: SortedRows) -> OutFloats:
    """How many subjects of the other outcome each row is in order with, in its own sample."""
    wins = np.empty(rows[0].size)
    for s in range(rows[3].size - 1):
        (y, _, p), (scores, events, trials) = sample_of(rows, s), sample_of(blocks, s)
        by_place = wins_by_place(events, trials, 0.0, 0.0)
        for i in range(p.size):
            place = count_below(scores, np.int64(0), scores.size - 1, p[i])
            wins[rows[3][s] + i] = by_place[2 * place + y[i]]
    return wins


@kernel(reorder=True)
def class_squares(rows: Rows, hit_means: Floats, other_means: Floats) -> OutMatrix:
    """Sums of squares of the scores about these means: a line for events, and one for the rest."""
    records = np.empty((2, hit_means.size))
    for s in range(hit_means.size):
        y, weights, values = sample_of(rows, s)
        of_hits, of_others = 0.0, 0.0
        for i in range(y.size):
            gap = values[i] - (hit_means[s] if y[i] else other_means[s])
            square = gap * gap * (weights[i] if weights.size else 1.0)
            of_hits, of_others = of_hits + square * y[i], of_others + square * (1 - y[i])
        store(records, s, (of_hits, of_others))
    return records


@inline
def _two_below(seed: np.uint64, position: int, limit: int) -> tuple[np.uint64, np.uint64]:
    bits, bound = random_bits(seed, position), np.uint64(limit)
    return (bits >> _HALF) * bound >> _HALF, (bits & _LOW_HALF) * bound >> _HALF


@inline
def _draw_counts(seed: np.uint64, size: int, counts: np.ndarray) -> None:
    """How often each of `size` items comes up in `size` draws."""
    for i in range(size):
        counts[i] = 0
    for pair in range(size // 2):
        first, second = _two_below(seed, pair, size)
        counts[first] += 1
        counts[second] += 1
    if size & 1:
        counts[_two_below(seed, size, size)[0]] += 1


@kernel
def resample_classes(
    few: int, below: Ints, not_above: Ints, seed: np.uint64, start: int, out: OutFloats
) -> None:
    """Stratified resamples of the chance that one of the commoner class outscores one of the rarer.

    `below` and `not_above` say how many of the `few` rarer subjects lie below, and not above,
    each of the others.
    """
    many = below.size
    ranks, through = np.empty(2 * many, np.uint32), np.empty(few + 1, np.uint32)
    tied = False
    for i in range(many):
        ranks[i], ranks[many + i] = below[i], not_above[i]
        tied |= below[i] != not_above[i]
    for resample in range(out.size):
        stream = random_bits(seed, start + resample)
        _draw_counts(random_bits(stream, 0), few, through[1:])
        through[0] = total = 0
        for i in range(1, few + 1):
            total += through[i]
            through[i] = total
        stream, wins = random_bits(stream, 1), np.int64(0)
        for side in range(2 if tied else 1):
            rank = ranks[side * many :]
            for pair in range(many // 2):
                first, second = _two_below(stream, pair, many)
                wins += np.int64(through[rank[first]]) + np.int64(through[rank[second]])
            if many & 1:
                wins += np.int64(through[rank[_two_below(stream, many, many)[0]]])
        out[resample] = wins / (float(few) * many * (2 if tied else 1))


@kernel
def resample_clusters(
    rows: tuple[Bytes, Floats, Ints, Ints],
    clusters: int,
    seed: np.uint64,
    start: int,
    out: OutFloats,
) -> None:
    """AUCs of resamples of whole clusters, from each row's outcome, weight, place and cluster."""
    y, weights, places, cluster_of = rows
    counts, events, trials = np.empty(clusters, np.uint32), np.empty(y.size), np.empty(y.size)
    for resample in range(out.size):
        _draw_counts(random_bits(seed, start + resample), clusters, counts)
        for b in range(y.size):
            events[b] = trials[b] = 0.0
        for i in range(y.size):
            weight = counts[np.uint64(cluster_of[i])] * (weights[i] if weights.size else 1.0)
            events[np.uint64(places[i])] += weight * y[i]
            trials[np.uint64(places[i])] += weight
        out[resample] = area(events, trials, 0.0)

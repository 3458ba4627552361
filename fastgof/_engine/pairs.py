"""The AUC of unweighted rows with both outcomes, by the quickest way that their shape allows.

Every way is exact. Each gives NaN if a score is missing.
"""

import math

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS
from fastgof._engine import ordering
from fastgof._kernels import pair_shortcuts as shortcuts
from fastgof._kernels.concordance import area, range_leads, small_auc
from fastgof._kernels.grid import grid_for, probe_of
from fastgof._kernels.jit import Bytes, Floats, Ints
from fastgof._kernels.shuffling import slots_among
from fastgof._kernels.threads import chunks, run

_MOSTLY = 0.6
_RARE, _MOST_RARE = 1 / 64, 1 << 17  # more would not stay in cache


def auc_of(sample: CheckedRows, hits: int) -> float:
    size = sample.y.size
    if _fits_in_cache(sample):
        return small_auc(sample.y, sample.scores)
    probe = sample.scores[:: size // 64 + 1]
    is_monotone = (probe[1:] > probe[:-1]).any() != (probe[1:] < probe[:-1]).any()
    if is_monotone and not math.isnan(found := _of_sorted(sample)):
        return found
    probe = probe_of(sample.scores, min(8192, 64 + size // 1024))
    if np.count_nonzero(probe[1:] == probe[:-1]) > _MOSTLY * probe.size:
        scores, counts = np.unique(probe, return_counts=True)
        repeated = counts > 1
        return _of_tied(sample, scores[repeated][counts[repeated].argsort()])
    if min(hits, size - hits) <= min(_RARE * size, _MOST_RARE):
        return _of_lopsided(sample, hits)
    return _by_ranges(sample)


def _fits_in_cache(sample: CheckedRows) -> bool:
    """Counting pairs moves far less than a sort does."""
    return sample.y.size <= 2 * ordering.SMALL_ROWS


def _by_ranges(sample: CheckedRows) -> float:
    if _fits_in_cache(sample):
        return small_auc(sample.y, sample.scores)
    scattered = ordering.scatter_sample(sample)
    events, sizes = np.empty(scattered.ranges), np.empty(scattered.ranges)

    def lead(ranges: tuple[int, int]) -> float:
        return range_leads(scattered.keys, scattered.bounds, ranges, events, sizes)

    return area(events, sizes, sum(run(lead, scattered.tasks(), sample.threads)))


def _of_sorted(sample: CheckedRows) -> float:
    """NaN unless the scores only rise, or only fall."""
    y, p = sample.y, sample.scores
    sign = 1 if p[0] < p[-1] else -1

    def count(part: slice) -> tuple[float, int, int]:
        return shortcuts.sorted_lead(y, p, part.start, part.stop, float(sign))

    leads, events, sizes = np.array(run(count, chunks(y.size), sample.threads))[::sign].T.copy()
    return area(events, sizes, sign * float(leads.sum()))


def _of_tied(sample: CheckedRows, common: Floats) -> float:
    """Where most rows have one of the `common` scores, only the others need to be ranked."""
    table = shortcuts.table_of_scores(common)
    places = np.flatnonzero(~np.isnan(table))
    places = places[table[places].argsort()]

    def count(part: slice) -> tuple[Ints, Ints, Bytes, Floats]:
        (y, _, p), counts = sample.part(part), np.zeros(2 * table.size, np.int64)
        rest = shortcuts.tally(table, y, p, counts)
        y, p = y.take(rest), p.take(rest)
        between = np.bincount(2 * slots_among(table[places], p) + y, minlength=4 * places.size + 2)
        return counts.reshape(-1, 2)[places], between, y, p

    counts, between, *rest = zip(*run(count, chunks(sample.y.size), sample.threads), strict=True)
    y, p = map(np.concatenate, rest)
    if np.isnan(p).any():
        return math.nan
    (others, events), lead = np.sum(between, axis=0).reshape(-1, 2).T.astype(np.float64, "C"), 0.0
    if pairs := events.sum() * others.sum():  # the lead within slots is what their order misses
        whole = _by_ranges(CheckedRows.of_rows(y, NO_FLOATS, p, sample.threads))
        lead = float(round(2 * pairs * (whole - area(events, events + others, 0.0))))
    others[1::2], events[1::2] = np.sum(counts, axis=0).T
    return area(events, events + others, lead)


def _of_lopsided(sample: CheckedRows, hits: int) -> float:
    """Only the rarer outcome's scores are sorted. All rows are ranked among them, unmoved."""
    size, parts = sample.y.size, chunks(sample.y.size)
    rare = int(2 * hits < size)
    picked = run(
        lambda at: sample.scores[at][(sample.y[at] == rare).nonzero()], parts, sample.threads
    )
    few = np.sort(np.concatenate(picked))
    index = shortcuts.index_of(grid_for(probe_of(few, min(few.size, 2048)), 8 * few.size), few)
    # Pairs of two rare rows are counted both ways round, and so cancel.
    lead = sum(run(lambda at: shortcuts.lead_over(index, sample.scores[at]), parts, sample.threads))
    pairs = hits * (size - hits)
    return (pairs + (1 - 2 * rare) * lead) / (2 * pairs)

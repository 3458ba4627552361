"""Two measures of how well scores part events from non-events: KS, and average precision."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from fastgof._engine.stack import Stack
from fastgof._kernels.jit import Floats, Matrix, kernel
from fastgof._kernels.stacks import SortedRows, sample_of, store
from fastgof._measures.measure import Figures, Measure, Need
from fastgof._measures.reasons import one_class
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._measures.validation_tests import Walk

_Sums = tuple[Floats, Floats, Floats]


def ks(y: Any, score: Any = None, **data: Unpack[DataOptions]) -> float:
    """Kolmogorov and Smirnov's distance between the scores of events and of non-events.

    It is the widest gap between the true and false positive rates, in either direction, as in
    ``scipy.stats.ks_2samp``. So scores that run the wrong way have a high KS too.

    Parameters
    ----------
    y, score, **data
        As in `auc`.

    Returns
    -------
    float

    Examples
    --------
    >>> fg.ks([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.7, 0.9])
    0.666...
    """
    scored = as_scored(y, score, fractional=True, name="score", **data)
    return float(scored.find(Ks()).figures["value"])


def average_precision(y: Any, score: Any = None, **data: Unpack[DataOptions]) -> float:
    """The mean, over events, of the share of events among subjects who score at least as high.

    It is the area under the precision-recall curve, taken in steps as scikit-learn does. Scores
    that say nothing give about the event rate.

    Parameters
    ----------
    y, score, **data
        As in `auc`.

    Returns
    -------
    float

    Examples
    --------
    >>> fg.average_precision([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.7, 0.9])
    0.916...
    """
    scored = as_scored(y, score, fractional=True, name="score", **data)
    scored.require_both_outcomes()  # the only rule; `find` would take longer than the sort
    total, hits, _ = scored.stack.add_up_from_top(_precisions).ravel().tolist()
    return min(float(total / hits), 1.0)


@dataclass(frozen=True, kw_only=True)
class _Share(Measure):
    """Its sums are a value from 0 to 1, the events and the non-events."""

    needs = Need.SCORES
    shown = ("value",)
    takes_scalars = True

    def finish(self, sums: _Sums) -> Figures:
        value, hits, others = sums
        return Figures({"value": np.minimum(value, 1)}, one_class(hits, others))


class Ks(_Share):
    label = "KS"

    def sums(self, stack: Stack) -> _Sums:
        totals = stack.totals()
        hits, others = totals.events, totals.n - totals.events
        gap = stack.in_order(lambda blocks: _gaps(blocks, hits, others), Walk, Walk.then)
        return np.maximum(gap.high, -gap.low), hits, others


@kernel
def _gaps(blocks: SortedRows, hits: Floats, others: Floats) -> Matrix:
    """The `Walk` of the share of events passed, less that of non-events."""
    records = np.empty((3, hits.size))
    for s in range(hits.size):
        _, events, trials = sample_of(blocks, s)
        up, down = 1 / hits[s], 1 / others[s]
        hits_passed = others_passed = gap = low = high = 0.0
        for b in range(events.size):
            hits_passed += events[b]
            others_passed += trials[b] - events[b]
            gap = hits_passed * up - others_passed * down
            low, high = gap if gap < low else low, gap if gap > high else high
        store(records, s, (gap, low, high))
    return records


class AveragePrecision(_Share):
    label = "average precision"

    def sums(self, stack: Stack) -> _Sums:
        sums = stack.add_up_from_top(_precisions)
        return sums[0] / sums[1], sums[1], sums[2]


@kernel
def _precisions(blocks: SortedRows, above: tuple[float, float]) -> Matrix:
    """The total of the events' precisions, and the events and non-events in these blocks."""
    records = np.empty((3, blocks[3].size - 1))
    for s in range(records.shape[1]):
        _, events, trials = sample_of(blocks, s)
        total = hits = others = 0.0
        for b in range(events.size - 1, -1, -1):
            hits, others = hits + events[b], others + (trials[b] - events[b])
            total += events[b] * (above[0] + hits) / (above[1] + hits + others)
        store(records, s, (total, hits, others))
    return records

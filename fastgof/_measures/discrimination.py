"""Two measures of how well scores part events from non-events: KS, and average precision."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from fastgof._engine.stack import Stack
from fastgof._kernels.jit import Floats, Matrix, kernel
from fastgof._kernels.scan import Totals
from fastgof._kernels.stacks import SortedRows, sample_of, store
from fastgof._measures.measure import Figures, Measure, Need
from fastgof._measures.reasons import one_class
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._measures.validation_tests import Walk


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
    return _value(Ks(), y, score, data)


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
    return _value(AveragePrecision(), y, score, data)


def _value(measure: Measure, y: Any, score: Any, data: DataOptions) -> float:
    scored = as_scored(y, score, fractional=True, name="score", **data)
    return float(scored.find(measure).figures["value"])


@dataclass(frozen=True, kw_only=True)
class _Share(Measure):
    """Its sums are a value from 0 to 1, and the totals."""

    needs = Need.SCORES
    shown = ("value",)
    takes_scalars = True

    def finish(self, sums: tuple[Floats, Totals]) -> Figures:
        value, totals = sums
        absent = one_class(totals.events, totals.n - totals.events)
        return Figures({"value": np.minimum(value, 1)}, absent)


class Ks(_Share):
    label = "KS"

    def sums(self, stack: Stack) -> tuple[Floats, Totals]:
        totals = stack.totals()
        hits, others = totals.events, totals.n - totals.events
        gap = stack.in_order(lambda blocks: _gaps(blocks, hits, others), Walk, Walk.then)
        return np.maximum(gap.high, -gap.low), totals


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

    def sums(self, stack: Stack) -> tuple[Floats, Totals]:
        return stack.add_up_from_top(_precisions) / stack.totals().events, stack.totals()


@kernel
def _precisions(blocks: SortedRows, above: tuple[float, float]) -> Floats:
    totals = np.empty(blocks[3].size - 1)
    for s in range(totals.size):
        _, events, trials = sample_of(blocks, s)
        (hits, size), total = above, 0.0
        for b in range(events.size - 1, -1, -1):
            hits, size = hits + events[b], size + trials[b]
            total += events[b] * hits / size
        totals[s] = total
    return totals

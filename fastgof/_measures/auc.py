"""The area under the ROC curve."""

import math
from typing import Any, Unpack

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS
from fastgof._engine import ordering
from fastgof._kernels.concordance import area, range_leads, small_auc
from fastgof._kernels.threads import chunks, run
from fastgof._measures.roc import area_between
from fastgof._measures.scored import DataOptions, as_scored

_MOSTLY = 0.7


def auc(
    y: Any,
    score: Any = None,
    *,
    max_fpr: float | None = None,
    **data: Unpack[DataOptions],
) -> float:
    """The chance that an event outscores a non-event, with ties counting half.

    It is exact, and never flipped: under 0.5 means that low scores go with events.

    Parameters
    ----------
    y, score : array-like
        Outcomes and scores on any scale; or one fitted model.
    max_fpr : float, optional
        Take only the area up to this false positive rate, on McClish's scale, where chance is 0.5
        and perfection 1, as scikit-learn does. `RocCurve.partial_auc` gives other forms.
    **data
        As in `fit`; or plain `weights`, as their kind changes nothing here.

    Returns
    -------
    float

    Examples
    --------
    >>> fg.auc([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.4, 0.7, 0.9])
    0.888...
    """
    scored = as_scored(y, score, fractional=True, name="score", **data)
    n, hits = scored.require_both_outcomes()
    if max_fpr is not None:
        return area_between(scored.blocks[1:], (hits, n - hits), (0, max_fpr), True)
    sample = scored.rows
    if sample.weights.size:
        return area(*scored.blocks[1:], 0.0)
    if sample.y.size > ordering.SMALL_ROWS:
        probe = sample.scores[:: sample.y.size // 256 | 1]
        common = np.sort(probe)[probe.size // 2]
        if np.count_nonzero(probe == common) > _MOSTLY * probe.size:
            return _around(sample, common, n, hits)
    return _by_counting(sample)


def _by_counting(sample: CheckedRows) -> float:
    """The AUC of unweighted rows that have both outcomes, without a full sort."""
    if sample.y.size <= ordering.SMALL_ROWS:
        if math.isnan(value := small_auc(sample.y, sample.scores)):
            sample.check_scores()
        return value
    scattered = ordering.scatter_sample(sample, sample.weights)
    events, sizes = np.empty(scattered.ranges), np.empty(scattered.ranges)

    def lead(ranges: tuple[int, int]) -> float:
        return range_leads(scattered.keys, scattered.bounds, ranges, events, sizes)

    return area(events, sizes, sum(run(lead, scattered.tasks(), sample.threads)))


def _around(sample: CheckedRows, common: float, n: float, hits: float) -> float:
    """The same where most rows share one score: only the others need to be ranked."""

    def others(part: slice) -> list[np.ndarray]:
        rows = np.flatnonzero(sample.scores[part] != common)
        return [sample.y[part][rows], sample.scores[part][rows]]

    y, p = map(
        np.concatenate, zip(*run(others, chunks(sample.y.size), sample.threads), strict=True)
    )
    if np.isnan(p).any():
        sample.check_scores()
    below, rest_hits = p < common, np.count_nonzero(y)
    low, low_hits = np.count_nonzero(below), np.count_nonzero(below & y.view(np.bool_))
    tied_hits, tied_others = hits - rest_hits, (n - hits) - (y.size - rest_hits)
    wins = tied_hits * (low - low_hits + tied_others / 2) + (rest_hits - low_hits) * tied_others
    if pairs := rest_hits * (y.size - rest_hits):
        rest = CheckedRows.of_rows(y, NO_FLOATS, p, sample.threads)
        wins += round(2 * pairs * _by_counting(rest)) / 2
    return float(wins / (hits * (n - hits)))


def auc_label(auc: float) -> str:
    """Hosmer and Lemeshow's word for an AUC. It describes discrimination, not fit.

    Parameters
    ----------
    auc : float

    Returns
    -------
    str
        "none" up to 0.5, then "poor", "acceptable" from 0.7, "excellent" from 0.8, and
        "outstanding" from 0.9.

    Examples
    --------
    >>> fg.auc_label(0.68), fg.auc_label(0.8)
    ('poor', 'excellent')
    """
    if not 0 <= auc <= 1:
        raise ValueError(f"auc must be from 0 to 1, not {auc!r}")
    steps = (auc > 0.5) + sum(auc >= bound for bound in (0.7, 0.8, 0.9))
    return ("none", "poor", "acceptable", "excellent", "outstanding")[steps]

"""The area under the ROC curve."""

import math
from typing import Any, Unpack

from fastgof._engine.large import ShardedStack
from fastgof._engine.pairs import auc_of
from fastgof._kernels.concordance import area
from fastgof._measures.auc_interval import Auc
from fastgof._measures.roc import area_between
from fastgof._measures.scored import DataOptions, as_scored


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
    if isinstance(scored.stack, ShardedStack):
        return float(scored.find(Auc()).figures["value"])
    sample = scored.rows
    if sample.weights.size:
        return area(*scored.blocks[1:], 0.0)
    if math.isnan(value := auc_of(sample, int(hits))):
        sample.check_scores()
    return value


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

"""The AUC of several classes: an average of AUCs of two."""

from itertools import combinations
from typing import Any, Unpack

import numpy as np

from fastgof._data.classes import ClassRows
from fastgof._data.options import check_choice
from fastgof._errors import InputError
from fastgof._kernels.jit import Floats, Ints
from fastgof._measures.auc import auc
from fastgof._measures.classified import ClassOptions, as_classified

Parts = dict[Any, tuple[float, float]]  # each AUC, with its weight


def multiclass_auc(
    y: Any,
    P: Any = None,
    *,
    method: str = "hand_till",
    average: str | None = "macro",
    **data: Unpack[ClassOptions],
) -> Any:
    """How well the probabilities tell the classes apart: 0.5 is chance, and 1 is perfect.

    It is exact, with ties counting half. A class that has no subjects takes no part.

    Parameters
    ----------
    y, P, **data
        As in `multinomial_hl_test`. Except for "ordinal", P may hold scores on any scale.
    method : {"hand_till", "one_vs_rest", "ordinal"}
        Compare each pair of classes, by the probabilities of both; each class with all the others;
        or each pair of ordered classes, by the expected class.
    average : {"macro", "weighted", None}
        Weigh the comparisons equally or by their subjects, or return them in a dict. The weighted
        "ordinal" figure is the concordance C of all pairs of subjects; Somers' D is 2C - 1.

    Returns
    -------
    float or dict

    Examples
    --------
    >>> P = [[0.6, 0.3, 0.1], [0.3, 0.3, 0.4], [0.4, 0.5, 0.1], [0.2, 0.2, 0.6]]
    >>> fg.multiclass_auc(["a", "a", "b", "c"], P, average=None)
    {('a', 'b'): 0.75, ('a', 'c'): 1.0, ('b', 'c'): 1.0}
    """
    check_choice("method", method, ("hand_till", "one_vs_rest", "ordinal"))
    check_choice("average", average, ("macro", "weighted", None))
    rows = as_classified(y, P, method == "ordinal", **data).rows
    weights = rows.outcomes.weights
    counts = np.bincount(rows.codes, weights if weights.size else None)
    sizes = {k: float(count) for k, count in enumerate(counts) if count}
    if len(sizes) < 2:
        raise InputError("y has only one class, and an AUC compares classes", code="one_class")
    if method == "one_vs_rest":
        parts = {
            rows.classes[k]: (_auc(rows, rows.codes == k, rows.lines[k], weights), size)
            for k, size in sizes.items()
        }
    else:
        parts = _pairs(rows, sizes, method == "ordinal")
    if average is None:
        return {key: value for key, (value, _) in parts.items()}
    values, shares = zip(*parts.values(), strict=True)
    return float(np.average(values, weights=shares if average == "weighted" else None))


def _pairs(rows: ClassRows, sizes: dict[int, float], ordinal: bool) -> Parts:
    if ordinal:
        rows.check_probabilities()
    order, weights = np.argsort(rows.codes, kind="stable"), rows.outcomes.weights
    members: list[Ints] = np.split(order, np.bincount(rows.codes).cumsum())
    scores = (rows.mean_rank()[None] if ordinal else rows.lines).take(order, axis=1)
    by_class = np.split(scores, np.bincount(rows.codes).cumsum(), axis=1)

    def against(low: int, high: int, line: int) -> float:
        is_high = np.repeat([False, True], [members[low].size, members[high].size])
        counts = weights[np.r_[members[low], members[high]]] if weights.size else weights
        return _auc(rows, is_high, np.r_[by_class[low][line], by_class[high][line]], counts)

    return {
        (rows.classes[j], rows.classes[k]): (against(j, k, 0), sizes[j] * sizes[k])
        if ordinal
        else ((against(j, k, k) + against(k, j, j)) / 2, sizes[j] + sizes[k])
        for j, k in combinations(sizes, 2)
    }


def _auc(rows: ClassRows, y: Any, score: Floats, weights: Floats) -> float:
    return auc(y, score, frequencies=weights if weights.size else None, threads=rows.threads)

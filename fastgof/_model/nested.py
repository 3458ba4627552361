"""How two fitted models relate: on the same data, and one inside the other."""

import numpy as np

from fastgof._data.columns import check_index
from fastgof._data.sampling import check_same_design
from fastgof._model.fitted import LogisticFit
from fastgof._model.maximum import pose
from fastgof._model.spanning import embedding


def check_same_data(first: LogisticFit, second: LogisticFit) -> None:
    a, b = first._problem, second._problem
    if a.totals != b.totals:
        raise ValueError(
            f"the models are not fitted to the same data: one has {first.n:,} subjects and "
            f"{first.events:,} events, the other {second.n:,} and {second.events:,}; if rows were "
            "dropped for missing values, drop the same rows from both"
        )
    if a.rows + first.dropped == b.rows + second.dropped:
        check_index(first._index, second._index, "the models' data")
    same_rows = np.array_equal(a.y, b.y) and np.array_equal(a.counts, b.counts)
    if not same_rows:
        same_rows = np.array_equal(a.events, b.events) and np.array_equal(a.trials, b.trials)
    both_dropped = first._kept is not None and second._kept is not None
    if not same_rows or (both_dropped and not np.array_equal(first._kept, second._kept)):  # type: ignore[arg-type]
        raise ValueError(
            "the models are not fitted to the same data: their rows differ, or are in a different "
            "order or layout"
        )
    check_same_design(first._sampling, second._sampling)


def is_nested(inner: LogisticFit, outer: LogisticFit) -> bool:
    span = outer._problem
    if outer.penalty:  # which lets a model keep aliased columns
        span = pose(span.columns, outer.intercept, span.response, span.threads, span.link)
    return inner.link == outer.link and embedding(inner._problem, span) is not None

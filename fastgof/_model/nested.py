"""How two fitted models relate: on the same data, and one inside the other."""

from dataclasses import replace

import numpy as np

from fastgof._data.columns import NO_FLOATS, check_index
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.logistic import load_block
from fastgof._model.added import add_columns
from fastgof._model.fitted import LogisticFit
from fastgof._model.maximum import pose
from fastgof._model.problem import Problem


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


def is_nested(inner: LogisticFit, outer: LogisticFit) -> bool:
    span = outer._problem
    if outer.penalty:  # which lets a model keep aliased columns
        span = pose(span.columns, outer.intercept, span.response, span.threads)
    return embedding(inner._problem, span) is not None


def embedding(inner: Problem, outer: Problem) -> Matrix | None:
    """E such that `beta @ E[:-1] + E[-1]` restates inner working coefficients as outer ones.

    The last line makes up for any difference in offsets. None if the inner model is not nested,
    which goes by the columns' values and not their names.
    """

    def fill(rows: slice, eta: Floats, out: Matrix) -> None:
        load_block(inner.design, rows.start, eta.size, out)
        out[-1] = inner.offset[rows] if inner.offset.size else 0.0
        out[-1] -= outer.offset[rows] if outer.offset.size else 0.0

    added = add_columns(
        replace(outer, offset=NO_FLOATS), np.zeros(outer.rank), inner.rank + 1, fill
    )
    return None if added.test()[1] else added.regression.T

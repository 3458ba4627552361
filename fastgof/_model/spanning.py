"""Whether a model's columns span some others, and how."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._data.covariates import check_width
from fastgof._kernels.jit import Floats, Ints, Matrix, OutCube
from fastgof._kernels.links import LOGIT
from fastgof._kernels.logistic import accumulate, load_block
from fastgof._kernels.score_test import ScoreTest, score_tests
from fastgof._model.problem import NOT_DONE, Problem, information


class Regression(NamedTuple):
    """Other columns on a model's working columns, over its subjects."""

    coefficients: Matrix  # a column for each
    norms: Floats  # a quarter of their sums of squares
    is_exact: bool


def regress(problem: Problem, count: int, fill: Callable[[slice, Matrix], None]) -> Regression:
    """One pass. `fill` writes the `count` other columns, a chunk of rows at a time."""
    k, width = problem.rank, problem.rank + count
    check_width(width)
    centre, basis, beta = np.zeros(width), np.eye(width + 1)[1:], np.zeros((1, width))

    def sums_of(bounds: Ints) -> OutCube:
        rows, z = slice(*bounds), np.empty((width, bounds[1] - bounds[0]))
        load_block(problem.design, rows.start, z.shape[1], z)
        fill(rows, z[k:])
        response = problem.y[rows], problem.counts[:, rows].copy(), NO_FLOATS
        return accumulate(
            (z, centre, basis, LOGIT), response, bounds - bounds[0], beta, NOT_DONE, 1
        )

    sums = problem.add_up(sums_of, width)
    moments, test = information(sums[0]), score_tests(sums, k, np.empty(count, np.uint8))
    coefficients = np.asarray(np.linalg.solve(moments[:k, :k], moments[:k, k:]), np.float64)
    return Regression(coefficients, moments.diagonal()[k:], not ScoreTest(*test).df[0])


def embedding(inner: Problem, outer: Problem) -> Matrix | None:
    """E such that `beta @ E[:-1] + E[-1]` restates inner working coefficients as outer ones.

    The last line makes up for any difference in offsets. None if the inner model is not nested,
    which goes by the columns' values and not their names.
    """

    def fill(rows: slice, out: Matrix) -> None:
        load_block(inner.design, rows.start, out.shape[1], out)
        out[-1] = inner.offset[rows] if inner.offset.size else 0.0
        out[-1] -= outer.offset[rows] if outer.offset.size else 0.0

    found = regress(outer, inner.rank + 1, fill)
    return found.coefficients.T if found.is_exact else None

"""Choosing well-conditioned working columns, and finding the aliased ones."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fastgof._data.covariates import Covariates
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.newton import cholesky
from fastgof._model.problem import Problem, information

WEAK = 1e-6  # of a column's sum of squares, left over after the earlier columns
_ROUNDING = 1e-11  # of the magnitudes that went into a column


def standard_basis(covariates: Covariates, intercept: bool) -> tuple[Floats, Matrix]:
    """Centres and a basis that put every column within -1 to 1."""
    count, rows = covariates.columns.shape
    centre = np.zeros(count)
    if intercept:  # a median, as one wild value would drag the mean away from all the rest
        probe = np.sort(covariates.columns[:, :: rows // 32 | 1], axis=1)
        centre = probe[:, probe.shape[1] // 2].copy()
    reach = np.maximum(covariates.high - centre, centre - covariates.low)
    basis = np.zeros((count + 1, count + 1))
    basis.flat[:: count + 2] = [1.0, *np.ldexp(1.0, -np.frexp(reach)[1])]
    return centre, basis if intercept else basis[1:]


def independent(
    problem: Problem, covariates: Covariates, of_all: Callable[[Problem], Matrix] | None = None
) -> Problem:
    """Drop each column that earlier ones explain, and replace a nearly explained one by the rest.

    The normal equations cannot tell those two apart, as they square the condition number. So the
    remainder is measured again from the data, where rounding is the only error left. If the problem
    holds only some of the rows, `of_all` gives the `mean_products` of all.
    """
    thinning = max(1, problem.rows // max(8192, 64 * problem.rank))
    if cholesky(_moments(problem, thinning), problem.rank, WEAK):
        return problem
    magnitudes = np.r_[1.0, np.maximum(covariates.high, -covariates.low)]
    start = basis = problem.basis
    for _ in range(problem.rank + 8):
        trial = replace(problem, basis=basis)
        moments = of_all(trial) if of_all else _moments(trial, 1)
        real = np.sqrt(moments.diagonal()) > _ROUNDING * (np.abs(basis) @ magnitudes)
        dropped = own_columns(basis)[~real]
        start, basis, moments = start[real], basis[real], moments[np.ix_(real, real)]
        if basis[:, dropped].any():
            basis = start
            continue
        mixing = _remainders(moments)
        if mixing is None:
            mixed = np.count_nonzero(basis, axis=1) > 1
            basis = basis / np.where(mixed, 4 * np.sqrt(moments.diagonal()), 1.0)[:, None]
            break
        basis = mixing @ basis
    return replace(problem, basis=np.ascontiguousarray(basis))


def own_columns(basis: Matrix) -> np.ndarray:
    """The term behind each working column: 0 is the intercept. Others mixed in come earlier."""
    return np.asarray(basis.shape[1] - 1 - (basis[:, ::-1] != 0).argmax(axis=1))


def _moments(problem: Problem, thinning: int) -> Matrix:
    sums = problem.unweighted.sums(np.zeros(problem.rank), thinning)
    return mean_products(sums, max(problem.totals[0], 1) / thinning)


def mean_products(sums: Matrix, n: float) -> Matrix:
    """Of the working columns over `n` subjects, from an `unweighted` problem's sums at 0."""
    return information(sums) * (4 / n)


def _remainders(moments: Matrix) -> Matrix | None:
    """A mixing that takes from each weak column what the sound ones before it explain."""
    k = len(moments)
    mixing, orthonormal = np.eye(k), np.zeros((k, k))
    for a in range(k):
        shares = orthonormal[:a] @ moments[a]
        remainder = mixing[a] - shares @ orthonormal[:a]
        rest = moments[a, a] - shares @ shares
        if rest > WEAK * moments[a, a]:
            orthonormal[a] = remainder / np.sqrt(rest)
        else:
            mixing[a] = remainder
    return None if orthonormal.diagonal().all() else mixing

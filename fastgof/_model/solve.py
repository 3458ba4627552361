"""Newton's method over a `Problem`, started from a fit to a thin slice of large data."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.newton import (
    CONVERGED,
    DIVERGING,
    MAX_STEPS,
    RUNNING,
    SINGULAR,
    cholesky,
    newton_step,
)
from fastgof._model.problem import Problem

TOLERANCE = 1e-9  # on the last step; the error left after it is about its square
WIDE = 48  # columns
_ROUGH = 3e-2
_CHEAP_STEPS = 16
_WIDE_OFFSET = 16  # in log-odds


class Solution(NamedTuple):
    status: int
    beta: Floats  # of the working columns
    loglik: float
    factor: Matrix  # the information's Cholesky factor, in the lower triangle of [:k, :k]

    def information_root(self) -> Matrix:
        """A lower triangle L such that LL' is the information."""
        return np.tril(self.factor[:-1, :-1])

    def covariance_root(self) -> Matrix:
        """A lower triangle R such that R'R is the covariance of `beta`."""
        return np.tril(np.linalg.inv(self.information_root()))


def solve(problem: Problem, start: Floats | None = None, *, patient: bool = False) -> Solution:
    """Maximise the likelihood. A `patient` search goes on through what looks like separation."""
    # Over very many rows, a small step's effects on the information cancel out.
    tolerance = TOLERANCE * (100 if problem.rows >= 100_000 else 1)
    steps = MAX_STEPS * (5 if patient else 1)

    def search(problem: Problem, start: Floats) -> Solution:
        return _newton(problem, start, 1, tolerance, steps, patient)

    solution = search(problem, _warm_start(problem, tolerance) if start is None else start)
    if solution.status != CONVERGED and start is None and _halvings(problem):
        return along_offset(problem, search)
    return solution


def along_offset(problem: Problem, search: Callable[[Problem, Floats], Solution]) -> Solution:
    """Search from the null model. A wide offset is brought in by stages, each twice the last.

    All at once, it could put every probability at 0 or 1, where Newton's method has nothing to go
    on. The coefficients follow the offset's size nearly in a straight line.
    """
    betas: list[Floats] = []
    for halvings in range(_halvings(problem), -1, -1):
        stage = replace(problem, offset=problem.offset / 2**halvings) if halvings else problem
        solution = search(stage, 3 * betas[-1] - 2 * betas[-2] if betas[1:] else null_start(stage))
        betas.append(solution.beta)
    return solution


def _halvings(problem: Problem) -> int:
    """How often the offset must be halved to be tame."""
    width = float(np.abs(problem.offset).max(initial=0))
    return min(math.ceil(math.log2(width / 2)), 40) if width > _WIDE_OFFSET else 0


def _warm_start(problem: Problem, tolerance: float) -> Floats:
    start, information = null_start(problem), None
    for thinning in (64, 8):
        if problem.rows // thinning >= max(2048, 40 * problem.rank):
            rough = _newton(problem, start, thinning, _ROUGH, 12, False)
            if rough.status == CONVERGED:
                root = rough.information_root()
                start, information = rough.beta, thinning * np.einsum("ac,bc", root, root)
    if information is None or problem.rank < WIDE:
        return start
    # With many columns the information costs far more than the score, so keep the slice's.
    beta, step, best = start.copy(), np.zeros(start.size), -math.inf
    sums = np.zeros((start.size + 1, start.size + 1))
    for _ in range(_CHEAP_STEPS):
        sums[:-1, :-1], sums[-1] = information, problem.score(beta)
        status, best = newton_step(sums, beta, step, best, tolerance)
        if status != RUNNING:
            break
    return beta if status in (RUNNING, CONVERGED) else start


def evaluate(problem: Problem, beta: Floats) -> Solution:
    """The log-likelihood and information at given coefficients."""
    sums = problem.sums(beta)
    status = CONVERGED if cholesky(sums, beta.size, 1e-15) else SINGULAR
    return Solution(status, beta, float(sums[-1, -1]), sums)


def null_start(problem: Problem) -> Floats:
    beta = np.zeros(problem.rank)
    n, events = problem.totals
    if problem.rank and not problem.basis[0, 1:].any():
        typical_offset = problem.offset.mean() if problem.offset.size else 0.0
        beta[0] = math.log((events + 0.5) / (n - events + 0.5)) - typical_offset
    return beta


def _newton(
    problem: Problem, start: Floats, thinning: int, tolerance: float, steps: int, patient: bool
) -> Solution:
    beta, step, best = start.copy(), np.zeros(start.size), -math.inf
    for _ in range(steps):
        sums = problem.sums(beta, thinning)
        status, best = newton_step(sums, beta, step, best, tolerance)
        if status != RUNNING and not (patient and status == DIVERGING):
            break
    return Solution(status, beta, best, sums)

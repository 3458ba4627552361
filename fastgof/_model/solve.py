"""Newton's method, for a stack of fits or for one. Large data start from a fit to a thin slice."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastgof._kernels.jit import Bytes, Floats, Matrix, OutBytes, OutCube, OutFloats, OutMatrix
from fastgof._kernels.newton import (
    CONVERGED,
    MAX_STEPS,
    RUNNING,
    SINGULAR,
    TRUST,
    cholesky,
    newton_steps,
)
from fastgof._model.links import LINKS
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


class Solutions(NamedTuple):
    """A `Solution` for each sample of a stack."""

    status: OutBytes
    beta: OutMatrix
    loglik: OutFloats
    factor: OutCube

    @classmethod
    def of(cls, one: Solution) -> "Solutions":
        status = np.array([one.status], np.uint8)
        return cls(status, one.beta[None], np.array([one.loglik]), one.factor[None])

    @classmethod
    def starting_at(cls, beta: OutMatrix) -> "Solutions":
        count, k = beta.shape
        status = np.zeros(count, np.uint8)  # which is RUNNING
        return cls(status, beta, np.full(count, -math.inf), np.zeros((count, k + 1, k + 1)))

    @classmethod
    def of_nothing(cls, count: int) -> "Solutions":
        """For models with no coefficients."""
        status = np.full(count, CONVERGED, np.uint8)
        return cls(status, np.empty((count, 0)), np.full(count, np.nan), np.empty((count, 1, 1)))

    def at(self, sample: int) -> Solution:
        status, beta, loglik, factor = (field[sample] for field in self)
        return Solution(int(status), beta, float(loglik), factor)


def maximise(
    sums_at: Callable[[Matrix, Bytes], OutCube],
    start: Matrix,
    tolerance: Any,
    *,
    status: Bytes | None = None,
    steps: int = MAX_STEPS,
    trust: float = TRUST,
    patient: bool = False,
) -> Solutions:
    """Maximise each sample's likelihood from its line of `start`, if its `status` is RUNNING.

    `sums_at(beta, done)` makes a pass over the samples that are not done, wherever their rows are.
    """
    found, moves = Solutions.starting_at(start.copy()), np.zeros(start.shape)
    if status is not None:
        found.status[:] = status
    tolerances = np.full(len(start), tolerance)
    for _ in range(steps):
        if not newton_steps(
            sums_at(found.beta, found.status), found[:], moves, tolerances, trust, patient
        ):
            break
    return found


def tolerance_for(rows: Any) -> Any:
    """Over very many rows, a small step's effects on the information cancel out."""
    return TOLERANCE * (1 + 99 * (rows >= 100_000))


def solve(problem: Problem, start: Floats | None = None, *, patient: bool = False) -> Solution:
    """Maximise the likelihood. A `patient` search goes on through what looks like separation."""
    tolerance = tolerance_for(problem.rows)
    steps = MAX_STEPS * (5 if patient else 1)

    def search(problem: Problem, start: Floats) -> Solution:
        found = _newton(problem, start, 1, tolerance, steps, patient)
        if problem.link and found.status == CONVERGED:  # standard errors use expected information
            return evaluate(problem, found.beta)
        return found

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
    is_wide = width > (
        _WIDE_OFFSET / 4 if problem.link else _WIDE_OFFSET
    )  # their tails are thinner
    return min(math.ceil(math.log2(width / 2)), 40) if is_wide else 0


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
    sums = np.zeros((1, start.size + 1, start.size + 1))

    def cheap_sums(beta: Matrix, done: Bytes) -> OutCube:
        sums[0, :-1, :-1], sums[0, -1] = information, problem.score(beta[0])
        return sums

    found = maximise(cheap_sums, start[None], tolerance, steps=_CHEAP_STEPS).at(0)
    return found.beta if found.status in (RUNNING, CONVERGED) else start


def evaluate(problem: Problem, beta: Floats) -> Solution:
    """The log-likelihood and information at given coefficients."""
    return evaluate_sums(problem.sums(beta), beta)


def evaluate_sums(sums: OutMatrix, beta: Floats) -> Solution:
    status = CONVERGED if cholesky(sums, beta.size, 1e-15) else SINGULAR
    return Solution(status, beta, float(sums[-1, -1]), sums)


def null_start(problem: Problem) -> Floats:
    beta = np.zeros(problem.rank)
    n, events = problem.totals
    if problem.rank and not problem.basis[0, 1:].any():
        typical_offset = problem.offset.mean() if problem.offset.size else 0.0
        beta[0] = LINKS[problem.link].of((events + 0.5) / (n + 1)) - typical_offset
    return beta


def _newton(
    problem: Problem, start: Floats, thinning: int, tolerance: float, steps: int, patient: bool
) -> Solution:
    searched = problem.searched

    def sums_at(beta: Matrix, done: Bytes) -> OutCube:
        return searched.sums(beta[0], thinning)[None]

    return maximise(sums_at, start[None], tolerance, steps=steps, patient=patient).at(0)

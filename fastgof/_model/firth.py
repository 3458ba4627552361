"""Firth's penalised likelihood, which has a finite maximum even under separation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastgof._kernels.firth import accumulate_padded, penalise
from fastgof._kernels.jit import Bytes, Floats, Ints, Matrix, OutCube
from fastgof._kernels.logistic import accumulate
from fastgof._kernels.newton import CONVERGED
from fastgof._model.problem import Problem
from fastgof._model.solve import Solution, Solutions, evaluate, maximise

FIRTH = "Firth's penalty"
_TOLERANCE = 1e-11  # on the last step; the error left is not its square, but about as large
# The penalty itself keeps the steps in bounds.
_search = partial(maximise, steps=2000, trust=np.inf, patient=True)


def penalised_loglik(solution: Solution) -> float:
    """The log-likelihood plus half the log-determinant of the information."""
    return solution.loglik + float(np.log(solution.factor.diagonal()[:-1]).sum())


def solve_firth(problem: Problem, start: Floats) -> Solution:
    found = converged(_search(partial(_sums, problem, None), start[None], _TOLERANCE).at(0))
    return evaluate(problem, found.beta)


def solve_firth_stack(problem: Problem, bounds: Ints, start: Matrix) -> Solutions:
    return _search(partial(_sums, problem, bounds), start, 1e-7)


def highest_along(problem: Problem, start: Floats, free: Matrix) -> Solution:
    """The move along the lines of `free` that reaches the highest penalised likelihood."""
    restating = np.zeros((len(free) + 1, problem.rank + 1))
    restating[:-1, :-1], restating[-1, -1] = free, 1
    halves = 1 - np.eye(problem.rank + 1) / 2

    def sums_at(move: Matrix, done: Bytes) -> OutCube:
        lower = _sums(problem, None, start + move @ free, done)[0]
        loglik, lower[-1, -1] = lower[-1, -1], 0
        sums: OutCube = (restating @ ((lower + lower.T) * halves) @ restating.T)[None]
        sums[0, -1, -1] = loglik
        return sums

    # Its error is about the square of the coefficients'.
    return _search(sums_at, np.zeros((1, len(free))), 1e-5).at(0)


def _sums(problem: Problem, bounds: Ints | None, beta: Matrix, done: Bytes) -> OutCube:
    """For a Newton step on each sample of a stack; with no `bounds`, on one, by threads."""

    def add_up(kernel: Callable[..., OutCube], *arguments: Any) -> Any:
        def sums_of(rows: Ints) -> OutCube:
            return kernel(problem.design, problem.response, rows, beta, *arguments)

        return problem.add_up(sums_of, problem.rank) if bounds is None else sums_of(bounds)

    penalise(plain := add_up(accumulate, done, 1), done)
    sums: OutCube = add_up(accumulate_padded, plain)
    sums[:, -1, -1] = plain[:, -1, -1]
    return sums


def converged(found: Solution) -> Solution:
    if found.status != CONVERGED:
        raise ValueError("Firth's fit did not converge; look for wild values in the covariates")
    return found

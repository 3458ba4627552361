"""From checked columns to the maximum of the likelihood, or to the reason why there is none."""

import numpy as np

from fastgof._data.covariates import Covariates
from fastgof._errors import InputError
from fastgof._kernels.jit import Matrix
from fastgof._kernels.logistic import Response
from fastgof._kernels.newton import CONVERGED
from fastgof._model.conditioning import independent, standard_basis
from fastgof._model.problem import Problem
from fastgof._model.separation import SeparationError, separating_columns
from fastgof._model.solve import Solution, solve

NOT_CONVERGED = (
    "the fit did not converge, though nothing separates the outcomes; look for wild values in the "
    "covariates or the offset"
)


def check_both_outcomes(n: float, events: float) -> None:
    if events in (0, n):
        raise InputError(
            f"the outcome has {'only' if events else 'no'} events, so there is nothing to fit",
            code="one_outcome",
        )


def pose(
    columns: Matrix, intercept: bool, response: Response, threads: int | None, link: int
) -> Problem:
    """The likelihood of finite columns that we made ourselves, with the aliased ones left out."""
    columns = np.ascontiguousarray(columns)
    covariates = Covariates((), columns, columns.min(axis=1), columns.max(axis=1))
    centre, basis = standard_basis(covariates, intercept)
    return independent(Problem(columns, centre, basis, *response, threads, link), covariates)


def maximum(problem: Problem, names: tuple[str, ...]) -> Solution:
    solution = solve(problem)
    if solution.status != CONVERGED:
        if (columns := separating_columns(problem)) is not None:
            raise SeparationError(tuple(names[c] for c in columns))
        solution = solve(problem, solution.beta, patient=True)
    if solution.status != CONVERGED:
        raise InputError(NOT_CONVERGED, code="not_converged")
    return solution

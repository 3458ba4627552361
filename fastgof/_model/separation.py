"""Separation: a direction in which the likelihood rises for ever, so no estimate is finite."""

from dataclasses import replace

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._errors import InputError, Option, listed
from fastgof._kernels.jit import Floats
from fastgof._model.problem import Problem

_ROWS_PER_ROUND = 1000


class SeparationError(InputError):
    """Some covariates predict the outcome perfectly, so their coefficients are infinite.

    Attributes
    ----------
    terms : tuple of str
        The terms whose coefficients are infinite.

    Examples
    --------
    >>> try:
    ...     fg.fit([0, 1, 0, 1, 1, 1], {"dose": [0, 0, 0, 0, 1, 1]})
    ... except fg.SeparationError as error:
    ...     print(error.terms)
    ('dose',)
    """

    def __init__(self, terms: tuple[str, ...]) -> None:
        super().__init__(
            "separation: the outcome is predicted perfectly, for some or all rows, by "
            f"{listed(terms)}, so there is no finite estimate; pass ",
            Option("firth", True),
            ", or drop or merge those terms",
            code="separation",
        )
        self.terms = terms

    def __reduce__(self) -> tuple[type, tuple[tuple[str, ...]]]:
        return type(self), (self.terms,)


def separating_alone(problem: Problem, intercept: bool) -> list[int]:
    """The covariates that separate the outcomes with no help, which one pass over each shows."""
    hit, missed = problem.events > 0, problem.events < problem.trials

    def above(first: Floats, second: Floats) -> bool:
        gap = first.min() >= second.max() if intercept else first.min() >= 0 >= second.max()
        return bool(gap and first.max() > second.min())

    sides = ((column[hit], column[missed]) for column in problem.columns)
    return [c for c, (a, b) in enumerate(sides) if above(a, b) or above(b, a)]


def separating_columns(problem: Problem) -> list[int] | None:
    """The covariates that separate the outcomes, or None if nothing does."""
    events, trials = problem.events, problem.trials
    hit, missed = events > 0, events < trials
    direction = _direction(replace(problem, offset=NO_FLOATS), hit, missed)
    if direction is None:
        return None
    reach = np.abs(problem.columns - problem.centre[:, None]).max(axis=1)
    effects = np.abs(direction @ problem.basis[:, 1:]) * reach
    involved = np.flatnonzero(effects > 1e-7 * effects.max(initial=0)).tolist()
    # Under complete separation every column can join in; those that suffice alone are the cause.
    return sorted(set(involved) & set(separating_alone(problem, True))) or involved


def _direction(problem: Problem, hit: np.ndarray, missed: np.ndarray) -> Floats | None:
    """Konis's linear programme, solved on a few rows and then on those that object."""
    from scipy.optimize import linprog

    sign = hit.astype(np.float64) - missed
    raw_pull = np.r_[sign.sum(), problem.columns @ sign - problem.centre * sign.sum()]
    pull = problem.basis @ raw_pull
    rows = np.arange(0, problem.rows, problem.rows // _ROWS_PER_ROUND + 1)
    while True:
        z = problem.working_columns(rows).T
        limits = np.concatenate([-z[hit[rows]], z[missed[rows]]])
        direction = linprog(-pull, A_ub=limits, b_ub=np.zeros(len(limits)), bounds=(-1, 1)).x
        if direction is None or pull @ direction < 1e-9:
            return None
        eta = problem.linear_predictor(direction)
        wrong = np.maximum(np.where(hit, -eta, 0), np.where(missed, eta, 0))
        wrong[rows] = 0
        objectors = np.flatnonzero(wrong > 1e-9)
        if not objectors.size:
            # The solver's slack is absolute, and one wild value can shrink a column into it.
            slack = 1e-7 * (np.abs(limits) @ np.abs(direction))
            return None if (limits @ direction > slack).any() else np.asarray(direction)
        rows = np.r_[rows, objectors[np.argsort(-wrong[objectors])[:_ROWS_PER_ROUND]]]

"""Separation: a direction in which the likelihood rises for ever, so no estimate is finite."""

from collections.abc import Callable

import numpy as np

from fastgof._errors import InputError, Option, listed
from fastgof._kernels.jit import Floats, Matrix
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

    def __init__(self, terms: tuple[str, ...], of_levels: bool = False) -> None:
        self.terms, self._of_levels = terms, of_levels
        if of_levels:
            count = "a level has" if len(terms) == 1 else f"{len(terms):,} levels have"
            super().__init__(
                f"separation: {count} only one outcome, and so no finite estimate: "
                f"{listed(terms, 3)}. Merge or drop them; the error's `terms` lists them all",
                code="separation",
            )
            return
        super().__init__(
            "separation: the outcome is predicted perfectly, for some or all rows, by "
            f"{listed(terms)}, so there is no finite estimate; pass ",
            Option("firth", True),
            ", or drop or merge those terms",
            code="separation",
        )

    def __reduce__(self) -> tuple[type, tuple[tuple[str, ...], bool]]:
        return type(self), (self.terms, self._of_levels)


def separating_alone(problem: Problem, intercept: bool) -> list[int]:
    """The covariates that separate the outcomes with no help, which one pass over each shows."""
    hit, missed = map(np.flatnonzero, (problem.events > 0, problem.events < problem.trials))

    def above(first: Floats, second: Floats) -> bool:
        gap = first.min() >= second.max() if intercept else first.min() >= 0 >= second.max()
        return bool(gap and first.max() > second.min())

    # A few rows of each outcome are enough to show that most columns overlap.
    a, b = (problem.columns[:, at[:: at.size // 16 + 1]] for at in (hit, missed))
    apart = np.flatnonzero((a.min(axis=1) >= b.max(axis=1)) | (b.min(axis=1) >= a.max(axis=1)))
    sides = ((c, problem.columns[c, hit], problem.columns[c, missed]) for c in apart.tolist())
    return [c for c, a, b in sides if above(a, b) or above(b, a)]


def separating_columns(problem: Problem) -> list[int] | None:
    """The covariates that separate the outcomes, or None if nothing does."""
    direction = separating_among(problem, pull_of(problem), lambda way: [objectors(way, problem)])
    if direction is None:
        return None
    reach = np.abs(problem.columns - problem.centre[:, None]).max(axis=1)
    found = involved(problem, direction, reach)
    # Under complete separation every column can join in; those that suffice alone are the cause.
    return sorted(set(found) & set(separating_alone(problem, True))) or found


def involved(problem: Problem, direction: Floats, reach: Floats) -> list[int]:
    """The covariates that move along a direction, given how far each reaches from its centre."""
    effects = np.abs(direction @ problem.basis[:, 1:]) * reach
    return np.flatnonzero(effects > 1e-7 * effects.max(initial=0)).tolist()


def pull_of(problem: Problem) -> Floats:
    """The working columns' sums over rows with events, less those over rows with non-events."""
    sign = (problem.events > 0).astype(np.float64) - (problem.events < problem.trials)
    raw = np.r_[sign.sum(), problem.columns @ sign - problem.centre * sign.sum()]
    return np.asarray(problem.basis @ raw)


def objectors(direction: Floats, problem: Problem) -> Problem:
    """The rows that a direction puts furthest on the wrong side."""
    eta, events = problem.unweighted.log_odds(direction), problem.events
    wrong = np.maximum(np.where(events > 0, -eta, 0), np.where(events < problem.trials, eta, 0))
    rows = np.flatnonzero(wrong > 1e-9)
    return problem.part(rows[np.argsort(-wrong[rows])[:_ROWS_PER_ROUND]])


def separating_among(
    first: Problem, pull: Floats, objecting: Callable[[Floats], list[Problem]]
) -> Floats | None:
    """Konis's linear programme, solved on a few of the `first` rows, then on those that object."""
    from scipy.optimize import linprog

    limits = _limits(first.part(slice(None, None, first.rows // _ROWS_PER_ROUND + 1)))
    while True:
        direction = linprog(-pull, A_ub=limits, b_ub=np.zeros(len(limits)), bounds=(-1, 1)).x
        if direction is None or pull @ direction < 1e-9:
            return None
        more = np.concatenate([_limits(rows) for rows in objecting(direction)])
        # The solver allows the rows that it has seen some slack. Those that go further are new.
        wrong = more @ direction
        fresh = np.flatnonzero(wrong > (limits @ direction).max(initial=0) * (1 + 1e-6) + 1e-9)
        if not fresh.size:
            # That slack is absolute, and one wild value can shrink a column into it.
            limits = np.r_[limits, more]
            slack = 1e-7 * (np.abs(limits) @ np.abs(direction))
            return None if (limits @ direction > slack).any() else np.asarray(direction)
        limits = np.r_[limits, more[fresh[np.argsort(-wrong[fresh])[:_ROWS_PER_ROUND]]]]


def _limits(rows: Problem) -> Matrix:
    """A line for each outcome that a row has, which a separating direction keeps at or below 0."""
    z = rows.working_columns(slice(None)).T
    return np.concatenate([-z[rows.events > 0], z[rows.events < rows.trials]])

"""A fit for each sample of a stack, with what the tests of a model share."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from fastgof._data.columns import NO_FLOATS, Mask
from fastgof._engine.stack import once
from fastgof._kernels.jit import Bytes, Cube, Floats, Ints, Matrix, OutCube
from fastgof._kernels.logistic import accumulate, predict_samples
from fastgof._kernels.newton import SINGULAR
from fastgof._kernels.stacks import Rows
from fastgof._model.conditioning import WEAK
from fastgof._model.links import LINKS
from fastgof._model.patterns import Patterns, pool_patterns
from fastgof._model.problem import Problem
from fastgof._model.solve import TOLERANCE, Solutions, maximise, solve

_REGULAR_STEPS = 25


class Rank(NamedTuple):
    """Stands in for `Fits` whose rows are gone, for measures that ask only what was fitted."""

    rank: int
    link: int
    is_own: bool = True


class Fits:
    """One model fitted to each run of a problem's rows. A kernel takes them all in one call."""

    is_own = True  # whether the coefficients are known to come from these outcomes
    given_root: Matrix | None = None  # of a covariance that another library chose for one fit

    def __init__(
        self, problem: Problem, bounds: Ints, solutions: Solutions, intercept: bool
    ) -> None:
        self.problem, self.bounds, self.intercept = problem, bounds, intercept
        self.solutions, self.beta = solutions, solutions.beta
        self.count, self.rank = self.beta.shape
        self.made: dict[Hashable, Any] = {}

    @property
    def outline(self) -> Problem:
        """For the model's centre, basis and link. It may hold only some of the rows."""
        return self.problem

    @property
    def link(self) -> int:
        return self.outline.link

    @property
    def loglik(self) -> Floats:
        return self.solutions.loglik

    def varied(self, outline: Problem) -> "Fits":
        """The same rows under a changed `outline`."""
        return self.on(outline)

    def add_up(self, kernel: Callable[..., Any], *arguments: Any, width: int = 0) -> Any:
        """What `kernel(design, response, bounds, *arguments)` sums over each sample's rows.

        `width` is how many columns it works on, if more than the model's.
        """
        return kernel(self.problem.design, self.problem.response, self.bounds, *arguments)

    @once
    def sums(self) -> Cube:
        """The information, score and log-likelihood at the estimates."""
        return self.sums_at(self.beta)

    def sums_at(self, beta: Matrix, done: Bytes | None = None) -> OutCube:
        done = np.zeros(self.count, np.uint8) if done is None else done
        sums: OutCube = self.add_up(accumulate, beta, done, 1)
        return sums

    @once
    def covariance_roots(self) -> Cube:
        """For each sample, an R such that R'R is the covariance of its coefficients."""
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.sums()[:, :-1, :-1])), np.float64)

    @once
    def totals(self) -> tuple[Floats, Floats]:
        """Each sample's subjects, and its events."""
        starts = self.bounds[:-1]
        return np.add.reduceat(self.problem.trials, starts), np.add.reduceat(
            self.problem.events, starts
        )

    @once
    def null(self, constant: bool) -> Solutions:
        """The fits of the offset alone, or of that and a constant."""
        (n, events), basis = self.totals(), np.eye(int(constant), self.outline.basis.shape[1])
        start = LINKS[self.link].of(events / n)[:, None][:, : len(basis)].copy()
        if constant and not self.outline.offset.size:
            return Solutions.of_nothing(self.count)._replace(
                beta=start, loglik=own_rate_loglik(events, n)
            )
        return self.varied(replace(self.outline, basis=basis))._refit(start)

    @once
    def pooled(self) -> Patterns:
        return pool_patterns(self.problem, self.bounds)

    @once
    def patterns(self) -> "Fits":
        """The same fits, with a row for each covariate pattern."""
        first_rows, problem = self.pooled()
        return self.on(problem, first_rows.searchsorted(self.bounds))

    def cells(self) -> "Fits":
        """The `patterns`, for a use that reads only their counts and probabilities."""
        return self.patterns()

    def on(self, problem: Problem, bounds: Ints | None = None) -> "Fits":
        """These coefficients with other rows or outcomes."""
        bounds = self.bounds if bounds is None else bounds
        return Fits(problem, bounds, self.solutions, self.intercept)

    def at(self, sample: int) -> "WholeFit":
        problem = self.problem.part(slice(*self.bounds[sample : sample + 2]))
        return WholeFit(problem, Solutions.of(self.solutions.at(sample)), self.intercept)

    def probabilities(self) -> Floats:
        problem, p = self.problem, np.empty(self.problem.rows)
        predict_samples(problem.design, problem.offset, self.bounds, self.beta, p)
        return p

    def scored_rows(self) -> Rows:
        """The outcomes with the fitted probabilities."""
        problem, p = self.problem, self.probabilities()
        if problem.counts.size:
            return as_rows(problem.events, problem.trials, p, self.bounds)
        return problem.y, NO_FLOATS, p, self.bounds

    def only(self, kept: Mask) -> "Fits":
        """The samples that are marked to be kept."""
        if kept.all():
            return self
        sizes, solutions = (
            np.diff(self.bounds),
            Solutions._make(field[kept] for field in self.solutions),
        )
        bounds = np.r_[0, sizes[kept].cumsum()]
        return Fits(self.problem.part(kept.repeat(sizes)), bounds, solutions, self.intercept)

    def _refit(self, start: Matrix) -> Solutions:
        return maximise(self.varied(self.outline.searched).sums_at, start, TOLERANCE)


class WholeFit(Fits):
    """One fit to all of a problem's rows, which are worked on in chunks, on threads."""

    def __init__(self, problem: Problem, solutions: Solutions, intercept: bool) -> None:
        super().__init__(problem, np.array((0, problem.rows)), solutions, intercept)

    def add_up(self, kernel: Callable[..., Any], *arguments: Any, width: int = 0) -> Any:
        design, response = self.problem.design, self.problem.response
        return self.problem.add_up(
            lambda bounds: kernel(design, response, bounds, *arguments), width or self.rank
        )

    @once
    def covariance_roots(self) -> Cube:
        given = self.given_root
        return (self.solutions.at(0).covariance_root() if given is None else given)[None]

    def totals(self) -> tuple[Floats, Floats]:
        n, events = np.array(self.problem.totals)[:, None]
        return n, events

    def on(self, problem: Problem, bounds: Ints | None = None) -> "Fits":
        return WholeFit(problem, self.solutions, self.intercept)

    def with_threads(self, threads: int | None) -> "WholeFit":
        if threads == self.problem.threads:
            return self
        twin = WholeFit(replace(self.problem, threads=threads), self.solutions, self.intercept)
        twin.is_own, twin.given_root = self.is_own, self.given_root
        return twin

    def at(self, sample: int) -> Self:
        return self

    def _refit(self, start: Matrix) -> Solutions:
        return Solutions.of(solve(self.problem))


def fit_regular(problem: Problem, bounds: Ints, intercept: bool) -> Fits:
    """Fit each sample. Those that need more care than Newton's method end as not CONVERGED."""
    start = np.zeros((bounds.size - 1, problem.rank))
    unfitted = Fits(problem.searched, bounds, Solutions.starting_at(start), intercept)
    n, events = unfitted.totals()
    start[:, :intercept] = LINKS[problem.link].of((events + 0.5) / (n + 1))[:, None]
    status = SINGULAR * ((events == 0) | (events == n))
    found = maximise(unfitted.sums_at, start, TOLERANCE, status=status, steps=_REGULAR_STEPS)
    squares = np.square(found.factor[:, :-1, :-1])
    is_weak = squares.diagonal(0, 1, 2) <= WEAK * squares.sum(axis=2)
    found.status[is_weak.any(axis=1)] = SINGULAR
    return Fits(problem, bounds, found, intercept)


def as_rows(events: Floats, trials: Floats, p: Floats, bounds: Ints) -> Rows:
    """Each row of counts as two: its events, then the rest."""
    y, weights = np.tile(np.array([1, 0], np.uint8), p.size), np.c_[events, trials - events]
    return y, weights.ravel(), p.repeat(2), 2 * bounds


def own_rate_loglik(events: Floats, trials: Floats) -> Floats:
    """The log-likelihood of counts under their own event rates."""
    others, total = trials - events, np.where(trials > 0, trials, 1)
    return np.asarray(xlogy(events, events / total) + xlogy(others, others / total))

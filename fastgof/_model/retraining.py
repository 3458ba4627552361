"""Building a model again from resamples of its subjects, to try each on all of them."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS, Mask
from fastgof._data.covariates import check_finite, read_covariates
from fastgof._data.sampling import Sampling
from fastgof._kernels.jit import Bytes, Floats, Matrix, OutCube
from fastgof._kernels.logistic import accumulate
from fastgof._kernels.newton import CONVERGED, RUNNING
from fastgof._kernels.predictions import log_odds_under_each
from fastgof._model.estimates import Estimates
from fastgof._model.firth import FIRTH, solve_firth, solve_firth_stack
from fastgof._model.maximum import pose
from fastgof._model.problem import Problem
from fastgof._model.resampling import Cells
from fastgof._model.solve import along_offset, maximise, null_start, solve

if TYPE_CHECKING:
    from fastgof._data.formula.relearning import Relearner

_TOLERANCE = 1e-3  # on the last step; the error left is about its square
# On working coefficients. It stops a separating term near 7 in log-odds, about where rms does.
_RIDGE = 1e-4


class Trained(NamedTuple):
    log_odds: Matrix  # of every cell, under each resample's model; NaN if it has none
    is_held: Mask  # whether a ridge had to keep its coefficients finite
    failures: list[str]  # why, for each that has no model


class Trainer:
    """Repeats all that `fit` did, for any counts of the model's cells."""

    def __init__(self, model: Estimates, sampling: Sampling | None) -> None:
        self.model = model
        variables = model._formula.sample if model._formula else {}
        self.relearns, self.is_firth = bool(variables), model.penalty == FIRTH
        keys = [values.factorize(sort=True)[0] for values in variables.values()]
        given = model._problem if keys or sampling else model._patterns.problem
        self.cells = Cells.of(given, sampling, keys)
        rows = given.part(self.cells.rows)
        self.own_log_odds = rows.log_odds(model._solution.beta)
        self.problem = self._pose(rows.columns, rows.offset, self.cells.sizes)
        # A stack shares its columns, and cannot bring in a wide offset by stages as Firth's needs.
        self._stacks = not (self.relearns or (self.is_firth and rows.offset.size))
        self._start = solve(self.problem).beta if self._stacks and not self.is_firth else NO_FLOATS

    def train(self, counts: Matrix) -> Trained:
        """A model from each line of `counts`."""
        log_odds, is_held = np.full(counts.shape, np.nan), np.zeros(len(counts), np.bool_)
        events = (counts * self.cells.y).sum(axis=1)
        usable = np.flatnonzero((events > 0) & (events < counts.sum(axis=1)))
        failures = ["only one outcome was drawn"] * (len(counts) - usable.size)
        if self._stacks and usable.size:
            log_odds[usable], is_held[usable] = self._fit(self.problem, counts[usable], self._start)
        # Firth's penalty has no value in a resample that leaves a column empty, until that goes.
        for s in usable[np.isnan(log_odds[usable, 0])] if self.relearns or self.is_firth else ():
            try:
                log_odds[s], is_held[s] = self._train_one(counts[s])
            except ValueError as error:
                failures.append(str(error))
        lost = np.count_nonzero(np.isnan(log_odds[:, 0])) - len(failures)
        return Trained(log_odds, is_held, failures + ["the fit did not converge"] * lost)

    def _train_one(self, counts: Floats) -> tuple[Floats, bool]:
        given = self.problem
        columns, offset = self._relearnt(counts) if self.relearns else (given.columns, given.offset)
        problem = self._pose(columns, offset, counts)
        found = along_offset(problem, solve_firth) if self.is_firth else solve(problem)
        if found.status != CONVERGED:
            log_odds, is_held = self._fit(problem, counts[None], np.zeros(problem.rank))
            return log_odds[0], is_held[0]
        return problem.log_odds(found.beta), False

    @cached_property
    def _relearner(self) -> "Relearner":
        from fastgof._data.formula.relearning import Relearner

        assert self.model._formula
        return Relearner(self.model._formula, self.model._problem.rows)

    def _relearnt(self, counts: Floats) -> tuple[Matrix, Floats]:
        formula, given, rows = self._relearner.formula, self.model._problem, self.cells.rows
        # A formula sees rows, whatever they count, so each is repeated as its subjects are.
        drawn = np.bincount(rows, counts, given.rows)
        copies = np.rint(drawn / np.where(given.trials, given.trials, 1)).astype(np.int64)
        terms, inline = self._relearner.columns(np.arange(given.rows).repeat(copies))
        covariates = read_covariates(terms, given.rows, 1)
        offset = given.offset + (inline - formula.sample_offset) if inline.size else given.offset
        check_finite(covariates, offset, int)
        return covariates.columns[:, rows], offset[rows] if offset.size else offset

    def _pose(self, columns: Matrix, offset: Floats, counts: Floats) -> Problem:
        response = self.cells.counted(self.model._problem, counts).response
        link = self.model._problem.link
        return pose(columns, self.model.intercept, (*response[:2], offset), 1, link)

    def _fit(self, problem: Problem, counts: Matrix, start: Floats) -> tuple[Matrix, Mask]:
        """Fit a stack of resamples. Leaving out those that separate would hide the most overfit."""
        filled = np.flatnonzero(counts > 0)
        cells, bounds = (
            filled % problem.rows,
            filled.searchsorted(np.arange(0, counts.size + 1, problem.rows)),
        )
        rows = replace(problem, counts=problem.counts[:, :0]).part(cells)
        stack = self.cells.counted(rows, counts.ravel()[filled], cells).searched

        def sums_at(beta: Matrix, done: Bytes) -> OutCube:
            return accumulate(stack.design, stack.response, bounds, beta, done, 1)

        def held_sums_at(beta: Matrix, done: Bytes) -> OutCube:
            sums = sums_at(beta, done)
            sums[:, :-1, :-1] += _RIDGE * np.eye(problem.rank)
            sums[:, -1, :-1] -= _RIDGE * beta
            sums[:, -1, -1] -= _RIDGE / 2 * (beta * beta).sum(axis=1)
            return sums

        if self.is_firth:  # from where `fit` would start, as there may be several peaks
            starts = np.array([null_start(self.cells.counted(problem, own)) for own in counts])
            status, beta, *_ = solve_firth_stack(stack, bounds, starts)
        else:
            status, beta, *_ = maximise(sums_at, np.tile(start, (len(counts), 1)), _TOLERANCE)
        if (is_held := status != CONVERGED).any() and not self.is_firth:
            waiting = np.where(is_held, RUNNING, CONVERGED).astype(np.uint8)
            status, held, *_ = maximise(
                held_sums_at, np.zeros(beta.shape), _TOLERANCE, status=waiting, patient=True
            )
            beta[is_held] = held[is_held]
        log_odds = log_odds_under_each(problem.design, problem.offset, beta, problem.rows)
        log_odds[status != CONVERGED] = np.nan
        return log_odds, is_held & (status == CONVERGED)

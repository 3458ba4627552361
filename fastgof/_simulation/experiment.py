"""One scenario at one n: runs any range of its replicates, a stack at a time, and tallies them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS
from fastgof._engine.large import stack_of
from fastgof._engine.stack import EvenStack, Stack, paul_count
from fastgof._errors import InputError
from fastgof._kernels.jit import Ints, OutBytes
from fastgof._kernels.newton import CONVERGED
from fastgof._kernels.replicates import (
    FITTED,
    ONE_OUTCOME,
    SEPARATED,
    UNDECIDED,
    Drawn,
    Method,
    replicate_seed,
    run_replicates,
)
from fastgof._kernels.threads import chunks
from fastgof._measures.belt import Belt
from fastgof._measures.grouped_tests import GeneralizedHl
from fastgof._measures.measure import Measure, finish_all, sums_of
from fastgof._measures.scored import as_scored
from fastgof._model.fits import Fits, Rank
from fastgof._model.problem import Problem
from fastgof._model.refitting import Room, fitted_rows, samples_per_stack
from fastgof._model.solve import Solutions
from fastgof._simulation.population import Population
from fastgof._simulation.procedures import Procedure, Truth
from fastgof._simulation.replicate import CAUSES, Replicate
from fastgof._simulation.tally import Layout, Tally

MAX_CELLS = 1 << 22  # rows times columns of a replicate; a larger one is worked on in chunks
_FINISHED_AT_ONCE = 4096  # replicates
_ROOM = Room()
_NO_MODEL = "validation data"
_PLAIN_CAUSES = {ONE_OUTCOME: CAUSES["one_outcome"], SEPARATED: CAUSES["separation"]}


@dataclass(frozen=True)
class Experiment:
    """All that a worker needs, in a form that pickles."""

    population: Population
    n: int
    seed: int
    procedures: tuple[Procedure, ...]
    truths: tuple[Truth, ...]  # one for each procedure
    layout: Layout

    def replicate(self, index: int) -> Replicate:
        return Replicate(self.population, self.n, self.seed, index)

    @property
    def was_mended(self) -> bool:
        """Whether 0.1.0 gave other results.

        It took one coefficient for a whole fitted line, let rounding add a degree of freedom to the
        generalised test, and had no small-sample correction in the belt.
        """
        has_one_term = len(self.population.terms) == 1 and not self.population.is_validation
        return any(
            isinstance(test.measure, Belt | GeneralizedHl)
            or (has_one_term and getattr(test.measure, "method", "") == "chi2")
            for test in self.procedures
        )

    def guess_seconds(self) -> float:
        """A replicate's cost, until one has been timed. It is unknown where Python does much."""
        measures = [procedure.measure for procedure in self.procedures]
        is_slow = any(m is None or getattr(m, "method", "") == "bootstrap" for m in measures)
        if is_slow or self.population.design.drops_rows:
            return 1.0
        return 1e-8 * self._cells * len(measures)

    def run(self, start: int, stop: int) -> Tally:
        tally = self._run_some(range(start, min(start + _FINISHED_AT_ONCE, stop)))
        for first in range(start + _FINISHED_AT_ONCE, stop, _FINISHED_AT_ONCE):
            tally += self._run_some(range(first, min(first + _FINISHED_AT_ONCE, stop)))
        return tally

    def _run_some(self, indexes: range) -> Tally:
        results = np.full((len(indexes), self.layout.width), np.nan)
        lines = [line for part in self.layout.split(results) for line in part]  # by procedure
        failures = [Counter[str]() for _ in lines]
        measures, functions = {}, []
        for at, procedure in enumerate(self.procedures):
            if not self.population.allows(procedure.needs_model):
                failures[at][_NO_MODEL] = len(indexes)
            elif measure := procedure.measure_for(self.population.sample):
                measures[at] = measure
            else:
                functions.append(at)
        if measures:
            self._run_measures(indexes, measures, lines, failures)
        for row, index in enumerate(indexes if functions else ()):
            replicate, seed = self.replicate(index), (self.seed + index) % 2**63
            for at in functions:
                try:
                    _ = replicate.y, replicate.p
                    lines[at][row] = self.procedures[at].apply(replicate, seed)
                except (ValueError, ArithmeticError) as error:
                    failures[at][_cause(error)] += 1
        return Tally.of(results, failures, self.layout)

    @property
    def _rows(self) -> int:
        return self.n + (self.population.training_n or 0)

    @property
    def _cells(self) -> int:
        return self._rows * (len(self.population.terms) + 1)

    def _run_measures(
        self,
        indexes: range,
        measures: dict[int, Measure],
        lines: list[Any],
        failures: list[Counter[str]],
    ) -> None:
        chosen, positions, sums, unfitted = [*measures.values()], [], [], Counter[str]()
        holds_rows = any(m.reads_fits for m in chosen) or bool(self.population.covariates.samplers)
        per_stack = samples_per_stack(self._rows, holds_rows * self.population.width)
        rows = np.arange(len(indexes))
        rngs = (rows + (indexes.start + self.seed) % 2**63) & (2**63 - 1)

        def measure(stack: Stack, which: Ints) -> None:
            stack.rngs = rngs[which]
            positions.append(which)
            sums.append(sums_of(chosen, stack))

        for part in chunks(len(indexes), per_stack):
            own = rows[part]
            stack, endings = self._stack(indexes[part.start], own.size, holds_rows)
            if stack and stack.count == own.size:
                measure(stack, own)
                continue
            if stack:
                measure(stack, own[endings == FITTED])
            for ending, cause in _PLAIN_CAUSES.items():
                unfitted[cause] += int(np.count_nonzero(endings == ending))
            for row in own[endings == UNDECIDED].tolist():
                try:
                    stack = self._stack_of_one(indexes[row])
                except ValueError as error:
                    unfitted[_cause(error)] += 1
                else:
                    measure(stack, rows[row : row + 1])
        for at in measures:
            failures[at] += unfitted
        for at, figures in zip(measures, finish_all(chosen, sums) if sums else [], strict=False):
            results, causes = self.procedures[at].read(figures, self.truths[at])
            lines[at][np.concatenate(positions)] = results
            failures[at] += causes

    def _stack(self, first: int, count: int, holds_rows: bool) -> tuple[Stack | None, OutBytes]:
        """The replicates that were fitted, if any, and how each of the `count` ended.

        Only a stack that `holds_rows` keeps the model's columns, without which it is quicker.
        """
        population = self.population
        if self._cells > MAX_CELLS or population.design.drops_rows:
            return None, np.full(count, UNDECIDED, np.uint8)
        search, trained = population.model.start.search(count), None
        if population.is_validation:
            if population.coefficients is None:
                trained = self._run(first, search, holds_rows, training=True)[1][-1]
            search.status[:] = CONVERGED  # so that the fresh rows are only scored
        problem, drawn = self._run(first, search, holds_rows, training=False)
        endings = drawn[-1]
        if trained is not None:
            endings[endings == FITTED] = trained[endings == FITTED]
        if np.count_nonzero(endings) == count:
            return None, endings
        stack = EvenStack(fitted_rows(drawn))
        stack.sampling = population.design.sampling_of(stack.rows[3])
        if population.is_validation:
            return stack, endings
        if holds_rows:
            fits = Fits(problem, np.arange(count + 1) * self.n, search, population.has_intercept)
            stack.fits = fits.only(endings == FITTED)
        else:
            stack.fits = Rank(search.beta.shape[1], population.link)
        return stack, endings

    def _run(
        self, first: int, search: Solutions, holds_rows: bool, *, training: bool
    ) -> tuple[Problem, Drawn]:
        population, seed, count = self.population, np.uint64(self.seed), len(search.beta)
        covariates, program, model = population.covariates, population.program, population.model
        n = (training and population.training_n) or self.n
        lines, length = (
            covariates.sampled_columns + population.width,
            n * (count if holds_rows else 1),
        )
        frame = _ROOM.floats("frame", lines * length).reshape(lines, length)
        for r in range(count if covariates.samplers else 0):
            own_seed = int(replicate_seed(seed, first + r, training))
            covariates.sample(own_seed, frame[:, r * n : (r + 1) * n])
        drawn = _ROOM.stack(count, n)
        problem = model.problem(population.split(frame[covariates.sampled_columns :]), drawn[0])
        run_replicates(
            (program.code, program.registers(), covariates.source),
            (seed, first, training),
            frame,
            (problem.design, problem.offset),
            self._methods[training],
            search[:],
            drawn,
        )
        return problem, drawn

    @cached_property
    def _methods(self) -> list[Method]:
        """How the replicates are fitted, and how the samples that train them are."""
        population = self.population
        counts = {getattr(procedure.measure, "groups", 0) for procedure in self.procedures}
        paul = paul_count(self.n, self.n / 2) if "paul" in counts else 0
        groups = int(max([paul, *counts - {"paul"}]))
        sizes = self.n, population.training_n or self.n
        return [population.model.start.method(n, population.has_offset, groups) for n in sizes]

    def _stack_of_one(self, index: int) -> Stack:
        """By the thorough fit, which raises if there is none."""
        replicate = self.replicate(index)
        if replicate.sample == "development":
            stack = as_scored(replicate.model, None, designs=True).stack
        elif replicate.design:
            stack = as_scored(replicate.y, replicate.p, designs=True, **replicate.design).stack
        else:
            stack = stack_of(CheckedRows.of_rows(replicate.y, NO_FLOATS, replicate.p, 1))
        stack.most_groups = EvenStack.most_groups
        return stack


def _cause(error: Exception) -> str:
    """Our own errors go by their code, and others by their first clause, less any numbers."""
    if isinstance(error, InputError) and error.code != "input":
        return CAUSES.get(error.code, error.code.replace("_", " "))
    clause = re.split(r"[;\n]|\. ", str(error))[0]
    cause = re.sub(r"(?<![\w.])-?\d[\d,]*\.?\d*(e[+-]?\d+)?", "#", clause)[:120].rstrip(". ")
    return cause or type(error).__name__

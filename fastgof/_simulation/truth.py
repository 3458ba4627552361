"""The true value of a measure: what it comes to on an endless sample."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fastgof._engine.stack import Stack
from fastgof._measures.misfit import Spread, sum_spreads
from fastgof._measures.pattern_tests import Pearson
from fastgof._measures.scored import as_scored
from fastgof._measures.verdict import Verdict
from fastgof._model.estimates import probabilities
from fastgof._simulation.population import Population
from fastgof._simulation.procedures import Procedure, Truth

_ROWS = 1 << 20
_MOST_CELLS = 1 << 24


def true_values(population: Population, procedures: Sequence[Procedure]) -> tuple[Truth, ...]:
    """One for each procedure, or NaN. A model that each replicate trains anew has no one truth."""
    truths: list[Truth] = [math.nan] * len(procedures)
    stack = None
    if population.is_validation and population.coefficients is None:
        return tuple(truths)
    for at, procedure in enumerate(procedures):
        measure = procedure.measure_for(population.sample)
        if procedure.role == "measures" and measure and population.allows(measure.needs_fit):
            stack = stack or endless_stack(population, min(_ROWS, _MOST_CELLS // population.width))
            if getattr(measure, "groups", None) == "paul":
                continue  # they multiply with n, so there is no limit
            if isinstance(measure, Verdict):
                truths[at] = _true_misfits(measure, stack)
            else:
                truths[at] = _rounded(procedure.read(measure.on(stack))[0][0, 0])
    return tuple(truths)


def endless_stack(population: Population, rows: int) -> Stack:
    """The working model's probabilities, each with just the events that the truth expects."""
    draw, trials = population.expected(rows)
    if population.coefficients is None:
        return as_scored(population.fit(draw, trials), None).stack
    model = population.model
    p = probabilities(model.problem(draw).log_odds(model.start.beta), 1)
    return as_scored(draw.outcome, p, trials=trials, threads=1).stack


def _true_misfits(verdict: Verdict, stack: Stack) -> dict[str, float]:
    """Here every pattern is full enough to be judged, whereas a real sample may need groups."""
    pearson = Pearson(sample=verdict.sample).on(stack).columns["statistic"]
    squares = {"pearson": pearson / stack.totals().variance}
    for table, rule in (("hosmer_lemeshow", verdict.rule), ("fixed", "fixed")):
        test = replace(verdict.hl, rule=rule, method="chi2")
        variance = Spread(*sum_spreads(test.groups_of(stack).tables)).variance
        squares[table] = test.sums(stack).table.statistic / variance
    return {table: _rounded(square**0.5) for table, square in squares.items()}


def _rounded(value: Any) -> float:
    """So that all machines agree on it."""
    return round(float(value.item()), 6)

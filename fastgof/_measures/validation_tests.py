"""Tests that need no groups, for probabilities fixed before the outcomes were seen."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from fastgof._engine.stack import Stack
from fastgof._errors import Option
from fastgof._kernels.jit import Floats, Ints, Matrix, kernel
from fastgof._kernels.scan import Totals
from fastgof._kernels.stacks import Field, Rows, SortedRows, sample_of, store
from fastgof._measures.measure import Columns, Effect, Figures, Measure, Reason, tested
from fastgof._measures.origin import check_sample, fitted_terms
from fastgof._measures.reasons import CLASSES, too_few_expected
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._measures.tails import Tail, z_columns
from fastgof._results import HypothesisTest

_LEAST_EXPECTED = 5
_NO_VARIANCE = Reason(
    "the scores are all 0, 1/2 or 1", "every p is 0, 1/2 or 1", (), Effect.FIGURES
)


def spiegelhalter_test(
    y: Any, p: Any = None, *, sample: str | None = None, **data: Unpack[DataOptions]
) -> HypothesisTest:
    """Test whether the Brier score is what the probabilities themselves predict.

    On development data it almost never rejects, so `pvalue` is then NaN.

    Parameters
    ----------
    y, p, sample, **data
        As in `hosmer_lemeshow`.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> fg.spiegelhalter_test([30, 35, 70], [0.1, 0.4, 0.8], trials=[100] * 3).pvalue < 0.001
    True
    """
    found = as_scored(y, p, **data).find(Spiegelhalter(sample=sample))
    return HypothesisTest(name="Spiegelhalter test", _symbol="z", **found.test_fields())


def kuiper_test(
    y: Any, p: Any = None, *, sample: str | None = None, **data: Unpack[DataOptions]
) -> HypothesisTest:
    """Test the largest excess or shortfall of events over any range of probabilities.

    The statistic is the range of the running sum of y - p, in order of p, in units of that sum's
    standard deviation. On development data `pvalue` is NaN.

    Parameters
    ----------
    y, p, sample, **data
        As in `hosmer_lemeshow`.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> fg.kuiper_test([30, 35, 70], [0.1, 0.4, 0.8], trials=[100] * 3)
    Kuiper test: range = 2.8571, p = 0.0171 (evidence of poor fit)
    """
    found = as_scored(y, p, **data).find(Kuiper(sample=sample))
    return HypothesisTest(name="Kuiper test", _symbol="range", **found.test_fields())


@dataclass(frozen=True, kw_only=True)
class _OfValidationData(Measure):
    instead: ClassVar[str]  # the test for development data
    sample: str | None = None

    def __post_init__(self) -> None:
        check_sample(self.sample)

    def _figures(
        self, columns: Columns, totals: Totals, fitted: Ints, first: dict[Reason, Any]
    ) -> Figures:
        development = Reason(
            "development data",
            "this test is for validation data, and these are development data ({evidence})",
            (
                f"use {self.instead}, or pass ",
                Option("sample", "validation"),
                " if p was fixed beforehand",
            ),
        )
        reasons = first | {development: fitted > 0} | too_few_expected(totals, _LEAST_EXPECTED)
        return Figures(columns | {"fitted": fitted}, reasons)


class Spiegelhalter(_OfValidationData):
    label = "Spiegelhalter test"
    instead = "sum_of_squares_test"
    takes_scalars = True

    def sums(self, stack: Stack) -> tuple[Any, ...]:
        return *stack.add_up(_squared_errors), stack.totals(), fitted_terms(stack, self.sample)

    def finish(self, sums: tuple[Any, ...]) -> Figures:
        excess, variance, totals, fitted = sums
        columns = z_columns(excess / np.sqrt(variance))
        return self._figures(columns, totals, fitted, {_NO_VARIANCE: variance == 0})


@kernel(reorder=True)
def _squared_errors(rows: Rows) -> Matrix:
    """Lines of how far the sum of (y - p)^2 exceeds its expectation, and of its variance."""
    records = np.empty((2, rows[3].size - 1))
    for s in range(records.shape[1]):
        y, weights, p = sample_of(rows, s)
        excess, variance = 0.0, 0.0
        for i in range(p.size):
            weight, miss, lean = weights[i] if weights.size else 1.0, y[i] - p[i], 1 - 2 * p[i]
            excess += weight * lean * miss
            variance += weight * lean * lean * p[i] * (1 - p[i])
        store(records, s, (excess, variance))
    return records


class Walk(NamedTuple):
    """A running sum over ascending blocks, from 0."""

    end: Field
    low: Field
    high: Field

    def then(self, above: "Walk") -> "Walk":
        low, high = min(self.low, self.end + above.low), max(self.high, self.end + above.high)
        return Walk(self.end + above.end, low, high)


class Kuiper(_OfValidationData):
    label = "Kuiper test"
    instead = "hosmer_lemeshow"

    def sums(self, stack: Stack) -> tuple[Any, ...]:
        walk = stack.in_order(_walk, Walk, Walk.then)
        return walk.high - walk.low, stack.totals(), fitted_terms(stack, self.sample)

    def finish(self, sums: tuple[Any, ...]) -> Figures:
        reach, totals, fitted = sums
        statistic = reach / np.sqrt(totals.variance)
        columns = tested(statistic, None, brownian_range_tail(statistic))
        return self._figures(columns, totals, fitted, {CLASSES: totals.variance == 0})


@kernel
def _walk(blocks: SortedRows) -> Matrix:
    records = np.empty((3, blocks[3].size - 1))
    for s in range(records.shape[1]):
        p, events, trials = sample_of(blocks, s)
        total, low, high = 0.0, 0.0, 0.0
        for b in range(p.size):
            total += events[b] - trials[b] * p[b]
            low, high = total if total < low else low, total if total > high else high
        store(records, s, Walk(total, low, high))
    return records


def brownian_range_tail(x: Floats) -> Tail:
    """The chance that standard Brownian motion on [0, 1] ranges over more than `x`."""
    log_tail = _log_range_tail(x)
    return np.exp(log_tail), log_tail


@kernel
def _log_range_tail(ranges: Floats) -> Floats:
    log_tails = np.empty(ranges.size)
    for s in range(ranges.size):
        x, total = ranges[s], 0.0
        for j in range(1, 13):
            if x > 1:
                total += (4 * j if j % 2 else -4 * j) * math.erfc(j * x / math.sqrt(2.0))
            elif x > 0.1:
                square = ((j - 0.5) * math.pi / x) ** 2
                total += (8 + 2 / square) / (x * x) * math.exp(-2 * square)
        log_tails[s] = math.log(total) if x > 1 else math.log1p(-total)
        if x > 30:  # erfc is about to underflow, and its asymptotic series has taken over
            u = 1 / (x * x)
            series = 1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)))
            log_tails[s] = math.log(8 * series / x / math.sqrt(2 * math.pi)) - x * x / 2
    return log_tails

"""The verdict: is there misfit, and does it matter? It is made of other measures' figures."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastgof._data.options import check_share
from fastgof._engine.stack import Stack
from fastgof._engine.variance import drawn_in
from fastgof._kernels.jit import Floats, Ints
from fastgof._measures.counts import OeTest
from fastgof._measures.group_choice import Grouped
from fastgof._measures.hl import TOO_FEW_GROUPS, Hl
from fastgof._measures.measure import Figures, Need, Reason
from fastgof._measures.misfit import Spread, misfit_columns, sum_spreads
from fastgof._measures.origin import fitted_terms
from fastgof._measures.pattern_sums import pattern_sums, surely_sparse
from fastgof._measures.pattern_tests import SATURATED, Pearson
from fastgof._measures.reasons import CLASSES
from fastgof._measures.recalibration import Unreliability

VERDICTS = ("untested", "no evidence", "slight", "poor")
# The tests that can give a part of the p-value. "fixed" is Hosmer-Lemeshow at fixed steps.
TESTS = np.array([None, "pearson", "hosmer_lemeshow", "fixed", "unreliability", "binomial"], object)
NO_TEST, PEARSON, HL, FIXED, LINE, BINOMIAL = range(6)

_NO_TEST = Reason("no test applies", "no test of fit applies to these data")
_CLASSES = CLASSES._replace(effect=_NO_TEST.effect)

T = TypeVar("T")


class Part(NamedTuple):
    """Which test each sample gets, and its result."""

    test: Ints
    pvalue: Floats
    log_pvalue: Floats
    statistic: Floats
    df: Floats

    @classmethod
    def of(cls, test: int, figures: Figures) -> "Part":
        found = [figures.columns[key] for key in cls._fields[1:]]
        return cls(np.where(np.isnan(found[0]), NO_TEST, test), *found)


class _Table(NamedTuple):
    """A test of groups or patterns. Even where it has no p-value, it measures the misfit."""

    part: Part
    spread: Spread


class _Sums(NamedTuple):
    table: _Table
    line: Part
    is_saturated: np.ndarray
    is_classes: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Verdict(Grouped):
    label = "verdict"
    needs = Need.PROBABILITIES | Need.FIT_IF_ANY
    shown = ("pvalue", "log_pvalue", "misfit", "misfit_low", "misfit_high", "verdict")
    sample: str | None = None
    method: str = "auto"
    alpha: float = 0.05
    tolerance: float = 0.05
    confidence_level: float = 0.95

    def __post_init__(self) -> None:
        _ = self.hl
        check_share("alpha", self.alpha)
        check_share("confidence_level", self.confidence_level)
        if not isinstance(self.tolerance, int | float | np.number) or not self.tolerance >= 0:
            raise ValueError(
                f"tolerance must be a share of the odds, such as 0.05, not {self.tolerance!r}"
            )

    @property
    def hl(self) -> Hl:
        return Hl(groups=self.groups, rule=self.rule, sample=self.sample, method=self.method)

    @property
    def needs_fit(self) -> bool:
        return self.hl.needs_fit

    def sums(self, stack: Stack) -> _Sums:
        table, has_few_groups = _by_groups(self.hl, HL, stack)
        fitted, totals = fitted_terms(stack, self.sample), stack.totals()
        is_grade = is_saturated = np.zeros(stack.count, bool)
        pearson = None if surely_sparse(stack).all() else Pearson(sample=self.sample).on(stack)
        if pearson:
            is_grade = pearson.columns["patterns"] == 1
            is_saturated = pearson.reasons.get(SATURATED, is_saturated)
            # One bare score that happens to equal the event rate is no model, and has its test.
            is_saturated = is_saturated & bool(stack.fits or self.sample == "development")
        if (has_few_groups & ~is_grade).any():
            # One score can fill all the quantiles, while the others still spread over fixed steps.
            steps = _by_groups(replace(self.hl, rule="fixed"), FIXED, stack)[0]
            table = _where(has_few_groups & (steps.part.test != NO_TEST), steps, table)
        if pearson:
            cells, part = pattern_sums(stack), Part.of(PEARSON, pearson)
            patterns = _Table(part, Spread(totals.variance, cells.cubes))
            table = _where((part.test != NO_TEST) & ~is_grade, patterns, table)
        line = self._line(stack, fitted, is_grade)
        return _Sums(table, line, is_saturated, (totals.variance == 0) & ~is_grade)

    def _line(self, stack: Stack, fitted: Ints, is_grade: np.ndarray) -> Part:
        """The test of whatever was not fitted: the line or, if it has no estimate, the level."""
        nothing = np.full(stack.count, np.nan)
        line = Part(np.full(stack.count, NO_TEST), nothing, nothing, nothing, nothing)
        if (fitted < 2).any():
            line = Part.of(LINE, Unreliability(sample=self.sample).on(stack))
        wanted = (line.test == NO_TEST) & ((fitted == 0) | is_grade)
        return _where(wanted, Part.of(BINOMIAL, OeTest().on(stack)), line) if wanted.any() else line

    def design_sums(self, stack: Stack) -> tuple[_Sums, Floats]:
        """Hosmer-Lemeshow's test and the line's. The latter copes with one score for all rows."""
        table, fitted = _by_design(self.hl, HL, stack), fitted_terms(stack, self.sample)
        if (is_untested := table.part.test == NO_TEST).any():
            steps = _by_design(replace(self.hl, rule="fixed"), FIXED, stack)
            table = _where(is_untested & (steps.part.test != NO_TEST), steps, table)
        line = Part(np.full(stack.count, NO_TEST), *np.full((4, stack.count), np.nan))
        if (fitted < 2).any():
            figures = Unreliability(sample=self.sample).on(stack)
            by_line = _as_chi_square(LINE, figures, figures.columns["information"])
            spread = _where(table.part.test == NO_TEST, by_line.spread, table.spread)
            table, line = table._replace(spread=spread), by_line.part
        is_classes, is_saturated = stack.totals().variance == 0, np.zeros(stack.count, bool)
        if stack.fits and (fitted == 2).any():  # distinct scores stand for covariate patterns
            is_saturated = (fitted == 2) & (np.diff(stack.blocks()[3]) <= stack.fits.rank)
        return _Sums(table, line, is_saturated, is_classes), drawn_in(stack).df

    def design_finish(self, sums: tuple[_Sums, Floats]) -> Figures:
        return self.finish(*sums)

    def finish(self, sums: _Sums, design_df: Any = None) -> Figures:
        (table, spread), line = sums.table, sums.line
        # Simes' rule: twice the smaller p-value, or the larger if that is less.
        pair, logs = (table.pvalue, line.pvalue), (table.log_pvalue, line.log_pvalue)
        # Where ties left no table to test, the line's statistic has the same noncentrality.
        is_by_line = (table.test == NO_TEST) & (line.test == LINE)
        basis = _where(is_by_line, line, table)
        spread = spread._replace(cubes=spread.cubes * ~is_by_line)
        columns = {
            "pvalue": np.fmin(2 * np.fmin(*pair), np.fmax(*pair)),
            "log_pvalue": np.fmin(np.log(2) + np.fmin(*logs), np.fmax(*logs)),
            "statistic": basis.statistic,
            "df": basis.df,
        }
        reasons = {SATURATED: sums.is_saturated, _CLASSES: sums.is_classes}
        figures = Figures(columns, reasons | {_NO_TEST: np.isnan(columns["pvalue"])})
        is_tested = ~np.isnan(columns["pvalue"])
        size = misfit_columns(
            basis.statistic, np.maximum(basis.df, 1), spread, self.confidence_level, design_df
        )
        columns |= {key: np.where(is_tested, column, np.nan) for key, column in size.items()}
        columns["verdict"] = self.decide(columns["pvalue"], columns["misfit_high"])
        columns["table_test"] = TESTS[table.test * is_tested]
        columns["line_test"] = TESTS[line.test * is_tested]
        return figures

    def decide(self, pvalue: Floats, misfit_high: Floats) -> np.ndarray:
        """The verdict's word. A table calls this again, with the adjusted p-values."""
        cases = [np.isnan(pvalue), pvalue > self.alpha, misfit_high < self.tolerance]
        return np.asarray(np.array(VERDICTS, object)[np.select(cases, [0, 1, 2], 3)])


def _by_groups(test: Hl, name: int, stack: Stack) -> tuple[_Table, np.ndarray]:
    """The test, and where ties left it too few groups."""
    sums = test.sums(stack)
    figures = test.finish(sums)
    part = Part.of(name, figures)._replace(
        statistic=sums.table.statistic, df=sums.table.formed - sums.fitted
    )
    table = _Table(part, Spread(*sum_spreads(test.groups_of(stack).tables)))
    return table, figures.reasons.get(TOO_FEW_GROUPS, np.zeros(stack.count, bool))


def _by_design(test: Hl, name: int, stack: Stack) -> _Table:
    sums = test.design_sums(stack)
    return _as_chi_square(name, test.design_finish(sums), sums.information, sums.cubes)


def _as_chi_square(name: int, figures: Figures, information: Floats, cubes: Any = 0) -> _Table:
    """A design-based F, on the scale that the misfit is read from."""
    part = Part.of(name, figures)
    spread = Spread(information, cubes + np.zeros(information.size))
    return _Table(part._replace(statistic=part.statistic * part.df), spread)


def _where(chosen: np.ndarray, record: T, otherwise: T) -> T:
    """`np.where` for records."""
    first: Any = record
    if not isinstance(first, tuple):
        return np.where(chosen, first, otherwise)  # type: ignore
    pairs = zip(first, otherwise, strict=True)  # type: ignore
    return type(record)(*(_where(chosen, *pair) for pair in pairs))

"""The Hosmer-Lemeshow test as a measure."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.limits import MAX_RESAMPLES
from fastgof._data.options import check_choice, check_whole, seed_from
from fastgof._engine.groups import Groups
from fastgof._engine.stack import Stack, once
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Floats, Ints
from fastgof._kernels.rules import FIXED, WEIGHTED, TableSums, sum_tables
from fastgof._kernels.sparse import simulate_tables
from fastgof._measures.design_hl import MOST_GROUPS, DesignHl, design_hl
from fastgof._measures.group_choice import PAST_PAULS_RULE, Grouped
from fastgof._measures.measure import Effect, Figures, Measure, Reason
from fastgof._measures.origin import check_sample, fitted_terms
from fastgof._measures.parametric_bootstrap import Drawn, bootstrap_pvalues
from fastgof._measures.reasons import CLASSES
from fastgof._measures.tails import chi2_columns

METHODS = ("auto", "chi2", "simulate", "bootstrap")
_TABLE_SEED = np.uint64(0)
_SAMPLE_NAMES = np.array(["validation", "development", "development"], object)

TOO_FEW_GROUPS = Reason(
    "too few groups",
    "the probabilities form only {formed:.0f} group{plural}, which leaves no test on {origin} data",
    (
        "with few distinct values use pearson_test, or else try more groups or ",
        Option("rule", "fixed"),
    ),
    Effect.RESULT,
)
IMPOSSIBLE = Reason("an outcome had probability 0", "", (), Effect.NOTHING, stands_alone=True)


class HlSums(NamedTuple):
    table: TableSums
    variance: Floats
    wanted: Ints
    allowed: Ints
    fitted: Ints
    drawn: Drawn  # a p-value by simulation, where there is one


@dataclass(frozen=True, kw_only=True)
class Hl(Grouped):
    label = "HL"
    takes_scalars = True
    shown = (*Measure.shown, "pvalue_chi2", "sample")
    sample: str | None = None
    method: str = "auto"
    n_resamples: int = 1999
    rng: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_sample(self.sample)
        check_choice("method", self.method, METHODS)
        if self.method == "bootstrap":
            count = check_whole("n_resamples", self.n_resamples, 1, MAX_RESAMPLES)
            object.__setattr__(self, "n_resamples", count)

    @property
    def needs_fit(self) -> bool:
        return self.method == "bootstrap"

    def sums(self, stack: Stack) -> HlSums:
        sums: HlSums = _hl_sums(stack, self)
        return sums

    def sums_of_table(self, stack: Stack, groups: Groups, *, by_risk: bool) -> HlSums:
        table = TableSums(*sum_tables(groups.tables))
        fitted = fitted_terms(stack, self.sample, (table.residual, groups.variance))
        if not by_risk:  # a fitted slope does little to balance groups of some other column
            fitted = np.minimum(fitted, 1)
        out = np.zeros((len(Drawn._fields), stack.count))
        if self.method == "bootstrap":
            own = [None] * stack.count if stack.rngs is None else stack.rngs.tolist()
            seeds = [self._seed(rng) for rng in own]
            grouping = groups.allowed, self.rules.index(self.rule)
            bootstrap_pvalues(stack.fits, table.statistic, grouping, self.n_resamples, seeds, out)
        elif self.method == "simulate" or (self.method == "auto" and np.count_nonzero(table.thin)):
            sparse = (table.thin > 0) & (table.statistic < np.inf)
            waiting = np.flatnonzero(sparse | (self.method == "simulate"))
            Drawn(*out).is_drawn[waiting] = 1
            known = groups.tables, table.statistic, fitted, self._seed(None)
            tally = np.zeros(2, np.int64)
            while waiting.size:
                waiting = waiting[simulate_tables(*known, waiting, tally, out) :]
        return HlSums(table, groups.variance, groups.wanted, groups.allowed, fitted, Drawn(*out))

    def _seed(self, own: int | None) -> np.uint64:
        rng = own if self.rng is None else self.rng
        return _TABLE_SEED if rng is None else seed_from(rng)

    def finish(self, sums: HlSums) -> Figures:
        table, drawn = sums.table, sums.drawn
        df = table.formed - sums.fitted
        columns = chi2_columns(table.statistic, df)
        if np.count_nonzero(drawn.is_drawn):
            columns["pvalue"] = np.where(drawn.is_drawn, drawn.pvalue, columns["pvalue"])
            columns["log_pvalue"] = np.where(
                drawn.is_drawn, np.log(drawn.pvalue), columns["log_pvalue"]
            )
        columns |= {"n": table.n, "formed": table.formed, "wanted": sums.wanted}
        columns |= {"fitted": sums.fitted, "is_drawn": drawn.is_drawn}
        columns |= {
            "pvalue_chi2": columns["pvalue_asymptotic"],
            "sample": _SAMPLE_NAMES[sums.fitted, ...],
        }
        return Figures(columns, self.reasons(sums) | {IMPOSSIBLE: table.statistic == np.inf})

    def design_grouping(self) -> tuple[int, int]:
        """The groups and rule under a design. All rules but fixed steps give weighted quantiles."""
        if self.method in ("simulate", "bootstrap"):
            given = Option("method", self.method)
            raise InputError(given, " draws independent subjects, so omit it for a sampling design")
        if isinstance(self.groups, str) or self.groups > MOST_GROUPS:
            limit = f" must be a number up to {MOST_GROUPS} for a sampling design"
            raise InputError(Option("groups"), limit)
        return self.groups, FIXED if self.rule == "fixed" else WEIGHTED

    def design_sums(self, stack: Stack) -> DesignHl:
        return design_hl(stack, *self.design_grouping(), self.sample)

    def design_finish(self, sums: DesignHl) -> Figures:
        return Figures(sums.columns() | {"sample": _SAMPLE_NAMES[sums.fitted]}, sums.reasons())

    @staticmethod
    def reasons(sums: HlSums) -> dict[Reason, Any]:
        formed = sums.table.formed
        return {
            CLASSES: sums.variance == 0,
            PAST_PAULS_RULE: sums.wanted > sums.allowed,
            TOO_FEW_GROUPS: (formed <= sums.fitted) | (formed <= 1),
        }


@once
def _hl_sums(stack: Stack, test: Hl) -> HlSums:
    """The verdict shares these, which may have been simulated."""
    return test.sums_of_table(stack, test.groups_of(stack), by_risk=True)

"""Two mended forms of the Hosmer-Lemeshow test, with better variances for the groups' residuals."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from fastgof._data.limits import MAX_COLUMNS
from fastgof._data.options import check_whole
from fastgof._engine.groups import Groups
from fastgof._engine.stack import Stack
from fastgof._errors import Option
from fastgof._kernels.jit import Floats, Ints, Matrix, kernel
from fastgof._kernels.rules import RULES, groups_of
from fastgof._kernels.score_test import ScoreTest, score_tests_of_groups, sum_by_group
from fastgof._kernels.stacks import Rows, Tables, sample_of, store, table_of
from fastgof._measures.group_choice import PAST_PAULS_RULE, Grouped, tabulate_by
from fastgof._measures.measure import Figures, Need, Reason
from fastgof._measures.origin import check_sample, fitted_terms
from fastgof._measures.reasons import NOTHING_ADDED
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._measures.tails import chi2_columns
from fastgof._model.adapters import maximum_likelihood
from fastgof._model.fits import Fits
from fastgof._results import HypothesisTest

_LEAST_VARIANCE = 1.0  # of a group's events
_TOO_THIN = Reason(
    "groups too thin",
    "some groups expect too few events, or non-events, for chi-square",
    ("use hosmer_lemeshow or fewer groups",),
)
_TOO_THIN_BY_COUNT = _TOO_THIN._replace(
    remedy=("use hosmer_lemeshow, fewer groups, or ", Option("rule", "variance"))
)
_ALL_FITTED = NOTHING_ADDED._replace(
    why="the model already fits each group exactly, so nothing can be tested"
)


def generalized_hl_test(
    model: Any, *, groups: int | str = 10, rule: str = "r", by: Any = None
) -> HypothesisTest:
    """Surjanovic, Lockhart and Loughin's test: the groups' residuals with their exact covariance.

    Unlike the plain test, it keeps its size and power as a model gains terms.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    groups, by
        As in `hosmer_lemeshow`. Grouped `by` a column, this is Tsiatis's test.
    rule : {"r", "sas", "stata", "fixed", "variance"}
        As in `hosmer_lemeshow`; "variance" gives groups equal sums of p(1 - p), as the authors do.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=1000)
    >>> fg.generalized_hl_test(fg.fit(rng.logistic(size=1000) < x, x)).df
    9
    """
    test = GeneralizedHl(groups=groups, rule=rule)
    scored = as_scored(maximum_likelihood(model, "generalized_hl_test"), None)
    if by is None:
        found = test.on(scored.stack).only()
    else:
        table, codes, labels = tabulate_by(scored, by, test.groups)
        check_whole("the number of groups", len(labels), 2, MAX_COLUMNS)
        with np.errstate(all="ignore"):
            found = test.finish(test.sums_of_table(scored.stack.fits, table, codes)).only()
    return HypothesisTest(name="Generalised Hosmer-Lemeshow test", **found.test_fields())


class _GroupSums(NamedTuple):
    statistic: Floats
    df: Floats
    least_variance: Floats
    wanted: Ints
    allowed: Ints

    def figures(self, reasons: dict[Reason, Any], too_thin: Reason) -> Figures:
        return Figures(
            chi2_columns(self.statistic, self.df) | {"wanted": self.wanted},
            {PAST_PAULS_RULE: self.wanted > self.allowed}
            | reasons
            | {too_thin: self.least_variance < _LEAST_VARIANCE},
        )


@dataclass(frozen=True, kw_only=True)
class GeneralizedHl(Grouped):
    label = "generalised HL"
    needs = Need.FIT
    rules = (*RULES, "variance")
    most_groups = MAX_COLUMNS

    def sums(self, stack: Stack) -> _GroupSums:
        return self.sums_of_table(stack.fits, self.groups_of(stack), np.empty(0, np.int64))

    def sums_of_table(self, fits: Fits, groups: Groups, codes: Ints) -> _GroupSums:
        by_group = fits.add_up(sum_by_group, fits.beta, groups.tables, codes)
        test = ScoreTest(*score_tests_of_groups(fits.sums(), by_group, groups.tables))
        least = _compare_groups(groups.tables, by_group[:, -1].copy())[1]
        return _GroupSums(test.statistic, test.df, least, groups.wanted, groups.allowed)

    def finish(self, sums: _GroupSums) -> Figures:
        return sums.figures({_ALL_FITTED: sums.df == 0}, _TOO_THIN_BY_COUNT)


def pigeon_heyse_test(
    y: Any,
    p: Any = None,
    *,
    groups: int | str = 10,
    rule: str = "r",
    sample: str | None = None,
    **data: Unpack[DataOptions],
) -> HypothesisTest:
    """The Hosmer-Lemeshow statistic with each group's own variance, on G - 1 degrees of freedom.

    It is conservative on development data. Validation data get G degrees of freedom.

    Parameters
    ----------
    y, p, groups, rule, sample, **data
        As in `hosmer_lemeshow`.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=1000)
    >>> fg.pigeon_heyse_test(fg.fit(rng.logistic(size=1000) < x, x)).df
    9
    """
    found = as_scored(y, p, **data).find(PigeonHeyse(groups=groups, rule=rule, sample=sample))
    return HypothesisTest(name="Pigeon-Heyse test", **found.test_fields())


@dataclass(frozen=True, kw_only=True)
class PigeonHeyse(Grouped):
    label = "Pigeon-Heyse test"
    sample: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_sample(self.sample)

    def sums(self, stack: Stack) -> _GroupSums:
        groups = self.groups_of(stack)
        statistic, least = _compare_groups(groups.tables, stack.add_up(_variances, groups.tables))
        df = groups.spans[:, 1] - groups.spans[:, 0] - (fitted_terms(stack, self.sample) > 0)
        return _GroupSums(statistic, df, least, groups.wanted, groups.allowed)

    def finish(self, sums: _GroupSums) -> Figures:
        return sums.figures({_ALL_FITTED: sums.df == 0}, _TOO_THIN)


@kernel
def _variances(rows: Rows, tables: Tables) -> Floats:
    """Each group's sum of p(1 - p)."""
    sums = np.zeros(tables[0].shape[1])
    for s in range(len(tables[1])):
        (_, weights, p), own = sample_of(rows, s), sums[tables[1][s, 0] :]
        for first in range(0, p.size, 4096):
            members = groups_of(p[first : first + 4096], table_of(tables, s)[3][:-1])
            for i in range(members.size):
                at = np.uint64(first + i)
                own[np.uint64(members[i])] += (
                    p[at] * (1 - p[at]) * (weights[at] if weights.size else 1.0)
                )
    return sums


@kernel
def _compare_groups(tables: Tables, variances: Floats) -> Matrix:
    """Lines of each sample's sum of squared residuals over variances, and its least variance."""
    records = np.empty((2, len(tables[1])))
    for s in range(len(tables[1])):
        (_, observed, expected, _), own = table_of(tables, s), variances[tables[1][s, 0] :]
        statistic, least = 0.0, np.inf
        for j in range(observed.size):
            miss = observed[j] - expected[j]
            statistic += miss * miss / own[j] if miss else 0.0
            least = own[j] if own[j] < least else least
        store(records, s, (statistic, least))
    return records

"""How many groups to form, and groups from a column of the user's choice."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fastgof._data.limits import MAX_GROUPS, MAX_TOTAL_WEIGHT
from fastgof._data.options import check_choice, check_whole
from fastgof._engine.groups import Groups
from fastgof._engine.stack import Stack, paul_count
from fastgof._kernels.jit import Ints
from fastgof._kernels.rules import RULES, STATA, find_cuts
from fastgof._measures.measure import Effect, Measure, Reason
from fastgof._measures.scored import Scored

PAUL_RANGE = (1000, 25_000)


def paul_groups(n: int, events: int) -> int:
    """The number of groups that keeps the test's power from growing with the sample.

    Paul, Pennell and Lemeshow (2013) give max(10, min(events / 2, (n - events) / 2,
    2 + 8 (n / 1000)^2)) for n from 1000 to 25,000. It is rounded down here.

    So many groups are blind to risks that are too high: events then vary less than predicted,
    which hides their shortfall.

    Parameters
    ----------
    n, events : int
        The numbers of subjects and of events.

    Returns
    -------
    int

    Examples
    --------
    >>> fg.paul_groups(10_000, 1000)
    500
    """
    n = check_whole("n", n, 1, MAX_TOTAL_WEIGHT)
    return int(paul_count(float(n), float(check_whole("events", events, 0, n))))


def check_groups(groups: Any, least: int = 2, most: int = MAX_GROUPS) -> int | str:
    if not isinstance(groups, str):
        return check_whole("groups", groups, least, most)
    if groups != "paul":
        raise ValueError(f'groups must be a whole number or "paul", not {groups!r}')
    return "paul"


@dataclass(frozen=True, kw_only=True)
class Grouped(Measure):
    """A measure of groups of rising probability."""

    rules: ClassVar[tuple[str, ...]] = RULES
    most_groups: ClassVar[int | None] = None  # if fewer than a stack allows
    groups: int | str = 10
    rule: str = "r"

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, self.rules)
        most = self.most_groups or MAX_GROUPS
        object.__setattr__(self, "groups", check_groups(self.groups, most=most))

    def groups_of(self, stack: Stack) -> Groups:
        limit = [self.most_groups] * (self.groups == "paul")  # others can share a plain count's
        return stack.groups(self.groups, self.rules.index(self.rule), *limit)


PAST_PAULS_RULE = Reason(
    "too large for Paul's rule",
    "Paul's rule asks for {wanted:,} groups, which is over the limit",
    ("it is meant for n up to 25,000, so use large_sample_test",),
    Effect.RESULT,
)


def column_groups(scored: Scored, by: Any, groups: int | str) -> tuple[Ints, list[str]]:
    """Each row's group, and the groups' names.

    Each label is a group, but numbers with more than `groups` values are cut at their quantiles.
    """
    codes, labels = scored.rows.clusters(by)
    groups = int(paul_count(*scored.rows.totals())) if isinstance(groups, str) else groups
    categorical = str(getattr(by, "dtype", "")) == "category"
    if len(labels) <= groups or categorical or not isinstance(labels[0], int | float):
        check_whole("the number of labels in by", len(labels), 2, MAX_GROUPS)
        return codes, list(map(str, labels))
    weights = scored.rows.weights
    sizes = np.bincount(codes, weights if weights.size else None).astype(np.float64)
    cuts = find_cuts(np.arange(float(len(labels))), sizes, groups, STATA)[0]
    ends = np.unique(np.r_[cuts.astype(np.int64), len(labels) - 1])
    names = [
        f"{labels[a]:g} to {labels[b]:g}" for a, b in zip([0, *ends[:-1] + 1], ends, strict=True)
    ]
    return np.searchsorted(ends, np.arange(len(labels)))[codes], names


def tabulate_by(scored: Scored, by: Any, groups: int | str) -> tuple[Groups, Ints, tuple[str, ...]]:
    """The groups that have subjects, each row's place among them, and their names."""
    sample = scored.rows
    sample.check_probabilities()
    codes, names = column_groups(scored, by, groups)
    weights = sample.weights if sample.weights.size else np.ones(codes.size)
    sums = np.array([np.bincount(codes, weights * x) for x in (1, sample.y, sample.scores)])
    filled = sums[0] > 0
    count = np.array([filled.sum()])
    found = Groups.room_for(count, count, count)
    found.lines[:3], found.lines[3] = sums[:, filled], np.nan
    found.spans[0, 1], found.variance[0] = count[0], sample.scan.variance
    places = (filled.cumsum() - 1).clip(0)[codes]
    return found, places, tuple(names[j] for j in np.flatnonzero(filled))

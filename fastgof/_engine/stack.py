"""A stack: the samples that a measure runs on, with what measures share, each made once."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from fastgof._data.limits import MAX_GROUPS
from fastgof._data.sampling import Sampling
from fastgof._engine.groups import Groups
from fastgof._kernels.jit import Floats, Ints, Matrix
from fastgof._kernels.placements import wins_by_row
from fastgof._kernels.ranked import group_by_rank, group_the_rest
from fastgof._kernels.rules import VARIANCE, OutTables, group_blocks
from fastgof._kernels.scan import Totals, total_rows
from fastgof._kernels.sort import sort_samples
from fastgof._kernels.stacks import Rows, SortedRows

T = TypeVar("T")


def once(make: Callable[..., T]) -> Callable[..., T]:
    """Remember on a stack what a function makes of it. Python 3.11's own cache takes a lock."""

    @functools.wraps(make)
    def remembered(stack: Any, *options: Hashable) -> T:
        if (key := (make.__name__, *options)) not in stack.made:
            stack.made[key] = make(stack, *options)
        found: T = stack.made[key]
        return found

    return remembered


def paul_count(n: Any, events: Any) -> Any:
    """Paul, Pennell and Lemeshow's number of groups, rounded down. Takes arrays too."""
    count = np.minimum(np.minimum(events, n - events) / 2, 2 + n * n / 125_000)
    return np.maximum(count, 10).astype(np.int64)


class Stack(ABC):
    """Segments are a stack, as are replicates and resamples. A public call is a stack of one.

    Each sample has subjects, and no score is NaN.
    """

    fits: Any = None  # the `Fits` that the scores come from, if any
    rival: "Stack | None" = None  # the same rows under the score that this one is compared with
    rngs: Ints | None = None  # a seed for each sample, for measures that resample
    # Once a large sample is grouped: its blocks, with those of each narrow bucket pooled.
    outline: tuple[Floats, Floats, Floats] | None = None
    sampling: Sampling | None = None  # if the subjects are not independent and of equal weight
    most_groups = MAX_GROUPS

    def __init__(self, count: int) -> None:
        self.count = count
        self.made: dict[Hashable, Any] = {}

    @abstractmethod
    def add_up(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """What `kernel(rows, *arguments)` gives, where that is a sum over each sample's rows."""

    @abstractmethod
    def add_up_leads(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """The same, with each score replaced by its row's wins less those under the `rival`."""

    @abstractmethod
    def in_order(
        self, kernel: Callable[[SortedRows], Matrix], record: type[T], then: Callable[[T, T], T]
    ) -> T:
        """The records of the blocks. `then` merges a run's with the next's."""

    @abstractmethod
    def blocks(self) -> SortedRows:
        """Each sample's distinct scores, ascending, with the events and trials at each."""

    def add_up_from_top(self, kernel: Callable[[SortedRows, tuple[float, float]], Any]) -> Any:
        """A sum over the blocks, from a kernel that is told the events and trials above its own."""
        return kernel(self.blocks(), (0.0, 0.0))

    @once
    def totals(self) -> Totals:
        return Totals(*self.add_up(total_rows))

    @once
    def groups(self, groups: int | str, rule: int, most: int | None = None) -> Groups:
        """Groups of rising probability. A sample that wants over the `most` allowed gets two."""
        if isinstance(groups, str):
            wanted = paul_count(self.totals().n, self.totals().events)
            counts = np.where(wanted > (most or self.most_groups), 2, wanted)
        else:
            wanted = counts = np.full(self.count, groups)
        found = Groups.room_for(
            wanted, counts, self._most_formed(counts) if self.count > 1 else counts
        )
        self._group(counts, rule, found.out)
        return found

    def _most_formed(self, counts: Ints) -> Ints:
        return counts

    def _group(self, counts: Ints, rule: int, out: OutTables) -> None:
        group_blocks(self.blocks(), counts, rule, out)


def merged(runs: Iterable[Matrix], record: Any, then: Callable[[T, T], T]) -> T:
    """The record of a stack of one, from those of its runs of blocks."""
    whole: Any = functools.reduce(then, (record(*run.ravel().tolist()) for run in runs))
    found: T = record(*np.array(whole)[:, None])
    return found


class SmallStack(Stack):
    """Samples laid end to end in memory. A kernel takes them all in one call, on one thread."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows[3].size - 1)
        self.rows = rows

    def add_up(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return kernel(self.rows, *arguments)

    def add_up_leads(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        assert isinstance(self.rival, SmallStack)
        y, weights, _, bounds = self.rows
        return kernel((y, weights, self.wins() - self.rival.wins(), bounds), *arguments)

    def in_order(
        self, kernel: Callable[[SortedRows], Matrix], record: type[T], then: Callable[[T, T], T]
    ) -> T:
        return record(*kernel(self.blocks()))

    @once
    def blocks(self) -> SortedRows:
        return sort_samples(self.rows)

    @once
    def wins(self) -> Floats:
        return wins_by_row(self.rows, self.blocks())

    def _most_formed(self, counts: Ints) -> Ints:
        bounds = self.rows[3]
        return np.asarray(np.minimum(counts, bounds[1:] - bounds[:-1]))


class EvenStack(SmallStack):
    """Replicates or resamples: samples of one size, with p > 0, which are grouped with no sort."""

    most_groups = 2**62  # so that a study can follow Paul's rule far past its range

    def _group(self, counts: Ints, rule: int, out: OutTables) -> None:
        if rule == VARIANCE:
            super()._group(counts, rule, out)
        elif self.rows[1].size or group_by_rank(self.rows, counts, rule, out):
            group_the_rest(self.rows, counts, rule, out)

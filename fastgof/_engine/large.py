"""Stacks of one large sample, worked on in pieces: on threads, or in shards on disk or on Dask."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._engine.groups import outline_of_groups
from fastgof._engine.ordering import Blocks, order, order_with_wins, summarise_in_order
from fastgof._engine.ranks import Ranking, rank
from fastgof._engine.shards import Shard, Shards, SlicedShards, columns_of, size_of
from fastgof._engine.stack import SmallStack, Stack, merged, once
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Floats, Ints, Matrix
from fastgof._kernels.lowess import Lines
from fastgof._kernels.rules import VARIANCE, OutTables, R, find_cuts, group_blocks
from fastgof._kernels.scan import Totals
from fastgof._kernels.sort import sort_samples
from fastgof._kernels.stacks import SortedRows
from fastgof._kernels.threads import add_up, chunks, run, span

T = TypeVar("T")

SMALL_ROWS = 1 << 12  # up to here, a sort is the quickest way to groups
ROWS_PER_GROUP = 32  # with fewer, nearly every bucket would hold a cut


def stack_of(sample: CheckedRows) -> Stack:
    """A stack of one, which checks its scores as it first reads them."""
    if sample.y.size > SMALL_ROWS:
        return LargeStack(sample)
    return _OneSmall(sample)


def deciles(sample: CheckedRows) -> Floats:
    """R's default quantiles, of any scores that are not negative. A large sample needs no sort."""
    if sample.y.size <= SMALL_ROWS:
        scores, _, trials = order(sample)
    else:
        scores, _, trials = _outline(sample, (10, R), bool)
    return find_cuts(scores, trials, 10, R)[1]


def _outline(sample: CheckedRows, grouping: tuple[int, int], check: Callable[[], object]) -> Lines:
    rows: Shard = {"y": sample.y, "weights": sample.weights, "p": sample.scores}
    shards = SlicedShards(rows, sample.threads, size := sample.y.size)
    return outline_of_groups(shards, size, 2 * size, grouping, check, sample.threads)


def _group_outline(outline: Lines, counts: Ints, rule: int, out: OutTables) -> None:
    group_blocks((*outline, np.array((0, outline[0].size))), counts, rule, out)


class _OneSmall(SmallStack):
    def __init__(self, sample: CheckedRows) -> None:
        super().__init__(sample.rows_within(np.array((0, sample.y.size))))
        self.sample, self.sampling = sample, sample.sampling

    @once
    def blocks(self) -> SortedRows:
        self.sample.check_scores()
        return sort_samples(self.rows)

    @once
    def totals(self) -> Totals:
        return self.sample.scan_columns


class LargeStack(Stack):
    """One sample in memory."""

    def __init__(self, sample: CheckedRows) -> None:
        super().__init__(1)
        self.sample, self.sampling = sample, sample.sampling
        self.ordered: Blocks | None = None

    def add_up(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return self._add_up(self.sample.scores, kernel, arguments)

    def add_up_leads(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        assert isinstance(self.rival, LargeStack)
        return self._add_up(self.wins() - self.rival.wins(), kernel, arguments)

    def _add_up(self, values: Floats, kernel: Callable[..., Any], arguments: Any) -> Any:
        y, weights, threads = self.sample.y, self.sample.weights, self.sample.threads
        return add_up(
            lambda at: kernel((y, weights, values, span(at)), *arguments), y.size, threads
        )

    def in_order(
        self, kernel: Callable[[SortedRows], Matrix], record: type[T], then: Callable[[T, T], T]
    ) -> T:
        if (blocks := self.ordered) is None:
            return merged(summarise_in_order(self.sample, kernel), record, then)
        runs = map(blocks.within, chunks(blocks.scores.size))
        return merged(run(kernel, runs, self.sample.threads), record, then)

    def blocks(self) -> SortedRows:
        self.ordered = self.ordered or order(self.sample)
        return self.ordered.within(slice(0, self.ordered.scores.size))

    @once
    def wins(self) -> Floats:
        self.ordered, wins = order_with_wins(self.sample)
        return wins

    @once
    def totals(self) -> Totals:
        return self.sample.scan_columns

    def _group(self, counts: Ints, rule: int, out: OutTables) -> None:
        sample, size, groups = self.sample, self.sample.y.size, int(counts[0])
        if self.ordered or rule == VARIANCE or size <= ROWS_PER_GROUP * groups:
            sample.check_range()
            super()._group(counts, rule, out)
            return
        self.outline = _outline(sample, (groups, rule), sample.check_range)
        _group_outline(self.outline, counts, rule, out)


class ShardedStack(Stack):
    """One sample of more rows than there is `room` for. Its score is the column "p".

    To be compared, its shards also hold the other score as "rival". `cleanup` ends its shuffles.
    """

    def __init__(
        self, shards: Shards, size: int, room: int, threads: int | None, cleanup: ExitStack
    ) -> None:
        super().__init__(1)
        self.shards, self.size, self.room, self.threads = shards, size, room, threads
        self.cleanup = cleanup

    def add_up(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        return _add_up(self.shards, kernel, arguments)

    def add_up_leads(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        with self.scored_by("leads") as leads:
            return _add_up(leads, kernel, arguments)

    @contextmanager
    def scored_by(self, what: str) -> Iterator[Shards]:
        """The rows with their "scores", their "wins" or their "leads" over the rival as "p"."""
        if what == "scores":
            yield self.shards
            return
        ranked = self.ranking().with_wins()
        if what == "wins":
            yield ranked.transform(lambda rows: _scored(rows, "wins"))
            return
        # The rows go to their ranges under each score in turn, taking their first wins with them.
        swapped = ranked.transform(lambda rows: _scored(rows, "rival") | {"own": rows["wins"]})
        with swapped.keep() as kept, rank(kept, self.size, self.room, self.threads) as second:
            yield second.with_wins().transform(
                lambda rows: rows | {"p": rows["own"] - rows["wins"]}
            )

    def in_order(
        self, kernel: Callable[[SortedRows], Matrix], record: type[T], then: Callable[[T, T], T]
    ) -> T:
        return merged(self.ranking().summaries(kernel), record, then)

    def add_up_from_top(self, kernel: Callable[[SortedRows, tuple[float, float]], Any]) -> Any:
        counts = self.ranking().counts
        others, hits = counts.sum(axis=1, keepdims=True) - counts.cumsum(axis=1)
        return self.ranking().total(
            lambda slot, blocks: kernel(
                blocks.within(slice(0, blocks.scores.size)), (hits[slot], hits[slot] + others[slot])
            )
        )

    @once
    def blocks(self) -> SortedRows:
        if sum(self.ranking().summaries(lambda run: run[3][1] - run[3][0])) > self.room:
            raise InputError(
                "this measure needs all the distinct scores in memory; raise ",
                Option("memory_limit"),
                code="memory",
            )
        runs = self.ranking().summaries(
            lambda run: [line[run[3][0] : run[3][1]].copy() for line in run[:3]]
        )
        blocks = Blocks.joined(runs)
        return blocks.within(slice(0, blocks.scores.size))

    @once
    def ranking(self) -> Ranking:
        return self.cleanup.enter_context(rank(self.shards, self.size, self.room, self.threads))

    def _group(self, counts: Ints, rule: int, out: OutTables) -> None:
        grouping = int(counts[0]), rule
        self.outline = outline_of_groups(
            self.shards, self.size, self.room, grouping, bool, self.threads
        )
        _group_outline(self.outline, counts, rule, out)


def _add_up(shards: Shards, kernel: Callable[..., Any], arguments: Any) -> Any:
    return shards.total(
        lambda rows: kernel((*columns_of(rows), np.array((0, size_of(rows)))), *arguments)
    )


def _scored(rows: Shard, name: str) -> Shard:
    """The outcomes and how they were drawn, with one other column as the score."""
    return {key: rows[key] for key in ("y", "weights", "units", "each") if key in rows} | {
        "p": rows[name]
    }

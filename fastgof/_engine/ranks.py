"""The exact order of rows in shards.

Rows are shuffled into ranges of score that each fit in memory, and are ranked within their range.
A score that marks the edge between two ranges needs no ranking, however many rows have it.
"""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fastgof._engine.ordering import Blocks, order, order_with_wins, summarise_in_order
from fastgof._engine.shards import Shard, Shards, as_checked, deal, size_of
from fastgof._kernels.jit import Floats, Ints, Matrix
from fastgof._kernels.placements import wins_by_place
from fastgof._kernels.shuffling import slots_among
from fastgof._kernels.stacks import SortedRows

T = TypeVar("T")

_PROBES_PER_RANGE = 512
_FILL = 0.8  # of the room, which leaves a margin for the probe's error


class Ranking(NamedTuple):
    """A sample's rows by range of the score "p". Rows on an edge come last, in any part."""

    edges: Floats  # slot 2r is the open range below edges[r], and slot 2r + 1 is that edge itself
    counts: Matrix  # a line of each slot's non-events, and one of its events
    parts: Shards
    threads: int | None

    def summaries(self, summarise: Callable[[SortedRows], T]) -> Iterator[T]:
        """A summary of each run of ascending blocks."""
        ranges, threads = self.parts.subset(range(self.edges.size + 1)), self.threads
        others, hits = self.counts[:, 1::2]
        on_edges = Blocks(self.edges, hits.copy(), hits + others)

        def of_range(rows: Shard) -> list[T]:
            return summarise_in_order(as_checked(rows, threads), summarise) if size_of(rows) else []

        for r, found in enumerate(ranges.map(of_range)):
            yield from found
            if r < self.edges.size and on_edges.trials[r]:
                yield summarise(on_edges.within(slice(r, r + 1)))

    def filled(self) -> list[int]:
        """The slots that have subjects."""
        return list(np.flatnonzero(self.counts.any(axis=0)).tolist())

    def by_slot(
        self, summarise: Callable[[int, Blocks], T], slots: list[int] | None = None
    ) -> Iterator[T]:
        """What each filled slot's number and blocks give, or those of a run of them, ascending."""
        edges, threads, slots = self.edges, self.threads, slots or self.filled()

        def of_range(rows: Shard) -> T | None:
            if not rows.get("weights", np.ones(size_of(rows), bool)).any():
                return None
            slot = int(slots_among(edges, rows["p"][:1])[0])
            return summarise(slot, order(as_checked(rows, threads)))

        ranges = range((slots[0] + 1) // 2, slots[-1] // 2 + 1)
        found = (x for x in self.parts.subset(ranges).visit(of_range) if x is not None)
        for slot in slots:
            if slot & 1:
                others, hits = self.counts[:, slot, None]
                yield summarise(slot, Blocks(edges[slot // 2, None], hits, hits + others))
            else:
                yield next(found)

    def total(self, summarise: Callable[[int, Blocks], Any]) -> Any:
        return sum(self.by_slot(summarise))

    def with_wins(self) -> Shards:
        """The rows with "wins": how many subjects of the other outcome each is in order with."""
        return self.parts.transform(
            functools.partial(_with_wins, self.edges, self.counts, self.threads)
        )


@contextmanager
def rank(shards: Shards, size: int, room: int, threads: int | None) -> Iterator[Ranking]:
    ranges = math.ceil(size / (_FILL * room))
    scores = shards.probe(ranges * _PROBES_PER_RANGE, size)
    # The probe leaves out infinite scores, which may be many.
    edges = np.unique(np.r_[-np.inf, scores[np.arange(1, ranges) * scores.size // ranges], np.inf])
    counts, on_edges = shards.reduce(
        functools.partial(_count, edges), lambda a, b: (a[0] + b[0], a[1] + b[1])
    )
    first_spare, spare = edges.size + 1, math.ceil(on_edges / (_FILL * room))

    def route(rows: Shard) -> Ints:
        slots = slots_among(edges, rows["p"])
        on_edge, parts = np.flatnonzero(slots & 1), slots >> 1
        parts[on_edge] = first_spare + deal(on_edge.size, spare)
        return parts

    with shards.shuffle(route, first_spare + spare) as parts:
        yield Ranking(edges, counts, parts, threads)


def _count(edges: Floats, rows: Shard) -> tuple[Matrix, int]:
    slots, count = slots_among(edges, rows["p"]), 2 * (2 * edges.size + 1)
    counts = np.bincount(2 * slots + rows["y"], rows.get("weights"), count)
    return counts.reshape(-1, 2).T.astype(np.float64, "C"), int(np.count_nonzero(slots & 1))


def _with_wins(edges: Floats, counts: Matrix, threads: int | None, rows: Shard) -> Shard:
    if not size_of(rows):
        return rows | {"wins": np.empty(0)}
    (others, hits), slot = counts, slots_among(edges, rows["p"][:1])[0]
    if slot & 1:
        places = 2 * slots_among(edges, rows["p"]) + rows["y"]
        return rows | {"wins": wins_by_place(hits, others + hits, 0.0, 0.0)[places]}
    beyond = others[:slot].sum(), hits[slot + 1 :].sum()  # a range, which needs ordering within
    return rows | {"wins": order_with_wins(as_checked(rows, threads), beyond)[1]}

"""The segments of a whole source, put together from the counts of its chunks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._batch.plan import Plan
from fastgof._batch.rows import ChunkCounts
from fastgof._data.keys import join_labels, pick
from fastgof._data.labels import check_labels
from fastgof._data.numbering import Numbering
from fastgof._data.source import Labels


@dataclass(frozen=True)
class Segments:
    """The segments, in the order of their keys."""

    keys: list[Labels]  # a column for each of `by`
    read: NDArray[np.int64]
    dropped: NDArray[np.int64]
    held: NDArray[np.int64]


class KeyRegistry:
    """Keys get numbers as they turn up. Their order, and which are the same, is settled last."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._numbering = Numbering()
        self._keys: list[list[Labels]] = [[] for _ in plan.by]  # each column, in parts
        self._counts = np.zeros((3, 1), np.int64)
        self._graded = np.zeros(len(plan.held), bool)
        self._outcomes: dict[Any, bool] = {}

    def add(self, count: ChunkCounts) -> NDArray[np.int32]:
        """Count a chunk, and return the number of each of its keys."""
        known = self._numbering.count
        numbers = self._numbering.number(count.keys) if count.keys else np.zeros(1, np.int32)
        if (new := numbers >= known).any():
            for parts, column in zip(self._keys, count.keys, strict=True):
                parts.append(pick(column, new))
        if self._numbering.count > self._counts.shape[1]:
            self._counts = np.pad(self._counts, [(0, 0), (0, known // 4 + int(new.sum()))])
        self._counts[:, numbers] += count.read, count.dropped, count.held
        self._graded |= count.graded
        self._outcomes |= count.outcomes
        if len(self._outcomes) > 2:
            check_labels(self.plan.outcome, self._outcomes, self.plan.event)
        return numbers

    def settle(self, notes: list[str]) -> tuple[Segments, NDArray[np.int32]]:
        """The segments, and which of them each number stands for. This empties the registry."""
        counts = self._counts[:, : max(1, self._numbering.count)]
        self._numbering, self._counts = Numbering(), np.zeros((3, 1), np.int64)
        self._check(*counts.sum(axis=1))
        final, columns = np.zeros(counts.shape[1], np.int64), []
        for name, parts in zip(self.plan.by, self._keys, strict=True):
            columns.append(column := join_labels(name, parts, counts[0], notes))
            choices = len(column.values) + 1  # the last is for missing
            final = np.unique(final * choices + column.codes % choices, return_inverse=True)[1]
        firsts = np.unique(final, return_index=True)[1]
        keys = [column._replace(codes=column.codes[firsts]) for column in columns]
        totals = (np.bincount(final, line).astype(np.int64) for line in counts)
        return Segments(keys, *totals), final.astype(np.int32)

    def _check(self, read: int, dropped: int, held: int) -> None:
        """Refuse what no one chunk could show to be wrong."""
        plan = self.plan
        if not read:
            raise ValueError("the source has no rows of data")
        if dropped == read:
            raise ValueError("no rows are left: each has a missing value")
        if not held:
            raise ValueError("there are no subjects: the weights or trials are all 0")
        check_labels(plan.outcome, self._outcomes, plan.event)
        if plan.needs_probabilities and not self._graded.all():
            raise ValueError(
                f"{plan.scores[self._graded.argmin()]} holds only 0 and 1, so these are predicted "
                "classes; pass predicted probabilities, such as predict_proba(X)[:, 1]"
            )

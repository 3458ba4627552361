"""The segments of a whole source, put together from the counts of its chunks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._batch.plan import Plan
from fastgof._batch.rows import ChunkCounts
from fastgof._data.keys import in_order, interpret
from fastgof._data.source import listing


@dataclass(frozen=True)
class Segments:
    """The segments, in the order of their keys."""

    keys: list[Any]  # a pandas array for each key column
    read: NDArray[np.int64]
    dropped: NDArray[np.int64]
    held: NDArray[np.int64]


class KeyRegistry:
    """Keys get numbers as they turn up. Their order, and which are the same, is settled last."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._counts = np.zeros((3, 1), np.int64)
        self._typed = np.zeros(len(plan.by), bool)
        self._graded = np.zeros(len(plan.scores), bool)
        self._outcomes: dict[Any, bool] = {}

    def add(self, count: ChunkCounts) -> NDArray[np.int32]:
        """Count a chunk, and return the number of each of its keys."""
        known = self._numbers
        numbers = np.array([known.setdefault(key, len(known)) for key in count.keys], np.int32)
        if len(known) > self._counts.shape[1]:
            self._counts = np.pad(self._counts, [(0, 0), (0, len(known))])
        self._counts[:, numbers] += count.read, count.dropped, count.held
        self._typed |= np.array(count.typed, bool)
        self._graded |= count.graded
        self._outcomes |= count.outcomes
        if len(self._outcomes) > 2:
            raise ValueError(
                f"{self.plan.outcome} must have two labels, but has "
                f"{listing(list(self._outcomes))}; recode it"
            )
        return numbers

    def settle(self, notes: list[str]) -> tuple[Segments, NDArray[np.int32]]:
        """The segments, and which of them each number stands for."""
        counts = self._counts[:, : len(self._numbers)]
        self._check(*counts.sum(axis=1))
        final, ranked = np.zeros(counts.shape[1], np.int64), []
        for j, name in enumerate(self.plan.by):
            values = [key[j] for key in self._numbers]
            if self._typed[j]:
                values = interpret(name, values, counts[0], notes)
            ranks, labels = in_order(values)
            final = np.unique(final * len(labels) + ranks, return_inverse=True)[1]
            ranked.append((ranks, labels))
        firsts = np.unique(final, return_index=True)[1]
        keys = [labels.take(ranks[firsts]) for ranks, labels in ranked]
        totals = (np.bincount(final, line).astype(np.int64) for line in counts)
        return Segments(keys, *totals), final.astype(np.int32)

    def _check(self, read: int, dropped: int, held: int) -> None:
        """Refuse what no one chunk could show to be wrong."""
        plan, labels = self.plan, self._outcomes
        if not read:
            raise ValueError("the source has no rows of data")
        if dropped == read:
            raise ValueError("no rows are left: each has a missing value")
        if not held:
            raise ValueError("there are no subjects: the weights or trials are all 0")
        zero_one = len(labels) == 1 and {*labels, plan.event} <= {0, 1}
        if labels and not any(labels.values()) and not zero_one:
            raise ValueError(
                f"event={plan.event!r} is not among the labels of {plan.outcome}: "
                + listing(list(labels))
            )
        if plan.needs_probabilities and not self._graded.all():
            raise ValueError(
                f"{plan.scores[self._graded.argmin()]} holds only 0 and 1, so these are predicted "
                "classes; pass predicted probabilities, such as predict_proba(X)[:, 1]"
            )

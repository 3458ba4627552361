"""The segments of a whole source, put together from the counts of its chunks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._batch.design_units import UnitRegistry
from fastgof._batch.plan import Plan
from fastgof._batch.rows import ChunkCounts
from fastgof._data.labels import check_labels
from fastgof._data.numbering import KeyCounts
from fastgof._data.source import Labels
from fastgof._engine.shards import Numbers


@dataclass(frozen=True)
class Segments:
    """The segments, in the order of their keys."""

    keys: list[Labels]  # a column for each of `by`
    read: NDArray[np.int64]
    dropped: NDArray[np.int64]
    held: NDArray[np.int64]


class KeyRegistry:
    """The segments and the design's units of all the chunks so far."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.units = plan, UnitRegistry(plan)
        self._keys = KeyCounts(plan.by, 3)
        self._graded = np.zeros(len(plan.held), bool)
        self._outcomes: dict[Any, bool] = {}

    def add(self, count: ChunkCounts) -> Numbers:
        """Count a chunk, and return the number of each of its keys and units."""
        numbers = {"segment": self._keys.add(count.keys, [count.read, count.dropped, count.held])}
        if count.units:
            numbers["units"] = self.units.add(count.units)
        self._graded |= count.graded
        self._outcomes |= count.outcomes
        if len(self._outcomes) > 2:
            check_labels(self.plan.outcome, self._outcomes, self.plan.event)
        return numbers

    def settle(self, notes: list[str]) -> tuple[Segments, Numbers, Plan]:
        """The segments, what each number stands for, and the plan with its design."""
        self._check(*self._keys.counts.sum(axis=1))
        keys, totals, final = self._keys.settle(notes)
        numbers, plan = dict[str, Any](segment=final), self.plan
        if plan.design:
            strata, numbers["units"] = self.units.settle(notes)
            plan = replace(plan, drawn=strata)
        return Segments(keys, *totals), numbers, plan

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

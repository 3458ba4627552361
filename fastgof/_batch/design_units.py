"""A table's sampling design, put together from its chunks. It keeps a few numbers a cluster."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._batch.plan import Plan
from fastgof._data.columns import Mask
from fastgof._data.design_columns import strata_of
from fastgof._data.keys import combine, factorize
from fastgof._data.numbering import KeyCounts
from fastgof._data.sampling import Strata
from fastgof._data.source import MISSING_MARKS, Labels
from fastgof._kernels.jit import Ints


class ChunkUnits(NamedTuple):
    """A chunk's distinct strata and clusters. Its rows' "units" count those."""

    keys: list[Labels]  # a column for each of the plan's `unit_columns`
    subjects: NDArray[Any]


def is_unlabelled(labels: Labels) -> Mask:
    """Which rows have no label, or in typed text a mark such as NA."""
    is_mark = np.zeros(len(labels.values), bool)
    if labels.typed:
        is_mark = labels.values.astype(str).str.strip().str.casefold().isin(MISSING_MARKS)
    return np.asarray(np.append(is_mark, True)[labels.codes])


def units_of(
    plan: Plan, columns: dict[str, Any], subjects: NDArray[Any]
) -> tuple[Ints, ChunkUnits]:
    """Each row's unit, from a chunk's `Labels` for strata and clusters and its numbers for fpc."""
    import pandas as pd

    keys = [
        factorize(option, pd.Series(columns[option])) if option == "fpc" else columns[option]
        for option in plan.unit_columns
    ]
    codes, keys = combine(keys) if keys else (np.zeros(subjects.size, np.int64), [])
    return codes, ChunkUnits(keys, np.bincount(codes, subjects).astype(np.int64))


class UnitRegistry:
    def __init__(self, plan: Plan) -> None:
        self.plan, self._keys = plan, KeyCounts([*plan.unit_columns.values()], 1)

    def add(self, units: ChunkUnits) -> NDArray[np.int32]:
        return self._keys.add(units.keys, [units.subjects])

    def settle(self, notes: list[str]) -> tuple[Strata, Ints]:
        """The design, and which of its units each number stands for."""
        columns, (subjects,), final = self._keys.settle(notes)
        keys = dict(zip(self.plan.unit_columns, columns, strict=True))
        of_unit, names, populations = np.zeros(subjects.size, np.int64), None, None
        if "strata" in keys:
            of_unit, names = keys["strata"].codes.astype(np.int64), keys["strata"].values
        if "fpc" in keys:
            populations = of_unit, np.asarray(keys["fpc"].values, np.float64)[keys["fpc"].codes]
        strata = strata_of(of_unit, subjects, "cluster" in keys, populations, names)
        return strata, final.astype(np.int64)

"""Getting a source ready for a plan's model."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from fastgof._batch.partitions import each_chunk
from fastgof._batch.plan import Plan
from fastgof._batch.rows import explaining_words
from fastgof._data.collect import Opened
from fastgof._data.frames import DaskSource
from fastgof._data.source import Chunk, RowSource

_BYTES_PER_CELL = 48  # of a column that is read, joined, evaluated and fitted in memory


def opened(source: RowSource, plan: Plan) -> Opened:
    """The source, with as many of its rows as the model could be fitted to in memory."""
    room = plan.memory_limit // (_BYTES_PER_CELL * (len(plan.columns.names) + 2))
    found = Opened(source, plan.columns, plan.trials, plan.chunk_rows, room)
    with explaining_words(plan):
        found.check_numbers(plan.outcome)
    return found


def settled(source: RowSource, plan: Plan, notes: list[str]) -> Plan:
    """With its model's columns known. The source is `opened`, or else is on a Dask cluster."""
    assert plan.model

    def each(function: Callable[[Chunk], Any]) -> Iterable[Any]:
        if isinstance(source, DaskSource):
            return each_chunk(source.frame, plan, function)
        assert isinstance(source, Opened)
        return map(function, source.read(source.columns, plan.chunk_rows))

    local = source if isinstance(source, Opened) else None
    return replace(plan, model=plan.model.settled(local, each, notes))

"""A Dask frame's partitions, checked and kept on the workers."""

import functools
from collections.abc import Callable
from typing import Any

from fastgof._batch.plan import Plan
from fastgof._batch.rows import ChunkCounts, checked_chunks
from fastgof._batch.segment_keys import KeyRegistry
from fastgof._data.frames import DaskSource, PandasSource
from fastgof._data.source import Chunk, Columns
from fastgof._engine.cluster import DaskShards, task
from fastgof._engine.shards import Shard, renumbered


def load(frame: Any, plan: Plan, registry: KeyRegistry) -> DaskShards:
    """Check every partition where it is, and leave its rows there."""
    import dask

    partitions = enumerate(DaskSource(frame).partitions(plan.columns))
    check = functools.partial(_check_partition, plan)
    checked = dask.persist(*(task(check, number, partition) for number, partition in partitions))
    counts = dask.compute(*(task(_counts, partition) for partition in checked))
    shards = []
    for partition, found in zip(checked, counts, strict=True):
        if isinstance(found, ValueError):
            raise found
        for position, count in enumerate(found):
            shards.append(task(_numbered, partition, position, registry.add(count)))
    return DaskShards(shards)


def each_chunk(frame: Any, plan: Plan, function: Callable[[Chunk], Any]) -> list[Any]:
    """What a function makes of each chunk, where that is."""
    import dask

    apply = functools.partial(_apply, function, plan.columns, plan.chunk_rows)
    partitions = enumerate(DaskSource(frame).partitions(plan.columns))
    found = dask.compute(*(task(apply, number, partition) for number, partition in partitions))
    for results in found:
        if isinstance(results, ValueError):
            raise results
    return [result for results in found for result in results]


def _apply(
    function: Callable[[Chunk], Any], columns: Columns, rows: int, number: int, frame: Any
) -> list[Any] | ValueError:
    try:
        return list(map(function, PandasSource(frame, f"partition {number}").read(columns, rows)))
    except ValueError as error:
        return error.with_traceback(None)


def _check_partition(
    plan: Plan, number: int, frame: Any
) -> list[tuple[Shard, ChunkCounts]] | ValueError:
    """Bad input is returned, not raised, or the worker would log it as a failure of its own."""
    try:
        return list(checked_chunks(PandasSource(frame, f"partition {number}"), plan))
    except ValueError as error:
        return error.with_traceback(None)


def _counts(
    partition: list[tuple[Shard, ChunkCounts]] | ValueError,
) -> list[ChunkCounts] | ValueError:
    return partition if isinstance(partition, ValueError) else [count for _, count in partition]


def _numbered(partition: list[tuple[Shard, ChunkCounts]], position: int, numbers: Any) -> Shard:
    return renumbered(numbers, partition[position][0])

"""A copy of a large sample with each cluster's rows near each other.

The totals of very many clusters outgrow the cache, and then each row waits for memory in each pass.
A copy is dearer than one such pass, but cheaper than several.
"""

from typing import Any, NamedTuple

import numpy as np

from fastgof._engine.large import LargeStack
from fastgof._engine.shards import Shard, select
from fastgof._engine.stack import Stack
from fastgof._kernels.shuffling import next_places, put, put_bytes
from fastgof._kernels.threads import chunks, chunks_of, run

BITS = 12  # a neighbourhood has 2**BITS clusters
LEAST_NEIGHBOURHOODS = 16
_TASKS, _ROWS_AT_ONCE = 8, 1 << 15


class Neighbourhood(NamedTuple):
    clusters: slice
    rows: Shard  # whose "units" count from the first of those


def neighbourhoods(stack: Stack) -> list[Neighbourhood]:
    """Empty, unless `bring_clusters_together` has made them."""
    found: list[Neighbourhood] = stack.made.get("neighbourhoods", [])
    return found


def bring_clusters_together(stack: Stack) -> None:
    """Prepare for several design-based variances, where that pays."""
    if not (isinstance(stack, LargeStack) and stack.sampling) or neighbourhoods(stack):
        return
    (strata, units, each, _), sample = stack.sampling, stack.sample
    count = -(-strata.of_unit.size >> BITS)
    if not strata.is_clustered or count < LEAST_NEIGHBOURHOODS or strata.sizes.size > 1 << BITS:
        return
    given: dict[str, Any] = {"y": sample.y, "p": sample.scores, "weights": sample.weights}
    given |= {"each": each, "units": units, "wins": stack.made.get(("wins",), each[:0])}
    given = {name: column for name, column in given.items() if column.size}
    moved = {name: np.empty_like(column) for name, column in given.items()}
    tasks = chunks(units.size, units.size // _TASKS + 1)
    sizes = np.zeros((len(tasks), count), np.int64)

    def tally(task: int) -> None:
        for part in chunks_of(tasks[task], _ROWS_AT_ONCE):
            next_places(units[part] >> BITS, sizes[task])

    run(tally, range(len(tasks)), sample.threads)
    bounds = np.r_[0, sizes.sum(axis=0).cumsum()]
    cursors = bounds[:-1] + sizes.cumsum(axis=0) - sizes

    def move(task: int) -> None:
        for part in chunks_of(tasks[task], _ROWS_AT_ONCE):
            places = next_places(units[part] >> BITS, cursors[task])
            own: Shard = select(given, part) | {"units": units[part] & (1 << BITS) - 1}
            put_bytes(own.pop("y"), places, moved["y"])
            for name, values in own.items():
                put(values.view(np.int64), places, moved[name].view(np.int64))

    run(move, range(len(tasks)), sample.threads)
    stack.made["neighbourhoods"] = [
        Neighbourhood(
            slice(at << BITS, min(at + 1 << BITS, strata.of_unit.size)),
            {name: column[bounds[at] : bounds[at + 1]] for name, column in moved.items()},
        )
        for at in range(count)
    ]

"""From a source to a tally of each segment and score."""

import functools
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._batch import cluster
from fastgof._batch.large import tally_large
from fastgof._batch.pieces import (
    LocalPieces,
    Pieces,
    Rows,
    Store,
    arrange,
    deal,
    renumbered,
    select,
    size_of,
)
from fastgof._batch.plan import Plan
from fastgof._batch.rows import checked_chunks
from fastgof._batch.segment_keys import KeyRegistry, Segments
from fastgof._data.columns import NO_FLOATS
from fastgof._data.source import RowSource
from fastgof._kernels.jit import Ints
from fastgof._kernels.segments import FIELDS, SIMULATED_PVALUE, UNSETTLED, tally_segments
from fastgof._kernels.threads import run

Tallies = NDArray[np.float64]  # by segment, score and field
Progress = Callable[[int], object]

SMALL_ROWS = 1 << 17  # a larger segment is worth threads of its own
_TASK_ROWS = 1 << 15
_TASK_SEGMENTS = 32


def tally_table(
    table: RowSource, plan: Plan, notes: list[str], progress: Progress
) -> tuple[Segments, Tallies]:
    """Read a source once. What does not fit in memory waits in a temporary file."""
    registry, loads, sizes = KeyRegistry(plan), [], []
    with closing(Store(plan.part_rows)) as store:
        for rows, count in checked_chunks(table, plan):
            loads.append(store.put(renumbered(registry.add(count), rows)))
            sizes.append(size_of(rows))
            progress(int(count.read.sum()))
        notes += table.notes
        return _tally(
            LocalPieces(loads, sizes, plan.part_rows, plan.threads), registry, plan, notes
        )


def tally_cluster(frame: Any, plan: Plan, notes: list[str]) -> tuple[Segments, Tallies]:
    registry = KeyRegistry(plan)
    return _tally(cluster.load(frame, plan, registry), registry, plan, notes)


def _tally(
    pieces: Pieces, registry: KeyRegistry, plan: Plan, notes: list[str]
) -> tuple[Segments, Tallies]:
    segments, final = registry.settle(notes)
    held = segments.held
    tallies = _blank(held.size, plan)
    if held.size == 1 and held[0] > min(SMALL_ROWS, plan.part_rows):
        tallies[0] = tally_large(pieces, int(held[0]), plan)
        return segments, tallies
    with _by_segment(pieces.transform(functools.partial(renumbered, final)), held, plan) as found:
        whole, split = found
        for numbers, part in whole.map(functools.partial(_tally_part, plan)):
            tallies[numbers] = part
        for number, own in split.items():
            tallies[number] = tally_large(own, int(held[number]), plan)
    return segments, tallies


@contextmanager
def _by_segment(
    pieces: Pieces, held: Ints, plan: Plan
) -> Iterator[tuple[Pieces, dict[int, Pieces]]]:
    """Parts that hold whole segments, and the pieces of each segment too large for one part."""
    first, hands = np.zeros(held.size, np.int64), np.ones(held.size, np.int64)
    room = pieces.part_rows(int(held.sum()), plan.part_rows)
    parts, filled = 1, 0
    for number, size in enumerate(held.tolist()):
        if size <= plan.part_rows:
            if filled and filled + size > room:
                parts, filled = parts + 1, 0
            first[number], filled = parts - 1, filled + size
    whole, split = range(parts), {}
    for number in np.flatnonzero(held > plan.part_rows).tolist():
        first[number], hands[number] = parts, -(-held[number] // plan.chunk_rows)
        split[number] = range(parts, parts + hands[number])
        parts = split[number].stop

    def route(rows: Rows) -> Ints:
        return np.asarray(first[rows["segment"]] + deal(size_of(rows), hands[rows["segment"]]))

    with pieces.shuffle(route, parts) as moved:
        yield moved.subset(whole), {number: moved.subset(own) for number, own in split.items()}


def _tally_part(plan: Plan, rows: Rows) -> tuple[Ints, Tallies]:
    """The numbers of the segments that these rows make up, and their tallies."""
    rows = dict(rows)
    codes = rows.pop("segment", None)
    if codes is None or not codes.size:
        lowest, bounds = 0, np.array([0, size_of(rows)])
    else:
        lowest = int(codes.min())
        rows, bounds = arrange(rows, codes - lowest, int(codes.max()) - lowest + 1, plan.threads)
    sizes = np.diff(bounds)
    tallies = _blank(sizes.size, plan)
    if (small := np.flatnonzero((sizes > 0) & (sizes <= SMALL_ROWS))).size:
        _tally_small(rows, bounds, small, plan, tallies)
    unfinished = (tallies[:, :, SIMULATED_PVALUE] == UNSETTLED).any(axis=1)
    for number in np.flatnonzero((sizes > SMALL_ROWS) | unfinished):
        own = LocalPieces.of(select(rows, slice(*bounds[number : number + 2])), plan.threads)
        tallies[number] = tally_large(own, int(sizes[number]), plan)
    present = np.flatnonzero(sizes)
    return lowest + present, tallies[present]


def _tally_small(rows: Rows, bounds: Ints, numbers: Ints, plan: Plan, tallies: Tallies) -> None:
    """Hand segments to the compiled loop, in runs that are each worth a call."""
    scores = [rows[f"p{j}"] for j in range(len(plan.scores))]
    lines = np.stack(scores) if len(scores) > 1 else scores[0][np.newaxis]
    columns, settings = (rows["y"], rows.get("weights", NO_FLOATS), lines), plan.settings

    def tally_run(some: Ints) -> None:
        tally_segments(*columns, bounds, some, settings, tallies.reshape(-1, FIELDS))

    efforts = np.maximum(np.diff(bounds)[numbers], _TASK_ROWS // _TASK_SEGMENTS) * len(scores)
    ends = np.flatnonzero(np.diff(efforts.cumsum() // _TASK_ROWS)) + 1
    run(tally_run, np.split(numbers, ends), plan.threads)


def _blank(segments: int, plan: Plan) -> Tallies:
    return np.full((segments, len(plan.scores), FIELDS), np.nan)

"""From a source to stacks of whole segments, and from those to each measure's figures."""

import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import numpy as np

from fastgof._batch import partitions
from fastgof._batch.fitted_segments import lines_of_fits, lines_of_sharded_fit
from fastgof._batch.plan import MAX_CHUNK_ROWS, SCORES_AT_ONCE, Plan
from fastgof._batch.rows import checked_chunks
from fastgof._batch.segment_keys import KeyRegistry, Segments
from fastgof._batch.table import Results, lines_of
from fastgof._batch.totals import levels
from fastgof._data.columns import NO_FLOATS
from fastgof._data.sampling import NO_UNITS, Sampling
from fastgof._data.source import RowSource
from fastgof._engine.large import LargeStack, ShardedStack
from fastgof._engine.shards import (
    LocalShards,
    Shard,
    Shards,
    Store,
    arrange,
    as_checked,
    columns_of,
    deal,
    renumbered,
    select,
    size_of,
)
from fastgof._engine.stack import SmallStack, Stack
from fastgof._errors import InputError
from fastgof._kernels.jit import Ints
from fastgof._kernels.scan import Totals
from fastgof._kernels.threads import run
from fastgof._measures.measure import (
    Columns,
    Figures,
    Measure,
    Need,
    Reason,
    finish_all,
    joined,
    sums_of,
)

Progress = Callable[[int], object]

SMALL_ROWS = 1 << 17  # a larger segment is worth threads of its own
_STACK_ROWS = 1 << 15
_SEGMENT_ROWS = 8  # a segment's records take as much memory as this many rows
_SEGMENT_EFFORT = 64  # and about as long as this many
_OUT_OF_MEMORY = Reason("too large for the memory limit", "")


def measure_source(
    source: RowSource, plan: Plan, notes: list[str], progress: Progress
) -> list[Results]:
    """Read a source once. What does not fit in memory waits in a temporary file."""
    registry, fetches, sizes = KeyRegistry(plan), [], []
    with closing(Store(plan.memory_limit // 8)) as store:
        for rows, count in checked_chunks(source, plan):
            fetches.append(store.put(renumbered(registry.add(count), rows)))
            sizes.append(size_of(rows))
            progress(int(count.read.sum()))
        notes += source.notes

        def columns(names: list[str]) -> Shards:
            loads: list[Any] = [functools.partial(fetch, names=names) for fetch in fetches]
            shards = LocalShards(loads, sizes, plan.part_rows, plan.threads)
            return shards.coalesced(min(MAX_CHUNK_ROWS, plan.part_rows // 2))

        return [_measure(columns, *level) for level in levels(*registry.settle(notes))]


def measure_on_cluster(frame: Any, plan: Plan, notes: list[str]) -> list[Results]:
    registry = KeyRegistry(plan)
    shards = partitions.load(frame, plan, registry)

    def columns(names: list[str]) -> Shards:
        return shards.transform(lambda rows: {name: rows[name] for name in names})

    return [_measure(columns, *level) for level in levels(*registry.settle(notes))]


def _measure(
    columns: Callable[[list[str]], Shards], segments: Segments, final: Any, plan: Plan
) -> Results:
    results, count = Results(segments, plan), len(plan.scores)
    for first in range(0, count, SCORES_AT_ONCE):
        scores = range(first, min(first + SCORES_AT_ONCE, count))
        shards = columns([*plan.shared, *(f"p{j}" for j in _columns_for(scores, plan))])
        shards = shards.transform(functools.partial(renumbered, final))
        with _by_segment(shards, segments.held, plan) as (whole, split):
            for numbers, by_score in whole.visit(functools.partial(_measure_part, plan, scores)):
                for score, lines in by_score.items():
                    results.add(numbers, score, lines)
            for number, own in split.items():
                for score, lines in _measure_sharded(plan, scores, own, int(segments.held[number])):
                    results.add(np.array([number]), score, lines)
    return results


def _columns_for(scores: range, plan: Plan) -> list[int]:
    if plan.model:
        return [*range(len(plan.held))]
    compares = any(Need.RIVAL in measure.needs for measure in plan.chosen().values())
    return [0] * (compares and 0 not in scores) + [*scores]


def _measures_of(score: int, plan: Plan) -> dict[str, Measure]:
    """The first score is the rival of the others, and has none itself."""
    return {name: m for name, m in plan.chosen().items() if score or Need.RIVAL not in m.needs}


@contextmanager
def _by_segment(
    shards: Shards, held: Ints, plan: Plan
) -> Iterator[tuple[Shards, dict[int, Shards]]]:
    """Parts that hold whole segments, and the shards of each segment too large for one part."""
    if held.size == 1 and held[0] > plan.part_rows:
        yield shards.subset(range(0)), {0: shards}
        return
    first, hands = np.zeros(held.size, np.int64), np.ones(held.size, np.int64)
    costs = np.where(held > plan.part_rows, 0, held + _SEGMENT_ROWS).cumsum()
    room, parts, start = shards.part_rows(int(costs[-1]), plan.part_rows), 0, 0
    while start < held.size:
        filled = room + (costs[start - 1] if start else 0)
        stop = max(start + 1, int(costs.searchsorted(filled, "right")))
        first[start:stop], parts, start = parts, parts + 1, stop
    whole, split = range(parts), {}
    for number in np.flatnonzero(held > plan.part_rows).tolist():
        first[number], hands[number] = (
            parts,
            -(-held[number] // min(MAX_CHUNK_ROWS, plan.part_rows // 2)),
        )
        split[number] = range(parts, parts + hands[number])
        parts = split[number].stop

    def route(rows: Shard) -> Ints:
        return np.asarray(first[rows["segment"]] + deal(size_of(rows), hands[rows["segment"]]))

    with shards.shuffle(route, parts) as moved:
        yield moved.subset(whole), {number: moved.subset(own) for number, own in split.items()}


def _measure_part(plan: Plan, scores: range, rows: Shard) -> tuple[Ints, dict[int, Columns]]:
    """The numbers of the segments that these rows make up, and their lines for each score."""
    rows = (
        select(rows, rows["weights"] > 0)
        if "weights" in rows and not rows["weights"].all()
        else dict(rows)
    )
    codes, lowest, bounds = rows.pop("segment", None), 0, np.array([0, size_of(rows)])
    if not size_of(rows):
        return bounds[:0], {}
    if codes is not None:
        lowest = int(codes.min())
        rows, bounds = arrange(rows, codes - lowest, int(codes.max()) - lowest + 1, plan.threads)
    numbers = np.flatnonzero(np.diff(bounds))
    bounds, measures = np.r_[0, bounds[numbers + 1]], {j: _measures_of(j, plan) for j in scores}
    if plan.model:
        return lowest + numbers, {0: lines_of_fits(plan, rows, _runs(bounds), SMALL_ROWS)}

    def sums_by_score(run_bounds: Ints) -> list[tuple[Totals, list[Any]]]:
        own = select(rows, slice(run_bounds[0], run_bounds[-1]))
        rival, found = _stack(own, 0, run_bounds, plan) if "p0" in own else None, []
        for j in scores:
            stack = _stack(own, j, run_bounds, plan) if j or not rival else rival
            stack.rival = rival if j else None
            found.append((stack.totals(), sums_of([*measures[j].values()], stack)))
        return found

    by_score, runs = {}, _runs(bounds)
    # Small segments share the threads out by stack, and a large one has them all.
    small = iter(run(sums_by_score, [own for own in runs if not _is_large(own)], plan.threads))
    by_run = [sums_by_score(own) if _is_large(own) else next(small) for own in runs]
    for j, by_stack in zip(scores, zip(*by_run, strict=True), strict=True):
        totals, sums = zip(*by_stack, strict=True)
        figures = finish_all([*measures[j].values()], sums)
        by_score[j] = lines_of(
            joined(totals), zip(measures[j], measures[j].values(), figures, strict=True)
        )
    return lowest + numbers, by_score


def _runs(bounds: Ints) -> list[Ints]:
    """The bounds of each stack: a large segment alone, or enough small ones to be worth a call."""
    sizes = np.diff(bounds)
    stacks, is_large = (sizes + _SEGMENT_EFFORT).cumsum() // _STACK_ROWS, sizes > SMALL_ROWS
    starts = np.flatnonzero(np.r_[True, (np.diff(stacks) > 0) | is_large[1:] | is_large[:-1]])
    return [bounds[start : stop + 1] for start, stop in itertools.pairwise([*starts, sizes.size])]


def _is_large(bounds: Ints) -> bool:
    return bool(bounds[1] - bounds[0] > SMALL_ROWS)


def _stack(rows: Shard, score: int, bounds: Ints, plan: Plan) -> Stack:
    rows = rows | {"p": rows[f"p{score}"]}
    if _is_large(bounds):
        return _sampled(LargeStack(as_checked(rows, plan.threads)), rows, plan)
    return _sampled(SmallStack((*columns_of(rows), bounds - bounds[0])), rows, plan)


def _sampled(stack: Stack, rows: Shard, plan: Plan) -> Stack:
    if plan.drawn:
        units, each = rows.get("units", NO_UNITS), rows.get("each", NO_FLOATS)
        stack.sampling = Sampling(plan.drawn, units, each, is_whole=not plan.by)
    return stack


def _measure_sharded(
    plan: Plan, scores: range, shards: Shards, size: int
) -> Iterator[tuple[int, Columns]]:
    """The lines of one segment that is larger than a part."""
    if plan.model:
        yield 0, lines_of_sharded_fit(plan, shards, size, _within_memory)
        return

    def stack_of(score: int, cleanup: ExitStack) -> Stack:
        names = {name: name for name in plan.shared if name != "segment"} | {"p": f"p{score}"}
        names |= {"rival": "p0"} if score else {}
        own = shards.transform(
            lambda rows: {k: rows[name] for k, name in names.items() if name in rows}
        )
        return _sampled(ShardedStack(own, size, plan.part_rows, plan.threads, cleanup), {}, plan)

    with ExitStack() as kept:
        rival = stack_of(0, kept)
        for j in scores:
            with ExitStack() as cleanup:
                stack = stack_of(j, cleanup) if j else rival
                stack.rival = rival if j else None
                if stack.totals().n[0]:
                    found = [
                        (name, m, _within_memory(m, stack))
                        for name, m in _measures_of(j, plan).items()
                    ]
                    yield j, lines_of(stack.totals(), found)


def _within_memory(measure: Measure, stack: Stack) -> Figures:
    try:
        return measure.on(stack)
    except InputError as error:
        if error.code != "memory":
            raise
        return Figures({}, {_OUT_OF_MEMORY: np.array([True])})

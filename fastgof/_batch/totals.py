"""Totals: the same rows again, in the segments of each leading subset of the keys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastgof._batch.naming import LEVEL
from fastgof._batch.plan import Plan
from fastgof._batch.segment_keys import Segments
from fastgof._batch.table import Results
from fastgof._data.keys import as_array
from fastgof._engine.shards import Numbers


def levels(
    segments: Segments, final: Numbers, plan: Plan
) -> Iterator[tuple[Segments, Numbers, Plan]]:
    """The segments, then any totals over the last key, over the last two, and so on."""
    yield segments, final, plan
    for depth in reversed(range(len(plan.by) * plan.totals)):
        keys, is_first = segments.keys[:depth], np.arange(segments.held.size) == 0
        for key in keys:
            is_first[1:] |= key.codes[1:] != key.codes[:-1]
        firsts = np.flatnonzero(is_first)
        counts = segments.read, segments.dropped, segments.held
        pooled = Segments(
            [key._replace(codes=key.codes[firsts]) for key in keys],
            *(np.add.reduceat(count, firsts) for count in counts),
        )
        numbers = is_first.cumsum(dtype=np.int32)[final["segment"]] - 1
        yield pooled, final | {"segment": numbers}, replace(plan, by=plan.by[:depth])


def table_of(by_level: Sequence[Results]) -> Any:
    """One table, in which a total follows its segments. Each level is its own family of tests."""
    import pandas as pd

    tables = [results.table() for results in by_level]
    plan, keys = by_level[0].plan, by_level[0].segments.keys
    if not plan.totals:
        return tables[0]
    figures = [table.iloc[:, len(keys) - level :] for level, table in enumerate(tables)]
    table = pd.concat(figures, ignore_index=True).infer_objects()
    level = np.repeat(np.arange(len(tables)), list(map(len, tables)))
    table.insert(1, LEVEL, level)
    places = [np.arange(len(table))]
    for at, key in reversed(list(enumerate(keys))):
        own = [results.segments.keys[at].codes for results in by_level[: len(keys) - at]]
        codes = np.full(len(table), -1)
        is_split = level < len(keys) - at
        codes[is_split] = np.concatenate(own).repeat(len(plan.scores))
        table.insert(0, tables[0].columns[at], as_array(key._replace(codes=codes)))
        places += [codes % (len(key.values) + 1), ~is_split]  # missing comes late, and totals last
    return table.take(np.lexsort(places)).reset_index(drop=True)

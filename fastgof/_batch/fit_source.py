"""`fit` on anything that `assess_batch` reads: in memory if the rows fit there, else in shards."""

import weakref
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from fastgof._batch import partitions
from fastgof._batch.model_columns import ModelColumns
from fastgof._batch.model_source import opened, settled
from fastgof._batch.plan import MEMORY_PER_TASK, Plan, memory_bytes
from fastgof._batch.rows import checked_chunks
from fastgof._batch.score_or_model import fit_formula
from fastgof._batch.segment_keys import KeyRegistry
from fastgof._data.covariates import is_table
from fastgof._data.files import FileSource, is_path
from fastgof._data.files.file import FileOptions
from fastgof._data.formula.formula import NoRoomError
from fastgof._data.frames import DaskSource, frame_source
from fastgof._data.source import RowSource
from fastgof._engine.cluster import active_client
from fastgof._engine.shards import LocalShards, Shards, Store, size_of
from fastgof._errors import InputError, Option
from fastgof._kernels.threads import thread_count
from fastgof._measures.verdict import Verdict
from fastgof._model.fit import fit
from fastgof._model.fitted import LogisticFit
from fastgof._model.shard_fits import fit_shards
from fastgof._model.streamed import Holding, StreamedFit

_BYTES_PER_TERM_CELL = 16  # of a column that a formula makes, and a fit in memory copies
# Any other option of `fit`, such as a sampling design, needs the rows in memory.
_STREAMING = ("intercept", "link", "offset", "trials", "frequencies", "event", "missing", "threads")
_OF_THE_OUTCOME = ("outcome", "trials", "frequencies", "event")
_NO_MEASURES: dict[str, Any] = {"by": (), "totals": False, "measures": (), "adjust": "none"}
_NO_MEASURES |= vars(Verdict())


def fit_source(formula: Any, source: Any, memory_limit: Any = None, **options: Any) -> LogisticFit:
    """`source` may be a `RowSource`. The `options` are those of `fit`."""
    if not isinstance(formula, str):
        raise InputError(Option("memory_limit"), " goes with a formula: call fit(formula, source)")
    options = {name: value for name, value in options.items() if value is not None}
    if not options.get("firth", True):
        del options["firth"]
    rows = _rows_of(source, options.get("threads"))
    on_cluster = isinstance(rows, DaskSource) and active_client() is not None
    others = sorted(options.keys() - _STREAMING)
    if others and (memory_limit is not None or on_cluster):
        raise InputError(
            Option(others[0]),
            " needs all the rows in memory, so it goes with neither a Dask cluster nor ",
            Option("memory_limit"),
            code="memory",
        )
    if others:
        return fit_formula(rows, formula, **options)
    plan = _plan(rows, formula, memory_limit, on_cluster, options)
    if not on_cluster:
        rows = head = opened(rows, plan)
        if head.is_whole:
            assert plan.model
            bounded = replace(plan.model.formula, room=plan.memory_limit / _BYTES_PER_TERM_CELL)
            with suppress(NoRoomError):  # a few columns may make hundreds
                if isinstance(source, RowSource) or is_path(source) or not is_table(source):
                    return fit_formula(head, bounded, **options)
                return fit(bounded, source, **options)
    cleanup = ExitStack()
    try:
        model = _fit_in_shards(rows, settled(rows, plan, rows.notes), cleanup)
    except BaseException:
        cleanup.close()
        raise
    weakref.finalize(model._fits, cleanup.close)
    return model


def _rows_of(source: Any, threads: int | None) -> RowSource:
    if is_path(source):
        return FileSource(source, FileOptions(), thread_count(threads))
    return source if isinstance(source, RowSource) else frame_source(source)


def _plan(
    rows: RowSource, text: str, memory_limit: Any, on_cluster: bool, options: dict[str, Any]
) -> Plan:
    model = ModelColumns.of(rows, text, (), options)
    return Plan(
        outcome=model.formula.outcome,
        scores=(text,),
        trials=model.formula.trials_or(options.get("trials")),
        memory_limit=memory_bytes(
            MEMORY_PER_TASK if on_cluster and memory_limit is None else memory_limit
        ),
        threads=options.get("threads", 1 if on_cluster else None),
        model=model,
        link=options.get("link", "logit"),
        frequencies=options.get("frequencies"),
        event=options.get("event"),
        missing=options.get("missing", "raise"),
        **_NO_MEASURES,
    )


def _fit_in_shards(source: RowSource, plan: Plan, cleanup: ExitStack) -> StreamedFit:
    assert plan.model
    registry = KeyRegistry(plan)
    shards: Shards
    if isinstance(source, DaskSource):
        shards = partitions.load(source.frame, plan, registry)
    else:
        store, loads, sizes = cleanup.enter_context(closing(Store(plan.memory_limit // 8))), [], []
        for rows, count in checked_chunks(source, plan):
            registry.add(count)
            loads.append(store.put(rows))
            sizes.append(size_of(rows))
        shards = LocalShards(loads, sizes, plan.part_rows, plan.threads)
    counts = registry.settle([])[0]
    size, formula = int(counts.held[0]), plan.model.formula
    fits = fit_shards(shards, plan.layout, size, plan.part_rows, plan.threads)
    return StreamedFit(
        {
            "terms": plan.model.terms,
            "intercept": formula.intercept,
            "dropped": int(counts.dropped[0]),
            "_formula": formula,
            "_offset_source": plan.model.offset,
            "_sources": {name: getattr(plan, name) for name in _OF_THE_OUTCOME},
            "_solution": fits.solutions.at(0),
            "_fits": fits,
            "_holding": Holding(size, bool(plan.trials), bool(plan.frequencies), cleanup),
        }
    )

"""One chunk of a source as checked rows for the kernels, with a count of what it held."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._batch.design_units import ChunkUnits, is_unlabelled, units_of
from fastgof._batch.plan import Plan
from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS, Mask, as_floats
from fastgof._data.design_columns import subjects_of
from fastgof._data.keys import combine, pick
from fastgof._data.labels import LabelError, check_labels, event_among, is_event, meaning
from fastgof._data.outcomes import Outcomes, read_counts, read_outcomes
from fastgof._data.sampling import LABELLED, NO_UNITS
from fastgof._data.source import Chunk, Labels, NotANumberError, RowSource, placing_rows
from fastgof._data.totals import without_totals
from fastgof._engine.shards import Shard
from fastgof._errors import InputError, Option, Row


class ChunkCounts(NamedTuple):
    """What a chunk held, for each of its segments. Its rows' segment numbers count those."""

    keys: list[Labels]  # a column for each of `by`
    read: NDArray[np.int64]
    dropped: NDArray[np.int64]
    held: NDArray[np.int64]  # rows for the kernels, which are two for a row of trials
    outcomes: dict[Any, bool]  # the outcome's labels, and whether each is the event
    graded: list[bool]  # for each score, whether any lies strictly between 0 and 1
    units: ChunkUnits | None


def checked_chunks(source: RowSource, plan: Plan) -> Iterator[tuple[Shard, ChunkCounts]]:
    with explaining_words(plan):
        for chunk in without_totals(source, plan.columns, plan.chunk_rows, plan.trials):
            for part in plan.model.prepared(chunk, plan.chunk_rows) if plan.model else [chunk]:
                yield _check(part, plan)


@contextmanager
def explaining_words(plan: Plan) -> Iterator[None]:
    """An outcome of words is no fault in the file: its event has only to be named."""
    try:
        yield
    except NotANumberError as error:
        if error.column == plan.outcome and plan.trials is None:
            labels = {meaning(value, error.found.typed): value for value in error.found.values}
            if not {0, 1} & set(labels):  # words throughout, not a stray cell among numbers
                words = {value: False for key, value in labels.items() if key is not None}
                check_labels(plan.outcome, words, None)
        raise


def _check(chunk: Chunk, plan: Plan) -> tuple[Shard, ChunkCounts]:
    columns = dict(chunk.numbers)
    labels: dict[Any, bool] = {}
    if plan.event is not None:
        columns[plan.outcome], labels = _mark_events(chunk.labels[plan.outcome], plan.event)
    keys = [
        plan.binnings[key].labels(chunk) if key in plan.binnings else chunk.labels[key]
        for key in plan.by
    ]
    codes, keys = combine(keys) if keys else (np.zeros(0, np.int64), [])
    complete = read = np.bincount(codes) if keys else np.array([chunk.size])
    drawn = {
        option: chunk.labels[plan.design[option]] for option in LABELLED if option in plan.design
    }
    kept, unlabelled = None, {plan.design[k]: is_unlabelled(own) for k, own in drawn.items()}
    if (gaps := _gaps(columns, unlabelled, chunk, plan)) is not None:
        kept = np.flatnonzero(~gaps)
        drawn = {option: pick(own, kept) for option, own in drawn.items()}
        columns = {name: column[kept] for name, column in columns.items()}
        codes = codes[kept] if keys else codes
        complete = np.bincount(codes, minlength=read.size) if keys else np.array([kept.size])
    with placing_rows(chunk.locate, lambda i: chunk.start + (i if kept is None else int(kept[i]))):
        samples = _samples(columns, plan)
        numbers = {
            k: read_counts(name, columns[name], True, {}, 1)[0]
            for k, name in plan.design.items()
            if k not in drawn
        }
    rows: Shard = {"y": samples[0].y} | {f"p{j}": s.scores for j, s in enumerate(samples)}
    copies = samples[0].y.size // max(1, complete.sum())
    units = None
    if "weights" in plan.shared:
        rows["weights"] = samples[0].weights
    if plan.design:
        units = _add_design(rows, samples[0].outcomes, drawn | numbers, copies, plan)
    if keys:
        rows["segment"] = codes if copies == 1 else np.tile(codes, copies)
    graded = [plan.needs_probabilities and sample.scan.variance > 0 for sample in samples]
    return rows, ChunkCounts(keys, read, read - complete, complete * copies, labels, graded, units)


def _add_design(
    rows: Shard, outcomes: Outcomes, columns: dict[str, Any], copies: int, plan: Plan
) -> ChunkUnits | None:
    """Weigh the rows and give them their units. Each row of the chunk has `copies` among them."""
    each = columns.get("sampling_weights", NO_FLOATS)
    rows |= {
        name: NO_FLOATS if name == "each" else NO_UNITS
        for name in ("each", "units")
        if name in plan.shared
    }
    if not copies:
        return None
    subjects = subjects_of(outcomes, each)
    codes, units = units_of(plan, columns, subjects if subjects.size else np.ones(outcomes.y.size))
    if "units" in rows:
        rows["units"] = np.tile(codes, copies)
    if each.size:
        rows["each"] = np.tile(each, copies)
        rows["weights"] = rows["each"] * (rows["weights"] if rows["weights"].size else 1.0)
    return units


def _mark_events(outcome: Labels, event: Any) -> tuple[NDArray[np.float64], dict[Any, bool]]:
    """1 for the event, 0 for any other label and NaN for none; and the labels that occur."""
    event = event_among(outcome, event)
    marks, labels = np.full(len(outcome.values) + 1, np.nan), {}
    for i, value in enumerate(outcome.values.tolist()):
        if (label := meaning(value, outcome.typed)) is not None:
            marks[i] = labels[label] = is_event(value, event, outcome.typed)
    return marks[outcome.codes], labels


def _gaps(
    columns: dict[str, NDArray[Any]], unlabelled: dict[str, Mask], chunk: Chunk, plan: Plan
) -> Mask | None:
    """The rows with a missing value, if there are any and they may be dropped."""
    masks = {name: np.isnan(x) for name, x in columns.items() if x.dtype.kind == "f"}
    masks = {name: mask for name, mask in (masks | unlabelled).items() if mask.any()}
    if not masks:
        return None
    if plan.missing == "raise":
        name = min(masks, key=lambda name: masks[name].argmax())
        row, remedy = chunk.row(int(masks[name].argmax())), Option("missing", "drop")
        raise InputError(
            f"{name} is missing at ",
            row,
            "; pass ",
            remedy,
            " to leave out such rows",
            code="missing",
        )
    return np.asarray(np.logical_or.reduce(list(masks.values())))


def _samples(columns: dict[str, NDArray[Any]], plan: Plan) -> list[CheckedRows]:
    y = columns[plan.outcome]
    trials, weights = (
        None if name is None else columns[name] for name in (plan.trials, plan.frequencies)
    )
    if not y.size or _counts_nobody(y, trials, weights):
        nobody = Outcomes(np.empty(0, np.uint8), NO_FLOATS, NO_FLOATS, NO_FLOATS)
        return [CheckedRows(nobody, NO_FLOATS, name, 1) for name in plan.held]
    try:
        outcomes = read_outcomes(
            y,
            {},
            trials=trials,
            frequencies=weights,
            event=None,
            missing="raise",
            threads=1,
            name=plan.outcome,
        )
    except LabelError as error:
        row = int(((y != 0) & (y != 1)).argmax())
        raise LabelError(Row(row), f" has {y[row]:g} for an outcome: ", *error.args) from None
    samples = [
        CheckedRows(outcomes, as_floats(name, columns[name], 1), name, 1) for name in plan.held
    ]
    for sample in samples:
        if plan.needs_probabilities and sample.scan.outside:
            sample.check_probabilities()
    return samples


def _counts_nobody(y: NDArray[Any], trials: Any, weights: Any) -> bool:
    """Whether a chunk has no subjects, which is an error only if the same holds for all."""
    idle = np.False_ if trials is None else (trials == 0) & (y == 0)
    return bool(np.all(idle if weights is None else idle | (weights == 0)))

"""One chunk of a source as checked rows for the kernels, with a count of what it held."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._batch.pieces import Rows
from fastgof._batch.plan import Plan
from fastgof._data.columns import NO_FLOATS, Mask, as_floats
from fastgof._data.keys import combine, meaning
from fastgof._data.labels import LabelError
from fastgof._data.outcomes import Outcomes, read_outcomes
from fastgof._data.sample import Sample
from fastgof._data.source import Chunk, Labels, NotANumberError, RowSource, listing, placing_rows


class ChunkCounts(NamedTuple):
    """What a chunk held. Its rows' segment numbers are positions in `keys`."""

    keys: list[tuple[Any, ...]]
    read: NDArray[np.int64]
    dropped: NDArray[np.int64]
    held: NDArray[np.int64]  # rows for the kernels, which are two for a row of trials
    typed: list[bool]  # for each key column
    outcomes: dict[Any, bool]  # the outcome's labels, and whether each is the event
    graded: list[bool]  # for each score, whether any lies strictly between 0 and 1


def checked_chunks(source: RowSource, plan: Plan) -> Iterator[tuple[Rows, ChunkCounts]]:
    try:
        for chunk in source.read(plan.columns, plan.chunk_rows):
            yield _check(chunk, plan)
    except NotANumberError as error:
        if error.column != plan.outcome or plan.trials is not None:
            raise
        asked = plan.columns.with_labels(plan.outcome)
        first = next(source.read(asked, plan.chunk_rows)).labels[plan.outcome]
        labels = {meaning(value, first.typed): value for value in first.values}
        if {0, 1} & set(labels):  # a stray cell among numbers
            raise
        shown = listing([value for key, value in labels.items() if key is not None])
        raise ValueError(
            f"{plan.outcome} has the labels {shown}; say which is the event with event="
        ) from None


def _check(chunk: Chunk, plan: Plan) -> tuple[Rows, ChunkCounts]:
    columns = dict(chunk.numbers)
    labels: dict[Any, bool] = {}
    if plan.event is not None:
        columns[plan.outcome], labels = _mark_events(chunk.labels[plan.outcome], plan.event)
    keys = [chunk.labels[name] for name in plan.by]
    segments = combine(keys) if keys else Labels(np.zeros(0, np.int64), [()])
    codes, count = segments.codes, len(segments.values)
    read = np.bincount(codes, minlength=count) if keys else np.array([chunk.size])
    complete, kept = read, None
    if (gaps := _gaps(columns, chunk, plan)) is not None:
        kept = np.flatnonzero(~gaps)
        columns = {name: column[kept] for name, column in columns.items()}
        codes = codes[kept] if keys else codes
        complete = np.bincount(codes, minlength=count) if keys else np.array([kept.size])
    with placing_rows(lambda row: chunk.locate(row if kept is None else int(kept[row]))):
        samples = _samples(columns, plan)
    rows: Rows = {"y": samples[0].y} | {f"p{j}": s.scores for j, s in enumerate(samples)}
    copies = samples[0].y.size // max(1, complete.sum())
    if plan.trials is not None or plan.weights is not None:
        rows["weights"] = samples[0].weights
    if keys:
        rows["segment"] = codes if copies == 1 else np.tile(codes, copies)
    graded = [plan.needs_probabilities and sample.scan.variance > 0 for sample in samples]
    held = complete * copies
    typed = [key.typed for key in keys]
    return rows, ChunkCounts(segments.values, read, read - complete, held, typed, labels, graded)


def _mark_events(outcome: Labels, event: Any) -> tuple[NDArray[np.float64], dict[Any, bool]]:
    """1 for the event, 0 for any other label and NaN for none; and the labels that occur."""
    if np.ndim(event):
        raise ValueError(f"event must be one label, not {event!r:.60}")
    occurs = np.bincount(outcome.codes.astype(np.int64) + 1, minlength=len(outcome.values) + 1)[1:]
    marks, labels = np.full(len(outcome.values) + 1, np.nan), {}
    for i in np.flatnonzero(occurs):
        label = meaning(outcome.values[i], outcome.typed)
        if label is not None:
            # From a command line the event is text, whatever the column holds.
            loosely = outcome.typed or not isinstance(label, str)
            marks[i] = labels[label] = bool(label == meaning(event, loosely))
    return marks[outcome.codes], labels


def _gaps(columns: dict[str, NDArray[Any]], chunk: Chunk, plan: Plan) -> Mask | None:
    """The rows with a missing value, if there are any and they may be dropped."""
    masks = {name: np.isnan(x) for name, x in columns.items() if x.dtype.kind == "f"}
    masks = {name: mask for name, mask in masks.items() if mask.any()}
    if not masks:
        return None
    if plan.missing == "raise":
        name = min(masks, key=lambda name: masks[name].argmax())
        raise ValueError(
            f"{name} is missing at {chunk.locate(int(masks[name].argmax()))}; "
            'pass missing="drop" to leave out such rows'
        )
    return np.asarray(np.logical_or.reduce(list(masks.values())))


def _samples(columns: dict[str, NDArray[Any]], plan: Plan) -> list[Sample]:
    y = columns[plan.outcome]
    trials, weights = (
        None if name is None else columns[name] for name in (plan.trials, plan.weights)
    )
    if not y.size or _counts_nobody(y, trials, weights):
        nobody = Outcomes(np.empty(0, np.uint8), NO_FLOATS, NO_FLOATS, NO_FLOATS)
        return [Sample(nobody, NO_FLOATS, name, 1) for name in plan.scores]
    try:
        outcomes = read_outcomes(
            y,
            {},
            trials=trials,
            weights=weights,
            event=None,
            missing="raise",
            threads=1,
            name=plan.outcome,
        )
    except LabelError as error:
        row = int(((y != 0) & (y != 1)).argmax())
        raise ValueError(f"row {row} has {y[row]:g} for an outcome: {error}") from None
    samples = [Sample(outcomes, as_floats(name, columns[name], 1), name, 1) for name in plan.scores]
    for sample in samples:
        if plan.needs_probabilities and sample.scan.outside:
            sample.check_probabilities()
    return samples


def _counts_nobody(y: NDArray[Any], trials: Any, weights: Any) -> bool:
    """Whether a chunk has no subjects, which is an error only if the same holds for all."""
    idle = np.False_ if trials is None else (trials == 0) & (y == 0)
    return bool(np.all(idle if weights is None else idle | (weights == 0)))

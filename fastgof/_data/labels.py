"""Outcome labels as 0 and 1. Which label is the event is never guessed."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._data.columns import Mask, as_column, is_missing
from fastgof._data.source import MISSING_MARKS, Labels, fold
from fastgof._data.text import text_column
from fastgof._errors import SEVERAL_CLASSES, InputError, Option, Row
from fastgof._kernels.jit import Bytes
from fastgof._kernels.scan import is_binary
from fastgof._kernels.threads import chunks, run

_LABELS_SHOWN = 6


class LabelError(InputError):
    """The outcome is not binary, or its event is not known."""

    def __init__(self, *parts: str | Row | Option) -> None:
        super().__init__(*parts, code="labels")


def meaning(value: Any, typed: bool) -> Any:
    """What one outcome label stands for: None if missing, else a number if it spells one."""
    if not (typed and isinstance(value, str)):
        return value
    text = fold(value)
    if text in MISSING_MARKS:
        return None
    if re.fullmatch(r"[+-]?[0-9]+(\.0*)?", text):
        return int(text.partition(".")[0])
    if re.fullmatch(r"[+-]?[0-9]*\.[0-9]+", text):
        return float(text)
    return {"true": True, "false": False}.get(text, text)


def is_event(label: Any, event: Any, typed: bool = False) -> bool:
    """An event given as text, as from a command line, also names the number that it spells."""
    if event is None:
        return bool(label == 1)
    return bool(meaning(label, typed) == meaning(event, typed or not isinstance(label, str)))


def event_among(labels: Labels, event: Any) -> Any:
    """The event as a column with value labels shows it, be it given as the label or the code."""
    if not labels.words or event in labels.words.values():
        return event
    spelled = [word for word in labels.words.values() if is_event(word, event, typed=True)]
    coded = [word for code, word in labels.words.items() if is_event(code, event)]
    return [*spelled, *coded, str(event)][0]


def check_event(event: Any, has_trials: bool = False) -> None:
    if event is not None and (np.ndim(event) or type(event).__name__ == "NAType"):
        raise InputError(Option("event"), f" must be one label, not {event!r:.60}", code="option")
    if event is not None and has_trials:
        parts = Option("event"), " does not go with ", Option("trials")
        raise InputError(*parts, ", which makes the outcome a count of events", code="option")


def check_labels(name: str, labels: Mapping[Any, bool], event: Any) -> None:
    """Refuse all but a binary outcome. `labels` says of each label whether it is the event."""
    shown = ", ".join(f"{label!r:.30}" for label in sorted(list(labels)[:_LABELS_SHOWN], key=str))
    if len(labels) > 2:
        raise LabelError(
            f"{name} must have two labels but has {len(labels):,}: {shown}",
            ", ..." * (len(labels) > _LABELS_SHOWN) + "; recode it, or pass ",
            Option("trials"),
            f" if it counts events; {SEVERAL_CLASSES}",
        )
    if {*labels} <= {0, 1} and (event is None or meaning(event, True) in (0, 1)):
        return
    if event is None:
        raise LabelError(
            f"{name} has the labels {shown}; say which is the event with ", Option("event")
        )
    if labels and sum(labels.values()) != 1:
        raise LabelError(
            f"{event!r} is not among the labels of {name}: {shown}; name one with ", Option("event")
        )


def as_binary(name: str, values: Any, event: Any, threads: int | None) -> tuple[Bytes, Mask | None]:
    """1 for the event and 0 otherwise, and where the outcome is missing, if anywhere."""
    if isinstance(event, str) and (found := _match_text(values, event, threads)):
        return found
    array = as_column(name, values)
    numeric = array.dtype.kind in "biuf"
    if numeric and event in (None, 1) and (ones := _zeros_and_ones(array, threads)) is not None:
        return ones, None
    gaps = is_missing(array)
    present = array[~gaps] if gaps.any() else array
    firsts = present == present[:1]
    others = present[~firsts]
    few = np.all(others == others[:1])
    found_labels = present[:1].tolist() + (others[:1] if few else others).tolist()
    labels = {label: is_event(label, event) for label in dict.fromkeys(found_labels)}
    check_labels(name, labels, event)
    marks = [*labels.values(), False, False]
    y = np.zeros(array.size, np.uint8)
    y[~gaps] = np.where(firsts, marks[0], marks[1])
    return y, gaps if present.size < array.size else None


def _zeros_and_ones(array: NDArray[Any], threads: int | None) -> Bytes | None:
    if array.itemsize == 1:
        y = np.ascontiguousarray(array).view(np.uint8)
        if is_binary(y):  # asked of booleans too: a view of other bytes would misdirect kernels
            return y
    ones = np.empty(array.size, np.bool_)

    def convert(part: slice) -> bool:
        found = np.equal(array[part], 1, out=ones[part])
        return bool(np.count_nonzero(found) == np.count_nonzero(array[part] != 0))

    return ones.view(np.uint8) if all(run(convert, chunks(array.size), threads)) else None


def _match_text(values: Any, event: str, threads: int | None) -> tuple[Bytes, Mask | None] | None:
    """For text with two labels, of which one is the event. Else the slow way will say why not."""
    if (text := text_column(values, threads)) is None:
        return None
    hits, gaps = text.where(event), text.gaps
    known = hits if gaps is None else hits | gaps
    if not known[first := int(known.argmin())]:
        known = known | text.where(text.values[first])
    return (hits.view(np.uint8), gaps) if hits[hits.argmax()] and known[known.argmin()] else None

"""What labels stand for when people type them: North and NORTH, NA, 007, 2024-01-31."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastgof._data.source import MISSING_MARKS, fold, trim

_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?(Z|[+-]\d\d(:?\d\d)?)?)?", re.ASCII
)


def interpret(name: str, texts: Any, rows: NDArray[Any], notes: list[str]) -> Any:
    """What each of an Index of distinct texts stands for, given how many rows carry it.

    Spellings that differ only in spaces or letter case become the commonest of them. A column
    becomes numbers or dates only if nothing is lost by that, so 007 stays as typed.
    """
    # There may be millions, so only the few that could change are held as Python strings.
    folded = np.fromiter((hash(fold(text)) for text in texts), np.int64, len(texts))
    untidy = np.fromiter((trim(text) != text for text in texts), bool, len(texts))
    untidy |= pd.Index(folded).duplicated(keep=False)
    for mark in MISSING_MARKS:
        untidy |= folded == hash(mark)
    if untidy.any():
        spellings = [trim(text) for text in texts[untidy]]
        tidy = texts.array.copy()
        has_words = any(map(_is_word, texts))
        tidy[untidy] = _commonest(name, spellings, rows[untidy], has_words, notes)
        texts = pd.Index(tidy, dtype=texts.dtype)
    present = texts.notna()
    values = _as_values(texts if present.all() else texts[present])
    if values is None:
        return texts
    if present.all():
        return values
    spread = np.full(len(texts), None)
    spread[present] = values.astype(object)
    return pd.Index(spread, dtype=object)


def _commonest(
    name: str, spellings: list[str], counts: NDArray[Any], has_words: bool, notes: list[str]
) -> list[str | None]:
    rows: dict[str, int] = {}
    for spelling, count in zip(spellings, counts, strict=True):
        rows[spelling] = rows.get(spelling, 0) + int(count)
    marks = {fold(spelling) for spelling in rows}.intersection(MISSING_MARKS)
    if "na" in marks and len(marks) > 1 and has_words:
        marks.remove("na")  # missing is spelled another way, so this may well be Namibia
        notes.append(f"{name}: NA was kept as a label, since missing is spelled another way")
    commonest: dict[str, str] = {}
    for spelling in sorted(rows, key=lambda spelling: (-rows[spelling], spelling)):
        if fold(spelling) in marks:
            if spelling:
                notes.append(f"{name}: {spelling!r} was read as missing")
        elif (kept := commonest.setdefault(fold(spelling), spelling)) != spelling:
            notes.append(f"{name}: {spelling!r} was read as {kept!r}")
    return [commonest.get(fold(spelling)) for spelling in spellings]


def _is_word(text: str) -> bool:
    return fold(text) not in MISSING_MARKS and not _INTEGER.fullmatch(trim(text))


def _as_values(texts: Any) -> Any:
    """An Index of what the texts spell, or None if they are to stay text."""
    if all(fold(text) in ("true", "false") for text in texts):
        return pd.Index([fold(text) == "true" for text in texts], dtype=bool)
    if all(map(_INTEGER.fullmatch, texts)):
        return pd.Index(np.fromiter((int(text.removesuffix(".0")) for text in texts), np.int64))
    if all(_INTEGER.fullmatch(text) or _DECIMAL.fullmatch(text) for text in texts):
        if all(repr(float(text)) in (text, text + ".0") for text in texts):
            return pd.Index(np.fromiter(map(float, texts), np.float64))
    elif all(map(_ISO_DATE.fullmatch, texts)):
        with suppress(ValueError):  # there is no such day
            times = list(map(datetime.fromisoformat, texts))
            if len({time.tzinfo is None for time in times}) == 1:
                return pd.Index(times)
    return None

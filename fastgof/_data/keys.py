"""Labels and segment keys: the same value gets the same number in every chunk."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._data.source import Labels, fold, trim

MISSING_MARKS = ("", ".", "na", "n/a", "#n/a", "<na>", "nan", "null")

_PLAIN_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")
_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


def factorize(column: Any, *, typed: bool = False) -> Labels:
    """Number the distinct values of a pandas Series."""
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        return Labels(column.cat.codes.to_numpy(), column.cat.categories.tolist(), typed)
    try:
        codes, values = column.factorize()
    except (TypeError, NotImplementedError) as error:
        raise ValueError(
            f"a column of labels must hold one plain value in each row: {error}"
        ) from None
    return Labels(codes, values.tolist(), typed)


def combine(columns: Sequence[Labels]) -> Labels:
    """Number the combinations that occur. Each value is a tuple, with None for a missing part."""
    import pandas as pd

    codes = np.zeros(len(columns[0].codes), np.int64)
    keys: list[tuple[Any, ...]] = [()]
    for column in columns:
        values = [None, *column.values]
        codes *= len(values)
        codes += column.codes
        codes += 1
        if len(keys) * len(values) <= codes.size:  # dense enough to count without hashing
            occurs = np.bincount(codes) > 0
            seen, codes = np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(codes)
        else:
            codes, seen = pd.factorize(codes)
        before, last = np.divmod(seen, len(values))
        keys = [(*keys[i], values[j]) for i, j in zip(before.tolist(), last.tolist(), strict=True)]
    return Labels(codes, keys)


def interpret(name: str, texts: Sequence[Any], counts: Any, notes: list[str]) -> list[Any]:
    """What each typed label stands for, given how many rows carry it.

    Spellings that differ only in spaces or letter case become the commonest of them. A column
    becomes numbers only if nothing is lost by that, so 007 stays as typed.
    """
    rows: dict[str, int] = {}
    spellings = [trim("" if text is None else str(text)) for text in texts]
    for spelling, count in zip(spellings, counts, strict=True):
        rows[spelling] = rows.get(spelling, 0) + int(count)
    marks = {fold(spelling) for spelling in rows}.intersection(MISSING_MARKS)
    if "na" in marks and len(marks) > 1 and any(map(_is_word, rows)):
        marks.remove("na")  # missing is spelled another way, so this may well be Namibia
        notes.append(f"{name}: NA was kept as a label, since missing is spelled another way")
    commonest: dict[str, str] = {}
    for spelling in sorted(rows, key=lambda spelling: (-rows[spelling], spelling)):
        if fold(spelling) in marks:
            if spelling:
                notes.append(f"{name}: {spelling!r} was read as missing")
        elif (kept := commonest.setdefault(fold(spelling), spelling)) != spelling:
            notes.append(f"{name}: {spelling!r} was read as {kept!r}")
    meanings = dict(zip(commonest, _as_values(list(commonest.values())), strict=True))
    return [meanings.get(fold(spelling)) for spelling in spellings]


def meaning(value: Any, typed: bool) -> Any:
    """What one outcome label stands for: None if missing, else a number if it spells one."""
    if not (typed and isinstance(value, str)):
        return value
    text = fold(value)
    if text in MISSING_MARKS:
        return None
    if re.fullmatch(r"[+-]?[0-9]+(\.0*)?", text):
        return int(text.partition(".")[0])
    return {"true": True, "false": False}.get(text, text)


def _is_word(spelling: str) -> bool:
    return fold(spelling) not in MISSING_MARKS and not _PLAIN_INTEGER.fullmatch(spelling)


def _as_values(spellings: list[str]) -> list[Any]:
    if all(fold(text) in ("true", "false") for text in spellings):
        return [fold(text) == "true" for text in spellings]
    if all(map(_PLAIN_INTEGER.fullmatch, spellings)):
        return [int(text.removesuffix(".0")) for text in spellings]
    if all(_PLAIN_INTEGER.fullmatch(text) or _PLAIN_DECIMAL.fullmatch(text) for text in spellings):
        numbers = [float(text) for text in spellings]
        if all(repr(x) in (text, text + ".0") for x, text in zip(numbers, spellings, strict=True)):
            return numbers
    return spellings


def in_order(values: Sequence[Any]) -> tuple[NDArray[np.int64], Any]:
    """Each value's rank among the distinct ones, missing last, and those as a pandas array."""
    import pandas as pd

    ranks, distinct = pd.factorize(np.fromiter(values, object, len(values)), sort=True)
    labels = pd.Series(distinct.tolist())
    if pd.api.types.infer_dtype(labels) == "date":  # as they come from Parquet
        labels = labels.astype("datetime64[us]")
    if (ranks < 0).any():
        ranks[ranks < 0] = len(labels)
        if labels.dtype.kind in "biuf":  # so that whole numbers stay whole beside a missing one
            labels = labels.convert_dtypes()
        labels = labels.reindex(range(len(labels) + 1))
    return ranks.astype(np.int64), labels.array

"""Labels and segment keys: numbered in each chunk, then joined and put in order."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastgof._data.source import Labels
from fastgof._data.spellings import interpret

_TEXT = pd.Index([""]).dtype


def factorize(name: str, column: Any) -> Labels:
    """Number the distinct values of a pandas Series."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        return pick(Labels(column.cat.codes.to_numpy(), categories, order=categories))
    try:
        codes, values = column.factorize()
    except (TypeError, NotImplementedError) as error:
        raise ValueError(
            f"column {name!r} must hold one plain value in each row to serve as labels: {error}"
        ) from None
    return Labels(codes, values)


def pick(labels: Labels, rows: Any = slice(None)) -> Labels:
    """Some rows, with only the values that occur in them."""
    codes, used = _renumber(labels.codes[rows].astype(np.int64) + 1, len(labels.values) + 1)
    if used.size and used[0] == 0:
        codes, used = codes - 1, used[1:]
    return labels._replace(codes=codes, values=labels.values.take(used - 1))


def combine(columns: Sequence[Labels]) -> tuple[NDArray[np.int64], list[Labels]]:
    """Number the combinations that occur. Also returns the columns with a row for each."""
    codes, count = np.zeros(len(columns[0].codes), np.int64), 1
    parts: list[NDArray[np.int64]] = []
    for column in columns:
        choices = len(column.values) + 1
        codes *= choices
        codes += column.codes
        codes += 1
        codes, seen = _renumber(codes, count * choices)
        before, last = np.divmod(seen, choices)
        parts, count = [*(part[before] for part in parts), last - 1], seen.size
    return codes, [column._replace(codes=part) for column, part in zip(columns, parts, strict=True)]


def _renumber(codes: NDArray[np.int64], bound: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each code's rank among those that occur, and those."""
    if bound > 4 * codes.size:  # too sparse to count
        ranks, seen = pd.factorize(codes, sort=True)
        return ranks, seen
    occurs = np.bincount(codes) > 0
    return (np.cumsum(occurs) - 1).take(codes), np.flatnonzero(occurs)


def join_labels(name: str, parts: list[Labels], counts: Any, notes: list[str]) -> Labels:
    """One column from its parts, with its values read and in order. It uses up `parts`.

    `counts` says how many rows of the source each of its rows stands for, if not one.
    """
    typed = any(part.typed for part in parts)
    orders = (part.order for part in parts if part.order is not None)
    order, words = max(orders, key=len, default=None), parts[-1].words
    starts = np.cumsum([0, *(len(part.values) for part in parts)])
    codes = np.concatenate(
        [np.where(p.codes < 0, -1, p.codes + at) for p, at in zip(parts, starts, strict=False)]
    )
    values = _end_to_end([part.values for part in parts])
    parts.clear()
    codes, values = _ranked(codes, values.astype(str) if typed else values)
    if typed:
        rows = np.bincount(codes + 1, counts, len(values) + 1)[1:]
        if (meanings := interpret(name, values, rows, notes)) is not values:
            codes, values = _ranked(codes, meanings)
    if order is not None:
        places = pd.Index(np.asarray(order)).drop_duplicates().get_indexer(values)
        if (places >= 0).all():  # or the parts have different categories, and so no one order
            codes, values = _recoded(codes, places.argsort().argsort()), values[places.argsort()]
        else:
            order = None
    return Labels(codes, _usual_type(values), typed, order, words)


def as_array(labels: Labels) -> Any:
    """The label of each row, as a pandas array."""
    values = labels.values.to_series()
    if values.dtype.kind in "biuf" and (labels.codes < 0).any():
        values = values.convert_dtypes()  # so that whole numbers stay whole beside a missing one
    return values.array.take(labels.codes, allow_fill=True)


def _end_to_end(parts: list[Any]) -> Any:
    parts = [part for part in parts if len(part)] or [pd.Index([], dtype=object)]
    # pandas would look for a common type, which might not hold them all exactly.
    if parts[0].dtype == object or len({part.dtype for part in parts}) > 1:
        return pd.Index(np.concatenate([part.astype(object) for part in parts]), dtype=object)
    return parts[0].append(parts[1:]) if parts[1:] else parts[0]


def _ranked(codes: NDArray[np.int64], values: Any) -> tuple[NDArray[np.int64], Any]:
    """The same rows, with each value once and in order."""
    if values.dtype == object:
        ranks, distinct = pd.factorize(values.to_numpy(), sort=True)
        return _recoded(codes, ranks), pd.Index(distinct, dtype=object)
    # Sorting holds long keys twice, where a hash table would hold them three or four times.
    order = values.argsort()
    order = order[~values.isna()[order]]
    values, ranks = values.take(order), np.full(len(values), -1)
    fresh = np.ones(len(values), bool)
    fresh[1:] = values.array[1:] != values.array[:-1]
    ranks[order] = fresh.cumsum() - 1
    return _recoded(codes, ranks), values if fresh.all() else values[fresh]


def _recoded(codes: NDArray[np.int64], numbers: NDArray[Any]) -> NDArray[np.int64]:
    return np.append(numbers, -1).astype(np.int64)[codes]


def _usual_type(values: Any) -> Any:
    """The same values in the type that they would have from any other container."""
    if values.dtype == _TEXT and values.inferred_type == "string":
        return values
    if values.dtype in (np.int64, np.float64):
        return values
    items = values.tolist()
    if values.inferred_type == "decimal":
        if all(item.is_finite() and item == int(item) for item in items):
            items = list(map(int, items))
        elif all(Decimal(repr(float(item))) == item for item in items):
            items = list(map(float, items))
    values = pd.Index(items, tupleize_cols=False)
    if values.inferred_type == "date":
        return values.astype("datetime64[us]")
    if isinstance(values, pd.DatetimeIndex) and not values.nanosecond.any():
        return values.as_unit("us")
    return values if values.tolist() == items else pd.Index(items, dtype=object)

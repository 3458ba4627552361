"""Reading the table that `assess_batch` returns."""

from datetime import date
from typing import Any

from fastgof._data.periods import FREQUENCIES

LEVEL = "total_level"  # how many of the last keys a row pools: 0 for a segment
_ALL = "(all)"


def check_batch(table: Any) -> None:
    if not {"score", "n", "events"} <= set(getattr(table, "columns", ())):
        raise ValueError("this takes the table that assess_batch returns")


def keys_of(table: Any) -> list[Any]:
    return list(table.columns[: table.columns.get_loc("score")])


def period_key(table: Any) -> Any:
    """The last key that holds periods or times, if any does."""
    kinds = {key: table[key].dtype for key in keys_of(table)}
    dated = [key for key, kind in kinds.items() if kind.name.startswith(("period", "datetime"))]
    return dated[-1] if dated else None


def at_level(table: Any, level: int | None = None) -> Any:
    """The rows that pool so many keys. By default the fewest: segments without their totals."""
    if LEVEL not in table:
        return table[: 0 if level else None]
    return table[table[LEVEL] == (table[LEVEL].min() if level is None else level)]


def status_marks(table: Any) -> dict[str, str]:
    """A numbered mark for each status but "ok", so that a table's cells stay short."""
    causes = [status for status in table["status"].unique() if status != "ok"]
    return {status: f"[{number}]" for number, status in enumerate(causes, 1)}


def key_words(key: Any) -> str:
    """A key's name for a reader, to whom "day:month" is the month."""
    period = str(key).rpartition(":")[2]
    return period if period in FREQUENCIES else str(key)


def label_text(label: Any) -> str:
    if getattr(label, "freqstr", None) == FREQUENCIES["week"]:
        return "{}-W{:02}".format(*date(label.year, label.month, label.day).isocalendar())
    return str(label).removesuffix(" 00:00:00")


def key_texts(table: Any) -> dict[Any, list[str]]:
    """Each key column as text."""
    keys, texts = keys_of(table), {}
    for at, key in enumerate(keys):
        labels = table[key].astype(object).where(table[key].notna(), "(missing)")
        if LEVEL in table:
            labels = labels.where(table[LEVEL] < len(keys) - at, _ALL)
        texts[key] = list(map(label_text, labels))
    return texts


def segment_names(table: Any) -> list[str]:
    """Each row's keys as one name."""
    rows = zip(*key_texts(table).values(), strict=True)
    names = ["All rows" if {*row} == {_ALL} else ", ".join(row) for row in rows]
    return names or ["All rows"] * len(table)

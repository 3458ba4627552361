"""Reading the table that `assess_batch` returns."""

from typing import Any

LEVEL = "total_level"  # how many of the last keys a row pools: 0 for a segment


def check_batch(table: Any) -> None:
    if not {"score", "n", "events"} <= set(getattr(table, "columns", ())):
        raise ValueError("this takes the table that assess_batch returns")


def keys_of(table: Any) -> list[Any]:
    return list(table.columns[: table.columns.get_loc("score")])


def at_level(table: Any, level: int = 0) -> Any:
    """The rows that pool so many keys: by default, the segments without their totals."""
    return table[table[LEVEL] == level] if LEVEL in table else table[: 0 if level else None]


def key_texts(table: Any) -> dict[Any, list[str]]:
    """Each key column as text."""
    keys, texts = keys_of(table), {}
    for at, key in enumerate(keys):
        labels = table[key].astype(object).where(table[key].notna(), "(missing)")
        if LEVEL in table:
            labels = labels.where(table[LEVEL] < len(keys) - at, "(all)")
        texts[key] = [str(label).removesuffix(" 00:00:00") for label in labels]
    return texts


def segment_names(table: Any) -> list[str]:
    """Each row's keys as one name."""
    names = [", ".join(row) for row in zip(*key_texts(table).values(), strict=True)]
    return names or ["all rows"] * len(table)

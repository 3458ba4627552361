"""Reading the table that `assess_batch` returns."""

from typing import Any


def check_batch(table: Any) -> None:
    if not {"score", "n", "events"} <= set(getattr(table, "columns", ())):
        raise ValueError("this takes the table that assess_batch returns")


def segment_names(table: Any) -> list[str]:
    """Each row's keys as one name."""
    keys = table.iloc[:, : table.columns.get_loc("score")]
    labels = keys.astype(object).where(keys.notna(), "(missing)").to_numpy()
    names = ([str(key).removesuffix(" 00:00:00") for key in row] for row in labels)
    return [", ".join(row) or "all rows" for row in names]

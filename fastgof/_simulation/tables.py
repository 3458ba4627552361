"""Choosing, naming and laying out the rows of a study's tables, for print, plots and reports."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastgof._errors import listed
from fastgof._results import data_frame, plain
from fastgof._simulation.expression import suggestion

GROUPING = ("groups", "rule")  # which only some tests have
# The headings that a study's tables have of their own, and so no factor may.
COLUMNS = (
    *("scenario", "n", "test", "measure", *GROUPING, "alpha", "replications", "failed", "note"),
    *("rejection_rate", "mc_se", "low", "high", "adjusted_rate", "adjusted_se", "cause", "count"),
    *("replicate", "statistic", "df", "pvalue", "value", "se", "versus", "difference"),
    *("mean", "sd", "mean_se", "true_value", "bias", "bias_se", "rmse", "coverage", "coverage_se"),
)
_MOST_ACROSS = 8
_WORDING = {
    "groups": "{} groups",
    "rule": "rule {}",
    "scenario": "{}",
    "test": "{}",
    "measure": "{}",
}


def frame_of(rows: Sequence[Mapping[str, Any]], keys: Iterable[str]) -> Any:
    columns: dict[str, Any] = {key: [row[key] for row in rows] for key in keys}
    if "groups" in columns:
        columns["groups"] = np.array(columns["groups"], object)  # whole numbers, "paul" or None
    return data_frame(columns)


def text_of(value: object) -> str:
    if value is None or value != value:
        return "-"
    value = plain(value)
    if isinstance(value, float):
        return f"{value:,.10g}"
    return f"{value:,}" if type(value) is int else str(value)


def describe(key: str, value: object) -> str:
    """A factor's level in words: "10 groups", or "n = 500"."""
    if (key, value) == ("groups", "paul"):
        return "Paul's groups"
    return _WORDING[key].format(text_of(value)) if key in _WORDING else f"{key} = {text_of(value)}"


def label(row: Mapping[str, Any], keys: Iterable[str]) -> str:
    return ", ".join(describe(key, row[key]) for key in keys if text_of(row[key]) != "-")


def check_keys(option: str, keys: Any, known: Sequence[str]) -> list[str]:
    chosen = list(dict.fromkeys([keys] if isinstance(keys, str) else keys))
    for key in chosen:
        if key not in known:
            raise ValueError(f"{option}: the study has no {key!r}{suggestion(str(key), known)}")
    return chosen


def select(table: Any, only: Mapping[str, Any]) -> Any:
    """The rows with these values, or with any in a list. Tests that have no groups always stay."""
    for key, wanted in only.items():
        check_keys(key, key, list(table))
        values = list(wanted) if np.ndim(wanted) else [wanted]
        if absent := [value for value in values if not (table[key] == value).any()]:
            raise ValueError(
                f"the study has no rows with {key}={absent[0]!r}; it has "
                f"{listed([text_of(value) for value in levels_of(table, key)])}"
            )
        table = table[table[key].isin(values) | (table[key].isna() & (key in GROUPING))]
    return table


def levels_of(table: Any, key: str) -> list[Any]:
    return list(dict.fromkeys(table[key].dropna().tolist()))


def varying(table: Any, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if len(levels_of(table, key)) > 1]


def widen(table: Any, factors: Sequence[str], across: Sequence[str], value: str) -> Any:
    """A column for each level of the factors `across`, and a row for each of the others'."""
    import pandas as pd

    name = "test" if "test" in table else "measure"
    in_name = [key for key in varying(table, GROUPING) if key not in across]
    names = [label(row, [name, *in_name]) for row in table.to_dict("records")]
    table = table.assign(**{name: names})
    down = [key for key in varying(table, factors) if key not in (*across, *in_name)]
    places, axes = [], []
    for keys in (down or ["n" if "n" not in across else "scenario"], list(across)):
        labels = list(table[keys].astype(object).fillna("-").itertuples(index=False, name=None))
        order = {item: at for at, item in enumerate(dict.fromkeys(labels))}
        places.append([order[item] for item in labels])
        index = pd.MultiIndex.from_tuples(list(order), names=keys)
        axes.append(index if keys[1:] else index.get_level_values(0))
    cells = np.full([len(axis) for axis in axes], np.nan)
    cells[tuple(places)] = table[value]
    return pd.DataFrame(cells, *axes)


def wide_cells(wide: Any, form: str) -> dict[str, list[str]]:
    """A wide table as columns of text, turned on its side if that makes it narrower."""
    if wide.index.nlevels == 1 and 1 < len(wide) < wide.shape[1] > _MOST_ACROSS:
        wide = wide.T
    rows = wide.index.to_frame(index=False)
    cells = {key: [text_of(value) for value in rows[key].tolist()] for key in rows}
    for heading, values in wide.items():
        cells[text_of(heading) + " " * (heading in rows)] = [
            "-" if value != value else format(value, form) for value in values
        ]
    return cells

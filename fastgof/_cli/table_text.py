"""A batch's table for a terminal: as much as fits, and then in several panels."""

import shutil
import textwrap
from typing import Any

from fastgof._batch.naming import LEVEL, key_texts, status_marks

Cells = dict[Any, list[str]]

_FOR_PROGRAMS = ("log_pvalue", "_pvalue_chi2", "_sample")
_DETAILS = ("_low", "_high", "_statistic", "_df", "_pvalue_adjusted")
_GAP = "  "


def table_text(table: Any) -> str:
    width = shutil.get_terminal_size((120, 0)).columns
    names = key_texts(table) | {"score": list(map(str, table["score"]))}
    unsaid = {*names, LEVEL, "status", *["dropped"] * (not table["dropped"].any())}
    figures = {
        name: _cells(table[name])
        for name in table.columns
        if name not in unsaid and not name.endswith(_FOR_PROGRAMS)
    }
    marks = status_marks(table)
    figures["status"] = [marks.get(status, status) for status in table["status"]]
    notes = [f"{mark} {status}" for status, mark in marks.items()]
    if _width(names | figures) > width:
        main = {name: cells for name, cells in figures.items() if not name.endswith(_DETAILS)}
        if len(main) < len(figures):
            notes.append("Limits, statistics and other details are in --format csv or json.")
        figures = main
    panels: list[Cells] = []
    for name, cells in figures.items():
        if not panels or _width(panels[-1] | {name: cells}) > width:
            panels.append(dict(names))
        panels[-1][name] = cells
    foot = "\n".join(textwrap.fill(note, width, subsequent_indent="    ") for note in notes)
    return "\n\n".join(filter(None, [*map(_laid_out, panels), foot]))


def _cells(column: Any) -> list[str]:
    def spelled(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if 1000 <= value < 1e16 else f"{value:.4g}"
        return str(value)

    return [*column.astype(object).map(spelled).where(column.notna(), "-")]


def _widths(columns: Cells) -> list[int]:
    return [max(len(str(name)), *map(len, cells)) for name, cells in columns.items()]


def _width(columns: Cells) -> int:
    return sum(_widths(columns)) + len(_GAP) * (len(columns) - 1)


def _laid_out(columns: Cells) -> str:
    widths, rows = _widths(columns), [map(str, columns), *zip(*columns.values(), strict=True)]
    return "\n".join(_GAP.join(map(str.rjust, row, widths)) for row in rows)

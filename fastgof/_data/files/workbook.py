"""Excel and OpenDocument workbooks. A sheet is written out as CSV, and then read like any other."""

import csv
import datetime
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from fastgof._data.files import layout, numbers
from fastgof._data.files.delimited import DelimitedFile
from fastgof._data.files.query import Session
from fastgof._data.source import fold, listing


class Workbook(DelimitedFile):
    unit = "row"

    def __init__(self, path: Path, name: str, session: Session, expected: Sequence[str]) -> None:
        sheets = _read_sheets(path, name)
        sheet = _choose(sheets, session.options.sheet, expected, name)
        copy = session.scratch / "sheet.csv"
        with copy.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(sheets[sheet])
        self.rows = sheets[sheet]
        super().__init__(copy, f"sheet {sheet!r} in {name}", session, expected)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        numbered = islice(enumerate(self.rows, 1), len(self.layout.above) + 1, None)
        return ((number, row) for number, row in numbered if not layout.is_blank(row))

    def _encoding(self) -> str:
        return "utf-8"

    def _delimiter(self) -> str:
        return ","

    def _notation(self, position: int) -> numbers.Notation:
        return numbers.Notation(".")


def _read_sheets(path: Path, name: str) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    can_merge = path.suffix.lower() != ".ods"
    sheets = {}
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for title in book.sheet_names:
                sheet = book.get_sheet_by_name(title, load_merged_cells=can_merge)
                rows = [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                # A cell that is merged downwards, as a site's name often is, belongs to each row.
                for (top, left), (bottom, _) in sheet.merged_cell_ranges if can_merge else ():
                    for row in rows[top + 1 : bottom + 1]:
                        row[left : left + 1] = rows[top][left : left + 1]
                sheets[title] = rows
    except CalamineError as error:
        raise ValueError(
            f"cannot read {name} as a workbook ({error}); if it is a zip archive, unpack it"
        ) from None
    return sheets


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime.date) else str(cell)


def _choose(
    sheets: dict[str, list[list[str]]], asked: str | None, expected: Sequence[str], name: str
) -> str:
    """The sheet asked for, or else the only one that has the columns."""
    if asked is not None:
        for sheet in sheets:
            if fold(sheet) == fold(str(asked)):
                return sheet
        raise ValueError(f"{name} has no sheet {asked!r}; its sheets are {listing(list(sheets))}")
    matches = {
        sheet: max((layout.count_matches(row, expected) for row in rows[:200]), default=-1)
        for sheet, rows in sheets.items()
    }
    complete = [sheet for sheet in sheets if matches[sheet] == len(set(map(fold, expected)))]
    if len(complete) > 1:
        raise ValueError(
            f"sheets {listing(complete)} in {name} each have these columns; choose one with sheet="
        )
    return max(matches, key=matches.__getitem__)

"""Excel and OpenDocument workbooks. A sheet's cells are read like the fields of a CSV file."""

import datetime
import zipfile
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from fastgof._data.files.file import File, Reader
from fastgof._data.files.layout import HEADER_WITHIN, Layout, count_matches, find_header, is_blank
from fastgof._data.files.sheet_xml import Merge, inspect_sheet
from fastgof._data.source import Chunk, Columns, fold, listing
from fastgof._data.totals import check_last_row
from fastgof._errors import InputError, Option, Row


class Workbook(Reader):
    def __init__(self, file: File, expected: Sequence[str]) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with file.open() as data, CalamineWorkbook.from_filelike(data) as book:
                title = _choose(book, file, expected)
                merges, self.uncomputed = inspect_sheet(data, title)
                sheet = book.get_sheet_by_name(title, load_merged_cells=merges is None)
                merges = sheet.merged_cell_ranges if merges is None else merges
                rows = _rows(sheet) or [[]]
        except (CalamineError, OSError, zipfile.BadZipFile, ParseError, KeyError) as error:
            raise ValueError(
                f"cannot read {file.name} as a workbook ({error}); unpack it if it is an archive"
            ) from None
        top = _unmerge(rows, merges, find_header({"": rows}, expected)[1])
        name = f"sheet {title!r} in {file.name}"
        self.layout = Layout(file, name, "row", "", rows[:top], rows[top], rows[top + 1 :])

    def names(self) -> list[str]:
        return self.layout.names()

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        layout, positions = self.layout, self.layout.positions(columns)
        first, names = len(layout.above) + 1, {at: name for name, at in positions.items()}
        for row, column in self.uncomputed:
            if row >= first and column in names:
                raise InputError(
                    Row(row - first, layout.place(row + 1)),
                    f" has a formula with no stored value in column {names[column]!r}; open the "
                    "workbook in a spreadsheet program, recalculate it and save it",
                    code="formula",
                )
        numbered = enumerate(layout.below, first + 1)
        records = [(layout.place(line), row) for line, row in numbered if not is_blank(row)]
        if records:
            check_last_row(records[-1][1], len(records) - 1, lambda: iter(records))
        converter = layout.converter(columns, positions, lambda row: records[row][0])
        for start in range(0, len(records), rows):
            run = [row for _, row in records[start : start + rows]]
            arrays = {name: pa.array([row[at] for row in run]) for name, at in positions.items()}
            yield converter.chunk(arrays, start)


def _rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    return [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False, nrows=most)]


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime.date) else str(cell)


def _unmerge(rows: list[list[str]], merges: list[Merge], header: int) -> int:
    """Copy each merged cell to all that it covers. Returns the header's row, which may move."""
    merges = [(a, b) for a, b in merges if a[0] < len(rows) and a[1] < len(rows[0])]
    # A name that is merged downwards stands beside a second row of names.
    ends = [
        bottom for (top, left), (bottom, _) in merges if top <= header <= bottom and rows[top][left]
    ]
    header = min(max([header, *ends]), len(rows) - 1)
    # A column that is covered in every row only makes its neighbour wider.
    in_use = {i for row in rows[header + 1 :] for i, cell in enumerate(row) if cell}
    for (top, left), (bottom, right) in merges:
        covered = [left, *in_use.intersection(range(left, right + 1))] if bottom >= header else []
        for row in rows[max(top, header) : bottom + 1]:
            for column in covered:
                row[column] = rows[top][left]
    return header


def _choose(book: Any, file: File, expected: Sequence[str]) -> str:
    """The sheet asked for, or else the only one that has the columns."""
    from python_calamine import SheetTypeEnum

    titles: list[str] = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    asked = file.options.sheet
    chosen = [title for title in titles if asked is None or fold(title) == fold(str(asked))]
    if not chosen:
        raise ValueError(f"{file.name} has no sheet {asked!r}; its sheets are {listing(titles)}")
    if len(chosen) == 1:
        return chosen[0]
    matches = {}
    for title in chosen:
        rows = _rows(book.get_sheet_by_name(title, load_merged_cells=False), HEADER_WITHIN)
        # Two rows at a time, since a merged header is spread over them.
        heads = map(list.__add__, rows, [*rows[1:], []])
        matches[title] = max((count_matches(head, expected) for head in heads), default=-1)
    complete = [title for title in chosen if matches[title] == len(set(map(fold, expected)))]
    if len(complete) > 1:
        cause = (
            f"sheets {listing(complete)} in {file.name} each have these columns; choose one with "
        )
        raise InputError(cause, Option("sheet"), code="sheet")
    return max(matches, key=matches.__getitem__)

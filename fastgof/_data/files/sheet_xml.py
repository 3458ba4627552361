"""What calamine leaves unsaid: formulas never computed, and an .ods file's merged cells."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

Cell = tuple[int, int]  # row and column, from 0
Merge = tuple[Cell, Cell]  # first and last

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


def inspect_sheet(data: IO[bytes], title: str) -> tuple[list[Merge] | None, list[Cell]]:
    """The merged cells, or None if calamine knows them; and the formulas with no stored value."""
    if zipfile.is_zipfile(data):
        with zipfile.ZipFile(data) as book:
            if "content.xml" in book.namelist():
                return _inspect_ods(book.read("content.xml"), title)
            if "xl/workbook.xml" in book.namelist():
                return None, list(_uncomputed_in_xlsx(book, title))
    return None, []


def _uncomputed_in_xlsx(book: zipfile.ZipFile, title: str) -> Iterator[Cell]:
    contents = ElementTree.fromstring(book.read("xl/workbook.xml"))
    sheet = next(s for s in contents.iterfind(".//{*}sheet") if s.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    target = next(part.attrib["Target"] for part in links if part.get("Id") == link)
    xml = book.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"[<:]f[ >/]", xml):
        return
    formulas, row = {}, -1
    for line in ElementTree.fromstring(xml).iterfind(".//{*}row"):
        row, column = int(line.get("r", row + 2)) - 1, -1
        for cell in line:
            letters = cell.get("r", "").rstrip("0123456789")[::-1]
            number = sum((ord(letter) - 64) * 26**i for i, letter in enumerate(letters))
            column = number - 1 if letters else column + 1
            if cell.find("{*}f") is not None:
                is_text = cell.get("t") in ("str", "inlineStr")  # which may well be empty
                formulas[row, column] = cell.findtext("{*}v") or ("text" if is_text else None)
    # Some libraries store 0 for every formula, and ask whoever opens the file to compute it.
    to_compute = any(
        c.get("fullCalcOnLoad") in ("1", "true") for c in contents.iterfind("{*}calcPr")
    )
    placeholders = to_compute and set(formulas.values()) <= {"0", None}
    yield from (cell for cell, value in formulas.items() if value is None or placeholders)


def _inspect_ods(xml: bytes, title: str) -> tuple[list[Merge], list[Cell]]:
    merges: list[Merge] = []
    uncomputed: list[Cell] = []
    if not re.search(rb"-spanned=|:formula=", xml):
        return merges, uncomputed
    tables = ElementTree.fromstring(xml).iter(f"{_TABLE}table")
    table, row = next(t for t in tables if t.get(f"{_TABLE}name") == title), 0
    for line in table.iter(f"{_TABLE}table-row"):
        column, rows = 0, range(row, row + _number(line, "rows-repeated"))
        for cell in line:
            down, across = _number(cell, "rows-spanned") - 1, _number(cell, "columns-spanned") - 1
            if down or across:
                merges += [((top, column), (top + down, column + across)) for top in rows]
            columns = range(column, column + _number(cell, "columns-repeated"))
            if cell.get(f"{_TABLE}formula") and not (cell.get(f"{_OFFICE}value-type") or len(cell)):
                uncomputed += [(row, each) for each in columns]
            column = columns.stop
        row = rows.stop
    return merges, uncomputed


def _number(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))

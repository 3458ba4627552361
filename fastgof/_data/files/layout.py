"""Where the table is in a file of text: its delimiter, its header, its decimal mark."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from fastgof._data.files.numbers import Notation, decimal_marks, looks_numeric
from fastgof._data.source import find_column, fold

HEAD_LINES = 1000
_DELIMITERS = ",;\t| "
_HEADER_WITHIN = 200
_TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    above: list[list[str]]
    header: list[str]
    below: list[list[str]]
    """The first rows of data."""

    @property
    def width(self) -> int:
        """The number of fields up to the last one that has a name."""
        return max((i + 1 for i, name in enumerate(self.header) if name.strip()), default=0)

    def notation(self, position: int) -> Notation:
        """A column's decimal mark shows in its own cells or, failing that, in its neighbours'."""
        marks = decimal_marks(row[position] for row in self.below if position < len(row))
        marks = marks or decimal_marks(cell for row in self.below for cell in row)
        if len(marks) == 1:
            return Notation.with_decimal(marks.pop())
        return Notation("" if marks or self.delimiter == ";" else ".")


def split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> "csv.Reader":  # type: ignore[name-defined]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def count_matches(row: Iterable[str], expected: Sequence[str]) -> int:
    return len({fold(str(name)) for name in expected}.intersection(map(fold, row)))


def find_layout(lines: list[str], expected: Sequence[str], delimiter: str | None) -> Layout:
    """The header is the first row that names the most expected columns, under any delimiter."""
    best, chosen = (-1, False, 0), (",", 0)
    for candidate in delimiter or _DELIMITERS:
        rows = list(islice(split(lines, candidate), _HEADER_WITHIN))
        widths = Counter(len(row) for row in rows if not is_blank(row))
        usual = max(widths, key=widths.__getitem__, default=0)
        for position, row in enumerate(rows):
            # Spaces part the words of any title, so they count only if they fit perfectly.
            matches = count_matches(row, expected)
            if candidate == " " != delimiter and (matches < len(expected) or not expected):
                continue
            named = sum(map(bool, row))
            merit = (matches, len(row) >= usual > 1 and 2 * named > usual, min(named, 2))
            if merit > best:
                best, chosen = merit, (candidate, position)
    candidate, position = chosen
    rows = list(split(lines, candidate))
    return Layout(candidate, rows[:position], rows[position], rows[position + 1 :])


def check_nothing_above(layout: Layout, numbers: Sequence[str], source: str) -> None:
    """Refuse to skip, as a title, what looks like a row of data."""
    positions = [find_column(name, layout.header, source) for name in numbers]
    for line, row in enumerate(layout.above, 1):
        if positions and len(row) >= layout.width and all(looks_numeric(row[i]) for i in positions):
            raise ValueError(
                f"line {line} of {source} looks like data, but is above the header on line "
                f"{len(layout.above) + 1}; move the header to the top"
            )


def check_no_total(layout: Layout, source: str) -> None:
    """Refuse a last row of totals, which would count every subject twice."""
    firsts = {
        line: fold(next(filter(str.strip, row))).rstrip(":")
        for line, row in enumerate(layout.below, len(layout.above) + 2)
        if not is_blank(row)
    }
    totals = [line for line, first in firsts.items() if first in _TOTALS]
    if totals and totals == [max(firsts)]:
        raise ValueError(f"line {totals[0]} of {source} is a row of totals; delete it")

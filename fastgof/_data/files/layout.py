"""Where the table is among rows of text: its delimiter, its header, its decimal mark."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from fastgof._data.arrow import Converter
from fastgof._data.files.file import File
from fastgof._data.numerals import Notation, decimal_marks, looks_numeric
from fastgof._data.source import Columns, Locate, find_column, fold

HEAD_LINES = 1000
HEADER_WITHIN = 200


@dataclass(frozen=True)
class Layout:
    file: File
    name: str
    unit: str
    """What its rows are called: "line" or "row"."""
    delimiter: str
    above: list[list[str]]
    header: list[str]
    below: list[list[str]]
    """The first rows of data."""

    @cached_property
    def width(self) -> int:
        """The number of fields up to the last one that has a name."""
        return max((i + 1 for i, name in enumerate(self.header) if name.strip()), default=0)

    def names(self) -> list[str]:
        return [name.strip() for name in self.header if name.strip()]

    def place(self, line: int) -> str:
        return f"{self.unit} {line} of {self.name}"

    def positions(self, columns: Columns) -> dict[str, int]:
        """Where the columns are. Refuses to skip, as a title, what looks like a row of data."""
        found = {n: find_column(n, self.header[: self.width], self.name) for n in columns.names}
        numeric = [found[name] for name in columns.numbers]
        header = self.place(len(self.above) + 1)
        for line, row in enumerate(self.above, 1):
            if numeric and len(row) >= self.width and all(looks_numeric(row[i]) for i in numeric):
                raise ValueError(
                    f"{self.place(line)} looks like data, but is above the header on {self.unit} "
                    f"{len(self.above) + 1}; move the header to the top"
                )
        note = f"the header is {header}; what is above it was skipped"
        if not all(map(is_blank, self.above)) and note not in self.file.notes:
            self.file.notes.append(note)
        return found

    def converter(self, columns: Columns, positions: dict[str, int], locate: Locate) -> Converter:
        notations = {name: self._notation(positions[name]) for name in columns.numbers}
        return Converter(columns, self.name, locate, notations, typed=columns.names)

    def _notation(self, position: int) -> Notation:
        """A column's decimal mark shows in its own cells or, failing that, in its neighbours'."""
        if not self.delimiter:  # a sheet's numbers, which we have written out ourselves
            return Notation(".")
        if self.file.options.decimal:
            return Notation.with_decimal(self.file.options.decimal)
        if len(marks := self._all_marks) > 1:
            own = [row[position] for row in self.below if position < len(row)]
            marks = decimal_marks(own) or marks
        if len(marks) == 1:
            return Notation.with_decimal(*marks)
        return Notation("" if marks or self.delimiter == ";" else ".")

    @cached_property
    def _all_marks(self) -> set[str]:
        return decimal_marks([*chain.from_iterable(self.below)])


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def count_matches(row: Iterable[str], expected: Sequence[str]) -> int:
    return len({fold(str(name)) for name in expected}.intersection(map(fold, row)))


def find_header(
    splits: Mapping[str, Iterable[list[str]]], expected: Sequence[str]
) -> tuple[str, int]:
    """The delimiter, and the position of the first row that names the most expected columns."""
    best, chosen = (-1, False, 0), (next(iter(splits)), 0)
    perfect = len({fold(str(name)) for name in expected}), True, 2
    for delimiter, split in splits.items():
        rows = list(islice(split, HEADER_WITHIN))
        widths = Counter(len(row) for row in rows if not is_blank(row))
        usual = max(widths, key=widths.__getitem__, default=0)
        for position, row in enumerate(rows):
            # Spaces part the words of any title, so they count only if they fit perfectly.
            matches = count_matches(row, expected)
            if delimiter == " " and len(splits) > 1 and (matches < len(expected) or not expected):
                continue
            named = sum(map(bool, row))
            merit = (matches, len(row) >= usual > 1 and 2 * named > usual, min(named, 2))
            if merit > best:
                best, chosen = merit, (delimiter, position)
            if best == perfect:
                return chosen
    return chosen

"""A source of rows, which can be read by column name, a chunk at a time."""

import difflib
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._errors import InputError, Option, Row

MISSING_MARKS = ("", ".", "na", "n/a", "#n/a", "<na>", "nan", "null")

_NAMES_SHOWN = 12

Locate = Callable[[int], str]
"""Words for where a row is, such as "line 7 of scores.csv"."""


class Labels(NamedTuple):
    """A column of labels, as positions among its distinct values. Missing is -1."""

    codes: NDArray[np.integer[Any]]
    values: Any
    """A pandas Index of the values that occur."""
    typed: bool = False
    """Typed text, in which spaces, letter case and marks such as NA have yet to be read."""
    order: Any = None
    """The categories in their own order, if they have one: an Index or an Arrow array."""
    words: Mapping[Any, str] | None = None
    """The label of each code, if the file stores codes with value labels."""


@dataclass(frozen=True)
class Columns:
    """The columns that a job needs, by how each is to be read."""

    numbers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numbers, *self.labels]))

    def with_labels(self, name: str) -> "Columns":
        """The same columns, but with this one read as labels."""
        numbers = tuple(other for other in self.numbers if other != name)
        return Columns(numbers, tuple(dict.fromkeys([*self.labels, name])))


@dataclass(frozen=True)
class Chunk:
    """A run of rows. Among the numbers, missing is NaN."""

    numbers: dict[str, NDArray[Any]]
    labels: dict[str, Labels]
    start: int
    """The position of its first row in its frame or file, which is what `locate` takes."""
    locate: Locate

    @property
    def size(self) -> int:
        return len([*self.numbers.values(), *(column.codes for column in self.labels.values())][0])

    def part(self, rows: slice) -> "Chunk":
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        labels = {name: own._replace(codes=own.codes[rows]) for name, own in self.labels.items()}
        return Chunk(numbers, labels, self.start + rows.start, self.locate)

    def row(self, position: int) -> Row:
        """One of its rows, for a message."""
        return Row(self.start + position, self.locate(self.start + position))


class RowSource(ABC):
    """Rows in a frame or in files."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    @abstractmethod
    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        """Yield every row, in order, about `rows` at a time."""

    @abstractmethod
    def names(self, expected: Sequence[str]) -> list[str]:
        """Every column's name. The `expected` ones help to find a file's header."""

    def factors(self) -> list[str]:
        """The columns whose type shows, before any row is read, that they are not numbers."""
        return []

    def words(self, columns: Columns) -> list[str]:
        """Some that a glance shows cannot be read as numbers, which saves trying to."""
        return []

    def cells(self, row: int, columns: Columns, rows: int) -> Iterator[Any]:
        """What one row holds in any column. This reads the source again for each, so is slow."""
        for name in self.names(columns.names):
            position = row
            with suppress(ValueError):  # the column holds no labels, or shares its name
                for chunk in self.read(columns.with_labels(name), rows):
                    if position < chunk.size:
                        if (code := chunk.labels[name].codes[position]) >= 0:
                            yield chunk.labels[name].values[code]
                        break
                    position -= chunk.size


class NotANumberError(InputError):
    """A column that should hold numbers holds something else: `found`, in the chunk at fault."""

    others: Sequence["NotANumberError"] = ()  # of later columns, which saves reading it for each

    def __init__(self, *parts: str | Row | Option, column: str = "", found: Any = None) -> None:
        super().__init__(*parts, code="not_a_number")
        self.column, self.found = column, found


@contextmanager
def placing_rows(locate: Locate, position: Callable[[int], int] = int) -> Iterator[None]:
    """Checks of arrays name a row by its index. Say instead where it is in the source."""
    try:
        yield
    except InputError as error:
        error.args = tuple(
            Row(position(part.position)) if isinstance(part, Row) else part for part in error.args
        )
        error.placed(locate)
        raise


def trim(text: str) -> str:
    """Text without stray spaces, and with its accents in one standard form."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\0", "").split()))


def fold(text: str) -> str:
    """What is left of a name or label when spaces and letter case do not count."""
    return trim(text).casefold()


def find_column(name: str, names: Sequence[Any], source: str) -> int:
    """The position of a column. An exact match wins; otherwise spaces and case do not count."""
    matches = [i for i, other in enumerate(names) if other == name]
    matches = matches or [i for i, other in enumerate(names) if fold(str(other)) == fold(str(name))]
    if len(matches) == 1:
        return matches[0]
    if matches:
        positions = " and ".join(str(i + 1) for i in matches)
        raise ValueError(f"columns {positions} of {source} are all named {name!r}; rename one")
    spellings = {fold(str(other)): str(other) for other in names}
    if nearest := difflib.get_close_matches(fold(str(name)), spellings):
        hint = "did you mean " + " or ".join(repr(spellings[key]) for key in nearest) + "?"
    else:
        hint = "its columns are " + listing(names)
    raise ValueError(f"{source} has no column {name!r}; {hint}")


def listing(values: Sequence[Any]) -> str:
    """The first few values, for a message."""
    shown = ", ".join(f"{value!r:.60}" for value in values[:_NAMES_SHOWN])
    return shown + (f" and {len(values) - _NAMES_SHOWN} more" if len(values) > _NAMES_SHOWN else "")

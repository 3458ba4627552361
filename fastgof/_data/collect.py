"""Some columns of a source: how each is to be read, and all of them in one pandas DataFrame."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastgof._data.columns import as_floats
from fastgof._data.formula.formula import Formula
from fastgof._data.keys import as_array, join_labels
from fastgof._data.numerals import looks_numeric
from fastgof._data.source import Chunk, Columns, Labels, Locate, NotANumberError, RowSource
from fastgof._data.totals import without_totals

_CHUNK_ROWS = 1 << 20


class Collected(NamedTuple):
    frame: Any
    locate: Locate
    labels: dict[str, Labels]


class Opened(RowSource):
    """A source whose first rows, up to `room` of them, are held. If that is all, it is read once.

    They show which of the `columns` that should be numbers are words, and so labels after all.
    """

    def __init__(
        self,
        source: RowSource,
        columns: Columns,
        trials: str | None,
        rows: int = _CHUNK_ROWS,
        room: float = math.inf,
    ) -> None:
        self.source, self.notes = source, source.notes
        self._failures: dict[str, NotANumberError | None] = dict.fromkeys(source.words(columns))
        self.columns, self._rows = reduce(Columns.with_labels, self._failures, columns), rows
        while True:
            try:
                self._open(without_totals(source, self.columns, rows, trials), room)
                break
            except NotANumberError as first:
                for error in (first, *first.others):
                    self._failures[error.column] = error
                    self.columns = self.columns.with_labels(error.column)
        if not self.head:
            raise ValueError("the file has a header but no rows of data")

    def _open(self, chunks: Iterator[Chunk], room: float) -> None:
        self.head, self.is_whole, self._rest = deque[Chunk](), False, chunks
        for chunk in chunks:
            self.head.append(chunk)
            if (room := room - chunk.size) < 0:
                return
        self.is_whole = True

    def names(self, expected: Sequence[str]) -> list[str]:
        return self.source.names(expected)

    def cells(self, row: int, columns: Columns, rows: int) -> Iterator[Any]:
        return self.source.cells(row, columns, rows)

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        if self.is_whole:
            yield from self.head
        elif self.head:  # the first reading goes on from where it stopped
            while self.head:
                yield self.head.popleft()
            yield from self._rest
        else:
            yield from self.source.read(columns, rows)

    def check_numbers(self, name: str) -> None:
        """Refuse a column that should have been numbers and was not."""
        if failure := self._failures.get(name):
            raise failure
        if name in self._failures:  # seen at a glance: reading it as numbers will say where
            others = tuple(other for other in self.columns.names if other != name)
            deque(self.source.read(Columns((name,), others), self._rows), 0)

    def check_words(self, name: str, column: Labels, counts: Any = None) -> None:
        """One bad cell among numbers is an error: it must not make age a factor of 60 levels."""
        if name in self._failures and len(column.values):
            numeric = [looks_numeric(str(value)) for value in column.values]
            rows = np.bincount(column.codes + 1, counts, len(numeric) + 1)[1:]
            if 2 * rows[numeric].sum() >= rows.sum():
                self.check_numbers(name)

    def collect(self, formula: Formula | None = None) -> Collected:
        """The rows that are held. Text that the `formula` uses only as factors stays as codes."""
        chunks, columns = list(self.head), self.columns
        data: dict[str, Any] = {
            name: np.concatenate([as_floats(name, chunk.numbers[name]) for chunk in chunks])
            for name in columns.numbers
        }
        joined = {
            name: join_labels(name, [chunk.labels[name] for chunk in chunks], None, self.notes)
            for name in columns.labels
        }
        values = data | {name: column.values for name, column in joined.items()}
        factors = formula.factors_in(formula.used(values)) if formula else set()
        for name, column in joined.items():
            self.check_words(name, column)
            as_factor = name in factors and column.values.inferred_type == "string"
            data[name] = as_variable(column, as_factor=as_factor)
        starts = np.cumsum([0, *(chunk.size for chunk in chunks)])
        places = [(chunk.start, chunk.locate) for chunk in chunks]

        def locate(row: int) -> str:
            which = int(starts.searchsorted(row, "right")) - 1
            start, place = places[which]
            return place(start + row - int(starts[which]))

        return Collected(pd.DataFrame(data, copy=False), locate, joined)


def as_variable(column: Labels, *, as_factor: bool = False) -> Any:
    """The label of each row, as a formula is to see it."""
    if column.typed and column.values.inferred_type.startswith("datetime"):
        column = column._replace(values=column.values.astype(str))  # a factor, as words are
    if as_factor or column.order is not None:
        return pd.Categorical.from_codes(column.codes, column.values)
    return as_array(column)


def columns_to_read(
    source: RowSource, numbers: Sequence[str], labels: Sequence[str], variables: Sequence[str]
) -> Columns:
    """Each column once: as labels if it is among those, or is a variable whose type says so."""
    typed = source.factors()
    labels = [*labels, *(name for name in variables if name in typed)]
    return Columns(
        tuple(name for name in dict.fromkeys(numbers) if name not in labels),
        tuple(dict.fromkeys(labels)),
    )


def collect_frame(
    source: RowSource,
    numbers: Sequence[str],
    labels: Sequence[str],
    trials: str | None = None,
    formula: Formula | None = None,
) -> Collected:
    """Read `labels` as labels, and `numbers` as numbers unless they turn out to be words."""
    if not isinstance(source, Opened):
        source = Opened(source, columns_to_read(source, numbers, labels, ()), trials)
    return source.collect(formula)

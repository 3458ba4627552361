"""CSV, TSV and their kin, plain or gzipped, in one pass and a block of lines at a time.

Python's `csv` module says what the lines mean. A block that is regular, as nearly all are, means
the same to Arrow, which splits it far faster.
"""

import csv
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from typing import IO, Any

import pyarrow as pa

from fastgof._data.arrow import Converter
from fastgof._data.files.blocks import Block, BlockReader
from fastgof._data.files.file import ENCODING_SAMPLE, FIRST_CELLS, File, Reader
from fastgof._data.files.layout import HEAD_LINES, Layout, find_header, is_blank
from fastgof._data.source import Chunk, Columns
from fastgof._data.totals import check_last_row
from fastgof._errors import InputError, Row

_DELIMITERS = ",;\t| "
_LONGEST_FIELD = 1 << 26
_TAIL = 1 << 16  # characters in which to find a block's last line

Record = tuple[int, list[str]]  # the line that a row starts on, and its fields


class DelimitedFile(Reader):
    def __init__(self, file: File, expected: Sequence[str]) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
        self.file = file
        with self._bytes() as data:
            file.text_encoding = file.text_encoding or file.encoding(data.read(ENCODING_SAMPLE))
        with self._text() as text:
            lines = list(islice(text, HEAD_LINES))
            if is_blank(lines):
                raise ValueError(f"{file.name} is empty")
            marks = file.options.delimiter or _DELIMITERS
            mark, top = find_header({mark: _split(lines, mark) for mark in marks}, expected)
            rows = list(_split(lines, mark))
        self.layout = Layout(file, file.name, "line", mark, rows[:top], rows[top], rows[top + 1 :])
        self._starts: list[tuple[int, int]] = []  # the first row and line of each block read so far

    def names(self) -> list[str]:
        return self.layout.names()

    def first_cells(self, columns: Columns) -> dict[str, list[str]]:
        rows = [row for row in self.layout.below[:FIRST_CELLS] if len(row) >= self.layout.width]
        return {n: [row[at] for row in rows] for n, at in self.layout.positions(columns).items()}

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        positions = self.layout.positions(columns)
        converter = self.layout.converter(columns, positions, self._locate)
        # One block behind, so that a row of totals is named as such and not as a bad outcome.
        for (start, arrays), _ in pairwise(
            chain(self._arrays(converter, positions, rows), [(0, {})])
        ):
            for at in range(0, len(arrays[columns.names[0]]), rows):
                yield converter.chunk({n: a[at : at + rows] for n, a in arrays.items()}, start + at)

    def _arrays(
        self, converter: Converter, positions: dict[str, int], rows: int
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """The position of each block's first row, and its columns."""
        start, last = 0, list[str]()
        with self._text() as text:
            line = self._skip_header(text)
            blocks = BlockReader(self.layout, converter, positions).read(text, rows, line)
            for block in blocks:
                self._starts.append((start, block.first))
                arrays = block.arrays
                if arrays is None:
                    cells: dict[str, list[str]] = {name: [] for name in positions}
                    for _, last in self._block_records(block, blocks, start):
                        for name, position in positions.items():
                            cells[name].append(last[position])
                    arrays = {name: pa.array(cells[name], pa.large_string()) for name in cells}
                elif tail := block.text[-_TAIL:].rstrip("\n").rpartition("\n")[2]:
                    last = next(_split([tail], self.layout.delimiter))
                yield start, arrays
                start += len(next(iter(arrays.values())))
        check_last_row(last, start - 1, lambda: self._placed_records(0))

    def _block_records(self, block: Block, later: Iterator[Block], row: int) -> Iterator[Record]:
        """The rows of a block, and of any later ones that a quoted field runs on into."""
        end = block.end

        def lines() -> Iterator[str]:
            nonlocal end
            for part in chain([block], later):
                end = part.end
                yield from io.StringIO(part.text)

        for line, following, fields in self._records(lines(), block.first, row):
            if fields:
                yield line, fields
            if following >= end:
                return

    def _records(
        self, lines: Iterable[str], first: int, row: int
    ) -> Iterator[tuple[int, int, list[str]]]:
        """Each record's first line, the line after it, and its fields unless it is blank."""
        reader, line = _split(lines, self.layout.delimiter, strict=True), first
        fewest, most = self.layout.width, len(self.layout.header)
        try:
            for fields in reader:
                if is_blank(fields):
                    fields = []
                elif len(fields) < fewest or not is_blank(fields[most:]):
                    raise self._ragged(Row(row, self.layout.place(line)), len(fields))
                yield line, (line := first + reader.line_num), fields
                row += bool(fields)
        except csv.Error as error:
            raise InputError(
                Row(row, self.layout.place(line)),
                f" has a quotation mark that is not closed where its field ends ({error}); "
                "close it, and double any that is part of the text",
                code="quotation_mark",
            ) from None

    def _skip_header(self, text: IO[str]) -> int:
        """Returns the number of the next line."""
        titles = _split(text, self.layout.delimiter)
        list(islice(titles, len(self.layout.above)))
        return next(self._records(text, titles.line_num + 1, 0))[1]

    def _placed_records(self, row: int) -> Iterator[tuple[str, list[str]]]:
        """The rows from this one on, read again from the start of its block."""
        start, first = max(pair for pair in self._starts if pair[0] <= row)
        with self._text() as text:
            records = self._records(islice(text, first - 1, None), first, start)
            placed = ((self.layout.place(line), fields) for line, _, fields in records if fields)
            yield from islice(placed, row - start, None)

    def _locate(self, row: int) -> str:
        return next(self._placed_records(row))[0]

    def _ragged(self, row: Row, fields: int) -> InputError:
        width, remedy = self.layout.width, "complete or delete it"
        if fields > width:
            remedy = f"put quotation marks around any value that contains {self.layout.delimiter!r}"
        if fields == width + 1 and row.position == 0:
            remedy += ", or if R wrote it with row names, write it with row.names = FALSE"
        cause = f" has {fields} field{'s' * (fields > 1)}, but the header has {width}; {remedy}"
        return InputError(row, cause, code="ragged")

    @contextmanager
    def _bytes(self) -> Iterator[Any]:
        try:
            with self.file.open() as data:
                packed = self.file.signature().startswith(b"\x1f\x8b")
                yield gzip.GzipFile(fileobj=data, mode="rb") if packed else data
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{self.file.name} is cut short or damaged ({error})") from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        try:
            with self._bytes() as data, io.TextIOWrapper(data, self.file.text_encoding) as text:
                yield text
        except UnicodeError as error:
            raise self.file.encoding_error(f"is not all of one encoding ({error}); name") from None
        except csv.Error as error:
            raise ValueError(f"{self.file.name} is not a table of text ({error})") from None


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

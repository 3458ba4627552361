"""CSV, TSV and their kin, plain or gzipped.

DuckDB reads the file in place, strictly and guessing nothing. A file that it rejects goes through
Python's slower `csv` module, which either writes a tidy copy or names the line that is wrong.
"""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from fastgof._data.files import layout, numbers
from fastgof._data.files.query import Session, fetch_chunks, first_line
from fastgof._data.source import Chunk, Columns, NotANumberError, find_column

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_ENCODING_SAMPLE = 1 << 24
_READ_IN_PLACE = ("utf-8", "utf-8-sig")
_PLAIN_NUMBERS, _IN_PLACE, _TIDIED = range(3)
_EMPTY = "coalesce({0}, '') < '!' AND coalesce(trim({0}), '') = ''"


class DelimitedFile:
    unit = "line"

    def __init__(self, path: Path, name: str, session: Session, expected: Sequence[str]) -> None:
        self.path, self.name, self.session = path, name, session
        with path.open("rb") as file:
            self.gzipped = file.read(2) == b"\x1f\x8b"
        self.encoding = self._encoding()
        with self._text() as text:
            lines = list(islice(text, layout.HEAD_LINES))
            if layout.is_blank(lines):
                raise ValueError(f"{name} is empty")
            self.layout = layout.find_layout(lines, expected, self._delimiter())
        self.is_short = len(lines) < layout.HEAD_LINES
        # DuckDB would take the quotation marks of a padded field for part of its text.
        self.is_padded = self.layout.delimiter == " " or '  "' in "".join(lines)

    def names(self) -> list[str]:
        return [name.strip() for name in self.layout.header if name.strip()]

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        import duckdb

        header = self.layout.header[: self.layout.width]
        positions = {name: find_column(name, header, self.name) for name in columns.names}
        self._check_surroundings(columns)
        done = 0
        for way in self._ways([positions[name] for name in columns.numbers]):
            try:
                result = self._query(columns, positions, way, done)
                for chunk in fetch_chunks(result, columns, rows, columns.labels, self.locate, done):
                    done += chunk.size
                    yield chunk
                return
            except duckdb.Error as error:
                if found := numbers.unreadable_cell(str(error)):
                    column = columns.numbers[found[0]]
                    raise self._not_a_number(column, positions[column], found[1]) from None
                if way == _TIDIED:
                    raise ValueError(f"cannot read {self.name}: {first_line(error)}") from None

    def locate(self, row: int) -> str:
        line, _ = next(islice(self._records(), row, None))
        return self._place(line)

    def _place(self, line: int) -> str:
        return f"{self.unit} {line} of {self.name}"

    def _encoding(self) -> str:
        if self.session.options.encoding:
            return self.session.options.encoding

        import chardet

        with self._bytes() as file:
            sample = file.read(_ENCODING_SAMPLE)
        found = chardet.detect(sample, max_bytes=_ENCODING_SAMPLE, include_encodings=_ENCODINGS)
        if found["encoding"] is None:
            raise ValueError(
                f"{self.name} is not text, Parquet, Excel, Stata or SAS; if it is text with "
                "control characters in it, name its encoding, as in encoding='utf-8'"
            )
        return found["encoding"].lower().replace("ascii", "utf-8")

    def _delimiter(self) -> str | None:
        return self.session.options.delimiter

    def _notation(self, position: int) -> numbers.Notation:
        if decimal := self.session.options.decimal:
            return numbers.Notation.with_decimal(decimal)
        return self.layout.notation(position)

    def _check_surroundings(self, columns: Columns) -> None:
        if len("".join(self.layout.header).splitlines()) > 1:
            next(self._records(), None)  # fails if a stray quotation mark has swallowed rows
        layout.check_nothing_above(self.layout, columns.numbers, self.name)
        if self.is_short:
            layout.check_no_total(self.layout, self.name)
        if not all(map(layout.is_blank, self.layout.above)):
            header = self._place(len(self.layout.above) + 1)
            self.session.notes.append(f"the header is {header}; what is above it was skipped")

    def _ways(self, positions: list[int]) -> list[int]:
        """The ways to try, quickest first. Each takes over at the row where the last gave up."""
        if self.encoding not in _READ_IN_PLACE or self.layout.above or self.is_padded:
            return [_TIDIED]
        plain = all(self._notation(position).decimal == "." for position in positions)
        return [_PLAIN_NUMBERS] * plain + [_IN_PLACE, _TIDIED]

    def _query(self, columns: Columns, positions: dict[str, int], way: int, skip: int) -> Any:
        numeric = [positions[name] for name in columns.numbers]
        labels = [positions[name] for name in columns.labels]
        plain = set(numeric) - set(labels) if way == _PLAIN_NUMBERS else set()
        fields = [
            f"c{i}" if i in plain else numbers.as_number(f"c{i}", self._notation(i), tag)
            for tag, i in enumerate(numeric)
        ] + [f"c{i}" for i in labels]
        if way == _TIDIED:
            kept = sorted({*numeric, *labels})
            path, delimiter, gzipped, check = self._tidy_copy(kept), ",", False, "true"
        else:
            kept = list(range(self.layout.width))
            path, delimiter, gzipped = self.path, self.layout.delimiter, self.gzipped
            # A row of bare delimiters is no row. Only the tidy copy looks at every field to tell.
            empty = [f"c{i} IS NULL" for i in plain]
            empty += [
                _EMPTY.format(f"c{i}")
                for i in dict.fromkeys([*numeric, *labels, 0])
                if i not in plain
            ]
            check = f"if({' AND '.join(empty)}, error('a blank row'), true)"
        types = ", ".join(f"c{i}: '{'DOUBLE' if i in plain else 'VARCHAR'}'" for i in kept)
        query = f"""
            SELECT {", ".join(fields)}
            FROM read_csv(
                ?, delim = ?, compression = ?, columns = {{{types}}}, header = true,
                quote = '"', escape = '"', auto_detect = false, strict_mode = true,
                hive_partitioning = false)
            WHERE {check} {f"OFFSET {skip}" if skip else ""}"""
        return self.session.execute(query, path, delimiter, "gzip" if gzipped else "none")

    def _tidy_copy(self, positions: list[int]) -> Path:
        path = self.session.scratch / "tidy.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow(positions)
            writer.writerows([row[i] for i in positions] for _, row in self._records())
        return path

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row of data, with the line that it starts on."""
        fewest, most = self.layout.width, len(self.layout.header)
        with self._text() as text:
            titles = layout.split(text, self.layout.delimiter)
            list(islice(titles, len(self.layout.above)))
            reader = layout.split(text, self.layout.delimiter, strict=True)
            line = titles.line_num + 1
            try:
                next(reader)  # the header
                line += reader.line_num
                for row in reader:
                    if not layout.is_blank(row):
                        if len(row) < fewest or not layout.is_blank(row[most:]):
                            raise self._ragged(line, len(row))
                        yield line, row
                    line = titles.line_num + reader.line_num + 1
            except csv.Error as error:
                raise ValueError(
                    f"{self._place(line)} has a quotation mark that is not closed where its field "
                    f"ends ({error}); close it, and double any that is part of the text"
                ) from None

    def _ragged(self, line: int, fields: int) -> ValueError:
        remedy = "complete or delete it"
        if fields > self.layout.width:
            remedy = f"put quotation marks around any value that contains {self.layout.delimiter!r}"
        return ValueError(
            f"{self._place(line)} has {fields} field{'s' * (fields > 1)}, "
            f"but the header has {self.layout.width}; {remedy}"
        )

    def _not_a_number(self, column: str, position: int, cell: str) -> NotANumberError:
        lines = (line for line, row in self._records() if row[position].strip() == cell.strip())
        place = next(map(self._place, lines), self.name)
        return NotANumberError(numbers.explain(cell, column, place), column)

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
                yield file  # type: ignore[misc]
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{self.name} is cut short or damaged ({error})") from None

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        try:
            with self._bytes() as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
                yield text
        except UnicodeError as error:
            raise ValueError(
                f"{self.name} is not all {self.encoding} text ({error}); "
                "name its encoding, as in encoding='cp1252'"
            ) from None
        except csv.Error as error:
            raise ValueError(f"{self.name} is not a table of text ({error})") from None

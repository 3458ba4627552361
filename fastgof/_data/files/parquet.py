"""Parquet files, of which only the named columns are read."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fastgof._data.files import numbers
from fastgof._data.files.query import Session, fetch_chunks, first_line
from fastgof._data.source import Chunk, Columns, NotANumberError, find_column

_NUMERIC = re.compile(
    r'BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*|"?NULL"?'
)
_NARROW = ("BOOLEAN", "TINYINT", "UTINYINT", "SMALLINT", "INTEGER", "BIGINT")

# Folders such as site=007 are columns too; left to DuckDB, that one would become 7.
_SCAN = "read_parquet(?, hive_partitioning = {}, hive_types_autocast = false)"


class ParquetFile:
    def __init__(self, path: Path, name: str, session: Session, expected: Sequence[str]) -> None:
        self.path, self.name, self.session = path, name, session
        self.stored = self._types(folders=False)
        self.types = self.stored
        self.folders = any("=" in part for part in path.absolute().parent.parts)
        if self.folders:
            self.types = self._types(folders=True)

    def names(self) -> list[str]:
        return list(self.types)

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        positions = {name: find_column(name, self.names(), self.name) for name in columns.names}
        actual = {name: self.names()[position] for name, position in positions.items()}
        folders = not all(name in self.stored for name in actual.values())
        types = self.types if folders else self.stored
        fields = [
            self._as_number(name, f"c{positions[name]}", types[actual[name]], tag)
            for tag, name in enumerate(columns.numbers)
        ]
        aliases = ", ".join(f"c{position}" for position in range(len(types)))
        source = f"{_SCAN.format(folders)} AS file({aliases})"
        typed = [name for name in columns.labels if actual[name] not in self.stored]
        with self._explaining(columns):
            fields += [
                self._as_label(f"c{positions[name]}", types[actual[name]], source)
                for name in columns.labels
            ]
            result = self.session.execute(f"SELECT {', '.join(fields)} FROM {source}", self.path)
            yield from fetch_chunks(result, columns, rows, typed, self.locate)

    def locate(self, row: int) -> str:
        return f"row {row + 1} of {self.name}"

    def _types(self, folders: bool) -> dict[str, str]:
        with self._explaining(Columns()):
            query = f"DESCRIBE SELECT * FROM {_SCAN.format(folders)}"
            return {row[0]: row[1] for row in self.session.execute(query, self.path).fetchall()}

    def _as_number(self, name: str, column: str, type: str, tag: int) -> str:
        if type == "VARCHAR":
            return numbers.as_number(
                column, numbers.Notation(self.session.options.decimal or "."), tag
            )
        if not _NUMERIC.fullmatch(type):
            raise NotANumberError(f"column {name!r} of {self.name} holds {type}, not numbers", name)
        return column if type in _NARROW else f"{column}::DOUBLE"

    def _as_label(self, column: str, type: str, source: str) -> str:
        """Text comes as codes, which is several times quicker than as Python strings."""
        if type != "VARCHAR":
            return column
        distinct = f"CREATE OR REPLACE TABLE labels AS SELECT DISTINCT {column} FROM {source}"
        self.session.execute(distinct, self.path)
        self.session.connection.execute(
            f"CREATE OR REPLACE TYPE {column} AS ENUM "
            f"(SELECT {column} FROM labels WHERE {column} IS NOT NULL UNION SELECT '')"
        )
        return f"{column}::{column}"

    @contextmanager
    def _explaining(self, columns: Columns) -> Iterator[None]:
        import duckdb

        try:
            yield
        except duckdb.Error as error:
            if found := numbers.unreadable_cell(str(error)):
                column = columns.numbers[found[0]]
                raise NotANumberError(
                    numbers.explain(found[1], column, self.name), column
                ) from None
            raise ValueError(f"cannot read {self.name} as Parquet: {first_line(error)}") from None

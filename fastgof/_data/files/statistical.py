"""Stata and SAS data files, through pandas' readers."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastgof._data.files.query import Session
from fastgof._data.frames import PandasSource
from fastgof._data.source import Chunk, Columns, Labels, find_column

_CELLS_AT_ONCE = 1 << 22  # these readers parse every column, wanted or not
_TRANSPORT_ZERO = 2.0**-260  # what pandas makes of a zero in a SAS transport file


class StatisticalFile:
    def __init__(self, path: Path, name: str, session: Session, expected: Sequence[str]) -> None:
        self.path, self.name, self.encoding = path, name, session.options.encoding
        self.suffix = path.suffix.lower()
        self.is_stata = self.suffix == ".dta"
        self.columns = [str(column) for frame in self._frames(1, most=1) for column in frame]

    def names(self) -> list[str]:
        return self.columns

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        if not self.columns:
            return
        words = {name: self._value_labels(name) for name in columns.labels}
        start = 1
        for frame in self._frames(max(1, min(rows, _CELLS_AT_ONCE // len(self.columns)))):
            for chunk in PandasSource(frame, self.name).read(columns, len(frame)):
                yield replace(
                    chunk,
                    labels={name: _spell(chunk.labels[name], words[name]) for name in words},
                    locate=lambda row, start=start: f"row {start + row} of {self.name}",  # type: ignore[misc]
                )
            start += len(frame)

    def _value_labels(self, name: str) -> dict[float, str]:
        """The words that Stata shows for a column's codes."""
        if not self.is_stata:
            return {}
        position = find_column(name, self.columns, self.name)
        with self._reader(1) as reader:
            sets = reader.value_labels()
            return dict(sets.get(reader._lbllist[position], {}))  # no public way to the set's name

    def _frames(self, rows: int, most: int | None = None) -> Iterator[Any]:
        with self._reader(rows) as reader:
            for count, frame in enumerate(reader, 1):
                yield frame.replace(_TRANSPORT_ZERO, 0.0) if self.suffix == ".xpt" else frame
                if count == most:
                    return

    @contextmanager
    def _reader(self, rows: int) -> Iterator[Any]:
        import pandas as pd

        try:
            if self.is_stata:
                reader = pd.read_stata(self.path, chunksize=rows, convert_categoricals=False)
            elif self.suffix == ".xpt":
                reader = pd.read_sas(self.path, chunksize=rows, encoding=self.encoding or "cp1252")
            else:
                reader = pd.read_sas(self.path, chunksize=rows, encoding=self.encoding or "infer")
            with reader:
                yield reader
        except (ValueError, LookupError, EOFError, struct.error) as error:
            kind = "Stata" if self.is_stata else "SAS"
            raise ValueError(f"cannot read {self.name} as a {kind} file: {error}") from None


def _spell(labels: Labels, words: dict[float, str]) -> Labels:
    """Labels as text, since both programs pad text with spaces and leave it empty for missing."""

    def spell(value: Any) -> str:
        return words.get(value) or str(value).removesuffix(".0" * isinstance(value, float))

    return Labels(labels.codes, list(map(spell, labels.values)), typed=True)

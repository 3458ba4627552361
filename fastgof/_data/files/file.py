"""One file or pipe, and what a user can say about files that do not speak for themselves."""

import codecs
import mmap
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from fastgof._data.source import Chunk, Columns
from fastgof._errors import InputError, Option

ENCODING_SAMPLE = 1 << 24
FIRST_CELLS = 8

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@dataclass(frozen=True)
class FileOptions:
    """Each is worked out from the file when it is None."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise self._error("delimiter", "one character, such as ';'")
        if self.decimal not in (None, ".", ","):
            raise self._error("decimal", "'.' or ','")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise self._error("encoding", "a name such as 'utf-8' or 'cp1251'") from None

    def _error(self, name: str, rule: str) -> InputError:
        given = getattr(self, name)
        return InputError(Option(name), f" must be {rule}, not {given!r}", code="option")


class Reader(ABC):
    """A file of one format, opened."""

    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]: ...

    def first_cells(self, columns: Columns) -> dict[str, list[str]]:
        """A few of each column of text, if they can be had at little cost."""
        return {}


@dataclass
class File:
    path: Path
    options: FileOptions = field(default_factory=FileOptions)
    threads: int = 1
    notes: list[str] = field(default_factory=list)
    text_encoding: str | None = None  # once found, as a file may be opened several times

    @property
    def name(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    def open(self) -> IO[bytes]:
        if str(self.path) != "-" and self.path.is_file():
            return self.path.open("rb")
        reader: IO[bytes] = pa.BufferReader(self._copy)
        return reader

    def signature(self) -> bytes:
        with self.open() as file:
            return file.read(8)

    def encoding(self, sample: bytes) -> str:
        """The encoding that the user named, or else the one that these bytes of text show."""
        import chardet

        found = (
            self.options.encoding
            or chardet.detect(sample, max_bytes=ENCODING_SAMPLE, include_encodings=_ENCODINGS)[
                "encoding"
            ]
        )
        if found is None:
            raise self.encoding_error("is in no format that fastgof reads; if it is text, name")
        return "utf-8-sig" if codecs.lookup(found).name in ("ascii", "utf-8") else found

    def encoding_error(self, cause: str) -> InputError:
        example = Option("encoding", "cp1252")
        return InputError(f"{self.name} {cause} its encoding, as in ", example, code="encoding")

    def locate(self, row: int) -> str:
        return f"row {row + 1} of {self.name}"

    @cached_property
    def _copy(self) -> Any:
        """A pipe can be read only once. Its copy has no name, so no signal can leave it behind."""
        stdin = str(self.path) == "-"
        with (
            nullcontext(sys.stdin.buffer) if stdin else self.path.open("rb") as pipe,
            tempfile.TemporaryFile(prefix="fastgof-") as copy,
        ):
            shutil.copyfileobj(pipe, copy)
            copy.flush()
            return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) if copy.tell() else b""

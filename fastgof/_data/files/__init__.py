"""Files as people save them: one, a list, a glob or a folder, in any format that we read."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fastgof._data.files import columnar, statistical
from fastgof._data.files.delimited import DelimitedFile
from fastgof._data.files.file import File, FileOptions, Reader
from fastgof._data.files.layout import count_matches
from fastgof._data.files.workbook import Workbook
from fastgof._data.numerals import is_word
from fastgof._data.source import Chunk, Columns, RowSource

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_READ = {
    "an R data file": (".rds", ".rda", ".rdata", ".fst", ".qs"),
    "a Python pickle": (".pkl", ".pickle"),
    "a JSON file": (".json", ".jsonl", ".ndjson"),
    "a database": (".sqlite", ".db", ".duckdb", ".mdb", ".accdb"),
    "an archive other than gzip": (".bz2", ".xz", ".zst", ".7z", ".rar", ".tar"),
}


def is_path(source: object) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(item, str | os.PathLike) for item in source)
    return isinstance(source, str | os.PathLike)


class FileSource(RowSource):
    """The rows of several files, one after another. Each has its own header and dialect."""

    def __init__(self, source: Any, options: FileOptions, threads: int) -> None:
        super().__init__()
        patterns = source if isinstance(source, list | tuple) else [source]
        paths = [path for pattern in patterns for path in _expand(os.fspath(pattern))]
        self.paths = list({path.resolve(): path for path in paths}.values())
        self.files = [File(path, options, threads, self.notes) for path in self.paths]
        self._first: Reader | None = None

    def names(self, expected: Sequence[str]) -> list[str]:
        return self._reader(self.files[0], expected).names()

    def words(self, columns: Columns) -> list[str]:
        cells = self._reader(self.files[0], columns.names).first_cells(columns)
        return [name for name in columns.numbers if any(map(is_word, cells.get(name, ())))]

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        for file in self.files:
            yield from self._reader(file, columns.names).read(columns, rows)

    def _reader(self, file: File, expected: Sequence[str]) -> Reader:
        """The first file stays open for as long as the header that was found will serve."""
        if file is not self.files[0]:
            return _open(file, expected)
        if not self._first or count_matches(self._first.names(), expected) < len(expected):
            self._first = _open(file, expected)
        return self._first


def _expand(pattern: str) -> list[Path]:
    if "://" in pattern:
        raise ValueError(f"only local files are read, so download {pattern} first, or use Dask")
    path = Path(pattern if os.path.exists(pattern) else os.path.expanduser(pattern))
    if path.is_dir():
        # Writers leave bookkeeping such as _SUCCESS and .crc files among the parts.
        files = sorted(file for file in path.rglob("*") if file.is_file())
        parts = [f for f in files if not any(p[0] in "._" for p in f.relative_to(path).parts)]
        if not parts or not all(File(f).signature().startswith(columnar.SIGNATURES) for f in parts):
            raise ValueError(
                f"{pattern} is a folder, and not one of Parquet or Feather files only; "
                f"name the files with a pattern such as {str(path / '*.csv')!r}"
            )
        return parts
    if pattern == "-" or path.exists():
        return [path]
    matches = sorted(filter(os.path.isfile, glob.glob(str(path), recursive=True)))
    if not matches:
        raise ValueError(f"there is no file {pattern}")
    return list(map(Path, matches))


def _open(file: File, expected: Sequence[str]) -> Reader:
    signature, suffix = file.signature(), file.path.suffix.lower()
    if signature.startswith(columnar.SIGNATURES):
        return columnar.ColumnarFile(file)
    if signature.startswith(_WORKBOOKS):
        return Workbook(file, expected)
    if suffix in statistical.FORMATS:
        return statistical.StatisticalFile(file)
    for kind, suffixes in _NOT_READ.items():
        if suffix in suffixes:
            raise ValueError(
                f"{file.name} is {kind} ({suffix}), which fastgof does not read; "
                "save its table as Parquet or CSV"
            )
    return DelimitedFile(file, expected)

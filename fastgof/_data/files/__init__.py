"""Files as people save them: one, a list, a glob or a folder, in any format that we read."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fastgof._data.files.delimited import DelimitedFile
from fastgof._data.files.options import FileOptions
from fastgof._data.files.parquet import ParquetFile
from fastgof._data.files.query import Session
from fastgof._data.files.statistical import StatisticalFile
from fastgof._data.files.workbook import Workbook
from fastgof._data.source import Chunk, Columns, RowSource

_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_STATISTICAL = {".dta", ".sas7bdat", ".xpt"}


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
        self.options, self.threads = options, threads
        for path in self.paths:
            if not path.is_file():
                raise ValueError(f"{path} is a pipe or a device; save its rows to a file first")

    def names(self, expected: Sequence[str]) -> list[str]:
        with Session(self.options, self.threads, []) as session:
            return _open(self.paths[0], session, expected).names()

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        with Session(self.options, self.threads, self.notes) as session:
            for path in self.paths:
                yield from _open(path, session, columns.names).read(columns, rows)


def _expand(pattern: str) -> list[Path]:
    if "://" in pattern:
        raise ValueError(f"only local files are read, so download {pattern} first, or use Dask")
    path = Path(pattern).expanduser()
    if path.is_dir():
        # Writers leave bookkeeping such as _SUCCESS and .crc files among the parts.
        files = sorted(file for file in path.rglob("*") if file.is_file())
        parts = [f for f in files if not any(p[0] in "._" for p in f.relative_to(path).parts)]
        if not parts or not all(_signature(part) == _PARQUET for part in parts):
            raise ValueError(
                f"{pattern} is a folder, and not one of Parquet files only; "
                f"name the files with a pattern such as {str(path / '*.csv')!r}"
            )
        return parts
    if path.exists():
        return [path]
    matches = sorted(filter(os.path.isfile, glob.glob(str(path), recursive=True)))
    if not matches:
        raise ValueError(f"there is no file {pattern}")
    return list(map(Path, matches))


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _open(
    path: Path, session: Session, expected: Sequence[str]
) -> DelimitedFile | ParquetFile | StatisticalFile:
    signature = _signature(path)
    if signature == _PARQUET:
        return ParquetFile(path, str(path), session, expected)
    if signature in (_ZIP, _OLD_EXCEL):
        return Workbook(path, str(path), session, expected)
    if path.suffix.lower() in _STATISTICAL:
        return StatisticalFile(path, str(path), session, expected)
    return DelimitedFile(path, str(path), session, expected)

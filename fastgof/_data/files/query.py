"""Running a query in DuckDB, and taking its result a chunk at a time.

Paths go in as parameters and columns go by position, so no user's text is ever part of a query.
"""

import glob
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._data.files.options import FileOptions
from fastgof._data.keys import factorize
from fastgof._data.source import Chunk, Columns

_VECTOR_ROWS = 2048


class Session(ExitStack):
    """What the files of one reading share. Leaving it closes DuckDB and deletes the scratch."""

    def __init__(self, options: FileOptions, threads: int, notes: list[str]) -> None:
        super().__init__()
        self.options, self.threads, self.notes = options, threads, notes

    def __exit__(self, kind: Any, error: Any, trace: Any) -> None:
        super().__exit__(kind, error, trace)
        if kind is RuntimeError and str(error) == "Query interrupted":  # DuckDB's word for Ctrl-C
            raise KeyboardInterrupt from None

    @cached_property
    def scratch(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="fastgof-")))

    @cached_property
    def connection(self) -> Any:
        import duckdb

        settings: dict[str, Any] = {
            "threads": self.threads,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,  # it would keep a large file in memory
            "temp_directory": "",
        }
        connection = duckdb.connect(config=settings)
        self.callback(connection.close)
        connection.execute("SET enable_progress_bar = false")
        return connection

    def execute(self, query: str, path: Path, *parameters: object) -> Any:
        """Run a query whose first parameter is a file. DuckDB would take its name for a glob."""
        return self.connection.execute(query, [glob.escape(str(path.absolute())), *parameters])


def fetch_chunks(
    result: Any,
    columns: Columns,
    rows: int,
    typed: Sequence[str],
    locate: Callable[[int], str],
    start: int = 0,
) -> Iterator[Chunk]:
    """Chunks of a result that has the numbers first, then the labels."""
    while len(frame := result.fetch_df_chunk(max(1, rows // _VECTOR_ROWS))):
        series = (column for _, column in frame.items())
        yield Chunk(
            {name: _as_array(next(series)) for name in columns.numbers},
            {name: factorize(next(series), typed=name in typed) for name in columns.labels},
            lambda row, start=start: locate(start + row),  # type: ignore[misc]
        )
        start += len(frame)


def _as_array(column: Any) -> NDArray[Any]:
    """Whole numbers stay whole unless some are missing."""
    if isinstance(column.dtype, np.dtype):
        return np.asarray(column)
    return np.asarray(column.to_numpy(np.float64, na_value=np.nan))


def first_line(error: Exception) -> str:
    """DuckDB's cause, without its advice or its copy of our query."""
    return str(error).partition("\n")[0]

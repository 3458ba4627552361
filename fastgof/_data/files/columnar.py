"""Parquet and Feather files, of which only the named columns are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa

from fastgof._data.arrow import Converter, categorical_columns, is_text
from fastgof._data.files.file import FIRST_CELLS, File, Reader
from fastgof._data.numerals import Notation
from fastgof._data.source import Chunk, Columns, find_column, fold

_PARQUET, _FEATHER, _ARROW_STREAM = SIGNATURES = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_FEW_ROWS = 4096  # which take less time to read than to hand to a thread
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class ColumnarFile(Reader):
    def __init__(self, file: File) -> None:
        self.file, self.signature = file, file.signature()
        self.is_parquet = self.signature.startswith(_PARQUET)
        with self._opened() as data:
            self.schema = (
                self._parquet(data).schema_arrow if self.is_parquet else self._ipc(data).schema
            )
        # A folder such as site=007 is a column too, unless the file has its own of that name.
        stored = set(map(fold, self.schema.names))
        parts = (part.partition("=") for part in file.path.absolute().parent.parts)
        self.folders = {
            unquote(name): unquote(value).replace(_NO_VALUE, "")
            for name, sign, value in parts
            if sign and fold(unquote(name)) not in stored
        }

    def names(self) -> list[str]:
        return [*self.schema.names, *self.folders]

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        names, categorical = self.names(), categorical_columns(self.schema)
        found = {name: names[find_column(name, names, self.file.name)] for name in columns.names}
        converter = Converter(
            columns,
            self.file.name,
            self.file.locate,
            dict.fromkeys(columns.numbers, Notation(self.file.options.decimal or ".")),
            typed=[name for name in found if found[name] in self.folders],
            ordered=[name for name in found if found[name] in categorical],
            one_buffer=not self.is_parquet,
        )
        return converter.chunks(self._batches(set(found.values()), rows), found, rows)

    def first_cells(self, columns: Columns) -> dict[str, list[str]]:
        texts = {f.name for f in self.schema if is_text(f.type) and f.name in columns.numbers}
        for batch in self._batches(texts, FIRST_CELLS) if texts else ():
            return {name: batch[name][:FIRST_CELLS].drop_null().to_pylist() for name in texts}
        return {}

    def _batches(self, wanted: set[str], rows: int) -> Iterator[Any]:
        stored = [field for field in self.schema if field.name in wanted]
        if not all(pa.types.is_primitive(field.type) for field in stored):
            rows = max(1, rows // 16)  # text may be long, and `Converter` joins what is not
        with self._opened() as data:
            if self.is_parquet:
                parquet, names = self._parquet(data), [field.name for field in stored]
                is_long = min(rows, parquet.metadata.num_rows) > _FEW_ROWS
                threaded = is_long and self.file.threads > 1
                batches = parquet.iter_batches(rows, columns=names, use_threads=threaded)
            else:
                batches = reader = self._ipc(
                    data, [self.schema.names.index(f.name) for f in stored]
                )
                if self.signature.startswith(_FEATHER):
                    batches = map(reader.get_batch, range(reader.num_record_batches))
            for batch in batches:
                for name in wanted.intersection(self.folders):
                    batch = batch.append_column(name, pa.repeat(self.folders[name], len(batch)))
                yield batch

    def _parquet(self, data: IO[bytes]) -> Any:
        from pyarrow.parquet import ParquetFile

        return ParquetFile(
            data, pre_buffer=False, buffer_size=1 << 16, coerce_int96_timestamp_unit="us"
        )

    def _ipc(self, data: IO[bytes], fields: list[int] | None = None) -> Any:
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=self.file.threads > 1)
        open_ipc = pa.ipc.open_file if self.signature.startswith(_FEATHER) else pa.ipc.open_stream
        return open_ipc(data, options=options)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with self.file.open() as data:
                yield data
        except (pa.ArrowException, OSError) as error:
            kind = "Parquet" if self.is_parquet else "Feather"
            raise ValueError(f"cannot read {self.file.name} as {kind}: {error}") from None

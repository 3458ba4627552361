"""Rows that a program holds: pandas and Dask frames, and whatever can give Arrow batches."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from fastgof._data.arrow import Converter, categorical_columns, not_numbers_error
from fastgof._data.columns import as_numbers, to_numpy
from fastgof._data.keys import factorize
from fastgof._data.source import Chunk, Columns, RowSource, find_column

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


class PandasSource(RowSource):
    def __init__(self, frame: Any, name: str = "the frame") -> None:
        super().__init__()
        self.frame, self.name = frame, name

    def names(self, expected: Sequence[str]) -> list[str]:
        return list(self.frame.columns)

    def factors(self) -> list[str]:
        return [name for name, kind in self.frame.dtypes.items() if _is_for_labels(kind)]

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        series = {name: self._column(name) for name in columns.names}
        # pandas' own conversions of Arrow columns lose the order and nulls of a dictionary.
        arrow = Converter(columns, self.name, self._locate)
        for start in range(0, len(self.frame), rows):
            run = {name: column.iloc[start : start + rows] for name, column in series.items()}
            held = {n: pa.array(run[n]) for n in run if isinstance(run[n].dtype, pd.ArrowDtype)}
            numbers = {
                n: arrow.numbers(n, held[n], start) if n in held else self._numbers(n, run[n])
                for n in columns.numbers
            }
            labels = {
                n: arrow.labels(n, held[n]) if n in held else factorize(n, run[n])
                for n in columns.labels
            }
            yield Chunk(numbers, labels, start, self._locate)

    def cells(self, row: int, columns: Columns, rows: int) -> Iterator[Any]:
        yield from self.frame.iloc[row]
        yield from self.frame.index[row : row + 1].to_frame().iloc[0]

    def _column(self, name: str) -> Any:
        if name not in self.frame.columns and name in self.frame.index.names:
            return self.frame.index.get_level_values(name).to_series()
        return self.frame.iloc[:, find_column(name, list(self.frame.columns), self.name)]

    def _locate(self, row: int) -> str:
        return f"the row with index {self.frame.index[row : row + 1].tolist()[0]!r} of {self.name}"

    def _numbers(self, name: str, column: Any) -> NDArray[Any]:
        values = getattr(column.dtype, "categories", column)
        if column.dtype.kind in "biuf" or pd.api.types.infer_dtype(values) in _NUMERIC:
            return as_numbers(name, to_numpy(name, column))
        if column.isna().all():
            return np.full(len(column), np.nan)
        raise not_numbers_error(name, self.name, factorize(name, column))


class DaskSource(RowSource):
    """A Dask frame with no cluster behind it, computed one partition at a time."""

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self.frame = frame

    def names(self, expected: Sequence[str]) -> list[str]:
        return list(self.frame.columns)

    def factors(self) -> list[str]:
        return [name for name, kind in self.frame.dtypes.items() if kind.kind not in "biuf"]

    def partitions(self, columns: Columns) -> list[Any]:
        """Delayed pandas frames, for which only these columns get computed."""
        names = self.names(())
        index = {self.frame.index.name} - set(names)
        found = {
            find_column(name, names, "the frame") for name in columns.names if name not in index
        }
        return list(self.frame[[names[position] for position in sorted(found)]].to_delayed())

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        for number, partition in enumerate(self.partitions(columns)):
            yield from PandasSource(partition.compute(), f"partition {number}").read(columns, rows)


def is_dask(source: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(source, frames.DataFrame)


class ArrowSource(RowSource):
    """An Arrow table, or any Arrow stream. What has been read from a stream may be gone."""

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self.table = frame if isinstance(frame, pa.Table) else None
        self.unread = pa.RecordBatchReader.from_stream(frame)
        self.schema = self.unread.schema

    def names(self, expected: Sequence[str]) -> list[str]:
        return list(self.schema.names)

    def factors(self) -> list[str]:
        return [field.name for field in self.schema if _is_for_labels(pd.ArrowDtype(field.type))]

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        batches, self.unread = self.unread if self.table is None else self.table.to_reader(), None
        if batches is None:
            raise ValueError("this reads its source twice, so pass a table and not a stream")
        found = _find(columns, self.schema.names)
        categorical = categorical_columns(self.schema)
        ordered = [name for name in found if found[name] in categorical]
        converter = Converter(columns, "the frame", _locate, ordered=ordered, one_buffer=True)
        return converter.chunks(batches, found, rows)


class NarwhalsSource(RowSource):
    """A frame that can leave out the columns not asked for, before it computes or exports any."""

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self.frame = frame

    def names(self, expected: Sequence[str]) -> list[str]:
        return list(self.frame.collect_schema().names())

    def factors(self) -> list[str]:
        import narwhals as nw

        kinds = self.frame.collect_schema()
        return [name for name in kinds if kinds[name] in (nw.String, nw.Categorical, nw.Enum)]

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        import narwhals as nw

        found = _find(columns, self.names(()))
        frame = self.frame.select(list(dict.fromkeys(found.values())))
        native = frame.to_native()
        for name, kind in frame.collect_schema().items():
            if frame.implementation.is_polars() and kind in (nw.Object, nw.Int128, nw.UInt128):
                raise ValueError(f"column {name!r} holds {kind}, which Arrow cannot; cast it first")
        if isinstance(frame, nw.DataFrame):
            batches = (frame[at : at + rows].to_arrow() for at in range(0, len(frame), rows))
        elif frame.implementation.is_polars():
            batches = (batch.to_arrow() for batch in native.collect_batches(chunk_size=rows))
        elif hasattr(native, "__arrow_c_stream__"):
            batches = pa.RecordBatchReader.from_stream(native)
        else:
            batches = frame.collect().to_arrow().to_batches()
        lazy = isinstance(frame, nw.LazyFrame)
        return Converter(columns, "the frame", _locate, one_buffer=lazy).chunks(
            batches, found, rows
        )


def _is_for_labels(dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return str(dtype.pyarrow_dtype).startswith(("dictionary", "string", "large_string"))
    return isinstance(dtype, pd.CategoricalDtype | pd.StringDtype)


def _find(columns: Columns, names: list[str]) -> dict[str, str]:
    return {name: names[find_column(name, names, "the frame")] for name in columns.names}


def _locate(row: int) -> str:
    return f"row {row} of the frame"


def frame_source(source: Any) -> RowSource:
    """The rows of a frame of any library, of an Arrow stream, or of a dict of columns."""
    if isinstance(source, Mapping):
        source = pd.DataFrame({name: _as_pandas(name, source[name]) for name in source}, copy=False)
    if isinstance(source, pd.DataFrame):
        return PandasSource(source)
    if is_dask(source):
        return DaskSource(source)
    import narwhals as nw  # only now, as it is slow to load

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame) and not isinstance(source, pa.Table):
        return NarwhalsSource(frame)
    if hasattr(source, "__arrow_c_stream__") and not {"dtype", "type"} & set(dir(type(source))):
        return ArrowSource(source)
    raise ValueError(
        "source must be a pandas, polars or Dask frame, an Arrow table or stream, a dict of "
        f"columns, or the path of a file, not a {type(source).__name__}"
    )


def _as_pandas(name: str, column: Any) -> Any:
    """A column of a dict, where pandas would take it through floats or drop its order."""
    if type(column).__module__ == "polars.series.series":
        column = column.to_arrow()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return pd.arrays.ArrowExtensionArray(column)
    if isinstance(column, list | tuple | np.ma.MaskedArray) and np.ndim(column) == 1:
        column = to_numpy(name, column)
    return column

"""Frames in memory: pandas directly; polars, Arrow and the rest through narwhals."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._data.keys import factorize
from fastgof._data.source import Chunk, Columns, Labels, NotANumberError, RowSource, find_column


class PandasSource(RowSource):
    def __init__(self, frame: Any, name: str = "the frame") -> None:
        super().__init__()
        self.frame, self.name = frame, name

    def names(self, expected: Sequence[str]) -> list[str]:
        return list(self.frame.columns)

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        series = {name: self._column(name) for name in columns.names}
        for start in range(0, len(self.frame), rows):
            run = {name: column.iloc[start : start + rows] for name, column in series.items()}
            yield Chunk(
                {name: self._numbers(name, run[name]) for name in columns.numbers},
                {name: factorize(run[name]) for name in columns.labels},
                lambda row, start=start: self._locate(start + row),  # type: ignore[misc]
            )

    def _column(self, name: str) -> Any:
        if name not in self.frame.columns and name in self.frame.index.names:
            return self.frame.index.get_level_values(name).to_series()
        return self.frame.iloc[:, find_column(name, list(self.frame.columns), self.name)]

    def _locate(self, row: int) -> str:
        return f"the row with index {self.frame.index[row : row + 1].tolist()[0]!r} of {self.name}"

    def _numbers(self, name: str, column: Any) -> NDArray[Any]:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return np.asarray(column)
        if column.dtype.kind in "biuf" or not _holds_text_or_times(column):
            return np.asarray(column.astype("Float64").to_numpy(np.float64, na_value=np.nan))
        raise _not_numbers(name, self.name, column.dropna().iloc[0])


def _holds_text_or_times(column: Any) -> bool:
    from pandas.api.types import infer_dtype

    values = getattr(column.dtype, "categories", column)
    numeric = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
    return infer_dtype(values) not in numeric and bool(column.notna().any())


class DaskSource(RowSource):
    """A Dask frame with no cluster behind it, computed one partition at a time."""

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self.frame = frame

    def names(self, expected: Sequence[str]) -> list[str]:
        return list(self.frame.columns)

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


class NarwhalsSource(RowSource):
    def __init__(self, frame: Any) -> None:
        super().__init__()
        self.frame = frame

    def names(self, expected: Sequence[str]) -> list[str]:
        return list(self.frame.collect_schema().names())

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        names = self.names(())
        found = {name: names[find_column(name, names, "the frame")] for name in columns.names}
        frame = self.frame.select(list(dict.fromkeys(found.values())))
        if hasattr(frame, "collect"):
            frame = frame.collect()
        for start in range(0, len(frame), rows):
            run = frame[start : start + rows]
            yield Chunk(
                {name: self._numbers(name, run[found[name]]) for name in columns.numbers},
                {name: self._labels(run[found[name]]) for name in columns.labels},
                lambda row, start=start: f"row {start + row} of the frame",  # type: ignore[misc]
            )

    @staticmethod
    def _numbers(name: str, column: Any) -> NDArray[Any]:
        import narwhals as nw

        if column.null_count() == len(column):
            return np.full(len(column), np.nan)
        if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
            raise _not_numbers(name, "the frame", column.drop_nulls().to_list()[0])
        if column.null_count() or column.dtype == nw.Decimal:
            column = column.cast(nw.Float64)
        return np.asarray(column.to_numpy())

    @staticmethod
    def _labels(column: Any) -> Labels:
        import narwhals as nw
        import pandas as pd

        if column.dtype.is_nested():
            raise ValueError(f"column {column.name!r} holds {column.dtype}, not labels")
        if column.dtype == nw.Decimal:
            column = column.cast(nw.Float64)
        if column.dtype in (nw.Categorical, nw.Enum):
            column = column.cast(nw.String)
        if column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count()):
            return factorize(pd.Series(column.to_numpy(), copy=False))
        values = column.unique().drop_nulls().to_list()
        if not values:
            return Labels(np.full(len(column), -1), [])
        positions = list(range(len(values)))
        codes = column.replace_strict(values, positions, return_dtype=nw.Int32)
        return Labels(codes.fill_null(-1).to_numpy(), values)


def _not_numbers(name: str, source: str, example: object) -> NotANumberError:
    return NotANumberError(
        f"column {name!r} of {source} holds values such as {example!r:.60}, not numbers", name
    )


def frame_source(source: Any) -> RowSource:
    """A table over a frame of any library, or over a dict of columns."""
    import pandas as pd

    if isinstance(source, Mapping):
        source = pd.DataFrame(source, copy=False)
    if isinstance(source, pd.DataFrame):
        return PandasSource(source)
    if is_dask(source):
        return DaskSource(source)

    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        raise ValueError(
            "source must be a pandas, polars, Arrow or Dask frame, a dict of columns, or the path "
            f"of a file, not a {type(source).__name__}"
        )
    return NarwhalsSource(frame)

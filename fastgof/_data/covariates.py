"""A table of covariates as float64, a line per column, which is how the kernels read it."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._data.columns import as_column, as_numbers, is_factor, is_pandas, to_numpy
from fastgof._data.limits import MAX_COLUMNS
from fastgof._errors import InputError, Row
from fastgof._kernels.jit import Floats, Matrix
from fastgof._kernels.scan import transpose
from fastgof._kernels.threads import chunks, run

_CHUNK_CELLS = 1 << 17  # small enough to be summarised while still in cache


class Covariates(NamedTuple):
    names: tuple[str, ...]
    columns: Matrix  # our own copy, so that a model does not change when the user's table does
    low: Floats  # each column's range; NaN where it has a missing value
    high: Floats


def named_columns(table: Any) -> dict[str, Any] | None:
    """The columns of a data frame or a dict, each in its own library's type; else None."""
    if isinstance(table, dict):
        return {str(name): values for name, values in table.items()}
    if isinstance(table, np.ndarray | list | tuple):
        return None
    if is_pandas(table) and table.ndim == 2:
        if table.columns.has_duplicates:
            twice = table.columns[table.columns.duplicated()][0]
            raise ValueError(f"the table has two columns named {twice!r}; rename one")
        return named_columns(dict(table.items()))
    import narwhals as nw

    frame = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return {frame.name or "x1": table}
    if isinstance(frame, nw.DataFrame):
        return {column.name: column.to_native() for column in frame.iter_columns()}
    return None


def table_columns(data: Any) -> dict[str, Any]:
    columns = named_columns(data)
    if columns is None:
        raise ValueError(
            "a formula needs data with named columns (a pandas, polars or Arrow table, or a dict), "
            f"not {type(data).__name__}"
        )
    return columns


def column_named(columns: Mapping[Any, Any], name: str) -> Any:
    if name not in columns:
        names = list(map(str, columns))
        nearest = difflib.get_close_matches(name, names, cutoff=0.5) or names[:8]
        raise ValueError(f"the data has no column {name!r}; it has {', '.join(map(repr, nearest))}")
    return columns[name]


def read_covariates(X: Any, rows: int, threads: int | None) -> Covariates:
    """Copy a matrix, a frame, a dict of columns or one column. None gives no columns."""
    named = {} if X is None else named_columns(X)
    source: NDArray[Any] | list[NDArray[Any]]
    if hasattr(type(X), "toarray"):
        raise ValueError("X is sparse, and the fit needs it dense: pass X.toarray()")
    if named is None:
        matrix = as_numbers("X", to_numpy("X", X))
        if matrix.ndim not in (1, 2):
            raise ValueError(f"X must have rows and columns, but has shape {matrix.shape}")
        source = np.atleast_2d(matrix.T)
        names = tuple(f"x{c + 1}" for c in range(len(source)))
    else:
        names = tuple(map(str, named))
        source = [_numbers(str(name), values) for name, values in named.items()]
    check_width(len(names))
    columns = np.empty((len(names), rows))

    def copy(part: slice) -> tuple[Floats, Floats]:
        block = columns[:, part]
        if isinstance(source, list):
            for line, column in zip(block, source, strict=True):
                line[:] = column[part]
        elif source.dtype == np.float64 and source.flags.f_contiguous and source.flags.aligned:
            transpose(source.T[part], part.start, columns)
        else:
            block[:] = source[:, part]
        return block.min(axis=1), block.max(axis=1)

    size = _CHUNK_CELLS // 2 if isinstance(source, list) else _CHUNK_CELLS // len(names or "1")
    lows, highs = zip(*run(copy, chunks(rows, size), threads), strict=True)
    return Covariates(names, columns, np.minimum.reduce(lows), np.maximum.reduce(highs))


def check_width(columns: int, suspect: str = "is X transposed?") -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"the model has {columns:,} columns and the limit is {MAX_COLUMNS:,}; {suspect}"
        )


def _numbers(name: str, values: Any) -> NDArray[Any]:
    label = f"column {name!r}"
    column = as_column(label, values)
    try:
        if is_factor(values):
            raise ValueError(f"{label} must hold numbers, but is categorical")
        return as_numbers(label, column)
    except ValueError as error:
        raise ValueError(f"{error}; to use it as a factor, fit with a formula") from None


def check_finite(covariates: Covariates, offset: Floats, input_row: Callable[[int], int]) -> None:
    wild = np.flatnonzero(~(np.isfinite(covariates.low) & np.isfinite(covariates.high)))
    suspects = {f"column {covariates.names[c]!r}": covariates.columns[c] for c in wild}
    for name, values in (suspects | {"offset": offset}).items():
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            start = f"{name} must be finite, but is {values[row]} in "
            raise InputError(start, Row(input_row(row)), code="not_finite")

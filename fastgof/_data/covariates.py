"""A table of covariates as float64, a line per column, which is how the kernels read it."""

import difflib
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastgof._data.columns import as_column, as_numbers, is_factor, is_pandas, is_sparse, to_numpy
from fastgof._data.limits import MAX_COLUMNS
from fastgof._errors import InputError, Row
from fastgof._kernels.jit import Floats, Ints, Matrix
from fastgof._kernels.scan import transpose
from fastgof._kernels.threads import chunks, run
from fastgof._resources import usable_memory

_CHUNK_CELLS = 1 << 17  # small enough to be summarised while still in cache


class Coded(NamedTuple):
    """A factor's columns of 0 and 1, as the position of each row's 1; -1 for the `reference`."""

    names: tuple[str, ...]
    codes: NDArray[np.integer[Any]]
    reference: str
    after: int = 0  # how many plain columns come before it

    def columns(self) -> dict[str, NDArray[np.bool_]]:
        return {name: self.codes == code for code, name in enumerate(self.names)}


def names_of(columns: Mapping[str, Any]) -> tuple[str, ...]:
    """Of the coefficients, from a formula's columns, some of which may be `Coded`."""
    each = (
        values.names if isinstance(values, Coded) else [name] for name, values in columns.items()
    )
    return tuple(name for names in each for name in names)


def uncoded(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A column for each level."""
    if coded := [values for values in columns.values() if isinstance(values, Coded)]:
        width, rows = len(names_of(columns)), coded[0].codes.size
        if width > MAX_COLUMNS or 9 * width * rows > usable_memory() // 2:
            raise InputError(
                f"this needs a column for each level of a factor, and {width:,} columns of "
                f"{rows:,} rows are over the limit: {MAX_COLUMNS:,} columns, or half the memory. "
                "Merge levels. A plain fit, its predictions and Wald intervals, assess and the "
                "functions that take (y, p) need no such columns",
                code="memory",
            )
    found: dict[str, Any] = {}
    for name, values in columns.items():
        found |= values.columns() if isinstance(values, Coded) else {name: values}
    return found


class Covariates(NamedTuple):
    names: tuple[str, ...]
    columns: Matrix  # our own copy, so that a model does not change when the user's table does
    low: Floats  # each column's range; NaN where it has a missing value
    high: Floats
    coded: tuple[Coded, ...] = ()  # which are not among the above

    def _in_order(self) -> dict[str, Any]:
        items: list[tuple[str, Any]] = list(zip(self.names, self.columns, strict=True))
        for factor in self.coded[::-1]:
            items.insert(factor.after, (factor.names[0], factor))
        return dict(items)

    @property
    def terms(self) -> tuple[str, ...]:
        return names_of(self._in_order()) if self.coded else self.names

    def places(self) -> tuple[Ints, list[Ints]]:
        """Among the `terms`: those of the plain columns, and those of each factor's levels."""
        plain, levels, before = np.arange(len(self.names)), [], 0
        for factor in self.coded:
            levels.append(factor.after + before + np.arange(len(factor.names)))
            plain[factor.after :] += len(factor.names)
            before += len(factor.names)
        return plain, levels

    def expanded(self) -> "Covariates":
        return read_covariates(self._in_order(), self.columns.shape[1], None)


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
    if type(table).__module__ == "polars.dataframe.frame":  # ten times as quick as by Narwhals
        return dict(zip(table.columns, table.get_columns(), strict=True))
    import narwhals as nw

    frame = nw.from_native(table, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return {frame.name or "x1": table}
    if isinstance(frame, nw.DataFrame):
        return {column.name: column.to_native() for column in frame.iter_columns()}
    return None


def is_table(data: Any) -> bool:
    """Whether it is a table in memory. Narwhals would warn of a Dask frame."""
    return not hasattr(type(data), "dask") and named_columns(data) is not None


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


class GivenCovariates(NamedTuple):
    """Columns of numbers, still in the user's own memory and types."""

    names: tuple[str, ...]
    source: NDArray[Any] | list[NDArray[Any]]  # a line for each
    rows: int
    coded: tuple[Coded, ...]

    @property
    def table(self) -> Matrix | None:
        """The rows, if they are laid out as a kernel can read them."""
        source = self.source
        if isinstance(source, list) or source.dtype != np.float64:
            return None
        return source.T if source.flags.f_contiguous and source.flags.aligned else None

    def parts(self) -> list[slice]:
        is_list = isinstance(self.source, list)
        return chunks(self.rows, _CHUNK_CELLS // (2 if is_list else len(self.names or "1")))

    def write(self, part: slice, columns: Matrix, start: int) -> None:
        """Copy some rows into `columns`, from position `start` on."""
        source, block = self.source, columns[:, start : start + part.stop - part.start]
        if isinstance(source, list):
            for line, column in zip(block, source, strict=True):
                line[:] = column[part]
        elif (table := self.table) is not None:
            transpose(table[part], start, columns)
        else:
            block[:] = source[:, part]

    def copied(self, threads: int | None) -> Covariates:
        columns = np.empty((len(self.names), self.rows))

        def copy(part: slice) -> tuple[Floats, Floats]:
            self.write(part, columns, part.start)
            return columns[:, part].min(axis=1), columns[:, part].max(axis=1)

        lows, highs = zip(*run(copy, self.parts(), threads), strict=True)
        ranges = np.minimum.reduce(lows), np.maximum.reduce(highs)
        return Covariates(self.names, columns, *ranges, self.coded)


def read_covariates(X: Any, rows: int, threads: int | None, *, coded: bool = False) -> Covariates:
    return find_covariates(X, rows, coded=coded).copied(threads)


def find_covariates(X: Any, rows: int, *, coded: bool = False) -> GivenCovariates:
    """In a matrix, a frame, a dict of columns or one column. None gives no columns.

    A formula's large factors become columns too, unless they may stay `coded`.
    """
    named, factors = {} if X is None else named_columns(X), list[Coded]()
    if named and coded:
        for at, (name, values) in enumerate(list(named.items())):
            if isinstance(values, Coded):
                factors.append(named.pop(name)._replace(after=at - len(factors)))
    elif named:
        named = uncoded(named)
    source: NDArray[Any] | list[NDArray[Any]]
    if is_sparse(X):
        raise ValueError("X is sparse, and the fit needs it dense: pass X.toarray()")
    if named is None:
        matrix = as_numbers("X", to_numpy("X", X))
        if matrix.ndim not in (1, 2):
            raise ValueError(f"X must have rows and columns, but has shape {matrix.shape}")
        source = np.atleast_2d(matrix.T)
        names = _numbered_names(len(source))
    else:
        names = tuple(map(str, named))
        source = [_numbers(str(name), values) for name, values in named.items()]
    check_width(len(names))
    return GivenCovariates(names, source, rows, tuple(factors))


@functools.lru_cache(8)
def _numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{c + 1}" for c in range(count))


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

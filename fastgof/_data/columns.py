"""Any column (NumPy, list, pandas, polars, Arrow) as a NumPy array, copied only at need."""

import sys
from collections.abc import Mapping
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastgof._errors import SEVERAL_CLASSES, InputError, Option, Row
from fastgof._kernels.jit import Floats
from fastgof._kernels.threads import chunks, run

Mask = NDArray[np.bool_]

NO_FLOATS: Floats = np.empty(0)
WHOLE_FLOATS = 2**53  # beyond it, floats skip whole numbers
_FLOAT = np.dtype(np.float64)


def is_pandas(values: object) -> bool:
    # By type, as isinstance asks the object for its class, which polars is slow to answer.
    pandas = None if type(values) is np.ndarray else sys.modules.get("pandas")
    return pandas is not None and issubclass(type(values), (pandas.Series, pandas.DataFrame))


def is_arrow(values: object) -> bool:
    """Whether this is one of Arrow's columns."""
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and issubclass(type(values), (arrow.Array, arrow.ChunkedArray))


def is_sparse(values: object) -> bool:
    return type(values).__module__.startswith("scipy.sparse")


def is_factor(values: Any) -> bool:
    """Whether this is a pandas categorical or an Arrow dictionary."""
    kind = values.type if is_arrow(values) else getattr(values, "dtype", None)
    return type(kind).__name__ in ("CategoricalDtype", "DictionaryType")


def to_numpy(name: str, values: Any) -> NDArray[Any]:
    """An array of any shape, with missing entries as NaN or None.

    It holds Python objects where NumPy's own types would change a value.
    """
    if type(values) is np.ndarray:
        return values
    if type(values).__module__ == "polars.series.series":
        array = np.asarray(values.to_numpy())  # several times quicker than asarray alone
        widened = array.dtype.kind == "f" and values.dtype.is_integer()  # to hold the nulls
        zoned = array.dtype.kind == "M" and getattr(values.dtype, "time_zone", None)
        lossy = zoned or (widened and _beyond_whole_floats(array))
        return np.array(values.to_list(), object) if lossy else array
    if is_pandas(values):
        dtype = values.dtype if values.ndim == 1 else None
        # `values` is quickest, but pandas deprecates it for some types of its own.
        if dtype is None or isinstance(dtype, np.dtype):
            return values.values  # type: ignore[no-any-return]
        if hasattr(dtype, "pyarrow_dtype"):
            values = values.array.__arrow_array__()
    elif isinstance(values, np.ma.MaskedArray) and values.mask.any():
        exact = values.dtype.kind in "biuf" and not _beyond_whole_floats(values.compressed())
        return np.where(values.mask, np.nan if exact else np.array(None), values.data)
    if is_arrow(values):
        return _from_arrow(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None
    listed = isinstance(values, list | tuple)
    if listed and array.dtype.kind == "U":
        return np.asarray(values, dtype=object)  # or a NaN among text would become "nan"
    if array.dtype.kind == "f" and (listed or is_pandas(values)) and _beyond_whole_floats(array):
        return np.asarray(values if listed else values.astype(object), dtype=object)
    return array


def _from_arrow(values: Any) -> NDArray[Any]:
    if is_factor(values):  # NumPy would be given some category in place of each null
        values = values.cast(values.type.value_type)
    array = np.asarray(values)
    widened = array.dtype.kind == "f" and "int" in str(values.type)  # to hold the nulls
    if (widened and _beyond_whole_floats(array)) or getattr(values.type, "tz", None):
        return np.array(values.to_pylist(), object)
    return array


def _beyond_whole_floats(array: NDArray[Any]) -> bool:
    return bool(((array >= np.float64(WHOLE_FLOATS)) | (array <= np.float64(-WHOLE_FLOATS))).any())


def as_column(name: str, values: Any) -> NDArray[Any]:
    array = to_numpy(name, values)
    if array.ndim == 1:
        return array
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim == 0:
        raise ValueError(f"{name} must be a column of values, not {values!r:.60}")
    hint = "; from predict_proba, take [:, 1]" if array.shape[1:] == (2,) else ""
    hint = hint or f"; {SEVERAL_CLASSES}" * (name in ("p", "score"))
    hint = "; the outcome comes first" if name == "y" else hint
    raise ValueError(f"{name} must be one column, but has shape {array.shape}{hint}")


def is_missing(array: NDArray[Any]) -> Mask:
    if array.dtype.kind != "O":
        return np.asarray(array != array)
    import pandas as pd

    return np.asarray(pd.isna(array))


def as_numbers(name: str, array: NDArray[Any]) -> NDArray[Any]:
    """The same array if it holds real numbers; Python objects become floats, None as NaN."""
    if array.dtype.kind in "biuf" and array.itemsize <= 8:
        return array
    if array.dtype.kind not in "Of":
        kind = "text" if array.dtype.kind in "UST" else array.dtype
        raise ValueError(f"{name} must hold real numbers, not {kind}; convert it first")
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        text = next(item for item in array.flat if isinstance(item, str | bytes))
        raise ValueError(f"{name} must hold numbers, but holds text such as {text!r:.40}")
    gaps = is_missing(array)
    try:
        with np.errstate(over="ignore"):
            floats = np.where(gaps, np.nan, array).astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None
    if not kinds <= {float, bool, type(None)}:
        _check_precision(name, array[~gaps], floats[~gaps])
    return floats


def _check_precision(name: str, exact: NDArray[Any], floats: Floats) -> None:
    """Refuse integers, decimals or long doubles that would be tied once they are floats."""
    for value in exact[np.abs(floats) >= WHOLE_FLOATS]:
        if isinstance(value, Integral | Decimal) and abs(value) > WHOLE_FLOATS:  # type: ignore[operator]
            raise too_wide_error(name)
    order = floats.argsort()
    tied = np.flatnonzero(floats[order[1:]] == floats[order[:-1]])
    if (exact[order[tied]] != exact[order[tied + 1]]).any():
        raise InputError(
            f"{name} holds values that differ only beyond the 16 digits of a float; round them, "
            "or convert them to floats yourself",
            code="precision",
        )


def too_wide_error(name: str) -> InputError:
    return InputError(
        f"{name} holds integers beyond 2**53, which floats cannot tell apart; "
        "subtract their minimum first",
        code="precision",
    )


def as_floats(name: str, values: Any, threads: int | None = None) -> Floats:
    """A contiguous float64 column, with NaN where a value is missing."""
    array = as_numbers(name, as_column(name, values))
    if array.dtype == _FLOAT and array.flags.c_contiguous and array.flags.aligned:
        return array
    wide = array.dtype.kind in "iu" and array.itemsize == 8 and array.size
    if wide and max(int(array.max()), -int(array.min())) > WHOLE_FLOATS:
        raise too_wide_error(name)
    floats = np.empty(array.size)
    run(lambda part: np.copyto(floats[part], array[part]), chunks(array.size), threads)
    return floats


def check_aligned(columns: Mapping[str, Any]) -> None:
    """Refuse columns, or tables, whose rows may not belong together. None stands for absent."""
    first, length, indexed = "", 0, ""
    for name, values in columns.items():
        if values is None:
            continue
        is_array = type(values) is np.ndarray and values.ndim > 0  # small calls feel the rest
        rows = len(values) if is_array else _length(name, values)
        if not first:
            first, length = name, rows
        elif rows != length:
            raise ValueError(f"{first} has {length:,} rows but {name} has {rows:,}")
        if not is_array and is_pandas(values):
            if indexed:
                check_index(columns[indexed].index, values.index, f"{indexed} and {name}")
            indexed = name
    if length == 0:
        raise ValueError(f"{first} is empty")


def _length(name: str, values: Any) -> int:
    try:
        if isinstance(values, str):
            raise TypeError
        return int(values.shape[0]) if is_sparse(values) else len(values)
    except TypeError:
        raise ValueError(f"{name} must be a column of values, not {values!r:.60}") from None


def index_of(values: object) -> Any:
    return values.index if is_pandas(values) else None  # type: ignore[attr-defined]


def check_index(first: Any, second: Any, names: str) -> None:
    """Either may be None, for rows that have no index."""
    if first is not None and second is not None and not first.equals(second):
        raise ValueError(
            f"{names} have different pandas indexes, so their rows may not match; align them, or "
            "pass .to_numpy() to pair them by position"
        )


def missing_error(name: str, gaps: Mask) -> InputError:
    return InputError(
        f"{name} is missing in {np.count_nonzero(gaps):,} of {gaps.size:,} rows, first in ",
        Row(first := int(gaps.argmax()), f"row {first} (counting from 0)"),
        "; pass ",
        Option("missing", "drop"),
        " to leave those rows out",
        code="missing",
    )

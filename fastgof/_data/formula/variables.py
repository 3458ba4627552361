"""A formula's columns, from any library, as pandas Series that have lost nothing."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import Mask, as_column, as_floats, is_arrow, is_factor, is_pandas
from fastgof._errors import InputError, Row, listed
from fastgof._kernels.jit import Floats


class Seen(NamedTuple):
    """What a fit saw of a variable."""

    values: list[Any]  # a factor's levels, the reference first; or typical, lowest and highest
    is_factor: bool
    dtype: Any = None  # of a categorical, with every category that it declared

    @classmethod
    def of(cls, values: Any, counted: Mask | None = None) -> "Seen":
        if has_labels(values, mixed=True):
            dtype = values.dtype if is_factor(values) else None
            return cls(with_levels(values, counted).dtype.categories.tolist(), True, dtype)
        array = _present(values) if is_pandas(values) else np.asarray(values)
        array = array if array.size else np.array([np.nan])
        probe = np.sort(array[:: array.size // 1000 | 1])
        summary = np.array([probe[probe.size // 2], array.min(), array.max()], array.dtype)
        return cls(list(summary) if array.dtype.kind in "mM" else summary.tolist(), False)


def as_series(name: str, values: Any) -> Any:
    import pandas as pd

    from_polars = type(values).__module__.startswith("polars")
    if is_arrow(values):
        values = pd.arrays.ArrowExtensionArray(values)
    elif from_polars and type(values.dtype).__name__ == "Enum":
        values = pd.Categorical(values.to_numpy(), values.dtype.categories, ordered=True)
    elif from_polars and type(values.dtype).__name__ in ("String", "Categorical"):
        values = pd.arrays.ArrowExtensionArray(values.cast(str).to_arrow())
    elif from_polars and (values.dtype.is_temporal() or values.has_nulls()):
        values = values.to_list()  # NumPy would lose the time zone, or round the integers
    if isinstance(values, list | tuple):
        values = np.array(values, object)
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = as_column(name, values)
    return _plain(
        values.reset_index(drop=True) if is_pandas(values) else pd.Series(values, copy=False)
    )


def _plain(series: Any) -> Any:
    """The same values in the types that pandas computes with, whichever they arrived in."""
    import pandas as pd

    arrow = getattr(series.dtype, "pyarrow_dtype", None)
    if arrow is not None and hasattr(arrow, "index_type"):
        # A dictionary, whose nulls may be among its values.
        chunks = series.array.__arrow_array__().chunks
        labels = [chunk.dictionary.to_pylist() for chunk in chunks]
        order = pd.Index([label for some in labels for label in some], object).dropna().unique()
        codes = [
            np.r_[order.get_indexer(some), -1][chunk.indices.cast("int64").fill_null(-1)]
            for some, chunk in zip(labels, chunks, strict=True)
        ]
        dtype = pd.CategoricalDtype(order.infer_objects(), arrow.ordered)
        return pd.Series(pd.Categorical.from_codes(np.concatenate(codes), dtype=dtype))
    if is_factor(series) or series.dtype == "str" or series.dtype == np.float64:
        return series
    kind = pd.api.types.infer_dtype(series)
    if kind == "boolean":
        return series.astype("boolean" if series.hasnans else bool)
    if kind in ("integer", "integer-na") and len(whole := _present(series)):
        if max(int(whole.max()), -int(whole.min())) > 2**53:
            return series.astype(object).mask(series.isna())  # Python's integers stay exact
        return series.astype("Int64" if len(whole) < len(series) else np.int64)
    if kind in ("floating", "mixed-integer-float", "empty"):
        return pd.Series(series.to_numpy(np.float64, na_value=np.nan), copy=False)
    if kind.startswith(("date", "timedelta")):  # in one unit, so that `astype` has one meaning
        convert = pd.to_timedelta if "delta" in kind else pd.to_datetime
        return convert(series if arrow is None else series.astype(object)).dt.as_unit("us")
    is_text = kind == "string" and series.dtype != object
    return series.astype(pd.Index([""]).dtype) if is_text else series


def _present(values: Any) -> Any:
    """The values that are not missing, as an array."""
    gaps = gaps_in(values)
    return np.asarray(values[~gaps] if gaps.any() else values)


def has_labels(values: Any, *, mixed: bool = False) -> bool:
    """Whether a column holds categories or text; or, with `mixed`, some text among numbers."""
    if is_factor(values) or values.dtype.kind not in "OUST":
        return is_factor(values)
    import pandas as pd

    kind = pd.api.types.infer_dtype(values)
    return kind in ("string", "bytes") or (mixed and kind in ("mixed", "mixed-integer"))


def computable(series: Any) -> Any:
    """Floats, as powers of integers overflow and decimals do not mix with them."""
    import pandas as pd

    if series.dtype.kind in "iu" or pd.api.types.infer_dtype(series) == "decimal":
        return numbers(series)
    return series


def numbers(values: Any) -> Any:
    import pandas as pd

    return pd.Series(floats_of(values, "its argument"), copy=False)


def floats_of(values: Any, name: str) -> Floats:
    import pandas as pd

    if getattr(values, "dtype", None) not in (np.float64, np.int64, np.bool_):
        values = pd.Series(values, copy=False).infer_objects()
    return as_floats(name, values)


def logical(values: Any) -> Any:
    """Truth values, which a file may hold as 0 and 1. A missing one stays missing."""
    import pandas as pd

    if np.ndim(values) == 0 or getattr(values, "dtype", None) == np.bool_:
        return values
    try:
        return pd.Series(values).astype("boolean")
    except TypeError:
        raise ValueError(
            "a condition must be true or false; put each comparison in brackets: (x > 1) & (z < 2)"
        ) from None


def as_categories(values: Any) -> Any:
    import pandas as pd

    series = values if is_pandas(values) else pd.Series(values)
    return series if is_factor(series) else series.astype("category")


def with_levels(values: Any, counted: Mask | None) -> Any:
    """The levels that occur. Any with no `counted` row go last: the first is the base."""
    series = as_categories(values)
    levels, codes = series.dtype.categories, series.array.codes

    def occur(codes: Any) -> Any:
        return np.bincount(codes.astype(np.intp) + 1, minlength=len(levels) + 1)[1:] > 0

    present = occur(codes)
    filled = present if counted is None else occur(codes[counted])
    return (
        series
        if filled.all()
        else series.cat.set_categories(
            levels[np.r_[np.flatnonzero(filled), np.flatnonzero(present & ~filled)]]
        )
    )


def in_levels(name: str, values: Any, levels: list[Any]) -> Any:
    """New values as a factor with the fit's levels."""
    codes = _places(series := as_categories(values), levels)
    if (unknown := (codes < 0) & (series.array.codes >= 0)).any():
        row = int(unknown.argmax())
        raise InputError(
            f"{name} has {series.tolist()[row]!r}, but the model knows only the levels ",
            f"{listed(map(repr, levels))}; see ",
            Row(row),
            code="unknown_level",
        )
    return _from_codes(codes, levels)


def in_levels_or_first(values: Any, levels: list[Any]) -> Any:
    return _from_codes(_places(as_categories(values), levels).clip(0), levels)


def _places(series: Any, levels: list[Any]) -> Any:
    places = {level: at for at, level in enumerate(levels)}
    found = [places.get(label, -1) for label in series.dtype.categories.tolist()]
    return np.array([*found, -1], np.int32).take(series.array.codes)


def _from_codes(codes: Any, levels: list[Any]) -> Any:
    import pandas as pd

    return pd.Series(pd.Categorical.from_codes(codes, levels), copy=False)


def metadata_of(value: Any) -> Any:
    """What formulaic knows about a value that one of its functions made; else None."""
    return value.__formulaic_metadata__ if type(value).__name__ == "FactorValues" else None


def each_column(value: Any, change: Callable[[Any], Any]) -> Any:
    """Change a column, a matrix or a dict of columns, and keep what formulaic knows about it."""
    if told := metadata_of(value):
        from formulaic import FactorValues

        return FactorValues(each_column(value.__wrapped__, change), metadata=told)
    if isinstance(value, dict):
        return {key: change(column) for key, column in value.items()}
    return change(value)


def width_of(value: Any) -> int:
    """How many columns a column, a matrix or a dict of columns has."""
    value = value.__wrapped__ if metadata_of(value) else value
    return len(value) if isinstance(value, dict) else math.prod(value.shape[1:])


def take(value: Any, rows: Any) -> Any:
    def of_column(column: Any) -> Any:
        return column.iloc[rows].reset_index(drop=True) if is_pandas(column) else column[rows]

    return each_column(value, of_column)


def gaps_in(value: Any) -> Mask:
    import pandas as pd

    value = value.__wrapped__ if metadata_of(value) else value
    value = value.array if is_pandas(value) and value.ndim == 1 else value
    gaps = (
        np.array([*map(gaps_in, value.values())]).T if isinstance(value, dict) else pd.isna(value)
    )
    return np.asarray(gaps if gaps.ndim == 1 else np.any(gaps, axis=1))


def as_fitted(name: str, series: Any, seen: Seen) -> Any:
    """New values of a variable, in the form that the fit had."""
    factor = in_levels(f"column {name!r}", series, seen.values) if seen.is_factor else None
    if factor is None or seen.dtype is None:
        return _plain(series.astype(object)) if is_factor(series) else series
    return factor.cat.set_categories(seen.dtype.categories, ordered=seen.dtype.ordered)

"""Text compared by its own library, which is far quicker than as Python strings."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import Mask, is_arrow, is_pandas
from fastgof._kernels.threads import chunks, run


class TextColumn(NamedTuple):
    values: Any
    equal: Callable[[Any, Any], Mask]  # false where a value is missing
    gaps: Mask | None
    threads: int | None

    def where(self, label: Any) -> Mask:
        if len(parts := chunks(len(self.values))) == 1:
            return self.equal(self.values, label)
        found = run(lambda part: self.equal(self.values[part], label), parts, self.threads)
        return np.concatenate(found)


def text_column(values: Any, threads: int | None) -> TextColumn | None:
    """None if it is of no kind that can be compared so."""
    if type(values) is np.ndarray:
        is_text = values.dtype.kind == "U" and values.ndim == 1
        return TextColumn(values, np.equal, None, threads) if is_text else None
    if type(values).__module__ == "polars.series.series":
        if type(values.dtype).__name__ not in ("String", "Categorical"):
            return None
        gaps = values.is_null().to_numpy() if values.has_nulls() else None
        return TextColumn(values, _equal_in_polars, gaps, threads)
    if is_pandas(values) and values.ndim == 1 and values.dtype.kind in "OU":
        if not type(values := values.array).__name__.startswith("Arrow"):
            gaps = np.asarray(values.isna())
            return TextColumn(values, _equal_in_pandas, gaps if gaps.any() else None, threads)
        values = values.__arrow_array__()
    if is_arrow(values) and str(values.type) in ("string", "large_string"):
        gaps = np.asarray(values.is_null()) if values.null_count else None
        return TextColumn(values, _equal_in_arrow, gaps, threads)
    return None


def _equal_in_pandas(values: Any, label: str) -> Mask:
    same = values == label
    return np.asarray(same if type(same) is np.ndarray else same.to_numpy(bool, na_value=False))


def _equal_in_polars(values: Any, label: str) -> Mask:
    same = values == label
    return np.asarray((same.fill_null(False) if same.has_nulls() else same).to_numpy())


def _equal_in_arrow(values: Any, label: Any) -> Mask:
    import pyarrow as pa
    import pyarrow.compute as pc

    same = pc.equal(values, pa.scalar(label, values.type) if isinstance(label, str) else label)
    return np.asarray(same.fill_null(False) if same.null_count else same)

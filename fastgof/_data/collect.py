"""Some columns of a source, in one pandas DataFrame."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastgof._data.columns import as_floats
from fastgof._data.keys import as_array, join_labels
from fastgof._data.numerals import looks_numeric
from fastgof._data.source import Columns, Labels, Locate, NotANumberError, RowSource
from fastgof._data.totals import without_totals

_CHUNK_ROWS = 1 << 20


class Collected(NamedTuple):
    frame: Any
    locate: Locate
    labels: dict[str, Labels]


def collect_frame(
    source: RowSource, numbers: Sequence[str], labels: Sequence[str], trials: str | None = None
) -> Collected:
    """Read `labels` as labels, and `numbers` as numbers unless they turn out to be words.

    One bad cell among numbers is an error: it must not turn age into a factor of 60 levels.
    """
    columns = Columns(
        tuple(name for name in dict.fromkeys(numbers) if name not in labels),
        tuple(dict.fromkeys(labels)),
    )
    failures: dict[str, NotANumberError] = {}
    while True:
        try:
            chunks = list(without_totals(source, columns, _CHUNK_ROWS, trials))
            break
        except NotANumberError as error:
            failures[error.column] = error
            columns = columns.with_labels(error.column)
    if not chunks:
        raise ValueError("the file has a header but no rows of data")
    data: dict[str, Any] = {
        name: np.concatenate([as_floats(name, chunk.numbers[name]) for chunk in chunks])
        for name in columns.numbers
    }
    joined = {
        name: join_labels(name, [chunk.labels[name] for chunk in chunks], None, source.notes)
        for name in columns.labels
    }
    for name, column in joined.items():
        if name in failures and _mostly_numbers(column):
            raise failures[name]
        if column.typed and column.values.inferred_type.startswith("datetime"):
            column = column._replace(values=column.values.astype(str))  # a factor, as words are
        if column.order is not None:
            data[name] = pd.Categorical.from_codes(column.codes, column.values)
        else:
            data[name] = as_array(column)
    starts = np.cumsum([0, *(chunk.size for chunk in chunks)])
    places = [(chunk.start, chunk.locate) for chunk in chunks]

    def locate(row: int) -> str:
        which = int(starts.searchsorted(row, "right")) - 1
        start, place = places[which]
        return place(start + row - int(starts[which]))

    frame = pd.DataFrame({name: data[name] for name in [*numbers, *labels]}, copy=False)
    return Collected(frame, locate, joined)


def _mostly_numbers(column: Labels) -> bool:
    numeric = np.array([looks_numeric(str(value)) for value in column.values], bool)
    return bool(numeric.size and numeric[column.codes[column.codes >= 0]].mean() >= 0.5)

"""The columns that a formula names, from files into one pandas DataFrame."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastgof._data.files.numbers import looks_numeric
from fastgof._data.keys import in_order, interpret
from fastgof._data.source import Chunk, Columns, NotANumberError, RowSource

_CHUNK_ROWS = 1 << 20


def collect_frame(
    source: RowSource, numbers: Sequence[str], labels: Sequence[str]
) -> tuple[Any, Callable[[int], str]]:
    """Read `labels` as labels, and `numbers` as numbers unless they turn out to be words.

    One bad cell among numbers is an error: it must not turn age into a factor of 60 levels.
    Also returns a function that says where a row came from.
    """
    import pandas as pd

    columns = Columns(
        tuple(name for name in dict.fromkeys(numbers) if name not in labels),
        tuple(dict.fromkeys(labels)),
    )
    failures: dict[str, NotANumberError] = {}
    while True:
        try:
            chunks = list(source.read(columns, _CHUNK_ROWS))
            break
        except NotANumberError as error:
            failures[error.column] = error
            columns = columns.with_labels(error.column)
    if not chunks:
        raise ValueError("the file has a header but no rows of data")
    data: dict[str, Any] = {
        name: np.concatenate([c.numbers[name] for c in chunks], dtype=np.float64)
        for name in columns.numbers
    }
    for name in columns.labels:
        data[name] = _join_labels(name, chunks, source.notes)
        if name in failures and data[name].dropna().astype(str).map(looks_numeric).mean() >= 0.5:
            raise failures[name]
    starts = np.cumsum([0, *(chunk.size for chunk in chunks)])
    places = [chunk.locate for chunk in chunks]

    def locate(row: int) -> str:
        which = int(starts.searchsorted(row, "right")) - 1
        return places[which](row - int(starts[which]))

    return pd.DataFrame({name: data[name] for name in [*numbers, *labels]}, copy=False), locate


def _join_labels(name: str, chunks: list[Chunk], notes: list[str]) -> Any:
    import pandas as pd

    values: list[Any] = []
    runs = []
    for codes, distinct, _ in (chunk.labels[name] for chunk in chunks):
        runs.append(codes.astype(np.int64) + len(values) + 1)
        values += [None, *distinct]
    codes = np.concatenate(runs)
    counts = np.bincount(codes, minlength=len(values))
    used = np.flatnonzero(counts)
    values = [values[i] for i in used]
    if any(chunk.labels[name].typed for chunk in chunks):
        values = interpret(name, values, counts[used], notes)
    ranks, labels = in_order(values)
    return pd.Series(labels.take(ranks[np.searchsorted(used, codes)]))

"""Arrow data as chunks. Every file, and every frame but pandas', comes this way."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastgof._data import numerals
from fastgof._data.columns import WHOLE_FLOATS, as_numbers, to_numpy
from fastgof._data.keys import factorize, pick
from fastgof._data.source import Chunk, Columns, Labels, Locate, NotANumberError
from fastgof._errors import Row

_ROW_BYTES = 64  # a chunk is cut short where long text takes it beyond this for each row allowed

# Arrow reads periods as bare integers until pandas has once written one.
pa.array(pd.PeriodIndex([], freq="D").array)


@dataclass(frozen=True)
class Converter:
    """How to take the columns of one source."""

    columns: Columns
    source: str
    locate: Locate
    notations: Mapping[str, numerals.Notation] = field(default_factory=dict)
    """For the columns in which text may spell numbers."""
    typed: Collection[str] = ()
    """The columns in which text is as somebody typed it."""
    ordered: Collection[str] = ()
    """The columns whose dictionary is in order, even if its type does not say so."""
    one_buffer: bool = False
    """Whether a batch's columns share their memory, so that to keep one would keep all."""

    def chunk(self, arrays: Mapping[str, Any], start: int) -> Chunk:
        numbers, failures = {}, []
        for name in self.columns.numbers:
            try:
                numbers[name] = self.numbers(name, arrays[name], start)
            except NotANumberError as error:
                failures.append(error)
        if failures:
            failures[0].others = failures[1:]
            raise failures[0]
        labels = {name: self.labels(name, arrays[name]) for name in self.columns.labels}
        return Chunk(numbers, labels, start, self.locate)

    def chunks(
        self, batches: Iterable[Any], found: Mapping[str, str], rows: int
    ) -> Iterator[Chunk]:
        """Chunks from batches of any size. `found` gives each column's name in the batches."""
        start, wanted = 0, list(dict.fromkeys(found.values()))
        for table in regrouped((batch.select(wanted) for batch in batches), rows):
            yield self.chunk({name: table[stored] for name, stored in found.items()}, start)
            start += len(table)

    def numbers(self, name: str, array: Any, start: int) -> NDArray[Any]:
        array = _whole(array)
        if array.null_count == len(array):
            return np.full(len(array), np.nan)
        if pa.types.is_dictionary(array.type):
            return self.numbers(name, array.dictionary_decode(), start)
        if pa.types.is_boolean(array.type):
            array = array.cast(pa.uint8())
        if pa.types.is_decimal(array.type):
            floats = array.cast(pa.string()).cast(pa.float64())  # a direct cast misrounds
            if array.type.precision <= 15 or _as_precise(floats, array):
                array = floats
        if is_numeric(array.type) or pa.types.is_decimal(array.type):
            values = as_numbers(name, to_numpy(name, array))
            return values.copy() if self.one_buffer else values
        if is_text(array.type) and name in self.notations:
            numbers, bad = numerals.read_numbers(name, array, self.notations[name])
            if bad is None:
                return numbers
            row = Row(start + bad, self.locate(start + bad))
            cause = numerals.explain(array[bad].as_py(), name)
            raise NotANumberError(row, *cause, column=name, found=self.labels(name, array))
        raise not_numbers_error(name, self.source, self.labels(name, array))

    def labels(self, name: str, array: Any) -> Labels:
        array = _whole(array)
        kind, order = array.type, None
        if pa.types.is_nested(kind):
            raise ValueError(f"column {name!r} of {self.source} holds {kind}, not plain values")
        if isinstance(kind, pa.BaseExtensionType):  # periods, intervals and the like
            return factorize(name, array.to_pandas())
        encoded = array.dictionary_encode()
        values = encoded.dictionary
        if pa.types.is_dictionary(kind) and (kind.ordered or name in self.ordered):
            order = values
        labels = Labels(np.asarray(encoded.indices.cast(pa.int32()).fill_null(-1)), values)
        if pa.types.is_dictionary(kind):
            labels = pick(labels)
        if pa.types.is_integer(kind) or is_text(kind):
            return Labels(labels.codes, pd.Index(values.to_pandas()), name in self.typed)
        # A dictionary may itself hold a null, a NaN, or one value twice.
        numbers = np.full(len(labels.values) + 1, -1, np.int32)
        present = np.flatnonzero(np.asarray(labels.values.is_valid()))
        numbers[present], distinct = labels.values.drop_null().to_pandas().factorize()
        return Labels(numbers[labels.codes], distinct, name in self.typed, order)


def not_numbers_error(name: str, source: str, found: Labels) -> NotANumberError:
    example = max(found.values[:1000], key=lambda value: isinstance(value, str), default=None)
    cause = f"column {name!r} of {source} holds values such as {example!r:.60}, not numbers"
    return NotANumberError(cause, column=name, found=found)


def is_numeric(kind: Any) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def categorical_columns(schema: Any) -> list[str]:
    """The columns that were pandas categoricals, and so have an order, if only for display."""
    described = (schema.pandas_metadata or {}).get("columns", [])
    return [
        column.get("field_name") for column in described if column["pandas_type"] == "categorical"
    ]


def regrouped(batches: Iterable[Any], rows: int) -> Iterator[Any]:
    """Tables of at most `rows` rows. Small batches are joined, as each chunk has a fixed cost."""
    waiting: list[Any] = []
    count = size = 0
    for batch in batches:
        for first in range(0, len(batch), rows):
            part = batch.slice(first, rows)
            part = part if isinstance(part, pa.Table) else pa.Table.from_batches([part])
            if waiting and (count + len(part) > rows or size > rows * _ROW_BYTES):
                yield pa.concat_tables(waiting)
                waiting, count, size = [], 0, 0
            waiting.append(part)
            count, size = count + len(part), size + part.get_total_buffer_size()
    if waiting:
        yield pa.concat_tables(waiting)


def _as_precise(floats: Any, decimals: Any) -> bool:
    """Whether no two different decimals are one float."""
    ordered = np.sort(floats.drop_null())
    distinct = np.count_nonzero(ordered[1:] != ordered[:-1]) + 1
    small = max(-ordered[0], ordered[-1]) < WHOLE_FLOATS
    return bool(
        small and (distinct == ordered.size or distinct == pc.count_distinct(decimals).as_py())
    )


def _whole(array: Any) -> Any:
    """One array, of a type that Arrow's functions all take."""
    if array.type == pa.string_view():
        array = array.cast(pa.large_string())
    elif pa.types.is_decimal(array.type) and array.type.bit_width < 128:
        array = array.cast(pa.decimal128(array.type.precision, array.type.scale))
    elif pa.types.is_dictionary(array.type) and array.type.value_type == pa.string_view():
        array = array.cast(pa.dictionary(pa.int32(), pa.large_string(), array.type.ordered))
    if isinstance(array, pa.ChunkedArray):
        return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array

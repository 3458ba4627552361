"""Blocks of lines of delimited text, split into columns on several threads if they are regular."""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fastgof._data.arrow import Converter, is_numeric
from fastgof._data.columns import WHOLE_FLOATS
from fastgof._data.files.layout import Layout
from fastgof._kernels.threads import run

_ROW_CHARACTERS = 8
_EARLY_CHARACTERS = 1 << 19  # the first blocks are short, so that a small file has threads too
_MOST_AT_ONCE = 8
_MOST_QUOTED_LINES = 1000


class Block(NamedTuple):
    text: str
    first: int  # the number of its first line
    end: int  # and of the line after its last
    arrays: dict[str, Any] | None  # None if it is not regular


class BlockReader:
    def __init__(self, layout: Layout, converter: Converter, positions: dict[str, int]) -> None:
        self.layout, self.columns = layout, converter.columns
        self.fields = {name: str(position) for name, position in positions.items()}
        self.width = max([layout.width, *map(len, layout.below[:1])])
        marks = {self.fields[name]: way.decimal for name, way in converter.notations.items()}
        decimal = "," if "," in marks.values() else "."
        # Arrow infers the type of what is not listed, and leaves as text what is not all numbers.
        types = {field: pa.string() for field, mark in marks.items() if mark != decimal}
        types |= {self.fields[name]: pa.string() for name in self.columns.labels}
        self.unnamed = list(map(str, range(len(layout.header), self.width)))
        types |= dict.fromkeys(self.unnamed, pa.string())
        self.conversion = pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=sorted({*marks, *types}),
            decimal_point=decimal,
            null_values=["", ".", "NA", "NaN", "nan", "NULL"],
            true_values=["TRUE", "True", "true"],
            false_values=["FALSE", "False", "false"],
        )

    def read(self, text: IO[str], rows: int, first: int) -> Iterator[Block]:
        threads = min(self.layout.file.threads, _MOST_AT_ONCE)
        size = rows * _ROW_CHARACTERS
        sizes = chain([min(size, _EARLY_CHARACTERS)] * _MOST_AT_ONCE, repeat(size))
        while texts := [t for n in islice(sizes, threads) if (t := _lines(text, n))]:
            for part, (count, arrays) in zip(texts, run(self._split, texts, threads), strict=True):
                yield Block(part, first, first := first + count, arrays)

    def _split(self, text: str) -> tuple[int, dict[str, Any] | None]:
        """The number of lines, and the columns if every line is a whole row or empty."""
        data, quoted, delimiter = text.encode(), '"' in text, self.layout.delimiter
        lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        mark = rf"\x{{{ord(delimiter):x}}}"
        # Arrow would let a stray quotation mark swallow rows, and takes padding for fields.
        well_quoted = rf'^(("([^"]|"")*"|[^"{mark}\n]*)[{mark}\n])*$'
        if delimiter == " " or not delimiter.isascii() or (quoted and not _has(data, well_quoted)):
            return lines, None
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, column_names=list(map(str, range(self.width)))
                ),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
                self.conversion,
            )
        except pa.ArrowInvalid:
            return lines, None
        if any(pc.any(pc.not_equal(table[field], "")).as_py() for field in self.unnamed):
            return lines, None
        arrays = {name: table[field].combine_chunks() for name, field in self.fields.items()}
        numbers = [arrays[name] for name in self.columns.numbers]
        filled = any(is_numeric(array.type) and not array.null_count for array in numbers)
        blank_rows = not filled and _has(data, rf'(?m)^[\pZ\t"{mark}]+$')
        return lines, None if blank_rows or any(map(_misread, numbers)) else arrays


def _lines(text: IO[str], size: int) -> str:
    """About `size` characters of whole lines, ending outside quotation marks if that is near."""
    parts = [text.read(size), text.readline()]
    marks = sum(part.count('"') for part in parts if '"' in part)
    while marks % 2 and parts[-1] and len(parts) < _MOST_QUOTED_LINES:
        parts.append(text.readline())
        marks += parts[-1].count('"')
    block = "".join(parts)
    return block if block.endswith("\n") or not block else block + "\n"


def _has(data: bytes, pattern: str) -> bool:
    text = pa.array([data], pa.large_binary()).view(pa.large_string())
    return bool(pc.match_substring_regex(text, pattern)[0].as_py())


def _misread(array: Any) -> bool:
    """Whether Arrow took a column of numbers for dates, or may have rounded long integers."""
    if pa.types.is_floating(array.type):
        return bool((np.abs(array.to_numpy(zero_copy_only=False)) >= WHOLE_FLOATS).any())
    return bool(pa.types.is_temporal(array.type))

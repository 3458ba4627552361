"""Stata, SAS and SPSS data files, through pyreadstat."""

import codecs
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import pandas as pd
import pyarrow as pa

from fastgof._data.arrow import Converter, is_text
from fastgof._data.files.file import File, Reader
from fastgof._data.numerals import Notation
from fastgof._data.source import Chunk, Columns, Labels, find_column, trim

FORMATS = {
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS transport", "read_xport"),
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
}
_LEAST_WINDOW = 1 << 17  # rows; to find a window, the reader may go through all that is before it
_BYTES = "iso8859-1"  # the encoding in which each byte stands for itself


class StatisticalFile(Reader):
    def __init__(self, file: File) -> None:
        self.file = file
        self.kind, self.function = FORMATS[file.path.suffix.lower()]
        self.names_its_encoding = self.function != "read_xport"
        # It does not say how many rows it has, but is always made of whole 80-byte records.
        if self.function == "read_xport" and file.path.stat().st_size % 80:
            raise ValueError(f"cannot read {file.name} as {self.kind}: it is cut short")
        self.about = self._read(metadataonly=True)[1]

    def names(self) -> list[str]:
        return list(self.about.column_names)

    def read(self, columns: Columns, rows: int) -> Iterator[Chunk]:
        names, file = self.names(), self.file
        found = {name: names[find_column(name, names, file.name)] for name in columns.names}
        kinds = self.about.readstat_variable_types
        words = {name: self._words(found[name]) for name in columns.labels}
        converter = Converter(
            columns,
            file.name,
            file.locate,
            dict.fromkeys(columns.numbers, Notation(file.options.decimal or ".")),
            # These programs pad text with spaces, and leave it empty for missing.
            typed=[name for name in found if kinds[found[name]] == "string"],
        )
        batches = self._batches(list(set(found.values())), max(rows, _LEAST_WINDOW))
        for chunk in converter.chunks(batches, found, rows):
            yield replace(chunk, labels={n: _shown(chunk.labels[n], words[n]) for n in words})

    def _batches(self, names: list[str], window: int) -> Iterator[Any]:
        for first in count(0, window):
            data = self._read(usecols=names, row_offset=first, row_limit=window)[0]
            for name in names:
                data[name] = self._decoded(pa.array(data[name], from_pandas=True))
            yield pa.table(data)
            if len(data[names[0]]) < window:
                return

    def _decoded(self, column: Any) -> Any:
        if self.names_its_encoding or not is_text(column.type):
            return column
        encoded = column.dictionary_encode()
        texts = [text.encode(_BYTES) for text in encoded.dictionary.to_pylist()]
        encoding = self.file.encoding(b"\n".join(texts))
        try:
            return pa.array([text.decode(encoding) for text in texts]).take(encoded.indices)
        except UnicodeError:
            raise self.file.encoding_error(f"is not all {encoding} text; name") from None

    def _words(self, name: str) -> dict[Any, str]:
        """A distinct label for each code that has one."""
        labels = self.about.variable_value_labels.get(name, {})
        words = {_whole(code): trim(word) for code, word in labels.items() if trim(word)}
        uses = Counter(words.values())
        return {c: word if uses[word] == 1 else f"{word} ({c})" for c, word in words.items()}

    def _read(self, **options: Any) -> Any:
        import pyreadstat

        named = self.file.options.encoding and codecs.lookup(self.file.options.encoding).name
        encoding = named and named.removesuffix("-sig") if self.names_its_encoding else _BYTES
        try:
            with self.file.open() as data:
                read = getattr(pyreadstat, self.function)
                return read(data, encoding=encoding, output_format="dict", **options)
        except UnicodeError:
            raise self.file.encoding_error("holds text that cannot be read; name") from None
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
            raise ValueError(f"cannot read {self.file.name} as {self.kind}: {error}") from None


def _shown(labels: Labels, words: dict[Any, str]) -> Labels:
    """Codes as their value labels, in the order of the codes. `words` gains those without one."""
    if not words and labels.values.dtype.kind != "f":
        return labels
    codes = list(map(_whole, labels.values.tolist()))
    if not words:
        return labels._replace(values=pd.Index(codes))
    taken = set(words.values())  # a label may be a number, which is also a code with no label
    words |= {c: f"{c}" + " (no label)" * (f"{c}" in taken) for c in codes if c not in words}
    shown = pd.Index([words[code] for code in codes])
    if labels.typed:
        return labels._replace(values=shown, words=words)
    order = pd.Index([words[code] for code in sorted(words, key=lambda c: (isinstance(c, str), c))])
    return labels._replace(values=shown, order=order, words=words)


def _whole(code: Any) -> Any:
    """SAS and SPSS store every number as a float."""
    return int(code) if isinstance(code, float) and code.is_integer() else code

"""Numbers as people type them, from Arrow text: 0.125, 0,125, 12.5%, 1 250, TRUE, NA."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastgof._data.columns import WHOLE_FLOATS, too_wide_error
from fastgof._data.source import MISSING_MARKS, fold
from fastgof._errors import Option
from fastgof._kernels.jit import Floats

_WORDS = dict.fromkeys(MISSING_MARKS, np.nan) | {"true": 1.0, "false": 0.0}
_PLAIN = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)")
# 1,234 and 1.234 each mean two things, a thousand times apart.
_AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_WITH_A_MARK = re.compile(r"[+-]?[0-9]*[.,][0-9]+(e[+-]?[0-9]+|\s?%)?", re.IGNORECASE)
_FIRST_CELLS = 4096


class Notation(NamedTuple):
    """How to read 1,234 and 1.234. A mark that is in neither field is refused there."""

    decimal: str = "."
    thousands: str = ""

    @classmethod
    def with_decimal(cls, mark: str) -> "Notation":
        return cls(mark, "," if mark == "." else ".")


def decimal_marks(cells: Sequence[str]) -> set[str]:
    """The marks that these cells use in a way that can only be decimal."""

    def shows(cell: str) -> bool:
        return _WITH_A_MARK.fullmatch(cell.strip()) is not None and not is_ambiguous(cell)

    present = filter("".join(cells).__contains__, ".,")
    return {mark for mark in present if any(shows(cell) for cell in cells if mark in cell)}


def is_ambiguous(cell: str) -> bool:
    return re.fullmatch(_AMBIGUOUS, cell.strip()) is not None


def looks_numeric(cell: str) -> bool:
    """Whether a cell is digits and their punctuation, in whatever notation."""
    return re.fullmatch(r"[+-]?[\d.,]*\d[\d.,]*(e[+-]?\d+|\s?%)?", cell.strip().lower()) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is surely no number, in whatever notation."""
    return cell[:1].isalpha() and _number("", cell, Notation()) is None


def read_numbers(name: str, cells: Any, notation: Notation) -> tuple[Floats, int | None]:
    """A column of text as floats, and the position of the first cell that is no number, if any."""
    if len(cells) > _FIRST_CELLS:  # a column of words shows itself at once
        numbers, bad = read_numbers(name, cells[:_FIRST_CELLS], notation)
        if bad is not None:
            return numbers, bad
    # Arrow converts what needs no thought, and Python sees each other spelling once.
    fraction = f"([{notation.decimal}][0-9]+)?" if notation.decimal else ""
    usual = f"^ *-?[0-9]{{1,15}}{fraction}([eE][+-]?[0-9]{{1,2}})? *$"
    plain = pc.match_substring_regex(cells, usual).fill_null(False)
    numbers = np.empty(len(cells))
    digits = pc.replace_substring(pc.ascii_trim(cells.filter(plain), " "), ",", ".")
    numbers[np.asarray(plain)] = digits.cast(pa.float64())
    rest = np.flatnonzero(~np.asarray(plain))
    spellings = cells.take(rest).fill_null("").dictionary_encode()
    values = [_number(name, cell, notation) for cell in spellings.dictionary.to_pylist()]
    codes = np.asarray(spellings.indices)
    if None in values:
        return numbers, int(rest[(codes == values.index(None)).argmax()])
    numbers[rest] = np.array(values)[codes]
    return numbers, None


def _number(name: str, cell: str, notation: Notation) -> float | None:
    text = fold(cell).replace("\N{MINUS SIGN}", "-")
    if text in _WORDS:
        return _WORDS[text]
    separator = f"[ '{notation.thousands}]"
    if re.fullmatch(f"[+-]?[1-9][0-9]{{0,2}}({separator}[0-9]{{3}})+([.,][0-9]+)?", text):
        text = re.sub(separator, "", text)
    elif is_ambiguous(text) and text[-4] != notation.decimal:
        return None
    if text.endswith("%"):  # an exponent, since dividing by 100 would round a second time
        text = text[:-1].rstrip() + "e-2"
    if not _PLAIN.fullmatch(text := text.replace(",", ".")):
        return None
    if text.lstrip("+-").isdigit() and abs(int(text)) > WHOLE_FLOATS:
        raise too_wide_error(name)
    return float(text)


def explain(cell: str, column: str) -> tuple[str | Option, ...]:
    """Why a cell was not read, and the remedy."""
    if is_ambiguous(cell):
        cause = "could have a decimal mark or a thousands mark; say which with "
        remedy = Option("decimal", "."), " or ", Option("decimal", ",")
        return f": {cell.strip()!r} in column {column!r} {cause}", *remedy
    return (
        f": {cell!r:.60} in column {column!r} is not a number; "
        "correct it, or leave it empty if it is missing",
    )

"""Rows of totals, which would count every subject twice."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from fastgof._data.source import Chunk, Columns, RowSource, fold
from fastgof._errors import InputError, Row

_TOTALS = ("total", "totals", "grand total", "sum")
# These are ordinary labels too, so they count only in a row that adds up.
_OR_PERHAPS = ("all", "overall", "gesamt", "summe", "totaal", "totale", "totalt", "ensemble")
_MOST_LEVELS = 4  # the rows themselves, two levels of subtotals, and the total

Records = Iterator[tuple[str, list[str]]]


def check_last_row(last: Sequence[str], row: int, records: Callable[[], Records]) -> None:
    """Refuse a last row of text that is called "Total", unless another row has that label too.

    `records` reads all the rows again, each with its place.
    """
    for column, cell in enumerate(last):
        if _word(cell) in _TOTALS:
            named = (at for at, cells in records() if _word("".join(cells[column:][:1])) in _TOTALS)
            if len(places := list(islice(named, 2))) == 1:
                raise _error(Row(row, places[0]))


def without_totals(
    source: RowSource, columns: Columns, rows: int, trials: str | None
) -> Iterator[Chunk]:
    """Read a source, and refuse a row anywhere in it that is called a total and adds up to one.

    Only counts of trials need this: in any other layout, a sum is no valid outcome.
    """
    total, largest, position, start = 0.0, 0.0, 0, 0
    for chunk in source.read(columns, rows):
        if trials in chunk.numbers and chunk.size:
            counts = np.nan_to_num(chunk.numbers[trials], posinf=0)
            total += counts.sum(dtype=np.float64)
            if counts[top := int(counts.argmax())] > largest:
                largest, position, holder = float(counts[top]), start + top, (chunk, top)
        start += chunk.size
        yield chunk
    if largest and total / largest in range(2, min(start, _MOST_LEVELS + 1)):
        chunk, top = holder
        keys = [c.values[c.codes[top]] for c in chunk.labels.values() if c.codes[top] >= 0]
        cells = chain(keys, source.cells(position, columns, rows))
        if any(_word(str(cell)) in _TOTALS + _OR_PERHAPS for cell in cells):
            raise _error(chunk.row(top))


def _word(cell: str) -> str:
    return fold(cell).rstrip(": ")


def _error(row: Row) -> InputError:
    return InputError(row, " is a row of totals; delete it, and any subtotals", code="totals")

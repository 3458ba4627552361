"""Keys such as "day:month": a column of dates, binned by the calendar of their own time zone."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.options import check_choice
from fastgof._data.source import MISSING_MARKS, Chunk, Labels, fold
from fastgof._errors import InputError

FREQUENCIES = {"day": "D", "week": "W-SUN", "month": "M", "quarter": "Q-DEC", "year": "Y-DEC"}

# With the year last, slashes and hyphens leave it open whether the day or the month is first.
_SPELLINGS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y")
_TIME = r"[ T][0-9][0-9]?:[0-9][0-9].*"


class Binning(NamedTuple):
    column: str
    period: str

    def labels(self, chunk: Chunk) -> Labels:
        """The period of each row. It is found for each chunk, so no list of all times is kept."""
        import pandas as pd

        dates, frequency = chunk.labels[self.column], FREQUENCIES[self.period]
        if isinstance(dates.values, pd.PeriodIndex):
            periods = dates.values.asfreq(frequency, "start")
            wrong, cause = periods != dates.values.asfreq(frequency, "end"), f"in one {self.period}"
        else:
            days, wrong = _days(dates)
            periods = pd.PeriodIndex.from_ordinals(days.view(np.int64), freq="D").asfreq(frequency)
            cause = "a date that reads only one way; store dates, or write them as 2024-01-31"
        if (rows := np.append(wrong, False)[dates.codes]).any():
            row = int(rows.argmax())
            value = str(dates.values[dates.codes[row]])
            raise InputError(
                chunk.row(row),
                f" has {value!r:.40} for {self.column}, which is not {cause}",
                code="not_a_date",
            )
        numbers, distinct = periods.factorize()
        return Labels(np.append(numbers, -1)[dates.codes], distinct)


def binnings(by: Sequence[Any], names: Callable[[], Sequence[Any]]) -> dict[str, Binning]:
    """The keys that ask for periods. One that is itself among the source's `names` does not."""
    asked = {key: Binning(*key.rsplit(":", 1)) for key in by if ":" in str(key)}
    columns = {fold(str(name)) for name in names()} if asked else set()
    found = {}
    for key, (column, period) in asked.items():
        if fold(key) not in columns and (fold(column) in columns or fold(period) in FREQUENCIES):
            check_choice(f"the period in {key!r}", fold(period), list(FREQUENCIES))
            found[key] = Binning(column, fold(period))
    return found


def _days(dates: Labels) -> tuple[Any, Any]:
    """The day on which each value falls, on its own clock; and which values are not dates."""
    import pandas as pd

    values = dates.values
    if isinstance(values, pd.DatetimeIndex):
        return values.tz_localize(None).to_numpy().astype("M8[D]"), np.zeros(len(values), bool)
    # Any date or time is spelled from its own day. Times are many, and days few.
    numbers, texts = values.astype(str).str.replace(_TIME, "", regex=True).factorize()
    days, wrong = np.full(len(texts), None, "M8[D]"), np.zeros(len(texts), bool)
    for i, text in enumerate(map(fold, texts)):
        if (day := _day(text)) is not None:
            days[i] = day
        elif not (dates.typed and text in MISSING_MARKS):
            wrong[i] = True
            break
    return days[numbers], wrong[numbers]


def _day(text: str) -> date | None:
    for spelling in _SPELLINGS:
        with suppress(ValueError):
            return datetime.strptime(text, spelling).date()
    return None

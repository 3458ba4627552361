"""A fitted model's predictions for another table, beside that table's outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastgof._data.columns import check_aligned
from fastgof._data.covariates import column_named, named_columns
from fastgof._data.formula.variables import as_series, gaps_in, take
from fastgof._data.sampling import DESIGN_OPTIONS
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Floats
from fastgof._model.fitted import LogisticFit


def score_table(
    model: LogisticFit, table: Any, outcome: Any, offset: Any, options: Mapping[str, Any]
) -> tuple[Any, Floats, dict[str, Any]]:
    """The outcomes, the probabilities, and the data options that go with them.

    Whatever the caller does not give is read as it was in the fit. Text names a column.
    """
    columns = named_columns(table)
    if columns is None:
        raise ValueError(
            "after a model comes a table of new data with named columns, not "
            f"{type(table).__name__}; for arrays, pass (y, model.predict(X))"
        )
    sources = {**model._sources, "offset": model._offset_source}
    for name in ("frequencies", *DESIGN_OPTIONS):
        if sources.get(name) not in columns:  # new data need not be drawn as the old were
            sources[name] = None
    given = {"outcome": outcome, "offset": offset, **options}
    read = {name: value for name, value in given.items() if value is not None}
    for name in ("outcome", "trials", "frequencies", "offset", *DESIGN_OPTIONS):
        source = read.get(name, sources.get(name))
        if isinstance(source, str) and not source:
            why = f"the model's {name} had no column name, so pass "
            raise InputError(why, Option(name), " for the new data")
        read[name] = column_named(columns, source) if isinstance(source, str) else source
    if read["trials"] is None:
        read.setdefault("event", sources.get("event"))
    y, offset = read.pop("outcome"), read.pop("offset")
    if not (
        model._named
        or model._formula
        or model._encoder
        or model._variables.keys() <= columns.keys()
    ):
        raise ValueError("the model's columns had no names, so pass (y, model.predict(X))")
    used = {name: column_named(columns, name) for name in model._variables}
    check_aligned({"the outcome": y, **used, "the offset": offset})
    return y, _predict(model, used, offset, len(y), read.get("missing") == "drop"), read


def _predict(
    model: LogisticFit, used: dict[str, Any], offset: Any, rows: int, drop: bool
) -> Floats:
    """With `drop`, NaN for incomplete rows. A complete one stands in, so no row moves."""
    gaps = np.zeros(rows, np.bool_)
    if drop:
        used = {name: as_series(name, values) for name, values in used.items()}
        offset = None if offset is None else as_series("offset", offset)
        if model._formula:
            masks = list(model._formula.evaluate(used, rows).gaps.values())
        else:
            masks = list(map(gaps_in, used.values()))
        gaps = np.any([gaps, *masks, gaps if offset is None else gaps_in(offset)], axis=0)
        if gaps.all():
            raise ValueError("no rows of the new data are left: each has a missing value")
        places = np.where(gaps, gaps.argmin(), np.arange(rows))
        used = {name: take(values, places) for name, values in used.items()}
        offset = None if offset is None else take(offset, places)
    # With no covariates, a formula needs some column to count the rows by.
    data = used or ({"": np.zeros(rows)} if model._formula else np.empty((rows, 0)))
    return np.where(gaps, np.nan, model.predict(data, offset=offset))

"""Settling a formula on rows that are never all in memory at once."""

import ast

import numpy as np
import pandas as pd

from fastgof._data.formula.formula import Evaluated
from fastgof._data.formula.relearning import called, has_given_breaks
from fastgof._data.formula.syntax import spelling, values_named
from fastgof._data.formula.terms import AS_FACTOR
from fastgof._data.formula.variables import has_labels
from fastgof._errors import InputError, Option
from fastgof._kernels.jit import Floats, Ints

_TYPICAL_ROWS = 64
_KNOTS = {"ns": {"knots", "Boundary_knots"}, "bs": {"knots", "lower_bound", "upper_bound"}}


def telling_rows(evaluated: Evaluated, counts: Floats) -> Ints:
    """A few complete rows that show every level and each variable's range.

    `counts` has each row's subjects, or NaN if it is incomplete.
    """
    complete = np.flatnonzero(~np.isnan(counts))
    if not complete.size:
        return complete
    picks, counted = [np.arange(0, complete.size, complete.size // _TYPICAL_ROWS + 1)], counts > 0
    labels = [evaluated.factors[factor] for factor in evaluated.categorical()]
    for values in evaluated.variables.values():
        if has_labels(values, mixed=True):
            labels.append(values)
        elif values.dtype == np.float64:
            numbers = values.to_numpy()[complete]
            picks.append(np.array([numbers.argmin(), numbers.argmax()]))
    for values in labels:
        codes = pd.Series(getattr(values, "__wrapped__", values)).astype("category").cat.codes
        kinds = (2 * codes.to_numpy(np.int64) + counted)[complete]
        picks.append(np.flatnonzero(~pd.Index(kinds).duplicated()))
    return complete[np.unique(np.concatenate(picks))]


def check_row_by_row(evaluated: Evaluated) -> None:
    """Refuse a step that some of the rows would settle differently from all of them."""
    for node, learned in evaluated.memory.items():
        assert isinstance(node, ast.expr)
        reads_rows = any(name.id in evaluated.variables for name in values_named(node))
        if reads_rows and not (isinstance(learned, dict) and (not learned or _is_stated(node))):
            raise InputError(
                f"{spelling(node):.200} depends on all the rows together, and they are not in "
                "memory. State its centre, knots or breaks as numbers, as in I(age - 60); compute "
                "the column beforehand; or raise ",
                Option("memory_limit"),
                code="memory",
            )


def _is_stated(node: ast.expr) -> bool:
    """Whether a function that learns from the data learns only levels, or is told all it needs."""
    given = {str(item.arg).replace(".", "_") for item in getattr(node, "keywords", ())}
    has_knots = called(node) in _KNOTS and _KNOTS[called(node)] <= given
    return has_knots or has_given_breaks(node) or called(node) in AS_FACTOR

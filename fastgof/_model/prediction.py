"""A fitted model's columns for new data."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fastgof._data.columns import NO_FLOATS, as_floats, check_aligned
from fastgof._data.covariates import (
    Covariates,
    GivenCovariates,
    check_finite,
    column_named,
    find_covariates,
    named_columns,
    table_columns,
)
from fastgof._errors import InputError, Option, Row
from fastgof._kernels.jit import Floats, Matrix, OutFloats, kernel
from fastgof._kernels.links import LOGIT
from fastgof._kernels.logistic import BLOCK, combine_rows, new_scratch, predict_log_odds
from fastgof._kernels.scan import is_finite, transpose
from fastgof._kernels.threads import run
from fastgof._model.aliases import aliases
from fastgof._model.estimates import Estimates
from fastgof._model.problem import Problem


def new_predictors(
    model: Estimates, data: Any, offset: Any
) -> tuple[Floats, Callable[[], Problem]]:
    """New rows' linear predictors, and what gives the model's `Problem` with their covariates.

    The rows pass through the cache a part at a time, as a whole copy would take most of the time.
    """
    (given, shift), own = _find_new(model, data, offset, False), model._outline
    eta, table, beta = np.empty(given.rows), given.table, model._solution.beta

    def fill(part: slice) -> bool:
        if table is None:
            given.write(part, columns := np.empty((len(given.names), part.stop - part.start)), 0)
            predict_log_odds(
                (columns, own.centre, own.basis, LOGIT), shift[part], beta, 0, eta[part]
            )
        else:
            _predict_rows(table[part], (own.centre, own.basis), shift[part], beta, eta[part])
        return is_finite(eta[part])

    def checked() -> Problem:
        check_finite(covariates := given.copied(own.threads), shift, int)
        _check_estimable(model, rows := replace(own, columns=covariates.columns, offset=shift), 1.0)
        return rows

    is_tame = all(run(fill, given.parts(), own.threads))
    # A wild value shows in its row's predictor, unless its column is aliased.
    if own.rank < len(model.terms) or not is_tame:
        checked()
    return eta, checked


@kernel
def _predict_rows(
    table: Matrix, working: tuple[Floats, Matrix], offset: Floats, beta: Floats, eta: OutFloats
) -> None:
    """A block at a time, by the fit's own steps, so that its rows get their `fitted` bits."""
    columns, z = new_scratch(table.shape[1]), new_scratch(beta.size)
    for start in range(0, eta.size, BLOCK):
        transpose(table[start : start + BLOCK], 0, columns)
        design = columns, working[0], working[1], LOGIT
        combine_rows(design, offset[start:], beta, 0, z, eta[start : start + BLOCK])


def new_coded(model: Estimates, data: Any, offset: Any) -> tuple[Covariates, Floats]:
    given, shift = _find_new(model, data, offset, True)
    check_finite(covariates := given.copied(model._outline.threads), shift, int)
    return covariates, shift


def _find_new(
    model: Estimates, data: Any, offset: Any, coded: bool
) -> tuple[GivenCovariates, Floats]:
    data = _broadcast(data) if isinstance(data, dict) else data
    offset = model._offset_source if offset is None else offset
    if isinstance(offset, str):
        if not offset:
            raise InputError(
                "the model was fitted with an offset, so pass ",
                Option("offset"),
                " for the new data",
            )
        offset = column_named(table_columns(data), offset)
    given, shift = _read(model, data, offset, coded)
    if offset is not None:
        shift = as_floats("offset", offset) + (shift if shift.size else 0.0)
    return given, shift


def contrast_rows(
    model: Estimates, first: Mapping[str, Any], second: Mapping[str, Any], at: Mapping[str, Any]
) -> Problem:
    """Rows whose log-odds are the log odds ratios of `first` against `second`."""
    (a, a_offset), (b, b_offset) = contrast_sides(model, first, second, at)
    basis = model._outline.basis.copy()
    basis[:, 0] = 0
    changes = {"columns": a.columns - b.columns, "centre": 0 * model._outline.centre}
    rows = replace(model._outline, basis=basis, offset=a_offset - b_offset, **changes)  # type: ignore[arg-type]
    _check_estimable(model, rows, 0.0)
    return rows


def contrast_sides(
    model: Estimates,
    first: Mapping[str, Any],
    second: Mapping[str, Any],
    at: Mapping[str, Any],
    *,
    coded: bool = False,
) -> list[tuple[Covariates, Floats]]:
    typical = {name: seen.values[0] for name, seen in model._variables.items()}
    for name in [*first, *second, *at]:
        column_named(typical, name)
    if not first or first.keys() != second.keys() or first.keys() & at.keys():
        raise InputError("give the same variables for both sides, and any others in ", Option("at"))
    _check_complete(model, set(first), set(at))
    size = max(np.size(value) for side in (first, second, at) for value in side.values())
    sides = []
    for side in (first, second):
        given, offset = _read(model, _broadcast({**typical, **at, **side}, size), None, coded)
        check_finite(covariates := given.copied(1), offset, int)
        sides.append((covariates, offset))
    return sides


def _read(model: Estimates, data: Any, offset: Any, coded: bool) -> tuple[GivenCovariates, Floats]:
    """The covariates, and the offset that the formula holds, if it holds one."""
    names, formula, shift = model.terms[model.intercept :], model._formula, NO_FLOATS
    data = model._encoder.encode(data) if model._encoder else data
    named = table_columns(data) if formula else named_columns(data)
    if named is None:
        columns = {"X": data}
    elif formula:
        columns = formula.used(named) or named
    elif model._named or set(names) <= set(named):
        data = columns = {name: column_named(named, name) for name in names}
    else:
        data = columns = named
    check_aligned({**columns, "the offset": offset})
    rows = len(next(iter(columns.values())))
    if formula:
        data, shift = formula.apply(formula.used(columns), rows)
    given = find_covariates(data, rows, coded=coded)
    if len(given.names) + sum(len(factor.names) for factor in given.coded) != len(names):
        raise ValueError(f"the model has {len(names)} columns but X has {len(given.names)}")
    return given, shift


def _check_complete(model: Estimates, changed: set[str], held: set[str]) -> None:
    """Refuse a contrast that depends on something that it does not state."""
    if source := model._formula or model._encoder:
        for together in source.term_variables():
            if (unset := sorted(together - changed - held)) and together & changed:
                raise InputError(
                    f"the odds ratio depends on {unset[0]}, through an interaction; choose its "
                    "value with ",
                    Option("at"),
                    f"{{{unset[0]!r}: ...}}",
                )
        return
    for column in sorted(model._variables.keys() - changed - held):
        if re.search(r"[:*^(]", column) and changed & set(re.split(r"\s*[-+:*^(),/]\s*", column)):
            raise ValueError(
                f"the column {column!r} would change too, and a model made from columns cannot "
                "work out how; give its value on both sides, or use fit with a formula"
            )


def _check_estimable(model: Estimates, rows: Problem, constant: float) -> None:
    """New rows must keep the relations that made terms aliased, as the fit knows nothing else."""
    lost, relations, spreads = aliases(model._fits)
    if not lost.size:
        return
    terms = np.r_[np.full((1, rows.rows), constant), rows.columns - rows.centre[:, None]]
    broken = np.abs(relations @ terms) > 1e-6 * (
        np.abs(relations) @ np.abs(terms) + spreads[:, None] / 2
    )
    if broken.any():
        term, row = np.argwhere(broken)[0]
        raise InputError(
            Row(int(row)),
            f" needs the coefficient of {model.terms[model.intercept + lost[term] - 1]}, "
            "which the fitted data could not determine",
            code="not_estimable",
        )


def _broadcast(columns: Mapping[Any, Any], size: int = 1) -> dict[Any, Any]:
    """Repeat single values to the length of the other columns."""
    single = {
        name
        for name, value in columns.items()
        if not hasattr(value, "__len__") or isinstance(value, str)
    }
    size = max([size, *(len(columns[name]) for name in columns.keys() - single)])
    return {name: [value] * size if name in single else value for name, value in columns.items()}

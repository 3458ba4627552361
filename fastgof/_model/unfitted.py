"""A model whose data are read and checked, but whose coefficients are not yet found."""

from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS, Mask, as_floats, check_aligned
from fastgof._data.covariates import (
    Covariates,
    check_finite,
    column_named,
    named_columns,
    read_covariates,
    table_columns,
)
from fastgof._data.design_columns import design_among, read_sampled, with_mean_weight_of_one
from fastgof._data.formula.formula import Formula
from fastgof._data.outcomes import Outcomes
from fastgof._kernels.jit import Floats
from fastgof._kernels.threads import thread_count
from fastgof._model.conditioning import standard_basis
from fastgof._model.fitted import LogisticFit
from fastgof._model.links import link_number
from fastgof._model.maximum import check_both_outcomes
from fastgof._model.problem import Problem, response_of
from fastgof._model.solve import Solution


class UnfittedModel(NamedTuple):
    problem: Problem  # with every column, aliased or not
    covariates: Covariates
    fields: dict[str, Any]

    def model(self, problem: Problem, solution: Solution, penalty: str | None) -> LogisticFit:
        return LogisticFit(penalty=penalty, _problem=problem, _solution=solution, **self.fields)


def read_model(
    y: Any,
    X: Any,
    *,
    intercept: bool,
    link: str = "logit",
    offset: Any = None,
    trials: Any = None,
    frequencies: Any = None,
    event: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    coded: bool = False,
    **design: Any,
) -> UnfittedModel:
    """The arguments are those of `fit`. If `coded`, the problem leaves out any large factors."""
    thread_count(threads)
    number = link_number(link)
    extras = {"trials": trials, "frequencies": frequencies, "offset": offset, **design}
    options = {"event": event, "missing": missing, "threads": threads}
    formula, named = None, None
    if isinstance(y, str | Formula):
        formula, outcomes, covariates, shift = _from_formula(
            y, X, intercept, extras, options, coded
        )
        intercept = formula.intercept
    elif isinstance(X, str):
        raise ValueError("the formula comes first: fit(formula, data)")
    else:
        named = None if X is None else named_columns(X)
        outcomes, covariates, shift = _from_arrays(
            y, X if named is None else named, extras, options
        )
    check_finite(covariates, shift, outcomes.input_row)
    outcomes, unit = with_mean_weight_of_one(outcomes)
    centre, basis = standard_basis(covariates, intercept)
    problem = Problem(
        covariates.columns, centre, basis, *response_of(outcomes), shift, threads, number
    )
    check_both_outcomes(*problem.totals)
    fields = {
        "terms": ("Intercept",) * bool(intercept) + covariates.terms,
        "intercept": bool(intercept),
        "dropped": outcomes.dropped,
        "_formula": formula,
        "_named": named is not None,
        "_offset_source": None if offset is None else offset if isinstance(offset, str) else "",
        "_sources": _sources(formula, y, extras) | {"event": event},
        "_kept": outcomes.kept,
        "_index": outcomes.index,
        "_repeats": outcomes.repeats,
        "_sampling": outcomes.sampling,
        "_mean_weight": unit,
    }
    return UnfittedModel(problem, covariates, fields)


def _sources(formula: Formula | None, y: Any, extras: dict[str, Any]) -> dict[str, Any]:
    """The name of each column of the response that there is, or "" if it has none."""
    given = {"outcome": y, "trials": extras["trials"], "frequencies": extras["frequencies"]}
    given |= design_among(extras)
    if formula:
        given |= {"outcome": formula.outcome, "trials": formula.trials or extras["trials"]}
    names = {
        key: getattr(value, "name", value) for key, value in given.items() if value is not None
    }
    return {key: name if isinstance(name, str) else "" for key, name in names.items()}


def _from_arrays(
    y: Any, X: Any, extras: dict[str, Any], options: dict[str, Any]
) -> tuple[Outcomes, Covariates, Floats]:
    table = {f"column {name!r}": X[name] for name in X} if isinstance(X, dict) else {"X": X}
    check_aligned({"y": y, **table, **extras})
    covariates = read_covariates(X, len(y), options["threads"])
    gaps = {
        f"column {covariates.names[c]!r}": np.isnan(covariates.columns[c])
        for c in np.flatnonzero(np.isnan(covariates.low))
    }
    outcomes, offset = _read_response("y", y, gaps, extras, options)
    if outcomes.kept is not None:
        columns = covariates.columns.take(outcomes.kept, axis=1)
        covariates = Covariates(covariates.names, columns, columns.min(1), columns.max(1))
    return outcomes, covariates, offset


def _from_formula(
    given: str | Formula,
    data: Any,
    intercept: bool,
    extras: dict[str, Any],
    options: dict[str, Any],
    coded: bool,
) -> tuple[Formula, Outcomes, Covariates, Floats]:
    columns = table_columns(data)
    taken = [value for value in extras.values() if isinstance(value, str)]
    formula = Formula.parse(given, columns, taken, intercept) if isinstance(given, str) else given
    extras = extras | {"trials": formula.trials_or(extras["trials"])}
    extras = {k: column_named(columns, v) if isinstance(v, str) else v for k, v in extras.items()}
    y, used = column_named(columns, formula.outcome), formula.used(columns)
    check_aligned({formula.outcome: y, **used, **extras})
    evaluated = formula.evaluate(used, len(y))
    outcomes, offset = _read_response(formula.outcome, y, evaluated.gaps, extras, options)
    formula, (terms, inline_offset) = formula.fit(evaluated, outcomes)
    if formula.memory:
        from fastgof._data.formula.relearning import with_sample

        formula = with_sample(formula, evaluated.variables, outcomes.kept, inline_offset)
    rows = len(y) - outcomes.dropped
    if inline_offset.size:
        offset = offset + inline_offset if offset.size else inline_offset
    return formula, outcomes, read_covariates(terms, rows, options["threads"], coded=coded), offset


def _read_response(
    name: str, y: Any, gaps: dict[str, Mask], extras: dict[str, Any], options: dict[str, Any]
) -> tuple[Outcomes, Floats]:
    offset = NO_FLOATS if extras["offset"] is None else as_floats("offset", extras["offset"])
    if offset.size:
        gaps = gaps | {"offset": np.isnan(offset)}
    counts = {key: column for key, column in extras.items() if key != "offset"}
    outcomes = read_sampled(y, gaps, name=name, **counts, **options)
    return outcomes, outcomes.take(offset).copy() if offset.size else offset

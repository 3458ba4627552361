"""A working model such as `x * d + I(x**2)` as columns of a program.

Its terms are read as `fit` reads them, but their values come from a `Scope`, which runs no code.
"""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

from fastgof._data.formula.syntax import values_named
from fastgof._data.formula.terms import AS_FACTOR, Factor, Term, encode, made_factors, read_terms
from fastgof._data.limits import MAX_COLUMNS
from fastgof._kernels.interpreter import Op
from fastgof._simulation.expression import Scope, Variable, names_in
from fastgof._simulation.program import ONE, ZERO, Register

Coding = dict[Factor, bool]  # the factors of some columns, and whether each omits its first level


@dataclass(frozen=True)
class WorkingModel:
    columns: dict[str, Register]
    offset: Register | None


def read_model(scope: Scope, formula: str) -> WorkingModel:
    """The design columns of `formula`, named and coded as `fit` does it."""
    terms, offsets = _read_terms(formula, list(scope.variables))
    variables = {factor: _variable(scope, factor.code) for term in terms for factor in term}
    columns: dict[str, Register] = {}
    for coding in _codings(terms, variables):
        # The last factor's levels change fastest. Stored coefficients rely on that order.
        for parts in product(*(_columns(scope, f, variables[f], coding[f]) for f in coding)):
            register = ONE
            for _, part in parts:
                register = scope.assembler.apply(Op.MULTIPLY, register, part)
            columns[":".join(name for name, _ in parts) or "Intercept"] = register
            if len(columns) > MAX_COLUMNS:
                raise ValueError(f"it has over {MAX_COLUMNS:,} columns; use fewer terms")
    if not columns:
        raise ValueError("it has no terms; write '1' for a model with only an intercept")
    offset = ZERO
    for factor in offsets:
        offset = scope.assembler.apply(Op.ADD, offset, _variable(scope, factor.code).register)
    return WorkingModel(columns, None if offset == ZERO else offset)


def columns_in(formula: str, given: Iterable[str]) -> tuple[set[str], set[str]]:
    """The covariates that `formula` reads, and those of them that it makes factors."""
    keys = list(given)  # one key may define several covariates: "x, z"
    names = [*keys, *(name.strip() for key in keys if "," in key for name in key.split(","))]
    terms, offsets = _read_terms(formula, names)
    codes = [factor.code for term in [*terms, offsets] for factor in term]
    read = {name.id for code in codes for name in values_named(code)}
    return read | set(names_in(formula)), {n.id for code in codes for n in made_factors(code)}


def respelled(name: str, terms: Iterable[str]) -> str:
    """The term that `name` means, however it is spaced and bracketed: `I(x^2)` is `I(x ** 2)`."""

    def bare(text: str) -> str:
        return re.sub(r"[\s`{}]", "", text).replace("^", "**")

    same = [term for term in terms if bare(term) == bare(str(name))]
    return same[0] if len(same) == 1 else name


def _read_terms(formula: str, names: list[str]) -> tuple[list[Term], list[Factor]]:
    return read_terms(re.sub(r"^\s*\w*\s*~", "", formula), set(names), names)


def _variable(scope: Scope, code: ast.expr) -> Variable:
    match code:
        case ast.Name(id=name):
            return scope.variable(name)
        case ast.Call(ast.Name("I" | "offset"), [inner], []):
            return Variable(scope.value(inner, {}))
        case ast.Call(ast.Name(function), [ast.Name(name)], []) if function in AS_FACTOR:
            if not scope.variable(name).levels:
                raise ValueError(f"{name!r} has no levels; define it with categorical(...)")
            return scope.variable(name)
    return Variable(scope.value(code, {}))


def _codings(terms: list[Term], variables: dict[Factor, Variable]) -> list[Coding]:
    """Where factors interact or stand in for the intercept, formulaic decides on an empty table."""
    with_levels = [term for term in terms if any(variables[factor].levels for factor in term)]
    if all(len(term) == 1 and () in terms for term in with_levels):
        return [dict.fromkeys(term, True) for term in terms]
    import pandas as pd

    factors = {factor.name: factor for factor in variables}
    empty = {
        factor.name: pd.Series([], dtype=pd.CategoricalDtype([0, 1]) if variable.levels else float)
        for factor, variable in variables.items()
    }
    return [
        {factors[part.factor.expr]: part.reduced for part in scoped.factors}
        for term in encode(terms, empty, 0).model_spec.structure
        for scoped in term.scoped_terms
    ]


def _columns(
    scope: Scope, factor: Factor, variable: Variable, omit_first: bool
) -> list[tuple[str, Register]]:
    if not variable.levels:
        return [(factor.name, variable.register)]
    assembler = scope.assembler
    return [
        (
            f"{factor.name}[{'T.' * omit_first}{label}]",
            assembler.apply(Op.EQUAL, variable.register, assembler.constant(code)),
        )
        for label, code in list(variable.levels.items())[omit_first:]
    ]

"""What a formula learns from its data, such as knots and cuts, and learning it from other rows."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from fastgof._data.columns import NO_FLOATS
from fastgof._data.formula.evaluation import Evaluation, MixesRows
from fastgof._data.formula.formula import Columns, Evaluated, Formula
from fastgof._data.formula.syntax import spelling, values_named
from fastgof._data.formula.terms import AS_FACTOR, Factor
from fastgof._data.formula.variables import take
from fastgof._data.outcomes import Outcomes
from fastgof._errors import InputError
from fastgof._kernels.jit import Floats, Ints

_AFFINE = ("center", "scale", "standardize", "poly")  # other rows only mix these with a constant
_BOUNDS = ("lower_bound", "upper_bound")


def with_sample(
    formula: Formula, variables: dict[str, Any], kept: Ints | None, offset: Floats
) -> Formula:
    """A fitted formula, with its own copy of the data if resamples will need that."""
    if not _depends_on_sample(formula):
        return formula
    sample = {name: v.copy() if kept is None else take(v, kept) for name, v in variables.items()}
    return replace(formula, sample=sample, sample_offset=offset.copy())


def _depends_on_sample(formula: Formula) -> bool:
    """Whether other rows could give columns that span another model."""
    terms = set(map(frozenset, formula.terms))
    for factor in formula.reads:
        learnt = list(_learnt(formula, factor))
        is_affine = learnt == [factor.code] and called(factor.code) in _AFFINE
        if learnt and not (is_affine and all(term - {factor} in terms for term in terms)):
            return True
    return False


def check_carries(formula: Formula) -> None:
    for node, state in (formula.memory or {}).items():
        if isinstance(node, ast.expr) and isinstance(state, MixesRows):
            raise InputError(
                f"{spelling(node):.200} can depend on the other rows, so a resample's model cannot "
                "be tried on the original ones; if it does not read the outcome, compute it "
                "beforehand",
                code="not_repeatable",
            )


class Relearner:
    """Evaluates a fitted formula's `sample` once, and then only the factors that learn from it."""

    def __init__(self, formula: Formula, rows: int) -> None:
        reads = {f: names for f, names in formula.reads.items() if any(_learnt(formula, f))}
        self.factors = replace(formula, seen={}).evaluate(formula.sample, rows).factors
        self.formula = replace(formula, reads=reads, seen={})
        self.variables = self.formula.used(formula.sample)
        self.outcomes = Outcomes(np.zeros(rows, np.uint8), NO_FLOATS, NO_FLOATS, NO_FLOATS)

    def columns(self, rows: Ints) -> Columns:
        """Of all the fitted rows, with whatever is learnt taken from these `rows` alone."""
        formula = self.formula
        known = {
            node: state for node, state in (formula.memory or {}).items() if type(state) is dict
        }
        # The outer limits stay put, so that every row has a value. No cut or knot lies beyond a
        # resample's own limits, so that only carries its first and last pieces on.
        memory: dict[ast.AST, Any] = {
            node: {key: state[key] for key in _BOUNDS} if called(node) == "bs" else state
            for node, state in known.items()
            if called(node) in ("bs", *AS_FACTOR)
        }
        drawn = {name: take(values, rows) for name, values in self.variables.items()}
        learning = Evaluation(drawn, rows.size, memory, fitting=True)
        with np.errstate(all="ignore"):
            for factor in formula.reads:
                learning.value(factor.code)
        for node in memory.keys() & known.keys():
            if "edges" in known[node]:
                edges, (low, *_, high) = memory[node]["edges"], known[node]["edges"]
                edges[0], edges[-1] = min(edges[0], low), max(edges[-1], high)
        taught = replace(formula, memory=memory)
        evaluated = taught.evaluate(self.variables, self.outcomes.y.size)
        if evaluated.gaps:
            raise ValueError(
                f"{next(iter(evaluated.gaps))} had no value for some of the original rows"
            )
        factors = self.factors | evaluated.factors
        return taught.fit(Evaluated({}, factors, {}, memory), self.outcomes)[1]


def _learnt(formula: Formula, factor: Factor) -> Iterator[ast.expr]:
    """The steps of a factor whose results hang on the sample."""
    for node in ast.walk(factor.code):
        if isinstance(node, ast.expr) and node in (formula.memory or {}):
            reads_data = any(name.id in formula.reads[factor] for name in values_named(node))
            if reads_data and called(node) not in AS_FACTOR and not has_given_breaks(node):
                yield node


def has_given_breaks(node: ast.expr) -> bool:
    """Whether it is a `cut` at a list of breaks, any of which may be a learnt step of its own."""
    if not (isinstance(node, ast.Call) and called(node) == "cut"):
        return False
    given = [*node.args[1:2], *(item.value for item in node.keywords if item.arg == "breaks")]
    return isinstance(given[0], ast.List | ast.Tuple) or called(given[0]) == "c"


def called(node: ast.AST) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""

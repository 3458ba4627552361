"""Computes a factor's values step by step, which lets two rules hold inside any expression.

What is computed from a missing value is missing. And a step that looks at other rows is carried to
new data exactly, or refused: a summary such as `x.median()` keeps the value that it had in the fit.
"""

import ast
import builtins
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastgof._data.columns import Mask
from fastgof._data.formula.syntax import spelling
from fastgof._data.formula.terms import AS_FACTOR
from fastgof._data.formula.variables import computable, each_column, gaps_in, logical, numbers, take

_Operators = dict[type, Callable[..., Any]]

_ARITHMETIC: _Operators = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: operator.pow,
    ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.MatMult: operator.matmul,
}  # fmt: skip
_COMPARISONS = {
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_LOGIC: _Operators = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Invert: operator.invert,
}

# Methods that go row by row in all their arguments, and those that do so in their own column.
_ROW_METHODS = {
    *[
        "abs",
        "add",
        "sub",
        "mul",
        "div",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "round",
        "clip",
        "between",
    ],
    *["where", "mask", "fillna", "isna", "isnull", "notna", "notnull"],
}
_COLUMN_METHODS = {"isin", "map", "replace", "astype", "to_numpy", "values"}
# The arguments that may be missing without making the result so, if there are any.
_TOLERATED = {
    **dict.fromkeys(("ifelse", "np.where"), (1, 2)),
    **dict.fromkeys(("where", "mask"), (0, 2)),
    **dict.fromkeys(("fillna", "np.fmin", "np.fmax", "logic"), (0, 1)),
    **dict.fromkeys(
        ["is.na", "isna", "isnull", "notna", "notnull", "replace", "I", "offset", "C"], (0,)
    ),
    **dict.fromkeys(("np.isnan", "np.isfinite", "np.nan_to_num"), (0,)),
}


class _Step(NamedTuple):
    function: Callable[..., Any]
    operands: list[ast.expr]
    by_row: int = 0  # how many of the operands, keywords last, may be columns: none mixes rows
    name: str = ""
    keywords: tuple[str, ...] = ()  # the names of the last operands


class _Summary(NamedTuple):
    value: Any


class MixesRows:
    """Marks a step such as `x.rank()`, which has no meaning for a row that the fit never saw."""


_ALL = 1 << 30


@dataclass
class Evaluation:
    """Fills `memory` while `fitting`; for new data, only reads it."""

    columns: Mapping[str, Any]
    rows: int
    memory: dict[ast.AST, Any]
    fitting: bool

    def value(self, node: ast.expr, *, as_labels: bool = False) -> Any:
        match node, self.memory.get(node):
            case ast.Constant(value=constant), _:
                return constant
            case ast.Name(id=name), _ if name in self.columns:
                return self.columns[name] if as_labels else computable(self.columns[name])
            case ast.Name(id=name), _:
                from fastgof._data.formula.functions import CONSTANTS

                return CONSTANTS[name]
            case _, _Summary(value):
                return value
            case _, MixesRows():
                raise ValueError(
                    f"{spelling(node)} can depend on the other rows, so it cannot be carried to "
                    "new data; refit with a column computed beforehand"
                )
        step = self._step(node)
        values = [self.value(item, as_labels=step.name in AS_FACTOR) for item in step.operands]
        function = step.function
        if getattr(function, "__is_stateful_transform__", False):
            function = partial(function, _state=self.memory.setdefault(node, {}))
        result = self._on_complete_rows(step._replace(function=function), values)
        if self.fitting and not isinstance(node, ast.List | ast.Tuple | ast.Dict):
            own, settings = values[: step.by_row], values[step.by_row :]
            from_rows = any(self.is_column(v) or isinstance(v, list | tuple) for v in own)
            if not self.is_column(result):
                self._settle(node, _Summary(result))
            elif not from_rows or any(map(self.is_column, settings)):
                self._settle(node, MixesRows())
        return result

    def _settle(self, node: ast.expr, verdict: _Summary | MixesRows) -> None:
        """New data never reach the steps inside, so whatever rows those hold can go."""
        for inner in ast.walk(node):
            self.memory.pop(inner, None)
        self.memory[node] = verdict

    def is_column(self, value: Any) -> bool:
        """Whether there is a value for each row: formulaic gives several columns as a dict."""
        if isinstance(value, dict):
            return any(map(self.is_column, value.values()))
        return getattr(value, "shape", ())[:1] == (self.rows,)

    def _on_complete_rows(self, step: _Step, values: list[Any]) -> Any:
        columns = [at for at, value in enumerate(values[: step.by_row]) if self.is_column(value)]
        strict = [at for at in columns if at not in _TOLERATED.get(step.name, ())]
        gaps = np.logical_or.reduce([gaps_in(values[at]) for at in strict])
        if gaps.all() and strict:
            return pd.Series(np.nan, range(self.rows))
        if gaps.any():
            values = [take(v, ~gaps) if at in columns else v for at, v in enumerate(values)]
        for at in strict:
            if isinstance(getattr(values[at], "dtype", None), pd.BooleanDtype):
                values[at] = values[at].astype(bool)
        first_keyword = len(values) - len(step.keywords)
        named = dict(zip(step.keywords, values[first_keyword:], strict=True))
        result = step.function(*values[:first_keyword], **named)
        return each_column(result, partial(_spread, gaps)) if gaps.any() else result

    def _step(self, node: ast.expr) -> _Step:
        match node:
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in _ARITHMETIC | _LOGIC:
                operands = [v for v in ast.iter_child_nodes(node) if isinstance(v, ast.expr)]
                if type(op) in _LOGIC:
                    return _Step(_taking(logical, _LOGIC[type(op)]), operands, _ALL, "logic")
                function = _ARITHMETIC[type(op)]
                return _Step(_taking(_counting, function), operands, _ALL)
            case ast.Compare(left, [ast.In()], [right]):
                return _Step(lambda x, among: x.isin(np.atleast_1d(among)), [left, right], 1)
            case ast.Compare(left, [how], [right]) if type(how) in _COMPARISONS:
                return _Step(_COMPARISONS[type(how)], [left, right], _ALL)
            case ast.Compare():
                raise ValueError("put each comparison in brackets: (x > 1) & (z < 2)")
            case ast.Call(func, args, keywords):
                step = self._callee(func)
                names = tuple(str(item.arg).replace(".", "_") for item in keywords)
                if step.by_row and "method" in names:  # fillna's, which looks at the last row
                    step = step._replace(by_row=0)
                operands = [*step.operands, *args, *(item.value for item in keywords)]
                return step._replace(operands=operands, keywords=names)
            case ast.Attribute():
                owner, path, by_row = _member(node)
                return _Step(operator.attrgetter(path), [owner], by_row)
            case ast.Subscript(ast.Attribute(owner, "str"), index):
                return _Step(lambda text, at: text.str[at], [owner, index], 1)
            case ast.Subscript(owner, index):
                a_column = isinstance(index, ast.Constant) or spelling(index).startswith("(:,")
                return _Step(self._item, [owner, index], int(a_column))
            case ast.Slice(lower, upper, stride):
                return _Step(slice, [part or ast.Constant(None) for part in (lower, upper, stride)])
            case ast.List(items) | ast.Tuple(items):
                kind = list if isinstance(node, ast.List) else tuple
                return _Step(lambda *values: kind(values), items)
            case ast.Dict(keys, items):
                pairs: list[Any] = [part for pair in zip(keys, items, strict=True) for part in pair]
                return _Step(lambda *flat: dict(zip(flat[::2], flat[1::2], strict=True)), pairs)
        raise ValueError(f"{spelling(node)[:60]!r} cannot be used; compute a column beforehand")

    def _callee(self, func: ast.expr) -> _Step:
        # Only now, as formulaic takes longer to import than a small model takes to assess.
        from fastgof._data.formula.functions import FUNCTIONS, OF_ONE_COLUMN, ROW_BY_ROW

        name = func.id if isinstance(func, ast.Name) else spelling(func)
        if isinstance(func, ast.Attribute) and name.removesuffix(func.attr) != "np.":
            owner, path, by_row = _member(func)
            return _Step(partial(_call_method, path), [owner], by_row, func.attr)
        function = FUNCTIONS.get(name) or getattr(
            np if name.startswith("np.") else builtins, name.removeprefix("np."), None
        )
        if function is None:
            raise ValueError(f"there is no function {name!r}")
        on_numbers = isinstance(function, np.ufunc) and function.signature is None
        if name in ("log", "poly") or (on_numbers and "d->d" in "".join(function.types)):
            function = _taking(_floats, function)
        by_row = 1 if name in OF_ONE_COLUMN else _ALL * (on_numbers or name in ROW_BY_ROW)
        return _Step(function, [], by_row, name)

    def _item(self, owner: Any, index: Any) -> Any:
        picks_rows = self.is_column(index) and self.is_column(owner)
        return owner[logical(index) if picks_rows else index]


def _member(node: ast.Attribute) -> tuple[ast.expr, str, int]:
    """The owner of `x.round` or `day.dt.year`, the path from it, and the member's `by_row`."""
    match node.value:
        case ast.Attribute(owner, "dt" | "str" | "cat" as kind):
            # Codes count the levels that are there, and only a column's own are kept from the fit.
            mixes = node.attr == "get_dummies" or (
                kind == "cat" and not isinstance(owner, ast.Name)
            )
            return owner, f"{kind}.{node.attr}", int(not mixes)
    return (
        node.value,
        node.attr,
        _ALL if node.attr in _ROW_METHODS else node.attr in _COLUMN_METHODS,
    )


def _call_method(path: str, owner: Any, *values: Any, **named: Any) -> Any:
    if path in ("where", "mask") and values:
        values = (logical(values[0]), *values[1:])
    return operator.attrgetter(path)(owner)(*values, **named)


def _taking(convert: Callable[[Any], Any], function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *values, **named: function(*map(convert, values), **named))


def _floats(value: Any) -> Any:
    """NumPy would take the log of a boolean in half precision."""
    return numbers(value) if np.ndim(value) == 1 else value


def _counting(value: Any) -> Any:
    """Booleans as 0 and 1, so that their sum counts them; integers as floats, which don't wrap."""
    counts = np.ndim(value) and getattr(getattr(value, "dtype", None), "kind", "O") in "biu"
    return value.astype(np.float64) if counts else value


def _spread(gaps: Mask, column: Any) -> Any:
    """Put back the rows that were left out, as missing."""
    if np.ndim(column) == 0:
        return column
    whole = pd.Series(column) if np.ndim(column) == 1 else pd.DataFrame(column)
    whole = whole.astype("boolean") if whole.ndim == 1 and whole.dtype == np.bool_ else whole
    whole = whole.set_axis(np.flatnonzero(~gaps)).reindex(range(gaps.size))
    return whole if whole.ndim == 1 else whole.to_numpy()

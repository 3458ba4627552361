"""Reads arithmetic such as `-1 + 0.8*x + log(z)` into a program. Nothing is ever executed.

Of the syntax tree, only the nodes and functions listed here are understood.
"""

import ast
import difflib
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from fastgof._data.formula.syntax import WORD, parse
from fastgof._kernels.interpreter import Op
from fastgof._simulation.program import ZERO, Assembler, Register

NAME = re.compile(rf"`([^`]+)`|(?<![\w.])({WORD})")

_OPERATORS: dict[type, Op] = {
    ast.Add: Op.ADD,
    ast.Sub: Op.SUBTRACT,
    ast.Mult: Op.MULTIPLY,
    ast.Div: Op.DIVIDE,
    ast.Pow: Op.POWER,
}
# Each comparison is a primitive one, perhaps with its sides swapped, perhaps negated.
_COMPARISONS: dict[type, tuple[Op, bool, bool]] = {
    ast.Lt: (Op.LESS, False, False),
    ast.Gt: (Op.LESS, True, False),
    ast.GtE: (Op.LESS, False, True),
    ast.LtE: (Op.LESS, True, True),
    ast.Eq: (Op.EQUAL, False, False),
    ast.NotEq: (Op.EQUAL, False, True),
}
_PRIMITIVES = {
    "exp": (Op.EXP, 1),
    "log": (Op.LOG, 1),
    "sqrt": (Op.SQRT, 1),
    "sin": (Op.SIN, 1),
    "expit": (Op.EXPIT, 1),
    "normal_cdf": (Op.NORMAL_CDF, 1),
    "min": (Op.MINIMUM, 2),
    "max": (Op.MAXIMUM, 2),
    "pmin": (Op.MINIMUM, 2),
    "pmax": (Op.MAXIMUM, 2),
}
_DERIVED = {
    "abs": "max(x, -x)",
    "cos": "sin(x + pi/2)",
    "log10": "log(x) / log(10)",
    "log2": "log(x) / log(2)",
    "logit": "log(x / (1 - x))",
    "tanh": "2*expit(2*x) - 1",
}

Function = Callable[["Scope", list[Register], dict[str, Register]], Register]


@dataclass(frozen=True)
class Variable:
    """A covariate. A factor's `levels` give the number that stands for each label."""

    register: Register
    levels: Mapping[str | float, float] | None = None

    @property
    def is_text(self) -> bool:
        return any(isinstance(label, str) for label in self.levels or ())


@dataclass
class Scope:
    """The covariates defined so far, and the assembler that their arithmetic goes to."""

    assembler: Assembler = field(default_factory=Assembler)
    variables: dict[str, Variable] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)  # of the parameters
    cluster_size: int | None = None

    def read(self, text: str, functions: Mapping[str, Function] | None = None) -> Register:
        """The register that holds the value of `text`."""
        return self.value(parse(text), functions or {})

    def substitute(self, template: str, **values: Register) -> Register:
        """As `read`, with names of the caller's own in place of the covariates."""
        variables = {name: Variable(register) for name, register in values.items()}
        return Scope(self.assembler, variables).read(template)

    def draw_for_cluster(self) -> Register:
        """A standard normal draw that the rows of a cluster share."""
        if self.cluster_size is None:
            raise ValueError("cluster_normal() goes with cluster_size")
        return self.assembler.draw(Op.CLUSTER_NORMAL, self.assembler.constant(self.cluster_size))

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            hint = suggestion(name, [*self.variables, *self.parameters])
            raise ValueError(f"{name!r} is not a covariate{hint}")
        return self.variables[name]

    def value(self, node: ast.expr, functions: Mapping[str, Function]) -> Register:
        assembler = self.assembler
        match node:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308:
                return assembler.constant(number)
            case ast.Name(id=name) if name in self.parameters:
                self.used.add(name)
                return assembler.constant(self.parameters[name])
            case ast.Name(id="pi") if "pi" not in self.variables:
                return assembler.constant(math.pi)
            case ast.Name(id=name):
                variable = self.variable(name)
                if variable.is_text:
                    example = f"({name} == {next(iter(variable.levels or ()))!r})"
                    raise ValueError(f"{name!r} holds labels, not numbers; write {example}")
                return variable.register
            case ast.UnaryOp(op=ast.UAdd() | ast.USub() as sign, operand=operand):
                op = Op.SUBTRACT if isinstance(sign, ast.USub) else Op.ADD
                return assembler.apply(op, ZERO, self.value(operand, functions))
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                a, b = self.value(left, functions), self.value(right, functions)
                return assembler.apply(_OPERATORS[type(operator)], a, b)
            case ast.Compare(left=left, ops=[how], comparators=[right]) if (
                type(how) in _COMPARISONS
            ):
                op, swapped, negated = _COMPARISONS[type(how)]
                sides = self._sides(left, right, functions)
                holds = assembler.apply(op, *(sides[::-1] if swapped else sides))
                return self.substitute("1 - x", x=holds) if negated else holds
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(ast.Name(id="np"), name)):
                values = [self.value(argument, functions) for argument in node.args]
                named = {str(item.arg): self.value(item.value, functions) for item in node.keywords}
                return self._call(name, values, named, functions)
        raise ValueError(
            f"{ast.unparse(node)[:60]!r} is not allowed; use numbers, covariates, + - * / **, "
            f"single comparisons and the functions {', '.join([*_PRIMITIVES, *_DERIVED])}"
        )

    def _sides(
        self, left: ast.expr, right: ast.expr, functions: Mapping[str, Function]
    ) -> list[Register]:
        match left, right:
            case ast.Name(id=name), ast.Constant(value=str() as label):
                variable = self.variable(name)
                levels = variable.levels or {}
                if label not in levels:
                    hint = suggestion(label, map(str, levels))
                    raise ValueError(f"{name!r} has no label {label!r}{hint}")
                return [variable.register, self.assembler.constant(levels[label])]
        return [self.value(left, functions), self.value(right, functions)]

    def _call(
        self,
        name: str,
        values: list[Register],
        named: dict[str, Register],
        functions: Mapping[str, Function],
    ) -> Register:
        if name in functions:
            return functions[name](self, values, named)
        if name not in _PRIMITIVES and name not in _DERIVED:
            known = [*functions, *_PRIMITIVES, *_DERIVED]
            raise ValueError(f"there is no function {name!r}{suggestion(name, known)}")
        op, count = _PRIMITIVES.get(name, (None, 1))
        if len(values) != count or named:
            raise ValueError(f"{name}() takes {count} unnamed argument{'s' * (count > 1)}")
        if op is None:
            return self.substitute(_DERIVED[name], x=values[0])
        return self.assembler.apply(op, *values)


def names_in(text: str) -> list[str]:
    """Every word of an expression or formula that could name a covariate."""
    return [quoted or plain for quoted, plain in NAME.findall(text)]


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message: the nearest known word, or else the first few."""
    choices = list(known)
    if close := difflib.get_close_matches(word, choices, 1):
        return f"; did you mean {close[0]!r}?"
    return f"; choose from {', '.join(choices[:25])}" if choices else ""

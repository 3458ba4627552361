"""The terms of a formula's right side. We read each factor; formulaic combines and encodes them."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from fastgof._data.covariates import column_named
from fastgof._data.formula.syntax import QUOTED, check_length, parse, spelling
from fastgof._data.limits import MAX_COLUMNS

AS_FACTOR = ("C", "factor", "as.factor", "relevel")

_TOKEN = re.compile(rf"{QUOTED}|%in%|\*\*|[\w.]+\s*\(?|\S")
_RESERVED = {"", "0", "1", "Intercept"}


@dataclass(frozen=True)
class Factor:
    """One of the things that a term multiplies: a column, or an expression such as `log(x)`."""

    name: str
    code: ast.expr

    @property
    def is_offset(self) -> bool:
        return isinstance(self.code, ast.Call) and self.name.startswith("offset(")


Term = tuple[Factor, ...]  # the intercept has no factors


class TermColumns(NamedTuple):
    """A term as it was encoded, by name."""

    factors: tuple[str, ...]
    columns: tuple[str, ...]
    levels: Sequence[Any] = ()  # if it is one categorical factor

    @property
    def name(self) -> str:
        return ":".join(self.factors)


def layout_in(spec: Any) -> tuple[TermColumns, ...]:
    """The terms of formulaic's `ModelSpec` or patsy's `DesignInfo`, without the intercept."""
    if hasattr(spec, "factor_infos"):
        levels = {f.name(): info.categories or () for f, info in spec.factor_infos.items()}
        names = [tuple(f.name() for f in term.factors) for term in spec.term_slices]
    else:
        levels = {f.expr: coding.levels for f, coding in spec.factor_contrasts.items()}
        names = [tuple(f.expr for f in t.factors if f.expr != "1") for t in spec.term_slices]
    columns = tuple(spec.column_names)
    return tuple(
        TermColumns(factors, columns[at], () if factors[1:] else levels.get(factors[0], ()))
        for factors, at in zip(names, spec.term_slices.values(), strict=True)
        if factors
    )


def made_factors(code: ast.expr) -> Iterator[ast.Name]:
    """The names that a call such as `C(site)` treats as labels."""
    for node in ast.walk(code):
        match node:
            case ast.Call(ast.Name(function), [ast.Name() as name, *_]) if function in AS_FACTOR:
                yield name


def read_terms(
    text: str, columns: Collection[str] = (), others: Sequence[str] = ()
) -> tuple[list[Term], list[Factor]]:
    """The terms in the order of their coefficients, and the offsets. `.` stands for `others`."""
    check_length(text)
    factors: dict[str, Factor] = {}

    def stand_in(code: ast.expr) -> str:
        name = spelling(code)
        if name in _RESERVED:
            raise ValueError(f"a column cannot be named {name!r}; rename it")
        if type(factors.setdefault(name, Factor(name, code)).code) is not type(code):
            raise ValueError(f"{name} is both a column and an expression; rename the column")
        return "_" + name.encode(errors="replace").hex()

    outline: list[str] = []
    for token in (tokens := list(_tokens(text))):
        if token == ".":
            outline.append(f"({' + '.join(stand_in(ast.Name(name)) for name in others)})")
        elif token.replace(".", "").isdigit():
            if token not in ("0", "1") and outline[-1:] not in (["**"], ["^"]):
                raise ValueError(f"{token} is not a term; put arithmetic inside I(), as in I(2*x)")
            outline.append(token)
        elif re.fullmatch(r"\w+", token) or (token in columns and re.fullmatch(r"[\w.]+", token)):
            outline.append(stand_in(ast.Name(token)))
        elif re.match(r"[\w`{.]", token):
            outline.append(stand_in(parse(token[1:-1] if token[0] == "{" else token, columns)))
        elif token in ("+", "-", "*", "/", ":", "**", "^", "%in%", "(", ")"):
            outline.append(token)
        else:
            raise ValueError(f"it has an unexpected {token!r}; write terms such as 'x + d + x:d'")
    by_stand_in = {stand_in(factor.code): factor for factor in factors.values()}
    terms = [tuple(by_stand_in[key] for key in keys) for keys in _combine(" ".join(outline))]
    _check_count(len(terms) - 1)
    for factor in set(factors.values()).difference(*terms) if "." in tokens else ():
        if isinstance(factor.code, ast.Name):  # misspelt, it would stay in the model
            column_named(dict.fromkeys(columns), factor.name)
    with_offset = [term for term in terms if any(factor.is_offset for factor in term)]
    if any(len(term) > 1 for term in with_offset):
        raise ValueError("an offset cannot be part of an interaction")
    return [term for term in terms if term not in with_offset], [term[0] for term in with_offset]


def _tokens(text: str) -> Iterator[str]:
    """Operators, and whole factors: a call keeps its brackets and whatever is chained to it."""
    start, end, depth = 0, 0, 0
    for match in _TOKEN.finditer(text):
        token = match[0].strip()
        chained = end and (token == "[" or re.match(r"\.\w", token)) and match.start() == end
        if not (depth or chained):
            if end:
                yield text[start:end]
            start = match.start()
        if token in ("[", "{") or (token.endswith("(") and (depth or token != "(")):
            depth += 1
        elif depth and token in (")", "]", "}"):
            depth -= 1
        end = match.start() + len(token)
    if end:
        yield text[start:end]


def _combine(outline: str) -> list[list[str]]:
    """Apply the operators of an outline in which a word stands in for each factor."""
    # Importing formulaic takes longer than many a simulation, and a plain sum has no need of it.
    if re.fullmatch(r"(\w+ \+ )*\w+", outline) and " 0" not in outline and " 1" not in outline:
        words = dict.fromkeys(outline.split(" + "))
        return [[]] * ("0" not in words) + [[word] for word in words if word not in ("0", "1")]
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    try:
        terms = Formula(outline, _parser=_parser()) if outline else None
    except (FormulaicError, RecursionError, TypeError):  # TypeError: nothing before a /
        terms = None
    if terms is None:
        raise ValueError(
            "it lacks a term, an operator or a bracket; write terms such as 'x + d + x:d'"
        )
    return [[factor.expr for factor in term.factors if factor.expr != "1"] for term in terms]


@cache
def _parser() -> Any:
    """formulaic's parser, but one that stops before `a * b * c * ...` fills the memory."""
    from formulaic.parser import DefaultFormulaParser

    parser = DefaultFormulaParser()
    operators = parser.operator_resolver.operator_table
    for symbol in ("*", ":", "/"):
        operators[symbol][0].to_terms = partial(_bounded, operators[symbol][0].to_terms)
    for symbol in ("**", "^"):
        operators[symbol][0].to_terms = partial(_power, operators[":"][0].to_terms)
    return parser


def _bounded(cross: Callable[..., Any], left: Any, right: Any, **context: Any) -> Any:
    _check_count(len(left) * len(right) // 8)  # many of the pairs may give the same term
    return cross(left, right, **context)


def _check_count(terms: int) -> None:
    if terms > MAX_COLUMNS:
        raise ValueError(f"it has over {MAX_COLUMNS:,} columns; use fewer terms")


def _power(cross: Callable[..., Any], base: Any, exponent: Any, **context: Any) -> Any:
    order = " ".join(map(str, exponent))
    if len(base) == 1:
        raise ValueError("a power of one term is that term again; write I(x**2) for a square")
    if not order.isdigit():
        raise ValueError("** crosses terms, so it takes a whole number, as in (a + b)**2")
    terms = base
    for _ in range(min(int(order), len(base)) - 1):
        terms = cross(terms, base, **context)
    return terms


def encode(terms: Sequence[Term], values: Mapping[str, Any], rows: int) -> Any:
    """formulaic's model matrix, from each factor's values by its name."""
    import pandas as pd
    from formulaic import ModelSpec, SimpleFormula
    from formulaic.materializers import PandasMaterializer
    from formulaic.parser import types

    constant = [types.Factor("1", eval_method="literal")]
    looked_up = [
        types.Term([types.Factor(factor.name, eval_method="lookup") for factor in term] or constant)
        for term in terms
    ]
    spec = ModelSpec(formula=SimpleFormula(looked_up), na_action="ignore", output="pandas")
    maker = PandasMaterializer(pd.DataFrame(index=pd.RangeIndex(rows)), context := dict(values))
    matrix = maker.get_model_matrix(spec)
    # It is in a cycle of references, so would hold chunk after chunk until a rare full collection.
    for held in (context, maker.factor_cache, maker.encoded_cache):
        held.clear()
    return matrix

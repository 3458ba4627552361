"""From each factor's values to the model's columns.

formulaic codes interactions and contrasts. A plain term on its own takes it far longer than the
fit does, so that is coded here, and a factor with many levels is kept as codes.
"""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastgof._data.columns import is_factor
from fastgof._data.covariates import Coded, names_of
from fastgof._data.formula.terms import Factor, Term, TermColumns, encode, layout_in
from fastgof._data.formula.variables import metadata_of

LARGE = 32  # levels

Values = Mapping[Factor, Any]  # floats, a matrix or dict of them, or a pandas categorical
_Encoded = tuple[dict[str, Any], TermColumns]


def coded_columns(
    terms: Sequence[Term], values: Values, rows: int
) -> tuple[dict[str, Any], tuple[TermColumns, ...]]:
    """The columns by name, and which belong to each term. Neither has the intercept."""
    # The first term that can make a constant does, so a factor there needs no reference level.
    constant = next((term for term in terms if all(_spans_one(values[f]) for f in term)), None)
    own = {(f,): _plain(f.name, values[f], (f,) != constant) for f in _lone(terms, values)}
    others = [()] * (constant in own) + [term for term in terms if term not in own]
    theirs = _by_formulaic(others, values, rows) if any(others) else iter(())
    encoded = [own[term] if term in own else next(theirs) for term in terms if term]
    columns = {name: column for part, _ in encoded for name, column in part.items()}
    if len(set(names_of(columns))) < sum(len(term.columns) for _, term in encoded):
        raise ValueError("two of its coefficients would have one name; rename a column")
    return columns, tuple(term for _, term in encoded)


def large_factors(terms: Sequence[Term], values: Values) -> list[Factor]:
    """Those that `coded_columns` keeps as codes."""
    factors = (factor for factor in _lone(terms, values) if is_factor(values[factor]))
    return [factor for factor in factors if len(values[factor].dtype.categories) >= LARGE]


def _lone(terms: Sequence[Term], values: Values) -> list[Factor]:
    """Those that are in no interaction, and are numbers or have the usual coding."""

    def is_plain(factor: Factor) -> bool:
        column, told = values[factor], metadata_of(values[factor])
        match factor.code:
            case ast.Call(ast.Name("C"), [ast.Name()], []):
                return True
            case ast.Call(ast.Name("bs")) if told:
                return not told.spans_intercept
        return not told and (isinstance(column, dict) or column.ndim == 1)

    uses = Counter(factor for term in terms for factor in term)
    return [term[0] for term in terms if len(term) == 1 == uses[term[0]] and is_plain(term[0])]


def _spans_one(values: Any) -> bool:
    return bool(told.spans_intercept if (told := metadata_of(values)) else is_factor(values))


def _plain(name: str, values: Any, has_reference: bool) -> _Encoded:
    if not is_factor(values):
        several = isinstance(values, dict)
        named = {f"{name}[{key}]": values[key] for key in values} if several else {name: values}
        return {key: np.asarray(named[key]) for key in named}, TermColumns((name,), tuple(named))
    levels, skipped = values.dtype.categories.tolist(), int(has_reference)
    names = tuple(f"{name}[{'T.' * skipped}{level}]" for level in levels[skipped:])
    coded = Coded(names, values.array.codes - skipped, f"{name}[{levels[0]}]")
    columns = {names[0]: coded} if len(levels) >= LARGE else coded.columns()
    return columns, TermColumns((name,), names, levels)


def _by_formulaic(terms: Sequence[Term], values: Values, rows: int) -> Iterator[_Encoded]:
    from formulaic.errors import DataMismatchWarning

    by_name = {factor.name: column for factor, column in values.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataMismatchWarning)  # a value outside C's levels=
        matrix = encode(terms, by_name, rows)
    columns = {name: column.to_numpy() for name, column in matrix.items()}
    for term in layout_in(matrix.model_spec):
        yield {name: columns[name] for name in term.columns}, term

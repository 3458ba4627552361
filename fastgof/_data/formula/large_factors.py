"""Factors with so many levels that they are kept as codes, and not made into columns."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastgof._data.covariates import Coded
from fastgof._data.formula.terms import Factor, Term, TermColumns

LARGE = 32  # levels


def large_factors(
    terms: Sequence[Term], levels: Mapping[Factor, list[Any]], values: Mapping[Factor, Any]
) -> list[Factor]:
    """Those that are in no interaction, and have the usual coding against their first level."""

    def has_usual_coding(factor: Factor) -> bool:
        match factor.code:
            case ast.Call(ast.Name("C"), [ast.Name()], []):
                return True
        return not hasattr(values[factor], "__formulaic_metadata__")

    return [
        factor
        for factor, labels in levels.items()
        if len(labels) >= LARGE
        and [term for term in terms if factor in term] == [(factor,)]
        and has_usual_coding(factor)
    ]


def stand_in(rows: int) -> Any:
    """A factor of two levels. formulaic gives it one column if it is to have a reference."""
    import pandas as pd

    return pd.Series(pd.Categorical.from_codes(np.zeros(rows, np.int8), ["a", "b"]))


def with_codes(
    columns: dict[str, Any], layout: tuple[TermColumns, ...], factors: Mapping[str, Any]
) -> tuple[dict[str, Any], tuple[TermColumns, ...]]:
    """Put each of the `factors` in the place of its `stand_in`."""
    found, terms = dict[str, Any](), []
    for term in layout:
        if term.name not in factors:
            found |= {name: columns[name] for name in term.columns}
            terms.append(term)
            continue
        levels, codes = factors[term.name].cat.categories, factors[term.name].cat.codes.to_numpy()
        skipped = 2 - len(term.columns)
        names = tuple(f"{term.name}[{'T.' * skipped}{level}]" for level in levels[skipped:])
        found[term.columns[0]] = Coded(names, codes - skipped, f"{term.name}[{levels[0]}]")
        terms.append(TermColumns(term.factors, names, levels.tolist()))
    return found, tuple(terms)

"""Which coefficients make up each term of a model, and the smaller models that lack some terms."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy  # its parts load when first used

from fastgof._data.formula.terms import TermColumns
from fastgof._kernels.jit import Matrix
from fastgof._model.estimates import Estimates
from fastgof._model.prediction import contrast_sides
from fastgof._model.spanning import embedding

_BASIS = re.compile(r"(bs|ns|cr|cc|cs|te|poly)\(")
_SPANNED = 1e-7  # of a column's length, left outside a model that holds it


def layout_of(model: Estimates) -> list[TermColumns]:
    """Every term but the intercept. With no formula, each column is a term."""
    source = model._formula or model._encoder
    if source and source.layout:
        return list(source.layout)
    return [TermColumns((name,), (name,)) for name in model.terms[model.intercept :]]


def is_curve(term: TermColumns) -> bool:
    """Whether its columns are a basis, such as a spline's, none of which can change alone."""
    return any(_BASIS.match(factor) for factor in term.factors)


def curved_variables(model: Estimates) -> list[str]:
    """The numeric variables that have a curve of odds ratios which depends on no other."""
    curves, found = " ".join(term.name for term in layout_of(model) if is_curve(term)), []
    for name, seen in model._variables.items() if curves else ():
        is_number = not seen.is_factor and isinstance(seen.values[0], int | float)
        if is_number and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w(=])", curves):
            with suppress(ValueError):  # it interacts, or the formula cannot take new values
                contrast_sides(model, {name: seen.values}, {name: seen.values[0]}, {}, coded=True)
                found.append(name)
    return found


def odds_ratio_rows(model: Estimates) -> dict[str, float]:
    """By row of the table: its log odds ratio if that is fixed, or infinity for a coefficient."""
    rows: dict[str, float] = {}
    for term in layout_of(model):
        if is_curve(term):
            rows[f"{term.name} (curve)"] = np.nan
            continue
        own = set(term.columns)
        uncoded = [level for level in term.levels if f"{term.name}[T.{level}]" not in own]
        if len(uncoded) == 1 and own:
            rows[f"{term.name}[{uncoded[0]}] (reference)"] = 0.0
        rows |= dict.fromkeys(term.columns, np.inf)
    return rows


class Submodels:
    """Models inside one, each as orthonormal mixtures of its working columns."""

    def __init__(self, model: Estimates) -> None:
        self.model, self.aliased = model, np.isnan(model.coef)

    def without(self, terms: list[TermColumns]) -> Matrix:
        """As a refit would have it: an aliased column stands in for those that it repeated."""
        names = {name for term in terms for name in term.columns}
        dropped = np.array([name in names for name in self.model.terms])
        held = self.model._to_terms[:, dropped & ~self.aliased]
        mixed, own = held.any(axis=1), np.eye(len(held))
        span = own[~mixed]
        if held.shape[1] < mixed.sum():
            unit = held[mixed] / np.abs(held).max(axis=0)
            span = np.r_[span, scipy.linalg.null_space(unit.T, rcond=0).T @ own[mixed]]
        if (self.aliased & ~dropped).any():
            back = self._repeats[~dropped[self.aliased]]
            _, lengths, axes = np.linalg.svd(back - back @ span.T @ span, full_matrices=False)
            span = np.r_[span, axes[lengths > _SPANNED]]
        return np.asarray(span)

    @cached_property
    def _repeats(self) -> Matrix:
        """Each aliased column as a mixture of the working columns, of length 1 or 0."""
        problem = self.model._problem
        lost = np.flatnonzero(self.aliased) + (not self.model.intercept)
        alone = replace(problem, basis=np.eye(problem.basis.shape[1])[lost])
        restated = embedding(alone, problem)
        assert restated is not None
        lengths = np.linalg.norm(restated[:-1], axis=1, keepdims=True)
        return np.asarray(restated[:-1] / np.where(lengths > 0, lengths, 1))

"""A formula, and the columns that it makes from data."""

import ast
import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.columns import NO_FLOATS, Mask, as_floats
from fastgof._data.covariates import check_width, column_named
from fastgof._data.formula.encoding import coded_columns, large_factors
from fastgof._data.formula.syntax import WORD, values_named
from fastgof._data.formula.terms import (
    Factor,
    Term,
    TermColumns,
    made_factors,
    read_terms,
)
from fastgof._data.formula.variables import (
    Seen,
    as_categories,
    as_fitted,
    as_series,
    each_column,
    floats_of,
    gaps_in,
    has_labels,
    in_levels,
    in_levels_or_first,
    metadata_of,
    take,
    width_of,
    with_levels,
)
from fastgof._data.limits import MAX_LEVELS
from fastgof._data.outcomes import Outcomes
from fastgof._errors import InputError, Option, Row
from fastgof._kernels.jit import Floats

_NAME = rf"\s*(`[^`]+`|{WORD})\s*"
_IDENTIFIER = 0.9  # levels per subject, from which a factor can only be naming the subjects

Columns = tuple[dict[str, Any], Floats]  # the terms' columns, and the sum of any offsets


class Evaluated(NamedTuple):
    """Every row's values, before any is dropped: terms see them all, as in formulaic and R."""

    variables: dict[str, Any]
    factors: dict[Factor, Any]
    gaps: dict[str, Mask]  # where rows are incomplete, by the column or term that is to blame
    memory: dict[ast.AST, Any]

    def categorical(self) -> list[Factor]:
        return [
            f for f, values in self.factors.items() if _is_categorical(values) and not f.is_offset
        ]


class NoRoomError(Exception):
    """A formula's columns would have more cells than it was given room for."""


@dataclass(frozen=True)
class Formula:
    """`outcome ~ terms`, or `events/trials ~ terms`."""

    text: str
    outcome: str
    trials: str | None
    terms: list[Term]
    offsets: list[Factor]
    reads: dict[Factor, list[str]]  # every factor, with its columns
    room: float = math.inf  # how many cells `fit` may make
    # What the fit saw, which new data are treated by.
    seen: Mapping[str, Seen] = field(default_factory=dict)
    levels: Mapping[Factor, list[Any]] = field(default_factory=dict)
    memory: dict[ast.AST, Any] | None = None
    layout: tuple[TermColumns, ...] = ()
    # The fitted rows' variables and offset, kept only if a resample could change the columns.
    sample: Mapping[str, Any] = field(default_factory=dict)
    sample_offset: Floats = field(default_factory=lambda: NO_FLOATS)

    @classmethod
    def parse(
        cls,
        text: str,
        columns: Collection[str],
        taken: Collection[str] = (),
        intercept: bool = True,
    ) -> "Formula":
        """A lone `.` stands for the `columns` that are neither the outcome nor `taken`."""
        sides = re.fullmatch(rf"{_NAME}(?:/{_NAME})?~(.+)", text, re.DOTALL)
        if not sides:
            raise ValueError(
                f"formula {text!r:.200} must read 'outcome ~ terms' or 'events/trials ~ terms', "
                "with column names on the left; put backticks around a name that has spaces"
            )
        outcome, trials = (name and name.strip("`") for name in sides.group(1, 2))
        others = [name for name in columns if name not in (outcome, trials, *taken)]
        with _explained(f"cannot use the formula {text!r:.200}"):
            terms, offsets = read_terms(sides[3] + " - 1" * (not intercept), columns, others)
        factors = [*(factor for term in terms for factor in term), *offsets]
        reads = {factor: _columns_in(factor.code, columns) for factor in dict.fromkeys(factors)}
        return cls(text, outcome, trials, terms, offsets, reads)

    @property
    def intercept(self) -> bool:
        return () in self.terms

    @property
    def variables(self) -> list[str]:
        """The columns that the terms read."""
        return list(dict.fromkeys(name for names in self.reads.values() for name in names))

    @property
    def labels(self) -> list[str]:
        """The columns that a call such as `C(site)` makes factors of."""
        return [name.id for factor in self.reads for name in made_factors(factor.code)]

    def term_variables(self) -> list[set[str]]:
        terms = [*self.terms, *zip(self.offsets)]
        return [{name for factor in term for name in self.reads[factor]} for term in terms]

    def trials_or(self, given: Any) -> Any:
        if self.trials and given is not None:
            raise InputError("the trials are given twice: in the formula and as ", Option("trials"))
        return self.trials or given

    def used(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        return {name: column_named(columns, name) for name in self.variables}

    def evaluate(self, used: Mapping[str, Any], rows: int) -> Evaluated:
        from fastgof._data.formula.evaluation import Evaluation

        variables = {name: as_series(name, values) for name, values in used.items()}
        for name, seen in self.seen.items():
            variables[name] = as_fitted(name, variables[name], seen)
        if self.memory is None:
            variables |= {n: as_categories(variables[n]) for n in self.factors_in(variables)}
        evaluation = Evaluation(variables, rows, self.memory or {}, fitting=self.memory is None)
        factors: dict[Factor, Any] = {}
        gaps: dict[str, Mask] = {}
        for factor, names in self.reads.items():
            with _explained(f"cannot use the term {factor.name:.200}"):
                factors[factor] = values = evaluation.value(factor.code)
                if not evaluation.is_column(values):
                    raise ValueError("it must give a value for each row")
            if (missing := gaps_in(values)).any():
                for name in names:
                    label = f"column {name!r}"
                    gaps[label] = (missing & gaps_in(variables[name])) | gaps.get(label, False)
                gaps.setdefault(_label(factor), missing)
        return Evaluated(variables, factors, gaps, evaluation.memory)

    def fit(self, evaluated: Evaluated, outcomes: Outcomes) -> tuple["Formula", Columns]:
        """Fix the levels on the rows that were kept."""
        counts = outcomes.trials if outcomes.trials.size else outcomes.weights
        counted, rows = None if counts.all() else counts > 0, counts.size or outcomes.y.size

        def kept(column: Any) -> Any:
            return column if outcomes.kept is None else take(column, outcomes.kept)

        values, levels, categorical = {}, {}, evaluated.categorical()
        for factor, column in evaluated.factors.items():
            values[factor] = kept(column)
            if factor in categorical:
                values[factor] = each_column(values[factor], partial(with_levels, counted=counted))
                levels[factor] = values[factor].dtype.categories.tolist()
                _check_not_identifier(factor, len(levels[factor]), counts.sum() or rows)
        widths = {factor: max(1, len(labels) - 1) for factor, labels in levels.items()}
        if large := large_factors(self.terms, values):
            largest = max(large, key=widths.__getitem__)
            if widths[largest] >= MAX_LEVELS:
                raise ValueError(
                    f"{_label(largest)} has {len(levels[largest]):,} levels and the limit is "
                    f"{MAX_LEVELS:,}; is it an identifier?"
                )
            widths[largest] = 0
        if widths:
            suspect = _label(max(widths, key=widths.__getitem__))
            check_width(self._width(widths), f"is {suspect} an identifier?")
        widths = {f: width_of(v) for f, v in values.items()} | widths | dict.fromkeys(large, 1)
        if rows * self._width(widths) > self.room:
            raise NoRoomError
        seen = {name: Seen.of(kept(v), counted) for name, v in evaluated.variables.items()}
        fitted = replace(self, seen=seen, levels=levels, memory=evaluated.memory, room=math.inf)
        columns, layout = fitted._columns(values, rows)
        return replace(fitted, layout=layout), columns

    def _width(self, widths: Mapping[Factor, int]) -> int:
        """About how many columns the terms make, if their factors make so many each."""
        return sum(math.prod(widths.get(f, 1) for f in term) for term in self.terms if term)

    def apply(self, used: Mapping[str, Any], rows: int) -> Columns:
        """The fitted formula's columns for new rows."""
        _, values, gaps, _ = self.evaluate(used, rows)
        for name, missing in gaps.items():
            if missing.any():
                row = Row(int(missing.argmax()))
                raise InputError(f"{name} is missing in ", row, " of the new data", code="missing")
        for factor, levels in self.levels.items():
            as_factor = partial(in_levels, _label(factor), levels=levels)
            values[factor] = each_column(values[factor], as_factor)
        return self._columns(values, rows)[0]

    def apply_around_gaps(
        self, used: Mapping[str, Any], rows: int
    ) -> tuple[Columns, dict[str, Mask]]:
        """The columns for some of the fit's own rows, and which of those are incomplete.

        A level that the fit lacks can only be in such a row, whose columns then mean nothing.
        """
        _, values, gaps, _ = replace(self, seen={}).evaluate(used, rows)
        for factor, levels in self.levels.items():
            values[factor] = each_column(values[factor], partial(in_levels_or_first, levels=levels))
        return self._columns(values, rows)[0], gaps

    def _columns(
        self, values: Mapping[Factor, Any], rows: int
    ) -> tuple[Columns, tuple[TermColumns, ...]]:
        offsets = [as_floats("an offset", values[factor]) for factor in self.offsets]
        by_factor = {
            factor: column
            if factor in self.levels
            else each_column(column, partial(_as_numbers, _label(factor)))
            for factor, column in values.items()
            if not factor.is_offset
        }
        with _explained(f"cannot use the formula {self.text!r:.200}"):
            columns, layout = coded_columns(self.terms, by_factor, rows)
        return (columns, np.sum(offsets, axis=0) if offsets else NO_FLOATS), layout

    def factors_in(self, variables: Mapping[str, Any]) -> set[str]:
        """The variables that are only ever used as factors, which are quicker as codes."""
        computed = set()
        for factor in self.reads:
            if not (isinstance(factor.code, ast.Name) and has_labels(variables[factor.name])):
                as_labels = list(made_factors(factor.code))
                computed |= {n.id for n in values_named(factor.code) if n not in as_labels}
        return variables.keys() - computed


def _columns_in(code: ast.expr, columns: Collection[str]) -> list[str]:
    """Its names, but for constants. As in R, a setting may be `T` or `F`."""
    if isinstance(code, ast.Name):
        return [code.id]
    from fastgof._data.formula.functions import CONSTANTS

    for node in ast.walk(code):
        match node:
            case ast.keyword(value=ast.Name("T" | "F" as flag)) if flag not in columns:
                node.value = ast.Constant(flag == "T")
            case ast.Attribute(ast.Name("np" | "contr")):
                columns = [name for name in columns if name not in ("np", "contr")]
    names = values_named(code)
    return [n.id for n in names if n.id in columns or n.id not in CONSTANTS]


def _label(factor: Factor) -> str:
    return f"column {factor.name!r}" if isinstance(factor.code, ast.Name) else factor.name[:200]


def _is_categorical(values: Any) -> bool:
    if told := metadata_of(values):
        return bool(told.kind.value == "categorical")
    return getattr(values, "ndim", 0) == 1 and has_labels(values)


def _as_numbers(name: str, values: Any) -> Any:
    return floats_of(values, name) if values.ndim == 1 else values.astype(np.float64)


def _check_not_identifier(factor: Factor, levels: int, subjects: float) -> None:
    if levels > max(1, _IDENTIFIER * subjects):
        raise InputError(
            f"{_label(factor)} has {levels:,} different values for {subjects:,.0f} subjects, so it "
            f"cannot be a factor. If it is an identifier, leave it out: '. - {factor.name:.60}'; "
            "if it should hold numbers, convert it",
            code="identifier",
        )


@contextmanager
def _explained(start: str) -> Iterator[None]:
    """A formula is the user's code, so whatever goes wrong in it is a fault of the input."""
    try:
        with np.errstate(all="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:
        cause = re.split(r"\n| They are being", str(error))[0]
        raise InputError(f"{start}: {cause:.300}", code="formula") from error

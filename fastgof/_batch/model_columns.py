"""A formula over a source that comes in chunks. All its rows settle the levels, and then each
chunk becomes the model's columns.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastgof._data.collect import Opened, as_variable, columns_to_read
from fastgof._data.columns import NO_FLOATS, Mask, as_floats
from fastgof._data.covariates import check_finite, read_covariates, uncoded
from fastgof._data.formula.chunked import check_row_by_row, telling_rows
from fastgof._data.formula.formula import Evaluated, Formula
from fastgof._data.keys import join_labels
from fastgof._data.labels import meaning
from fastgof._data.limits import MAX_GROUPS
from fastgof._data.outcomes import NO_BYTES, Outcomes
from fastgof._data.source import Chunk, Columns, Labels, RowSource, fold, placing_rows
from fastgof._errors import InputError, Option
from fastgof._kernels.threads import chunks
from fastgof._model.shard_fits import Layout

EachChunk = Callable[[Callable[[Chunk], Any]], Iterable[Any]]
"""Gives what a function makes of each chunk of a source, wherever those are."""

_OFFSET = "the offset"


class Dictionary(NamedTuple):
    """A column's labels over the whole source, and the code of each spelling that a chunk has."""

    labels: Labels
    spellings: Any
    as_factor: bool

    def variable(self, own: Labels) -> Any:
        codes = self.labels.codes[self.spellings.get_indexer(own.values.astype(object))]
        column = self.labels._replace(codes=np.append(codes, -1)[own.codes])
        return as_variable(column, as_factor=self.as_factor)


@dataclass(frozen=True)
class ModelColumns:
    formula: Formula
    columns: Columns  # to read
    counts: tuple[str, ...]  # the columns of trials and of frequencies
    offset: str | None
    dictionaries: dict[str, Dictionary]
    names: tuple[str, ...] = ()  # of the coefficients, but for the intercept

    @classmethod
    def of(
        cls, source: RowSource, text: str, keys: Iterable[str], options: dict[str, Any]
    ) -> "ModelColumns":
        """What to read. `options` are those of `fit`; a `.` leaves out the `keys`."""
        named = {key: options.get(key) for key in ("trials", "frequencies", "offset")}
        check_names(named)
        taken = [*keys, *filter(None, named.values())]
        formula = formula_for(source, text, taken, options.get("intercept", True))
        counts = tuple(filter(None, [formula.trials_or(named["trials"]), named["frequencies"]]))
        labels = formula.labels + [formula.outcome] * (options.get("event") is not None)
        numbers = [formula.outcome, *formula.variables, *counts, *filter(None, [named["offset"]])]
        columns = columns_to_read(source, numbers, labels, formula.variables)
        return cls(formula, columns, counts, named["offset"], {})

    @property
    def terms(self) -> tuple[str, ...]:
        return ("Intercept",) * self.formula.intercept + self.names

    @property
    def held(self) -> list[str]:
        """What a prepared chunk holds for each row, beside the outcome. There is always some."""
        return [f"column {name!r}" for name in self.names] + [_OFFSET] * self._has_offset

    @property
    def _has_offset(self) -> bool:
        return bool(self.offset or self.formula.offsets or not self.names)

    def layout(self, link: int) -> Layout:
        return Layout(self.names, self._has_offset, self.formula.intercept, link)

    def settled(self, source: Opened | None, each: EachChunk, notes: list[str]) -> "ModelColumns":
        """With the levels and the columns that a fit to all the rows in memory would have."""
        model = replace(self, columns=source.columns) if source else self
        model = replace(model, dictionaries=model._dictionaries(source, each, notes))
        if source and source.is_whole:
            frames = [model._frame(chunk) for chunk in source.head]
        else:
            seen = [model._telling(source.head[0])] if source and source.head else []
            is_settled = seen and len(seen[0][0]) and not seen[0][1]
            frames = [frame for frame, _ in (seen if is_settled else each(model._telling))]
        frame = model._with_every_label(frames)
        evaluated, counts = model._evaluate(frame)
        if not (rows := telling_rows(evaluated, counts)).size:
            raise ValueError("no rows are left: each has a missing value")
        share = (counts[rows] > 0) * max(1, np.nansum(counts)) / rows.size
        stand_ins = Outcomes(NO_BYTES, share, NO_FLOATS, NO_FLOATS, rows)
        formula, (columns, _) = model.formula.fit(evaluated, stand_ins)
        return replace(model, formula=formula, names=tuple(uncoded(columns)))

    def prepared(self, chunk: Chunk, rows: int) -> Iterator[Chunk]:
        """Parts with the columns that are `held`, and NaN wherever a row is incomplete."""
        return (self._prepare(chunk.part(part)) for part in chunks(chunk.size, 2 * rows))

    def _prepare(self, chunk: Chunk) -> Chunk:
        variables, rows = self._variables(chunk), chunk.size
        (columns, offset), gaps = self.formula.apply_around_gaps(variables, rows)
        columns = uncoded(columns)
        if self.offset:
            offset = as_floats("offset", chunk.numbers[self.offset]) + (
                offset if offset.size else 0
            )
        made = [as_floats(name, values) for name, values in columns.items()]
        made += [offset if offset.size else np.zeros(rows)] * self._has_offset
        if not all(np.isfinite(values.sum()) for values in made):
            self._check_finite(chunk, columns, offset, gaps)
        given = (self.formula.outcome, *self.counts)
        numbers = {name: chunk.numbers[name] for name in given if name in chunk.numbers}
        numbers |= {name: np.where(at, np.nan, 0.0) for name, at in gaps.items()}
        return replace(chunk, numbers=numbers | dict(zip(self.held, made, strict=True)))

    def _check_finite(
        self, chunk: Chunk, columns: dict[str, Any], offset: Any, gaps: dict[str, Mask]
    ) -> None:
        absent = np.logical_or.reduce([np.isnan(self._counts(chunk)), *gaps.values()])
        if (kept := np.flatnonzero(~absent)).size:
            complete = {name: values[kept] for name, values in columns.items()}
            with placing_rows(chunk.locate, lambda row: chunk.start + row):
                covariates = read_covariates(complete, kept.size, 1)
                check_finite(covariates, offset[kept] if offset.size else offset, kept.item)

    def _dictionaries(
        self, source: Opened | None, each: EachChunk, notes: list[str]
    ) -> dict[str, Dictionary]:
        for name in filter(None, (*self.counts, self.offset)):
            if source:
                source.check_numbers(name)
        names = [name for name in self.formula.variables if name not in self.columns.numbers]
        counts, parts, joined = {name: Counter[Any]() for name in names}, {}, {}
        for found in each(partial(_tally, names)) if names else ():
            for name, (part, rows) in found.items():
                counts[name].update(dict(zip(part.values, rows.tolist(), strict=True)))
                if part.order is None or len(part.order) >= len(counts[name]) or name not in parts:
                    parts[name] = part
                if len(counts[name]) > MAX_GROUPS and not (source and source.is_whole):
                    raise ValueError(
                        f"column {name!r} has over {MAX_GROUPS:,} labels; is it an identifier?"
                    )
        spellings = {name: pd.Index(list(counts[name]), dtype=object) for name in parts}
        for name, part in parts.items():
            whole = part._replace(codes=np.arange(len(counts[name])), values=spellings[name])
            joined[name] = join_labels(name, [whole], [*counts[name].values()], notes)
            if source:
                source.check_words(name, joined[name], [*counts[name].values()])
        values = dict.fromkeys(self.formula.variables, NO_FLOATS)
        factors = self.formula.factors_in(values | {n: joined[n].values for n in joined})
        return {n: Dictionary(joined[n], spellings[n], n in factors) for n in joined}

    def _variables(self, chunk: Chunk) -> dict[str, Any]:
        return {
            name: self.dictionaries[name].variable(chunk.labels[name])
            if name in self.dictionaries
            else as_floats(name, chunk.numbers[name])
            for name in self.formula.variables
        }

    def _counts(self, chunk: Chunk) -> Any:
        """Each row's subjects; NaN if it lacks its outcome, a count or its offset."""
        counts = np.prod([np.ones(chunk.size), *(chunk.numbers[n] for n in self.counts)], axis=0)
        for name in filter(None, (self.formula.outcome, self.offset)):
            if name in chunk.numbers:
                counts[np.isnan(chunk.numbers[name])] = np.nan
            else:
                own = chunk.labels[name]
                blank = [meaning(value, own.typed) is None for value in own.values.tolist()]
                counts[np.array([*blank, True])[own.codes]] = np.nan
        return counts

    def _frame(self, chunk: Chunk) -> Any:
        """The variables, and under the name "" each row's subjects."""
        return pd.DataFrame(self._variables(chunk) | {"": self._counts(chunk)}, copy=False)

    def _with_every_label(self, frames: list[Any]) -> Any:
        """With an incomplete row for each label, as a call such as `relevel` must see them all."""
        for name, (labels, _, as_factor) in self.dictionaries.items():
            if name in self.formula.labels and not as_factor:
                frames.append(pd.DataFrame({name: as_variable(labels)}))
        return pd.concat(frames, ignore_index=True)

    def _evaluate(self, frame: Any) -> tuple[Evaluated, Any]:
        evaluated = self.formula.evaluate(self.formula.used(frame), len(frame))
        counts = frame[""].to_numpy(copy=True)
        for missing in evaluated.gaps.values():
            counts[missing] = np.nan
        return evaluated, counts

    def _telling(self, chunk: Chunk) -> tuple[Any, bool]:
        """A few rows that stand for a chunk, and whether other chunks could add any levels."""
        evaluated, counts = self._evaluate(frame := self._with_every_label([self._frame(chunk)]))
        check_row_by_row(evaluated)
        few = frame.iloc[rows := telling_rows(evaluated, counts)].copy()
        few[""] = (counts[rows] > 0) * np.nansum(counts) / max(1, np.count_nonzero(counts[rows]))
        return few, bool(evaluated.categorical())


def _tally(names: list[str], chunk: Chunk) -> dict[str, tuple[Labels, Any]]:
    """Each column's values, and how many rows have each."""
    columns = {name: chunk.labels[name] for name in names}
    return {
        name: (
            column._replace(codes=column.codes[:0].copy()),
            np.bincount(column.codes.astype(np.intp) + 1, minlength=len(column.values) + 1)[1:],
        )
        for name, column in columns.items()
    }


def formula_for(source: RowSource, text: str, taken: list[str], intercept: bool) -> Formula:
    if not isinstance(text, str):
        raise ValueError(f"formula must be text such as 'died ~ age + ward', not {text!r:.60}")
    outcome = text.partition("~")[0].partition("/")[0].strip("` ")
    try:
        names = source.names([outcome])
    except InputError as error:
        if error.code != "sheet":
            raise
        names = source.names([outcome, *Formula.parse(text, ()).variables])  # to tell sheets apart
    names = list(map(str, names))
    folded = [fold(str(name)) for name in (outcome, *taken) if name not in names]
    taken = [*taken, *(name for name in names if fold(name) in folded)]
    return Formula.parse(text, names, taken, intercept)


def check_names(options: Mapping[str, Any]) -> None:
    for key, name in options.items():
        if not isinstance(name, str | None):
            raise InputError("with such a source, ", Option(key), " must name a column")

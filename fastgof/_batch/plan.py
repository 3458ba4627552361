"""What a batch is to do: its options, checked before any row is read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from fastgof._batch.adjust import ADJUSTMENTS
from fastgof._batch.model_columns import ModelColumns
from fastgof._data.labels import check_event
from fastgof._data.options import check_choice
from fastgof._data.outcomes import MISSING_POLICIES
from fastgof._data.periods import Binning
from fastgof._data.sampling import LABELLED, Strata
from fastgof._data.source import Columns, fold
from fastgof._errors import InputError, Option
from fastgof._kernels.threads import thread_count
from fastgof._measures.design import DesignSummary
from fastgof._measures.hl import Hl
from fastgof._measures.measure import Measure, Need
from fastgof._measures.registry import MEASURES
from fastgof._measures.verdict import Verdict
from fastgof._model.links import link_number
from fastgof._model.shard_fits import Layout
from fastgof._resources import usable_memory

_OE = ("expected", "oe_ratio", "oe")  # to name either of the last two is to ask for all
DEFAULT_MEASURES = ("verdict", *_OE, "auc", "slope", "brier", "hl", "auc_diff")
MEMORY_PER_TASK = "512MB"
LEAST_MEMORY = 10**6
MAX_CHUNK_ROWS = 1 << 20
LEAST_CHUNK_ROWS = 2048  # fewer would make the time grow as the square of the columns
SCORES_AT_ONCE = 4  # so that more scores take longer, but no more memory

_BY_COLUMN = {name.replace("hosmer_lemeshow", "hl"): kind for name, kind in MEASURES.items()}
_OTHER_NAMES = {"hosmer_lemeshow": "hl"}
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b\s*", re.IGNORECASE)
# The most working memory that any step takes, for a row and for each of its scores.
_ROW_BYTES, _SCORE_BYTES = 160, 48


@dataclass(frozen=True)
class Plan:
    outcome: str
    scores: tuple[str, ...]
    by: tuple[str, ...]
    totals: bool
    trials: str | None
    frequencies: str | None
    event: Any
    missing: str
    measures: tuple[str, ...]
    groups: int | str
    rule: str
    sample: str | None
    method: str
    adjust: str
    alpha: float
    tolerance: float
    confidence_level: float
    memory_limit: int
    threads: int | None
    binnings: dict[str, Binning] = field(default_factory=dict)  # for keys that are periods
    design: dict[str, str] = field(default_factory=dict)  # columns, by the option that names each
    drawn: Strata | None = None  # what those turn out to hold
    link: str = "logit"
    model: ModelColumns | None = None  # whose fit to each segment gives the one score

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, MISSING_POLICIES)
        check_choice("adjust", self.adjust, ADJUSTMENTS)
        Verdict.with_any_of(vars(self))  # which checks the options that measures share
        thread_count(self.threads)
        link_number(self.link)
        for name, measure in ({"hl": Hl.with_any_of(vars(self))} | self.chosen()).items():
            if measure.needs_fit and not self.model:
                what = Option("method", self.method) if name == "hl" else name
                raise InputError(what, " needs a fitted model, not scores", code="needs_a_model")
        if self.design:
            Hl.with_any_of(vars(self)).design_grouping()
            if self.model:
                why = (
                    " is not offered with a model for each segment; use fit on each, or pass scores"
                )
                raise InputError(Option(min(self.design)), why, code="not_design_based")
        named = {"outcome": self.outcome, "trials": self.trials, "frequencies": self.frequencies}
        for argument, given in (named | self.design).items():
            if not isinstance(given, str | int | None):
                raise ValueError(f"{argument} must name one column, not be {given!r:.40}")
        if not self.scores:
            raise ValueError("scores must name at least one column")
        if fold(str(self.outcome)) in (fold(str(name)) for name in self.scores):
            raise ValueError(f"{self.outcome!r} is both the outcome and a score")
        check_event(self.event, self.trials is not None)

    @property
    def columns(self) -> Columns:
        numbers = [
            *self.scores,
            *(name for name in (self.trials, self.frequencies) if name is not None),
        ]
        labels = [self.binnings[key].column if key in self.binnings else key for key in self.by]
        for option, name in self.design.items():
            (labels if option in LABELLED else numbers).append(name)
        if self.model:
            own = self.model.columns
            return Columns(own.numbers, tuple(dict.fromkeys([*own.labels, *labels])))
        (numbers if self.event is None else labels).insert(0, self.outcome)
        return Columns(tuple(dict.fromkeys(numbers)), tuple(dict.fromkeys(labels)))

    @property
    def unit_columns(self) -> dict[str, str]:
        """Those of the design that together say which unit a row is in."""
        return {key: self.design[key] for key in ("strata", "cluster", "fpc") if key in self.design}

    @property
    def shared(self) -> list[str]:
        """The columns that shards hold besides the scores."""
        is_sampled = "sampling_weights" in self.design
        present = {
            "weights": self.trials is not None or self.frequencies is not None or is_sampled,
            "each": is_sampled,
            "units": self.unit_columns,
            "segment": self.by,
        }
        return ["y", *(name for name in present if present[name])]

    @property
    def held(self) -> Sequence[str]:
        """The columns that shards hold as "p0", "p1" and so on."""
        return self.model.held if self.model else self.scores

    @property
    def layout(self) -> Layout:
        assert self.model
        return self.model.layout(link_number(self.link))

    @property
    def estimates(self) -> list[str]:
        """The headings of a model's coefficients and standard errors."""
        terms = self.model.terms if self.model else ()
        return [f"{figure}_{term}" for term in terms for figure in ("coef", "se")]

    @property
    def needs_probabilities(self) -> bool:
        return not self.model and any(
            Need.PROBABILITIES in _BY_COLUMN[name].needs for name in self.measures
        )

    @property
    def part_rows(self) -> int:
        """The most rows that may be worked on at one time."""
        width = len(self.held) if self.model else min(len(self.scores), SCORES_AT_ONCE + 1)
        return max(8, self.memory_limit // (_ROW_BYTES + _SCORE_BYTES * width))

    @property
    def chunk_rows(self) -> int:
        """How many rows to read at a time, with all of their scores."""
        width = max(len(self.held), len(self.columns.names)) if self.model else len(self.scores)
        rows = self.memory_limit // (_ROW_BYTES + _SCORE_BYTES * width) // 4
        return min(MAX_CHUNK_ROWS, max(rows, LEAST_CHUNK_ROWS))

    @property
    def options(self) -> dict[str, Any]:
        given = {
            name: value
            for name, value in vars(self).items()
            if name not in ("binnings", "design", "drawn", "link", "model")
        } | self.design
        return given | ({"formula": self.scores[0], "link": self.link} if self.model else {})

    def chosen(self) -> dict[str, Measure]:
        """The measures with their options, by the name of their columns."""
        # Some tests of a model have a `by` or a `method` of their own, which means something else.
        shared = {name: value for name, value in vars(self).items() if name not in ("by", "method")}
        summary: dict[str, Measure] = {"design": DesignSummary()} if self.design else {}
        return summary | {
            name: _BY_COLUMN[name].with_any_of(vars(self) if name in ("hl", "verdict") else shared)
            for name in self.measures
        }


def column_names(argument: str, names: Any) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    if names is None:
        return ()
    several = isinstance(names, Iterable) and not isinstance(names, str)
    found = tuple(names) if several else (names,)
    if not all(isinstance(name, str | int) for name in found) or len(set(found)) < len(found):
        raise ValueError(
            f"{argument} must name one column or several, each once, not {names!r:.60}"
        )
    return found


def choose_measures(measures: Any, scores: int) -> tuple[str, ...]:
    if measures is None:
        return DEFAULT_MEASURES if scores > 1 else DEFAULT_MEASURES[:-1]
    chosen = [_OTHER_NAMES.get(name, name) for name in column_names("measures", measures)]
    for name in chosen:
        check_choice("each of measures", name, list(_BY_COLUMN))
    chosen += _OE if {*_OE[1:]} & {*chosen} else ()
    if "auc_diff" in chosen and scores < 2:
        raise ValueError("the measure 'auc_diff' compares scores, so it needs at least two")
    return tuple(name for name in _BY_COLUMN if name in chosen)


def memory_bytes(limit: Any) -> int:
    """A size such as "1GB" or "512 MiB" in bytes. None is half of what we may use."""
    if limit is None:
        return usable_memory() // 2
    size = limit
    if isinstance(limit, str) and (parts := _SIZE.fullmatch(limit)):
        power = " kmgt".index((parts[2] or " ").lower())
        size = float(parts[1]) * (1024 if parts[3] else 1000) ** power
    if not isinstance(size, Real) or not LEAST_MEMORY <= float(size) < float("inf"):
        raise ValueError(
            f'memory_limit must be a size such as "2GB", of 1MB or more, not {limit!r}'
        )
    return int(float(size))

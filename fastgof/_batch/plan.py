"""What a batch is to do: its options, checked before any row is read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from fastgof._batch.adjust import ADJUSTMENTS
from fastgof._data.labels import check_event
from fastgof._data.limits import MAX_GROUPS
from fastgof._data.options import check_choice, check_share, check_whole
from fastgof._data.outcomes import MISSING_POLICIES
from fastgof._data.source import Columns, fold
from fastgof._kernels import segments
from fastgof._kernels.rules import RULES
from fastgof._kernels.threads import thread_count
from fastgof._measures.hosmer_lemeshow import TABLE_SEED
from fastgof._measures.scored import SAMPLES
from fastgof._resources import usable_memory

MEASURES = ("oe_ratio", "auc", "slope", "brier", "hl", "auc_diff")
LEAST_MEMORY = 10**6
MAX_CHUNK_ROWS = 1 << 20

_OTHER_NAMES = {"hosmer_lemeshow": "hl", "oe": "oe_ratio"}
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b\s*", re.IGNORECASE)
# The most working memory that any step takes, for a row and for each of its scores.
_ROW_BYTES, _SCORE_BYTES = 160, 48


@dataclass(frozen=True)
class Plan:
    outcome: str
    scores: tuple[str, ...]
    by: tuple[str, ...]
    trials: str | None
    weights: str | None
    event: Any
    missing: str
    measures: tuple[str, ...]
    groups: int | str
    rule: str
    sample: str | None
    method: str
    adjust: str
    confidence_level: float
    memory_limit: int
    threads: int | None

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, MISSING_POLICIES)
        check_choice("rule", self.rule, RULES)
        check_choice("sample", self.sample, SAMPLES)
        check_choice("method", self.method, segments.METHODS)
        check_choice("adjust", self.adjust, ADJUSTMENTS)
        check_share("confidence_level", self.confidence_level)
        thread_count(self.threads)
        if self.groups != "paul":
            check_whole('groups, unless "paul",', self.groups, 2, MAX_GROUPS)
        for argument in ("outcome", "trials", "weights"):
            if not isinstance(name := getattr(self, argument), str | int | None):
                raise ValueError(f"{argument} must name one column, not be {name!r:.40}")
        if not self.scores:
            raise ValueError("scores must name at least one column")
        if fold(str(self.outcome)) in (fold(str(name)) for name in self.scores):
            raise ValueError(f"{self.outcome!r} is both the outcome and a score")
        check_event(self.event, self.trials is not None)

    @property
    def columns(self) -> Columns:
        numbers = [
            *self.scores,
            *(name for name in (self.trials, self.weights) if name is not None),
        ]
        labels = [*self.by]
        (numbers if self.event is None else labels).insert(0, self.outcome)
        return Columns(tuple(dict.fromkeys(numbers)), tuple(dict.fromkeys(labels)))

    @property
    def needs_probabilities(self) -> bool:
        return not set(self.measures) <= {"auc", "auc_diff"}

    @property
    def part_rows(self) -> int:
        """The most rows that may be worked on at one time."""
        return self.memory_limit // (_ROW_BYTES + _SCORE_BYTES * len(self.scores))

    @property
    def chunk_rows(self) -> int:
        return min(MAX_CHUNK_ROWS, self.part_rows // 4)

    @property
    def settings(self) -> segments.Settings:
        return segments.Settings(
            auc="auc" in self.measures or "auc_diff" in self.measures,
            compare="auc_diff" in self.measures,
            slope="slope" in self.measures,
            hl="hl" in self.measures,
            groups=segments.PAUL if self.groups == "paul" else int(self.groups),
            most_groups=MAX_GROUPS,
            rule=RULES.index(self.rule),
            sample=SAMPLES.index(self.sample),
            method=segments.METHODS.index(self.method),
            seed=TABLE_SEED,
        )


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
        return MEASURES if scores > 1 else MEASURES[:-1]
    chosen = [_OTHER_NAMES.get(name, name) for name in column_names("measures", measures)]
    for name in chosen:
        check_choice("each of measures", name, MEASURES)
    if "auc_diff" in chosen and scores < 2:
        raise ValueError("the measure 'auc_diff' compares scores, so it needs at least two")
    return tuple(name for name in MEASURES if name in chosen)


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

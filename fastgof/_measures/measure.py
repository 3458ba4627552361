"""What a measure is: sums over a stack of samples, and the one home of its rules."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import Flag, IntEnum, auto
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastgof._data.columns import Mask
from fastgof._data.options import check_share
from fastgof._data.sampling import DESIGN_BASED, NOT_DESIGN_BASED
from fastgof._engine.stack import Stack
from fastgof._errors import InputError, Option
from fastgof._results import SamplingDesign

Columns = dict[str, NDArray[Any]]


class Need(Flag):
    """What a measure asks of a stack, beyond scores on any scale."""

    SCORES = 0
    PROBABILITIES = auto()
    RIVAL = auto()
    FIT = auto()
    FIT_IF_ANY = auto()  # it can do without, but reads more of a fit than its rank


class Effect(IntEnum):
    """What a reason takes from a sample's figures."""

    NOTHING = auto()
    PVALUE = auto()
    INFERENCE = auto()  # and the error and limits
    FIGURES = auto()
    RESULT = auto()  # the same, and a single call raises an error


_FIGURES = (
    "value",
    "se",
    "low",
    "high",
    "statistic",
    "df",
    "pvalue_asymptotic",
    "pvalue_chi2",
    "sample",
)
_WITHHELD = {
    Effect.NOTHING: (),
    Effect.PVALUE: ("pvalue", "log_pvalue"),
    Effect.INFERENCE: ("pvalue", "log_pvalue", "se", "low", "high"),
    Effect.FIGURES: ("pvalue", "log_pvalue", *_FIGURES),
    Effect.RESULT: ("pvalue", "log_pvalue", *_FIGURES),
}


class Reason(NamedTuple):
    """Why figures are withheld. `why` may name a figure in braces."""

    brief: str  # a batch's status, and a study's cause of failure
    why: str
    remedy: tuple[str | Option, ...] = ()
    effect: Effect = Effect.PVALUE
    stands_alone: bool = False  # whether a status needs no "no AUC: " before it

    @property
    def code(self) -> str:
        return self.brief.replace(" ", "_")


NEEDS_INDEPENDENCE = Reason(
    "not design-based", f"this measure {NOT_DESIGN_BASED}", (DESIGN_BASED,), Effect.RESULT
)


class Finding(NamedTuple):
    """A stack of one's figures as plain numbers, and why any are withheld."""

    figures: dict[str, Any]
    reason: Reason | None
    why: str
    design: SamplingDesign | None = None

    @property
    def note(self) -> str:
        if not self.reason:
            return ""
        remedy = "".join(map(str, self.reason.remedy))
        return f"{self.why[0].upper()}{self.why[1:]}{'; ' * bool(remedy)}{remedy}."

    def test_fields(self) -> dict[str, Any]:
        """Those of a `HypothesisTest`."""
        found = {key: self.figures[key] for key in TEST_COLUMNS}
        df, denominator = found["df"], self.figures.get("df_denominator")
        df = None if df != df else df if df % 1 else int(df)
        found |= {"df_denominator": denominator, "design": self.design}
        cause = self.reason.code if self.reason else ""
        return found | {"df": df, "note": self.note, "_why": self.why, "_cause": cause}

    def estimate_fields(self, confidence_level: float) -> dict[str, Any]:
        """Those of an `Estimate`."""
        found = {key: self.figures[key] for key in ("value", "se", "low", "high")}
        return found | {
            "confidence_level": confidence_level,
            "note": self.note,
            "design": self.design,
        }


class Figures:
    """A measure's columns, with an entry for each sample. A sample takes its first reason."""

    def __init__(self, columns: Columns, reasons: Mapping[Reason, Any] | None = None) -> None:
        self.columns, self.reasons = columns, dict[Reason, Mask]()
        unexplained: Any = True
        for reason, applies in (reasons or {}).items():
            is_scalar = type(applies) is np.bool_
            if (applies if is_scalar else np.count_nonzero(applies)) and (
                applies := applies & unexplained
            ).any():
                self.reasons[reason], unexplained = applies, unexplained & ~applies
                for key in columns.keys() & _WITHHELD[reason.effect]:
                    columns[key] = np.where(applies, np.nan, columns[key])

    def only(self, **context: str) -> Finding:
        """The finding of a stack of one. `context` has any other words that reasons name."""
        figures = {key: column.item() for key, column in self.columns.items()}
        reason = next(iter(self.reasons), None)
        why = reason.why.format(**figures, **context) if reason else ""
        if reason and reason.effect is Effect.RESULT:
            remedy = ("; ", *reason.remedy) if reason.remedy else ()
            raise InputError(why, *remedy, code=reason.code)
        return Finding(figures, reason, why)


class Measure(ABC):
    """A frozen dataclass of checked options, which runs on any stack."""

    label: ClassVar[str]  # in a status such as "no HL: too few groups"
    needs: ClassVar[Need] = Need.PROBABILITIES
    shown: ClassVar[tuple[str, ...]] = ("statistic", "df", "pvalue", "log_pvalue")  # in a table
    takes_scalars: ClassVar[bool] = False  # whether `finish` does, which makes a small call quicker

    @abstractmethod
    def sums(self, stack: Stack) -> Any:
        """A record of arrays with an entry for each sample, from kernels that release the GIL."""

    @abstractmethod
    def finish(self, sums: Any) -> Figures:
        """Degrees of freedom, validity, p-values and limits, for any number of samples at once."""

    def design_sums(self, stack: Stack) -> Any:
        """What takes the place of `sums` for a stack with a sampling design.

        Unless a measure has a design-based form, it declines to give any p-value or limits.
        """
        return np.ones(stack.count, bool) if self._infers else self.sums(stack)

    def design_finish(self, sums: Any) -> Figures:
        if not self._infers:
            return self.finish(sums)
        names = {*TEST_COLUMNS, "value", "se", "low", "high", *self.shown}
        return Figures(dict.fromkeys(names, sums * np.nan), {NEEDS_INDEPENDENCE: sums})

    @property
    def _infers(self) -> bool:
        return any("pvalue" in name or name.endswith("low") for name in self.shown)

    @property
    def needs_fit(self) -> bool:
        return Need.FIT in self.needs

    @property
    def reads_fits(self) -> bool:
        return self.needs_fit or Need.FIT_IF_ANY in self.needs

    @classmethod
    def tests_one_score(cls) -> bool:
        return "pvalue" in cls.shown and Need.RIVAL not in cls.needs

    @classmethod
    def options(cls) -> set[str]:
        return {field.name for field in fields(cls)}  # type: ignore[arg-type]

    @classmethod
    def with_any_of(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{name: options[name] for name in cls.options() & options.keys()})

    def on(self, stack: Stack) -> Figures:
        with np.errstate(all="ignore"):  # a thin sample gives NaN, which its reason explains
            if stack.sampling:
                return self.design_finish(self.design_sums(stack))
            return self.finish(self.sums(stack))

    def alone(self, sums: Any) -> Figures:
        """Finish the sums of a stack of one."""
        return self.finish(_first(sums) if self.takes_scalars else sums)


@dataclass(frozen=True, kw_only=True)
class Interval(Measure):
    """An estimate with confidence limits."""

    shown: ClassVar[tuple[str, ...]] = ("value", "low", "high")
    confidence_level: float = 0.95

    def __post_init__(self) -> None:
        check_share("confidence_level", self.confidence_level)


class _UnderDesign(NamedTuple):
    sums: Any


def sums_of(measures: Sequence[Measure], stack: Stack) -> list[Any]:
    with np.errstate(all="ignore"):
        if stack.sampling:
            return [_UnderDesign(measure.design_sums(stack)) for measure in measures]
        return [measure.sums(stack) for measure in measures]


def finish_all(measures: Sequence[Measure], by_stack: Sequence[list[Any]]) -> Iterator[Figures]:
    """Finish the `sums_of` several stacks together, since finishing holds the GIL."""
    for measure, records in zip(measures, zip(*by_stack, strict=True), strict=True):
        with np.errstate(all="ignore"):
            sums = joined(records)
            is_plain = not isinstance(sums, _UnderDesign)
            figures = measure.finish(sums) if is_plain else measure.design_finish(sums.sums)
        yield figures


def _first(record: Any) -> Any:
    fields = [_first(field) if isinstance(field, tuple) else field[0] for field in record]
    return tuple.__new__(type(record), fields)


def joined(records: Sequence[Any]) -> Any:
    """The records of several stacks as one."""
    if len(records) == 1 or not isinstance(first := records[0], tuple):
        return records[0] if len(records) == 1 else np.concatenate(records)
    fields = map(joined, zip(*records, strict=True))
    return first._make(fields) if hasattr(first, "_make") else tuple(fields)


TEST_COLUMNS = ("statistic", "df", "pvalue", "log_pvalue", "pvalue_asymptotic")


def tested(statistic: Any, df: Any, tail: tuple[Any, Any]) -> Columns:
    """The columns of a test, from a p-value and its logarithm. `df` is None for no chi-square."""
    df = statistic * np.nan if df is None else df
    return dict(zip(TEST_COLUMNS, (statistic, df, *tail, tail[0]), strict=True))


def estimated(value: Any, se: Any, reach: Any) -> Columns:
    """The columns of an estimate whose interval reaches so many standard errors each way."""
    return {"value": value, "se": se, "low": value - reach * se, "high": value + reach * se}

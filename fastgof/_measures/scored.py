"""What a measure works on: `(y, p)` or a model, checked once and ordered at most once."""

from typing import Any, TypedDict, Unpack

import numpy as np

from fastgof._data.options import check_choice
from fastgof._data.sample import Sample, read_samples
from fastgof._kernels.rules import TIE, looks_fitted
from fastgof._measures.ordering import Blocks, order
from fastgof._model.adapters import as_model, is_statsmodels
from fastgof._model.firth import FIRTH
from fastgof._model.fitted import LogisticFit

SAMPLES = (None, "development", "validation")


class DataOptions(TypedDict, total=False):
    """The options of every function that takes `(y, p)`. `fit` describes them."""

    trials: Any
    weights: Any
    event: Any
    missing: str
    threads: int | None


class Scored:
    """A checked sample and the model behind it, if any.

    Every measure takes one in place of `y`, which is how `assess` shares the work between them.
    """

    def __init__(self, sample: Sample, model: LogisticFit | None = None) -> None:
        self.sample, self.model = sample, model
        self.ordered: Blocks | None = None

    @property
    def blocks(self) -> Blocks:
        if self.ordered is None:
            self.ordered = order(self.sample)
        return self.ordered

    @property
    def fits_a_slope(self) -> bool:
        """Whether a fit could have matched both the level and the slope of the outcomes."""
        return self.model is None or self.model.rank != 1

    def distinct(self) -> Blocks:
        """The blocks, with scores that differ only by rounding noise pooled."""
        scores, events, trials = self.blocks
        starts = np.flatnonzero(np.r_[True, scores[1:] > scores[:-1] * (1 + TIE)])
        return Blocks(
            scores[starts], np.add.reduceat(events, starts), np.add.reduceat(trials, starts)
        )

    def require_both_outcomes(self) -> tuple[float, float]:
        """Returns the number of subjects, and of events."""
        n, events = self.sample.totals()
        if not 0 < events < n:
            raise ValueError(
                f"y has only one class ({'all' if events else 'no'} rows are events), and this "
                "measure compares events with non-events"
            )
        return n, events

    def too_few_expected(self, least: int) -> str:
        """Why a test that needs `least` expected events and non-events is invalid, if it is."""
        expected = self.sample.scan.expected
        if min(expected, self.sample.totals()[0] - expected) >= least - 1e-6:
            return ""
        return f"This test needs {least} expected events and non-events; use hosmer_lemeshow."

    def origin(self, given: str | None, sums: tuple[float, float] | None = None) -> tuple[str, str]:
        """Whether the scores were fitted to these outcomes ("development") or not, and why.

        `sums` spares a pass if the caller has sum(y - p) and sum p(1 - p).
        """
        check_choice("sample", given, SAMPLES)
        if given is not None:
            return given, "as stated"
        if self.model is not None and self.model.rank == 0:
            return "validation", "the model has no fitted coefficients"
        # Another library's penalised model may have been fitted to other data.
        if self.model is not None and self.model.penalty in (None, FIRTH):
            return "development", "the model was fitted to these outcomes"
        if sums is None:
            scan = self.sample.scan
            sums = self.sample.totals()[1] - scan.expected, scan.variance
        if looks_fitted(*sums):
            return "development", "the probabilities sum to the events, as after a fit"
        return "validation", "the probabilities do not sum to the events, as they would after a fit"


def check_options(data: DataOptions) -> None:
    if unknown := data.keys() - DataOptions.__annotations__.keys():
        raise TypeError(f"there is no option {unknown.pop()!r} here")


def as_scored(
    y: Any,
    p: Any,
    *,
    fractional: bool = False,
    name: str = "p",
    **data: Unpack[DataOptions],
) -> Scored:
    """Check the arguments of a public function that takes `(y, p)` or one model."""
    if data:
        check_options(data)
    if isinstance(y, Scored):
        return y
    if p is None and (is_statsmodels(y) or hasattr(y, "predict_proba")):
        y = as_model(y, threads=data.get("threads"))
    if isinstance(y, LogisticFit):
        if p is not None or any(
            data.get(key) is not None for key in ("trials", "weights", "event")
        ):
            raise ValueError(
                f"a model brings its own data, so {name}, trials, weights and event do not go "
                "with it; options are given by keyword"
            )
        if not fractional:  # the measures that take any weights claim no p-value or interval
            y._require_independent("this measure")
        return Scored(y._sample(data.get("threads")), y)
    if p is None:
        raise ValueError(f"{name} is needed: pass (y, {name}), or one fitted model")
    return Scored(read_samples(y, {name: p}, fractional=fractional, **data)[0])

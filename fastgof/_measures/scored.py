"""What a public call works on: `(y, p)` or a model, checked once, as a stack of one."""

from typing import Any, TypedDict, Unpack

import numpy as np

from fastgof._data.checked_rows import CheckedRows, read_rows
from fastgof._data.columns import NO_FLOATS
from fastgof._data.outcomes import NO_BYTES
from fastgof._engine.large import stack_of
from fastgof._engine.ordering import Blocks
from fastgof._engine.stack import SmallStack, Stack
from fastgof._measures.measure import Figures, Finding, Measure, Need
from fastgof._measures.origin import check_sample, fitted_terms, origin_words
from fastgof._measures.reasons import one_class
from fastgof._model.adapters import as_model, is_statsmodels
from fastgof._model.fitted import LogisticFit


class DataOptions(TypedDict, total=False):
    """The options of every function that takes `(y, p)`. `fit` describes them."""

    trials: Any
    frequencies: Any
    weights: Any  # only where their kind changes nothing
    event: Any
    missing: str
    threads: int | None


class Scored:
    """A checked sample and the model behind it, if any.

    Every measure takes one in place of `y`, which is how `assess` shares the work between them.
    """

    def __init__(self, rows: CheckedRows, model: LogisticFit | None = None) -> None:
        self.rows, self.model = rows, model
        self.stack = stack_of(rows)
        if model:
            self.stack.fits = model._fits.with_threads(rows.threads)

    @property
    def blocks(self) -> Blocks:
        return Blocks(*self.stack.blocks()[:3])

    def find(self, measure: Measure) -> Finding:
        """Run a measure. Its reason for giving no result, if it has one, is raised."""
        if Need.PROBABILITIES in measure.needs:
            self.rows.check_probabilities()
        with np.errstate(all="ignore"):
            figures = measure.alone(measure.sums(self.stack))
        if figures.reasons and "fitted" in figures.columns:
            fitted, stated = figures.columns["fitted"].item(), getattr(measure, "sample", None)
            origin, evidence = origin_words(self.stack, stated, fitted)
            return figures.only(origin=origin, evidence=evidence)
        return figures.only()

    def require_both_outcomes(self) -> tuple[float, float]:
        """Returns the number of subjects, and of events."""
        n, events = self.rows.totals()
        if not 0 < events < n:
            Figures({}, one_class(np.array([events]), np.array([n - events]))).only()
        return n, events

    def origin(self, stated: str | None) -> tuple[str, str]:
        """Whether the scores were fitted to these outcomes ("development") or not, and why."""
        check_sample(stated)
        return origin_words(self.stack, stated, fitted_terms(self.stack, stated)[0])


def model_stack(model: LogisticFit) -> Stack:
    """A stack of one for a test that reads only the fit, which spares it the probabilities."""
    stack = SmallStack((NO_BYTES, NO_FLOATS, NO_FLOATS, np.zeros(2, np.int64)))
    stack.fits = model._fits
    return stack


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
            data.get(key) is not None for key in ("trials", "frequencies", "weights", "event")
        ):
            raise ValueError(
                f"a model brings its own data, so {name}, trials, weights and event do not go "
                "with it; options are given by keyword"
            )
        if not fractional:  # the measures that take any weights claim no p-value or interval
            y._require_independent("this measure")
        return Scored(y._checked_rows(data.get("threads")), y)
    if p is None:
        raise ValueError(f"{name} is needed: pass (y, {name}), or one fitted model")
    return Scored(read_rows(y, {name: p}, fractional=fractional, **data)[0])

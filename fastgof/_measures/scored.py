"""What a public call works on: `(y, p)` or a model, checked once, as a stack of one."""

from typing import Any, TypedDict, Unpack

import numpy as np

from fastgof._data.checked_rows import CheckedRows, read_rows
from fastgof._data.columns import NO_FLOATS
from fastgof._data.design_columns import design_among
from fastgof._data.outcomes import NO_BYTES
from fastgof._data.sampling import not_design_based
from fastgof._engine.design_summary import design_of
from fastgof._engine.large import LargeStack, stack_of
from fastgof._engine.neighbours import bring_clusters_together
from fastgof._engine.ordering import Blocks
from fastgof._engine.stack import SmallStack, Stack
from fastgof._errors import InputError, Option
from fastgof._measures.measure import Figures, Finding, Measure, Need
from fastgof._measures.origin import check_sample, fitted_terms, origin_words
from fastgof._measures.reasons import one_class
from fastgof._model.adapters import as_model, is_statsmodels
from fastgof._model.fitted import LogisticFit
from fastgof._model.streamed import ShardedRows
from fastgof._results import SamplingDesign


class DataOptions(TypedDict, total=False):
    """The options of every function that takes `(y, p)`. `fit` describes them."""

    trials: Any
    frequencies: Any
    weights: Any  # only where their kind changes nothing
    sampling_weights: Any
    cluster: Any
    strata: Any
    fpc: Any
    event: Any
    missing: str
    threads: int | None


class Scored:
    """A checked sample and the model behind it, if any.

    Every measure takes one in place of `y`, which is how `assess` shares the work between them.
    """

    def __init__(self, rows: CheckedRows, model: LogisticFit | None = None) -> None:
        self.rows, self.model = rows, model
        self.stack = rows.stack if isinstance(rows, ShardedRows) else stack_of(rows)
        if model:
            self.stack.fits = model._fits.with_threads(rows.threads)

    @property
    def blocks(self) -> Blocks:
        return Blocks(*self.stack.blocks()[:3])

    @property
    def design(self) -> SamplingDesign | None:
        return design_of(self.stack)

    def sort(self) -> None:
        """Sort once for every measure. Under a design, the AUC needs each row's wins too."""
        if self.stack.sampling and isinstance(self.stack, LargeStack):
            self.stack.wins()
            bring_clusters_together(self.stack)
        if not isinstance(self.rows, ShardedRows):
            self.stack.blocks()

    def find(self, measure: Measure) -> Finding:
        """Run a measure. Its reason for giving no result, if it has one, is raised."""
        if Need.PROBABILITIES in measure.needs:
            self.rows.check_probabilities()
        stack, words = self.stack, {}
        with np.errstate(all="ignore"):
            figures = measure.on(stack) if stack.sampling else measure.alone(measure.sums(stack))
        if figures.reasons and "fitted" in figures.columns:
            fitted, stated = figures.columns["fitted"].item(), getattr(measure, "sample", None)
            words["origin"], words["evidence"] = origin_words(stack, stated, fitted)
        found = figures.only(**words)
        return found._replace(design=self.design) if stack.sampling else found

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
    stack.fits, stack.sampling = model._fits, model._sampling
    return stack


def check_options(data: DataOptions) -> None:
    if unknown := data.keys() - DataOptions.__annotations__.keys():
        raise TypeError(f"there is no option {unknown.pop()!r} here")


def as_scored(
    y: Any,
    p: Any,
    *,
    fractional: bool = False,
    designs: bool = False,
    name: str = "p",
    **data: Unpack[DataOptions],
) -> Scored:
    """Check the arguments of a public function that takes `(y, p)` or one model.

    A sampling design is refused, unless the function allows for `designs`, or claims no p-value or
    interval and so takes `fractional` weights of any kind.
    """
    if data:
        check_options(data)
    if p is None and (is_statsmodels(y) or hasattr(y, "predict_proba")):
        y = as_model(y, threads=data.get("threads"))
    if isinstance(y, Scored):
        scored = y
    elif isinstance(y, LogisticFit):
        own = "trials", "frequencies", "weights", "sampling_weights", "event"
        if p is not None or any(data.get(key) is not None for key in own):
            raise ValueError(
                f"a model brings its own data, so {name}, trials, weights and event do not go "
                "with it; options are given by keyword"
            )
        rows = y._checked_rows(data.get("threads"))
        if design := design_among(data):
            if y._sampling:
                raise InputError("the model brings its own design, so omit ", Option(min(design)))
            rows = rows.sampled(design)
        if not fractional and not rows.sampling:
            y._require_independent("this measure")
        scored = Scored(rows, y)
    elif p is None:
        raise ValueError(f"{name} is needed: pass (y, {name}), or one fitted model")
    else:
        scored = Scored(read_rows(y, {name: p}, fractional=fractional, **data)[0])
    if scored.rows.sampling and not (designs or fractional):
        raise not_design_based("this measure")
    return scored

"""The numbers of a fitted model, each worked out when it is first asked for."""

import math
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import betaln

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS
from fastgof._data.design_columns import rescaled
from fastgof._data.formula.formula import Formula
from fastgof._data.formula.variables import Seen
from fastgof._data.outcomes import Outcomes
from fastgof._data.sampling import Sampling, not_design_based
from fastgof._engine.design_summary import design_of
from fastgof._engine.large import stack_of
from fastgof._errors import InputError
from fastgof._kernels.elementary import expit_in_place, expit_into
from fastgof._kernels.jit import Floats, Ints, Matrix, OutFloats
from fastgof._kernels.links import LOGIT, to_log_odds
from fastgof._kernels.threads import chunks, run
from fastgof._model.conditioning import own_columns
from fastgof._model.encoder import Encoder
from fastgof._model.firth import FIRTH
from fastgof._model.fits import WholeFit, own_rate_loglik
from fastgof._model.jackknife import Errors, Jackknife, jackknife
from fastgof._model.links import LINK_NAMES
from fastgof._model.patterns import Patterns
from fastgof._model.problem import Problem
from fastgof._model.sandwich import sandwich_roots
from fastgof._model.solve import Solution, Solutions
from fastgof._results import Result, SamplingDesign, as_count, result


@result
class Estimates(Result):
    """`LogisticFit` describes these, and adds what users can ask of them."""

    terms: tuple[str, ...]
    intercept: bool
    dropped: int = 0
    penalty: str | None = None
    covariance: str | None = None
    _problem: Problem
    _solution: Solution
    _formula: Formula | None = None
    _named: bool = False  # whether X came with column names
    _offset_source: str | None = None  # its column's name, or "" for an array
    # For new data: the event, and the names of the outcome, trials and frequencies, as above.
    _sources: Mapping[str, Any] = field(default_factory=dict)
    _kept: Ints | None = None
    _index: Any = None
    _repeats: Floats | None = None
    _sampling: Sampling | None = None
    _mean_weight: float = 1.0  # which the problem's sampling weights were divided by
    # Of another library's model:
    _encoder: Encoder | None = None
    _maximum: Solution | None = None  # which its solver only came near to
    _given_root: Matrix | None = None  # of the `covariance` that it chose
    _independent: bool = True  # whether that covariance takes the subjects to be independent

    _holds_columns: ClassVar[bool] = True  # whether `_problem` costs nothing to ask for

    @property
    def _outline(self) -> Problem:
        """`_problem`, or as much of it as a model that does not hold its columns has at hand."""
        return self._problem

    @property
    def formula(self) -> str | None:
        return self._formula.text if self._formula else None

    @property
    def link(self) -> str:
        return LINK_NAMES[self._outline.link]

    @property
    def n(self) -> float:
        return as_count(self._fits.totals()[0].item() * self._mean_weight)

    @property
    def events(self) -> float:
        return as_count(self._fits.totals()[1].item() * self._mean_weight)

    @cached_property
    def design(self) -> SamplingDesign | None:
        return design_of(stack_of(self._checked_rows(None))) if self._sampling else None

    @property
    def rank(self) -> int:
        return int(self._fits.rank)

    @cached_property
    def _to_terms(self) -> Matrix:
        """Maps working coefficients to `coef`."""
        mapping = self._outline.to_terms()
        estimated = np.zeros(mapping.shape[1], np.bool_)
        estimated[own_columns(self._outline.basis)] = True
        mapping[:, ~estimated] = np.nan
        return mapping if self.intercept else mapping[:, 1:]

    @cached_property
    def coef(self) -> Floats:
        return frozen(self._solution.beta @ self._to_terms)

    @cached_property
    def cov(self) -> Matrix:
        root = self._covariance_root @ self._to_terms
        with np.errstate(over="ignore", invalid="ignore"):  # `se` copes with any scale
            return frozen(root.T @ root)

    @cached_property
    def _covariance_root(self) -> Matrix:
        if self._given_root is not None:
            return self._given_root
        if self._sampling and not self.penalty:
            fits = WholeFit(self._problem, Solutions.of(self._solution), self.intercept)
            return np.asarray(sandwich_roots(fits, self._sampling)[0])
        if self.penalty in (None, FIRTH):
            return self._solution.covariance_root()
        return np.full((self.rank, self.rank), np.nan)

    @property
    def se(self) -> Floats:
        return np.asarray(
            np.hypot.reduce(self._covariance_root @ self._to_terms, initial=0.0) + 0 * self.coef
        )

    @property
    def _jackknife(self) -> Jackknife | None:
        """What tests and intervals rest on under a design."""
        is_estimated = self.rank and not self.penalty
        return jackknife(self._fits, self._sampling) if self._sampling and is_estimated else None

    @cached_property
    def _coef_errors(self) -> Errors:
        """Those of `coef`."""
        return self._errors_of(self.se, lambda: self._to_terms)

    def _errors_of(self, se: Floats, terms: Callable[[], Matrix]) -> Errors:
        """Of values that have this textbook error, and vary as `beta @ terms()` does."""
        if not self._jackknife:
            return Errors(se, np.full(se.size, np.inf))
        return Errors(*(lines[0] for lines in self._jackknife.errors(terms().T)))

    @property
    def aliased(self) -> tuple[str, ...]:
        return tuple(t for t, value in zip(self.terms, self.coef, strict=True) if math.isnan(value))

    @cached_property
    def linear_predictor(self) -> Floats:
        return frozen(self._problem.linear_predictor(self._solution.beta))

    @cached_property
    def fitted(self) -> Floats:
        return frozen(
            probabilities(self.linear_predictor, self._outline.threads, self._outline.link)
        )

    @property
    def loglik(self) -> float:
        return float(self._fits.loglik[0])

    @cached_property
    def loglik_null(self) -> float:
        return float(self._fits.null(self.intercept).loglik[0])

    @cached_property
    def _fits(self) -> WholeFit:
        """The model as a stack of one, which keeps what its tests share."""
        fits = WholeFit(self._problem, Solutions.of(self._solution), self.intercept)
        fits.is_own, fits.given_root = self.penalty in (None, FIRTH), self._given_root
        if self._sampling and not self.penalty:
            fits.given_root = self._covariance_root
        return fits

    @property
    def loglik_binomial(self) -> float:
        if self._outline.y.size:
            return self.loglik
        repeats = 1.0 if self._repeats is None else self._repeats
        events, trials = self._outline.counts / np.maximum(repeats, 1)
        return self.loglik + float((repeats * log_ways(events, trials)).sum())

    @property
    def aic(self) -> float:
        return math.nan if self.penalty or self._sampling else 2 * (self.rank - self.loglik)

    @property
    def bic(self) -> float:
        return self.aic + self.rank * (math.log(self.n) - 2)

    @property
    def deviance(self) -> float:
        return max(0.0, 2 * (self._loglik_saturated - self.loglik))

    @property
    def null_deviance(self) -> float:
        return max(0.0, 2 * (self._loglik_saturated - self.loglik_null))

    @cached_property
    def _loglik_saturated(self) -> float:
        return 0.0 if self._outline.y.size else float(own_rate_loglik(*self._outline.counts).sum())

    @cached_property
    def _variables(self) -> Mapping[str, Seen]:
        if self._formula:
            return self._formula.seen
        if self._encoder:
            return self._encoder.seen
        names = self.terms[self.intercept :]
        return dict(zip(names, map(Seen.of, self._problem.columns), strict=True))

    @property
    def _patterns(self) -> Patterns:
        return self._fits.pooled()

    def _at_maximum(self, purpose: str, designs: bool = False) -> Self:
        """The model as likelihood theory has it: fully converged, with the ordinary covariance."""
        self._require_unpenalised(purpose)
        if not (designs and self._sampling):
            self._require_independent(purpose)
        if self._maximum is None:
            return self
        return replace(
            self, covariance=None, _solution=self._maximum, _maximum=None, _given_root=None
        )

    def _require_unpenalised(self, purpose: str) -> None:
        if self.penalty:
            raise InputError(
                f"{purpose} assumes a maximum-likelihood fit to these rows, and this one is "
                f"penalised or away from the maximum: {self.penalty}; refit it, or use "
                "hosmer_lemeshow or calibration",
                code="not_maximum_likelihood",
            )

    def _require_independent(self, purpose: str) -> None:
        if self._sampling:
            raise not_design_based(purpose)
        if not self._independent:
            raise InputError(
                f"{purpose} assumes independent subjects, and this model's covariance "
                f"({self.covariance}) does not. Its Wald tests and intervals hold; for the rest, "
                "pass (y, p) to a function that takes clusters or, if the subjects are "
                "independent, fit it with the ordinary covariance",
                code="dependent_subjects",
            )

    def _input_rows(self, rows: Ints) -> Ints:
        return rows if self._kept is None else self._kept[rows]

    def _checked_rows(self, threads: int | None) -> CheckedRows:
        """The outcomes with the fitted probabilities."""
        y, (events, trials) = self._outline.y, self._outline.counts
        outcomes = Outcomes(y, NO_FLOATS, events, trials, self._kept, self.dropped, self._index)
        if y.size:
            outcomes.weights, outcomes.events, outcomes.trials = trials, NO_FLOATS, NO_FLOATS
        outcomes.sampling = self._sampling
        outcomes = rescaled(outcomes, self._mean_weight)
        return CheckedRows(
            outcomes, self.fitted, "the model's fitted", threads or self._outline.threads
        )


def log_ways(events: Floats, trials: Floats) -> Floats:
    """The logarithms of the binomial coefficients."""
    return np.asarray(-np.log1p(trials) - betaln(events + 1, trials - events + 1))


def probabilities(
    eta: OutFloats, threads: int | None, link: int = LOGIT, *, overwrite: bool = False
) -> Floats:
    p = eta if overwrite else np.empty(eta.size)

    def fill(part: slice) -> None:
        log_odds = eta[part]
        if link != LOGIT:
            to_log_odds(link, log_odds := log_odds if overwrite else log_odds.copy())
        if overwrite:
            expit_in_place(log_odds)
        else:
            expit_into(log_odds, p[part])

    run(fill, chunks(eta.size), threads)
    return p


def frozen(array: np.ndarray) -> np.ndarray:
    """Cached arrays are read-only, since later tests of the model rest on them."""
    array.flags.writeable = False
    return array

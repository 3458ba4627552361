"""Calibration in a few numbers: observed over expected, and a line on the log-odds scale."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastgof._data.options import normal_quantile
from fastgof._engine.stack import Stack
from fastgof._kernels.jit import Bytes, Floats, Ints, Matrix
from fastgof._kernels.newton import CONVERGED
from fastgof._kernels.scan import Totals
from fastgof._measures.curves import rate_limits
from fastgof._measures.design import Error, t_reach, too_few_clusters
from fastgof._measures.design_calibration import ResidualTest, error_of, line_wald, residual_test
from fastgof._measures.measure import Effect, Figures, Interval, Measure, Reason, estimated
from fastgof._measures.origin import LineNull, check_sample, fitted_terms, line_null
from fastgof._measures.reasons import NO_EVENTS, ONLY_EVENTS, one_class
from fastgof._measures.tails import chi2_columns
from fastgof._model.polynomials import log_odds, polynomial_fits

WILDEST_ERROR = 5.0  # beyond it, a slope's interval spans every value that could be of interest

_NONE_EXPECTED = Reason("no events are expected", "no events are expected", (), Effect.FIGURES)
_NO_OVERLAP = Reason(
    "the scores are constant or do not overlap",
    "there is no estimate: the probabilities are all equal, or separate the outcomes",
    effect=Effect.FIGURES,
)
_ONE_OUTCOME = _NO_OVERLAP._replace(
    why="there is no estimate: it needs both events and non-events with 0 < p < 1"
)
_NO_EVENTS = NO_EVENTS._replace(why=_ONE_OUTCOME.why, effect=Effect.FIGURES)
_ONLY_EVENTS = ONLY_EVENTS._replace(why=_ONE_OUTCOME.why, effect=Effect.FIGURES)
_WILD = Reason("too little data", "there is no estimate: the data are too thin", (), Effect.FIGURES)
_NO_SPREAD = "a design-based interval needs both events and non-events"
_DEVELOPMENT = Reason("development data", "this test is for validation data")


class OeRatio(Interval):
    label = "O/E"

    def sums(self, stack: Stack) -> Totals:
        return stack.totals()

    def finish(self, sums: Totals) -> Figures:
        n, events, expected = sums.n, sums.events, sums.expected
        low, high = rate_limits(events, n, self.confidence_level)
        counts = {
            "value": events,
            "se": np.sqrt(events * (1 - events / n)),
            "low": low * n,
            "high": high * n,
        }
        return Figures(
            {key: count / expected for key, count in counts.items()},
            {_NONE_EXPECTED: expected == 0},
        )

    def design_sums(self, stack: Stack) -> tuple[Totals, Error]:
        return stack.totals(), error_of(stack, "oe_ratio")

    def design_finish(self, sums: tuple[Totals, Error]) -> Figures:
        totals, (se, df, drawn) = sums
        value = totals.events / totals.expected
        factor = np.exp(t_reach(se, df, self.confidence_level) / value)
        columns = {"value": value, "se": se, "low": value / factor, "high": value * factor}
        absent = one_class(drawn.hits, drawn.others)
        reasons = {
            r._replace(why=_NO_SPREAD, effect=Effect.INFERENCE): at for r, at in absent.items()
        }
        return Figures(
            columns, {_NONE_EXPECTED: totals.expected == 0, **reasons, **too_few_clusters(drawn)}
        )


@dataclass(frozen=True, kw_only=True)
class Brier(Measure):
    label = "Brier score"
    shown = ("value",)

    def sums(self, stack: Stack) -> Totals:
        return stack.totals()

    def finish(self, sums: Totals) -> Figures:
        return Figures({"value": sums.squares / sums.n})


class _Coefficient(NamedTuple):
    value: Floats
    se: Floats
    totals: Totals
    has_both: np.ndarray  # outcomes, among subjects with 0 < p < 1
    status: Bytes

    def reasons(self) -> dict[Reason, Any]:
        return {
            _NO_EVENTS: self.totals.events == 0,
            _ONLY_EVENTS: self.totals.events == self.totals.n,
            _ONE_OUTCOME: ~self.has_both,
            _NO_OVERLAP: self.status != CONVERGED,
        }


class OfLine(Interval):
    """A coefficient of the logistic fit of the outcomes to the log-odds of their scores."""

    name: ClassVar[str]
    degree: ClassVar[int] = 1
    takes_scalars = True
    ideal: ClassVar[float] = 0.0

    @abstractmethod
    def mixture(self, stack: Stack) -> Matrix:
        """For each sample, the weights that make it from the polynomial's own coefficients."""

    def sums(self, stack: Stack) -> _Coefficient:
        status, beta, _, factor = polynomial_fits(stack, self.degree)
        mixture = self.mixture(stack)
        whitened = mixture[:, 0] / factor[:, 0, 0]
        variance = whitened**2
        if self.degree:
            variance += ((mixture[:, 1] - factor[:, 1, 0] * whitened) / factor[:, 1, 1]) ** 2
        value = self.ideal + (beta * mixture).sum(axis=1)
        return _Coefficient(
            value, np.sqrt(variance), stack.totals(), log_odds(stack).has_both, status
        )

    def finish(self, sums: _Coefficient) -> Figures:
        columns = estimated(sums.value, sums.se, normal_quantile(self.confidence_level))
        return Figures(columns, self._reasons(sums))

    def design_sums(self, stack: Stack) -> tuple[_Coefficient, Error]:
        return self.sums(stack), error_of(stack, self.name)

    def design_finish(self, sums: tuple[_Coefficient, Error]) -> Figures:
        line, (se, df, drawn) = sums
        columns = estimated(line.value, se, t_reach(1.0, df, self.confidence_level))
        return Figures(columns, self._reasons(line._replace(se=se)) | too_few_clusters(drawn))

    def _reasons(self, sums: _Coefficient) -> dict[Reason, Any]:
        return sums.reasons() | {_WILD: (sums.se > WILDEST_ERROR) & (self.ideal == 1)}


class InTheLarge(OfLine):
    name, label = "in_the_large", "calibration-in-the-large"
    degree = 0

    def mixture(self, stack: Stack) -> Matrix:
        return np.ones((stack.count, 1))


class Intercept(OfLine):
    name = label = "intercept"

    def mixture(self, stack: Stack) -> Matrix:
        given = log_odds(stack)
        return np.array([np.ones(stack.count), -given.centre / given.scale]).T


class Slope(OfLine):
    name = label = "slope"
    ideal = 1.0

    def mixture(self, stack: Stack) -> Matrix:
        return np.array([np.zeros(stack.count), 1 / log_odds(stack).scale]).T


@dataclass(frozen=True, kw_only=True)
class Unreliability(Measure):
    """The likelihood-ratio test that the line has intercept 0 and slope 1.

    Where only the level was fitted, it tests the slope.
    """

    label = "unreliability test"
    sample: str | None = None

    def __post_init__(self) -> None:
        check_sample(self.sample)

    def sums(self, stack: Stack) -> tuple[_Coefficient, Floats, Ints, LineNull]:
        gain = polynomial_fits(stack, 1).loglik - log_odds(stack).sums.loglik
        return (
            Slope().sums(stack),
            gain,
            fitted_terms(stack, self.sample),
            line_null(stack, self.sample),
        )

    def finish(self, sums: tuple[_Coefficient, Floats, Ints, LineNull]) -> Figures:
        line, gain, fitted, null = sums
        statistic = np.where(line.totals.impossible, np.inf, np.maximum(2 * gain, 0))
        columns = chi2_columns(statistic / null.inflation, null.df)
        return Figures(columns, line.reasons() | {_DEVELOPMENT: fitted == 2})

    def design_sums(self, stack: Stack) -> tuple[ResidualTest, Floats, Ints]:
        fitted, null = fitted_terms(stack, self.sample), line_null(stack, self.sample)
        line = Intercept().sums(stack).value, Slope().sums(stack).value
        return residual_test(stack, null), line_wald(stack, *line, null.df), fitted

    def design_finish(self, sums: tuple[ResidualTest, Floats, Ints]) -> Figures:
        """The textbook p-value is Wald's, which rejects too often."""
        found, wald, fitted = sums
        columns = found.test._asdict() | {
            "pvalue_asymptotic": wald,
            "information": found.information,
        }
        nothing = {_NO_OVERLAP: np.isnan(columns["pvalue"])}
        return Figures(columns, {_DEVELOPMENT: fitted == 2} | found.reasons() | nothing)

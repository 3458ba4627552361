"""Pearson's and the deviance test, over covariate patterns."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from fastgof._data.sampling import not_design_based
from fastgof._engine.stack import Stack
from fastgof._errors import Option
from fastgof._kernels.diagnostics import PatternSums
from fastgof._kernels.jit import Floats, Ints
from fastgof._measures.measure import Effect, Figures, Measure, Need, Reason
from fastgof._measures.origin import check_sample, fitted_terms
from fastgof._measures.pattern_sums import pattern_sums
from fastgof._measures.scored import DataOptions, Scored, as_scored
from fastgof._measures.tails import chi2_columns
from fastgof._model.adapters import as_model, maximum_likelihood
from fastgof._results import HypothesisTest, data_frame, result

_NEEDS_MODEL = Reason(
    "development data",
    "these are development data ({evidence}), so the degrees of freedom depend on the model",
    ("pass the model, or ", Option("sample", "validation"), " if p was fixed beforehand"),
    Effect.RESULT,
)
SATURATED = Reason(
    "saturated", "the model is saturated: it fits every pattern exactly, so nothing can be tested"
)
SPARSE = Reason(
    "sparse patterns",
    "the patterns ({patterns:,.0f}) are too sparse for chi-square",
    ("use hosmer_lemeshow",),
)
_BIASED = SPARSE._replace(remedy=("use pearson_test",))


@result
class PatternTest(HypothesisTest):
    """The result of `pearson_test` or `deviance_test`: a `HypothesisTest`, with these as well.

    Attributes
    ----------
    patterns : int
        The number of covariate patterns.
    pvalue_chi2 : float
        The chi-square p-value, even where the patterns are too sparse for it to be valid.
    sample : str

    Examples
    --------
    >>> fg.pearson_test(fg.fit([20, 50, 40, 80], [0, 1, 2, 3], trials=[100] * 4)).patterns
    4
    """

    patterns: int
    pvalue_chi2: float
    sample: str


def pearson_test(
    y: Any, p: Any = None, *, sample: str | None = None, **data: Unpack[DataOptions]
) -> PatternTest:
    """Compare observed with expected events in each covariate pattern, by Pearson's chi-square.

    It needs few, well-filled patterns: every expected count at least 1, and four in five at least
    5. Otherwise `pvalue` is NaN.

    Parameters
    ----------
    y, p : array-like
        One fitted model; or outcomes and probabilities from validation data, where each distinct
        probability is a pattern.
    sample, **data
        As in `hosmer_lemeshow`.

    Returns
    -------
    PatternTest

    Examples
    --------
    >>> fg.pearson_test(fg.fit([20, 50, 40, 80], [0, 1, 2, 3], trials=[100] * 4))
    Pearson test: chi2 = 19.7621, df = 2, p = 5.113e-05 (evidence of poor fit)
    """
    return _result("Pearson", Pearson(sample=sample), as_scored(y, p, **data))


def deviance_test(
    y: Any, p: Any = None, *, sample: str | None = None, **data: Unpack[DataOptions]
) -> PatternTest:
    """Compare a model with the saturated one, which gives each covariate pattern its own rate.

    It needs what `pearson_test` does, and larger counts still where there are many patterns, since
    each adds a little bias. Otherwise `pvalue` is NaN.

    Parameters
    ----------
    y, p, sample, **data
        As in `pearson_test`.

    Returns
    -------
    PatternTest

    Examples
    --------
    >>> fg.deviance_test(fg.fit([20, 50, 40, 80], [0, 1, 2, 3], trials=[100] * 4)).df
    2
    """
    return _result("Deviance", Deviance(sample=sample), as_scored(y, p, **data))


def covariate_patterns(model: Any) -> Any:
    """The distinct rows of a model's design, in order of first appearance.

    Parameters
    ----------
    model : LogisticFit or statsmodels result

    Returns
    -------
    DataFrame
        Each pattern's columns, then its `trials`, `events`, `fitted` probability and `expected`
        events. The index is its first row. `attrs["loglik_binomial"]` is the full log-likelihood.

    Examples
    --------
    >>> fg.covariate_patterns(fg.fit([0, 1, 1, 0, 1], {"x": [0, 0, 1, 1, 1]}))
                 x  trials  events    fitted  expected
    first_row
    0          0.0       2       1  0.500000       1.0
    2          1.0       3       2  0.666667       2.0
    """
    fitted = as_model(model)
    if fitted._sampling:
        raise not_design_based("a table of covariate patterns")
    first_rows, problem = fitted._patterns
    pooled = replace(fitted, _problem=problem, _repeats=None)
    events, trials = problem.counts.astype(np.int64)
    columns = [*zip(fitted.terms[fitted.intercept :], problem.columns, strict=True)]
    columns += [("offset", problem.offset)] * (problem.offset.size > 0)
    columns += [("trials", trials), ("events", events), ("fitted", pooled.fitted)]
    columns += [("expected", trials * pooled.fitted)]
    # By position, as a covariate may itself be called "events".
    by_position = {str(i): values for i, (_, values) in enumerate(columns)}
    table = data_frame(by_position, fitted._input_rows(first_rows))
    table.columns = [name for name, _ in columns]
    table.attrs["loglik_binomial"] = pooled.loglik_binomial
    return table.rename_axis("first_row")


def _result(name: str, test: "Pearson", scored: Scored) -> PatternTest:
    if scored.model and scored.origin(test.sample)[0] == "development":
        scored = as_scored(
            maximum_likelihood(scored.model, "this test"), None, threads=scored.rows.threads
        )
    return pattern_result(name, test, scored)


def pattern_result(name: str, test: "Pearson", scored: Scored) -> PatternTest:
    found = scored.find(test)
    return PatternTest(
        name=f"{name} test",
        patterns=int(found.figures["patterns"]),
        pvalue_chi2=found.figures["pvalue_asymptotic"],
        sample="development" if found.figures["fitted"] else "validation",
        **found.test_fields(),
    )


class _Sums(NamedTuple):
    cells: PatternSums
    fitted: Ints
    spent: Floats  # degrees of freedom; NaN if there is no model to tell


@dataclass(frozen=True, kw_only=True)
class Pearson(Measure):
    label = "Pearson test"
    needs = Need.PROBABILITIES | Need.FIT_IF_ANY
    sample: str | None = None

    def __post_init__(self) -> None:
        check_sample(self.sample)

    def sums(self, stack: Stack) -> _Sums:
        fitted, rank = fitted_terms(stack, self.sample), stack.fits.rank if stack.fits else np.nan
        return _Sums(pattern_sums(stack), fitted, np.where(fitted == 2, rank, fitted))

    def finish(self, sums: _Sums) -> Figures:
        return self._figures(sums, sums.cells.pearson, {})

    def _figures(self, sums: _Sums, statistic: Floats, more: dict[Reason, Any]) -> Figures:
        cells, df = sums.cells, sums.cells.patterns - sums.spent
        columns = chi2_columns(statistic, df) | {"patterns": cells.patterns, "fitted": sums.fitted}
        # Cochran's rule. Each pattern has two expected counts.
        sparse = (cells.under_one > 0) | (5 * cells.inadequate > 2 * cells.patterns)
        return Figures(
            columns, {_NEEDS_MODEL: np.isnan(df), SATURATED: df < 1, SPARSE: sparse} | more
        )


@dataclass(frozen=True, kw_only=True)
class Deviance(Pearson):
    label = "deviance test"

    def finish(self, sums: _Sums) -> Figures:
        cells, df = sums.cells, sums.cells.patterns - sums.spent
        # Williams's estimate of the bias, against the statistic's standard deviation.
        bias = (cells.per_expected - cells.per_trial) / 6 * df / cells.patterns
        return self._figures(sums, cells.deviance, {_BIASED: bias >= 0.1 * np.sqrt(2 * df)})

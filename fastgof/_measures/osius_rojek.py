"""Osius and Rojek's test."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastgof._data.options import check_choice
from fastgof._engine.stack import Stack
from fastgof._kernels.jit import Floats
from fastgof._kernels.score_test import Extra
from fastgof._measures.measure import Effect, Figures, Measure, Need
from fastgof._measures.pattern_sums import sums_over_rows
from fastgof._measures.reasons import NOTHING_ADDED
from fastgof._measures.score_tests import Extended
from fastgof._measures.scored import model_stack
from fastgof._measures.tails import chi2_tail, z_columns
from fastgof._model.adapters import maximum_likelihood
from fastgof._model.fits import Fits
from fastgof._results import HypothesisTest

_SMALL_BIAS = 0.2  # in standard deviations
_NO_VARIANCE = NOTHING_ADDED._replace(effect=Effect.FIGURES)


def osius_rojek_test(model: Any, *, by: str = "pattern") -> HypothesisTest:
    """Pearson's statistic against its own mean and variance, which holds for sparse patterns too.

    Its z is biased upwards where most patterns hold one subject, grossly so if the predictors are
    weak; the p-value then allows for that. Probabilities near 0 or 1 cost it its power.

    Parameters
    ----------
    model : LogisticFit or statsmodels result
    by : {"pattern", "subject"}
        Whether to pool equal rows first.

    Returns
    -------
    HypothesisTest

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, 2000)
    >>> fg.osius_rojek_test(fg.fit(rng.logistic(size=2000) < x, x))
    Osius-Rojek test: z = ..., p = ... (no evidence of poor fit)
    """
    stack = model_stack(maximum_likelihood(model, "the Osius-Rojek test"))
    found = OsiusRojek(by=by).on(stack).only()
    fields = found.test_fields()
    if found.figures["bias"]:
        fields["note"] = f"The p-value allows for a bias of {found.figures['bias']:.2f} in z."
    return HypothesisTest(name="Osius-Rojek test", _symbol="z", **fields)


class _Sums(NamedTuple):
    excess: Floats  # of Pearson's statistic over the number of cells, less the rank
    variance: Floats
    kept: Floats  # of the rank: fitting takes it from the statistic's mean only in large cells
    is_spanned: np.ndarray


@dataclass(frozen=True, kw_only=True)
class OsiusRojek(Measure):
    label = "Osius-Rojek test"
    needs = Need.FIT
    by: str = "pattern"

    def __post_init__(self) -> None:
        check_choice("by", self.by, ("pattern", "subject"))

    def sums(self, stack: Stack) -> _Sums:
        fits: Fits = stack.fits
        k, kept = fits.rank, np.full(fits.count, float(fits.rank))
        if self.by == "subject":
            # Pearson's statistic, less the number of cells, is this column's score.
            column, cells = Extended(fits, Extra.PER_SUBJECT, 1), fits.totals()[0]
            excess, variance = column.test.score, column.test.variance
        else:
            patterns = fits.patterns()
            column, sums = Extended(patterns, Extra.PER_PATTERN, 1), sums_over_rows(patterns)
            cells, excess = sums.patterns, sums.pearson - sums.patterns
            variance = column.test.variance + 2 * (cells - sums.per_trial)
            if (pooled := sums.per_trial < cells).any():
                kept = np.where(pooled, _leverage_of_one_each(patterns, fits), kept)
        is_spanned = (cells == k) | ~(variance > 1e-10 * column.sums[:, k, k])
        return _Sums(excess + k, variance, kept, is_spanned)

    def finish(self, sums: _Sums) -> Figures:
        z, bias = sums.excess / np.sqrt(sums.variance), sums.kept / np.sqrt(sums.variance)
        matters = (bias > _SMALL_BIAS) & (np.abs(z - bias) < np.abs(z)) & ~sums.is_spanned
        bias = np.where(matters, bias, 0.0)
        columns = z_columns(z) | {"bias": bias}
        columns["pvalue"], columns["log_pvalue"] = chi2_tail((z - bias) ** 2, 1)
        return Figures(columns, {_NO_VARIANCE: sums.is_spanned})


def _leverage_of_one_each(patterns: Fits, fits: Fits) -> Floats:
    """The total leverage of one subject from each pattern."""
    counts = np.ones_like(patterns.problem.counts)
    lower = patterns.on(replace(patterns.problem, counts=counts)).sums_at(fits.beta)[:, :-1, :-1]
    roots = fits.covariance_roots()
    twice = (2 - np.eye(fits.rank)) * lower  # each entry below the diagonal stands for two
    return np.asarray((roots.swapaxes(1, 2) @ roots * twice).sum(axis=2).sum(axis=1))

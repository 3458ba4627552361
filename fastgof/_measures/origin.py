"""Whether scores were fitted to their own outcomes ("development") or not ("validation").

A fit with an intercept makes two sums zero: the level, sum(y - p), and the slope,
sum((y - p) logit p). Each that is zero costs a degree of freedom. That is so even where it is zero
by chance, so a wrong guess does no harm.
"""

from typing import Any, NamedTuple

import numpy as np

from fastgof._data.options import check_choice
from fastgof._engine.stack import Stack, once
from fastgof._engine.variance import unit_weight
from fastgof._kernels.jit import Floats, Ints
from fastgof._kernels.polynomial import LogOddsSums, sum_log_odds
from fastgof._model.fits import as_rows
from fastgof._model.polynomials import log_odds_sums

SAMPLES = (None, "development", "validation")
# Limits on the squares of the two sums, each in its standard deviations.
_LEVEL, _SLOPE_GIVEN_LEVEL, _BOTH = 0.01**2, 0.3**2, 0.03
_OUTLINE_ERROR = 0.05  # in standard deviations; nearer than this to a limit, the rows decide
_EVIDENCE = (
    "the probabilities do not match the outcomes as they would after a fit",
    "the probabilities sum to the events, but their slope was not fitted",
    "the probabilities match the outcomes' level and slope, as after a fit",
)


def check_sample(sample: str | None) -> None:
    check_choice("sample", sample, SAMPLES)


def fitted_terms(stack: Stack, stated: str | None, sums: tuple[Any, Any] | None = None) -> Ints:
    """For each sample, how many of the outcomes' level and slope a fit has matched: 0, 1 or 2.

    `sums` spares a pass if the caller has sum(y - p) and sum p(1 - p).
    """
    terms = 1 if stack.fits and stack.fits.rank == 1 else 2
    if known := _known(stack, stated):
        return np.full(stack.count, terms * (known[0] == "development"))
    if "fitted" not in stack.made:
        level = sums[0] * sums[0] / sums[1] if sums else _level_score(stack)
        stack.made["fitted"] = np.minimum(_infer(stack, level / unit_weight(stack)), terms)
    fitted: Ints = stack.made["fitted"]
    return fitted


class LineNull(NamedTuple):
    """Unless the slope was fitted, a line's likelihood ratio is a chi-square times a factor."""

    df: Ints
    inflation: Floats


def line_null(stack: Stack, stated: str | None) -> LineNull:
    # A model's one coefficient need not be the level, so that is checked.
    is_level = (fitted_terms(stack, stated) == 1) & (
        _level_score(stack) < _LEVEL * unit_weight(stack)
    )
    inflation = np.ones(stack.count)
    if is_level.any() and not _known(stack, stated):
        # The level may have been matched by multiplying the rarer outcome's risks. That carries
        # some of the level's noise into the slope, unless the outcome is rare.
        sums = log_odds_sums(stack)
        risks, safeties = sums.events - sums.miss, sums.n - sums.events + sums.miss
        with np.errstate(all="ignore"):
            mean = np.where(risks <= safeties, sums.by_risk / risks, sums.by_safety / safeties)
            carried = (mean - sums.first / sums.variance) ** 2 * sums.variance / _spread(sums)
        inflation += np.where(is_level, np.nan_to_num(carried), 0)
    return LineNull(2 - is_level, inflation)


@once
def _level_score(stack: Stack) -> Floats:
    totals = stack.totals()
    with np.errstate(all="ignore"):
        return np.asarray((totals.events - totals.expected) ** 2 / totals.variance)


def _infer(stack: Stack, level: Floats) -> Ints:
    if not np.count_nonzero(level < _BOTH):
        return np.zeros(stack.count, np.int64)
    if stack.outline is not None and not stack.sampling:
        scores, events, trials = stack.outline
        rows = as_rows(events, trials, scores, np.array((0, scores.size)))
        slope = _slope_score(LogOddsSums(*sum_log_odds(rows)))
        least, most = np.maximum(slope - _OUTLINE_ERROR, 0), slope + _OUTLINE_ERROR
        if (found := _count(level, least)) == _count(level, most):
            return found
    slope = _slope_score(log_odds_sums(stack))
    return _count(level, slope / np.sqrt(unit_weight(stack)))


def _count(level: Floats, slope: Floats) -> Ints:
    is_level = level < _LEVEL
    both = (level + slope**2 < _BOTH) | (is_level & (slope**2 < _SLOPE_GIVEN_LEVEL))
    return np.where(both, 2, is_level)


def _spread(sums: LogOddsSums) -> Floats:
    """The variance of the slope's sum given the level's; NaN if the scores are all one."""
    spread = sums.second - sums.first**2 / sums.variance
    return np.where(spread > 1e-10 * (sums.second + sums.variance), spread, np.nan)


def _slope_score(sums: LogOddsSums) -> Floats:
    with np.errstate(all="ignore"):
        given_level = sums.tilt - sums.miss * sums.first / sums.variance
        return np.asarray(np.abs(given_level) / np.sqrt(_spread(sums)))


def origin_words(stack: Stack, stated: str | None, fitted: int) -> tuple[str, str]:
    """The name for a sample with this many `fitted_terms`, and the evidence for it."""
    return _known(stack, stated) or ("development" if fitted else "validation", _EVIDENCE[fitted])


def _known(stack: Stack, stated: str | None) -> tuple[str, str] | None:
    if stated is not None:
        return stated, "as stated"
    if stack.fits and stack.fits.rank == 0:
        return "validation", "the model has no fitted coefficients"
    if stack.fits and stack.fits.is_own:  # another library's may have been fitted to other data
        return "development", "the model was fitted to these outcomes"
    return None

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
from fastgof._kernels.elementary import logit
from fastgof._kernels.jit import Bytes, Floats, Ints, Matrix, kernel
from fastgof._kernels.stacks import Field, Rows, sample_of, store
from fastgof._model.fits import as_rows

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
        sums = _Sums(*stack.add_up(_sum_slopes, is_level.view(np.uint8)))
        with np.errstate(all="ignore"):
            mean = np.where(sums.p <= sums.q, sums.px / sums.p, sums.qx / sums.q)
            inflation += np.nan_to_num((mean - sums.vx / sums.v) ** 2 * sums.v / sums.spread)
    return LineNull(2 - is_level, inflation)


@once
def _level_score(stack: Stack) -> Floats:
    totals = stack.totals()
    with np.errstate(all="ignore"):
        return np.asarray((totals.events - totals.expected) ** 2 / totals.variance)


def _infer(stack: Stack, level: Floats) -> Ints:
    if not np.count_nonzero(wanted := level < _BOTH):
        return np.zeros(stack.count, np.int64)
    if stack.outline is not None and not stack.sampling:
        scores, events, trials = stack.outline
        rows = as_rows(events, trials, scores, np.array((0, scores.size)))
        slope = _slope_score(_sum_slopes(rows, wanted.view(np.uint8)))
        least, most = np.maximum(slope - _OUTLINE_ERROR, 0), slope + _OUTLINE_ERROR
        if (found := _count(level, least)) == _count(level, most):
            return found
    slope = _slope_score(stack.add_up(_sum_slopes, wanted.view(np.uint8)))
    return _count(level, slope / np.sqrt(unit_weight(stack)))


def _count(level: Floats, slope: Floats) -> Ints:
    is_level = level < _LEVEL
    both = (level + slope**2 < _BOTH) | (is_level & (slope**2 < _SLOPE_GIVEN_LEVEL))
    return np.where(both, 2, is_level)


class _Sums(NamedTuple):
    """Of products of q = 1 - p, v = pq, the residual r = y - p and the log-odds x."""

    p: Field
    px: Field
    q: Field
    qx: Field
    v: Field
    vx: Field
    vxx: Field
    r: Field
    rx: Field

    @property
    def spread(self) -> Floats:
        """The variance of the slope's sum given the level's; NaN if the scores are all one."""
        spread = self.vxx - self.vx**2 / self.v
        return np.where(spread > 1e-10 * (self.vxx + self.v), spread, np.nan)


def _slope_score(records: Matrix) -> Floats:
    sums = _Sums(*records)
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(sums.rx - sums.r * sums.vx / sums.v) / np.sqrt(sums.spread))


@kernel(reorder=True)
def _sum_slopes(rows: Rows, wanted: Bytes) -> Matrix:
    records = np.empty((9, wanted.size))
    for s in range(wanted.size):
        y, weights, scores = sample_of(rows, s)
        p = px = q = qx = v = vx = vxx = r = rx = 0.0
        for i in range(scores.size if wanted[s] else 0):
            is_inside = (scores[i] > 0) & (scores[i] < 1)
            risk = scores[i] if is_inside else 0.5
            weight, x = (weights[i] if weights.size else 1.0) * is_inside, logit(risk)
            hits, others, miss = weight * risk, weight * (1 - risk), weight * (y[i] - risk)
            p, px, q, qx = p + hits, px + hits * x, q + others, qx + others * x
            v, vx, vxx = v + others * risk, vx + others * risk * x, vxx + others * risk * x * x
            r, rx = r + miss, rx + miss * x
        store(records, s, _Sums(p, px, q, qx, v, vx, vxx, r, rx))
    return records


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

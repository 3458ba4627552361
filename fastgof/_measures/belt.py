"""The GiViTI calibration test and belt, of Nattino, Finazzi and Bertolini."""

import functools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.polynomial import Polynomial
from scipy.special import chdtri, erfcx, expit, logit

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.options import check_share
from fastgof._engine.stack import Stack
from fastgof._errors import InputError, Row
from fastgof._kernels.cumulants import cumulant_moments
from fastgof._kernels.elementary import logit_into
from fastgof._kernels.jit import Bytes, Cube, Floats, Ints, Matrix
from fastgof._kernels.newton import CONVERGED, SINGULAR
from fastgof._kernels.scan import Totals
from fastgof._kernels.threads import add_up, chunks
from fastgof._measures.bartlett import bartlett_excess
from fastgof._measures.curves import Curve
from fastgof._measures.measure import (
    Effect,
    Figures,
    Measure,
    Reason,
    tested,
)
from fastgof._measures.origin import LineNull, check_sample, fitted_terms, line_null
from fastgof._measures.pattern_sums import patterns_of_scores
from fastgof._measures.reasons import one_class, too_few_expected
from fastgof._measures.scored import DataOptions, as_scored
from fastgof._model.links import require_logit
from fastgof._model.polynomials import fit_powers, log_odds, polynomial_fits
from fastgof._results import HypothesisTest, data_frame, plain, result

MAX_DEGREE = 4
_ENTRY = float(chdtri(1, 0.05))  # the fall in deviance that admits a higher degree
# Bartlett's factor is a series in 1/n, which a few extreme scores can throw beyond these bounds.
_FACTORS = (1.0, 1.5)
_BINS = 400
_POINTS = 100

_CERTAIN = Reason(
    "a probability is 0 or 1", "the belt needs 0 < p < 1", ("use calibration",), Effect.RESULT
)
_FEW_SCORES = Reason(
    "too few distinct scores",
    "the probabilities have too few distinct values for a belt",
    ("use pearson_test",),
    Effect.RESULT,
)
_SEPARATED = Reason("separation", "the curve separates the outcomes", ("use hosmer_lemeshow",))


@result
class CalibrationBelt(HypothesisTest):
    """The result of `calibration_belt`: a `HypothesisTest`, with these as well.

    Attributes
    ----------
    degree : int
    coef : ndarray
        Of the polynomial in logit(p), from the constant up.
    belt : Curve
        The polynomial's event rates with simultaneous limits, computed when first asked for.
    table : DataFrame
        The same, as a table.
    sample : str
    confidence_level : float

    Examples
    --------
    >>> belt = fg.calibration_belt([10, 30, 70], [0.2, 0.4, 0.6], trials=[100] * 3).belt
    >>> bool(belt.high[0] < belt.predicted[0])
    True
    """

    degree: int
    coef: Floats
    sample: str
    confidence_level: float
    _polynomial: Polynomial
    _binned: Matrix  # log-odds and trials
    _inflation: float  # the statistic over its corrected value
    _opening_df: int  # of the degree that the search started from

    @cached_property
    def belt(self) -> Curve:
        from scipy.optimize import brentq

        def excess(statistic: float) -> float:
            first = 1 + (self.sample == "development")
            tail = np.exp(_log_tail(np.array([statistic]), self.degree - first, self._opening_df))
            return float(tail[0]) - (1 - self.confidence_level)

        first, last = map(float, self._polynomial.domain)
        # Half are even in probability and half in log-odds, which crowds them where risks are rare.
        inner = logit(np.linspace(expit(first), expit(last), _POINTS // 2 + 2)[1:-1])
        eta = np.sort(np.r_[inner, np.linspace(first, last, _POINTS // 2)])
        deviance = self._inflation * brentq(excess, 0, 200)
        low, high = _band(self._polynomial, self._binned, eta, deviance)
        observed = expit(self._polynomial(eta))
        return Curve(predicted=expit(eta), observed=observed, low=expit(low), high=expit(high))

    @property
    def table(self) -> Any:
        return data_frame(self.belt.to_dict())

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"belt": plain(self.belt)}


def calibration_belt(
    y: Any,
    p: Any = None,
    *,
    sample: str | None = None,
    confidence_level: float = 0.95,
    **data: Unpack[DataOptions],
) -> CalibrationBelt:
    """Test calibration with a polynomial in the log-odds, and show where it fails.

    The degree rises, up to 4, while the fit improves significantly; the p-value allows for that.
    It and the belt have Bartlett's correction for small samples; `pvalue_asymptotic` has not.

    Parameters
    ----------
    y, p, sample, **data
        As in `hosmer_lemeshow`, but with 0 < p < 1.
    confidence_level : float

    Returns
    -------
    CalibrationBelt

    Examples
    --------
    >>> fg.calibration_belt([10, 30, 70], [0.2, 0.4, 0.6], trials=[100] * 3)
    GiViTI calibration test: t = 14.7..., p = 0.0006... (evidence of poor fit)
    """
    check_share("confidence_level", confidence_level)
    test, scored = Belt(sample=sample), as_scored(y, p, **data)
    rows = scored.rows
    rows.check_probabilities()
    with np.errstate(all="ignore"):
        sums = test.sums(scored.stack)
        figures = test.finish(sums)
    if _CERTAIN in figures.reasons:
        certain = (rows.scores % 1 == 0) & (rows.weights > 0 if rows.weights.size else True)
        row = Row(rows.input_row(certain.argmax()))
        raise InputError(
            f"{_CERTAIN.why}, which fails in ", row, "; use calibration", code="certain"
        )
    found, degree, (binned, domain) = figures.only(), int(sums.degree[0]), _bin(rows)
    polynomial = log_odds(scored.stack).curve(sums.beta[0, : degree + 1]).convert(domain)
    return CalibrationBelt(
        name="GiViTI calibration test",
        degree=degree,
        coef=polynomial.convert().coef.astype(np.float64),
        sample="development" if sums.first[0] == 2 else "validation",
        confidence_level=confidence_level,
        _symbol="t",
        _polynomial=polynomial,
        _binned=binned,
        _inflation=found.figures["inflation"],
        _opening_df=found.figures["opening_df"],
        **found.test_fields(),
    )


class _Sums(NamedTuple):
    totals: Totals
    inside: Floats  # subjects with 0 < p < 1
    first: Ints  # the degree that the search started from
    degree: Ints
    beta: Matrix
    gains: Matrix  # in log-likelihood, by the degree that made each
    moments: Cube
    status: Bytes
    has_few_scores: np.ndarray
    line: LineNull


@dataclass(frozen=True, kw_only=True)
class Belt(Measure):
    label = "belt"
    shown = (*Measure.shown, "degree")
    sample: str | None = None

    def __post_init__(self) -> None:
        check_sample(self.sample)

    def sums(self, stack: Stack) -> _Sums:
        # A fit has already made the best line, so development data start from a parabola.
        first = 1 + ((fitted_terms(stack, self.sample) == 2) | (self.sample == "development"))
        if stack.fits and (first == 2).any():
            require_logit(stack.fits.link, "the calibration belt on development data", "link_test")
        given, count = log_odds(stack), stack.count
        degree, beta = first.copy(), np.zeros((count, MAX_DEGREE + 1))
        loglik, status = given.sums.loglik.copy(), np.zeros(count, np.uint8)
        gains = np.zeros(beta.shape)
        for power in range(first.min(), MAX_DEGREE + 1):
            rising = (first < power) & (degree == power - 1) & (status == CONVERGED)
            before = loglik.copy()
            if (opening := first == power).any():
                found = polynomial_fits(stack, power)
                beta[opening, : power + 1] = found.beta[opening]
                loglik[opening], status[opening] = found.loglik[opening], found.status[opening]
            if rising.any():
                found = fit_powers(stack, beta[:, : power + 1], rising)
                rising &= 2 * (found.loglik - loglik) >= _ENTRY
                beta[rising, : power + 1], degree[rising] = found.beta[rising], power
                loglik[rising], status[rising] = found.loglik[rising], found.status[rising]
            gains[:, power] = loglik - before
        moments = stack.add_up(cumulant_moments, given.centre, given.scale, degree, MAX_DEGREE)
        few = given.has_both & (status == SINGULAR) & (degree == first)
        if few.any():  # or separation could have made the fit singular
            few &= np.diff(patterns_of_scores(stack).bounds) <= first
        search = first, degree, beta, gains, moments, status, few
        return _Sums(stack.totals(), given.sums.n, *search, line_null(stack, self.sample))

    def finish(self, sums: _Sums) -> Figures:
        totals, statistic = sums.totals, np.maximum(2 * sums.gains.sum(axis=1), 0)
        corrected, (log_tail, textbook) = _corrected(sums), np.empty((2, statistic.size))
        opening_df, steps = np.where(sums.first == 2, 1, sums.line.df), sums.degree - sums.first
        for df, gained in set(zip(opening_df.tolist(), steps.tolist(), strict=True)):
            alike = np.flatnonzero((opening_df == df) & (steps == gained))
            for part in chunks(alike.size, 24 ** (MAX_DEGREE - gained)):
                for values, tails in ((corrected, log_tail), (statistic, textbook)):
                    tails[alike[part]] = _log_tail(values[alike[part]], gained, df)
        columns = tested(statistic, None, (np.exp(log_tail), log_tail))
        columns |= {"pvalue_asymptotic": np.exp(textbook), "degree": sums.degree}
        columns["opening_df"] = opening_df
        return Figures(
            columns | {"inflation": np.where(corrected > 0, statistic / corrected, 1.0)},
            one_class(totals.events, totals.n - totals.events)
            | {_CERTAIN: sums.inside < totals.n, _FEW_SCORES: sums.has_few_scores}
            | {_SEPARATED: sums.status != CONVERGED}
            | too_few_expected(totals, 15, sums.first == 2)
            | too_few_expected(totals, 5),
        )


def _corrected(sums: _Sums) -> Floats:
    """The statistic, with each fall in deviance divided by its own Bartlett factor."""
    corrected, excess = np.zeros((2, sums.degree.size))
    for power in range(1, sums.degree.max() + 1):
        at = np.flatnonzero((sums.degree >= power) & (sums.status == CONVERGED))
        reached, added = bartlett_excess(sums.moments[at], power), 2 if power == 1 else 1
        factor = np.clip(1 + np.nan_to_num(reached - excess[at]) / added, *_FACTORS)
        factor *= sums.line.inflation[at] if power == 1 else 1
        toll = _ENTRY * (power > sums.first[at])  # which the tail takes as given
        corrected[at] += toll + (2 * sums.gains[at, power] - toll) / factor
        excess[at] = reached
    return np.maximum(corrected, 0)


def _bin(rows: CheckedRows) -> tuple[Matrix, list[float]]:
    """The mean log-odds and trials in narrow bins, which is all the belt needs, and their range."""
    counted = rows.scores[rows.weights > 0] if rows.weights.size else rows.scores
    low, high = logit([counted.min(), counted.max()]).tolist()

    def sums_of(part: slice) -> Matrix:
        _, weights, p = rows.part(part)
        eta = np.empty(p.size)
        logit_into(p, eta)
        bins = ((eta.clip(low, high, out=eta) - low) * (_BINS / (high - low))).astype(np.intp)
        lines = (weights * eta, weights) if weights.size else (eta, None)
        return np.array([np.bincount(bins, line, _BINS + 1) for line in lines])

    sums = add_up(sums_of, rows.y.size, rows.threads)
    mass, size = sums[:, sums[1] > 0]
    return np.stack([mass / size, size]), [low, high]


@functools.cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(24)
    angles = (nodes + 1) * np.pi / 4  # a change of variable that tames both ends of the integral
    return np.sin(angles) ** 2, weights * np.sin(2 * angles) * np.pi / 4


def _log_tail(statistic: Floats, gained: int, df: int) -> Floats:
    """Of a chi-square on 1 or 2 `df`, plus one more for each degree gained, each above _ENTRY."""
    shares, weights = _quadrature()

    def scaled(t: Any, gained: int) -> Any:
        """The tail times exp(t / 2), which neither underflows nor overflows."""
        if gained == 0:
            return erfcx(np.sqrt(t / 2)) if df == 1 else np.ones_like(t)
        room = np.maximum(t - gained * _ENTRY, 0)
        w = _ENTRY + room[..., None] * shares
        inner = scaled(np.maximum(t[..., None] - w, 0), gained - 1) / np.sqrt(2 * np.pi * w)
        beyond = erfcx(np.sqrt((room + _ENTRY) / 2)) * math.exp((gained - 1) * _ENTRY / 2)
        return (room * (inner * weights).sum(axis=-1) + beyond) / 0.05

    log_tail = np.minimum(0.0, np.log(scaled(statistic, gained)) - statistic / 2)
    return np.where(statistic <= gained * _ENTRY, 0.0, log_tail)


def _band(polynomial: Polynomial, binned: Matrix, eta: Floats, deviance: float) -> Matrix:
    """The lowest and highest value at each `eta` of polynomials within `deviance` of the best.

    The loss from the maximum depends on the outcomes only through the fitted rates. Each step goes
    to the extreme of the loss's local quadratic, for every point and both sides at once.
    """
    shift, scale = polynomial.mapparms()
    design, targets = (
        np.vander(shift + scale * x, polynomial.coef.size, True) for x in (binned[0], eta)
    )
    targets, trials, base = np.r_[-targets, targets], binned[1], polynomial(binned[0])
    moves = np.zeros_like(targets)
    for _ in range(200):
        change = moves @ design.T
        p = expit(base + change)
        loss = (
            np.logaddexp(0, base + change) - np.logaddexp(0, base) - expit(base) * change
        ) @ trials
        slope = (trials * (p - expit(base))) @ design
        curvature = ((trials * (p * (1 - p) + 1e-12))[:, None] * design.T) @ design
        curvature += 1e-13 * curvature.max(axis=(1, 2), keepdims=True) * np.eye(design.shape[1])
        inward, outward = np.linalg.solve(curvature, np.stack([slope, targets], 2)).transpose(
            2, 0, 1
        )
        room = np.maximum(deviance - 2 * loss + (slope * inward).sum(1), 0)
        step = outward * np.sqrt(room / (targets * outward).sum(1))[:, None] - inward
        reach = (np.abs(step @ design.T) * (4 * p * (1 - p)) ** 0.25).max(axis=1, keepdims=True)
        moves += step / np.maximum(1, reach)
        if reach.max() < 1e-7:
            break
    return np.asarray(polynomial(eta) + (moves * targets).sum(1).reshape(2, -1) * [[-1], [1]])

"""How far predicted probabilities lie from event rates."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Unpack

import numpy as np
from scipy.special import expit, logit, stdtrit

from fastgof._data.checked_rows import CheckedRows
from fastgof._engine.groups import Groups
from fastgof._engine.large import deciles
from fastgof._engine.ordering import Blocks
from fastgof._kernels.jit import Floats
from fastgof._kernels.losses import total_losses
from fastgof._kernels.lowess import distances
from fastgof._kernels.rules import R, find_cuts, tabulate
from fastgof._measures.band import outline_of, risk_edges, with_band
from fastgof._measures.curves import Curve, isotonic_pools, rate_limits, smooth_curve
from fastgof._measures.measure import Interval
from fastgof._measures.origin import fitted_terms
from fastgof._measures.recalibration import (
    Intercept,
    InTheLarge,
    OeRatio,
    OfLine,
    Slope,
    Unreliability,
)
from fastgof._measures.scored import DataOptions, Scored, as_scored
from fastgof._model.polynomials import log_odds, polynomial_fits
from fastgof._results import Estimate, HypothesisTest, Result, result

_FORCED = (  # by how many terms were fitted
    "",
    "The level of the risks was fitted to these outcomes, so O/E shows little.",
    "On development data a fit forces O/E and the slope towards 1, so they show little.",
)
_ESTIMATES: dict[str, type[Interval]] = {
    "oe_ratio": OeRatio,
    "in_the_large": InTheLarge,
    "intercept": Intercept,
    "slope": Slope,
}


@result
class Calibration(Result):
    """The result of `calibration`.

    Attributes
    ----------
    oe_ratio : Estimate
        Observed over expected events; ideally 1.
    in_the_large : Estimate
        The shift in log-odds that would make those equal; ideally 0.
    intercept, slope : Estimate
        Of one logistic fit to the log-odds; ideally 0 and 1. A slope under 1 means that the
        predictions are too extreme. These three leave out rows where p is 0 or 1.
    unreliability : HypothesisTest
        The likelihood-ratio test of that ideal line.
    brier, log_loss : float
        The mean squared error and mean negative log-likelihood.
    brier_parts, log_loss_parts : dict
        The CORP decomposition: score = `miscalibration` - `discrimination` + `uncertainty`.
    ici, e50, e90, emax : float
        The mean, median, 90th percentile and maximum distance from p to the smooth curve.
    smooth, isotonic, grouped : Curve
        Event rates by lowess, as ``rms::val.prob``; as rising steps, each ending at its
        `predicted`; and in tenths, with exact intervals that assume independent rows.
    band : Curve or None
        `smooth` with pointwise limits, if the rows are independent.
    risk_edges, risk_counts : ndarray
        A fine histogram of p.
    sample, note : str
    n, events, dropped : int

    Examples
    --------
    >>> round(fg.calibration([10, 30, 70], [0.2, 0.4, 0.6], trials=[100] * 3).oe_ratio.value, 3)
    0.917
    """

    oe_ratio: Estimate
    in_the_large: Estimate
    intercept: Estimate
    slope: Estimate
    unreliability: HypothesisTest
    brier: float
    log_loss: float
    brier_parts: dict[str, float]
    log_loss_parts: dict[str, float]
    ici: float
    e50: float
    e90: float
    emax: float
    smooth: Curve
    isotonic: Curve
    grouped: Curve
    sample: str
    n: int
    events: int
    dropped: int
    note: str
    _histogram: tuple[Floats, Floats]
    _outline: Blocks | None = None  # of rows that are independent

    @cached_property
    def band(self) -> Curve | None:
        return self._outline and with_band(self.smooth, self._outline, self.slope.confidence_level)

    @property
    def risk_edges(self) -> Floats:
        return self._histogram[0]

    @property
    def risk_counts(self) -> Floats:
        return self._histogram[1]

    def lines(self) -> dict[str, str]:
        """The main figures as text, by name. Those that fitting fixes are left out."""
        lines = {
            "Observed / expected": self.oe_ratio,
            "Calibration-in-the-large": self.in_the_large,
            "Calibration intercept": self.intercept,
            "Calibration slope": self.slope,
        }
        fixed = (
            self.sample == "development"
            and abs(self.slope.value - 1) + abs(self.intercept.value) < 1e-6
        )
        return (
            {} if fixed else {name: value.note or str(value) for name, value in lines.items()}
        ) | {
            "Brier score, log loss": f"{self.brier:.4g}, {self.log_loss:.4g}",
            "ICI, E50, E90, Emax": ", ".join(
                f"{round(e, 12):.3g}" for e in (self.ici, self.e50, self.e90, self.emax)
            ),
        }

    def __str__(self) -> str:
        lines = [f"{name:26}{text}" for name, text in self.lines().items()]
        return "\n".join([*lines, self.note] if self.note else lines)


def calibration(
    y: Any,
    p: Any = None,
    *,
    cluster: Any = None,
    sample: str | None = None,
    confidence_level: float = 0.95,
    **data: Unpack[DataOptions],
) -> Calibration:
    """Measure how far predicted probabilities lie from event rates, and in which way.

    Parameters
    ----------
    y, p, sample, **data
        As in `hosmer_lemeshow`.
    cluster : array-like, optional
        Labels of clusters, such as patients or hospitals, for robust standard errors.
    confidence_level : float

    Returns
    -------
    Calibration

    Examples
    --------
    >>> fg.calibration([10, 30, 70], [0.2, 0.4, 0.6], trials=[100] * 3).slope
    1.76 (95% CI 1.317 to 2.202)
    """
    scored = as_scored(y, p, **data)
    rows = scored.rows
    rows.check_probabilities()
    origin = scored.origin(sample)[0]
    blocks, (n, events), estimates = scored.blocks, rows.totals(), dict[str, Any]()
    clusters = None if cluster is None else rows.independent_clusters(cluster)
    for name, kind in _ESTIMATES.items():
        measure = kind(confidence_level=confidence_level)
        estimates[name] = Estimate(**scored.find(measure).estimate_fields(confidence_level))
        if clusters and not estimates[name].note:
            estimates[name] = _allowing_for(clusters, scored, measure, estimates[name])
    pools, smooth = isotonic_pools(blocks, rows.threads), smooth_curve(blocks, rows.threads)
    rates, outline = pools.events / pools.trials, outline_of(blocks, smooth)
    overall = np.array([events / n]), np.array([events]), np.array([n])
    losses = [total_losses(*lines) for lines in (blocks, (rates, *pools[1:]), overall)]
    brier, log_loss = (np.transpose(losses) / n).tolist()
    notes = [rows.impossible_note()]
    notes.append(_FORCED[fitted_terms(scored.stack, sample)[0]])
    of_line = scored.find(Unreliability(sample=sample)).test_fields()
    if clusters and not of_line["note"]:
        of_line |= {
            "pvalue": math.nan,
            "log_pvalue": math.nan,
            "note": "This test assumes independent rows.",
        }
    return Calibration(
        **estimates,
        unreliability=HypothesisTest(name="Unreliability test", **of_line),
        brier=brier[0],
        log_loss=log_loss[0],
        brier_parts=_parts(*brier),
        log_loss_parts=_parts(*log_loss),
        **_distances(blocks, smooth, rows.threads),
        smooth=smooth,
        isotonic=Curve(predicted=pools.scores.copy(), observed=rates),
        grouped=_tenths(blocks, confidence_level),
        sample=origin,
        n=int(n),
        events=int(events),
        dropped=rows.outcomes.dropped,
        note=" ".join(notes).strip(),
        _histogram=_histogram(outline),
        _outline=None if clusters else outline,
    )


def _allowing_for(
    clusters: tuple[Any, int], scored: Scored, measure: Interval, plain: Estimate
) -> Estimate:
    """An estimate with errors that are robust to clustering."""
    (codes, count), rows, value = clusters, scored.rows, plain.value
    if isinstance(measure, OfLine):
        given, fit = log_odds(scored.stack), polynomial_fits(scored.stack, measure.degree).at(0)
        inside = rows.scores % 1 > 0
        eta = logit(np.where(inside, rows.scores, 0.5))
        powers = np.vander((eta - given.centre) / given.scale, fit.beta.size, increasing=True)
        root, misses = fit.covariance_root(), inside * (rows.y - expit(eta + powers @ fit.beta))
        influence = misses * (powers @ (root.T @ root @ measure.mixture(scored.stack)[0]))
    elif value:
        influence = (rows.y - value * rows.scores) / rows.scan.expected
    else:
        return plain
    totals = np.bincount(codes, influence * rows.weights if rows.weights.size else influence)
    se = math.sqrt(count / (count - 1) * np.square(totals).sum())
    reach = se * float(stdtrit(count - 1, (1 + plain.confidence_level) / 2))
    if isinstance(measure, OfLine):
        return replace(plain, se=se, low=value - reach, high=value + reach)
    return replace(
        plain, se=se, low=value / math.exp(reach / value), high=value * math.exp(reach / value)
    )


def _parts(own: float, recalibrated: float, constant: float) -> dict[str, float]:
    return {
        "miscalibration": own - recalibrated,
        "discrimination": constant - recalibrated,
        "uncertainty": constant,
    }


def _distances(blocks: Blocks, smooth: Curve, threads: int | None) -> dict[str, Any]:
    errors, no_events = np.empty(blocks.scores.size), np.zeros(blocks.scores.size, np.uint8)
    total = distances(blocks[:], smooth.predicted, smooth.observed, errors)
    rows = CheckedRows.of_rows(no_events, blocks.trials, errors, threads)
    tenths, ici = deciles(rows), total / float(blocks.trials.sum())
    return {
        "ici": ici,
        "e50": float(tenths[4]),
        "e90": float(tenths[8]),
        "emax": float(errors.max()),
    }


def _tenths(blocks: Blocks, level: float) -> Curve:
    cuts = find_cuts(blocks.scores, blocks.trials, 10, R)[1]
    groups = Groups.room_for(*[np.array([10])] * 3)
    tabulate(blocks[:], cuts, groups.out, 0)
    sizes, observed, expected, _ = groups.only()
    low, high = rate_limits(observed, sizes, level)
    return Curve(predicted=expected / sizes, observed=observed / sizes, low=low, high=high)


def _histogram(blocks: Blocks) -> tuple[Floats, Floats]:
    edges = risk_edges(blocks.scores)
    starts = np.searchsorted(blocks.scores, edges)
    filled, counts = starts[1:] > starts[:-1], np.zeros(edges.size - 1)
    counts[filled] = np.add.reduceat(blocks.trials, starts[:-1][filled])
    return edges, counts

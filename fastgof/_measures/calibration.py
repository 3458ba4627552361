"""How far predicted probabilities lie from event rates."""

from functools import cached_property
from typing import Any, Unpack

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.options import normal_quantile
from fastgof._engine.large import ShardedStack, deciles
from fastgof._engine.neighbours import bring_clusters_together
from fastgof._engine.ordering import Blocks
from fastgof._engine.smoothing import curve_of
from fastgof._engine.variance import drawn_in
from fastgof._kernels.jit import Floats
from fastgof._kernels.losses import total_losses
from fastgof._kernels.lowess import distances
from fastgof._kernels.rules import R
from fastgof._kernels.threads import add_up, chunks, run
from fastgof._measures.band import outline_of, risk_edges, with_band
from fastgof._measures.curves import Curve, isotonic_pools, rate_limits
from fastgof._measures.design import t_reach, weight_effect
from fastgof._measures.design_calibration import error_of
from fastgof._measures.design_hl import group_means
from fastgof._measures.measure import Interval
from fastgof._measures.origin import fitted_terms
from fastgof._measures.recalibration import (
    Intercept,
    InTheLarge,
    OeRatio,
    Slope,
    Unreliability,
)
from fastgof._measures.scored import DataOptions, Scored, as_scored
from fastgof._measures.sharded_curves import Curves, curves_in_shards
from fastgof._results import Estimate, HypothesisTest, Result, SamplingDesign, as_count, result

_FORCED = (  # by how many terms were fitted
    "",
    "The level of the risks was fitted to these outcomes, so O/E shows little.",
    "On development data a fit forces O/E and the slope towards 1, so they show little.",
)
_AMPLE = 10  # clusters behind a group's own design effect, for it to count as much as the others'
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
        `predicted`; and in tenths, with exact intervals, or Korn and Graubard's under a design.
    band : Curve or None
        `smooth` with pointwise limits, unless there is a sampling design.
    risk_edges, risk_counts : ndarray
        A fine histogram of p.
    sample, note : str
    n, events, dropped : int
    design, brier_se, log_loss_se : SamplingDesign and floats, or None
        Under a sampling design, where `n` and `events` are totals of the weights.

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
    n: float
    events: float
    dropped: int
    note: str
    brier_se: float | None = None
    log_loss_se: float | None = None
    design: SamplingDesign | None = None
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
        return "\n".join(filter(None, [*lines, str(self.design or ""), self.note]))


def calibration(
    y: Any,
    p: Any = None,
    *,
    sample: str | None = None,
    confidence_level: float = 0.95,
    **data: Unpack[DataOptions],
) -> Calibration:
    """Measure how far predicted probabilities lie from event rates, and in which way.

    Parameters
    ----------
    y, p, sample, **data
        As in `hosmer_lemeshow`.
    confidence_level : float

    Returns
    -------
    Calibration

    Examples
    --------
    >>> fg.calibration([10, 30, 70], [0.2, 0.4, 0.6], trials=[100] * 3).slope
    1.76 (95% CI 1.317 to 2.202)
    """
    scored = as_scored(y, p, designs=True, **data)
    rows = scored.rows
    rows.check_probabilities()
    bring_clusters_together(scored.stack)
    origin = scored.origin(sample)[0]
    pools, smooth, outline, own_losses, distances_from_curve = _curves(scored)
    (n, events), rates = rows.totals(), pools.events / pools.trials
    estimates, errors, design = dict[str, Any](), dict[str, Any](), scored.design
    if design:
        errors = {f"{k}_se": error_of(scored.stack, k).se.item() for k in ("brier", "log_loss")}
    for name, kind in _ESTIMATES.items():
        measure = kind(confidence_level=confidence_level)
        estimates[name] = Estimate(**scored.find(measure).estimate_fields(confidence_level))
    overall = np.array([events / n]), np.array([events]), np.array([n])
    losses = [own_losses, total_losses(rates, *pools[1:]), total_losses(*overall)]
    brier, log_loss = (np.transpose(losses) / n).tolist()
    notes = [rows.impossible_note()]
    notes.append(_FORCED[fitted_terms(scored.stack, sample)[0]])
    of_line = scored.find(Unreliability(sample=sample)).test_fields()
    return Calibration(
        **estimates,
        unreliability=HypothesisTest(name="Unreliability test", **of_line),
        brier=brier[0],
        log_loss=log_loss[0],
        brier_parts=_parts(*brier),
        log_loss_parts=_parts(*log_loss),
        **errors,
        **distances_from_curve,
        smooth=smooth,
        isotonic=Curve(predicted=pools.scores.copy(), observed=rates),
        grouped=(_design_tenths if design else _tenths)(scored, confidence_level),
        sample=origin,
        n=as_count(n),
        events=as_count(events),
        design=design,
        dropped=rows.outcomes.dropped,
        note=" ".join(notes).strip(),
        _histogram=_histogram(outline),
        _outline=None if design else outline,
    )


def _curves(scored: Scored) -> Curves:
    if isinstance(scored.stack, ShardedStack):
        return curves_in_shards(scored.stack)
    blocks, threads = scored.blocks, scored.rows.threads
    counted = blocks
    # Windows and quantiles count subjects, so there sampling weights must average 1.
    if scored.stack.sampling and (scale := drawn_in(scored.stack).to_subjects.item()) != 1:
        counted = blocks._replace(trials=blocks.trials * scale)
    anchors, heights = curve_of(scored.stack, counted.trials, threads)
    pools, smooth = isotonic_pools(blocks, threads), Curve(predicted=anchors, observed=heights)
    squares, loss = add_up(
        lambda part: np.array(total_losses(*blocks.part(part))), blocks.scores.size, threads
    )
    errors = _distances(counted, smooth, threads)
    return Curves(pools, smooth, outline_of(blocks, smooth), (squares, loss), errors)


def _parts(own: float, recalibrated: float, constant: float) -> dict[str, float]:
    return {
        "miscalibration": own - recalibrated,
        "discrimination": constant - recalibrated,
        "uncertainty": constant,
    }


def _distances(blocks: Blocks, smooth: Curve, threads: int | None) -> dict[str, Any]:
    errors, no_events = np.empty(blocks.scores.size), np.zeros(blocks.scores.size, np.uint8)

    def measure(part: slice) -> tuple[float, float, float]:
        total = distances(blocks.part(part), smooth.predicted, smooth.observed, errors[part])
        return total, blocks.trials[part].sum(), errors[part].max()

    totals, sizes, largest = np.transpose(run(measure, chunks(errors.size), threads))
    tenths = deciles(CheckedRows.of_rows(no_events, blocks.trials, errors, threads))
    found = totals.sum() / sizes.sum(), tenths[4], tenths[8], largest.max()
    return dict(zip(("ici", "e50", "e90", "emax"), map(float, found), strict=True))


def _design_tenths(scored: Scored, level: float) -> Curve:
    """Korn and Graubard's limits: exact ones, for as many subjects as would give this variance."""
    (sizes, _, expected, _), rates, found = group_means(scored.stack, 10, of_residuals=False)
    drawn = drawn_in(scored.stack)
    with np.errstate(all="ignore"):
        independent = sizes / weight_effect(drawn, np.where(rates % 1, rates, expected / sizes))
        effective = np.fmin(rates * (1 - rates) / found.se[0] ** 2, independent)
    effective = np.where(rates % 1, effective, independent)
    # A group whose variance rests on few clusters, or none, borrows the others' design effect.
    effects, supports = independent / effective, found.supports[0] * (rates % 1 > 0)
    pooled = (effects @ supports + 1) / (supports.sum() + 1)
    effective = independent / (effects + (pooled - effects).clip(0) / (1 + supports / _AMPLE))
    effective *= (normal_quantile(level) / t_reach(1.0, drawn.df, level)) ** 2
    low, high = rate_limits(rates * effective, effective, level)
    return Curve(predicted=expected / sizes, observed=rates, low=low, high=high)


def _tenths(scored: Scored, level: float) -> Curve:
    sizes, observed, expected, _ = scored.stack.groups(10, R).only()
    low, high = rate_limits(observed, sizes, level)
    return Curve(predicted=expected / sizes, observed=observed / sizes, low=low, high=high)


def _histogram(blocks: Blocks) -> tuple[Floats, Floats]:
    edges = risk_edges(blocks.scores)
    starts = np.searchsorted(blocks.scores, edges)
    filled, counts = starts[1:] > starts[:-1], np.zeros(edges.size - 1)
    counts[filled] = np.add.reduceat(blocks.trials, starts[:-1][filled])
    return edges, counts

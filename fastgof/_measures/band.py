"""Pointwise limits for the lowess curve, which is a weighted sum of the outcomes."""

import math
from dataclasses import replace

import numpy as np

from fastgof._data.options import normal_quantile
from fastgof._engine.ordering import Blocks
from fastgof._kernels.jit import Floats
from fastgof._kernels.lowess import heights_of, local_sums, nearness, nodes_of, reaches_of
from fastgof._measures.curves import Curve

_BINS = 1000


def risk_edges(scores: Floats) -> Floats:
    """Those of a fine histogram of ascending scores."""
    return np.linspace(0, max(math.nextafter(scores[-1], 2), 1e-300), _BINS + 1)


def outline_of(blocks: Blocks, smooth: Curve) -> Blocks:
    """A few thousand blocks that stand for them all, without their events.

    None crosses an edge of the histogram, and each of the curve's own points stands alone.
    """
    scores, trials = blocks.scores, blocks.trials
    if scores.size > 2 * _BINS:
        own, steps = scores.searchsorted(smooth.predicted), scores.size * np.arange(500) // 500
        ends = np.r_[scores.searchsorted(risk_edges(smooth.predicted)), own, own + 1, steps]
        ends = np.unique(ends.clip(max=scores.size))
        scores, trials = scores[(ends[:-1] + ends[1:]) // 2], np.add.reduceat(trials, ends[:-1])
    return Blocks(scores.copy(), np.zeros(scores.size), trials.copy())


def with_band(smooth: Curve, outline: Blocks, confidence_level: float) -> Curve:
    """Wilson's limits, which hold with few events: how far could all the rates be shifted?"""
    (scores, _, trials), anchors = outline, smooth.predicted
    reaches = reaches_of(scores, trials, anchors)[0]
    sums = local_sums(outline[:], nodes_of(outline[:]), anchors, reaches)
    offsets = scores - anchors[:, None]

    def response(unit: tuple[int, int]) -> Floats:
        """A height is linear in its two sums of outcomes."""
        sums[:, 3:] = unit
        return heights_of(sums, anchors[-1] - anchors[0])[:, None]

    weights = nearness(offsets, reaches) * (response((1, 0)) + response((0, 1)) * offsets)
    z = normal_quantile(confidence_level)
    squares = np.square(z * weights) * trials
    heights = smooth.observed.clip(0, 1)
    rates = np.interp(scores, anchors, heights)
    # A shift d is at a limit where d**2 = sum of squares * (rate + d) * (1 - rate - d).
    a, b, c = 1 + squares.sum(axis=1), squares @ (0.5 - rates), squares @ (rates * (1 - rates))
    # Where a few events make the height, its long tail moves one limit out (Cornish and Fisher).
    third = (squares * weights) @ (rates * (1 - rates) * (1 - 2 * rates))
    skew = max(z * z - 1, 0) / 6 * third / np.where(c > 0, c, 1)
    low, high = heights + (b + np.outer([-1, 1], np.sqrt(b * b + a * c))) / a
    low, high = low - skew.clip(min=0), high - skew.clip(max=0)
    return replace(smooth, observed=heights, low=low.clip(0, heights), high=high.clip(heights, 1))

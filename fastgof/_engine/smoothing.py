"""The lowess curve of one large sample: on threads, or exactly from shards in little memory."""

import functools
import math

import numpy as np

from fastgof._engine.nodes import with_nodes
from fastgof._engine.ordering import Blocks
from fastgof._engine.ranks import Ranking
from fastgof._engine.stack import Stack
from fastgof._kernels import lowess
from fastgof._kernels.jit import Floats
from fastgof._kernels.threads import run

_RANKS_AT_ONCE = 1 << 14
_LOWEST = 2.0**-30  # the rank of the lowest score, whose sampling weight may be under 1


def curve_of(stack: Stack, counts: Floats, threads: int | None) -> tuple[Floats, Floats]:
    """The anchors, and the curve's height at each. `counts` has the subjects in each block."""
    anchors, reaches = lowess.layout(stack.blocks()[0], counts)
    sums = run(
        lambda part: lowess.local_sums(*part, anchors, reaches), with_nodes(stack, threads), threads
    )
    return anchors, lowess.heights_of(np.sum(sums, axis=0), anchors[-1] - anchors[0])


def curve_in_shards(ranking: Ranking) -> tuple[Floats, Floats]:
    anchors, reaches = _layout(ranking)
    sums = ranking.total(
        lambda _, own: lowess.local_sums(own[:], lowess.nodes_of(own[:]), anchors, reaches)
    )
    return anchors, lowess.heights_of(sums, anchors[-1] - anchors[0])


def total_distance(ranking: Ranking) -> float:
    """How far the subjects' scores lie from their curve, in all."""
    anchors, heights = curve_in_shards(ranking)

    def distance(_: int, blocks: Blocks) -> float:
        return lowess.distances(blocks[:], anchors, heights, np.empty(blocks.scores.size))

    return float(ranking.total(distance))


def _layout(ranking: Ranking) -> tuple[Floats, Floats]:
    """The scores at a few ranks stand for all. Each pass looks closer where the windows start."""
    n = float(ranking.counts.sum(axis=0).cumsum()[-1])
    window = lowess.window_of(n)
    stride = math.ceil((n - window + 1) / _RANKS_AT_ONCE)

    def thinned(firsts: Floats) -> tuple[Floats, Floats]:
        ranks = np.unique(np.r_[1, firsts, firsts + window, n].clip(min(1, n), n))
        ranks = np.r_[_LOWEST, ranks]
        return scores_at(ranking, ranks), np.diff(ranks, prepend=0)

    scores, trials = thinned(np.arange(0.0, n - window + 2, stride))
    anchors = _anchors(ranking, scores[-1] - scores[0])
    reaches, firsts = lowess.reaches_of(scores, trials, anchors)
    while stride > 1:
        wide, stride = stride, math.ceil(2 * stride * anchors.size / _RANKS_AT_ONCE)
        near = firsts[:, None] + np.arange(-wide - stride, wide + 2 * stride, stride)
        reaches, firsts = lowess.reaches_of(*thinned(near.ravel()), anchors)
    return anchors, reaches


def scores_at(ranking: Ranking, ranks: Floats) -> Floats:
    """The scores of the subjects with these ascending ranks, counted from 1."""
    below = np.r_[0, ranking.counts.sum(axis=0).cumsum()]
    bounds = np.asarray(ranks.searchsorted(below, "right"))

    def own(slot: int, blocks: Blocks) -> Floats:
        within = ranks[bounds[slot] : bounds[slot + 1]] - below[slot]
        return np.asarray(
            blocks.scores.take(blocks.trials.cumsum().searchsorted(within), mode="clip")
        )

    return np.concatenate([*ranking.by_slot(own)])


def _anchors(ranking: Ranking, spread: float) -> Floats:
    """Each anchor depends on the one before, so the ranges take their turns."""

    def extended(anchors: Floats, _: int, blocks: Blocks) -> Floats:
        # The last so far is only the highest score yet seen, so it is chosen again.
        later = lowess.anchors_among(np.append(anchors[-2:], blocks.scores), spread)
        return np.append(anchors[:-2], later)

    anchors = np.empty(0)
    for slot in ranking.filled():
        (anchors,) = ranking.by_slot(functools.partial(extended, anchors), [slot])
    return anchors

"""What `calibration` reads off the sorted scores, exactly, where those are not in memory."""

from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastgof._engine.large import ShardedStack
from fastgof._engine.ordering import Blocks
from fastgof._engine.shards import Shard
from fastgof._engine.smoothing import curve_in_shards, scores_at
from fastgof._kernels.jit import Floats
from fastgof._kernels.losses import total_losses
from fastgof._kernels.lowess import distances
from fastgof._measures.band import outline_of
from fastgof._measures.curves import Curve, isotonic_pools


class Curves(NamedTuple):
    pools: Blocks
    smooth: Curve
    outline: Blocks
    losses: tuple[float, float]
    distances: dict[str, Any]


def curves_in_shards(stack: ShardedStack) -> Curves:
    anchors, heights = curve_in_shards(stack.ranking())
    smooth, n = Curve(predicted=anchors, observed=heights), float(stack.totals().n[0])
    by_slot = stack.ranking().by_slot(partial(_summarise, smooth))
    pools, outlines, totals = zip(*by_slot, strict=True)
    squares, loss, distance = np.sum(totals, axis=0).tolist()
    with ExitStack() as cleanup:
        shards = stack.shards.transform(partial(_errors, smooth))
        errors = ShardedStack(shards, stack.size, stack.room, stack.threads, cleanup)
        places = 1 + (n - 1) * np.array([0.5, 0.9, 1])  # of R's default quantiles
        ranks = np.unique(np.r_[np.floor(places), np.ceil(places)])
        found = np.interp(places, ranks, scores_at(errors.ranking(), ranks)).tolist()
    sizes = {"ici": distance / n} | dict(zip(("e50", "e90", "emax"), found, strict=True))
    pooled = isotonic_pools(Blocks.joined(pools), 1)
    return Curves(pooled, smooth, Blocks.joined(outlines), (squares, loss), sizes)


def _summarise(smooth: Curve, _: int, blocks: Blocks) -> tuple[Blocks, Blocks, Any]:
    distance = distances(blocks[:], smooth.predicted, smooth.observed, np.empty(blocks.scores.size))
    return isotonic_pools(blocks, 1), outline_of(blocks, smooth), (*total_losses(*blocks), distance)


def _errors(smooth: Curve, rows: Shard) -> Shard:
    errors: Floats = np.interp(rows["p"], smooth.predicted, smooth.observed - smooth.predicted)
    return rows | {"p": np.abs(errors)}

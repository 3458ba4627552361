"""The losses of blocks, and the rising event rates that lose least."""

import numpy as np

from fastgof._kernels.elementary import log, log1p
from fastgof._kernels.jit import Floats, OutFloats, inline, kernel
from fastgof._kernels.lowess import Lines
from fastgof._kernels.stacks import Rows, sample_of


@inline
def _log_loss(p: float, hits: float, others: float) -> float:
    impossible = ((p == 0) & (hits > 0)) | ((p == 1) & (others > 0))
    return np.inf if impossible else -hits * log(p) - others * (log1p(-p) if p < 1 else 0.0)


@kernel(reorder=True)
def total_losses(p: Floats, events: Floats, trials: Floats) -> tuple[float, float]:
    """The squared error and the log loss, summed over blocks."""
    squares, loss = 0.0, 0.0
    for b in range(p.size):
        hits, others = events[b], trials[b] - events[b]
        squares += hits * (1 - p[b]) * (1 - p[b]) + others * p[b] * p[b]
        loss += _log_loss(p[b], hits, others)
    return squares, loss


@kernel(reorder=True)
def total_log_losses(rows: Rows) -> Floats:
    totals = np.empty(rows[3].size - 1)
    for s in range(totals.size):
        y, weights, p = sample_of(rows, s)
        loss = 0.0
        for i in range(p.size):
            weight = weights[i] if weights.size else 1.0
            loss += _log_loss(p[i], weight * y[i], weight - weight * y[i])
        totals[s] = loss
    return totals


@inline
def _pool_falls(blocks: Lines, out: tuple[OutFloats, OutFloats, OutFloats]) -> int:
    """Join each block to the one before, unless its rate is higher. Returns how many that leaves.

    No branch depends on the outcomes, which no processor could predict.
    """
    (p, events, trials), (ends, hits, sizes) = blocks, out
    count, last_hits, last_size, pooled_hits, pooled_size = 0, -1.0, 0.0, 0.0, 0.0
    for b in range(p.size):
        rises = events[b] * last_size > last_hits * trials[b]
        last_hits, last_size, stays = events[b], trials[b], 1.0 - rises
        pooled_hits, pooled_size = stays * pooled_hits + last_hits, stays * pooled_size + last_size
        count += rises
        at = np.uint64(count - 1)
        ends[at], hits[at], sizes[at] = p[b], pooled_hits, pooled_size
    return count


@kernel
def isotonic(p: Floats, events: Floats, trials: Floats) -> Lines:
    """Pool ascending blocks until their event rates rise: each pool's last p, events and trials.

    Pools of neighbouring runs of blocks can be pooled again, with the same result.
    """
    ends, hits, sizes = out = np.empty(p.size), np.empty(p.size), np.empty(p.size)
    left = _pool_falls((p, events, trials), out)
    for _ in range(3):
        left = _pool_falls((ends[:left], hits[:left], sizes[:left]), out)
    count, one = np.uint64(0), np.uint64(1)
    for b in range(left):
        pooled_hits, pooled_size = hits[b], sizes[b]
        while count and hits[count - one] * pooled_size >= pooled_hits * sizes[count - one]:
            count -= one
            pooled_hits += hits[count]
            pooled_size += sizes[count]
        ends[count], hits[count], sizes[count] = ends[b], pooled_hits, pooled_size
        count += one
    return ends[: np.int64(count)], hits[: np.int64(count)], sizes[: np.int64(count)]

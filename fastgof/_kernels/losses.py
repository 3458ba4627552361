"""The losses of blocks, and the rising event rates that lose least."""

import numpy as np

from fastgof._kernels.elementary import log, log1p
from fastgof._kernels.jit import Floats, inline, kernel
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


@kernel
def isotonic(p: Floats, events: Floats, trials: Floats) -> tuple[Floats, Floats, Floats]:
    """Pool ascending blocks until their event rates rise: each pool's last p, events and trials.

    Pools of neighbouring runs of blocks can be pooled again, with the same result.
    """
    ends, hits, sizes = np.empty(p.size), np.empty(p.size), np.empty(p.size)
    count, one = np.uint64(0), np.uint64(1)
    for b in range(p.size):
        pooled_hits, pooled_size = events[b], trials[b]
        while count and hits[count - one] * pooled_size >= pooled_hits * sizes[count - one]:
            count -= one
            pooled_hits += hits[count]
            pooled_size += sizes[count]
        ends[count], hits[count], sizes[count] = p[b], pooled_hits, pooled_size
        count += one
    return ends[: np.int64(count)], hits[: np.int64(count)], sizes[: np.int64(count)]

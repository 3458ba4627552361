"""From ranks to scores and back, among sorted blocks. Subjects are counted from 1."""

import numpy as np

from fastgof._kernels.jit import Floats, inline, kernel
from fastgof._kernels.sort import count_below

_STRIDE = 16  # a running total for every block would take longer to store than to add up again

# The blocks' scores and trials, and the trials up to the end of each stride.
Ranked = tuple[Floats, Floats, Floats]


@kernel(reorder=True)
def running_totals(trials: Floats) -> Floats:
    whole = trials.size // _STRIDE
    totals, total = np.empty(whole + (trials.size > whole * _STRIDE)), 0.0
    for run in range(whole):
        own = 0.0
        for i in range(_STRIDE):
            own += trials[np.uint64(run * _STRIDE + i)]
        totals[run] = total = total + own
    for b in range(whole * _STRIDE, trials.size):
        totals[whole] = total = total + trials[b]
    return totals


@inline
def score_at(ranked: Ranked, rank: float) -> float:
    scores, trials, totals = ranked
    run = count_below(totals, np.int64(0), totals.size - 1, rank)
    b, through = run * _STRIDE, totals[run - 1] if run else 0.0
    while b < scores.size - 1 and through + trials[b] < rank:
        b, through = b + 1, through + trials[b]
    return float(scores[b])


@inline
def rows_below(ranked: Ranked, bound: float) -> float:
    scores, trials, totals = ranked
    blocks = count_below(scores, np.int64(0), scores.size, bound)
    run = blocks // _STRIDE
    below = totals[run - 1] if run else 0.0
    for b in range(run * _STRIDE, blocks):
        below += trials[b]
    return float(below)

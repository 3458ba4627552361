"""A quick two-parameter logistic fit, for the thousands of small tables that a p-value draws.

The tables share their groups, and are fitted side by side, so that the loops over them vectorise.
"""

import math

import numpy as np

from fastgof._kernels.elementary import expit
from fastgof._kernels.jit import Floats, Matrix, OutFloats, OutMatrix, kernel
from fastgof._kernels.rules import pearson_term

_MAX_STEPS = 200


@kernel
def fit_lines(x: Floats, events: Matrix, trials: Floats, terms: int, tolerance: float) -> OutMatrix:
    """Fit logit P = a + b x to each column of `events`. Returns a line of a and a line of b.

    Each fit goes from (0, 1) until a step gains under `tolerance` in deviance. With one of the two
    `terms`, b stays at 1.
    """
    low = high = x[0]
    for j in range(x.size):
        low, high = x[j] if x[j] < low else low, x[j] if x[j] > high else high
    count, centre = events.shape[1], (low + high) / 2
    work, p, is_running = np.empty((7, count)), np.empty(count), np.empty(count, np.bool_)
    level, slope, v0, v1, v2, r0, r1 = work[0], work[1], work[2], work[3], work[4], work[5], work[6]
    for t in range(count):
        level[t], slope[t], is_running[t] = centre, 1.0, True
    for _ in range(_MAX_STEPS):
        for t in range(count):
            v0[t] = v1[t] = v2[t] = r0[t] = r1[t] = 0.0
        for j in range(x.size):
            z, size, own = x[j] - centre, trials[j], events[j]
            for t in range(count):
                p[t] = expit(level[t] + slope[t] * z)
            for t in range(count):
                v = size * p[t] * (1 - p[t])
                v0[t], v1[t], v2[t] = v0[t] + v, v1[t] + v * z, v2[t] + v * z * z
            for t in range(count):
                r = own[t] - size * p[t]
                r0[t], r1[t] = r0[t] + r, r1[t] + r * z
        running = 0
        for t in range(count):
            if terms == 1:
                v1[t], v2[t], r1[t] = 0.0, 1.0, 0.0
            determinant = v0[t] * v2[t] - v1[t] * v1[t]
            is_running[t] &= determinant > 1e-13 * v0[t] * v2[t]
            if is_running[t]:
                rise = (v2[t] * r0[t] - v1[t] * r1[t]) / determinant
                turn = (v0[t] * r1[t] - v1[t] * r0[t]) / determinant
                reach = abs(rise) + abs(turn) * (high - centre)
                # A step that moves no log-odds by more than this cannot lower the likelihood.
                damping = 1.0 if reach < 1.5 else math.log(1 + reach) / reach
                level[t], slope[t] = level[t] + damping * rise, slope[t] + damping * turn
                is_running[t] = not (rise * r0[t] + turn * r1[t] < tolerance or reach < 1e-10)
                running += is_running[t]
        if not running:
            break
    for t in range(count):
        level[t] -= slope[t] * centre
    return work[:2]


@kernel
def refitted_statistics(
    x: Floats, events: Matrix, trials: Floats, terms: int, statistics: OutFloats
) -> None:
    """Write each table's Pearson statistic about its own line."""
    lines = fit_lines(x, events, trials, terms, 1e-4)
    level, slope = lines[0], lines[1]
    for t in range(statistics.size):
        statistics[t] = 0.0
    for j in range(x.size):
        z, size, own = x[j], trials[j], events[j]
        for t in range(statistics.size):
            statistics[t] += pearson_term(size, own[t], size * expit(level[t] + slope[t] * z))

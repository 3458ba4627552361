"""Passes that regress outcomes on their scores' own log-odds. Scores of 0 or 1 are left out."""

from typing import NamedTuple

import numpy as np

from fastgof._kernels.elementary import log, logit
from fastgof._kernels.jit import Bytes, Floats, Matrix, OutCube, OutMatrix, kernel
from fastgof._kernels.links import LOGIT
from fastgof._kernels.logistic import BLOCK, add_block, new_sums
from fastgof._kernels.stacks import Field, Rows, sample_of, store


class LogOddsSums(NamedTuple):
    n: Field
    events: Field
    loglik: Field
    variance: Field  # the sum of v = p(1 - p)
    first: Field  # of v times the log-odds
    second: Field  # of v times their square
    miss: Field  # of y - p
    tilt: Field  # of y - p times the log-odds
    by_risk: Field  # of p times them
    by_safety: Field  # of 1 - p times them


@kernel(reorder=True)
def sum_log_odds(rows: Rows) -> OutMatrix:
    records = np.empty((10, rows[3].size - 1))
    for s in range(records.shape[1]):
        y, weights, p = sample_of(rows, s)
        n = events = loglik = variance = first = second = miss = tilt = px = qx = 0.0
        for i in range(p.size):
            weight = (weights[i] if weights.size else 1.0) * ((p[i] > 0) & (p[i] < 1))
            log_p, log_q, v = log(p[i]), log(1 - p[i]), weight * p[i] * (1 - p[i])
            n, events = n + weight, events + weight * y[i]
            loglik += weight * (log_p if y[i] else log_q)
            x, r = log_p - log_q, weight * (y[i] - p[i])
            variance, first, second = variance + v, first + v * x, second + v * x * x
            miss, tilt = miss + r, tilt + r * x
            px, qx = px + weight * p[i] * x, qx + weight * (1 - p[i]) * x
        sums = LogOddsSums(n, events, loglik, variance, first, second, miss, tilt, px, qx)
        store(records, s, sums)
    return records


@kernel
def accumulate_powers(
    rows: Rows, centres: Floats, scales: Floats, beta: Matrix, done: Bytes
) -> OutCube:
    """As `accumulate`, for powers of the standardised log-odds, with the log-odds as an offset."""
    sums, z = new_sums(len(beta), beta.shape[1])
    counts, eta = np.empty((2, BLOCK)), np.empty(BLOCK)
    for s in range(len(beta)):
        all_y, all_weights, all_p = sample_of(rows, s)
        centre, scale = centres[s], 1 / scales[s]
        for first in range(0, 0 if done[s] else all_p.size, BLOCK):
            y, weights, p = all_y[first:], all_weights[first:], all_p[first : first + BLOCK]
            left_out = 0
            for i in range(p.size):
                inside = (p[i] > 0) & (p[i] < 1)
                z[0, i], eta[i] = 1.0, logit(p[i]) if inside else centre
                left_out += not inside
            for power in range(1, beta.shape[1]):
                for i in range(p.size):
                    z[power, i] = z[power - 1, i] * (eta[i] - centre) * scale
            counted = left_out > 0 or weights.size > 0  # plain outcomes are quicker
            for i in range(p.size if counted else 0):
                counts[1, i] = (weights[i] if weights.size else 1.0) * ((p[i] > 0) & (p[i] < 1))
                counts[0, i] = counts[1, i] * y[i]
            add_block(LOGIT, z, (y, counts[: 2 * counted], eta), beta[s], 0, p.size, sums[s])
    return sums

"""Each row's influence on the measures that have a design-based variance."""

from typing import NamedTuple

import numpy as np

from fastgof._kernels.elementary import exp, expit, log, logit
from fastgof._kernels.jit import Floats, Matrix, OutCube, OutInts, OutMatrix, inline, kernel
from fastgof._kernels.rules import groups_of
from fastgof._kernels.stacks import Field, Rows, Tables, sample_of, table_of

_BLOCK = 256


@inline
def _log_odds(p: float) -> float:
    """0 for a score of 0 or 1, which the lines leave out."""
    return logit(p if (p > 0) & (p < 1) else 0.5)


@kernel
def slots_of(rows: Rows, tables: Tables) -> OutInts:
    """Each row's group in its own sample's table."""
    if rows[3].size == 2:
        return groups_of(sample_of(rows, 0)[2], table_of(tables, 0)[3][:-1])
    slots = np.empty(rows[3][-1] - rows[3][0], np.int64)
    for s in range(rows[3].size - 1):
        own, first = groups_of(sample_of(rows, s)[2], table_of(tables, s)[3][:-1]), rows[3][s]
        for i in range(own.size):
            slots[np.uint64(first - rows[3][0] + i)] = own[i]
    return slots


@kernel
def residuals(rows: Rows, with_log_odds: bool) -> OutMatrix:
    """y - p and, if wanted, its product with the log-odds."""
    y, _, p, _ = rows
    if not with_log_odds:
        values = np.empty((p.size, 1))
        line = values.reshape(p.size)
        for i in range(p.size):
            line[i] = y[i] - p[i]
        return values
    values = np.empty((p.size, 2))
    line = values.reshape(2 * p.size)
    for i in range(p.size):
        line[2 * i], line[2 * i + 1] = y[i] - p[i], (y[i] - p[i]) * _log_odds(p[i])
    return values


@kernel
def sum_variances(rows: Rows, tables: Tables, width: int) -> OutCube:
    """For each sample and group, the sums of v = p(1 - p), vx and vx^2, for log-odds x."""
    sums, slots = np.zeros((rows[3].size - 1, width, 3)), slots_of(rows, tables)
    for s in range(len(sums)):
        (_, weights, p), own = sample_of(rows, s), slots[rows[3][s] - rows[3][0] :]
        x = np.empty(p.size)
        for i in range(p.size):  # apart from the adding, so that it vectorises
            x[i] = _log_odds(p[i])
        for i in range(p.size):
            v, group = (weights[i] if weights.size else 1.0) * p[i] * (1 - p[i]), np.uint64(own[i])
            sums[s, group, 0] += v
            sums[s, group, 1] += v * x[i]
            sums[s, group, 2] += v * x[i] * x[i]
    return sums


@kernel
def about_class_means(rows: Rows, hit_means: Floats, other_means: Floats) -> OutMatrix:
    """Each score less the mean for its outcome."""
    values = np.empty((rows[2].size, 1))
    for s in range(hit_means.size):
        (y, _, p), out = sample_of(rows, s), values.reshape(values.size)[rows[3][s] :]
        of_hits, of_others = hit_means[s], other_means[s]
        for i in range(p.size):
            out[i] = p[i] - (of_hits if y[i] else of_others)
    return values


class Fitted(NamedTuple):
    """A sample's estimates. Its line adds `level` + `tilt` x to the log-odds x."""

    oe_ratio: Field
    shift: Field
    level: Field
    tilt: Field
    brier: Field
    log_loss: Field
    centre: Field  # the mean x, by the line's information
    lever: Field  # the variance of x by the same


CALIBRATION = ("oe_ratio", "in_the_large", "intercept", "slope", "brier", "log_loss")


@kernel
def on_calibration(rows: Rows, fitted: Matrix) -> OutMatrix:
    """A value for each of `CALIBRATION`, up to a factor for each sample."""
    values, lines = np.empty((rows[2].size, 6)), np.empty((6, _BLOCK))
    for s in range(len(fitted)):
        oe_ratio, shift, level, tilt, brier, log_loss, centre, lever = fitted[s]
        odds = exp(shift)
        for start in range(rows[3][s], rows[3][s + 1], _BLOCK):
            y, p = rows[0][start:], rows[2][start : min(start + _BLOCK, rows[3][s + 1])]
            for i in range(p.size):  # into lines first, as that vectorises
                inside, log_p, log_q = (p[i] > 0) & (p[i] < 1), log(p[i]), log(1 - p[i])
                x = log_p - log_q if inside else 0.0
                off_line = inside * (y[i] - expit(x + level + tilt * x))
                on_slope = off_line * (x - centre) * (1 / lever)
                lines[2, i], lines[3, i] = off_line - centre * on_slope, on_slope
                lines[5, i] = -(log_p if y[i] else log_q) - log_loss
            for i in range(p.size):
                shifted = odds * p[i] / (odds * p[i] + (1 - p[i]))
                lines[0, i], lines[4, i] = y[i] - oe_ratio * p[i], (y[i] - p[i]) ** 2 - brier
                lines[1, i] = (y[i] - shifted) * ((p[i] > 0) & (p[i] < 1))
            for i in range(p.size):
                for a in range(6):
                    values[np.uint64(start + i), a] = lines[a, i]
    return values

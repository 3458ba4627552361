"""What a fitted model says of each row: its covariate pattern, leverage and residuals."""

import math
from typing import NamedTuple

import numpy as np

from fastgof._kernels.elementary import log
from fastgof._kernels.instructions import bits_of
from fastgof._kernels.jit import (
    Floats,
    Ints,
    Matrix,
    OutFloats,
    OutIndexes,
    OutInts,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.logistic import (
    BLOCK,
    Design,
    Response,
    combine,
    load_block,
    new_scratch,
    odds_and_chances,
    predict_log_odds,
)
from fastgof._kernels.random import random_bits
from fastgof._kernels.rules import ADEQUATE_COUNT
from fastgof._kernels.stacks import Field, store


@inline
def _stir(digests: OutInts, column: Floats) -> None:
    for i in range(digests.size):
        digests[i] = np.int64(random_bits(np.uint64(digests[i]), bits_of(column[i] + 0.0)))


@kernel
def hash_rows(columns: Matrix, offset: Floats, start: int, digests: OutInts) -> None:
    """Write a hash of each row from `start` on, as many as `digests` holds."""
    for i in range(digests.size):
        digests[i] = 0
    for c in range(columns.shape[0]):
        _stir(digests, columns[c][start:])
    if offset.size:
        _stir(digests, offset[start:])


@kernel
def link_rows(
    design: tuple[Matrix, Floats],
    bounds: Ints,
    span: tuple[int, int],
    links: OutInts,
    seen: OutIndexes,
) -> None:
    """Replace each row's hash in `links` by the first row of its sample that equals it.

    `design` is the columns and the offset. `seen` is a hash table of rows, counted from 1, that
    starts as zeros; its size is a power of two. Call this for successive spans of rows.
    """
    (columns, offset), mask, s = design, np.uint64(seen.size - 1), 0
    for row in range(span[0], span[1]):
        while row >= bounds[s + 1]:
            s += 1
        at = np.uint64(links[row]) & mask
        while True:
            other = np.int64(seen[at]) - 1
            if other < bounds[s]:  # empty, or left by an earlier sample
                seen[at], links[row] = row + 1, row
                break
            same, c = offset.size == 0 or offset[row] == offset[other], 0
            while same and c < columns.shape[0]:
                same, c = columns[c, row] == columns[c, other], c + 1
            if same:
                links[row] = other
                break
            at = (at + np.uint64(1)) & mask


@kernel
def pool_counts(response: Response, links: Ints, pooled: OutMatrix) -> None:
    """Add each row's events and trials to those of the row that it is linked to."""
    y, counts, _ = response
    for row in range(links.size):
        first = np.uint64(links[row])
        pooled[0, first] += counts[0, row] if counts.size else y[row]
        pooled[1, first] += counts[1, row] if counts.size else 1.0


@kernel
def log_odds_variances(design: Design, root: Matrix, start: int, out: OutFloats) -> None:
    """Write |root z|^2 for the rows from `start` on. `root` is lower triangular."""
    k = root.shape[0]
    z, part, no_offset = new_scratch(k), np.empty(BLOCK), np.empty(0)
    for done in range(0, out.size, BLOCK):
        block = out[done : done + BLOCK]
        load_block(design, start + done, block.size, z)
        for i in range(block.size):
            block[i] = 0.0
        for a in range(k):
            combine(z, root[a][: a + 1], no_offset, part[: block.size])
            for i in range(block.size):
                block[i] += part[i] * part[i]


@inline
def _misfit(events: float, trials: float, eta: float) -> tuple[float, float, float, float]:
    """A row's expected events and non-events, its residual, and half of its deviance."""
    _, p, q = odds_and_chances(eta)
    others = trials - events
    loss = events * log(events / (trials * p)) + others * log(others / (trials * q))
    return trials * p, trials * q, events * q - others * p, loss if loss > 0 else 0.0


@kernel
def residuals(
    events: Floats, trials: Floats, eta: Floats, out: tuple[OutFloats, OutFloats, OutFloats]
) -> None:
    """Write each row's variance mp(1 - p), and its Pearson and deviance residuals."""
    variance, pearson, deviance = out
    for i in range(eta.size):
        m = trials[i]
        hits, others, miss, loss = _misfit(events[i], m, eta[i])
        variance[i] = hits * others / m if m else 0.0
        pearson[i] = miss / math.sqrt(hits * others / m) if m else 0.0
        deviance[i] = math.copysign(math.sqrt(2 * loss), miss) if m else 0.0


class PatternSums(NamedTuple):
    patterns: Field
    pearson: Field
    deviance: Field
    under_one: Field  # how many expected counts, of events or of non-events
    inadequate: Field  # how many are too small for chi-square
    per_expected: Field  # the sum of their reciprocals
    per_trial: Field  # the sum of the reciprocals of the trials
    cubes: Field  # of standardised residuals, each times its count's skewness


@kernel(reorder=True)
def sum_patterns(design: Design, response: Response, bounds: Ints, beta: Matrix) -> OutMatrix:
    """For samples whose rows are counts, none of them empty."""
    (_, counts, offset), records = response, np.empty((8, len(beta)))
    for s in range(len(beta)):
        events, trials = counts[0][bounds[s] :], counts[1][bounds[s] :]
        eta = np.empty(bounds[s + 1] - bounds[s])
        predict_log_odds(design, offset, beta[s], bounds[s], eta)
        pearson = deviance = under_one = inadequate = per_expected = per_trial = cubes = 0.0
        for i in range(eta.size):
            hits, others, miss, loss = _misfit(events[i], trials[i], eta[i])
            inverse = 1 / hits + 1 / others
            pearson += miss * miss * inverse
            deviance += 2 * loss
            under_one += (hits < 1) + (others < 1)
            inadequate += (hits < ADEQUATE_COUNT) + (others < ADEQUATE_COUNT)
            per_expected += inverse
            per_trial += 1 / trials[i]
            cubes += miss * (miss * inverse) * (miss * inverse) * (others - hits) / trials[i]
        sums = pearson, deviance, under_one, inadequate, per_expected, per_trial, cubes
        store(records, s, PatternSums(float(eta.size), *sums))
    return records

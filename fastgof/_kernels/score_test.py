"""The score test for columns added to a fitted model, which several tests of fit come down to."""

import math
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from fastgof._kernels.elementary import clamp, exp, expit, expit_into
from fastgof._kernels.jit import (
    Bytes,
    Cube,
    Floats,
    Ints,
    Matrix,
    OutBytes,
    OutCube,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.links import link_terms, to_log_odds
from fastgof._kernels.logistic import (
    BLOCK,
    Design,
    Response,
    add_block,
    combine,
    load_block,
    new_scratch,
    new_sums,
    weigh_block,
)
from fastgof._kernels.rules import groups_of
from fastgof._kernels.stacks import Field, Tables, store, table_of

_RANK_TOLERANCE = 1e-10  # of a column's sum of squares, left over after the others


class Extra(IntEnum):
    """Columns to add to a model, made from its own and from its linear predictor."""

    SQUARE = auto()  # of the linear predictor
    TAILS = auto()  # the same on each side of 0
    LEAN = auto()  # 1 - 2p
    DIAGONAL = auto()  # (1 - 2p) x^2 for each of the model's columns
    PAIRS = auto()  # (1 - 2p) times each product of two
    PER_SUBJECT = auto()  # (1 - 2p) / (p (1 - p))
    PER_PATTERN = auto()  # the same over the row's trials


@inline
def _fill(kind: int, design: Design, counts: Matrix, first: int, eta: Floats, z: OutMatrix) -> None:
    """Write the extra columns below the model's in `z`. Its last line is scratch."""
    (columns, centre, basis, link), rows = design, eta.size
    k, lean = len(basis), z[len(z) - 1]
    if kind <= Extra.TAILS:
        for i in range(rows):
            upper = kind == Extra.SQUARE or eta[i] > 0
            z[k, i], z[k + 1, i] = eta[i] * eta[i] * upper, eta[i] * eta[i] * (not upper)
        return
    if link:  # a covariate's score is not its sum with y - p, but with that times s / (pq)
        for i in range(rows):
            log_p, log_q, up, down, _ = link_terms(link, eta[i])
            odds = math.exp(clamp(log_p - log_q, -200.0, 200.0))
            value = 1 / odds - odds if kind >= Extra.PER_SUBJECT else (1 - odds) / (1 + odds)
            z[k, i] = value / (up + down)
    elif kind >= Extra.PER_SUBJECT:
        for i in range(rows):
            odds = exp(clamp(eta[i], -200.0, 200.0))
            z[k, i] = 1 / odds - odds
    else:
        for i in range(rows):
            z[k, i] = lean[i] = 1 - 2 * expit(eta[i])
    for i in range(rows if kind == Extra.PER_PATTERN else 0):
        z[k, i] /= counts[1, np.uint64(first + i)]
    for a in range(k if kind == Extra.PAIRS else 0):
        for b in range(a + 1):
            for i in range(rows):
                z[k + a * (a + 1) // 2 + b, i] = lean[i] * z[a, i] * z[b, i]
    for a in range(k if kind == Extra.DIAGONAL else 0):
        c = len(columns) - 1
        while c >= 0 and basis[a, c + 1] == 0:  # the working column's own covariate is its last
            c -= 1
        # x^2 less a constant, which the intercept's column supplies, loses no digits far from 0.
        for i in range(rows if c >= 0 else 0):
            x = columns[c, np.uint64(first + i)]
            z[k + a, i] = lean[i] * (x - centre[c]) * (x + centre[c])


@kernel
def accumulate_extended(
    design: Design,
    response: Response,
    bounds: Ints,
    fitted: Matrix,
    kind: int,
    beta: Matrix,
    done: Bytes,
) -> OutCube:
    """As `accumulate`, with the extra columns that the `fitted` coefficients give."""
    (sums, scratch), eta = new_sums(len(beta), beta.shape[1]), np.empty(BLOCK)
    for s in range(len(beta)):
        for first in range(bounds[s], 0 if done[s] else bounds[s + 1], BLOCK):
            rows = min(BLOCK, bounds[s + 1] - first)
            load_block(design, first, rows, scratch)
            combine(scratch, fitted[s], response[2][first:], eta[:rows])
            _fill(kind, design, response[1], first, eta[:rows], scratch)
            add_block(design[3], scratch, response, beta[s], first, rows, sums[s])
    return sums


class ScoreTest(NamedTuple):
    statistic: Field
    df: Field
    # Of the first extra column, once the model's own are allowed for:
    score: Field
    variance: Field


@kernel(reorder=True)
def _score_test(sums: Matrix, k: int, real: OutBytes, records: OutMatrix, s: int) -> None:
    """Cholesky's factor: the model's k columns in turn, then each time the least explained."""
    width = len(sums) - 1
    factor, left = np.empty((width + 1, width)), np.empty(width + 1)
    for a in range(width + 1):
        left[a] = sums[a, a]
    statistic = df = score = variance = 0.0
    for step in range(width):
        if step == k:
            score, variance = sums[width, k], left[k]
            for c in range(k):
                score -= factor[width, c] * factor[k, c]
        pivot, share = step, 1.0 if step < k else _RANK_TOLERANCE
        for a in range(k, width if step >= k else k):
            if left[a] > share * sums[a, a]:
                pivot, share = a, left[a] / sums[a, a]
        if share == _RANK_TOLERANCE:
            break
        root = math.sqrt(left[pivot])
        for a in range(width + 1):
            rest = sums[a, pivot] if a > pivot else sums[pivot, a]
            for c in range(step):
                rest -= factor[a, c] * factor[pivot, c]
            factor[a, step] = rest / root
            left[a] -= factor[a, step] * factor[a, step]
        left[pivot] = 0.0
        if step >= k:
            real[pivot - k] = 1
            statistic, df = statistic + factor[width, step] * factor[width, step], df + 1
    store(records, s, ScoreTest(statistic, df, score, variance))


@kernel
def score_tests(sums: Cube, k: int, real: OutBytes) -> OutMatrix:
    """Test each sample's columns after the first k. Marks those that add to the rank in `real`."""
    records, extra = np.empty((4, len(sums))), sums.shape[1] - 1 - k
    for s in range(len(sums)):
        _score_test(sums[s], k, real[s * extra :], records, s)
    return records


@kernel
def sum_by_group(
    design: Design, response: Response, bounds: Ints, beta: Matrix, tables: Tables, codes: Ints
) -> OutMatrix:
    """A line per group: its sums of v times each working column, of v, of scores and of mp(1 - p).

    v is a row's information, which under the logit is mp(1 - p) too.
    A row's group is given by its code or, if there are none, by its sample's cuts.
    """
    k = beta.shape[1]
    sums, z = np.zeros((tables[0].shape[1], k + 3)), new_scratch(k + 4)
    for s in range(len(beta)):
        cuts, own = table_of(tables, s)[3][:-1], sums[tables[1][s, 0] :]
        for first in range(bounds[s], bounds[s + 1], BLOCK):
            rows = min(BLOCK, bounds[s + 1] - first)
            eta, p = z[k + 2][:rows], z[k + 3][:rows]
            load_block(design, first, rows, z)
            combine(z, beta[s], response[2][first:], eta)
            weigh_block(design[3], response, first, eta, z[k + 1], z[k])
            to_log_odds(design[3], eta)
            expit_into(eta, p)
            members = codes[first:] if codes.size else groups_of(p, cuts)
            for i in range(rows):
                group = np.uint64(members[i])
                for a in range(k + 2):
                    own[group, a] += z[a, i] * (z[k, i] if a < k else 1.0)
                trials = response[1][1, first + i] if response[1].size else 1.0
                own[group, k + 2] += trials * p[i] * (1 - p[i])
    return sums


@kernel
def score_tests_of_groups(own: Cube, by_group: Matrix, tables: Tables) -> OutMatrix:
    """Test the groups' indicators, given the models' `own` sums and those of `sum_by_group`."""
    records, k = np.empty((4, len(own))), own.shape[1] - 1
    for s in range(len(own)):
        groups = by_group[tables[1][s, 0] : tables[1][s, 1]]
        width = k + len(groups)
        sums = np.zeros((width + 1, width + 1))
        for a in range(k):
            for b in range(a + 1):
                sums[a, b] = own[s, a, b]
            sums[width, a] = own[s, k, a]
        for j in range(len(groups)):
            for a in range(k):
                sums[k + j, a] = groups[j, a]
            sums[k + j, k + j], sums[width, k + j] = groups[j, k], groups[j, k + 1]
        _score_test(sums, k, np.empty(len(groups), np.uint8), records, s)
    return records

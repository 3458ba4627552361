"""One pass of a logistic model over its rows, a cache-sized block at a time."""

import math

import numpy as np

from fastgof._kernels.elementary import exp, expit_in_place, log1p
from fastgof._kernels.instructions import multiply_add
from fastgof._kernels.jit import (
    Bytes,
    Floats,
    Ints,
    Matrix,
    OutCube,
    OutFloats,
    OutMatrix,
    inline,
    kernel,
)
from fastgof._kernels.links import OBSERVED, link_terms, to_log_odds

BLOCK = 256
WIDTH = BLOCK + 8  # of scratch lines; a power of two would make them compete for cache sets

# The covariates (a line per column), their centres, a basis and a link. Working column a is
# basis[a, 0] + sum over c of basis[a, c + 1] * (columns[c] - centre[c]). So the basis supplies the
# intercept, rescales, drops or mixes columns, and no second copy of the data is made.
Design = tuple[Matrix, Floats, Matrix, int]
# 0/1 outcomes; or in their place a line of events and a line of trials; and offsets, if any.
Response = tuple[Bytes, Matrix, Floats]


@kernel
def new_scratch(lines: int) -> OutMatrix:
    """Lines of a block's length that start on cache lines, which suits the widest vectors."""
    room = np.empty(lines * WIDTH + 8)
    skip = -np.int64(room.ctypes.data >> 3) & 7
    return room[skip : skip + lines * WIDTH].reshape(lines, WIDTH)


@kernel
def load_block(design: Design, start: int, rows: int, z: OutMatrix) -> None:
    """Write the working columns of `rows` rows into the first lines of `z`."""
    columns, centre, basis, _ = design
    first = np.uint64(start)
    for a in range(basis.shape[0]):
        constant, written = basis[a, 0], False
        for c in range(columns.shape[0]):
            factor, middle = basis[a, c + 1], centre[c]
            if factor != 0:
                for i in range(rows):
                    so_far = z[a, i] if written else constant
                    z[a, i] = multiply_add(
                        columns[c, first + np.uint64(i)] - middle, factor, so_far
                    )
                written = True
        if not written:
            for i in range(rows):
                z[a, i] = constant


@kernel
def combine(z: Matrix, beta: Floats, offset: Floats, eta: OutFloats) -> None:
    """eta = offset + beta'z, in one fixed order, so that equal rows get equal bits."""
    for i in range(eta.size):
        eta[i] = offset[i] if offset.size else 0.0
    for a in range(beta.size):
        coefficient = beta[a]
        for i in range(eta.size):
            eta[i] = multiply_add(z[a, i], coefficient, eta[i])


@kernel
def combine_rows(
    design: Design, offset: Floats, beta: Floats, start: int, z: OutMatrix, eta: OutFloats
) -> None:
    """Write the log-odds, under any link, of the rows from `start` on, as many as `eta` holds."""
    for done in range(0, eta.size, BLOCK):
        block = eta[done : done + BLOCK]
        load_block(design, start + done, block.size, z)
        combine(z, beta, offset[start + done :], block)
    to_log_odds(design[3], eta)


@kernel
def predict_log_odds(
    design: Design, offset: Floats, beta: Floats, start: int, eta: OutFloats
) -> None:
    combine_rows(design, offset, beta, start, new_scratch(beta.size), eta)


@inline
def odds_and_chances(eta: float) -> tuple[float, float, float]:
    """The odds of the less likely outcome, then p and 1 - p, each accurate however small."""
    odds = exp(-abs(eta))
    likelier = 1.0 / (1.0 + odds)
    if eta >= 0:
        return odds, likelier, odds * likelier
    return odds, odds * likelier, likelier


@kernel(reorder=True)
def weigh_block(
    link: int, response: Response, start: int, eta: Floats, residual: OutFloats, variance: OutFloats
) -> float:
    """Write each row's score and information for `eta`, and return the block's log-likelihood.

    Under the logit, those are y - mp and mp(1 - p).
    """
    y, counts, _ = response
    first, loglik = np.uint64(start), 0.0
    if link & ~OBSERVED:
        for i in range(eta.size):
            events = counts[0, start + i] if counts.size else np.float64(y[start + i])
            others = (counts[1, start + i] if counts.size else 1.0) - events
            log_p, log_q, up, down, bend = link_terms(link, eta[i])
            residual[i], variance[i] = events * up - others * down, (events + others) * up * down
            if link & OBSERVED:
                variance[i] = events * up * up + others * down * down - residual[i] * bend
            loglik += events * log_p + others * log_q
        return loglik
    if counts.size:
        for i in range(eta.size):
            events, trials = counts[0, first + np.uint64(i)], counts[1, first + np.uint64(i)]
            odds, p, q = odds_and_chances(eta[i])
            residual[i], variance[i] = events * q - (trials - events) * p, trials * p * q
            unlikely = trials - events if eta[i] >= 0 else events
            loglik -= unlikely * abs(eta[i]) + trials * log1p(odds)
        return loglik
    product = 1.0  # of factors up to 2, so a block needs one logarithm and cannot overflow
    for i in range(eta.size):
        event = y[first + np.uint64(i)] != 0
        odds, p, q = odds_and_chances(eta[i])
        residual[i], variance[i] = q if event else -p, p * q
        loglik -= 0.0 if event == (eta[i] >= 0) else abs(eta[i])
        product *= 1.0 + odds
    return loglik - math.log(product)


@kernel(reorder=True)
def add_products(left: Matrix, right: Matrix, rows: int, sums: OutMatrix) -> None:
    """Add left[a] . right[b], over `rows` entries, to sums[a, b] for every b <= a.

    Tiles of three by four keep twelve running sums in registers.
    """
    last_a, last_b = left.shape[0] - 1, right.shape[0] - 1
    for a in range(0, last_a + 1, 3):
        a1, a2 = min(a + 1, last_a), min(a + 2, last_a)
        for b in range(0, min(a2, last_b) + 1, 4):
            b1, b2, b3 = min(b + 1, last_b), min(b + 2, last_b), min(b + 3, last_b)
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = u0 = u1 = u2 = u3 = 0.0
            for i in range(rows):
                s, t, u = left[a, i], left[a1, i], left[a2, i]
                s0, t0, u0 = s0 + s * right[b, i], t0 + t * right[b, i], u0 + u * right[b, i]
                s1, t1, u1 = s1 + s * right[b1, i], t1 + t * right[b1, i], u1 + u * right[b1, i]
                s2, t2, u2 = s2 + s * right[b2, i], t2 + t * right[b2, i], u2 + u * right[b2, i]
                s3, t3, u3 = s3 + s * right[b3, i], t3 + t * right[b3, i], u3 + u * right[b3, i]
            tile = (s0, s1, s2, s3, t0, t1, t2, t3, u0, u1, u2, u3)
            for down in range(a2 - a + 1):
                for across in range(min(b3, a + down) - b + 1):
                    sums[a + down, b + across] += tile[4 * down + across]


@inline
def new_sums(count: int, k: int) -> tuple[OutCube, OutMatrix]:
    """Zeros for the sums of `count` samples, and the scratch that `add_block` works in.

    With k coefficients, a sample's sums hold the information in the lower triangle of [:k, :k], the
    score in [k, :k] and the log-likelihood in [k, k].
    """
    sums = np.empty(count * (k + 1) * (k + 1))
    for i in range(sums.size):
        sums[i] = 0.0
    return sums.reshape(count, k + 1, k + 1), new_scratch(2 * k + 3)


@kernel
def add_block(
    link: int,
    scratch: OutMatrix,
    response: Response,
    beta: Floats,
    first: int,
    rows: int,
    sums: OutMatrix,
) -> None:
    """Add a block of rows from `first` on, whose working columns are the first lines of scratch."""
    k = beta.size
    z, weighted, variance = scratch[:k], scratch[k : 2 * k + 1], scratch[2 * k + 1]
    eta = scratch[2 * k + 2][:rows]
    combine(z, beta, response[2][first:], eta)
    sums[k, k] += weigh_block(link, response, first, eta, weighted[k], variance)
    for a in range(k):
        for i in range(rows):
            weighted[a, i] = variance[i] * z[a, i]
    add_products(weighted, z, rows, sums)


@kernel
def add_rows(
    design: Design,
    response: Response,
    beta: Floats,
    rows: tuple[int, int, int],
    scratch: OutMatrix,
    sums: OutMatrix,
) -> None:
    """Add the rows from a start to a stop, reading one block in so many."""
    start, stop, thinning = rows
    for first in range(start, stop, BLOCK * thinning):
        size = BLOCK if first + BLOCK < stop else stop - first
        load_block(design, first, size, scratch)
        add_block(design[3], scratch, response, beta, first, size, sums)


@kernel
def accumulate(
    design: Design, response: Response, bounds: Ints, beta: Matrix, done: Bytes, thinning: int
) -> OutCube:
    """The sums of each sample that is not `done`. Only one block in `thinning` is read."""
    sums, scratch = new_sums(len(beta), beta.shape[1])
    for s in range(len(beta)):
        if not done[s]:
            add_rows(
                design, response, beta[s], (bounds[s], bounds[s + 1], thinning), scratch, sums[s]
            )
    return sums


@kernel
def predict_samples(
    design: Design, offset: Floats, bounds: Ints, beta: Matrix, p: OutFloats
) -> None:
    """Write each sample's probabilities under its own coefficients."""
    z = new_scratch(beta.shape[1])
    for s in range(len(beta)):
        combine_rows(design, offset, beta[s], bounds[s], z, p[bounds[s] : bounds[s + 1]])
    expit_in_place(p)


@kernel(reorder=True)
def accumulate_score(predictor: Design, response: Response, start: int, stop: int) -> OutFloats:
    """The log-likelihood, then the residuals' products with 1 and with each centred covariate.

    `predictor` has one working column: the linear predictor, less any offset.
    """
    columns, centre, _, link = predictor
    sums, z, one = np.zeros(centre.size + 2), new_scratch(4), np.ones(1)
    for first in range(start, stop, BLOCK):
        rows = min(BLOCK, stop - first)
        load_block(predictor, first, rows, z)
        combine(z, one, response[2][first:], z[1][:rows])
        sums[0] += weigh_block(link, response, first, z[1][:rows], z[2], z[3])
        for c in range(-1, centre.size):
            total = 0.0
            for i in range(rows):
                total += z[2, i] * (columns[c, np.uint64(first + i)] - centre[c] if c >= 0 else 1.0)
            sums[c + 2] += total
    return sums

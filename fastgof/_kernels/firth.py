"""The sums of a Newton step on Firth's penalised likelihood."""

import math

import numpy as np

from fastgof._kernels.instructions import multiply_add
from fastgof._kernels.jit import Bytes, Cube, Ints, Matrix, OutCube, kernel
from fastgof._kernels.links import LOGIT
from fastgof._kernels.logistic import (
    BLOCK,
    Design,
    Response,
    add_block,
    combine,
    load_block,
    new_sums,
    weigh_block,
)
from fastgof._kernels.newton import cholesky


@kernel
def penalise(sums: OutCube, done: Bytes) -> None:
    """Factor each information, and add half its log-determinant to the log-likelihood."""
    k = sums.shape[1] - 1
    for s in range(len(sums)):
        if done[s] or not cholesky(sums[s], k, 1e-15):
            sums[s, k, k] = -math.inf
            continue
        for a in range(k):
            sums[s, k, k] += math.log(sums[s, a, a])


@kernel
def accumulate_padded(
    design: Design, response: Response, bounds: Ints, beta: Matrix, penalised: Cube
) -> OutCube:
    """As `accumulate`, once each row has gained its leverage in trials, half of them events.

    That score is the penalised one. Samples with no `penalised` likelihood are passed over.
    """
    (y, counts, offset), k = response, beta.shape[1]
    (sums, scratch), padded = new_sums(len(beta), k), np.empty((2, BLOCK))
    z, solved, variance, squares = scratch[:k], scratch[k:], scratch[2 * k], scratch[2 * k + 1]
    for s in range(len(beta)):
        root, stop = penalised[s], bounds[s + 1]
        for first in range(bounds[s], stop if root[k, k] > -math.inf else 0, BLOCK):
            rows = min(BLOCK, stop - first)
            load_block(design, first, rows, z)
            eta = scratch[2 * k + 2][:rows]
            combine(z, beta[s], offset[first:], eta)
            weigh_block(LOGIT, response, first, eta, squares, variance)
            for i in range(rows):
                squares[i] = 0.0
            for a in range(k):  # forward substitution, for all the rows at once
                combine(solved, root[a][:a], offset[:0], eta)
                inverse = 1 / root[a, a]
                for i in range(rows):
                    part = (z[a, i] - eta[i]) * inverse
                    solved[a, i], squares[i] = part, multiply_add(part, part, squares[i])
            for i in range(rows):
                row, leverage = np.uint64(first + i), variance[i] * squares[i]
                padded[0, i] = (counts[0, row] if counts.size else y[row]) + leverage / 2
                padded[1, i] = (counts[1, row] if counts.size else 1.0) + leverage
            add_block(LOGIT, scratch, (y, padded, offset[first:]), beta[s], 0, rows, sums[s])
    return sums

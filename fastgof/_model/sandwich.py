"""The design-based covariance of a fit's coefficients."""

import numpy as np

from fastgof._data.checked_rows import CheckedRows
from fastgof._data.columns import NO_FLOATS
from fastgof._data.sampling import NO_UNITS, Sampling
from fastgof._engine.large import stack_of
from fastgof._engine.stack import SmallStack, Stack
from fastgof._engine.variance import Piece, variance
from fastgof._kernels.jit import Cube, Floats, Matrix, OutMatrix, kernel
from fastgof._kernels.logistic import BLOCK, Design, combine, load_block, new_scratch, weigh_block
from fastgof._kernels.stacks import Rows
from fastgof._kernels.variance import Influence
from fastgof._model.fits import Fits


def sandwich_roots(fits: Fits, sampling: Sampling) -> Cube:
    """For each sample, a lower triangle R such that R'R is the covariance."""
    if not fits.rank:
        return np.empty((fits.count, 0, 0))
    return roots_of(score_variance(fits, sampling), inverse_information(fits))


def score_variance(fits: Fits, sampling: Sampling, scales: Floats = NO_FLOATS) -> Cube:
    """That of the total score, with each row's times any `scales`."""
    design, offset, beta = fits.problem.design, fits.problem.offset, fits.beta
    scales = scales if fits.problem.y.size else np.tile(scales, 2)

    def influence(piece: Piece) -> Influence:
        values = _scores(design, offset, beta, piece.rows, piece.at.start)
        if scales.size:
            values *= scales[piece.at, None]
        return NO_UNITS, values

    return variance(_stack(fits, sampling), influence, fits.rank).cov


def roots_of(middle: Cube, outer: Cube) -> Cube:
    """The `lower_root` of outer' middle outer, where `middle` may be singular."""
    values, vectors = np.linalg.eigh(middle)
    return lower_root(np.sqrt(values.clip(0))[..., None] * vectors.swapaxes(1, 2) @ outer)


def inverse_information(fits: Fits) -> Cube:
    lower = fits.sums()[:, :-1, :-1]
    return np.asarray(np.linalg.inv(lower + np.tril(lower, -1).swapaxes(1, 2)), np.float64)


def lower_root(root: Matrix) -> Matrix:
    """The same covariance's root as a lower triangle, which the kernels take."""
    return np.flip(np.linalg.qr(root[..., ::-1])[1], (-2, -1)).copy()


def _stack(fits: Fits, sampling: Sampling) -> Stack:
    """The fits' outcomes and weights. One fit's rows of counts are their events, then the rest."""
    y, (events, weights), stack = fits.problem.y, fits.problem.counts, None
    if not y.size:
        y, sampling = np.repeat(np.array([1, 0], np.uint8), events.size), sampling.twice()
        weights = np.concatenate([events, weights - events])
    unread = np.zeros(y.size)
    if fits.count == 1:
        stack = stack_of(CheckedRows.of_rows(y, weights, unread, fits.problem.threads))
    stack = stack or SmallStack((y, weights, unread, fits.bounds))
    stack.sampling = sampling
    return stack


@kernel
def _scores(design: Design, offset: Floats, beta: Matrix, rows: Rows, first: int) -> OutMatrix:
    """A subject's score in each row. The rows start at the design's `first`, and may wrap round."""
    (y, _, _, bounds), k, size = rows, beta.shape[1], design[0].shape[1]
    values, z, response = np.empty((y.size, k)), new_scratch(k + 3), (y, np.empty((2, 0)), offset)
    for s in range(len(beta)):
        start = bounds[s]
        while start < bounds[s + 1]:
            at = (first + start) % size
            count = min(BLOCK, bounds[s + 1] - start, size - at)
            load_block(design, at, count, z)
            combine(z, beta[s], offset[at:], z[k][:count])
            weigh_block(design[3], response, start, z[k][:count], z[k + 1], z[k + 2])
            for i in range(count):
                for a in range(k):
                    values[np.uint64(start + i), a] = z[a, i] * z[k + 1, i]
            start += count
    return values

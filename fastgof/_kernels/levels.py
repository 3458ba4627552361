"""One pass of a model whose large factors are codes: their part of the sums is a sum by level."""

import numpy as np

from fastgof._kernels.jit import Floats, IntMatrix, Ints, OutMatrix, kernel
from fastgof._kernels.logistic import BLOCK, Design, Response, add_block, load_block, new_scratch


@kernel
def accumulate_levels(
    design: Design,
    response: Response,
    bounds: Ints,
    beta: Floats,
    codes: IntMatrix,
    effects: Floats,
    sums: OutMatrix,
    by_level: OutMatrix,
) -> None:
    """Add some rows to the `sums` of the other columns, as `accumulate` does, and to `by_level`.

    Each line of `codes` is a factor, whose codes index `effects` and `by_level`. A level's line has
    its information with each of the k columns, its score, its own information, and then that with
    each level of the factors before its own.
    """
    (y, counts, offset), k = response, beta.size
    scratch, shift, own = new_scratch(2 * k + 3), np.empty(BLOCK), np.empty((2, BLOCK))
    weighted = scratch[k : 2 * k + 2]  # as `add_block` leaves it: then scores, then information
    for first in range(bounds[0], bounds[1], BLOCK):
        rows = min(BLOCK, bounds[1] - first)
        for i in range(rows):
            shift[i] = offset[first + i] if offset.size else 0.0
        for f in range(len(codes)):
            levels = codes[f][first:]
            for i in range(rows):
                shift[i] += effects[np.uint64(levels[i])]
        for i in range(rows if counts.size else 0):
            own[0, i], own[1, i] = counts[0, first + i], counts[1, first + i]
        load_block(design, first, rows, scratch)
        block = y[first:], own[: 2 * (counts.size > 0)], shift
        add_block(design[3], scratch, block, beta, 0, rows, sums)
        for f in range(len(codes)):
            levels = codes[f][first:]
            for i in range(rows):
                level = np.uint64(levels[i])
                for a in range(k + 2):
                    by_level[level, a] += weighted[a, i]
            for earlier in range(f):
                others = codes[earlier][first:]
                for i in range(rows):
                    by_level[np.uint64(levels[i]), np.uint64(k + 2 + others[i])] += weighted[
                        k + 1, i
                    ]

"""The same rows under many sets of coefficients."""

import numpy as np

from fastgof._kernels.jit import Floats, Matrix, OutMatrix, kernel
from fastgof._kernels.links import to_log_odds
from fastgof._kernels.logistic import BLOCK, Design, combine, load_block, new_scratch


@kernel
def log_odds_under_each(design: Design, offset: Floats, beta: Matrix, rows: int) -> OutMatrix:
    eta, z = np.empty((len(beta), rows)), new_scratch(beta.shape[1])
    for first in range(0, rows, BLOCK):
        load_block(design, first, min(BLOCK, rows - first), z)
        for s in range(len(beta)):
            block = eta[s][first : first + BLOCK]
            combine(z, beta[s], offset[first:], block)
            to_log_odds(design[3], block)
    return eta

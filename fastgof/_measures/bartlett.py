"""Bartlett's correction: how far a polynomial's likelihood ratio tends to exceed a chi-square."""

import numpy as np

from fastgof._kernels.jit import Cube, Floats


def bartlett_excess(moments: Cube, degree: int) -> Floats:
    """The mean of the statistic, less its degrees of freedom, to order 1/n.

    This is Cordeiro's formula for a canonical link, from `cumulant_moments`.
    """
    powers = np.arange(degree + 1)
    pairs = np.add.outer(powers, powers)
    inverse = np.linalg.pinv(moments[:, 0, pairs], hermitian=True)
    third = moments[:, 1, np.add.outer(pairs, powers)]
    fourth = moments[:, 2, np.add.outer(pairs, pairs)]
    bias = np.einsum("sab,sabc->sc", inverse, third)
    crossed = np.einsum("sabc,sdbc->sad", inverse[:, None] @ third @ inverse[:, None], third)
    return np.asarray(
        np.einsum("sab,sab->s", crossed, inverse) / 6
        + np.einsum("sa,sab,sb->s", bias, inverse, bias) / 4
        - np.einsum("sab,sabcd,scd->s", inverse, fourth, inverse) / 4
    )

"""The sums behind Bartlett's correction for polynomials in the log-odds."""

import numpy as np

from fastgof._kernels.elementary import logit
from fastgof._kernels.jit import Floats, Ints, OutCube, kernel
from fastgof._kernels.logistic import BLOCK, new_scratch
from fastgof._kernels.stacks import Rows, sample_of


@kernel(reorder=True)
def cumulant_moments(
    rows: Rows, centres: Floats, scales: Floats, degrees: Ints, most: int
) -> OutCube:
    """The outcomes' second, third and fourth cumulants times powers of the standardised log-odds.

    A sample's powers go up to four times its degree, which is at `most` so much.
    """
    sums, z = np.zeros((degrees.size, 3, 4 * most + 1)), new_scratch(4)
    for s in range(degrees.size):
        _, weights, all_p = sample_of(rows, s)
        for first in range(0, all_p.size, BLOCK):
            p, counts = all_p[first : first + BLOCK], weights[first:]
            for i in range(p.size):
                variance = p[i] * (1 - p[i])
                z[0, i] = (logit(p[i]) - centres[s]) / scales[s] if variance > 0 else 0.0
                z[1, i] = variance * (counts[i] if counts.size else 1.0)
                z[2, i], z[3, i] = 1 - 2 * p[i], 1 - 6 * variance
            for power in range(4 * degrees[s] + 1):
                second = third = fourth = 0.0
                for i in range(p.size):
                    term = z[1, i]
                    second += term
                    third += term * z[2, i]
                    fourth += term * z[3, i]
                    z[1, i] = term * z[0, i]
                sums[s, 0, power] += second
                sums[s, 1, power] += third
                sums[s, 2, power] += fourth
    return sums

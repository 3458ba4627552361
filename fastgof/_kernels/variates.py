"""Normal and gamma draws from the counter-based generator."""

import math

import numpy as np

from fastgof._kernels.elementary import log
from fastgof._kernels.instructions import multiply_add
from fastgof._kernels.jit import inline
from fastgof._kernels.random import random_bits, uniform

_SINE_SERIES = tuple((-1) ** term / math.factorial(2 * term + 1) for term in range(10))


@inline
def normal(seed: np.uint64, position: int) -> float:
    """A standard normal draw, by Box and Muller's method, which has no branch."""
    angle = math.pi * (uniform(seed, 2 * position) - 0.5)
    square, series = angle * angle, _SINE_SERIES[9]
    for term in range(8, -1, -1):
        series = multiply_add(series, square, _SINE_SERIES[term])
    return float(angle * series * math.sqrt(-2.0 * log(uniform(seed, 2 * position + 1))))


@inline
def gamma(seed: np.uint64, position: int, shape: float) -> float:
    """A gamma draw of scale 1, by Marsaglia and Tsang's method; NaN unless `shape` is positive."""
    if not 0.0 < shape < math.inf:
        return math.nan
    heights = random_bits(seed, 2 * position)
    normals = random_bits(seed, 2 * position + 1)
    # A shape below 1 is drawn as shape + 1, and then shrunk.
    shrink = uniform(heights, 0) ** (1.0 / shape) if shape < 1.0 else 1.0
    mode = (shape + 1.0 if shape < 1.0 else shape) - 1.0 / 3.0
    attempt = 0
    while True:
        attempt += 1
        z = normal(normals, attempt)
        cube = (1.0 + z / math.sqrt(9.0 * mode)) ** 3
        height = uniform(heights, attempt)
        if height < 1.0 - 0.0331 * z**4 or (  # a cheap bound settles most draws
            cube > 0.0 and math.log(height) < 0.5 * z * z + mode * (1.0 - cube + math.log(cube))
        ):
            return mode * cube * shrink

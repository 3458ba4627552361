"""Counter-based random numbers (SplitMix64): any draw follows from a seed and its position.

So streams need no state, loops over them vectorise, and work can be split or resumed anywhere.
"""

import numpy as np

from fastgof._kernels.instructions import float_of
from fastgof._kernels.jit import inline

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it also scrambles a key for a hash table
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_ONE_BITS = np.uint64(0x3FF0000000000000)


@inline
def advanced(seed: np.uint64, steps: int) -> np.uint64:
    """The same stream from `steps` further on. Stepping a loop by this saves it a product."""
    return seed + np.uint64(steps) * GOLDEN


@inline
def random_bits(seed: np.uint64, position: int) -> np.uint64:
    """64 random bits. They also serve as the seed of a stream of their own."""
    z = advanced(seed, position + 1)
    z = (z ^ (z >> np.uint64(30))) * _MIXERS[0]
    z = (z ^ (z >> np.uint64(27))) * _MIXERS[1]
    return z ^ (z >> np.uint64(31))


@inline
def uniform(seed: np.uint64, position: int) -> float:
    """A draw from (0, 1), never at either end."""
    one_to_two = float_of(np.int64(random_bits(seed, position) >> np.uint64(12) | _ONE_BITS))
    return float(one_to_two - (1.0 - 2.0**-53))

"""A grid maps scores to buckets, in order, so that each bucket gets a small share of the rows.

Buckets are even steps in a rough logit of the score's place between a floor and a ceiling. That
is nearly linear in the middle and logarithmic at both ends, which spreads out rare events, piles
at 0 and 1, and narrow ranges alike. Any grid gives right answers; a fitting one gives them sooner.
"""

import numpy as np

from fastgof._kernels.elementary import clamp
from fastgof._kernels.instructions import bit_length, bits_of
from fastgof._kernels.jit import Floats, inline, kernel

# floor, low, high, ceiling, the first bucket's position, and log2 of a bucket's width
Grid = tuple[float, float, float, float, int, int]


@inline
def _position(score: float, floor: float, ceiling: float) -> int:
    # A positive float's bits are a piecewise linear logarithm of it.
    return int(bits_of(score - floor) - bits_of(ceiling - score))


@inline
def bucket_of(grid: Grid, score: float) -> int:
    """Scores beyond the grid go to its end buckets, and NaN to the first."""
    floor, low, high, ceiling, origin, shift = grid
    position = _position(clamp(score, low, high), floor, ceiling)
    return int(np.int64(np.uint64(position - origin) >> np.uint64(shift)))


@kernel
def bucket_count(grid: Grid) -> int:
    return bucket_of(grid, np.inf) + 1


@kernel
def make_grid(floor: float, low: float, high: float, ceiling: float, buckets: int) -> Grid:
    """Split `low` to `high` into at most `buckets`, for floor <= low <= high <= ceiling."""
    floor, low, high, ceiling = floor + 0.0, low + 0.0, high + 0.0, ceiling + 0.0  # no -0.0
    origin = _position(low, floor, ceiling)
    width = bit_length(_position(high, floor, ceiling) - origin)
    shift = width - bit_length(buckets) + 1
    return floor, low, high, ceiling, origin, shift if shift > 0 else 0


@kernel
def grid_for(probe: Floats, buckets: int) -> Grid:
    """A grid that suits scores like those in `probe`, which is sorted, finite and not empty."""
    floor, ceiling = probe[0], probe[-1]
    first = 1 + probe.size // 1024
    last = probe.size - 1 - first
    while first < last and probe[first] == floor:
        first += 1
    while first < last and probe[last] == ceiling:
        last -= 1
    if first < last and probe[first] < probe[last]:
        return make_grid(floor, probe[first], probe[last], ceiling, buckets)
    span = ceiling - floor
    return make_grid(floor - span, floor, ceiling, ceiling + span, buckets)


def probe_of(scores: Floats, size: int) -> Floats:
    """About `size` finite scores, sorted. Golden-ratio steps cannot lock on to periodic data."""
    steps = np.arange(size) * 0.6180339887498949
    probe = scores[((steps - np.floor(steps)) * scores.size).astype(np.intp)]
    probe = probe[np.isfinite(probe)]
    probe.sort()
    return probe if probe.size or not size else np.zeros(1)

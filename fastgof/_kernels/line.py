"""A quick two-parameter logistic fit, for the thousands of small tables that a p-value draws."""

import math

from fastgof._kernels.elementary import expit
from fastgof._kernels.jit import Floats, kernel

_MAX_STEPS = 200


@kernel(reorder=True)
def fit_line(
    x: Floats, events: Floats, trials: Floats, terms: int, tolerance: float
) -> tuple[float, float]:
    """Fit logit P = a + b x from (0, 1), until a step gains under `tolerance` in deviance.

    With one of the two `terms`, b stays at 1.
    """
    low = high = x[0]
    for i in range(x.size):
        low, high = x[i] if x[i] < low else low, x[i] if x[i] > high else high
    centre = (low + high) / 2
    level, slope = centre, 1.0
    for _ in range(_MAX_STEPS):
        v0, v1, v2, r0, r1 = 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(x.size):
            z = x[i] - centre
            p = expit(level + slope * z)
            v, r = trials[i] * p * (1 - p), events[i] - trials[i] * p
            v0, v1, v2, r0, r1 = v0 + v, v1 + v * z, v2 + v * z * z, r0 + r, r1 + r * z
        if terms == 1:
            v1, v2, r1 = 0.0, 1.0, 0.0
        determinant = v0 * v2 - v1 * v1
        if not determinant > 1e-13 * v0 * v2:
            break
        rise, turn = (v2 * r0 - v1 * r1) / determinant, (v0 * r1 - v1 * r0) / determinant
        reach = abs(rise) + abs(turn) * (high - centre)
        # A step that moves no log-odds by more than this cannot lower the likelihood.
        damping = 1.0 if reach < 1.5 else math.log(1 + reach) / reach
        level, slope = level + damping * rise, slope + damping * turn
        if rise * r0 + turn * r1 < tolerance or reach < 1e-10:
            break
    return level - slope * centre, slope

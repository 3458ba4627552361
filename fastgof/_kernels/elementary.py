"""exp, log and their logistic kin without branches or calls, so that loops over them vectorise.

Each is within a few units in the last place of the C library's answer.
"""

import math

from fastgof._kernels.instructions import bits_of, float_of, multiply_add
from fastgof._kernels.jit import Floats, OutFloats, inline, kernel

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(14))
_ATANH_SERIES = tuple(2 / power for power in range(3, 23, 2))


@inline
def clamp(x: float, low: float, high: float) -> float:
    """`x` held within bounds; NaN becomes `low`."""
    x = x if x > low else low
    return x if x < high else high


@inline
def exp(x: float) -> float:
    """e to the `x`, with `x` held within +-708 so that the result is never 0 or infinite."""
    x = clamp(x, -708.0, 708.0)
    shifted = multiply_add(x, _LOG2_E, _ROUNDER)
    power = shifted - _ROUNDER
    r = multiply_add(power, -_LN2_LOW, multiply_add(power, -_LN2_HIGH, x))
    # Odd and even terms run side by side, which halves the chain of dependent steps.
    square, even, odd = r * r, _EXP_SERIES[12], _EXP_SERIES[13]
    for term in range(10, 0, -2):
        even = multiply_add(even, square, _EXP_SERIES[term])
        odd = multiply_add(odd, square, _EXP_SERIES[term + 1])
    series = 1.0 + multiply_add(square, multiply_add(odd, r, even), r)
    return float(float_of(bits_of(series) + (bits_of(shifted) << 52)))


@inline
def log(x: float) -> float:
    """The natural logarithm of a positive, finite `x`. Zero gives about -747, not -inf."""
    tiny = x < 1e-300
    bits = bits_of(x * 2.0**54 if tiny else x)
    power = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = float_of(bits - (power << 52))
    exponent = float_of(_ROUNDER_BITS + power) - (_ROUNDER + 54.0 if tiny else _ROUNDER)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square, series = s * s, _ATANH_SERIES[9]
    for term in range(8, -1, -1):
        series = multiply_add(series, square, _ATANH_SERIES[term])
    return float(multiply_add(exponent, _LN2_HIGH + _LN2_LOW, s * (2.0 + square * series)))


@inline
def log1p(x: float) -> float:
    """log(1 + x) for x > -1, accurate near 0."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@inline
def expit(eta: float) -> float:
    return 1.0 / (1.0 + exp(-eta))


@inline
def logit(p: float) -> float:
    """The log-odds of 0 < p < 1."""
    return log(p / (1.0 - p))


@kernel
def expit_into(eta: Floats, p: OutFloats) -> None:
    for i in range(eta.size):
        p[i] = expit(eta[i])


@kernel
def expit_in_place(values: OutFloats) -> None:
    for i in range(values.size):
        values[i] = expit(values[i])


@kernel
def logit_into(p: Floats, eta: OutFloats) -> None:
    for i in range(p.size):
        eta[i] = logit(p[i])

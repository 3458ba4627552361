"""Draws a data set by running a small program, so that a new scenario needs no compilation.

An instruction is (operation, target, a, b). It works on registers that each hold a block of rows,
so choosing the operation costs next to nothing and each operation is one vectorised loop.
"""

import math
from enum import IntEnum, auto

import numpy as np

from fastgof._kernels.elementary import exp, expit_into, log
from fastgof._kernels.jit import IntMatrix, Matrix, OutMatrix, kernel
from fastgof._kernels.logistic import BLOCK
from fastgof._kernels.random import advanced, random_bits, uniform
from fastgof._kernels.variates import gamma, normal


class Op(IntEnum):
    """`a` and `b` are registers, unless a comment says what they number."""

    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    POWER = auto()
    LESS = auto()
    EQUAL = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    SQRT = auto()
    EXP = auto()
    LOG = auto()
    SIN = auto()
    EXPIT = auto()
    NORMAL_CDF = auto()
    BERNOULLI = auto()  # 1 where the uniform draw `a` is below the probability `b`
    UNIFORM = auto()  # b: a random stream
    NORMAL = auto()  # b: a random stream
    GAMMA = auto()  # a: the shape; b: a random stream
    CLUSTER_NORMAL = auto()  # a: how many consecutive rows share a draw; b: a random stream
    REPEAT = auto()  # b: a column of `source`, read in order, over and over
    RESAMPLE = auto()  # a: a uniform draw that picks the row; b: a column of `source`
    LOAD = auto()  # b: a column of `frame`
    STORE = auto()  # b: a column of `frame`


@kernel
def run_program(
    code: IntMatrix,
    registers: OutMatrix,
    source: Matrix,
    seed: np.uint64,
    frame: OutMatrix,
    origin: int,
    span: tuple[int, int],
) -> None:
    """Draw a span of the rows of the data set that starts at `origin` in `frame`.

    It and `source` hold one column after another. Undefined arithmetic gives NaN. The fast exp
    and log would hide it, hence each `x - x`.
    """
    for first in range(span[0], span[1], BLOCK):
        rows = min(BLOCK, span[1] - first)
        for line in range(len(code)):
            op, index = code[line, 0], code[line, 3]
            out, a = registers[code[line, 1]], registers[code[line, 2]]
            b = registers[index if op <= Op.BERNOULLI else 0]
            stream = random_bits(seed, index)
            if op == Op.ADD:
                for i in range(rows):
                    out[i] = a[i] + b[i]
            elif op == Op.SUBTRACT:
                for i in range(rows):
                    out[i] = a[i] - b[i]
            elif op == Op.MULTIPLY:
                for i in range(rows):
                    out[i] = a[i] * b[i]
            elif op == Op.DIVIDE:
                for i in range(rows):
                    out[i] = a[i] / b[i]
            elif op == Op.POWER:
                for i in range(rows):
                    out[i] = a[i] ** b[i]
            elif op == Op.LESS:
                for i in range(rows):
                    out[i] = 1.0 if a[i] < b[i] else 0.0 if a[i] >= b[i] else math.nan
            elif op == Op.EQUAL:
                for i in range(rows):
                    out[i] = 1.0 if a[i] == b[i] else 0.0 * (a[i] - b[i]) + 0.0
            elif op == Op.MINIMUM:
                for i in range(rows):
                    out[i] = a[i] if a[i] < b[i] else b[i] if a[i] >= b[i] else math.nan
            elif op == Op.MAXIMUM:
                for i in range(rows):
                    out[i] = a[i] if a[i] > b[i] else b[i] if a[i] <= b[i] else math.nan
            elif op == Op.SQRT:
                for i in range(rows):
                    out[i] = math.sqrt(a[i])
            elif op == Op.EXP:
                for i in range(rows):
                    out[i] = exp(a[i]) + (a[i] - a[i])
            elif op == Op.LOG:
                for i in range(rows):
                    out[i] = log(a[i]) + (a[i] - a[i] if a[i] > 0.0 else math.nan)
            elif op == Op.SIN:
                for i in range(rows):
                    out[i] = math.sin(a[i])
            elif op == Op.EXPIT:
                expit_into(a[:rows], out)
                for i in range(rows):
                    out[i] += a[i] - a[i]
            elif op == Op.NORMAL_CDF:
                for i in range(rows):
                    out[i] = 0.5 * math.erfc(-a[i] / math.sqrt(2.0))
            elif op == Op.BERNOULLI:
                for i in range(rows):
                    valid = (b[i] >= 0.0) & (b[i] <= 1.0)
                    out[i] = (1.0 if a[i] < b[i] else 0.0) if valid else math.nan
            elif op == Op.UNIFORM:
                stream = advanced(stream, first)
                for i in range(rows):
                    out[i], stream = uniform(stream, 0), advanced(stream, 1)
            elif op == Op.NORMAL:
                stream = advanced(stream, 2 * first)
                for i in range(rows):
                    out[i], stream = normal(stream, 0), advanced(stream, 2)
            elif op == Op.GAMMA:
                for i in range(rows):
                    out[i] = gamma(stream, first + i, a[i])
            elif op == Op.CLUSTER_NORMAL:
                for i in range(rows):
                    out[i] = normal(stream, (first + i) // int(a[i]))
            elif op == Op.REPEAT:
                row = first % source.shape[1]
                for i in range(rows):
                    out[i] = source[index, row]
                    row = row + 1 if row + 1 < source.shape[1] else 0
            elif op == Op.RESAMPLE:
                for i in range(rows):
                    out[i] = source[index, np.uint64(a[i] * source.shape[1])]
            elif op == Op.LOAD:
                for i in range(rows):
                    out[i] = frame[index, np.uint64(origin + first + i)]
            elif op == Op.STORE:
                for i in range(rows):
                    frame[index, np.uint64(origin + first + i)] = a[i]
